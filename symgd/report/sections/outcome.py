"""What one run found: the verdict first, then the values and what qualifies them."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ...analysis.entries import unused
from ...compile.layout import Span
from ...results import FitResult, Result
from ...symbolic.tree import exact
from ..closed_forms import closed_form
from ..digits import aligned, digits, numeral
from ..document import (
    Block,
    Digits,
    Equations,
    Inline,
    Line,
    Section,
    counted,
    equation,
    excerpt,
    paragraph,
    table,
)
from ..marks import Mark
from . import estimates
from .limits import limits
from .reading import shape_text
from .subject import Subject
from .unbounded import in_place_of_values

COLUMNS = 6  # the most parameters that stand side by side in a table
_SUMMARY = ["Entries", "Least", "at", "Mean", "Greatest", "at", "Undetermined", "Unused"]


def findings(subject: Subject, run: Any) -> list[Section | None]:
    blocks: list[Block] = [paragraph(run.message)]
    remarks = dict.fromkeys(run.undetermined_places, "undetermined")
    held = np.flatnonzero(run.on_bounds)
    remarks |= dict.fromkeys(held.tolist(), "on its bound")
    remarks |= dict.fromkeys(np.flatnonzero(unused(run.compiled)).tolist(), "unused")
    has_errors = isinstance(run, FitResult) and run.reports_errors and run.success
    if has_errors and np.isfinite(run.errors).any():
        blocks += estimates.with_errors(subject, run, remarks)
    else:
        instead = in_place_of_values(subject, run)
        blocks += _values(subject, run, remarks) if run.plan.method or not instead else []
        blocks += instead
        blocks += [paragraph(run.uncertainty.method)] if has_errors else []
    if isinstance(run, FitResult) and not run.reports_errors:
        blocks.append(paragraph("Standard errors were not worked out. Ask for them with errors."))
    return [
        Section(f"Result: {run.verdict}, after {counted(run.steps, 'step')}", blocks),
        estimates.derived(run) if isinstance(run, FitResult) and run.reports_errors else None,
        limits(subject, run),
        _minima(subject, run),
        advice(run),
    ]


def _values(subject: Subject, run: Result, remarks: dict[int, str]) -> Iterator[Block]:
    kind = "Parameter" if isinstance(run, FitResult) else "Variable"
    if arrays := subject.summarised:
        rows = (k if k is None else _summary(subject, run, arrays[k]) for k in excerpt(len(arrays)))
        yield table([kind, *_SUMMARY], rows)
    places = np.flatnonzero(subject.listed).tolist()
    shown = [k if k is None else places[k] for k in excerpt(len(places))]
    if len(shown) < len(places):
        rows = (
            k if k is None else [subject.places[k], digits(run.point[k]), remarks.get(k, "")]
            for k in shown
        )
        yield table([kind, "Value", ""], rows)
        places = []
    forms = dict(enumerate(run.exact_optimum.point if run.exact_optimum else ()))
    lines = [
        _value(run, subject.places[k], run.point[k], forms.get(k), remarks.get(k)) for k in places
    ]
    yield Equations([*lines, _value(run, subject.cost, run.cost, run.exact_cost)])


def _value(
    run: Result, name: Expr, found: float, form: Expr | None, remark: str | None = None
) -> Line:
    note: list[Inline] = [remark] if remark else []
    if form is None:
        return equation(name, numeral(found), note=note)
    decimal = numeral(float(form))
    is_plain = form.is_Rational and exact(decimal) == Fraction(form.p, form.q)
    forms = [decimal] if is_plain else [closed_form(form), decimal]
    # Whoever names a method is shown where its last step ended.
    if run.plan.method and numeral(found) != decimal:
        return equation(name, numeral(found), note=note or ["tends to ", forms[0]])
    return equation(name, *forms, note=note)


def _summary(subject: Subject, run: Result, span: Span) -> list[Inline]:
    part = run.compiled.layout.slices[span.name]
    places = part.start + np.flatnonzero(~unused(run.compiled)[part])
    values = run.point[places]
    least, greatest = (
        [digits(values[k], 6), subject.places[places[k]]]
        for k in (values.argmin(), values.argmax())
    )
    loose = sum(part.start <= k < part.stop for k in run.undetermined_places)
    counts = [Digits(f"{count:,}") if count else "" for count in (loose, span.size - len(places))]
    mean = digits(values.mean(), 6)
    return [sp.Symbol(span.name), shape_text(span), *least, mean, *greatest, *counts]


def _minima(subject: Subject, run: Result) -> Section | None:
    found = run.minima_met
    if len(found) < 2 or run.local_optima:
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
    columns: list[Sequence[Inline]] = [
        *(aligned(values, 8) for values in (*path.points.T[:COLUMNS], path.costs)),
        *(aligned(values, 8 if each else 4) for values in gradients),
    ]
    header = ["Step", *places, subject.cost, *slopes]
    if run.plan.has_varying_steps and path.step_lengths is not None:
        header.insert(1, subject.letter("α", "η"))
        columns.insert(0, ["", *(digits(length, 7) for length in path.step_lengths[1:])])
    cells = zip(map(Digits, path.steps), *columns, strict=True)
    rows = (None if k is None else list(next(cells)) for k in shown)
    return Section(title, [table(header, rows)])
