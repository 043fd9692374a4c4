"""The distinct minima among the ends of a search."""

import numpy as np

from ..arrays import Floats
from ..solve.constraints import FEASIBLE, descend_within
from ..solve.local import LocalRun
from ..solve.loop import Limits, descend
from ..solve.nlp import NLP
from ..solve.objective import Box, Evaluation, Order
from .multistart import DEAREST_FEASIBLE, Pool

_MOST = 50


def minima_of(nlp: NLP, pool: Pool, best: LocalRun) -> list[tuple[Floats, float]]:
    """Points and costs, lowest first. All but the best are confirmed only by a quick look."""
    found = best.point[None][: int(best.diagnosis.verdict.success)]
    if pool.met and not nlp.expensive and len(best.point) <= 100:
        met = [(pool.points[0], pool.costs[0])] if nlp.is_fit else pool.met
        ends, costs = map(np.concatenate, zip(*met, strict=True))
        ends = ends[np.argsort(costs)][: (costs < DEAREST_FEASIBLE).sum()]
        others = _confirmed(nlp, _distinct(ends, 1e-3, 2 * _MOST)) if len(ends) else ends
        found = _distinct(np.concatenate([found, others]), 1e-4, _MOST)
    if len(found) == best.diagnosis.verdict.success:
        return [(point, best.cost) for point in found]
    return list(zip(found, nlp.objective(found, Order.COST).cost.tolist(), strict=True))


def _confirmed(nlp: NLP, ends: Floats) -> Floats:
    if nlp.constraints is None:
        here = descend(nlp.objective, ends, nlp.method, nlp.box, Limits(30)).end
    else:
        within = descend_within(
            nlp.objective, nlp.constraints, ends, nlp.method, nlp.box, Limits(150)
        )
        here = within.run.end[within.violation < FEASIBLE]
    size = np.maximum(abs(here.point), 1e-3 * np.median(abs(ends), axis=0))
    closely = 1e-5 * nlp.box.size(size)
    pinned = _pinned(here, nlp.box, closely)
    here = here[pinned if nlp.constraints else pinned & ~_falls_beside(nlp, here, 30 * closely)]
    return here.point[np.argsort(here.cost)]


def _pinned(here: Evaluation, box: Box, within: Floats) -> Floats:
    """Which points have a positive curvature that places their minimum this closely."""
    gradient = box.projected_gradient(here)
    scale = np.where(gradient == here.gradient, np.sqrt(abs(here.curvature.diagonal())), np.inf)
    values, vectors = here.curvature.spectrum(np.where(scale > 0, scale, 1.0))
    slopes = np.einsum("bij,bi->bj", vectors, gradient / scale)
    step = np.einsum("bij,bj->bi", vectors, slopes / values)
    distance = np.maximum(abs(step), np.sqrt(here.noise[:, None])) / scale
    return (values[:, 0] > 1e-10) & (distance <= within).all(axis=1)


def _falls_beside(nlp: NLP, here: Evaluation, distance: Floats) -> Floats:
    """Next to an inflection the curvature is positive, but the cost falls beyond it."""
    count, size = distance.shape
    steps = distance[:, None] * np.concatenate([np.eye(size), -np.eye(size)])
    points = nlp.box.clip(here.point[:, None] + steps).reshape(-1, size)
    costs = nlp.objective(points, Order.COST).cost.reshape(count, -1)
    return (costs < (here.cost - 64 * here.noise)[:, None]).sum(axis=1) > 0


def _distinct(points: Floats, closeness: float, most: int) -> Floats:
    kept = points[:0]
    floor = 1e-3 * np.median(abs(points), axis=0) + 1e-6 if len(points) else 0
    while len(points) and len(kept) < most:
        kept = np.concatenate([kept, points[:1]])
        apart = abs(points - points[0]) > closeness * (abs(points[0]) + floor)
        points = points[apart.any(axis=1)]
    return kept
