"""The default method from one start: solve, diagnose, and recover until the verdict stands."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..diagnose.diagnosis import conclude
from ..diagnose.solution import Solution, is_lower
from ..diagnose.verdict import Cause, Diagnosis, indices
from ..predictors.effort import EFFORT
from ..solve.local import run_local
from ..solve.loop import Limits, Stop
from ..solve.methods import NEWTON
from ..solve.nlp import NLP
from ..solve.tolerances import HALF_DIGITS, NEGLIGIBLE, RESOLVED, RUNAWAY
from .attempt import attempt, iteration_budget
from .edges import by_way_of_barrier, confirm_attained, follow_edges
from .restoration import confirm_feasibility, restore_feasibility
from .sampling import by_way_of_sample, was_misled
from .smoothing import smooth_kinks

# Each gives a new solution, or None where it does not apply.
Recovery = Callable[[NLP, Solution, Limits], Solution | None]

_MOST_RECOVERIES = 10
_MOST_ON_MANY_ROWS = 3  # where each takes many passes over them
_MOST_EFFORT = 600_000  # right sides of differential equations, after which no recovery begins


def go_on(nlp: NLP, last: Solution, limits: Limits) -> Solution | None:
    """From a better point that the diagnosis met, or from where the run's budget ran out."""
    start = last.diagnosis.better
    if start is None and last.cause is Cause.NOT_STATIONARY and last.stop is Stop.STEP_LIMIT:
        start = last.point
    return None if start is None else attempt(nlp, start, limits, last, warm=True)


def use_exact_hessian(nlp: NLP, last: Solution, limits: Limits) -> Solution | None:
    """Large residuals defeat Gauss-Newton."""
    if not nlp.by_gauss_newton or nlp.quadratic or nlp.nonsmooth or last.stop is Stop.STEP_LIMIT:
        return None
    return attempt(nlp, last.point, limits, last, replace(NEWTON, use_negative_curvature=True))


def confirm_bounded(nlp: NLP, last: Solution, limits: Limits) -> Solution | None:
    """Far enough out, a valley is narrower than the floats resolve, and no profile can follow it.

    Doubling the point makes no rounding error, so it stays in the valley, or close beside it.
    """
    far = abs(last.point) * HALF_DIGITS > nlp.box.size(last.path.points[0]).clip(max=RUNAWAY)
    if nlp.fit or not far.any():
        return None
    runaway, noise = Diagnosis(Cause.RUNAWAY, indices(far)), NEGLIGIBLE * last.end.noise[0]
    plunged = nlp.constraints is None and last.cost < -abs(last.path.costs[0])
    if plunged and noise > RESOLVED * abs(last.cost):  # it only stopped for the rounding
        return replace(last, diagnosis=runaway)
    start, budget = np.where(far, 2 * last.point, last.point), iteration_budget(nlp, limits, last)
    further = run_local(nlp, start, nlp.method, budget, last, warm=True)
    lower = further.feasible and last.cost - further.cost > RESOLVED * abs(last.cost) + noise
    return Solution.of_run(further, runaway) if lower else None


RECOVERIES: dict[Cause, tuple[Recovery, ...]] = {
    Cause.NOT_STATIONARY: (use_exact_hessian, follow_edges, smooth_kinks, go_on),
    Cause.VIOLATION: (restore_feasibility, smooth_kinks),
    Cause.SADDLE: (follow_edges, go_on),
    Cause.PLATEAU: (go_on,),
    Cause.ROUNDING: (go_on,),
    Cause.ASYMPTOTE: (go_on,),
    Cause.RUNAWAY: (go_on, confirm_feasibility),
    Cause.KINK: (confirm_attained,),
    Cause.EDGE: (confirm_bounded, confirm_attained),
    Cause.DEGENERATE: (confirm_bounded, follow_edges),
    Cause.FLAT: (confirm_feasibility, confirm_bounded, follow_edges),
}


def solve_local(nlp: NLP, start: Floats, limits: Limits, warm: bool = False) -> Solution:
    """`warm` says that the start is near a constrained optimum."""
    effort_limit = EFFORT.spent + _MOST_EFFORT
    sampled = by_way_of_sample(nlp, start, limits)
    if isinstance(sampled, Solution):
        return sampled
    last = by_way_of_barrier(nlp, start, limits) or attempt(
        nlp, sampled.point if sampled else start, limits, sampled, warm=warm
    )
    if sampled and was_misled(nlp, sampled, last):
        return solve_local(replace(nlp, sample=None), start, limits, warm)
    tried: dict[Recovery, Solution] = {}
    used: list[str] = []
    most = _MOST_ON_MANY_ROWS if nlp.sample else _MOST_RECOVERIES
    # A success is always put to its checks, however many recoveries it took.
    while len(used) < most + last.verdict.success and last.steps < limits.max_steps:
        if EFFORT.spent > effort_limit and not last.verdict.success:
            break
        for recover in RECOVERIES.get(last.cause, ()):
            if recover in tried and not _has_moved_on(last, tried[recover]):
                continue
            tried[recover] = last
            if (recovered := recover(nlp, last, limits)) is not None:
                last, used = recovered, [*used, recover.__name__]
                break
        else:
            break
    diagnosis = conclude(nlp, last, last.diagnosis, last.steps >= limits.max_steps)
    return replace(last, diagnosis=diagnosis, recoveries=tuple(used))


def _has_moved_on(last: Solution, earlier: Solution) -> bool:
    """A recovery runs again only after progress, or for another cause."""
    further = abs(last.point).max() > RUNAWAY * abs(earlier.point).max()
    return last.cause is not earlier.cause or is_lower(last, earlier) or bool(further)
