"""Among answers that fit equally well, choose the one a person would write."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..compile.kernel import value_of
from ..solve.nlp import NLP
from ..solve.objective import Order
from ..symbolic.calculus import differentiate
from ..symbolic.functions import FUNCTIONS
from ..symbolic.tree import Call, leaves, variables, walk
from .projection import Projected

_MOST_PARAMETERS = 24


def canonicalize(
    nlp: NLP,
    model: Expr,
    places: dict[Expr, int],
    points: Floats,
    groups: Indices,
    sign_penalty: Floats,
    projected: Projected,
) -> Floats:
    """Flip signs and shift phases by half turns, keeping each change that leaves the cost alone.

    `sign_penalty` weighs how unnatural each parameter is when negative; NaN leaves it as it is.
    """
    objective, box = nlp.objective, nlp.box
    if points.shape[1] > _MOST_PARAMETERS:
        return points
    points, free = points.copy(), np.flatnonzero(~np.isnan(sign_penalty)).tolist()
    periods = {place: period for place, period in _periods(model, places).items() if place in free}
    sign_penalty = np.nan_to_num(sign_penalty)
    sign_penalty[list(periods)] = 0.0
    here = objective(points, Order.GRADIENT, groups)
    margin = 1e-9 * abs(here.cost) + 1e3 * here.noise

    def adopt(changed: Floats, wanted: Mask) -> None:
        rows = np.flatnonzero(wanted & (changed == box.clip(changed)).all(axis=1))
        if len(rows):
            same = rows[
                objective(changed[rows], Order.COST, groups[rows]).cost
                <= (here.cost + margin)[rows]
            ]
            points[same] = changed[same]

    # A negative width may turn positive only if an amplitude and an offset change with it.
    for place in np.setdiff1d(free, projected.linear) if set(projected.linear) <= set(free) else ():
        if (negative := points[:, place] * sign_penalty[place] < 0).any():
            changed = points.copy()
            changed[:, place] *= -1
            changed[negative] = projected.solved(changed[negative], groups[negative])[0]
            adopt(changed, (changed < 0) @ sign_penalty < (points < 0) @ sign_penalty)
    for flipped in [*combinations(free, 1), *combinations(free, 2)] * 2:
        for turned in (None, *periods):
            changed = points.copy()
            changed[:, flipped] *= -1
            if turned is not None:
                changed[:, turned] += periods[turned](changed) / 2
            adopt(changed, (changed < 0) @ sign_penalty < (points < 0) @ sign_penalty)
    for place, period in periods.items():
        for centre in (0.5, 0.0):  # within half a turn of zero if the bounds allow, else one turn
            changed, turn = points.copy(), period(points)
            changed[:, place] -= turn * np.floor(points[:, place] / turn + centre)
            adopt(changed, abs(changed[:, place]) < abs(points[:, place]) - 1e-9 * turn)
    return points


def angles_of(model: Expr) -> list[Expr]:
    """The arguments of its periodic functions."""
    calls = (node for node in walk([model]) if isinstance(node, Call))
    return list(dict.fromkeys(call.args[0] for call in calls if FUNCTIONS[call.name].periodic))


def _periods(model: Expr, places: dict[Expr, int]) -> dict[int, Callable[[Floats], Floats]]:
    """For each phase, the shift that makes one whole turn."""
    periods: dict[int, Callable[[Floats], Floats]] = {}
    for angle in angles_of(model):
        for variable in (v for v in variables(angle) if v in places):
            rate = differentiate(angle, variable)
            if leaves(rate) <= places.keys() - {variable}:
                periods[places[variable]] = partial(_period, rate, places)
    return periods


def _period(rate: Expr, places: dict[Expr, int], points: Floats) -> Floats:
    return abs(2 * np.pi / value_of(rate, {v: points[:, places[v]] for v in variables(rate)}))
