"""Finding the table in the first lines of a text: the separator, the header, the first row.

The formula helps. The header is the first line that holds its names with values below them.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from statistics import mode
from typing import TYPE_CHECKING, NamedTuple

from symgd.data import cells
from symgd.data.names import fold, match
from symgd.data.request import Wanted
from symgd.data.table import listed, shorten
from symgd.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

HEAD_LINES = 1000  # the header must be among these
ROWS_TRIED = 20
CELLS_TRIED = 100
ROWS_OF_UNITS = 3
GAP = re.compile(r"[ \t]{2,}")


class Separator(NamedTuple):
    delimiter: str
    squeeze: Callable[[str], str] | None = None  # for columns that are aligned with spaces

    def records(self, lines: Sequence[str]) -> Reader:
        prepared = map(self.squeeze, lines) if self.squeeze else lines
        return csv.reader(prepared, delimiter=self.delimiter, skipinitialspace=True, strict=True)


COMMA = Separator(",")
SEPARATORS = (
    COMMA,
    Separator("\t"),
    Separator(";"),
    Separator("|"),
    Separator(" ", lambda line: " ".join(line.split()) + "\n"),
    Separator("\t", lambda line: GAP.sub("\t", line.strip()) + "\n"),  # names may hold a space
)


class Layout(NamedTuple):
    separator: Separator
    headers: tuple[str, ...]
    start: int  # the number of lines above the first row
    rows: list[list[str]]  # the first few
    notes: tuple[str, ...]


class Row(NamedTuple):
    start: int
    end: int  # a quoted cell may span lines
    cells: list[str]


class Header(NamedTuple):
    row: Row
    separator: Separator
    names: frozenset[str]  # those of the formula that it holds
    support: list[int]  # the lines below that have values under them


def trimmed(row: list[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1].strip():
        end -= 1
    return row[:end]


def is_comment(first_cell: str) -> bool:
    return first_cell.startswith("#") and not cells.is_missing(first_cell)


class Finder:
    def __init__(self, origin: str, lines: list[str], separators: Sequence[Separator]) -> None:
        self.origin, self.lines, self.separators = origin, lines, separators
        self.row = cache(self._row)
        self.filled = [bool(line.strip(' \t\n,;|"')) for line in lines]

    def _row(self, start: int, separator: Separator) -> Row:
        records = separator.records(self.lines[start : start + 10])
        try:
            row = next(records)
        except csv.Error:  # a title may hold any quotes
            row = self.lines[start].split(None if separator.squeeze else separator.delimiter)
            return Row(start, start + 1, [cell.strip() for cell in row])
        return Row(start, start + records.line_num, [cell.strip() for cell in row])

    def below(self, start: int, separator: Separator) -> Iterator[Row]:
        while start < len(self.lines):
            if self.filled[start]:
                row = self.row(start, separator)
                if row.cells and not row.cells[0].startswith("# "):
                    yield row
                start = row.end
            else:
                start += 1

    def by_formula(self, wanted: Wanted) -> Layout:
        best = None
        for header in self._headers(wanted):
            if best is None or _better(header, best):
                best = header
        if best is None:
            return self._by_shape()
        return self._layout(best.row, best.separator)

    def _headers(self, wanted: Wanted) -> Iterator[Header]:
        """Every reading of every line that holds the names which must be columns."""
        needed = [fold(name).split(" ")[0] for name in wanted.needed]
        for start, line in enumerate(self.lines[:HEAD_LINES]):
            text = fold(line)
            if not self.filled[start] or not all(name in text for name in needed):
                continue
            for separator in self.separators:
                for row in _spellings(self.row(start, separator), separator):
                    found = match(row.cells, wanted)
                    if not found or not found.keys() >= set(wanted.needed):
                        continue
                    used = [ways[0][0] for name, ways in found.items() if name != wanted.label]
                    below = islice(self.below(row.end, separator), ROWS_TRIED)
                    support = [r.start for r in below if _fits(r.cells, len(row.cells), used)]
                    yield Header(row, separator, frozenset(found), support)

    def _layout(self, header: Row, separator: Separator) -> Layout:
        start, notes = header.end, []
        rows = list(islice(self.below(start, separator), ROWS_TRIED))
        first = next((i for i, row in enumerate(rows) if any(map(cells.is_value, row.cells))), 0)
        for row in rows[:first] if first <= ROWS_OF_UNITS else ():
            if all(map(cells.is_missing, row.cells)):
                break
            start = row.end
            if any(character.isalpha() or character in "%°" for character in "".join(row.cells)):
                units = listed(filter(None, row.cells))
                notes.append(f"Line {row.start + 1} is taken for units, not data: {units}.")
        body = [row.cells for row in rows if row.start >= start]
        return Layout(separator, tuple(header.cells), start, body, tuple(notes))

    def _shape(self, separators: Sequence[Separator]) -> tuple[Separator, list[Row]]:
        """The separator that finds the most values, and the rows that hold some."""

        def values(separator: Separator) -> list[Row]:
            rows = self.below(0, separator)
            return [row for row in rows if _count_values(row.cells)]

        def merit(separator: Separator) -> tuple[int, int]:
            rows = [trimmed(row.cells) for row in values(separator)]
            # 1,5;2,5 splits at commas too, but leaves a cell with the true separator in it.
            whole = [row for row in rows if not any(";" in c or "\t" in c for c in row)]
            width = mode(map(len, whole)) if whole else 0
            return sum(_count_values(row) for row in whole if len(row) == width), -width

        separator = max(separators, key=merit)
        rows = values(separator)
        if not rows:
            raise InputError(
                f"No table of numbers was found in the first {HEAD_LINES} lines of {self.origin}."
                if any(self.filled)
                else f"There is nothing in {self.origin}."
            )
        # The table begins at the first row that is as wide and as full as most.
        width = mode(len(trimmed(row.cells)) for row in reversed(rows))
        typical = mode(_count_values(row.cells) for row in reversed(rows))
        for index, row in enumerate(rows):
            missing = sum(map(cells.is_missing, row.cells[:width]))
            if len(row.cells) >= width and _count_values(row.cells) + missing >= typical:
                return separator, rows[index:]
        return separator, rows

    def _by_shape(self) -> Layout:
        """The likeliest header, when no line holds the names, so that the refusal can list it."""
        separator, rows = self._shape(self.separators)
        width = len(trimmed(rows[0].cells))
        above = [
            row
            for start in range(rows[0].start)
            for row in _spellings(self.row(start, separator), separator)[-1:]
            if self.filled[start] and len(row.cells) >= width
        ]
        if not above:
            raise InputError(
                f"No header was found above the numbers in {self.origin}, which begin on line "
                f"{rows[0].start + 1}. Name the {width} columns in order, as in --names x,y."
            )
        # Of two lines that touch, the second is more likely units.
        touching = len(above) > 1 and above[-2].end == above[-1].start
        return self._layout(above[-2 if touching and all(above[-2].cells) else -1], separator)

    def by_names(self, names: Sequence[str]) -> Layout:
        def width(separator: Separator) -> int:
            rows = [trimmed(row.cells) for row in self.below(0, separator)]
            return sum(len(row) == len(names) and any(map(cells.is_value, row)) for row in rows)

        # The names tell how many cells a row has, which settles whether 1,5 is one or two.
        counts = {separator: width(separator) for separator in self.separators}
        most = max(counts.values())
        separator, rows = self._shape([s for s, count in counts.items() if count == most])
        if not most:
            found = max(len(trimmed(row.cells)) for row in rows)
            raise InputError(f"There are {found} columns in {self.origin}, but {len(names)} names.")
        start = rows[0].start
        skipped = [line.strip() for line in self.lines[:start] if line.strip() and line[0] != "#"]
        notes = [f'The data begin on line {start + 1}, below "{shorten(s)}".' for s in skipped[-1:]]
        body = [row.cells for row in rows[:ROWS_TRIED]]
        return Layout(separator, tuple(map(str, names)), start, body, tuple(notes))


def _count_values(row: list[str]) -> int:
    return sum(map(cells.is_value, row[:CELLS_TRIED]))


def _spellings(row: Row, separator: Separator) -> list[Row]:
    """The row as a header, and also without a comment sign, which NumPy and gnuplot put there."""
    names = trimmed(row.cells)
    if not names or not names[0].startswith(("#", "%")):
        return [row._replace(cells=names)]
    first = names[0].lstrip("#% ")
    bare = [first, *names[1:]] if first or not separator.squeeze else names[1:]
    return [row._replace(cells=names), row._replace(cells=bare)]


def _fits(row: list[str], width: int, used: list[int]) -> bool:
    if not len(trimmed(row)) <= width <= len(row):
        return False
    return any(cells.is_value(row[position]) for position in used)


def _better(later: Header, best: Header) -> bool:
    if bool(later.support) != bool(best.support):
        return bool(later.support)
    if later.row.start == best.row.start:
        return (len(later.names), len(later.support)) > (len(best.names), len(best.support))
    # A title such as "y against x" holds the names too, but the header comes before any data.
    above_data = not best.support or later.row.start < best.support[0]
    return later.names > best.names or (later.names == best.names and above_data)
