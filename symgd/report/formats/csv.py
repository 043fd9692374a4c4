"""A table for a spreadsheet, with every digit: a row for each group, rate, parameter or step."""

import csv
import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...results import FitResult, Result
from . import Style


def render(result: Any, style: Style) -> str:
    if type(result) is Result or style.trace:
        columns = _steps(result)
    else:
        columns = [
            *(_parameters(result) if isinstance(result, FitResult) else result.table()).items()
        ]
    file = io.StringIO()
    rows = [[name for name, _ in columns], *zip(*(values for _, values in columns), strict=True)]
    csv.writer(file, lineterminator="\n").writerows([map(_cell, row) for row in rows])
    return file.getvalue().removesuffix("\n")


def _steps(result: Any) -> list[tuple[str, list[Any]]]:
    several = isinstance(result, Mapping)
    runs = result if several else {None: result}
    paths = [run.history.path for run in runs.values()]
    steps, points, costs, gradients = map(np.concatenate, zip(*paths, strict=True))
    labels = next(iter(runs.values())).compiled.layout.labels
    keys = [key for key, path in zip(runs, paths, strict=True) for _ in path.steps]
    return [
        *([(result.label, keys)] if several else []),
        ("step", steps.tolist()),
        *zip(labels, points.T.tolist(), strict=True),
        ("cost", costs.tolist()),
        *zip((f"d_{label}" for label in labels), gradients.T.tolist(), strict=True),
    ]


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
