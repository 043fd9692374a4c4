"""Tell constraints that can be met from those that cannot, by minimising their violation."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..diagnose.diagnosis import diagnose
from ..diagnose.solution import Solution, is_lower
from ..diagnose.verdict import Cause, Diagnosis, indices
from ..solve.constrained.elastic import elastic
from ..solve.constrained.violation import RESTORATION, holding_runaway, least_violation
from ..solve.linalg import LARGE
from ..solve.local import LocalRun, run_batch, run_local
from ..solve.loop import Limits, Method, Stop
from ..solve.nlp import NLP
from ..solve.tolerances import CLEAR, DUST, FAR, HALF_DIGITS, HUGE, RUNAWAY
from .attempt import attempt, iteration_budget
from .smoothing import smooth_kinks

_FINISHING_STEPS = 8  # after the elastic problem, which leaves only the last digits


def restore_feasibility(
    nlp: NLP, last: Solution, limits: Limits, method: Method | None = None
) -> Solution | None:
    held = replace(nlp, box=holding_runaway(nlp.box, last.path.points[0], last.point))
    met = replace(_least_violation(held, last.point, limits, last), box=nlp.box)
    # Far out, scales and rounding mislead, and the edge of the domain may be in the way.
    if not met.feasible and (last.grown(RUNAWAY).any() or not nlp.quadratic):
        again = _least_violation(nlp, _moderate(nlp, last), limits, last)
        met = met if is_lower(met, again) and not met.grown(RUNAWAY).any() else again
    if met.stop is Stop.ASKED or met.steps >= limits.max_steps:
        return Solution.of_run(met, diagnose(nlp, met))
    if not met.feasible:
        return Solution.of_run(met, Diagnosis(Cause.INFEASIBLE))
    # A ray leads away from every feasible point. Otherwise this one must lie far out itself.
    ran_away = last.stop is Stop.RAN_AWAY
    as_far = met.grown(RUNAWAY if ran_away else FAR).any() and met.cost < last.path.costs[0]
    if as_far or (ran_away and nlp.quadratic):
        return Solution.of_run(met, Diagnosis(Cause.RUNAWAY, indices(last.grown(100))))
    if nlp.nonsmooth:  # a kink may be what held it back
        return Solution.of_run(met, Diagnosis(Cause.NOT_STATIONARY))
    again = attempt(nlp, met.point, limits, met, method)
    # Where a constraint has no slope, as x^2 + y^2 <= 0 has, steps only lose the point.
    if not again.feasible and (there := diagnose(nlp, met)).verdict.success:
        return Solution.of_run(met, there)
    return again


def confirm_feasibility(nlp: NLP, last: Solution, limits: Limits) -> Solution | None:
    """Far enough out, rounding hides the gap between x + y <= 1 and x + y >= 2."""
    if nlp.constraints is None or not last.grown(RUNAWAY).any():
        return None
    near = _least_violation(nlp, _moderate(nlp, last), replace(limits, callback=None), None)
    gap = near.end.constraints.violation
    is_real = (HALF_DIGITS * gap > near.end.constraints.noise).any()  # and no unfinished descent
    if not (is_real and (gap <= CLEAR * last.end.constraints.noise).all()):
        return None
    return Solution.of_run(near, Diagnosis(Cause.INFEASIBLE))


def _moderate(nlp: NLP, run: LocalRun) -> Floats:
    start = run.path.points[0]
    return nlp.box.clip(np.where(abs(start) < RUNAWAY, start, np.sign(start)))


def _least_violation(nlp: NLP, start: Floats, limits: Limits, before: LocalRun | None) -> LocalRun:
    """A run that ignores the cost, valued by it afterwards."""
    violation, limits = least_violation(nlp, start), replace(limits, tol=None)
    if len(start) > LARGE and not nlp.nonsmooth:
        relaxed, both = elastic(nlp, start)
        budget = replace(iteration_budget(nlp, limits, before), callback=None)
        start = run_batch(relaxed, both[None], relaxed.method, budget).end.point[0, : len(start)]
        limits = replace(
            limits,
            max_steps=min(limits.max_steps, (before.steps if before else 0) + _FINISHING_STEPS),
        )
    run = run_local(violation, start, RESTORATION, iteration_budget(nlp, limits, before), before)
    while run.stop is Stop.RAN_AWAY and abs(run.point).max() < HUGE:  # log(x) >= 200
        run = run_local(violation, run.point, RESTORATION, iteration_budget(nlp, limits, run), run)
    if violation.nonsmooth and not run.moved_to(nlp, run.point).feasible:
        on_kink = Solution.of_run(run, Diagnosis(Cause.NOT_STATIONARY))
        run = smooth_kinks(violation, on_kink, limits) or run
    # A constraint such as x + y >= 0 is met only when rounding leaves nothing of its terms.
    swept = nlp.box.clip(np.where(abs(run.point) < DUST * run.typical_scale, 0.0, run.point))
    run = LocalRun(run.path.revalued(nlp.objective), run.stop, run.end, nlp.box)
    as_found, at_zero = run.moved_to(nlp, run.point), run.moved_to(nlp, swept)
    helps = at_zero.feasible and not as_found.feasible and np.isfinite(at_zero.cost)
    best = at_zero if helps else as_found
    return replace(best, multipliers=np.zeros_like(best.end.constraints.values))
