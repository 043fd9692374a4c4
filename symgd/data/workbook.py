"""A sheet of a workbook as a table. It is written out as text, where tables can be found."""

import csv
import io
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum

from symgd.data.cells import as_text
from symgd.data.layout import COMMA
from symgd.data.names import fold, select
from symgd.data.request import Reading, Wanted
from symgd.data.table import Table, listed
from symgd.data.text import open_text
from symgd.errors import InputError, did_you_mean


def open_workbook(path: str, origin: str, wanted: Wanted, reading: Reading) -> Table:
    with open(path, "rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if reading.sheet is not None:
        name = str(reading.sheet)
        chosen = [sheet for sheet in sheets if fold(sheet) == fold(name)]
        if not chosen:
            raise InputError(
                f"There is no sheet {name} in {origin}. "
                f"The sheets are: {listed(sheets)}.{did_you_mean(name, sheets)}"
            )
        sheets = chosen

    tables, errors = {}, []
    for sheet in sheets:
        place = origin if len(book.sheet_names) == 1 else f"{origin} (sheet {sheet})"
        rows = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
        try:
            table = _table(rows, place, wanted, reading)
            tables[sheet] = (len(select(place, table.headers, wanted).numbers), table)
        except InputError as error:
            errors.append((len(rows), error))
    if not tables:
        raise max(errors, key=lambda e: e[0], default=(0, InputError(f"{origin} is empty.")))[1]
    most = max(count for count, _ in tables.values())
    first, *others = (sheet for sheet, (count, _) in tables.items() if count == most)
    table = tables[first][1]
    note = f"Only the sheet {first} is read. Choose another ({listed(others)}) with --sheet."
    return table._replace(notes=(*table.notes, note)) if others else table


def _table(rows: list[list[Any]], origin: str, wanted: Wanted, reading: Reading) -> Table:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_text, row) for row in rows)
    text = buffer.getvalue()
    return open_text(lambda: io.StringIO(text), origin, wanted, reading, [COMMA])


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    # One line per row, so that a line's number is the number of its row in the sheet.
    return " ".join(as_text(value).splitlines())
