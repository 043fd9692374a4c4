"""A table for a spreadsheet, with every digit: a row for each group, rate or parameter."""

import csv
import io
import math
from typing import Any

from . import Style


def render(result: Any, style: Style) -> str:
    columns = _parameters(result) if result.kind == "fit" else result.table()
    file = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(file, lineterminator="\n").writerows([map(_cell, row) for row in rows])
    return file.getvalue().removesuffix("\n")


def _parameters(fit: Any) -> dict[str, list[Any]]:
    names, values = fit.compiled.layout.labels, fit.point.tolist()
    if not fit.reports_errors:
        return {"parameter": names, "value": values}
    derived = fit.derived.values()
    return {
        "parameter": [*names, *fit.derived],
        "value": [*values, *(quantity.value for quantity in derived)],
        "stderr": [*fit.errors.tolist(), *(quantity.stderr for quantity in derived)],
    }


def _cell(value: Any) -> Any:
    if isinstance(value, int | float):
        return value if math.isfinite(value) else ""
    text = str(value).replace("\r", "\n")
    # A spreadsheet runs text that begins like a formula, unless an apostrophe comes first.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
