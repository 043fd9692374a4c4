"""A method that the user named does only what was asked. Its end is judged like any other."""

from dataclasses import replace

import numpy as np

from .confirm import confirm
from .corners import onto_corners
from .finding import Finding, Verdict
from .fixed_rate import FixedRate
from .judge import judge, judge_at_tolerance
from .leg import Leg, plain_finding, run_leg
from .loop import Limits, Method, Stop, descend
from .objective import Array, Objective, Order
from .path import Path, Trace
from .sprint import Stepper, sprint
from .task import Task


def run_named(
    task: Task,
    starts: Array,
    method: Method,
    limits: Limits,
    stepper: Stepper | None = None,
    stand_in: Objective | None = None,
    groups: Array | None = None,
) -> list[Leg]:
    """A leg for each start, not yet judged. A stand-in is descended in place of the objective."""
    if task.constraints is not None:
        return [run_leg(task, start, method, limits) for start in starts]
    trace, resume = Trace(), None
    if stepper is not None and isinstance(method, FixedRate) and limits.callback is None:
        starts, resume = sprint(task.objective, starts, method, stepper, task.box, limits, trace)
    run = descend(
        stand_in or task.objective, starts, method, task.box, limits, groups, trace, resume
    )
    legs = [Leg.of(task, run, trace, member) for member in range(len(starts))]
    return legs if stand_in is None else [_ended_on(task.objective, leg) for leg in legs]


def _ended_on(objective: Objective, leg: Leg) -> Leg:
    end = objective(leg.point[None], Order.GRADIENT)
    path = Path(*(part.copy() for part in leg.path))
    path.costs[-1], path.gradients[-1] = end.cost[0], end.gradient[0]
    return replace(leg, path=path, end=end)


def judged(task: Task, leg: Leg, method: Method) -> Leg:
    finding = plain_finding(leg) or _finding(task, leg)
    if finding.verdict is Verdict.STALLED and leg.stop is Stop.STEP_LIMIT and not finding.detail:
        overshoots = isinstance(method, FixedRate) and _overshoots(leg, method)
        finding = replace(finding, verdict=Verdict.DIVERGED if overshoots else Verdict.STEP_LIMIT)
    return leg.found(finding)


def _finding(task: Task, leg: Leg) -> Finding:
    if leg.stop is Stop.TOLERANCE:
        return judge_at_tolerance(leg.judged, leg.point, leg.reach)
    if (
        leg.judged.is_fit
        and confirm(task, task.objective(leg.point[None], Order.GAUSS_NEWTON)).sure[0]
    ):
        return Finding(Verdict.OPTIMUM)
    finding = judge(leg.judged, leg.point, leg.reach, thorough=not task.cornered)
    if finding.verdict is Verdict.STALLED and task.cornered:
        # On a corner the gradient proves nothing, so see whether there is anywhere lower to go.
        onward = onto_corners(task, leg, Limits(leg.steps + 5000))
        margin = 1e-12 * abs(leg.path.costs[0] - leg.cost) + 64 * leg.end.noise[0]
        if onward.cost >= leg.cost - margin:
            return onward.finding
    return finding


def _overshoots(leg: Leg, method: FixedRate) -> bool:
    """Whether a rate that has not blown up is still too large: it swings and gets nowhere."""
    costs = leg.path.costs[-40:]
    if method.rule.adaptive or method.batches or len(costs) < 4:
        return False
    moves = np.diff(leg.path.points[-4:], axis=0)
    swings = (np.vecdot(moves[1:], moves[:-1]) < 0).any()
    half = len(costs) // 2
    return bool(swings and costs[half:].max() >= costs[:half].max() - 1e-9 * np.ptp(leg.path.costs))
