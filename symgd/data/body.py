"""The rows under a header, of a text or a sheet, as blocks."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from symgd.data import cells
from symgd.data.conventions import EITHER, Context
from symgd.data.ending import Columns, table_end
from symgd.data.head import Head
from symgd.data.layout import Layout, find_layout
from symgd.data.names import match, used_positions
from symgd.data.request import Reading, Wanted
from symgd.data.rows import (
    Row,
    has_comment_sign,
    is_comment,
    is_full,
    trimmed,
    uncommented,
    without_notes,
)
from symgd.data.summaries import find_summaries
from symgd.data.table import Block, Ending, Table, count_left_out, shorten
from symgd.data.totals import Totals
from symgd.errors import InputError

TAIL_LINES = 1000  # the table's end must be among these


def open_body(
    head: Head, wanted: Wanted, reading: Reading, read: Callable[[Body], Iterable[Block | Ending]]
) -> Table:
    """The table that begins in these lines. `read` goes through all its rows."""
    layout = find_layout(head, wanted, reading)
    width, found = len(layout.headers), match(layout.headers, wanted)
    used = used_positions(found, wanted)
    top = [(without_notes(row, width) + [""] * width)[:width] for row in layout.rows]
    top = [row for row in top if is_full(row, used)] or top
    kinds, numeric = _kinds(top)
    # Only columns of numbers count: a version such as 1.2 in a column of remarks shows nothing.
    shown = tuple("".join({cells.marks(row[p]) for p in numeric[:20]} - {EITHER}) for row in top)
    usual = "," if layout.separator.delimiter == ";" else "."
    mark = Context(reading, frozenset("".join(shown))).mark or usual
    columns = Columns(layout.headers, used, kinds, mark)
    plain = set(numeric) - {found.get(wanted.label or "", [[-1]])[0][0]}

    def rows(positions: Sequence[int], piece: int | None) -> Iterable[Block | Ending]:
        return read(Body(head.origin, layout, columns, plain, positions, wanted.by_place))

    return Table(head.origin, layout.headers, rows, 1, layout.notes, shown, usual, textual=True)


def _kinds(rows: list[list[str]]) -> tuple[dict[int, str], list[int]]:
    """The kind of each column that mostly holds values, and those that hold only plain numbers."""
    kinds, numeric = {}, []
    for position, column in enumerate(zip(*rows, strict=True)):
        others = [cell for cell in column if not cells.is_number(cell)]
        held = [cell for cell in others if not cells.is_missing(cell) and not is_comment(cell)]
        counts = Counter(map(cells.kind, held)) + Counter(number=len(column) - len(others))
        if counts and (kind := counts.most_common(1)[0][0]):
            kinds[position] = kind
            numeric += [] if held else [position]
    return kinds, numeric


@dataclass
class Body:
    """One reading of the rows, which keeps count of what it passes over."""

    origin: str
    layout: Layout
    columns: Columns
    numeric: set[int]  # the positions whose top rows hold only plain numbers
    positions: Sequence[int]
    by_place: bool = False
    blank: int | None = None  # the first line of empty cells, if places count
    comments: list[int] = field(default_factory=list)  # their lines
    first_note: int | None = None  # the first line with something beside the table

    def is_comment(self, row: list[str]) -> bool:
        # In a column of text, #12 or #ff0000 is a cell like any other.
        is_row = len(row) >= len(self.layout.headers) and row[0][1:2].strip()
        return is_comment(row[0]) and (0 in self.columns.kinds or not is_row)

    def block(self, rows: Iterable[Row]) -> Block:
        return self._block(self._filled(rows))

    def _block(self, rows: Iterable[Row]) -> Block:
        width, lines, records = len(self.layout.headers), [], []
        for row in rows:
            if self.blank is not None and self.blank <= row.start:
                raise InputError(
                    f"In {self.origin}, line {self.blank} is empty, so it is unclear how the rows "
                    "below it are numbered. Delete it, or write NA in its cells."
                )
            is_regular = len(row.cells) == width and not row.fault
            records.append(row.cells if is_regular else self._fitted(row))
            lines.append(row.start + 1)
        columns = {p: np.array([record[p] for record in records], object) for p in self.positions}
        return Block(columns, lambda p, row: (f"line {lines[row]}", columns[p][row]))

    def ending(self, rows: Iterable[Row], earlier: Mapping[int, Totals]) -> Block:
        """The last rows, without those that are not data."""
        rows = list(self._filled(rows))
        end = table_end(rows, self.columns, bool(earlier))
        summaries, doubt = find_summaries(self.origin, rows[:end], self.columns, earlier)
        left_out = {row.start for row in summaries}
        rows = [row for row in rows if row.start not in left_out]
        end = table_end(rows, self.columns, bool(earlier)) if summaries else end
        block = self._block(rows[:end])

        notes = self._note(summaries, "as a summary of the others")
        notes += self._note(rows[end:], "below the table")
        if self.comments:
            first = f"line {self.comments[0]}"
            notes.append(count_left_out(len(self.comments), "line", "for beginning with #", first))
        if self.first_note:
            notes.append(f"Notes beside the table are passed over, from line {self.first_note} on.")
        return block._replace(notes=[*notes, doubt] if doubt else notes)

    def _note(self, rows: list[Row], why: str) -> list[str]:
        firsts = (f'line {row.start + 1}, "{self._shown(row)}"' for row in rows[:1])
        return [count_left_out(len(rows), "row", why, first) for first in firsts]

    def _filled(self, rows: Iterable[Row]) -> Iterable[Row]:
        """The rows with something under the header, without their comments."""
        width = len(self.layout.headers)
        for row in rows:
            text = "".join(row.cells[: width + 1])
            if has_comment_sign(text):
                kept = uncommented(row.cells, width)
                is_mended = kept != row.cells and '"' not in "".join(kept)  # of a comment's quotes
                yield Row(row.start, row.end, kept, "" if is_mended else row.fault)
            elif text.strip("\x1a"):
                yield row
            elif self.by_place and (row.cells[1:] or width == 1) and self.blank is None:
                self.blank = None if row.start + 1 in self.comments[-1000:] else row.start + 1

    def _fitted(self, row: Row) -> list[str]:
        """A row of the header's width, if it is plain which cells are empty or only notes."""
        if row.fault:
            raise InputError(
                f"In {self.origin}, line {row.start + 1}: a cell is too long, or its quotation "
                f"mark is not closed where the cell ends ({row.fault}). Correct the line."
            )
        width, filled = len(self.layout.headers), trimmed(row.cells)
        is_counted = len(row.cells) <= width + self.layout.unnamed
        if len(filled) > width and (is_counted or not self._is_shifted(filled)):
            filled = filled[:width] if is_counted else without_notes(filled, width)
            self.first_note = self.first_note or row.start + 1
        separator = self.layout.separator
        if len(filled) == width or (len(filled) < width and not separator.squeeze):
            return filled + [""] * (width - len(filled))
        if len(filled) < width:
            fix = "Write NA where a value is missing."
        elif separator.delimiter == ",":
            fix = "Put quotes around a cell that holds a comma, or separate cells by semicolons."
        else:
            fix = "Give every column a name in the header."
        raise InputError(
            f"In {self.origin}, line {row.start + 1} has {len(filled)} cells for {width} columns: "
            f'"{self._shown(row)}". {fix}'
        )

    def _is_shifted(self, row: list[str]) -> bool:
        """A separator within a cell pushes a number into a last column of text, and that out."""
        last = len(self.layout.headers) - 1
        is_text = last not in self.columns.kinds
        return bool(row[last + 1]) and is_text and cells.is_number(row[last])

    def _shown(self, row: Row) -> str:
        delimiter = self.layout.separator.delimiter
        return shorten(delimiter.join(trimmed(row.cells)).strip(delimiter))
