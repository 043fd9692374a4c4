"""How a line may be meant as a header, and how it lies over the rows below it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from symgd.data import cells
from symgd.data.rows import Row, Separator, trimmed, uncommented, without_notes

LABEL_END = re.compile(r'[:=](?![^\s"])')
LABEL_CELLS = 4  # the most words in a label such as "Data columns:"


def spellings(row: list[str]) -> Iterator[list[str]]:
    """The names in a row: as it stands, and without a comment sign, a label or a comment."""
    names = trimmed(row)
    yield names
    end = next((p for p, name in enumerate(names) if p and "# " in f"{name} "), None)
    if end is not None:
        yield (names := trimmed([*names[:end], names[end].partition("#")[0].strip()]))
    for position, name in enumerate(names[:LABEL_CELLS]):
        rests = [name.lstrip("#%!/ ")] if not position and name.startswith(tuple("#%!/")) else []
        rests += [rest.strip(' "') for rest in LABEL_END.split(name, maxsplit=1)[1:]]
        for rest in rests:
            yield [rest, *names[position + 1 :]]
            if not rest:
                yield names[position + 1 :]


def is_full(row: list[str], used: list[int]) -> bool:
    """Whether the row has values in the used columns, and nothing else but gaps."""
    held = [row[position] for position in used if position < len(row)]
    return len(held) == len(used) and not any(map(cells.is_word, held)) and is_begun(row, used)


def is_begun(row: list[str], used: list[int]) -> bool:
    return any(cells.is_value(row[position]) for position in used if position < len(row))


def fitting(rows: list[Row], width: int, separator: Separator) -> list[Row]:
    """The rows that could stand under a header of this width, without the notes beside them."""
    cut = (Row(row.start, row.end, without_notes(row.cells, width)) for row in rows)
    least = width if separator.squeeze else 0
    return [row for row in cut if least <= len(row.cells) <= width]


def has_row_names(
    header: Row, rows: list[Row], used: list[int], lines: list[str], separator: Separator
) -> bool | None:
    """Whether each row begins with a name that the header does not count, as R writes them.

    None if that is no likelier than a last column with no header.
    """
    width, shifted = len(header.cells), [position + 1 for position in used]
    if all(len(row.cells) <= width for row in rows):
        return False
    rows = [row._replace(cells=uncommented(row.cells, width + 1)) for row in rows]
    rows = [row for row in rows if is_full(row.cells, used) or is_full(row.cells, shifted)]
    names = [row.cells[0] for row in rows]
    if {len(row.cells) for row in rows} != {width + 1} or len({*names, ""}) <= len(names):
        return False
    if 2 * sum(is_full(row.cells, shifted) for row in rows) <= len(rows):
        return False

    line, are_counts = lines[rows[0].start], all(n.isdecimal() and len(n) < 19 for n in names)
    steps = {int(b) - int(a) for a, b in pairwise(names)} if are_counts else set()
    is_quoted = line.startswith('"') and line.count('"') < 2 * (width + 1)
    nothing_above = lines[header.start][: line.find(names[0]) + len(names[0])].isspace()
    if (is_quoted and are_counts and separator.delimiter != ",") or nothing_above:
        return True
    if not any(row.cells[-1] for row in rows):  # many programs end every row with a separator
        return None if separator.delimiter == "\t" and steps == {1} and int(names[0]) else False
    if not is_quoted:
        if min(steps, default=1) < 1 if are_counts else any(map(cells.is_value, names)):
            return False
        if separator.delimiter == "," and all(_splits_a_number(row.cells) for row in rows):
            return False
    plain = fitting(rows, width, separator)
    return None if len(plain) == len(rows) and all(is_full(r.cells, used) for r in plain) else True


def _splits_a_number(row: list[str]) -> bool:
    number = cells.NUMBER["." if "." in "".join(row) else ","]
    return any(number.fullmatch(",".join(pair)) for pair in pairwise(row))
