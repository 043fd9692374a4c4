"""Names at the start of each row that the header does not count, as R writes them."""

from itertools import pairwise

from symgd.data import cells
from symgd.data.rows import Row, Separator, is_full, uncommented, without_notes


def has_row_names(
    header: Row, rows: list[Row], used: list[int], lines: list[str], separator: Separator
) -> bool | None:
    """None if that is no likelier than a last column with no header."""
    width, shifted = len(header.cells), [position + 1 for position in used]
    if all(len(row.cells) <= width for row in rows):
        return False
    rows = [row._replace(cells=uncommented(row.cells, width + 1)) for row in rows]
    rows = [row for row in rows if is_full(row.cells, used) or is_full(row.cells, shifted)]
    names = [row.cells[0] for row in rows]
    are_distinct = all(names) and len(set(names)) == len(names)
    if {len(row.cells) for row in rows} != {width + 1} or not are_distinct:
        return False
    is_empty = (not any(row.cell(position) for row in rows) for position in shifted)
    if 2 * sum(is_full(row.cells, shifted) for row in rows) <= len(rows) or any(is_empty):
        return False

    line, are_counts = lines[rows[0].start], all(n.isdecimal() and len(n) < 19 for n in names)
    steps = {int(b) - int(a) for a, b in pairwise(names)} if are_counts else set()
    is_quoted = line.startswith('"') and line.count('"') < 2 * (width + 1)  # and not every cell is
    has_space_above = lines[header.start][: line.find(names[0]) + len(names[0])].isspace()
    if has_space_above or (is_quoted and are_counts and separator.delimiter != ","):
        return True
    if not any(row.cells[-1] for row in rows):
        # Many programs end each row with a separator, but R too may end one with an empty cell.
        return None if separator.delimiter == "\t" and steps == {1} and int(names[0]) else False
    if not is_quoted:
        are_data = min(steps, default=1) < 1 if are_counts else any(map(cells.is_value, names))
        if are_data or (separator.delimiter == "," and all(map(_splits_a_number, rows))):
            return False
        # If the rows make sense unshifted too, only R's own layout settles it.
        is_numbered = names[0] == "1" and separator.delimiter != ","
        if not is_numbered and all(is_full(row.cells, used) for row in rows):
            return None
    unshifted = (without_notes(row.cells, width) for row in rows)
    return None if all(len(row) == width and is_full(row, used) for row in unshifted) else True


def _splits_a_number(row: Row) -> bool:
    number = cells.NUMBER["." if "." in "".join(row.cells) else ","]
    return any(number.fullmatch(",".join(pair)) for pair in pairwise(row.cells))
