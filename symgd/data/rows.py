"""Lines to rows of cells, and what of a row belongs to the table."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from symgd.data import cells, complex_cells

CELLS_TRIED = 100
COMMENT_SIGN = re.compile("#| //")
GAP = re.compile(r"[ \t]{2,}")


class Row(NamedTuple):
    start: int  # the number of lines above it
    end: int  # a quoted cell may span lines
    cells: list[str]
    fault: str = ""  # why its quotes make no sense, which in a title or a remark is no matter

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


class Separator(NamedTuple):
    delimiter: str
    squeeze: Callable[[str], str] | None = None  # for columns that are aligned with spaces

    def rows(self, lines: Sequence[str], start: int = 0) -> Iterator[Row]:
        """The rows of some lines, which have `start` others above them."""
        done = 0
        while done < len(lines):
            first, rest = done, map(lines.__getitem__, range(done, len(lines)))
            prepared = map(self.squeeze, rest) if self.squeeze else rest
            reader = csv.reader(
                prepared, delimiter=self.delimiter, skipinitialspace=True, strict=True
            )
            try:
                for record in reader:
                    end = first + reader.line_num
                    if end > done + 1 and self._swallows_a_row(record):
                        raise csv.Error("it holds the rows below")
                    yield Row(start + done, start + end, list(map(str.strip, record)))
                    done = end
            except csv.Error as error:
                yield Row(start + done, start + done + 1, self.split(lines[done]), str(error))
                done += 1

    def _swallows_a_row(self, record: list[str]) -> bool:
        """Two ditto marks read as one quoted cell, with the rows between them inside it."""
        for line in (line for cell in record for line in cell.split("\n")[1:]):
            inner = line.split(self.delimiter)
            if len(inner) == len(record) > 1 and any(map(cells.is_number, inner)):
                return True
        return False

    def split(self, line: str) -> list[str]:
        """The cells of a line, with no regard to quotes."""
        return [cell.strip() for cell in line.split(None if self.squeeze else self.delimiter)]


SEPARATORS = (
    Separator(","),
    Separator("\t"),
    Separator(";"),
    Separator("|"),
    Separator(" ", lambda line: " ".join(line.split()) + "\n"),
    Separator("\t", lambda line: GAP.sub("\t", line.strip()) + "\n"),  # names may hold a space
)
CELLS = Separator("|")  # those of a sheet come apart, and this only shows them in a message


def trimmed(row: list[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def is_comment(first_cell: str) -> bool:
    return first_cell.startswith("#") and not cells.is_missing(first_cell)


def has_comment_sign(text: str) -> bool:
    return "#" in text or ("/" in text and " //" in text)  # one character is found much sooner


def uncommented(row: list[str], width: int) -> list[str]:
    """The row without a comment that follows a value. Elsewhere, # may be part of a label."""
    for position, cell in enumerate(row):
        if has_comment_sign(cell) and not cells.is_missing(cell):
            before, after = COMMENT_SIGN.split(cell, maxsplit=1)
            before, is_last = before.strip(), position >= width - 1
            if before and not cells.is_word(before) and (is_last or after[:1].isspace()):
                return [*row[:position], before]
            if not before and position >= width:
                return row[:position]
    return row


def without_notes(row: list[str], width: int) -> list[str]:
    """The row without what stands beside the table, unless that could be one more value."""
    row = uncommented(row, width)
    extra = row[width:]
    is_unit = len(extra) == 1 and cells.SIGN.fullmatch(extra[0])
    is_value = is_unit or complex_cells.split(" ".join(row[width - 1 : width + 2]))  # 4.1 - 0.5i
    is_note = extra and (not extra[0] or cells.is_word(extra[0]))
    return row[:width] if is_note and not is_value else row


def is_full(row: list[str], used: list[int]) -> bool:
    """Whether the row has values in the used columns, and nothing else but gaps."""
    held = [row[position] for position in used if position < len(row)]
    return len(held) == len(used) and not any(map(cells.is_word, held)) and is_begun(row, used)


def is_begun(row: list[str], used: list[int]) -> bool:
    return any(cells.is_value(row[position]) for position in used if position < len(row))


def count_values(row: list[str]) -> int:
    return sum(map(cells.is_value, row[:CELLS_TRIED]))
