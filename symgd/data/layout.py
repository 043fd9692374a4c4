"""Where the table begins in a text or a sheet: its separator, its header and its first row."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from symgd.data import cells
from symgd.data.head import Head
from symgd.data.headers import Header, find_header, spellings
from symgd.data.names import match, used_positions
from symgd.data.request import Reading, Wanted
from symgd.data.rows import Separator, count_values, trimmed, without_notes
from symgd.data.shape import find_named_shape, find_shape
from symgd.data.table import TOP_ROWS, listed, shorten
from symgd.errors import InputError

ROWS_OF_UNITS = 3
RULE = re.compile(r"[-=_*:+| ]*")  # a line drawn under the header


class Layout(NamedTuple):
    separator: Separator
    headers: tuple[str, ...]
    start: int  # the number of lines above the first row
    rows: list[list[str]]  # the top ones
    notes: tuple[str, ...]
    unnamed: int = 0  # as in a header


def find_layout(head: Head, wanted: Wanted, reading: Reading) -> Layout:
    if reading.names:
        return _named(head, tuple(map(str, reading.names)), wanted)
    return _under(head, find_header(head, wanted) or _likeliest_header(head), wanted)


def _under(head: Head, header: Header, wanted: Wanted) -> Layout:
    names, start, notes = tuple(header.row.cells), header.row.end, []
    rows = list(islice(head.below(start, header.separator), TOP_ROWS + ROWS_OF_UNITS))
    # Between spaces, # heads a column only if that numbers the rows.
    is_comment_sign = names[0] == "#" and any(
        cells.is_number(row.cells[0]) and not row.cells[0].isdecimal() for row in rows
    )
    if header.row_names is None or (is_comment_sign and header.separator.squeeze):
        raise InputError(
            f"In {head.origin}, the rows have one more cell than the header on line "
            f"{header.row.start + 1}, so either the first column or the last has no name. "
            "Name it in the header."
        )
    if header.row_names:
        names = ("", *names)
        notes.append("The header is one cell short, so each row is taken to begin with its name.")
    inside = [without_notes(row.cells, len(names)) for row in rows]
    first = next((index for index, row in enumerate(inside) if count_values(row)), 0)
    for row, units in zip(rows[:first] if first <= ROWS_OF_UNITS else (), inside, strict=False):
        # Where places count, a row with a name and no values is a row.
        used = used_positions(match(names, wanted), wanted) if wanted.by_place else []
        if all(map(cells.is_missing, [row.cell(p) for p in used] or units)):
            break
        start = row.end
        if not (RULE.fullmatch("".join(units)) and max(map(len, units)) > 1):
            shown = listed(filter(None, units))
            notes.append(f"Line {row.start + 1} is taken for units, not data: {shown}.")
    top = [row.cells for row in rows if row.start >= start][:TOP_ROWS]
    return Layout(header.separator, names, start, top, tuple(notes), header.unnamed)


def _likeliest_header(head: Head) -> Header:
    """When no line holds the formula's names, so that the refusal can list those that there are."""
    separator, rows = find_shape(head, head.separators, [])
    width, above = len(trimmed(rows[0].cells)), []
    for row in (head.row(start, separator) for start in range(rows[0].start)):
        ways = [names for names in spellings(row.cells) if len(names) >= width]
        if ways and head.filled[row.start]:
            above.append(row._replace(cells=min(reversed(ways), key=len)))
    if not above:
        raise InputError(
            f"No header was found above the numbers in {head.origin}, which begin on line "
            f"{rows[0].start + 1}. Name the {width} columns in order, as in --names x,y."
        )
    # Of two lines that touch, the second is more likely units.
    touching = len(above) > 1 and above[-2].end == above[-1].start
    return Header(above[-2 if touching and all(above[-2].cells) else -1], separator)


def _named(head: Head, names: Sequence[str], wanted: Wanted) -> Layout:
    used = used_positions(match(names, wanted), wanted)
    separator, rows = find_named_shape(head, len(names), used)
    start, notes = rows[0].start, []
    if above := [line.strip() for line in head.lines[:start] if line.strip() and line[0] != "#"]:
        more = f" and {len(above) - 1} more above it" if above[1:] else ""
        notes.append(f'The data begin on line {start + 1}, below "{shorten(above[-1])}"{more}.')
    top = [row.cells for row in rows[:TOP_ROWS]]
    return Layout(separator, tuple(names), start, top, tuple(notes))
