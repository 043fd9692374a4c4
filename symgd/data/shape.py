"""Finding the rows by their shape, where no header shows the way."""

import sys
from collections import Counter
from collections.abc import Sequence
from statistics import mode

from symgd.data import cells
from symgd.data.head import HEAD_LINES, Head
from symgd.data.rows import Row, Separator, count_values, is_full, trimmed, without_notes
from symgd.errors import InputError


def find_shape(
    head: Head, separators: Sequence[Separator], used: list[int], columns: int = sys.maxsize
) -> tuple[Separator, list[Row]]:
    """The separator that finds the most values, and the rows that hold some."""

    def merit(separator: Separator) -> tuple[int, int]:
        rows = [trimmed(row.cells) for row in _with_values(head, separator, columns)]
        # 1,5;2,5 splits at commas too, but leaves a cell with the true separator in it.
        whole = [row for row in rows if not any(";" in c or "\t" in c for c in row)]
        whole = [row for row in whole if is_full(row, used)] or whole
        width = mode(map(len, whole)) if whole else 0
        return sum(count_values(row) for row in whole if len(row) == width), -width

    separator = max(separators, key=merit)
    rows = _with_values(head, separator, columns)
    if not rows:
        raise InputError(
            f"No table of numbers was found in the first {HEAD_LINES} lines of {head.origin}."
            if any(head.filled)
            else f"There is nothing in {head.origin}."
        )
    # The table begins at the first row that is as wide and as full as most. An instrument's
    # settings may outnumber its rows, but not their values.
    full = [row for row in rows if is_full(row.cells, used)] or rows
    shapes = Counter((len(trimmed(r.cells)), count_values(r.cells)) for r in reversed(full))
    width, typical = max(shapes, key=lambda shape: shapes[shape] * shape[1])
    for row in full:
        missing = sum(map(cells.is_missing, row.cells[:width]))
        if len(row.cells) >= width and count_values(row.cells) + missing >= typical:
            return separator, rows[rows.index(row) :]
    return separator, rows


def find_named_shape(head: Head, columns: int, used: list[int]) -> tuple[Separator, list[Row]]:
    """The same, for a known number of columns, which settles whether 1,5 is one cell or two."""

    def fit(separator: Separator) -> tuple[int, bool]:
        cut = (row.cells for row in _with_values(head, separator, columns))
        rows = [row for row in cut if len(trimmed(row)) == columns]
        return sum(is_full(row, used) for row in rows), bool(rows)

    fits = {separator: fit(separator) for separator in head.separators}
    best = max(fits.values())
    separator, rows = find_shape(head, [s for s in fits if fits[s] == best], used, columns)
    if not any(best):
        found = max(len(trimmed(row.cells)) for row in rows)
        raise InputError(f"There are {found} columns in {head.origin}, but {columns} names.")
    return separator, rows


def _with_values(head: Head, separator: Separator, width: int) -> list[Row]:
    rows = (r._replace(cells=without_notes(r.cells, width)) for r in head.below(0, separator))
    return [row for row in rows if count_values(row.cells)]
