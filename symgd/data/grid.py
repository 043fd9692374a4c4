"""A text or a sheet that is one matrix, with or without labels for its rows and columns."""

from collections.abc import Iterable, Sequence

import numpy as np

from symgd.data import cells
from symgd.data.rows import Row, Separator, count_values, trimmed
from symgd.data.table import TOP_ROWS, Block, Table, count_left_out, shorten
from symgd.errors import InputError

_NUMBERING = ("", "#", "i", "id", "index", "no", "row")  # what heads a column of row numbers
_TOTALS = ("total", "totals", "sum", "grand total")


def open_grid(rows: Iterable[Row], separator: Separator, origin: str, name: str) -> Table:
    """The columns are headed name1, name2, ..., which is how a table holds a matrix."""
    rows = [row for row in rows if not _is_comment(row.cell(0), separator)]
    for row in (row for row in rows if row.fault):
        raise InputError(f"In {origin}, line {row.start + 1} has an open quotation mark. Close it.")
    numeric = [k for k, row in enumerate(rows) if any(map(cells.is_value, row.cells))]
    if not numeric:
        raise InputError(f"No numbers were found in {origin}.")
    first, last = numeric[0], numeric[-1] + 1
    width = max(len(trimmed(row.cells)) for row in rows[first:last])

    def is_gap(row: Row) -> bool:
        """A row of the matrix whose every value is missing."""
        is_long = len(trimmed(row.cells)) == width or (len(row.cells) >= width > 1)
        return is_long and any(row.cells) and all(map(cells.is_missing, row.cells[width > 1 :]))

    while first and is_gap(rows[first - 1]):
        first -= 1
    while last < len(rows) and is_gap(rows[last]):
        last += 1
    above = [row for row in rows[:first] if any(row.cells)]
    body = [row for row in rows[first:last] if row.cells[1:] or any(row.cells) or width == 1]
    header = above[-1].cells if above and len(above[-1].cells) >= width - 1 else None
    if body[1:] and width > 1 and header is None and _is_header(body, width, origin):
        header, body = body[0].cells, body[1:]
    skip = int(width > 1 and _has_labels(body, header, width))
    for row in body if separator.squeeze else ():
        if 0 < len(row.cells) < width:
            raise InputError(
                f"In {origin}, line {row.start + 1} has {len(row.cells)} cells for {width} "
                "columns. Write NA where a value is missing."
            )
    columns = trimmed(header or [])[skip - width :]
    columns = columns if len(columns) == width - skip else []
    notes = []
    if below := [row.start + 1 for row in rows[last:] if any(row.cells)]:
        why = f"below the matrix in {origin}"
        notes.append(count_left_out(len(below), "line", why, f"line {below[0]}"))
    if skip and body[-1].cell(0).lower() in _TOTALS:
        notes.append(f"The row {body.pop().cell(0)} of {origin} is left out.")
    if columns[1:] and columns[-1].lower() in _TOTALS:
        notes.append(f"The column {columns.pop()} of {origin} is left out.")
        width -= 1
    grid = np.array([(row.cells + [""] * width)[skip:width] for row in body], object)
    block = Block(
        dict(enumerate(grid.T)), lambda p, row: (f"line {body[row].start + 1}", grid[row, p])
    )
    return Table(
        origin,
        tuple(f"{name}{k}" for k in range(1, width - skip + 1)),
        lambda positions, piece: [block],
        notes=tuple(notes),
        shown=tuple(_marks(row) for row in grid[:TOP_ROWS]),
        usual="," if separator.delimiter == ";" else ".",
        textual=True,
        labels=(tuple(row.cell(0) for row in body if skip), tuple(columns)),
    )


def _is_comment(first: str, separator: Separator) -> bool:
    return first.startswith("# ") or (first == "#" and bool(separator.squeeze))


def _marks(row: Sequence[str]) -> str:
    return "".join({mark for cell in row[:20] if len(mark := cells.marks(cell)) == 1})


def _counts(texts: Sequence[str], firsts: tuple[int, ...] = (0, 1)) -> bool:
    return any([*texts] == [*map(str, range(k, k + len(texts)))] for k in firsts)


def _is_header(body: list[Row], width: int, origin: str) -> bool:
    """Whether a first row that holds numbers labels the columns."""
    top, second = body[0], body[1]
    corner, side = top.cell(0), [row.cell(0) for row in body[1:]]
    # A symmetric matrix mirrors its first row too, but hardly with nothing but whole numbers.
    is_mirrored = top.cells[1:] == side
    is_listed = is_mirrored and all(text.isdigit() or cells.is_word(text) for text in side)
    if cells.is_word(corner) and is_listed:
        return True
    if any(map(cells.is_word, top.cells[1:])) and count_values(top.cells) <= width // 2:
        return True
    is_numbered = _counts(top.cells[1:width])
    # A matrix of distances may have an empty diagonal, and so an empty corner.
    is_labelled = (is_numbered or is_listed) and second.cell(1)
    if not corner and (is_labelled or all(map(cells.is_word, side))):
        return True
    is_doubtful = not corner and bool(second.cell(1) or is_numbered)
    is_doubtful |= cells.is_word(corner) and (is_mirrored or (is_numbered and width > 2))
    is_doubtful |= _counts(top.cells, (0,)) and len(body) != width
    if is_doubtful:
        raise InputError(
            f'In {origin}, line {top.start + 1} ("{shorten(",".join(top.cells), 40)}") could '
            "label the columns or be the first row. Put a line of words there, or above it."
        )
    return False


def _has_labels(body: list[Row], header: list[str] | None, width: int) -> bool:
    side = [row.cell(0) for row in body]
    if 2 * sum(map(cells.is_word, side)) > len(side):
        return True
    if header is None:
        return False
    is_short = not header[0] or (len(header) == width - 1 and _counts(side))  # as R writes it
    is_dated = all(cells.kind(text) == "date" for text in side)
    is_numbered = header[0].lower() in _NUMBERING and _counts(side)
    return is_short or is_dated or is_numbered or header[1:] == side
