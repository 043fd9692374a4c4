"""A table for a spreadsheet, with every digit: a row for each group, rate, entry or step."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ...results import CriticalPoints, FitResult, Result
from ...symbolic.printing import brief
from ...symbolic.tree import family_of
from . import Style


def render(result: Any, style: Style) -> str:
    if isinstance(result, CriticalPoints):
        columns = [*result.table().items()]
    elif isinstance(result, Result) and not style.trace and _is_by_entry(result):
        columns = _entries(result)
    elif type(result) is Result or style.trace:
        columns = _steps(result)
    else:
        columns = [
            *(_parameters(result) if isinstance(result, FitResult) else result.table()).items()
        ]
    file = io.StringIO()
    rows = [[name for name, _ in columns], *zip(*(values for _, values in columns), strict=True)]
    csv.writer(file, lineterminator="\n").writerows([map(_cell, row) for row in rows])
    return file.getvalue().removesuffix("\n")


def _is_by_entry(result: Result) -> bool:
    """Whether the answer is one of arrays, which rows of steps or parameters would not hold."""
    problem, spans = result.problem, result.compiled.layout.spans
    has_matrix = any(len(span.axes) > 1 for span in spans)
    return has_matrix or bool(problem.data) or any(c.ranges for c in problem.constraints)


def _entries(result: Result) -> list[tuple[str, list[Any]]]:
    blocks = [*_variables(result), *_constraints(result), {"kind": "cost", "value": result.cost}]
    indices = dict.fromkeys(name for block in blocks for name in block if name.startswith("index"))
    errors = ["stderr"] * any("stderr" in block for block in blocks)
    header = ["kind", "name", *indices, "value", *errors, "lower", "upper", "active", "multiplier"]
    columns: dict[str, list[Any]] = {name: [] for name in header}
    for block in blocks:
        for name, cells in columns.items():
            given = np.ravel(block.get(name, "")).tolist()
            cells += given * np.size(block["value"]) if len(given) == 1 else given
    return [*columns.items()]


def _variables(result: Result) -> Iterator[dict[str, Any]]:
    layout, box = result.compiled.layout, result.compiled.box
    each = {"value": result.point, "lower": box.low, "upper": box.high}
    each["active"] = result.on_bounds
    each["multiplier"] = result.bound_multipliers + (0.0 if result.success else np.nan)
    fit = result if isinstance(result, FitResult) and result.reports_errors else None
    each |= {"stderr": fit.errors} if fit else {}
    for span in layout.spans:
        own = {name: values[layout.slices[span.name]] for name, values in each.items()}
        indices = _numbered(np.meshgrid(*span.axes, indexing="ij"))
        yield {"kind": "variable", "name": span.name, **indices, **own}
    for name, found in fit.derived.items() if fit else ():
        yield {"kind": "derived", "name": name, "value": found.value, "stderr": found.stderr}


def _constraints(result: Result) -> Iterator[dict[str, Any]]:
    for k, constraint in enumerate(result.problem.constraints):
        yield {
            "kind": "constraint",
            "name": f"({k + 1}) {brief(family_of(constraint.written)[0])}",
            **_numbered(result.indices[k].values()),
            "value": result.gaps[k],
            "active": result.active[k],
            "multiplier": result.multipliers[k],
        }


def _numbered(indices: Iterable[Any]) -> dict[str, Any]:
    return {f"index_{k}": values for k, values in enumerate(indices, 1)}


def _steps(result: Any) -> list[tuple[str, list[Any]]]:
    several = isinstance(result, Mapping)
    runs = result if several else {None: result}
    paths = [run.history.path for run in runs.values()]
    steps, points, costs, gradients = map(np.concatenate, zip(*(p[:4] for p in paths), strict=True))
    lengths = [np.nan * p.costs if p.step_lengths is None else p.step_lengths for p in paths]
    varies = any(run.plan.has_varying_steps for run in runs.values())
    labels = next(iter(runs.values())).compiled.layout.labels
    keys = [key for key, path in zip(runs, paths, strict=True) for _ in path.steps]
    return [
        *([(result.label, keys)] if several else []),
        ("step", steps.tolist()),
        *zip(labels, points.T.tolist(), strict=True),
        ("cost", costs.tolist()),
        *zip((f"d_{label}" for label in labels), gradients.T.tolist(), strict=True),
        *[("step_length", np.concatenate(lengths).tolist())] * varies,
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
