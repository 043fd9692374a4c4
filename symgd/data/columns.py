"""One column of any kind to numbers or dates, or to the codes of its labels."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from symgd.data import cells
from symgd.data.request import Reading

PLAIN_NUMBERS = re.compile(r"[-+0-9.eE]*")
PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?", re.ASCII)


class BadCell(Exception):
    """A cell that cannot be used. Whoever catches this knows where the row came from."""

    def __init__(self, row: int, complaint: str) -> None:
        self.row, self.complaint = row, complaint


def as_array(values: Any) -> np.ndarray:
    """The values as an array, with no copy if they are one."""
    if type(values) is np.ndarray:
        return values
    if hasattr(values, "combine_chunks"):  # Arrow: by chunks, a dictionary's nulls become values
        return values.combine_chunks().to_numpy(zero_copy_only=False)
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
class Converter:
    """Reads the blocks of one column, and remembers the conventions that it has seen."""

    reading: Reading
    shown: str | None = None  # the decimal mark that the rest of the table shows
    usual: str = "."
    mark: str | None = None
    order: str | None = None
    met: set[str] = field(default_factory=set)  # the options that had something to act on
    remark: str | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Float64 with NaN, or datetime64 with NaT, where a value is missing."""
        kind = values.dtype.kind
        if kind in "fiub":
            return values.astype(np.float64, copy=False)
        if kind == "M":  # months and years are no fixed number of days
            return values.astype(np.promote_types(values.dtype, "M8[us]"), copy=False)
        if kind == "m" and len(values):
            raise BadCell(0, "is a duration. Divide the column by the unit that you want.")
        items = values.tolist()
        types = set(map(type, items))
        if not any(issubclass(t, str | bytes | np.datetime64 | np.timedelta64) for t in types):
            with suppress(TypeError, ValueError, OverflowError):
                return np.array([np.nan if v is None else float(v) for v in items])
        texts = list(map(str.strip if types == {str} else cells.as_text, items))
        first = next((text for text in texts if not cells.is_missing(text)), "")
        return self._dates(texts) if cells.DATE.fullmatch(first) else self._numbers(texts)

    def _numbers(self, texts: list[str]) -> np.ndarray:
        self.met.add("decimal")
        self.mark = self.mark or cells.decimal_mark(texts)
        mark = self.mark or self.reading.decimal or self.shown or self._assumed_mark(texts)
        joined = "".join(texts)
        if mark == "." and PLAIN_NUMBERS.fullmatch(joined):
            with suppress(ValueError):
                return np.array([float(text or "nan") for text in texts])
        numbers = [cells.to_number(text, mark) for text in texts]
        if None in numbers:
            row = numbers.index(None)
            if cells.is_number(texts[row]):
                raise BadCell(row, f"does not use the column's decimal mark, '{mark}'. Correct it.")
            raise BadCell(row, "is not a number. Correct it, or empty it to leave the row out.")
        other = "," if mark == "." else "."
        if other in joined and not self.remark:
            for text, number in zip(texts, numbers, strict=True):
                if other in text and cells.EITHER_MARK.fullmatch(text):
                    self.remark = f"{text} is read as {number:g}"
                    break
        return np.array(numbers)

    def _assumed_mark(self, texts: list[str]) -> str:
        for row, text in enumerate(texts):
            if not (either := cells.EITHER_MARK.fullmatch(text)):
                continue
            mark = either[1]
            if mark == self.usual:
                if mark == ",":
                    self.remark = f"{text} is read as {text.replace(',', '.')}"
                return mark
            other = "," if mark == "." else "."
            whole, fraction = text.replace(mark, ""), text.replace(",", ".")
            raise BadCell(
                row,
                f"could be {fraction} or {whole}. Name the decimal mark: "
                f"--decimal '{mark}' for {fraction}, --decimal '{other}' for {whole}.",
            )
        return "."

    def _dates(self, texts: list[str]) -> np.ndarray:
        self.met.add("dates")
        if all(map(PLAIN_DATE.fullmatch, filter(None, texts))):
            with suppress(ValueError):
                return np.array(texts, "M8[us]")
        matches = [cells.DATE.fullmatch(text) for text in texts]
        self.order = self.order or self.reading.dates or _order(matches)
        dates: list[datetime | None] = []
        for row, (text, match) in enumerate(zip(texts, matches, strict=True)):
            try:
                dates.append(None if cells.is_missing(text) else _date(match, self.order))
            except ValueError, OverflowError:
                order = f" in the order {self.order}" if self.order else ""
                raise BadCell(row, f"is not a date{order}. Correct it.") from None
        return np.array(dates, "M8[us]")


def _order(matches: list[re.Match[str] | None]) -> str | None:
    """Whether the day or the month comes first, if any date shows it."""
    doubtful = None
    for row, match in enumerate(matches):
        if match and match["first"]:
            first, second = int(match["first"]), int(match["second"])
            if match["mark"] == "-" and len(match["year"]) == 2:
                raise BadCell(
                    row, "may begin with the year. Write it in full, or give --dates dmy or mdy."
                )
            if max(first, second) > 12:
                return "dmy" if first > 12 else "mdy"
            if doubtful is None and first != second:
                doubtful = row
    if doubtful is not None:
        raise BadCell(
            doubtful,
            "could have the day or the month first. Say which with --dates dmy or --dates mdy.",
        )
    return None


def _date(match: re.Match[str] | None, order: str | None) -> datetime:
    if match is None:
        raise ValueError
    text = match[0]
    if match["first"]:
        day, month = match.group("second", "first") if order == "mdy" else match.group(1, 3)
        year = match["year"]
        if len(year) == 2:
            year = ("20" if year < "69" else "19") + year  # as POSIX has it
        if int(month) > 12:  # dateutil would swap the two without a word
            raise ValueError
        text = f"{year}-{month:0>2}-{day:0>2}{match['time'] or ''}"
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        from dateutil.parser import parse

        date = parse(text, default=datetime(2000, 1, 1))
    return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date


class Labels:
    """Numbers the values of a column in order of first appearance, across its blocks."""

    def __init__(self) -> None:
        self.codes: dict[Any, int] = {}

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """The code of each row, or NaN where the label is missing."""
        if values.dtype.kind == "M":
            whole_days = (values == values.astype("M8[D]")) | np.isnat(values)
            values = values.astype("M8[D]" if whole_days.all() else "M8[us]")
        # Groups mostly come in runs, and only the first row of a run needs Python.
        changes = np.ones(len(values), bool)
        with suppress(TypeError, ValueError):  # pandas' NA refuses to be compared
            changes[1:] = values[1:] != values[:-1]
        starts = np.flatnonzero(changes)
        firsts = values[starts].tolist()
        if values.dtype.kind in "iu":  # whole numbers are never missing, and need no looking at
            codes = [self.codes.setdefault(label, len(self.codes)) for label in firsts]
            return np.repeat(np.array(codes, float), np.diff(starts, append=len(values)))
        try:
            code = {label: self._code(label) for label in dict.fromkeys(firsts)}
        except TypeError:
            raise BadCell(0, "cannot name a group. Use text, numbers or dates.") from None
        runs = np.array([code[label] for label in firsts], float)
        return np.repeat(runs, np.diff(starts, append=len(values)))

    def _code(self, label: Any) -> float:
        if isinstance(label, float) and label != label:
            return np.nan
        if type(label) not in (int, float):
            text = cells.as_text(label)
            if cells.is_absent(text):
                return np.nan
            if isinstance(label, str | bytes):
                label = text
            elif isinstance(label, np.generic):
                label = label.item()
        return self.codes.setdefault(label, len(self.codes))


def typed_labels(texts: list[str]) -> list[Any]:
    """Labels from a file as numbers, unless that would lose something: 007, or 1.1 and 1.10."""
    if all(re.fullmatch(r"-?(0|[1-9][0-9]{0,17})([.,][0-9]+)?", text) for text in texts):
        kind = int if all(text.lstrip("-").isdigit() for text in texts) else float
        numbers = [kind(text.replace(",", ".")) for text in texts]
        doubtful = any("," in text and cells.EITHER_MARK.fullmatch(text) for text in texts)
        if len(set(numbers)) == len(texts) and not doubtful:
            return numbers
    return texts
