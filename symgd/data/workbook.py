"""A sheet of a workbook as a table."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

from python_calamine import (
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from symgd.data.body import TAIL_LINES, Body, open_body
from symgd.data.cells import as_text
from symgd.data.choosing import Candidate, choose
from symgd.data.grid import open_grid
from symgd.data.head import LINES_READ, Head
from symgd.data.names import fold
from symgd.data.request import Reading, Wanted
from symgd.data.rows import CELLS, Row
from symgd.data.table import Block, Ending, Table, listed
from symgd.errors import InputError, did_you_mean

type Grid = list[list[Any]]


def open_workbook(path: str, origin: str, wanted: Wanted, reading: Reading) -> Table:
    with open(path, "rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = {
        sheet.name: sheet.visible == SheetVisibleEnum.Visible
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    }
    if reading.sheet is not None:
        name = str(reading.sheet)
        chosen = [sheet for sheet in sheets if fold(sheet) == fold(name)]
        if not chosen:
            raise InputError(
                f"There is no sheet {name} in {origin}. "
                f"The sheets are: {listed(sheets)}.{did_you_mean(name, sheets)}"
            )
        sheets = dict.fromkeys(chosen, True)

    def candidate(name: str) -> Candidate:
        place = origin if len(book.sheet_names) == 1 else f"{origin} (sheet {name})"
        grid = _grid(book.get_sheet_by_name(name, load_merged_cells=True))
        return Candidate(
            name, len(grid), partial(_table, grid, place, wanted, reading), sheets[name]
        )

    tables = choose(map(candidate, sheets), wanted, f"{origin} is empty.")
    first, *others = tables
    notes = [*tables[first].notes]
    if others:
        notes.append(
            f"Only the sheet {first} is read. Choose another ({listed(others)}) with --sheet."
        )
    if not sheets[first]:
        notes.append(f"The sheet {first} is hidden, but no other holds the formula's columns.")
    return tables[first]._replace(notes=tuple(notes))


def _grid(sheet: Any) -> Grid:
    """The cells from A1 on. One that is merged over several rows stands in each of them."""
    grid = sheet.to_python(skip_empty_area=False)
    while grid and all(cell == "" for cell in grid[-1]):  # as formulas that show nothing leave
        grid.pop()
    with suppress(MergedCellsNotSupported):  # as in an ods file
        # A row with nothing of its own is only the lower half of a tall one.
        is_filled = (
            [any(cell != "" for cell in row) for row in grid] if sheet.merged_cell_ranges else []
        )
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in compress(grid[top + 1 : bottom + 1], is_filled[top + 1 : bottom + 1]):
                row[left : left + 1] = grid[top][left : left + 1]
    return grid


def _table(grid: Grid, origin: str, wanted: Wanted, reading: Reading) -> Table:
    if wanted.whole:
        left = min((k for cells in grid for k, cell in enumerate(cells) if cell != ""), default=0)
        inside = [cells[left:] for cells in grid]
        return open_grid(map(partial(_row, inside), range(len(grid))), CELLS, origin, wanted.whole)
    rows = [_row(grid, start) for start in range(min(len(grid), LINES_READ))]
    lines = [CELLS.delimiter.join(row.cells) for row in rows]
    head = Head(origin, lines, [CELLS], lambda start, _: rows[start])
    return open_body(head, wanted, reading, partial(_read, grid))


def _read(grid: Grid, body: Body) -> Iterator[Block | Ending]:
    def rows(start: int, end: int) -> Iterator[Row]:
        for row in map(partial(_row, grid), range(start, end)):
            if body.is_comment(row.cells):
                body.comments.append(row.start + 1)
            else:
                yield row

    tail = max(body.layout.start, len(grid) - TAIL_LINES)
    if tail > body.layout.start:
        yield body.block(rows(body.layout.start, tail))
    yield partial(body.ending, rows(tail, len(grid)))


def _row(grid: Grid, start: int) -> Row:
    return Row(start, start + 1, list(map(_text, grid[start])))


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return " ".join(as_text(value).splitlines())
