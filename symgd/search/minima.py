"""The distinct minima among the ends of a search."""

import numpy as np

from ..arrays import Floats
from ..diagnose.solution import Solution
from ..solve.local import run_batch
from ..solve.loop import Limits
from ..solve.nlp import NLP
from ..solve.objective import Order
from ..solve.optimality import check_optimality
from ..solve.tolerances import RESOLVED
from .multistart import HIGHEST_FEASIBLE, Pool

_MOST, _MOST_VARIABLES, _STEPS = 50, 100, 30


def minima_of(nlp: NLP, pool: Pool, best: Solution) -> list[tuple[Floats, float]]:
    """Points and costs, lowest first. The others are listed if slope and curvature confirm them."""
    found = best.point[None][: int(best.verdict.success)]
    if pool.met and not nlp.expensive and len(best.point) <= _MOST_VARIABLES:
        met = [(pool.points[0], pool.costs[0])] if nlp.fit else pool.met
        ends, costs = map(np.concatenate, zip(*met, strict=True))
        ends = ends[np.argsort(costs)][: (costs < HIGHEST_FEASIBLE).sum()]
        others = _confirmed(nlp, _distinct(ends, 10 * RESOLVED, 2 * _MOST)) if len(ends) else ends
        found = _distinct(np.concatenate([found, others]), RESOLVED, _MOST)
    if len(found) == best.verdict.success:
        return [(point, best.cost) for point in found]
    return list(zip(found, nlp.objective(found, Order.COST).cost.tolist(), strict=True))


def _confirmed(nlp: NLP, ends: Floats) -> Floats:
    run = run_batch(nlp, ends, nlp.method, Limits(_STEPS), warm=True)
    scale = nlp.box.size(np.maximum(abs(run.end.point), np.median(abs(ends), axis=0)))
    tested = check_optimality(nlp, run.end.point, scale, run.state.get("multipliers"))
    here = run.end[tested.confirmed]
    return here.point[np.argsort(here.cost)]


def _distinct(points: Floats, closeness: float, most: int) -> Floats:
    kept = points[:0]
    floor = 1e-3 * np.median(abs(points), axis=0) + 1e-6 if len(points) else 0
    while len(points) and len(kept) < most:
        kept = np.concatenate([kept, points[:1]])
        apart = abs(points - points[0]) > closeness * (abs(points[0]) + floor)
        points = points[apart.any(axis=1)]
    return kept
