"""The bounds that the distributions of a fit imply. Steps can slide along those."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from sympy import Expr

from ..solve.objective import Box
from ..symbolic.algebra import subtract
from ..symbolic.calculus import differentiate
from ..symbolic.distributions import Distribution
from ..symbolic.structure import factors_of, is_linear, tidied
from ..symbolic.tree import ONE, ZERO, exact, leaves, substitute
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
    stated = [model.distribution for model in fit.model.each if model.distribution]
    if not stated:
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
