"""Finding the header by the formula: it holds the formula's names, and has values below them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from symgd.data.head import HEAD_LINES, Head
from symgd.data.names import fold, match, used_positions
from symgd.data.request import Wanted
from symgd.data.row_names import has_row_names
from symgd.data.rows import Row, Separator, is_begun, is_full, trimmed, without_notes
from symgd.data.table import TOP_ROWS

LABEL_END = re.compile(r'[:=](?![^\s"])')
LABEL_CELLS = 4  # the most words in a label such as "Data columns:"


class Header(NamedTuple):
    row: Row
    separator: Separator  # of the rows
    names: frozenset[str] = frozenset()  # those of the formula that it holds
    full: tuple[int, ...] = ()  # the lines below that have values under all of them
    begun: tuple[int, ...] = ()  # or else under any
    row_names: bool | None = False
    unnamed: int = 0  # the empty cells that end it, under which anything is a note


def find_header(head: Head, wanted: Wanted) -> Header | None:
    best = None
    for header in _headers(head, wanted):
        if best is None or _better(header, best):
            best = header
    return best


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


def _headers(head: Head, wanted: Wanted) -> Iterator[Header]:
    """Every reading of every line that holds the names which must be columns."""
    needed = [fold(name).split(" ")[0] for name in wanted.needed]
    for start, line in enumerate(head.lines[:HEAD_LINES]):
        text = fold(line)
        if not head.filled[start] or not all(name in text for name in needed):
            continue
        for separator in head.separators:
            row = head.row(start, separator)
            unnamed = len(row.cells) - len(trimmed(row.cells))
            for names in spellings(row.cells):
                found = match(names, wanted)
                is_formula = "=" in names  # as a preamble may give it
                if found and found.keys() >= set(wanted.needed) and not is_formula:
                    header = Header(row._replace(cells=names), separator, frozenset(found))
                    used = used_positions(found, wanted)
                    yield from _over_rows(head, header._replace(unnamed=unnamed), used)


def _over_rows(head: Head, header: Header, used: list[int]) -> Iterator[Header]:
    yield (natural := _supported(head, header, used))
    # NumPy writes the header as it is given, whatever separates the numbers right below it.
    start, end, width = header.row.start, header.row.end, len(header.row.cells)
    for separator in head.separators if width > 1 and not natural.full else ():
        cut = trimmed(head.row(start, separator).cells)
        if len(cut) != width or cut[0] == "#":
            other = _supported(head, header._replace(separator=separator), used)
            if other.full[:1] == (end,) and other.row_names is False:
                yield other


def _supported(head: Head, header: Header, used: list[int]) -> Header:
    """The header, with what the rows below say for it."""
    width, separator = len(header.row.cells), header.separator
    rows = [
        row._replace(cells=row.cells[:width])
        if width < len(row.cells) <= width + header.unnamed
        else row
        for row in islice(head.below(header.row.end, separator), TOP_ROWS)
    ]
    row_names = has_row_names(header.row, rows, used, head.lines, separator)
    first, least = int(row_names is not False), width if separator.squeeze else 0
    cut = {row.start: without_notes(row.cells[first:], width) for row in rows}
    fitting = {line: row for line, row in cut.items() if least <= len(row) <= width}
    full = tuple(line for line, row in fitting.items() if is_full(row, used))
    begun = full or tuple(line for line, row in fitting.items() if is_begun(row, used))
    return header._replace(full=full, begun=begun, row_names=row_names)


def _better(later: Header, best: Header) -> bool:
    if bool(later.begun) != bool(best.begun):
        return bool(later.begun)
    if later.row.start == best.row.start:
        return _merit(later) > _merit(best)
    # A title such as "y against x" holds the names too, but the header comes before any data.
    data = best.full or (() if later.full else best.begun)
    above_data = not data or later.row.start < data[0]
    return later.names > best.names or (above_data and not later.names < best.names)


def _merit(header: Header) -> tuple[int, ...]:
    return len(header.names), len(header.full), len(header.begun)
