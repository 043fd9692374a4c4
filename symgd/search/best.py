"""The default method: settle from the start, and search when there is none or it leads nowhere."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats
from ..diagnose.verdict import Verdict
from ..driver.driver import settle
from ..solve.local import LocalRun
from ..solve.loop import Limits, Stop
from ..solve.nlp import NLP
from ..solve.refine import without_dust
from .functions import descend_batch
from .minima import minima_of
from .multistart import Pool

_FINALISTS = 4


@dataclass(frozen=True)
class Outcome:
    local: LocalRun
    descents: int = 0  # how many starts a search descended from
    abandoned: LocalRun | None = None  # the run from the user's start, if a search did better
    minima: list[tuple[Floats, float]] = field(default_factory=list)


def solve(
    nlp: NLP, start: Floats | None, explore: Callable[[], Pool] | None, limits: Limits
) -> Outcome:
    """At least one of `start` and `explore` is given. With both, the search is a last resort."""
    first = None if start is None else settle(nlp, start, limits)
    if first and (explore is None or _is_final(nlp, first, limits)):
        return Outcome(first)
    assert explore is not None
    pool = explore()
    local = _best_of(nlp, pool, limits)
    if first and not local.beats(first):
        return Outcome(first, pool.descents)
    if (
        first
        and first.diagnosis.verdict is Verdict.UNBOUNDED
        and local.diagnosis.verdict is Verdict.STALLED
    ):
        return Outcome(first, pool.descents)  # the search only got further out
    whole = local.after(first) if first and np.isfinite(first.cost) else local
    return Outcome(whole, pool.descents, first, minima_of(nlp, pool, local))


def _is_final(nlp: NLP, local: LocalRun, limits: Limits) -> bool:
    match local.diagnosis.verdict:
        case Verdict.OPTIMUM:
            return True
        # Where it is cheap, see whether two terms have only merged by mistake.
        case Verdict.NOT_UNIQUE if nlp.expensive or nlp.constraints:
            return True
        case Verdict.STEP_LIMIT if limits.is_users or local.stop is Stop.ASKED:
            return True
    return nlp.convex and local.stop is not Stop.UNDEFINED


def _best_of(nlp: NLP, pool: Pool, limits: Limits) -> LocalRun:
    count = max(1, int(np.isfinite(pool.costs[0]).sum()))
    points, starts, costs = pool.points[0, :count], pool.starts[0, :count], pool.costs[0, :count]
    if nlp.sample is not None:  # the finalists are judged on the sample, and one on all rows
        ranked = Pool(points[None], points[None], costs[None])
        quiet = replace(limits, callback=None)
        winner = points[0] if nlp.convex else _best_of(nlp.sample, ranked, quiet).point
        return settle(nlp, without_dust(nlp.sample, winner[None])[0], limits)
    if nlp.is_fit and count > 1:  # the search saw few rows, and cut slow descents short
        points, costs = descend_batch(nlp, points, None, 150)
        costs = np.nan_to_num(costs, nan=np.inf)
        order = np.argsort(np.maximum(costs, costs.min() + 1e-8 * abs(costs.min())), kind="stable")
        points, starts, costs = points[order], points[order], costs[order]
    finalists = list(zip(points[:_FINALISTS], costs, strict=False))
    if nlp.constraints:
        points, starts = without_dust(nlp, points[:2]), without_dust(nlp, starts[:1])
        # The best also runs as it was found, in case a value that mattered was swept away.
        finalists = [*zip(points, costs, strict=False), *finalists[:1]]
    # From where the search began, so that the history shows the whole way down.
    # A wild start, though, would give the constraints a false scale.
    wild = nlp.constraints and (abs(starts[0]) > 1e3 * np.maximum(abs(points[0]), 1.0)).any()
    best = settle(nlp, points[0] if wild else starts[0], limits)
    tried = {best.path.points[0].tobytes()}
    for point, cost in finalists:
        margin = 1e-7 * abs(cost) + 1e4 * best.end.noise[0]
        promising = cost < best.cost - margin
        sure = best.diagnosis.verdict is Verdict.OPTIMUM and best.diagnosis.detail != "corner"
        if (promising or not (sure or nlp.convex)) and point.tobytes() not in tried:
            tried.add(point.tobytes())
            local = settle(nlp, point, limits)
            best = local if local.beats(best) else best
    return best
