"""The default method: settle from the start, and search when there is none or it leads nowhere."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .finding import Verdict
from .finishing import without_dust
from .landscapes import descend_batch
from .leg import Leg
from .loop import Limits, Stop
from .minima import minima_of
from .objective import Array
from .search import Pool
from .settle import settle
from .task import Task

_FINALISTS = 4


@dataclass(frozen=True)
class Outcome:
    leg: Leg
    descents: int = 0  # how many starts a search descended from
    abandoned: Leg | None = None  # the run from the user's start, if a search did better
    minima: list[tuple[Array, float]] = field(default_factory=list)


def solve(
    task: Task, start: Array | None, explore: Callable[[], Pool] | None, limits: Limits
) -> Outcome:
    """At least one of `start` and `explore` is given. With both, the search is a last resort."""
    first = None if start is None else settle(task, start, limits)
    if first and (explore is None or _is_final(task, first, limits)):
        return Outcome(first)
    assert explore is not None
    pool = explore()
    leg = _best_of(task, pool, limits)
    if first and not leg.beats(first):
        return Outcome(first, pool.descents)
    if (
        first
        and first.finding.verdict is Verdict.UNBOUNDED
        and leg.finding.verdict is Verdict.STALLED
    ):
        return Outcome(first, pool.descents)  # the search only got further out
    whole = leg.after(first) if first and np.isfinite(first.cost) else leg
    return Outcome(whole, pool.descents, first, minima_of(task, pool, leg))


def _is_final(task: Task, leg: Leg, limits: Limits) -> bool:
    match leg.finding.verdict:
        case Verdict.OPTIMUM:
            return True
        # Where it is cheap, see whether two terms have only merged by mistake.
        case Verdict.NOT_UNIQUE if task.dear or task.constraints:
            return True
        case Verdict.STEP_LIMIT if limits.is_users or leg.stop is Stop.ASKED:
            return True
    return task.convex and leg.stop is not Stop.UNDEFINED


def _best_of(task: Task, pool: Pool, limits: Limits) -> Leg:
    count = max(1, int(np.isfinite(pool.costs[0]).sum()))
    points, starts, costs = pool.points[0, :count], pool.starts[0, :count], pool.costs[0, :count]
    if task.sample is not None:  # the finalists are judged on the sample, and one on all rows
        ranked = Pool(points[None], points[None], costs[None])
        quiet = replace(limits, callback=None)
        winner = points[0] if task.convex else _best_of(task.sample, ranked, quiet).point
        return settle(task, without_dust(task.sample, winner[None])[0], limits)
    if task.is_fit and count > 1:  # the search saw few rows, and cut slow descents short
        points, costs = descend_batch(task, points, None, 150)
        costs = np.nan_to_num(costs, nan=np.inf)
        order = np.argsort(np.maximum(costs, costs.min() + 1e-8 * abs(costs.min())), kind="stable")
        points, starts, costs = points[order], points[order], costs[order]
    finalists = list(zip(points[:_FINALISTS], costs, strict=False))
    if task.constraints:
        points, starts = without_dust(task, points[:2]), without_dust(task, starts[:1])
        # The best also runs as it was found, in case a value that mattered was swept away.
        finalists = [*zip(points, costs, strict=False), *finalists[:1]]
    # From where the search began, so that the history shows the whole way down.
    # A wild start, though, would give the constraints a false scale.
    wild = task.constraints and (abs(starts[0]) > 1e3 * np.maximum(abs(points[0]), 1.0)).any()
    best = settle(task, points[0] if wild else starts[0], limits)
    tried = {best.path.points[0].tobytes()}
    for point, cost in finalists:
        margin = 1e-7 * abs(cost) + 1e4 * best.end.noise[0]
        promising = cost < best.cost - margin
        sure = best.finding.verdict is Verdict.OPTIMUM and best.finding.detail != "corner"
        if (promising or not (sure or task.convex)) and point.tobytes() not in tried:
            tried.add(point.tobytes())
            leg = settle(task, point, limits)
            best = leg if leg.beats(best) else best
    return best
