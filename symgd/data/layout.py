"""Finding the table in the first lines of a text or a sheet: the separator, header and first row.

The formula helps. The header is the first line that holds its names with values below them.
"""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from statistics import mode
from typing import NamedTuple

from symgd.data import cells
from symgd.data.headers import fitting, has_row_names, is_begun, is_full, spellings
from symgd.data.names import fold, match
from symgd.data.request import Reading, Wanted
from symgd.data.rows import BLANK, Row, Separator, trimmed, without_notes
from symgd.data.table import TOP_ROWS, listed, shorten
from symgd.errors import InputError

HEAD_LINES = 1000  # the header must be among these
CELLS_TRIED = 100
ROWS_OF_UNITS = 3
RULE = re.compile(r"[-=_*:+| ]*")  # a line drawn under the header


class Layout(NamedTuple):
    separator: Separator
    headers: tuple[str, ...]
    start: int  # the number of lines above the first row
    rows: list[list[str]]  # the top ones
    notes: tuple[str, ...]
    unnamed: int = 0  # the empty cells that end the header, under which anything is a note


class Header(NamedTuple):
    row: Row
    separator: Separator  # of the rows
    names: frozenset[str]  # those of the formula that it holds
    full: list[int]  # the lines below that have values under all of them
    begun: list[int]  # or else under any
    row_names: bool | None
    unnamed: int


def used_positions(headers: Sequence[str], wanted: Wanted) -> list[int]:
    """Where the formula's numbers stand; of a wide matrix, the first few."""
    found = match(headers, wanted)
    return [p for name, ways in found.items() if name != wanted.label for p in ways[0][:TOP_ROWS]]


class Finder:
    def __init__(
        self,
        origin: str,
        lines: list[str],
        separators: Sequence[Separator],
        row: Callable[[int, Separator], Row],
    ) -> None:
        """`row` gives the row that begins on one of the lines."""
        self.origin, self.lines, self.separators, self.row = origin, lines, separators, cache(row)
        self.filled = [bool(line.strip(BLANK)) for line in lines]

    def layout(self, wanted: Wanted, reading: Reading) -> Layout:
        return self._by_names(reading.names, wanted) if reading.names else self._by_formula(wanted)

    def below(self, start: int, separator: Separator) -> Iterator[Row]:
        while start < len(self.lines):
            if self.filled[start]:
                row = self.row(start, separator)
                if row.cells and not self.lines[start].lstrip().startswith("# "):
                    yield row
                start = row.end
            else:
                start += 1

    def _by_formula(self, wanted: Wanted) -> Layout:
        best = None
        for header in self._headers(wanted):
            if best is None or _better(header, best):
                best = header
        if best is None:
            return self._by_shape()
        if best.row_names is None:
            raise InputError(
                f"In {self.origin}, the rows have one more cell than the header on line "
                f"{best.row.start + 1}, so either the first column or the last has no name. "
                "Name it in the header."
            )
        layout = self._layout(best.row, best.separator)._replace(unnamed=best.unnamed)
        if best.row_names:
            note = (
                "The header is one name short, so the first cell of each row is taken for a name."
            )
            return layout._replace(headers=("", *layout.headers), notes=(note, *layout.notes))
        return layout

    def _headers(self, wanted: Wanted) -> Iterator[Header]:
        """Every reading of every line that holds the names which must be columns."""
        needed = [fold(name).split(" ")[0] for name in wanted.needed]
        for start, line in enumerate(self.lines[:HEAD_LINES]):
            text = fold(line)
            if not self.filled[start] or not all(name in text for name in needed):
                continue
            for separator in self.separators:
                row = self.row(start, separator)
                for names in spellings(row.cells):
                    found = frozenset(match(names, wanted))
                    if found and found >= set(wanted.needed):
                        used = used_positions(names, wanted)
                        yield from self._over_rows(
                            row._replace(cells=names), separator, found, used
                        )

    def _over_rows(
        self, header: Row, own: Separator, names: frozenset[str], used: list[int]
    ) -> Iterator[Header]:
        whole, width = self.row(header.start, own).cells, len(header.cells)
        unnamed = len(whole) - len(trimmed(whole))

        def over(separator: Separator) -> Header:
            rows = [
                row._replace(cells=row.cells[:width])
                if 0 < len(row.cells) - width <= unnamed
                else row
                for row in islice(self.below(header.end, separator), TOP_ROWS)
            ]
            row_names = has_row_names(header, rows, used, self.lines, separator)
            if row_names is not False:
                rows = [row._replace(cells=row.cells[1:]) for row in rows]
            rows = fitting(rows, width, separator)
            full = [row.start for row in rows if is_full(row.cells, used)]
            begun = full or [row.start for row in rows if is_begun(row.cells, used)]
            return Header(header, separator, names, full, begun, row_names, unnamed)

        yield (natural := over(own))
        # NumPy writes the header as it is given, whatever separates the numbers right below it.
        for separator in self.separators if width > 1 and not natural.full else ():
            if len(trimmed(self.row(header.start, separator).cells)) != width:
                other = over(separator)
                if other.full[:1] == [header.end] and other.row_names is False:
                    yield other

    def _layout(self, header: Row, separator: Separator) -> Layout:
        start, notes = header.end, []
        rows = list(islice(self.below(start, separator), TOP_ROWS + ROWS_OF_UNITS))
        inside = [without_notes(row.cells, len(header.cells)) for row in rows]
        first = next((i for i, row in enumerate(inside) if _count_values(row)), 0)
        for row, units in zip(rows[:first] if first <= ROWS_OF_UNITS else (), inside, strict=False):
            if all(map(cells.is_missing, units)):
                break
            start = row.end
            if not (RULE.fullmatch("".join(units)) and max(map(len, units)) > 1):
                shown = listed(filter(None, units))
                notes.append(f"Line {row.start + 1} is taken for units, not data: {shown}.")
        body = [row.cells for row in rows if row.start >= start][:TOP_ROWS]
        return Layout(separator, tuple(header.cells), start, body, tuple(notes))

    def _with_values(self, separator: Separator, width: int) -> list[Row]:
        rows = (r._replace(cells=without_notes(r.cells, width)) for r in self.below(0, separator))
        return [row for row in rows if _count_values(row.cells)]

    def _shape(
        self, separators: Sequence[Separator], used: list[int], most: int = sys.maxsize
    ) -> tuple[Separator, list[Row]]:
        """The separator that finds the most values, and the rows that hold some."""

        def merit(separator: Separator) -> tuple[int, int]:
            rows = [trimmed(row.cells) for row in self._with_values(separator, most)]
            # 1,5;2,5 splits at commas too, but leaves a cell with the true separator in it.
            whole = [row for row in rows if not any(";" in c or "\t" in c for c in row)]
            whole = [row for row in whole if is_full(row, used)] or whole
            width = mode(map(len, whole)) if whole else 0
            return sum(_count_values(row) for row in whole if len(row) == width), -width

        separator = max(separators, key=merit)
        rows = self._with_values(separator, most)
        if not rows:
            raise InputError(
                f"No table of numbers was found in the first {HEAD_LINES} lines of {self.origin}."
                if any(self.filled)
                else f"There is nothing in {self.origin}."
            )
        # The table begins at the first row that is as wide and as full as most. An instrument's
        # settings may outnumber its rows, but not their values.
        full = [row for row in rows if is_full(row.cells, used)] or rows
        shapes = Counter((len(trimmed(r.cells)), _count_values(r.cells)) for r in reversed(full))
        width, typical = max(shapes, key=lambda shape: shapes[shape] * shape[1])
        for row in full:
            missing = sum(map(cells.is_missing, row.cells[:width]))
            if len(row.cells) >= width and _count_values(row.cells) + missing >= typical:
                return separator, rows[rows.index(row) :]
        return separator, rows

    def _by_shape(self) -> Layout:
        """The likeliest header, when no line holds the names, so that the refusal can list it."""
        separator, rows = self._shape(self.separators, [])
        width, above = len(trimmed(rows[0].cells)), []
        for row in (self.row(start, separator) for start in range(rows[0].start)):
            ways = [names for names in spellings(row.cells) if len(names) >= width]
            if ways and self.filled[row.start]:
                above.append(row._replace(cells=ways[-1] if row.cells[0][:1] == "#" else ways[0]))
        if not above:
            raise InputError(
                f"No header was found above the numbers in {self.origin}, which begin on line "
                f"{rows[0].start + 1}. Name the {width} columns in order, as in --names x,y."
            )
        # Of two lines that touch, the second is more likely units.
        touching = len(above) > 1 and above[-2].end == above[-1].start
        return self._layout(above[-2 if touching and all(above[-2].cells) else -1], separator)

    def _by_names(self, names: Sequence[str], wanted: Wanted) -> Layout:
        names = tuple(map(str, names))
        used = used_positions(names, wanted)

        def fit(separator: Separator) -> tuple[int, bool]:
            cut = (row.cells for row in self._with_values(separator, len(names)))
            rows = [row for row in cut if len(trimmed(row)) == len(names)]
            return sum(is_full(row, used) for row in rows), bool(rows)

        # The names tell how many cells a row has, which settles whether 1,5 is one or two.
        counts = {separator: fit(separator) for separator in self.separators}
        most = max(counts.values())
        best = [separator for separator, count in counts.items() if count == most]
        separator, rows = self._shape(best, used, len(names))
        if not any(most):
            found = max(len(trimmed(row.cells)) for row in rows)
            raise InputError(f"There are {found} columns in {self.origin}, but {len(names)} names.")
        start = rows[0].start
        above = [line.strip() for line in self.lines[:start] if line.strip() and line[0] != "#"]
        others = f" and {len(above) - 1} more above it" if above[1:] else ""
        notes = [
            f'The data begin on line {start + 1}, below "{shorten(s)}"{others}.' for s in above[-1:]
        ]
        return Layout(separator, names, start, [row.cells for row in rows[:TOP_ROWS]], tuple(notes))


def _count_values(row: list[str]) -> int:
    return sum(map(cells.is_value, row[:CELLS_TRIED]))


def _better(later: Header, best: Header) -> bool:
    if bool(later.begun) != bool(best.begun):
        return bool(later.begun)
    if later.row.start == best.row.start:
        return _merit(later) > _merit(best)
    # A title such as "y against x" holds the names too, but the header comes before any data.
    data = best.full or ([] if later.full else best.begun)
    above_data = not data or later.row.start < data[0]
    return later.names > best.names or (above_data and not later.names < best.names)


def _merit(header: Header) -> tuple[int, ...]:
    return len(header.names), len(header.full), len(header.begun)
