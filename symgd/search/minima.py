"""The distinct minima among the ends of a search."""

import numpy as np

from ..arrays import Floats, Indices
from ..diagnose.solution import Solution
from ..diagnose.verdict import Verdict
from ..driver.driver import solve_local
from ..solve.local import run_batch
from ..solve.loop import Limits
from ..solve.nlp import NLP
from ..solve.objective import Order
from ..solve.optimality import check_optimality
from ..solve.tolerances import ALIKE, DUST, RESOLVED, ROUGH_COST, SAME_COST, SIGNIFICANT
from .multistart import HIGHEST_FEASIBLE, Pool

_MOST, _MOST_VARIABLES, _STEPS = 50, 100, 30
_COMPARED = 4  # variables, whose values settle the order of points that are otherwise alike


def minima_of(nlp: NLP, pool: Pool, best: Solution) -> list[tuple[Floats, float]]:
    """Points and costs, in order. The others are listed if slope and curvature confirm them."""
    found = best.point[None][: int(best.verdict.success)]
    if pool.met and not nlp.expensive and len(best.point) <= _MOST_VARIABLES:
        met = [(pool.points[0], pool.costs[0])] if nlp.fit else pool.met
        ends, costs = map(np.concatenate, zip(*met, strict=True))
        ends, costs = ends[costs < HIGHEST_FEASIBLE], costs[costs < HIGHEST_FEASIBLE]
        ends = ends[_order(ends, costs, ROUGH_COST * abs(costs))]
        if nlp.inexact and best.verdict.success and len(ends):  # one has led to the answer
            apart = np.nan_to_num(abs(ends - best.point) / (abs(ends) + abs(best.point)))
            ends = np.delete(ends, apart.sum(axis=1).argmin(), axis=0)
        others = _confirmed(nlp, _distinct(ends, 10 * RESOLVED, 2 * _MOST)) if len(ends) else ends
        found = _distinct(np.concatenate([found, others]), RESOLVED, _MOST)
    if len(found) == best.verdict.success:
        return [(point, best.cost) for point in found]
    if nlp.fit:  # of equal fits, the search has put the usual one first
        return list(zip(found, nlp.objective(found, Order.COST).cost.tolist(), strict=True))
    return in_order(nlp, found)


def in_order(nlp: NLP, points: Floats) -> list[tuple[Floats, float]]:
    """Minima and their costs: the lowest first, and of equal ones the nearest to the origin.

    At equal distances, positive comes before negative.
    """
    here = nlp.objective(points, Order.GRADIENT)
    # Rounding leaves a point a little off its minimum, which matters if the cost there is 0.
    blur = np.nan_to_num(abs(here.gradient), posinf=0.0) @ (DUST * abs(points).max(axis=0))
    margins = SAME_COST * abs(here.cost) + SIGNIFICANT * np.nan_to_num(here.noise) + blur
    return [(points[k], float(here.cost[k])) for k in _order(points, here.cost, margins)]


def with_first_as_answer(
    nlp: NLP, pool: Pool, best: Solution, limits: Limits
) -> tuple[Solution, list[tuple[Floats, float]]]:
    """The answer and the minima. With no start to be near, the answer is the first of those."""
    minima = minima_of(nlp, pool, best)
    is_first = not minima or (minima[0][0] == best.point).all()
    if is_first or pool.has_start or best.verdict is not Verdict.OPTIMUM:
        return best, minima
    first = solve_local(nlp, minima[0][0], limits, warm=True)
    if first.verdict is not Verdict.OPTIMUM:
        return best, minima
    return first, [(first.point, first.cost), *minima[1:]]


def nearest_first(points: Floats) -> Indices:
    return _order(points, np.zeros(len(points)), np.zeros(len(points)))


def _order(points: Floats, costs: Floats, margins: Floats) -> Indices:
    distances = np.linalg.norm(points, axis=1)
    close = ALIKE * distances
    keys = [
        _ranks(costs, margins),
        _ranks(distances, close),
        (points < -close[:, None]).sum(axis=1),
        *(_ranks(-column, close) for column in points.T[:_COMPARED]),
    ]
    return np.lexsort(keys[::-1])


def _ranks(values: Floats, margins: Floats) -> Indices:
    """Values share a rank if they are within their margins of the lowest of that rank."""
    ranks, lowest = np.zeros(len(values), int), None
    for place, k in enumerate(np.argsort(values).tolist()):
        if lowest is None or values[k] - values[lowest] > margins[k] + margins[lowest]:
            lowest, ranks[k] = k, place
        ranks[k] = ranks[lowest]
    return ranks


def _confirmed(nlp: NLP, ends: Floats) -> Floats:
    run = run_batch(nlp, ends, nlp.method, Limits(_STEPS), warm=True)
    scale = nlp.box.size(np.maximum(abs(run.end.point), np.median(abs(ends), axis=0)))
    tested = check_optimality(nlp, run.end.point, scale, run.state.get("multipliers"))
    here = run.end[tested.confirmed & ~nlp.is_spurious(run.end.point)]
    return here.point[_order(here.point, here.cost, ROUGH_COST * abs(here.cost))]


def _distinct(points: Floats, closeness: float, most: int) -> Floats:
    kept = points[:0]
    floor = 1e-3 * np.median(abs(points), axis=0) + 1e-6 if len(points) else 0
    while len(points) and len(kept) < most:
        kept = np.concatenate([kept, points[:1]])
        apart = abs(points - points[0]) > closeness * (abs(points[0]) + floor)
        points = points[apart.any(axis=1)]
    return kept
