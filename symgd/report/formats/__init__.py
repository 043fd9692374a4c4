"""The formats. Adding one is writing a module with `render(result, style)`, and a row here."""

from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

from ...errors import InputError, did_you_mean
from ...results.reportable import Reportable

# What each kind of result is called in a message.
KINDS = {
    "result": "minimize and maximize",
    "fit": "a fit",
    "groups": "fits by group",
    "comparison": "a comparison of rates or methods",
    "derivation": "derive",
    "critical": "critical",
}


class Format(NamedTuple):
    suffix: str
    kinds: tuple[str, ...] = tuple(KINDS)


FORMATS = {
    "text": Format(".txt"),
    "json": Format(".json"),
    "latex": Format(".tex"),
    "markdown": Format(".md"),
    "html": Format(".html"),
    "csv": Format(".csv", ("result", "fit", "groups", "comparison", "critical")),
    "python": Format(".py", ("derivation",)),
    "c": Format(".c", ("derivation",)),
}


@dataclass(frozen=True)
class Style:
    trace: bool = False  # add the table of steps
    explain: bool = False  # add the derivation, rule by rule
    ascii: bool = False
    width: int | None = None  # of text, in columns
    standalone: bool = False  # a whole LaTeX document


def check_format(name: str, kind: str) -> None:
    fitting = ", ".join(other for other, format in FORMATS.items() if kind in format.kinds)
    if name not in FORMATS:
        raise InputError(
            f"There is no format {name!r}.{did_you_mean(str(name), FORMATS)} Choose {fitting}."
        )
    if kind not in FORMATS[name].kinds:
        raise InputError(f"The format {name} does not apply to {KINDS[kind]}. Choose {fitting}.")


def render(result: Reportable, name: str, style: Style) -> str:
    check_format(name, result.kind)
    if style.width is not None and not (isinstance(style.width, int) and style.width >= 20):
        raise InputError(f"width is {style.width!r}. Give a whole number of columns, 20 or more.")
    # Imported on first use, so that asking for JSON loads no other renderer.
    return import_module(f"{__name__}.{name}").render(result, style)
