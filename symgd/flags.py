"""The shell's flags, and how their text becomes the library's keywords."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import click

from .compile.kernel import constants
from .errors import InputError
from .language.losses import LOSSES
from .language.parsing import expression
from .run.checks import RANDOM, UNNAMED
from .run.options import ALIASES
from .solve.methods import METHODS
from .symbolic.functions import is_comparison
from .symbolic.printing import NAME
from .symbolic.rewrites import with_real_roots
from .symbolic.tree import leaves

Reader = Callable[[str, tuple[str, ...]], Any]  # from a flag and each use of it, to a value
Read = Callable[[str, str], Any]  # the same, from one piece of text
_BRACKETS = r"\((?:[^()]|" * 5 + r"\([^()]*\)" + r")*+\)" * 5  # nested up to 6 deep
_ITEM = re.compile(rf"(?:`[^`]*`|{_BRACKETS}|[^,])+")  # commas inside quotes and brackets stay


def _number(flag: str, text: str) -> float:
    """A number, or a formula with no names such as 2pi."""
    try:
        return float(text)
    except ValueError:
        pass
    try:
        expr = with_real_roots(expression(text))
        if not leaves(expr) and not is_comparison(expr):
            return constants([expr])[0]
    except InputError, ArithmeticError:
        pass
    raise InputError(f"{flag} has {text.strip()!r} where a number belongs.")


def _number_or_text(flag: str, text: str) -> float | str:
    try:
        return _number(flag, text)
    except InputError:
        return text.strip()


def _number_or_name(flag: str, text: str) -> float | str:
    """A start or a bound may name a column."""
    try:
        return _number(flag, text)
    except InputError:
        if re.fullmatch(rf"{NAME}|`[^`]+`", text.strip()):
            return text.strip()
        raise


def _items(texts: tuple[str, ...]) -> Iterator[str]:
    return (item.strip() for text in texts for item in _ITEM.findall(text))


def _lists(flag: str, texts: tuple[str, ...], example: str) -> dict[str, list[str]]:
    """`a=1,b=2,3` gives a one value and b two."""
    found: dict[str, list[str]] = {}
    for text in texts:
        values = None
        for item in _items((text,)) if text.strip(" ,") else [text]:
            name, equals, value = item.rpartition("=")
            name = name.strip().strip("`")
            if equals and name in found:
                raise InputError(f"{flag} gives {name} twice. Keep one.")
            if equals and name:
                values = found[name] = []
            if values is None:
                raise InputError(
                    f"{flag} {text.strip()} is not in the form name=value. "
                    f"Write it as {flag} {example}."
                )
            values.append(value.strip(" []"))
    return found


def start(flag: str, texts: tuple[str, ...]) -> Any:
    if [*_items(texts)] == [RANDOM]:
        return RANDOM
    if "=" in "".join(texts):
        return values(flag, texts, _number_or_name)
    listed = [_number(flag, item.strip("[]")) for item in _items(texts)]
    return listed[0] if len(listed) == 1 else listed


def point(flag: str, texts: tuple[str, ...]) -> Any:
    """The values stay text, so that pi/4 stays exact."""
    if "=" in "".join(texts):
        lists = _lists(flag, texts, "x=1,y=pi/4")
        return {name: items if items[1:] else items[0] for name, items in lists.items()}
    listed = [item.strip("[]") for item in _items(texts)]
    return listed[0] if len(listed) == 1 else listed


def bounds(flag: str, texts: tuple[str, ...]) -> Any:
    """A range with no name in front is for every variable that has none of its own."""
    items = list(_items(texts))
    unnamed = [item for item in items if "=" not in item and ".." in item]
    if unnamed[1:]:
        raise InputError(f"{flag} has {len(unnamed)} ranges with no name. Write x=0..5,y=1..2.")
    if not unnamed:
        return ranges(flag, texts, _number_or_name)
    named = tuple(item for item in items if item not in unnamed)
    return {UNNAMED: _ends(flag, "all", unnamed, _number_or_name)} | ranges(
        flag, named, _number_or_name
    )


def values(flag: str, texts: tuple[str, ...], single: Read = _number) -> dict[str, Any]:
    lists = {
        name: [(_number if items[1:] else single)(flag, v) for v in items]
        for name, items in _lists(flag, texts, "x=5,y=2").items()
    }
    return {name: numbers if numbers[1:] else numbers[0] for name, numbers in lists.items()}


def ranges(flag: str, texts: tuple[str, ...], end: Read = _number) -> dict[str, tuple]:
    lists = _lists(flag, texts, "x=0..5")
    return {name: _ends(flag, name, items, end) for name, items in lists.items()}


def _ends(flag: str, name: str, items: list[str], read: Read) -> tuple:
    ends = items[0].split("..")
    if items[1:] or len(ends) != 2:
        raise InputError(f"{flag} for {name} is not a range. Write x=0..5, x=0.. or x=..5.")
    return tuple(read(flag, end) if end.strip() else None for end in ends)


def columns(flag: str, texts: tuple[str, ...]) -> dict[str, list[str]]:
    # A space keeps the place of an empty cell.
    return _lists(flag, tuple(re.sub(r",(?=,)", ", ", text) for text in texts), "x=10,20")


def names(flag: str, texts: tuple[str, ...]) -> list[str]:
    return [item.strip("`") for item in _items(texts)]


def rates(flag: str, texts: tuple[str, ...]) -> list[float | str]:
    """What is no number is left for the library to read as a schedule."""
    return [_number_or_text(flag, item) for item in _items(texts)]


def formulas(flag: str, texts: tuple[str, ...]) -> list[str]:
    return list(texts)


def _once(read: Read) -> Reader:
    def reader(flag: str, texts: tuple[str, ...]) -> Any:
        if texts[1:]:
            raise InputError(f"{flag} is given {len(texts)} times. Keep one.")
        return read(flag, texts[0])

    return reader


def _sigma(flag: str, given: str) -> float | str:
    """A column may be called e or pi."""
    return given.strip() if given.strip().isidentifier() else _number_or_text(flag, given)


def _sigmas(flag: str, texts: tuple[str, ...]) -> Any:
    """One for all outputs, or one for each by name."""
    if not re.match(rf"\s*({NAME}|`[^`]+`)\s*=", texts[0]):
        return _once(_sigma)(flag, texts)
    named = _lists(flag, texts, "A=0.1,B=dB").items()
    return {name: _sigma(flag, ",".join(items)) for name, items in named}


def _column_by_name(flag: str, texts: tuple[str, ...]) -> Any:
    if "=" not in "".join(texts):
        return text(flag, texts)
    return {name: items[0] for name, items in _lists(flag, texts, "x=dx").items()}


def _support(flag: str, texts: tuple[str, ...]) -> Any:
    if "=" in "".join(texts):
        return ranges(flag, texts)
    if len(items := list(_items(texts))) != 1 or items[0].count("..") != 1:
        raise InputError(f"{flag} is not a range. Write 0..5, 0.. or ..5.")
    return _ends(flag, "", items, _number)


number, text = _once(_number), _once(lambda _, given: given.strip())

# flag: (how it is read, what stands after it, help). With no reader it is a switch.
FLAGS: dict[str, tuple[Reader | None, str, str]] = {
    "start": (start, "x=5,y=2", "Start values; the others are searched for. Or random, for all."),
    "bounds": (bounds, "x=0..5", "Bounds; leave an end out to keep it open, or the name for all."),
    "subject-to": (
        formulas,
        "FORMULA",
        "A constraint with =, <= or >=, which may end in for i = 1..n; or @FILE. Repeat for more.",
    ),
    "fixed": (values, "c=3", "Hold these constant."),
    "method": (names, "NAME", f"auto, {', '.join(METHODS)}; several to compare them."),
    "rate": (
        rates,
        "0.1",
        'A step size, or a schedule such as "0.5/sqrt(k)"; several to compare them.',
    ),
    "line-search": (text, "HOW", "backtracking or exact; for gd with no rate, cg, bfgs and lbfgs."),
    "update": (text, "HOW", "simultaneous, or sequential in the order of --start."),
    "tol": (number, "1e-3", "Stop when every partial derivative is below this."),
    "max-steps": (number, "N", "The most steps to take."),
    "search": (text, "HOW", "local or global."),
    "prove": (None, "", "Work far longer on a proof that the optimum is global, or try none."),
    "seed": (number, "N", "The seed of all randomness."),
    "momentum": (number, "0.9", "For momentum and nesterov."),
    "decay": (number, "0.9", "For rmsprop."),
    "beta1": (number, "0.9", "For adam."),
    "beta2": (number, "0.999", "For adam."),
    "epsilon": (number, "1e-8", "For rmsprop, adam and adagrad."),
    "memory": (number, "10", "For lbfgs."),
    "batch-size": (number, "N", "Rows for each step of stochastic descent."),
    "column": (columns, "x=10,20", "A column of data, in place of a file. Repeat for more."),
    "sigma": (
        _sigmas,
        "[y=]SIGMA",
        "The uncertainty of the left side: a column, number or formula.",
    ),
    "x-sigma": (_column_by_name, "[x=]COLUMN", "The uncertainties of an input."),
    "scale-errors": (
        None,
        "",
        "Scale standard errors by the residuals; the default without --sigma.",
    ),
    "errors": (None, "", "Report uncertainty; the default unless the model is wide."),
    "level": (number, "0.95", "The confidence of intervals."),
    "profile": (None, "", "Find intervals by refitting, not from the standard errors."),
    "loss": (text, "NAME", f"{', '.join(LOSSES)}, or a formula in r, or in y and f."),
    "loss-scale": (number, "SIZE", "Where huber or cauchy stops being a square."),
    "support": (_support, "0..5", "The range that a distribution is cut to; an end may be open."),
    "censored": (
        _column_by_name,
        "COLUMN",
        "1 in the rows whose true value is larger than the one recorded.",
    ),
    "by": (text, "COLUMN", "One fit for each value of this column."),
    "shared": (names, "a,b", "Parameters common to all groups."),
    "derived": (formulas, "FORMULA", 'A quantity to report with its error: "T = 2pi/w".'),
    "names": (names, "x,y", "Names for the columns of a file with no header."),
    "dates": (text, "ORDER", "dmy, mdy or ymd, for dates such as 01/02/2024."),
    "decimal": (text, "MARK", "The decimal mark, . or , for numbers such as 1,234."),
    "sheet": (text, "NAME", "The sheet of a workbook."),
    "encoding": (text, "NAME", "The encoding of a text file."),
    "scheduler": (text, "ADDRESS", "A Dask scheduler whose workers read the files."),
    "wrt": (names, "x,y", "The variables to differentiate for."),
    "hessian": (None, "", "Add the second derivatives."),
    "at": (point, "x=1,y=pi/4", "Add the value, gradient and Hessian at this point."),
    "progress": (None, "", "Show a progress bar; the default on a terminal."),
    "output": (formulas, "FILE", "Write a report too, in the format of its suffix."),
    "trace": (None, "", "Add the table of steps."),
    "explain": (None, "", "Add the derivation, rule by rule."),
    "plot": (formulas, "FILE", "Write a picture: .png, .svg, .pdf or .gif."),
    "plot-kind": (text, "KIND", "Which picture, such as convergence or residuals."),
    "range": (ranges, "x=-50..50", "What the picture spans."),
    "ascii": (None, "", "Print ASCII only."),
}
_NEGATABLE = ("scale-errors", "errors", "progress", "prove")


def options(keywords: set[str]) -> list[click.Parameter]:
    """The flags for these keywords. One that is not given is None."""
    return [
        _option(flag, *row) for flag, row in FLAGS.items() if flag.replace("-", "_") in keywords
    ]


def _option(flag: str, read: Reader | None, shown: str, help: str) -> click.Option:
    if read is None:
        spelling = f"--{flag}/--no-{flag}" if flag in _NEGATABLE else f"--{flag}"
        return click.Option([spelling], is_flag=True, default=None, help=help)

    def callback(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
        return read(f"--{flag}", texts) if texts else None

    others = [f"--{alias}" for alias, name in ALIASES.items() if name == flag.replace("-", "_")]
    return click.Option(
        [f"--{flag}", *others], multiple=True, metavar=shown, help=help, callback=callback
    )
