"""How the input was read."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ...compile.layout import Span
from ...symbolic.problem import Constraint, Model
from ...symbolic.tree import ZERO, Call, Indexed, Times, family_of, for_each, is_call, rewrite
from ..digits import digits, numeral
from ..document import (
    Block,
    Digits,
    Equations,
    Facts,
    Inline,
    Line,
    Section,
    Text,
    counted,
    equation,
    joined,
    paragraph,
)
from ..marks import DOTS
from .dynamics import facts, is_state_line
from .subject import MOST_CONSTRAINTS, Subject, as_tuple

_MOST_LINES = 40
_SHORT_LIST = 5
type _Write = Callable[[float], Expr]
TITLES = {"minimize": "Minimize", "maximize": "Maximize", "fit": "Fit", "derive": "Differentiate"}
TITLES["critical"] = "Find the critical points of"


def problem(subject: Subject) -> Section:
    problem, model = subject.problem, subject.problem.model
    written = problem.written
    defined = written.intermediates
    lines = [equation(*d.line.args) for d in defined[:_MOST_LINES]]
    lines += [equation(None, DOTS)] * bool(defined[_MOST_LINES:])
    lines += [equation(*line.args) for line in written.equations[: 2 * _MOST_LINES]]
    lines += [equation(None, DOTS)] * bool(written.equations[2 * _MOST_LINES :])
    typed = [line for line in written.observed if not (written.equations and is_state_line(line))]
    last = [line.args for line in typed] if model else [(subject.cost, written.goal)]
    lines += [equation(*sides) for sides in last]
    blocks: list[Block] = [Equations(lines)]
    if problem.constraints:
        shown = problem.constraints[:MOST_CONSTRAINTS]
        is_numbered = subject.is_general and len(shown) > 1
        lines = [constraint_line(c, [f"({k})"] * is_numbered) for k, c in enumerate(shown, 1)]
        some = f" {len(problem.constraints):,} constraints, the first of which are"
        blocks += [
            paragraph("subject to" + some * (len(problem.constraints) > len(shown))),
            Equations(lines),
        ]
    blocks.append(Facts([(label, text) for label, text in _facts(subject) if text]))
    notes = [*problem.notes, *(subject.fit.dataset.notes if subject.fit else ())]
    return Section(TITLES[problem.verb], blocks + [paragraph(note) for note in notes])


def constraint_line(constraint: Constraint, note: Text = ()) -> Line:
    left, right = family_of(constraint.written)[0].args
    return Line(left, [(constraint.relation, for_each(right, constraint.ranges))], note)


def _facts(subject: Subject) -> Iterator[tuple[str, Text]]:
    problem, options = subject.problem, subject.options
    label = "Parameter" if problem.model else "Variable"
    named = (_parameter(subject, name) for name in problem.parameters)
    yield label + "s" * bool(problem.parameters[1:]), joined(named)
    write: _Write = _exactly if problem.verb == "critical" else numeral
    positive = [n for n in problem.fixed if problem.verb == "critical" and n not in options.fixed]
    yield "Constants", joined([Call(">", sp.Symbol(name), ZERO)] for name in positive)
    yield (
        "Fixed",
        joined(_given(n, options.fixed.get(n), write) for n in problem.fixed if n not in positive),
    )
    bounds = {
        name: _bounded(name, write, *ends)
        for name, ends in options.bounds.items()
        if any(np.isfinite(end).any() for end in ends)
    }
    yield "Bounds", joined(_strict(text) if n in positive else text for n, text in bounds.items())
    if problem.model:
        yield from _data(subject, problem.model)
    start = joined(_given(name, value) for name, value in options.start.items())
    yield "Start", start + [f" (random, with seed {options.seed})"] * options.random_start


def _parameter(subject: Subject, name: str) -> Text:
    """An array has its shape, and where its indices begin if that is not at 1."""
    variables = subject.compiled and subject.compiled.variables
    span = variables and variables.free.by_name.get(name)
    if not (span and span.axes):
        return [sp.Symbol(name)]
    firsts = [axis.start for axis in span.axes]
    since: list[Inline] = [", from ", Indexed(sp.Symbol(name), *map(sp.Integer, firsts))]
    values = " value" + "s" * (span.size != 1)
    return [sp.Symbol(name), " (", shape_text(span), values, *since * ({*firsts} != {1}), ")"]


def shape_text(span: Span) -> Digits:
    return Digits(" × ".join(f"{length:,}" for length in span.shape))


def _exactly(value: float) -> Expr:
    """As `critical` reads it, so that a bound of π is not shown in decimals."""
    from ...exact.critical.exercise import as_typed
    from ..closed_forms import closed_form

    if not np.isfinite(value):
        return numeral(value)
    exact = as_typed(value)
    return numeral(value) if exact == sp.Rational(repr(float(value))) else closed_form(exact)


def _numbers(value: Any, write: _Write) -> Expr | None:
    """One number if all entries are equal, a short list in full, and None for a longer one."""
    values = np.ravel(value)
    if (values == values[0]).all():
        return write(values[0])
    is_short = np.ndim(value) == 1 and len(values) <= _SHORT_LIST
    return as_tuple(values, lambda item: numeral(item, 6)) if is_short else None


def _related(name: str, relation: str, value: Any, write: _Write) -> Text:
    symbol = sp.Symbol(name)
    if (numbers := _numbers(value, write)) is not None:
        return [Call(relation, symbol, numbers)]
    words = {"=": "values", ">=": "lower bounds", "<=": "upper bounds"}[relation]
    ends = (digits(end, 6) for end in (np.nanmin(value), np.nanmax(value)))
    return [symbol, f" has {words} from ", next(ends), " to ", next(ends)]


def _given(name: str, value: Any, write: _Write = numeral) -> Text:
    return [sp.Symbol(name)] if value is None else _related(name, "=", value, write)


def _bounded(name: str, write: _Write, low: Any, high: Any) -> Text:
    if np.isinf(high).all() or np.isinf(low).all():
        return (
            _related(name, ">=", low, write)
            if np.isinf(high).all()
            else _related(name, "<=", high, write)
        )
    symbol, below, above = sp.Symbol(name), _numbers(low, write), _numbers(high, write)
    if below is None or above is None:
        return [*_related(name, ">=", low, write), " and ", *_related(name, "<=", high, write)]
    return [Call("and", Call("<=", below, symbol), Call("<=", symbol, above))]


def _strict(text: Text) -> Text:
    """A constant's range lacks its ends, at which an exercise tends to degenerate."""

    def change(node: Expr) -> Expr:
        return Call(node.name[0], *node.args) if is_call(node, "<=", ">=") else node

    return [part if isinstance(part, str) else rewrite(part, change) for part in text]


def _data(subject: Subject, model: Model) -> Iterator[tuple[str, Text]]:
    fit, options = subject.fit, subject.options
    yield "Columns", joined(_column(subject, model, name) for name in subject.problem.columns)
    yield from facts(subject)
    if fit and fit.is_whole and options.by:
        rows = f"{fit.problem.rows:,} from {fit.dataset.origin}"
        yield "Rows", [f"{rows}, in {counted(fit.groups, 'group')} by {options.by}"]
        yield "Shared", joined([sp.Symbol(name)] for name in options.shared)
    elif fit:
        count = Call("=", subject.rows, sp.Integer(fit.problem.rows))
        group = f", one group by {options.by}" if options.by else ""
        yield "Rows", [count, f", from {fit.dataset.origin}{group}"]
    yield from _outputs(subject, model)
    if model.loss.by_scores:
        yield "Loss", ["the negative log-likelihood"]
        yield "Support", joined(filter(None, map(_support, model.each)))
    elif not model.loss.is_squares:
        scale = options.loss_scale or (fit.scales[0] if fit and fit.groups == 1 else None)
        scaled = [", with the scale ", *_given(model.scale_name, scale and float(f"{scale:.4g}"))]
        yield "Loss", [model.loss.name, *(scaled if model.loss.tuning else [])]


def _support(output: Model) -> Text:
    assert output.distribution is not None
    ends = zip((">=", "<="), output.distribution.support, strict=True)
    finite = ([Call(sign, output.left, numeral(end))] for sign, end in ends if abs(end) < np.inf)
    return joined(finite, separator=" and ")


def _outputs(subject: Subject, model: Model) -> Iterator[tuple[str, Text]]:
    problem, fit, count = subject.problem, subject.fit, len(model.outputs)
    if count:
        cells = sp.Integer(problem.cells) if fit else Times(sp.Integer(count), subject.rows)
        has_gaps = fit and fit.dataset.rows < count * (problem.rows or 0)
        yield (
            "Values",
            [
                Call("=", subject.cells, cells),
                f" of {count} outputs",
                *["; an empty cell adds nothing"] * bool(has_gaps),
            ],
        )
    sigmas = {
        o.line.args[0]: problem.written.restored(o.sigma)
        for o in model.each
        if o.sigma is not None and not o.sigma.is_Symbol
    }
    yield "Uncertainty", joined([sigma, " for ", left] for left, sigma in sigmas.items())
    if model.levels:
        is_known = fit and (fit.groups == 1 or subject.options.shared)
        values = fit.levels[0] if fit and is_known else [None] * len(model.levels)
        levels = (
            _given(level.name, value, lambda v: numeral(v, 4))
            for level, value in zip(model.levels, values, strict=True)
        )
        yield "Noise", [*joined(levels), ", estimated from the residuals"]


def _column(subject: Subject, model: Model, name: str) -> Text:
    dataset, text = subject.fit and subject.fit.dataset, [sp.Symbol(name)]
    if dataset and name in dataset.widths:
        text += [f" ({counted(dataset.widths[name], 'column')})"]
    elif dataset and dataset.columns.get(name, name) != name:
        text += [f" (headed {dataset.columns[name]})"]
    text += [" (complex)"] * (name in subject.problem.written.complex_columns)
    uncertain = {errors: sp.Symbol(x) for x, errors in model.x_sigma}
    uncertain |= {o.sigma.name: o.line.args[0] for o in model.each if o.sigma and o.sigma.is_Symbol}
    if name not in uncertain:
        return text
    if (
        len({output.sigma for output in model.each}) < len(model.outputs)
        and name not in dict(model.x_sigma).values()
    ):
        return [*text, " (an uncertainty)"]
    return [
        *text,
        " (the uncertainty of ",
        uncertain[name] if uncertain[name].is_Symbol else "the left side",
        ")",
    ]
