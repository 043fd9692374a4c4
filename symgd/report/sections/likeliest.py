"""The estimators of a distribution, where setting its score to zero gives them."""

import numpy as np
import sympy as sp
from sympy import Expr

from ...compile.blocks import InMemory
from ...exact.estimators import Estimator, estimators
from ...exact.simplify import simplified
from ...symbolic.algebra import divide, multiply, negative, number
from ...symbolic.calculus import differentiate
from ...symbolic.distributions import Distribution
from ...symbolic.structure import factors_of, is_linear, tidied
from ...symbolic.tree import (
    ONE,
    TWO,
    ZERO,
    Applied,
    Call,
    Power,
    Times,
    is_call,
    leaves,
    substitute,
)
from ..digits import numeral
from ..document import Block, Equations, Line, Section, equation, joined, paragraph
from .solved import beside, normal_system, ratio, total
from .subject import Subject

_MOST_PARAMETERS = 8
_TITLE = "Estimators"


def closed_forms(subject: Subject, distribution: Distribution) -> Section | None:
    problem = subject.problem
    if problem.vectors or distribution.components[1:] or problem.parameters[_MOST_PARAMETERS:]:
        return None
    columns = {*map(sp.Symbol, problem.columns)}
    slopes = {sp.Symbol(name): subject.unnamed_partial(name) for name in problem.parameters}
    if any(leaves(gap) & slopes.keys() for gap in distribution.gaps):
        return _on_the_ends(subject, distribution, slopes)
    linear, lines = _regression(subject, slopes, columns)
    medians = {
        name: line for name, s in slopes.items() if (line := _median(subject, name, s, columns))
    }
    others = {name: slope for name, slope in slopes.items() if name not in {*linear, *medians}}
    found = estimators(others, columns)
    left = [name for name in others if name not in found]
    if not (lines or medians or found):
        return None
    values = {} if left or lines or medians else _values(subject, found)
    lines += [*medians.values(), *(_line(subject, n, e, values.get(n)) for n, e in found.items())]
    blocks: list[Block] = [
        paragraph("The score, which is the slope of the log-likelihood, is zero where"),
        Equations(lines),
    ]
    if left:
        names = joined([name] for name in left)
        which = "equations for " if left[1:] else "equation for "
        have = " have" if left[1:] else " has"
        blocks.append(paragraph(f"The {which}", *names, f"{have} to be solved numerically."))
    return Section(_TITLE, blocks)


def _regression(
    subject: Subject, slopes: dict[Expr, Expr], columns: set[Expr]
) -> tuple[list[Expr], list[Line]]:
    """The parameters whose equations are linear in all of them, and those equations."""
    linear: list[Expr] = []
    for name in slopes:
        if all(is_linear(slopes[each], [*linear, name]) for each in [*linear, name]):
            linear.append(name)
    if not linear[1:]:
        return [], []
    system = [
        [
            *(differentiate(slopes[name], other) for other in linear),
            negative(tidied(substitute(slopes[name], dict.fromkeys(linear, ZERO)))),
        ]
        for name in linear
    ]
    first = factors_of(simplified(system[0][0]))
    common = multiply(*(factor for factor in first if leaves(factor).isdisjoint(columns)))
    system = [[simplified(divide(entry, common)) for entry in row] for row in system]
    if common is ZERO or any(leaves(entry) & slopes.keys() for row in system for entry in row):
        return [], []
    return linear, normal_system(subject, linear, system)


def _median(subject: Subject, name: Expr, slope: Expr, columns: set[Expr]) -> Line | None:
    """The signs of the deviations cancel where as many lie on either side."""
    varying = [factor for factor in factors_of(slope) if leaves(factor) & {name, *columns}]
    if len(varying) != 1 or not is_call(varying[0], "sign"):
        return None
    place = _zero(varying[0].args[0], name)
    return None if place is None else equation(name, Applied("median", subject.for_row(place)))


def _zero(expr: Expr, name: Expr) -> Expr | None:
    """The value of the parameter at which this vanishes, if that is by adding or subtracting it."""
    if (slope := differentiate(expr, name)) not in (ONE, -ONE):
        return None
    return simplified(multiply(-slope, tidied(substitute(expr, {name: ZERO}))))


def _on_the_ends(
    subject: Subject, distribution: Distribution, slopes: dict[Expr, Expr]
) -> Section | None:
    """The narrower a flat density, the likelier the rows, until an end meets one of them."""
    lines = []
    for gap in distribution.gaps:
        if not (own := [*(leaves(gap) & slopes.keys())]):
            continue
        if own[1:] or (place := _zero(gap, own[0])) is None or distribution.counts:
            return None
        extreme = "max" if differentiate(gap, own[0]) is ONE else "min"
        lines.append(equation(own[0], Applied(extreme, subject.for_row(place))))
    if len({line.left for line in lines}) != len(lines) or len(lines) != len(slopes):
        return None
    if distribution.is_truncated:
        return None
    reason = "The score is never zero. The likelihood grows as the ends close in on the data, so"
    return Section(_TITLE, [paragraph(reason), Equations(lines)])


def _inverse(kernel: Expr, name: Expr, value: Expr) -> Expr:
    """The parameter at which the kernel has this value."""
    if kernel == name:
        return value
    if is_call(kernel, "exp"):
        return beside(divide(name, kernel.args[0]), Call("log", value))
    order = kernel.args[1]
    return Call("sqrt", value) if order == TWO else Power(value, divide(ONE, order))


def _line(subject: Subject, name: Expr, found: Estimator, value: float | None) -> Line:
    front = factors_of(found.front)
    below = [f.args[0] for f in front if isinstance(f, Power) and f.args[1] == -1]
    below += [sp.Integer(f.q) for f in front if f.is_Rational]
    top = beside(multiply(found.front, *below), total(subject, found.top))
    formula = ratio(top, beside(multiply(*below), total(subject, found.bottom)))
    if found.kernel is Power(name, TWO):  # a variance is better known than its root
        return equation(found.kernel, formula, *[numeral(v**2) for v in [value] if v is not None])
    formula = _inverse(found.kernel, name, formula)
    return equation(name, formula, *[numeral(v) for v in [value] if v is not None])


def _values(subject: Subject, found: dict[Expr, Estimator]) -> dict[Expr, float]:
    """For the data, if they are at hand."""
    fit = subject.fit
    if not (fit and isinstance(fit.source, InMemory) and fit.source.rows == fit.dataset.rows):
        return {}
    point, values = np.ones(fit.layout.size), {}
    for name, each in found.items():
        top, bottom = (np.float64(fit.mean(side, point)) for side in (each.top, each.bottom))
        if not np.isfinite(top / bottom):
            return {}
        value = _inverse(each.kernel, name, Times(each.front, number(float(top / bottom))))
        values[name] = point[fit.layout.places(name)[0]] = fit.mean(value, point)
    return values if np.isfinite(point).all() else {}
