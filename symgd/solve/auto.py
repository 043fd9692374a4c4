"""The default method: settle from the start, and search when there is none or it leads nowhere."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from .confirm import polish
from .constraints import descend_within
from .finding import OPTIMUM, Verdict
from .landscapes import descend_batch
from .leg import Leg
from .loop import Limits, Run, Stop, descend
from .objective import Array, Box, Local, Order
from .path import Path, Trace
from .search import Pool
from .settle import settle
from .task import Task

Explore = Callable[[], Pool]
Search = Literal["local", "global"] | None
_MOST_MINIMA = 50
_BATCH_STEPS = 60


@dataclass(frozen=True)
class Outcome:
    leg: Leg
    descents: int = 0  # how many starts a search descended from
    abandoned: Leg | None = None  # the run from the user's start, if a search did better
    minima: list[tuple[Array, float]] = field(default_factory=list)


def solve(task: Task, start: Array, search: Search, explore: Explore, limits: Limits) -> Outcome:
    """With `search` unset, the run from `start` is followed by a search only if it fails."""
    first = None
    if search != "global":
        first = settle(task, start, limits)
        verdict = first.finding.verdict
        # A fit that is not unique has often merged two terms that should differ.
        sure = verdict is Verdict.OPTIMUM or (task.convex and first.stop is not Stop.UNDEFINED)
        sure |= verdict is Verdict.NOT_UNIQUE and task.dear
        if (
            sure
            or search == "local"
            or first.stop is Stop.ASKED
            or verdict is Verdict.STEP_LIMIT
            and limits.is_users
        ):
            return Outcome(first)
    pool = explore()
    leg = _best_of(task, pool, limits)
    if first is None:
        return Outcome(leg, pool.descents, minima=_minima(task, pool, leg))
    if not leg.beats(first):
        return Outcome(first, pool.descents)
    moved = leg.after(first) if np.isfinite(first.cost) else leg
    return Outcome(moved, pool.descents, first, _minima(task, pool, leg))


def _best_of(task: Task, pool: Pool, limits: Limits) -> Leg:
    count = max(1, int(np.isfinite(pool.costs[0]).sum()))
    points, starts, costs = pool.points[0, :count], pool.starts[0, :count], pool.costs[0, :count]
    if task.is_fit and count > 1:  # the search saw few rows, and cut slow descents short
        points, costs = descend_batch(task.sample or task, points, None, 150)
        costs = np.nan_to_num(costs, nan=np.inf)
        order = np.argsort(
            np.where(costs <= costs.min() + 1e-8 * abs(costs.min()), -np.inf, costs), kind="stable"
        )
        points, starts, costs = points[order], starts[order], costs[order]
    # From where the search began, so that the history shows the whole way down.
    best = settle(task, starts[0], limits)
    for point, cost in list(zip(points, costs, strict=True))[:4]:
        promising = (
            cost < best.cost - 1e-7 * abs(cost) - 1e4 * best.end.noise[0] and task.sample is None
        )
        sure = best.finding.verdict is Verdict.OPTIMUM and best.finding.detail != "corner"
        if (promising or not (sure or task.convex)) and (leg := settle(task, point, limits)).beats(
            best
        ):
            best = leg
    return best


def _minima(task: Task, pool: Pool, best: Leg) -> list[tuple[Array, float]]:
    """The distinct points, lowest first, at which the curvature confirms a minimum."""
    found = [(best.point, best.cost)] if best.finding.verdict.success else []
    if task.dear or len(best.point) > 100 or not pool.met:
        return found
    ends, costs = (
        (pool.points[0], pool.costs[0])
        if task.is_fit
        else map(np.concatenate, zip(*pool.met, strict=True))
    )
    ends = _distinct(ends[np.argsort(costs)][: int((costs < 1e200).sum())], 1e-3, 2 * _MOST_MINIMA)
    if not len(ends):
        return found
    if task.constraints is None:
        here, sound = descend(task.objective, ends, task.method, task.box, Limits(30)).end, True
    else:
        within = descend_within(
            task.objective, task.constraints, ends, task.method, task.box, Limits(150)
        )
        here, sound = within.run.end, within.violation < 1e-10
    gradient = task.box.downhill(here)
    scale = np.where(gradient == here.gradient, np.sqrt(abs(here.curvature.diagonal())), np.inf)
    values, vectors = here.curvature.spectrum(np.where(scale > 0, scale, 1.0))
    step = (
        np.einsum(
            "bij,bj->bi", vectors, np.einsum("bij,bi->bj", vectors, gradient / scale) / values
        )
        / scale
    )
    blur = np.sqrt(here.noise[:, None]) / scale
    size = np.maximum(abs(here.point), 1e-3 * np.median(abs(ends), axis=0))
    sound &= (values[:, 0] > 1e-10) & (
        np.maximum(abs(step), blur) <= 1e-5 * size + 1e-9 * task.box.size(size)
    ).all(axis=1)
    points = here.point[sound]
    if len(points):
        points = points[np.argsort(here.cost[sound])]
        points = _distinct(
            np.concatenate([[point for point, _ in found], points]) if found else points,
            1e-5,
            _MOST_MINIMA,
        )
        found = list(zip(points, task.objective(points, Order.COST).cost.tolist(), strict=True))
    return found


def _distinct(points: Array, closeness: float, most: int) -> Array:
    kept = points[:0]
    spread = np.median(abs(points), axis=0) + 1e-3 if len(points) else 0
    while len(points) and len(kept) < most:
        kept = np.concatenate([kept, points[:1]])
        points = points[
            (abs(points - points[0]) > closeness * (abs(points[0]) + 1e-3 * spread)).any(axis=1)
        ]
    return kept


@dataclass
class Batch:
    """Many fits that ran together, and the outcomes of those that then needed their own care."""

    box: Box
    run: Run
    trace: Trace
    polish: list[Local]  # the last is where each group ended, unless it is apart
    apart: dict[int, Outcome]

    def outcome(self, group: int) -> Outcome:
        leg = Leg.of(Task(None, self.box), self.run, self.trace, group)  # type: ignore[arg-type]
        path = leg.path.then(Path.along(self.polish, group))
        return Outcome(replace(leg, path=path, end=self.polish[-1][[group]], finding=OPTIMUM))


def solve_groups(
    task: Task, starts: Array, alone: Callable[[int], Outcome], limits: Limits
) -> Batch:
    """One fit per group, as one batch. `alone` takes each group that is not plainly done."""
    groups, trace = np.arange(len(starts)), Trace()
    together = (
        task.constraints is None and limits.tol is None and limits.max_steps > _BATCH_STEPS + 10
    )
    batched = Limits(_BATCH_STEPS * together)
    run = descend(
        task.objective,
        starts,
        task.approach,
        task.box,
        batched,
        groups,
        trace,
    )
    sure, points = polish(task, run.end, groups)
    return Batch(
        task.box,
        run,
        trace,
        points,
        {group: alone(group) for group in groups[~(sure & together)].tolist()},
    )
