"""The renderers that every result has. Nothing heavy is imported until one is used."""

from pathlib import Path
from typing import Any, TypedDict, Unpack

from ..errors import InputError
from .formats import Style, render
from .output import PathLike, check_output, format_of, write_whole


class Choices(TypedDict, total=False):
    trace: bool
    explain: bool
    ascii: bool
    width: int | None


class Reportable:
    kind: str  # "result", "fit", "groups", "comparison" or "derivation"
    options: Any

    def render(self, format: str = "text", **choices: Unpack[Choices]) -> str:
        """The report as text, json, latex, markdown, html or csv; a derivation also as python or c.

        `trace` adds the table of steps, and `explain` the derivation rule by rule. `ascii` and
        `width` shape the text format.
        """
        return render(self, format, Style(**choices))

    def to_text(self, **choices: Unpack[Choices]) -> str:
        return self.render("text", **choices)

    def to_latex(self, *, standalone: bool = False, **choices: Unpack[Choices]) -> str:
        """A fragment to paste into a document, or with `standalone` a whole one."""
        return render(self, "latex", Style(standalone=standalone, **choices))

    def to_markdown(self, **choices: Unpack[Choices]) -> str:
        return self.render("markdown", **choices)

    def to_html(self, **choices: Unpack[Choices]) -> str:
        """One page with its formulas and figures inside, which needs no network."""
        return self.render("html", **choices)

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw the result, and return the Matplotlib axes. See `symgd.report.plots.plot`."""
        from .plots import plot

        return plot(self, *args, **options)

    def save(
        self,
        path: PathLike,
        *,
        trace: bool = False,
        explain: bool = False,
        ascii: bool = False,
        **options: Any,
    ) -> None:
        """Write the report or picture that the suffix names. Other options are those of `plot`."""
        check_output(path, self.kind, self.options.inputs)
        if (format := format_of(path)) is None:
            from .plots import picture_bytes

            content = picture_bytes(self, Path(path).suffix.lower(), **options)
        elif options:
            raise InputError(
                f"{', '.join(options)} does not apply to the format {format}. Drop it."
            )
        else:
            text = render(self, format, Style(trace, explain, ascii, standalone=True))
            content = f"{text}\n".encode(errors="backslashreplace")
        write_whole(path, content)

    def __str__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from .formats.html import fragment

        return fragment(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.to_text())
