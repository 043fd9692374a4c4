"""Delimited text as a table, read in blocks of lines."""

import io
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TextIO

import numpy as np

from symgd.data.body import TAIL_LINES, Body, open_body
from symgd.data.grid import open_grid
from symgd.data.head import HEAD_LINES, LINES_READ, Head
from symgd.data.request import Reading, Wanted
from symgd.data.rows import SEPARATORS, Row, Separator, has_comment_sign, uncommented
from symgd.data.shape import find_shape
from symgd.data.table import Block, Ending, Parsed, Table
from symgd.errors import InputError

HEAD_CHARACTERS = 2**21
GRID_LINES = 20  # of a matrix, which show its separator
TAIL_CHARACTERS = 2**18
BLANK_CHARACTERS = 2**25
BLOCK_CHARACTERS = 2**22
ARROW_CHARACTERS = 2**18  # below this, importing Arrow costs more than it saves


def open_text(opener: Callable[[], TextIO], origin: str, wanted: Wanted, reading: Reading) -> Table:
    with opener() as file:
        lines = _head(file)
    if "".join(lines[:50]).count("\0", 0, 1000) > 2:
        raise InputError(f"{origin} is not a text table. If it is, name its --encoding.")

    def row(start: int, separator: Separator) -> Row:
        return next(separator.rows(lines[start : start + 10], start))

    if wanted.whole:
        possible = [each for each in SEPARATORS if each.delimiter != reading.decimal]
        separator = find_shape(Head(origin, lines[:GRID_LINES], possible, row), possible, [])[0]
        with opener() as file:
            rows = separator.rows([line.removeprefix("\ufeff") for line in file])
        return open_grid(rows, separator, origin, wanted.whole)
    return open_body(Head(origin, lines, SEPARATORS, row), wanted, reading, partial(_read, opener))


def _head(file: TextIO) -> list[str]:
    """The first lines, as far as they are whole."""
    lines: list[str] = []
    room = HEAD_CHARACTERS
    while len(lines) < LINES_READ and 0 < len(line := file.readline(room)) < room:
        lines.append(line.removeprefix("\ufeff"))
        room -= len(line)
    return lines


def _read(opener: Callable[[], TextIO], body: Body) -> Iterator[Block | Ending]:
    with opener() as file:
        start, tail = body.layout.start, ""
        for _ in range(start):
            file.readline()
        while more := _whole_records(file):
            text, tail = _split_tail("".join([tail, *more]))
            if len(text) > ARROW_CHARACTERS and (block := _quickly(body, text, start)):
                yield block
                start += len(block.columns[body.positions[0]])
            elif text:
                yield body.block(_rows(body, text, start))
                start += text.count("\n")
    yield partial(body.ending, _rows(body, tail, start))


def _rows(body: Body, text: str, start: int) -> Iterator[Row]:
    """Read any text, and keep the line of every row."""
    lines = list(io.StringIO(text[: _filled(text)]))
    for index, line in enumerate(lines) if "#" in text else ():
        if line.lstrip().startswith("#") and body.is_comment(body.layout.separator.split(line)):
            lines[index] = "\n"
            body.comments.append(start + index + 1)
    return body.layout.separator.rows(lines, start)


def _quickly(body: Body, text: str, start: int) -> Block | None:
    """Read text that has one full row on every line, or give None."""
    from symgd.data.arrow import parse_csv

    separator, positions, mark = body.layout.separator, body.positions, body.columns.mark
    lines = cache(lambda count: text.split("\n", count))
    if has_comment_sign(text) and any(_has_comment(body, line) for line in lines(-1)):
        return None
    tidy = "".join(map(separator.squeeze, io.StringIO(text))) if separator.squeeze else text
    if '"' in tidy and f'{separator.delimiter} "' in tidy:  # Arrow would keep these quotes
        return None
    parse = partial(parse_csv, tidy, separator.delimiter, len(body.layout.headers), mark)
    if (columns := parse(positions, body.numeric)) is None:
        return None
    # Without quotes, Arrow gives a row for every line, even an empty one.
    if '"' in text and (text.count('"') % 2 or len(columns[positions[0]]) != text.count("\n")):
        return None
    blank = np.logical_and.reduce(
        [np.isnan(v) if v.dtype.kind == "f" else v == "" for v in columns.values()]
    )
    if not all(any(map(str.isalnum, lines(-1)[row])) for row in np.flatnonzero(blank)):
        return None  # an empty line is not a row with missing values

    @cache
    def cells(row: int) -> list[str]:
        return next(separator.rows([lines(100 if row < 100 else -1)[row]])).cells

    return Block(
        columns,
        lambda position, row: (f"line {start + row + 1}", cells(row)[position]),
        parsed=Parsed(mark, lambda position: (parse([position], set()) or {})[position]),
    )


def _has_comment(body: Body, line: str) -> bool:
    row = body.layout.separator.split(line) if has_comment_sign(line) else []
    return bool(row) and (body.is_comment(row) or uncommented(row, len(body.layout.headers)) != row)


def _filled(text: str) -> int:
    """The length of the text without the empty rows at its end."""
    return len(text) if text[-2:-1].isalnum() else text.find("\n", len(text.rstrip(" \t\n,;|"))) + 1


def _split_tail(text: str) -> tuple[str, str]:
    """The text without its last lines, and those. They are kept back in case no more follow."""
    end = _filled(text)  # a spreadsheet may save a million empty rows below its table
    end = len(text) if len(text) - end > BLANK_CHARACTERS else end
    start = max(end - TAIL_CHARACTERS, 0)
    last = text[start:end].rsplit("\n", TAIL_LINES + 1)
    if not start and len(last) <= TAIL_LINES + 1:
        return "", text
    cut = text.find("\n", start + len(last[0])) + 1
    if '"' in text and text.count('"', 0, cut) % 2:  # within a quoted cell, so go back to its row
        quotes = 0
        for line in reversed(text[max(cut - TAIL_CHARACTERS, 0) : cut - 1].split("\n")):
            quotes, cut = quotes + line.count('"'), cut - len(line) - 1
            if quotes % 2:
                break
        cut = text.rfind("\n", 0, cut) + 1
    return text[:cut], text[cut:]


def _whole_records(file: TextIO) -> list[str]:
    """The pieces of the next block of lines, not cut inside a quoted cell."""
    lines = [file.read(BLOCK_CHARACTERS).removeprefix("\ufeff"), file.readline()]
    quotes = sum(line.count('"') for line in lines if '"' in line)
    while quotes % 2 and len(lines) < HEAD_LINES:
        lines.append(file.readline())
        quotes += lines[-1].count('"')
    lines = list(filter(None, lines))
    return lines if not lines or lines[-1].endswith("\n") else [*lines, "\n"]
