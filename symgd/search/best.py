"""The default method: solve from the start, and search when there is none or it leads nowhere."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..diagnose.solution import Solution
from ..diagnose.verdict import Cause, Verdict
from ..driver.driver import solve_local
from ..proof.certificate import Certificate
from ..solve.loop import Limits
from ..solve.nlp import NLP
from ..solve.objective import Order
from ..solve.tolerances import CLEAR, RESOLVED, ROUGH_COST, SIGNIFICANT
from .functions import descend_batch
from .given_starts import within_budget
from .minima import with_first_as_answer
from .multistart import Pool

_FINALISTS = 4


@dataclass(frozen=True)
class Outcome:
    solution: Solution
    descents: int = 0  # how many starts a search descended from
    abandoned: Solution | None = None  # the run from the user's start, if a search did better
    minima: list[tuple[Floats, float]] = field(default_factory=list)
    certificate: Certificate | None = None  # None until it is asked for
    is_search_spared: bool = False  # by a proof, so that the other minima are yet to be listed


def solve(
    nlp: NLP,
    start: Floats,
    explore: Callable[[], Pool] | None,
    limits: Limits,
    given: bool = True,
    is_poor: Callable[[Floats, float], bool] = lambda *_: False,
) -> Outcome:
    """From a start that was `given`, the search is a last resort. So it is for a convex problem."""
    from_start, first = partial(solve_local, start=start, limits=limits), None
    if given or (nlp.convex and not nlp.fit):
        is_only_way = explore is None or limits.is_users
        first = from_start(nlp) if is_only_way else within_budget(nlp, from_start)
    is_doubted = first and explore and first.verdict.success and is_poor(first.point, first.cost)
    if first and not is_doubted and (explore is None or _is_final(nlp, first, limits)):
        if given or not first.verdict.success:
            return Outcome(first)
        return Outcome(first, minima=[(first.point, first.cost)])
    assert explore is not None
    if limits.journal is not None:
        limits.journal.parts = []
    pool = explore()
    best = _best_of(nlp, pool, limits)
    # A search that stalls beyond an unbounded run has only got further out.
    only_further = first and (first.verdict, best.verdict) == (Verdict.UNBOUNDED, Verdict.STALLED)
    if first and (only_further or not best.beats(first)):
        return Outcome(first, pool.descents)
    best, minima = with_first_as_answer(nlp, pool, best, limits)
    if first and given and np.isfinite(first.cost):
        best = replace(best, path=first.path.then(best.path))
    return Outcome(best, pool.descents, first if given else None, minima)


def _is_final(nlp: NLP, run: Solution, limits: Limits) -> bool:
    match run.verdict:
        case Verdict.OPTIMUM:
            return True
        # Where it is cheap, see whether two terms have only merged by mistake.
        case Verdict.NOT_UNIQUE if nlp.expensive or nlp.constraints:
            return True
        case Verdict.NOT_UNIQUE if nlp.inexact and nlp.by_gauss_newton:
            return _is_redundant(nlp, run)
        case Verdict.STEP_LIMIT if limits.is_users or run.cause is Cause.INTERRUPTED:
            return True
        case Verdict.STALLED if not nlp.fit:
            return False
        # The slope of abs(x - 1e50) seems to have faded at 1, and (x - 1e50)^2 leads very far out.
        case Verdict.UNBOUNDED if not nlp.fit and nlp.constraints is None and run.cost >= 0:
            return False
    return nlp.convex and run.cause is not Cause.UNDEFINED


def _is_redundant(nlp: NLP, run: Solution) -> bool:
    """Whether as many directions are flat at some other point, so that the formula is the cause."""
    size = nlp.box.size(run.typical_scale)
    other = run.point + size * np.linspace(0.1, 0.3, len(size))
    both = nlp.objective(nlp.box.clip(np.array([run.point, other])), Order.GAUSS_NEWTON)
    if not np.isfinite(both.cost).all():
        return False
    curvatures = both.curvature.spectrum(np.tile(1 / size, (2, 1)))[0]
    ranks = (curvatures > both.noise[0]).sum(axis=1)
    return bool(ranks[1] <= ranks[0] < len(size))


def _best_of(nlp: NLP, pool: Pool, limits: Limits) -> Solution:
    count = max(1, int(np.isfinite(pool.costs[0]).sum()))
    points, starts, costs = pool.points[0, :count], pool.starts[0, :count], pool.costs[0, :count]
    if nlp.sample is not None:  # the finalists are judged on the sample, and one on all rows
        ranked = Pool(points[None], points[None], costs[None], canonical=pool.canonical)
        quiet = replace(limits, callback=None)
        winner = points[0] if nlp.convex else _best_of(nlp.sample, ranked, quiet).point
        return solve_local(nlp, winner, limits, warm=not nlp.convex)
    if nlp.fit and count > 1:  # the search saw few rows, and cut slow descents short
        points, costs = descend_batch(nlp, points, None, 150, warm=True)
        costs = np.nan_to_num(costs, nan=np.inf)
        tied = costs.min() + ROUGH_COST * abs(costs.min())
        if nlp.inexact:
            tied += SIGNIFICANT * nlp.objective(points[[costs.argmin()]], nlp.method.order).noise[0]
        order = np.argsort(np.maximum(costs, tied), kind="stable")
        points = starts = pool.canonical(points[order])
        costs = costs[order]
    # From where the search began, so that the history shows the whole way down.
    best = solve_local(nlp, starts[0], limits, warm=bool(nlp.fit and not nlp.convex))
    tried = {starts[0].tobytes()}
    for point, cost in zip(points[:_FINALISTS], costs, strict=False):
        promising = cost < best.cost - 10 * (ROUGH_COST * abs(cost) + CLEAR * best.end.noise[0])
        # A search stops short of a kink, so the cost of a point elsewhere says little.
        elsewhere = abs(point - best.point).max() > RESOLVED * abs(best.point).max()
        sure = best.verdict is Verdict.OPTIMUM and not (best.cause is Cause.KINK and elsewhere)
        sure |= best.verdict is Verdict.NOT_UNIQUE and not nlp.fit and nlp.constraints is not None
        if best.cause is Cause.INTERRUPTED:
            break
        if (promising or not (sure or nlp.convex)) and point.tobytes() not in tried:
            tried.add(point.tobytes())
            other = solve_local(nlp, point, limits, warm=True)
            best = other if other.beats(best) else best
    return best
