"""What the distributions of a fit ask of its parameters."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..solve.objective import Box
from ..symbolic.algebra import add, negative, subtract
from ..symbolic.calculus import differentiate
from ..symbolic.distributions import Distribution
from ..symbolic.printing import brief
from ..symbolic.problem import Model, by_output
from ..symbolic.structure import factors_of, is_linear, tidied
from ..symbolic.tree import ONE, ZERO, Call, exact, leaves, substitute
from .blocks import Columns
from .row_values import places_in

if TYPE_CHECKING:
    from .fit import Fit


def _never_negative(distribution: Distribution) -> Iterator[Expr]:
    """Those that may well be 0 at the optimum."""
    for component in distribution.components:
        yield from factors_of(component.weight)
        kinds = component.family.arguments.values() if component.family else ()
        for kind, arg in zip(kinds, component.args, strict=False):
            if kind == "probability":
                yield from (arg, subtract(ONE, arg))


def implied_box(fit: Fit) -> Box:
    """The user's bounds, with those that keep a weight or a probability between 0 and 1."""
    if not (stated := fit.model.distributions):
        return fit.box
    low, high = np.full((2, fit.layout.size), [[-np.inf], [np.inf]])
    for expr in (fit.row(expr) for each in stated for expr in _never_negative(each)):
        places = places_in(fit, expr)
        if len(leaves(expr)) != 1 or len(places) != 1 or not is_linear(expr, leaves(expr)):
            continue
        (variable,), (place,) = leaves(expr), places
        slope = exact(differentiate(expr, variable))
        offset = exact(tidied(substitute(expr, {variable: ZERO})))
        if slope and offset is not None:
            ends, tighter = (low, max) if slope > 0 else (high, min)
            ends[place] = tighter(ends[place], float(-offset / slope))
    return Box.of(fit.box.clip(low), fit.box.clip(high))


def barrier_of(fit: Fit) -> Expr:
    """Of a row, against the ends of its distribution that the parameters move."""

    def of(model: Model) -> Expr:
        gaps = map(fit.row, model.distribution.gaps if model.distribution else ())
        return add(*(negative(Call("log", gap)) for gap in gaps if places_in(fit, gap)))

    return by_output([*map(of, fit.model.each)])


def fault_at(fit: Fit, point: Floats, columns: Columns) -> str | None:
    """Why a distribution is undefined, in its own terms and not those of its log-likelihood."""
    for stated in fit.model.distributions:
        for condition in stated.conditions if not fit.model.outputs else ():
            if not fit.value(Call("where", condition.holds, ONE, ZERO), point, columns).all():
                return f"{brief(condition.subject)} is not {condition.wanted}"
        for typed in stated.typed_densities:
            low, high = stated.support
            span = f"the support, {low:g} to {high:g}"
            return f"{brief(typed)} is no positive density with a finite integral over {span}"
    return None
