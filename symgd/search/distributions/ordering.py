"""Components that can trade places are put in rising order."""

from itertools import combinations

import numpy as np
from sympy import Expr

from ...arrays import Floats, Indices, Mask
from ...compile.row_values import places_in, row_values
from ...solve.nlp import NLP
from ...solve.objective import Order
from ...symbolic.tree import Plus, substitute, variables
from .drawing import Draws

_ROWS = 32  # at which weights and centres are compared


def _partners(draws: Draws, first: list[Expr], second: list[Expr]) -> dict[int, int]:
    """The places of the parameters by whose names alone two lists of formulas differ."""
    ours, theirs = variables(*first), variables(*second)
    renamed = dict(zip(ours, theirs, strict=False))
    if substitute(Plus(*first), renamed) is not Plus(*second):
        return {}
    pairs = [[sorted(places_in(draws.fit, v)) for v in pair] for pair in renamed.items()]
    return {a: b for pair in pairs for a, b in zip(*pair, strict=False) if a != b}


def in_rising_order(draws: Draws, nlp: NLP, points: Floats, groups: Indices, given: Mask) -> Floats:
    """By their one parameter, or by their centres. A given start has the last word."""
    fit, columns, components = draws.fit, draws.rows.columns, draws.distribution.components
    pairs = [
        (j, k, partners)
        for j, k in combinations(draws.named, 2)
        if components[j].name == components[k].name
        and (partners := _partners(draws, draws.named[j].args, draws.named[k].args))
        and not given[[*partners, *partners.values()]].any()
    ]
    weights = [fit.row(component.weight) for component in components]
    if not pairs or given[sorted(places_in(fit, *weights))].any():
        return points
    rows = draws.rows.at(groups, (np.arange(_ROWS) + 0.5)[None] / _ROWS)
    points, here = points.copy(), nlp.objective(points, Order.GRADIENT, groups)
    highest = here.cost + 1e-9 * abs(here.cost) + 1e3 * here.noise
    for j, k, partners in pairs:
        ours, theirs, named = list(partners), list(partners.values()), draws.named
        if ours[1:] and named[j].level is not named[k].level:
            levels = (row_values(fit, named[n].level, points, columns, rows) for n in (j, k))
            falls = np.greater(*(level.mean(axis=1) for level in levels))
        else:
            falls = points[:, ours[0]] > points[:, theirs[0]]
        if not falls.any():
            continue
        shares = [row_values(fit, weight, points, columns, rows) for weight in weights]
        shares[j], shares[k] = shares[k], shares[j]
        changed = points.copy()
        changed[:, ours + theirs] = points[:, theirs + ours]
        # The weights trade places by their names, as f and g do, or else by their values.
        renamed, own = changed.copy(), [*_leading(draws, weights[j]), *_leading(draws, weights[k])]
        renamed[:, own] = changed[:, own[::-1]]
        for n, matching in draws.weights.items():
            changed = matching(np.random.default_rng(0), changed, columns, rows, shares[n])
        for swapped in (changed, renamed):
            found = nlp.evaluate(swapped, Order.GRADIENT, groups)
            allowed = (swapped == nlp.box.clip(swapped)).all(axis=1) & (found.cost <= highest)
            allowed &= True if found.constraints is None else found.constraints.feasible
            points = np.where((falls & allowed)[:, None], swapped, points)
    return points


def _leading(draws: Draws, weight: Expr) -> list[int]:
    """The place of its first parameter, if it has one."""
    return [min(own) for v in variables(weight) if (own := places_in(draws.fit, v))][:1]
