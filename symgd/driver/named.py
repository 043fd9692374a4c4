"""A method that the user named does only what was asked. Its end is judged like any other."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Indices
from ..diagnose.diagnosis import judge, judge_at_tolerance
from ..diagnose.verdict import Diagnosis, Verdict
from ..solve.local import LocalRun, plain_finding, run_local
from ..solve.loop import Limits, Method, Stop, descend
from ..solve.methods.fixed_rate import FixedRate
from ..solve.methods.fused import Stepper, run_fused_steps
from ..solve.nlp import NLP
from ..solve.objective import Objective, Order
from ..solve.optimality import confirm
from ..solve.path import Path, Trace
from .smoothing import onto_corners


def run_named(
    nlp: NLP,
    starts: Floats,
    method: Method,
    limits: Limits,
    stepper: Stepper | None = None,
    stand_in: Objective | None = None,
    groups: Indices | None = None,
) -> list[LocalRun]:
    """A local for each start, not yet judged. A stand-in is descended in place of the objective."""
    if nlp.constraints is not None:
        return [run_local(nlp, start, method, limits) for start in starts]
    trace, resume = Trace(), None
    if stepper is not None and isinstance(method, FixedRate) and limits.callback is None:
        starts, resume = run_fused_steps(
            nlp.objective, starts, method, stepper, nlp.box, limits, trace
        )
    run = descend(stand_in or nlp.objective, starts, method, nlp.box, limits, groups, trace, resume)
    legs = [LocalRun.of(nlp, run, trace, member) for member in range(len(starts))]
    return legs if stand_in is None else [_ended_on(nlp.objective, local) for local in legs]


def _ended_on(objective: Objective, local: LocalRun) -> LocalRun:
    end = objective(local.point[None], Order.GRADIENT)
    path = Path(*(part.copy() for part in local.path))
    path.costs[-1], path.gradients[-1] = end.cost[0], end.gradient[0]
    return replace(local, path=path, end=end)


def judged(nlp: NLP, local: LocalRun, method: Method) -> LocalRun:
    diagnosis = plain_finding(local) or _finding(nlp, local)
    if (
        diagnosis.verdict is Verdict.STALLED
        and local.stop is Stop.STEP_LIMIT
        and not diagnosis.detail
    ):
        overshoots = isinstance(method, FixedRate) and _overshoots(local, method)
        diagnosis = replace(
            diagnosis, verdict=Verdict.DIVERGED if overshoots else Verdict.STEP_LIMIT
        )
    return local.found(diagnosis)


def _finding(nlp: NLP, local: LocalRun) -> Diagnosis:
    if local.stop is Stop.TOLERANCE:
        return judge_at_tolerance(local.judged, local.point, local.reach)
    if (
        local.judged.is_fit
        and confirm(nlp, nlp.objective(local.point[None], Order.GAUSS_NEWTON)).sure[0]
    ):
        return Diagnosis(Verdict.OPTIMUM)
    diagnosis = judge(local.judged, local.point, local.reach, thorough=not nlp.cornered)
    if diagnosis.verdict is Verdict.STALLED and nlp.cornered:
        # On a corner the gradient proves nothing, so see whether there is anywhere lower to go.
        onward = onto_corners(nlp, local, Limits(local.steps + 5000))
        margin = 1e-12 * abs(local.path.costs[0] - local.cost) + 64 * local.end.noise[0]
        if onward.cost >= local.cost - margin:
            return onward.diagnosis
    return diagnosis


def _overshoots(local: LocalRun, method: FixedRate) -> bool:
    """Whether a rate that has not blown up is still too large: it swings and gets nowhere."""
    costs = local.path.costs[-40:]
    if method.rule.adaptive or method.batches or len(costs) < 4:
        return False
    moves = np.diff(local.path.points[-4:], axis=0)
    swings = (np.vecdot(moves[1:], moves[:-1]) < 0).any()
    half = len(costs) // 2
    return bool(
        swings and costs[half:].max() >= costs[:half].max() - 1e-9 * np.ptp(local.path.costs)
    )
