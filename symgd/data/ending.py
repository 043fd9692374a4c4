"""Where the rows of a text or a sheet stop, and remarks, settings or another table begin."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from symgd.data import cells
from symgd.data.names import fold
from symgd.data.rows import Row, trimmed

DIGITS = re.compile(r"[-+]?\d+(?:[.,]\d+)?")


class Columns(NamedTuple):
    """What the header and the top rows tell of a table."""

    headers: tuple[str, ...]
    used: list[int]  # the positions of the formula's numbers
    kinds: dict[int, str]  # of the columns that hold values
    mark: str  # the likeliest decimal mark


def pattern(label: str) -> str:
    """What a label has in common with others of its series: s1 with s12, and A with B."""
    return (
        "A" if len(label) == 1 and label.isascii() and label.isalpha() else DIGITS.sub("9", label)
    )


def gaps_in(rows: list[Row]) -> Iterator[int]:
    """The index of each row that follows an empty line."""
    return (index for index, (a, b) in enumerate(pairwise(rows), 1) if b.start > a.end)


def table_end(rows: list[Row], columns: Columns, has_earlier: bool) -> int:
    """How many of the last rows belong to the table.

    It never ends above a row of data, so a remark or a bad cell in its midst is still refused.
    """
    rows = rows[: _other_table(rows, columns)]
    end = len(rows)
    while end and not _has_values(rows[end - 1], columns):
        end -= 1
    if not end and not has_earlier:
        return len(rows)  # and the first bad cell will say what is wrong
    while end < len(rows) and _continues(rows[end], rows[max(end - 1, 0)], columns):
        end += 1
    return end


def _lead(row: Row) -> int:
    return next((position for position, cell in enumerate(row.cells) if cell), 0)


def _is_setting(row: Row, columns: Columns) -> bool:
    """Whether it begins with a word where rows begin with a value."""
    lead = _lead(row)
    return lead in columns.kinds and cells.is_word(row.cells[lead])


def _has_values(row: Row, columns: Columns) -> bool:
    return all(cells.is_value(row.cell(position)) for position in columns.used)


def _continues(row: Row, above: Row, columns: Columns) -> bool:
    """Whether a row is one more of the table's, though it has a gap or a bad cell."""
    lead, touches = _lead(row), row.start <= above.end
    first, used = row.cells[lead], [row.cell(position) for position in columns.used]
    if _is_setting(row, columns):
        is_mistyped = first[0].isdigit() and any(map(cells.is_value, used))  # 7O or 7 mL
        return touches and is_mistyped
    if lead in columns.kinds:
        if len(row.cells) > len(columns.headers) and all(map(cells.is_word, row.cells[1:])):
            return False  # 6 rows selected
        return cells.kind(first) == columns.kinds[lead] or cells.is_missing(first)
    if pattern(first) == pattern(above.cell(lead)):
        return True
    return touches and any(cell and not cells.is_word(cell) for cell in used)


def _other_table(rows: list[Row], columns: Columns) -> int:
    """The row at which a smaller table with other columns begins, after an empty line."""
    for gap, following in pairwise([*gaps_in(rows), len(rows)]):
        heading = list(takewhile(lambda row: not _has_values(row, columns), rows[gap:following]))
        if any(
            fold(row.cell(p)) == fold(columns.headers[p]) for row in heading for p in columns.used
        ):
            break  # the same columns again may be more of the same data
        first = gap + len(heading)
        if gap < first < following and _heads(heading[-1], rows[first]):
            count = sum(_has_values(row, columns) for row in rows[first:])
            # Rows of the same width may be more data, below a remark or the units.
            is_alike = len(trimmed(rows[first].cells)) == len(columns.headers) and count > 1
            return gap if count < gap and not is_alike else len(rows)
    return len(rows)


def _heads(header: Row, row: Row) -> bool:
    names = [cell for cell in header.cells if cell]
    fits = len(trimmed(header.cells)) == len(trimmed(row.cells))
    return fits and len(set(names)) == len(names) > 1 and all(map(cells.is_word, names))
