"""The renderers that every result has.

`report` lies above `results`. These methods are the one exception to that order: each imports
its renderer when it is called, which also keeps start-up short.
"""

from os import PathLike
from typing import Any, TypedDict, Unpack

from ..run.options import Options


class Choices(TypedDict, total=False):
    trace: bool
    explain: bool
    ascii: bool
    width: int | None


class Reportable:
    kind: str  # "result", "fit", "groups", "comparison", "derivation" or "critical"
    options: Options

    def render(self, format: str = "text", **choices: Unpack[Choices]) -> str:
        """The report as text, json, latex, markdown, html or csv; a derivation also as python or c.

        `trace` adds the table of steps, and `explain` the derivation rule by rule. `ascii` and
        `width` shape the text format.
        """
        from ..report.formats import Style, render

        return render(self, format, Style(**choices))

    def to_text(self, **choices: Unpack[Choices]) -> str:
        return self.render("text", **choices)

    def to_latex(self, *, standalone: bool = False, **choices: Unpack[Choices]) -> str:
        """A fragment to paste into a document, or with `standalone` a whole one."""
        from ..report.formats import Style, render

        return render(self, "latex", Style(standalone=standalone, **choices))

    def to_markdown(self, **choices: Unpack[Choices]) -> str:
        return self.render("markdown", **choices)

    def to_html(self, **choices: Unpack[Choices]) -> str:
        """One page with its formulas and figures inside, which needs no network."""
        return self.render("html", **choices)

    def plot(self, *args: Any, **options: Any) -> Any:
        """Draw the result, and return the Matplotlib axes. See `symgd.report.plots.plot`."""
        from ..report.plots import plot

        return plot(self, *args, **options)

    def save(
        self,
        path: str | PathLike[str],
        *,
        trace: bool = False,
        explain: bool = False,
        ascii: bool = False,
        **options: Any,
    ) -> None:
        """Write the report or picture that the suffix names. Other options are those of `plot`."""
        from ..report.output import save

        save(self, path, trace, explain, ascii, options)

    def __str__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from ..report.formats.html import fragment

        return fragment(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.to_text())
