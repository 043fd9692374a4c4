"""What one run found: the verdict first, then the values and what qualifies them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...analysis.normals import has_dependent_normals
from ...results import FitResult, Result
from ...symbolic.tree import Call, size
from ..digits import aligned, digits, numeral
from ..document import (
    Block,
    Digits,
    Equations,
    Inline,
    Section,
    counted,
    equation,
    excerpt,
    paragraph,
    table,
)
from ..marks import Mark
from . import estimates
from .conditions import multipliers
from .subject import Subject

COLUMNS = 6  # the most parameters that stand side by side in a table
_NOT_UNIQUE = (
    " Here some of the active limits follow from the others, so other multipliers fit as well,"
    " and the rate may differ between a rise and a fall."
)


def findings(subject: Subject, run: Any) -> list[Section | None]:
    blocks: list[Block] = [paragraph(run.message)]
    remarks = dict.fromkeys(run.undetermined, "undetermined")
    remarks |= dict.fromkeys(run.active_bounds, "on its bound")
    labels, shown = run.compiled.layout.labels, excerpt(len(run.point))
    has_errors = isinstance(run, FitResult) and run.reports_errors and run.success
    if has_errors and np.isfinite(run.errors).any():
        blocks += estimates.with_errors(subject, run, shown, remarks)
    else:
        rows: list[list[Inline] | None] = [
            None
            if k is None
            else [subject.places[k], digits(run.point[k]), remarks.get(labels[k], "")]
            for k in shown
        ]
        kind = "Parameter" if isinstance(run, FitResult) else "Variable"
        if len(shown) < len(labels):
            blocks.append(table([kind, "Value", ""], rows))
            blocks.append(Equations([equation(subject.cost, numeral(run.cost))]))
        else:
            lines = [
                equation(place, numeral(value), note=[remarks[label]] if label in remarks else ())
                for place, value, label in zip(subject.places, run.point, labels, strict=True)
            ]
            blocks.append(Equations([*lines, equation(subject.cost, numeral(run.cost))]))
        blocks += [paragraph(run.uncertainty.method)] if has_errors else []
    if isinstance(run, FitResult) and not run.reports_errors:
        blocks.append(paragraph("Standard errors were not worked out. Ask for them with errors."))
    return [
        Section(f"Result: {run.verdict}, after {counted(run.steps, 'step')}", blocks),
        estimates.derived(run) if isinstance(run, FitResult) and run.reports_errors else None,
        _limits(subject, run),
        _minima(subject, run),
        advice(run),
    ]


def _limits(subject: Subject, run: Result) -> Section | None:
    rows = list(_limit_rows(subject, run)) if run.success else []
    if not rows:
        return None
    meaning = (
        "A multiplier is how fast the best ",
        subject.cost,
        " changes as the right side rises.",
        _NOT_UNIQUE * has_dependent_normals(run.compiled, run.point),
    )
    shown = (None if k is None else rows[k] for k in excerpt(len(rows)))
    return Section(
        "Constraints and bounds",
        [table(["Limit", "Left side", "State", "", "Multiplier"], shown), paragraph(*meaning)],
    )


def _limit_rows(subject: Subject, run: Result) -> Iterator[list[Inline]]:
    constraints = zip(
        subject.problem.constraints, multipliers(subject), run.active, run.multipliers, strict=False
    )
    for count, (constraint, letter, active, multiplier) in enumerate(constraints, 1):
        name = constraint.expr if size(constraint.expr) < 20 else f"constraint {count}"
        yield [
            name,
            digits(run.value_of(constraint.left), 7),
            "active" if active else "slack",
            letter,
            digits(multiplier if active else 0, 7),
        ]
    places = {label: k for k, label in enumerate(run.compiled.layout.labels)}
    for label, slope in run.active_bounds.items():
        k = places[label]
        side = ">=" if run.point[k] <= run.compiled.box.low[k] else "<="
        bound = Call(side, subject.places[k], numeral(run.point[k]))
        yield [bound, digits(run.point[k], 7), "active", "", digits(slope, 7)]


def _minima(subject: Subject, run: Result) -> Section | None:
    found = run.outcome.minima
    if len(found) < 2:
        return None
    rows: list[list[Inline] | None] = [
        [Digits(rank), digits(run.compiled.sign * cost), *(digits(v, 7) for v in point[:COLUMNS])]
        for rank, (point, cost) in enumerate(found[:6], 1)
    ]
    kind = "minima" if run.compiled.sign > 0 else "maxima"
    title = f"The best 6 of {len(found)}" if found[6:] else f"The {len(found)}"
    header = ["Rank", subject.cost, *subject.places[:COLUMNS]]
    return Section(f"{title} {kind} that the search met", [table(header, rows)])


def advice(run: Result) -> Section | None:
    if not run.plan.rate or not run.advice or run.advice.text in run.message:
        return None
    return Section("Advice on the rate", [paragraph(run.advice.text)])


def steps(subject: Subject, run: Result, title: str = "Steps") -> Section:
    path, places = run.history.path, subject.places[:COLUMNS]
    each = len(subject.places) <= 2
    slopes = (
        map(subject.partial, places) if each else [Mark("norm", Mark("gradient", subject.cost))]
    )

    shown = excerpt(len(path.steps), most=201, head=40, tail=10)
    path = path.rows(np.array([k for k in shown if k is not None]))
    gradients = path.gradients.T if each else [np.linalg.norm(path.gradients, axis=1)]
    columns = [
        *(aligned(values, 8) for values in (*path.points.T[:COLUMNS], path.costs)),
        *(aligned(values, 8 if each else 4) for values in gradients),
    ]
    cells = zip(map(Digits, path.steps), *columns, strict=True)
    rows = (None if k is None else list(next(cells)) for k in shown)
    return Section(title, [table(["Step", *places, subject.cost, *slopes], rows)])
