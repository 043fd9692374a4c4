"""Delimited text as a table, read in blocks of lines."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, pairwise
from typing import TextIO

import numpy as np

from symgd.data import cells
from symgd.data.layout import HEAD_LINES, SEPARATORS, Finder, Layout, Separator, is_comment, trimmed
from symgd.data.names import match
from symgd.data.request import Reading, Wanted
from symgd.data.table import Block, Table, shorten
from symgd.errors import InputError

HEAD_CHARACTERS = 2**21
BLOCK_CHARACTERS = 2**22
ARROW_CHARACTERS = 2**18  # below this, importing Arrow costs more than it saves
SUMMARY = re.compile(
    r'[ "]*((grand )?totals?|sum|mean|average|median|sd|std|stdev):?"?(?=[,;|\t]| +[-\d])', re.I
)


def open_text(
    opener: Callable[[], TextIO],
    origin: str,
    wanted: Wanted,
    reading: Reading,
    separators: Sequence[Separator] = SEPARATORS,
) -> Table:
    with opener() as file:
        head = file.read(HEAD_CHARACTERS).removeprefix("\ufeff")
    lines = [line + "\n" for line in head.split("\n", HEAD_LINES + 50)]
    if len(head) >= HEAD_CHARACTERS - 1 or len(lines) > HEAD_LINES + 50:
        lines.pop()  # not a whole line
    if head.count("\0", 0, 1000) > 2:
        raise InputError(f"{origin} is not a text table. If it is, name its --encoding.")
    finder = Finder(origin, lines, separators)
    layout = finder.by_names(reading.names) if reading.names else finder.by_formula(wanted)

    label = match(layout.headers, wanted).get(wanted.label or "", [[-1]])[0][0]
    # Only columns of numbers count: a version such as 1.2 in a column of remarks shows nothing.
    columns = [[row[p] for row in layout.rows if p < len(row)] for p in range(len(layout.headers))]
    numeric = {
        position
        for position, column in enumerate(columns)
        if any(map(cells.is_number, column))
        and all(cells.is_number(c) or cells.is_missing(c) or is_comment(c) for c in column)
    }
    marks = {cells.decimal_mark(columns[position]) for position in numeric} - {None}
    shown = marks.pop() if len(marks) == 1 else None
    usual = "," if layout.separator.delimiter == ";" else "."
    plain = numeric - {label}
    reader = Reader(opener, origin, layout, 0 in numeric, plain, reading.decimal or shown or usual)
    return Table(origin, layout.headers, reader.read, 1, layout.notes, shown, usual, textual=True)


@dataclass
class Reader:
    opener: Callable[[], TextIO]
    origin: str
    layout: Layout
    begins_with_number: bool
    numeric: set[int]  # the positions whose first rows hold only numbers
    mark: str

    def read(self, positions: Sequence[int], piece: int | None) -> Iterator[Block]:
        comments: list[int] = []
        with self.opener() as file:
            for _ in range(self.layout.start):
                file.readline()
            line = self.layout.start + 1
            texts = chain(iter(partial(_whole_records, file), ""), [""])
            for text, following in pairwise(texts):
                text = text.removeprefix("\ufeff")
                text, notes = (text, []) if following else _cut_summary(text)
                large = len(text) >= ARROW_CHARACTERS
                block = self._quickly(text, line, positions) if large else None
                count = len(block.columns[positions[0]]) if block else text.count("\n")
                block = block or self._carefully(text, line, positions, comments)
                yield block._replace(notes=[*block.notes, *notes])
                line += count

    def _carefully(
        self, text: str, first_line: int, positions: Sequence[int], comments: list[int]
    ) -> Block:
        """Read any text, and keep the line of every row."""
        separator, width = self.layout.separator, len(self.layout.headers)
        lines = list(io.StringIO(text))
        notes = []
        if "#" in text:
            seen = len(comments)
            for index, line in enumerate(lines):
                if line.lstrip().startswith("#") and self._is_comment(line):
                    lines[index] = "\n"
                    comments.append(first_line + index)
            if comments and not seen:
                notes.append(f"Lines that begin with # are skipped, from line {comments[0]} on.")
        records = separator.records(lines)
        rows, numbers = [], []
        number = first_line
        try:
            for row in records:
                if "".join(row).strip(" \t\xa0\x1a"):
                    rows.append(row if len(row) == width else self._fitted(row, number))
                    numbers.append(number)
                following = first_line + records.line_num
                if following > number + 1 and self._swallows_a_row(row):
                    raise csv.Error("it holds the rows below")
                number = following
        except csv.Error as error:
            raise InputError(
                f"In {self.origin}, line {number}: a cell is too long, or its quotation mark is "
                f"not closed where the cell ends ({error}). Correct the line."
            ) from None
        columns = {p: np.array([row[p] for row in rows], object) for p in positions}
        return Block(
            columns, lambda p, row: (f"line {numbers[row]}", columns[p][row].strip()), notes
        )

    def _is_comment(self, line: str) -> bool:
        delimiter = self.layout.separator.delimiter
        row = line.split(None if self.layout.separator.squeeze else delimiter)
        first = row[0].strip()
        # In a column of text, #12 or #ff0000 is a cell like any other.
        is_row = len(row) >= len(self.layout.headers) and first[1:2].strip()
        return is_comment(first) and (self.begins_with_number or not is_row)

    def _swallows_a_row(self, row: list[str]) -> bool:
        """Two ditto marks read as one quoted cell, with the rows between them inside it."""
        for line in (line for cell in row for line in cell.split("\n")[1:]):
            inner = line.split(self.layout.separator.delimiter)
            if len(inner) == len(self.layout.headers) > 1 and any(map(cells.is_number, inner)):
                return True
        return False

    def _fitted(self, row: list[str], line: int) -> list[str]:
        """A row of the header's width, if it is plain which cells are empty."""
        width, filled = len(self.layout.headers), trimmed(row)
        if len(filled) <= width and not self.layout.separator.squeeze:
            return filled + [""] * (width - len(filled))
        if len(filled) < width:
            fix = "Write NA where a value is missing."
        elif self.layout.separator.delimiter == ",":
            fix = "Put quotes around a cell that holds a comma, or separate cells by semicolons."
        else:
            fix = "Give every column a name in the header."
        raise InputError(
            f"In {self.origin}, line {line} has {len(filled)} cells for {width} columns: "
            f'"{shorten(self.layout.separator.delimiter.join(filled))}". {fix}'
        )

    def _quickly(self, text: str, first_line: int, positions: Sequence[int]) -> Block | None:
        """Read text that has one full row on every line, or give None."""
        from symgd.data.arrow import parse_csv

        separator = self.layout.separator
        if "#" in text and any(
            line.lstrip().startswith("#") and self._is_comment(line) for line in text.split("\n")
        ):
            return None
        body = "".join(map(separator.squeeze, io.StringIO(text))) if separator.squeeze else text
        if '"' in body and f'{separator.delimiter} "' in body:  # Arrow would keep these quotes
            return None
        width = len(self.layout.headers)
        columns = parse_csv(body, separator.delimiter, width, positions, self.numeric, self.mark)
        if columns is None:
            return None
        # Without quotes, Arrow gives a row for every line, even an empty one.
        if '"' in text and (text.count('"') % 2 or len(columns[positions[0]]) != text.count("\n")):
            return None
        blank = np.logical_and.reduce(
            [np.isnan(v) if v.dtype.kind == "f" else v == "" for v in columns.values()]
        )
        lines = cache(lambda: text.split("\n"))
        if not all(any(map(str.isalnum, lines()[row])) for row in np.flatnonzero(blank)):
            return None  # an empty line is not a row with missing values
        return Block(
            columns,
            lambda p, row: self._carefully(lines()[row], first_line + row, [p], []).cell(p, 0),
        )


def _cut_summary(text: str) -> tuple[str, list[str]]:
    """The text without rows of totals at its end, which would pass for data."""
    notes: list[str] = []
    while True:
        body, _, last = text.rstrip(' \t\n,;|"').rpartition("\n")
        summary = SUMMARY.match(last)
        # A word that begins other rows too is a category, as "average" is beside "good".
        if not summary or summary[0] in body[:10_000] or len(notes) == 10:
            return text, notes
        notes.insert(0, f'The row "{shorten(last)}" is left out, as a summary of the others.')
        text = body + "\n"


def _whole_records(file: TextIO) -> str:
    """The next block of lines, not cut inside a quoted cell."""
    lines = [file.read(BLOCK_CHARACTERS), file.readline()]
    quotes = sum(line.count('"') for line in lines if '"' in line)
    while quotes % 2 and len(lines) < HEAD_LINES:
        lines.append(file.readline())
        quotes += lines[-1].count('"')
    text = "".join(lines)
    return text if not text or text.endswith("\n") else text + "\n"
