"""One column of any kind to numbers or dates."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np

from symgd.data import cells, complex_cells, times, whole
from symgd.data.conventions import PLAIN, Cell, Context, Conventions, Evidence
from symgd.data.table import BadCell

# Among plain numbers, one to a line: the first that is not zero, that could have either decimal
# mark, and that can have only a point.
EITHER_MARK = r"[-+]?[1-9]\d{0,2}\.\d{3}\n"
TELLING = [r"\n[-+0.]*[1-9]", rf"\n{EITHER_MARK}", rf"\n(?!{EITHER_MARK})[-+\d]*+\."]
PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?", re.ASCII)

type Cells = Callable[[int], Cell]  # a row to its cell


def as_array(values: Any) -> np.ndarray:
    """The values as an array, with no copy if they are one."""
    if type(values) is np.ndarray:
        return values
    array = _converted(values)
    # One gap turns a column of whole numbers into floats, which may not hold them.
    declared = str(getattr(values, "dtype", getattr(values, "type", "int"))).lower()
    if array.dtype.kind == "f" and array.ndim == 1 and "int" in declared:
        low, high = whole.extent(array)
        if max(-low, high) >= whole.EXACT:
            items = values.to_pylist() if hasattr(values, "to_pylist") else values
            return np.where(np.isnan(array), None, np.fromiter(items, object))
    return array


def _converted(values: Any) -> np.ndarray:
    if hasattr(values, "combine_chunks"):  # Arrow: by chunks, a dictionary's nulls become values
        values = values.combine_chunks()
    if hasattr(values, "to_pylist"):
        return values.to_numpy(zero_copy_only=False)
    if hasattr(values, "filled"):  # masked entries are missing
        blank: Any = np.nan if values.dtype.kind in "fiub" else None
        return np.where(values.mask, blank, values.data) if values.mask.any() else values.data
    try:
        array = np.asarray(values)
    except ValueError:  # rows of unequal length, which are then refused one by one
        return np.fromiter(values, object)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        return np.array(values, object)  # or the numbers beside a piece of text become text too
    return array


@dataclass
class Findings:
    """What reading one column has shown so far."""

    header: str
    evidence: Evidence = field(default_factory=Evidence)
    met: set[str] = field(default_factory=set)  # the options that had something to act on
    used: set[str] = field(default_factory=set)  # the conventions that cells were read by
    parsed: set[str] = field(default_factory=set)  # the marks of cells whose text was not seen
    rounding: whole.Rounding | None = None
    is_duration: bool = False

    def add(self, other: Findings) -> None:
        self.evidence.add(other.evidence)
        self.met |= other.met
        self.used |= other.used
        self.parsed |= other.parsed
        self.is_duration |= other.is_duration
        self.saw(other.rounding)

    def saw(self, rounding: whole.Rounding | None) -> None:
        if rounding:
            self.rounding = rounding.add(self.rounding or rounding)


@dataclass
class Converter:
    """Reads the blocks of one column, by its settled conventions or else by its cells so far."""

    findings: Findings
    context: Context
    settled: Conventions | None = None
    origin: int = 0

    def __call__(self, values: np.ndarray, cell: Cells) -> np.ndarray:
        """Float64 or complex128 with NaN, or datetime64 with NaT, where a value is missing."""
        kind = values.dtype.kind
        if kind == "c":
            return values.astype(np.complex128, copy=False)
        if kind == "f" and not self.origin:
            return values.astype(np.float64, copy=False)
        if kind in "fiub":
            return self._counted(values.astype(np.float64), lambda: values)
        if kind == "M":  # months and years are no fixed number of days
            return values.astype(np.promote_types(values.dtype, "M8[us]"), copy=False)
        if kind == "m":
            if np.datetime_data(values.dtype)[0] in ("Y", "M", "generic") and len(values):
                raise BadCell(0, "is a duration of no fixed length. Give it as a number.")
            self.findings.is_duration = True
            return self(values / np.timedelta64(1, "s"), cell)
        items = values.tolist()
        types = set(map(type, items))
        worded = str | bytes | np.datetime64 | np.timedelta64 | np.complexfloating
        if not any(issubclass(t, worded) for t in types):
            with suppress(TypeError, ValueError, OverflowError):
                numbers = np.array([np.nan if v is None else float(v) for v in items])
                return self._counted(numbers, lambda: _exactly(items, numbers))
        texts = list(map(str.strip if types == {str} else cells.as_text, items))
        first = next((text for text in texts if not cells.is_missing(text)), "")
        if times.DATE.fullmatch(first):
            return self._dates(texts, cell)
        if not (
            complex_cells.UNITS.search("".join(texts)) and any(map(complex_cells.split, texts))
        ):
            return self._numbers(texts, cell)
        pairs = (complex_cells.split(text) or (text, "0") for text in texts)
        real, imaginary = (self._numbers(list(part), cell) for part in zip(*pairs, strict=True))
        return np.column_stack([real, imaginary]).view(np.complex128)[:, 0]

    def accepts(self, values: np.ndarray, mark: str, cell: Cells) -> bool:
        """Whether floats that were parsed with this mark can stand for their text."""
        if self.origin or mark != self._mark() or whole.is_coarse(values):
            return False
        if PLAIN not in self.findings.evidence.units:
            first = cell(int(np.argmax((values > 0) | (values < 0))))
            self.findings.evidence.see_numbers([first.text], lambda _: first)
        self.findings.parsed.add(mark)
        return True

    def _mark(self) -> str:
        if self.settled:
            return self.settled.mark
        return self.findings.evidence.mark(self.context).convention

    def _counted(self, numbers: np.ndarray, exact: Callable[[], np.ndarray]) -> np.ndarray:
        """The numbers counted from the origin. Their exact values are seldom needed."""
        if self.origin:
            numbers = whole.subtract(exact(), self.origin)
        if whole.is_coarse(numbers):
            self.findings.saw(whole.Rounding.of(exact().tolist(), self.origin))
        return numbers

    def _numbers(self, texts: list[str], cell: Cells) -> np.ndarray:
        self.findings.met.add("decimal")
        joined = "".join(texts)
        telling = _telling(texts) if cells.PLAIN_NUMBERS.fullmatch(joined) else dict.fromkeys(texts)
        self.findings.evidence.see_numbers(telling, lambda text: cell(texts.index(text)))
        mark = self._mark()
        if "." in joined or "," in joined:
            self.findings.used.add(mark)
        numbers = np.array(cells.to_plain_numbers(texts, mark) or _each_number(texts, mark))

        def exact() -> np.ndarray:
            with suppress(ValueError, OverflowError):
                return np.array(list(map(int, texts)), np.int64)
            return _exactly([cells.to_python(text, mark) for text in texts], numbers)

        return self._counted(numbers, exact)

    def _dates(self, texts: list[str], cell: Cells) -> np.ndarray:
        self.findings.met.add("dates")
        if all(map(PLAIN_DATE.fullmatch, filter(None, texts))):
            with suppress(ValueError):
                return np.array(texts, "M8[us]")
        self.findings.evidence.see_dates(texts, cell)
        order, doubt, _ = self.findings.evidence.order(self.context)
        order = self.settled.order if self.settled else order
        self.findings.used.add(order)
        dates = []
        for row, text in enumerate(texts):
            try:
                dates.append(None if cells.is_missing(text) else times.to_date(text, order))
            except ValueError, OverflowError:
                known = (
                    f" in the order {order}" if self.findings.evidence.days and not doubt else ""
                )
                raise BadCell(row, f"is not a date{known}. Correct it.") from None
        return np.array(dates, "M8[us]")


def _telling(texts: list[str]) -> list[str]:
    lines = "\n".join(["", *texts, ""])
    found = filter(None, (re.search(pattern, lines) for pattern in TELLING))
    return [texts[lines.count("\n", 0, match.start())] for match in found]


def _each_number(texts: list[str], mark: str) -> list[float | None]:
    numbers = {text: cells.to_number(text, mark) for text in dict.fromkeys(texts)}
    for text in (text for text, number in numbers.items() if number is None):
        complaint = "is not a number. Correct it, or empty it to leave the row out."
        if cells.marks(text):
            complaint = f"does not use the column's decimal mark, '{mark}'. Correct it."
        raise BadCell(texts.index(text), complaint)
    return [numbers[text] for text in texts]


def _exactly(items: list[Any], numbers: np.ndarray) -> np.ndarray:
    """The items that may hold more digits than their floats do, and the floats of the rest."""

    def exact(item: Any, number: float) -> Decimal | float:
        if isinstance(item, str | Decimal | int | np.integer) and 1 < abs(number) < np.inf:
            return Decimal(int(item) if isinstance(item, np.integer) else item)
        return number

    return np.fromiter(map(exact, items, numbers.tolist(), strict=True), object)
