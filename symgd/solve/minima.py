"""The distinct minima among the ends of a search."""

import numpy as np

from .constraints import FEASIBLE, descend_within
from .leg import Leg
from .loop import Limits, descend
from .objective import Array, Box, Local, Order
from .search import DEAREST_FEASIBLE, Pool
from .task import Task

_MOST = 50


def minima_of(task: Task, pool: Pool, best: Leg) -> list[tuple[Array, float]]:
    """Points and costs, lowest first. All but the best are confirmed only by a quick look."""
    found = best.point[None][: int(best.finding.verdict.success)]
    if pool.met and not task.dear and len(best.point) <= 100:
        met = [(pool.points[0], pool.costs[0])] if task.is_fit else pool.met
        ends, costs = map(np.concatenate, zip(*met, strict=True))
        ends = ends[np.argsort(costs)][: (costs < DEAREST_FEASIBLE).sum()]
        others = _confirmed(task, _distinct(ends, 1e-3, 2 * _MOST)) if len(ends) else ends
        found = _distinct(np.concatenate([found, others]), 1e-4, _MOST)
    if len(found) == best.finding.verdict.success:
        return [(point, best.cost) for point in found]
    return list(zip(found, task.objective(found, Order.COST).cost.tolist(), strict=True))


def _confirmed(task: Task, ends: Array) -> Array:
    if task.constraints is None:
        here = descend(task.objective, ends, task.method, task.box, Limits(30)).end
    else:
        within = descend_within(
            task.objective, task.constraints, ends, task.method, task.box, Limits(150)
        )
        here = within.run.end[within.violation < FEASIBLE]
    size = np.maximum(abs(here.point), 1e-3 * np.median(abs(ends), axis=0))
    closely = 1e-5 * task.box.size(size)
    pinned = _pinned(here, task.box, closely)
    here = here[pinned if task.constraints else pinned & ~_falls_beside(task, here, 30 * closely)]
    return here.point[np.argsort(here.cost)]


def _pinned(here: Local, box: Box, within: Array) -> Array:
    """Which points have a positive curvature that places their minimum this closely."""
    gradient = box.downhill(here)
    scale = np.where(gradient == here.gradient, np.sqrt(abs(here.curvature.diagonal())), np.inf)
    values, vectors = here.curvature.spectrum(np.where(scale > 0, scale, 1.0))
    slopes = np.einsum("bij,bi->bj", vectors, gradient / scale)
    step = np.einsum("bij,bj->bi", vectors, slopes / values)
    distance = np.maximum(abs(step), np.sqrt(here.noise[:, None])) / scale
    return (values[:, 0] > 1e-10) & (distance <= within).all(axis=1)


def _falls_beside(task: Task, here: Local, distance: Array) -> Array:
    """Next to an inflection the curvature is positive, but the cost falls beyond it."""
    count, size = distance.shape
    steps = distance[:, None] * np.concatenate([np.eye(size), -np.eye(size)])
    points = task.box.clip(here.point[:, None] + steps).reshape(-1, size)
    costs = task.objective(points, Order.COST).cost.reshape(count, -1)
    return (costs < (here.cost - 64 * here.noise)[:, None]).sum(axis=1) > 0


def _distinct(points: Array, closeness: float, most: int) -> Array:
    kept = points[:0]
    floor = 1e-3 * np.median(abs(points), axis=0) + 1e-6 if len(points) else 0
    while len(points) and len(kept) < most:
        kept = np.concatenate([kept, points[:1]])
        apart = abs(points - points[0]) > closeness * (abs(points[0]) + floor)
        points = points[apart.any(axis=1)]
    return kept
