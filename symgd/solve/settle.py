"""What `auto` does from one start: descend, judge, and walk on until the verdict stands."""

from dataclasses import replace

import numpy as np

from .corners import onto_corners
from .curvature import Factor, Region
from .finding import OPTIMUM, Finding, Verdict
from .judge import fits_confirmed, judge, judge_at_tolerance, look_ahead
from .leg import Leg, plain_finding, run_leg, runaways
from .line_search import LBFGS, LineSearch
from .loop import Limits, Stop
from .methods import NEWTON
from .objective import Array, Local, Order
from .path import Path
from .task import Task

_WALKS = 8
_LEG_STEPS = 400  # then the valley is looked along, in case it has no end
_WIDE = 40  # parameters, from which the curvature of all rows costs more than many gradients


def settle(task: Task, start: Array, limits: Limits) -> Leg:
    leg = None
    if task.sample is not None and task.constraints is None and limits.tol is None:
        leg = _by_way_of_sample(task, task.sample, start, limits)
        if leg and leg.finding.verdict.success:
            return leg
        start = leg.point if leg else start
    for _ in range(_WALKS):
        leg = _walk(task, start, limits, leg)
        if leg.finding.better is None or leg.steps >= limits.max_steps:
            break
        start = leg.finding.better
    assert leg is not None
    if leg.finding.verdict in (Verdict.STALLED, Verdict.SADDLE):
        if leg.steps >= limits.max_steps:
            return leg.found(replace(leg.finding, verdict=Verdict.STEP_LIMIT))
        if far := runaways(leg):
            return leg.found(Finding(Verdict.UNBOUNDED, far))
        return leg.found(replace(leg.finding, verdict=Verdict.STALLED))
    return leg


def _walk(task: Task, start: Array, limits: Limits, before: Leg | None) -> Leg:
    def stint(after: Leg | None) -> Limits:
        allowed = (_LEG_STEPS + 4 * len(start)) * (1 if task.constraints is None else 10)
        return replace(
            limits, max_steps=min(limits.max_steps, (after.steps if after else 0) + allowed)
        )

    leg = run_leg(task, start, task.method, stint(before), before)
    if finding := plain_finding(leg):
        if finding.verdict is not Verdict.INFEASIBLE or not task.cornered:
            return leg.found(finding)
    elif leg.stop is Stop.TOLERANCE:
        return leg.found(judge_at_tolerance(leg.judged, leg.point, leg.reach))
    elif leg.judged.is_fit:
        if fits_confirmed(task, leg.end)[0]:
            return _finished(task, leg, limits).found(OPTIMUM)
        if not task.quadratic and not task.cornered and leg.stop is not Stop.STEP_LIMIT:
            # Large residuals can defeat Gauss-Newton, and only the exact Hessian sees a saddle.
            leg = run_leg(task, leg.point, replace(NEWTON, bold=True), stint(leg), leg)
            if finding := plain_finding(leg):
                return leg.found(finding)
    leg = _zeroed(task, leg)
    finding = plain_finding(leg) or judge(
        leg.judged, leg.point, leg.reach, thorough=not task.cornered
    )
    if finding.verdict is Verdict.OPTIMUM and not finding.detail:
        return _finished(task, leg, limits).found(finding)
    if task.cornered and finding.detail != "pole" and leg.steps < limits.max_steps:
        leg = onto_corners(task, leg, limits)
        leg = replace(leg, path=leg.path.revalued(task.objective))
        finding = leg.finding
    if finding.verdict is Verdict.STALLED and not leg.violation:
        onward = look_ahead(leg.judged, leg.path)
        finding = replace(
            finding, better=leg.point if onward is None and leg.stop is Stop.STEP_LIMIT else onward
        )
    return _zeroed(task, leg).found(finding) if finding.detail == "corner" else leg.found(finding)


def _finished(task: Task, leg: Leg, limits: Limits) -> Leg:
    """Take a confirmed optimum to its last digits."""
    if not leg.judged.is_fit or not isinstance(leg.end.curvature, Factor):
        return leg
    if task.dear:
        point = last_step(task, leg.end)
        gradient = leg.end.gradient + leg.end.curvature.times(point - leg.end.point)
        return replace(
            leg, path=leg.path.then(Path(np.zeros(1, int), point, leg.end.cost, gradient))
        )
    inverse, regular = leg.end.curvature.inverse(np.sqrt(leg.end.curvature.diagonal()))
    if task.precise is not None and (not regular[0] or (inverse**2).sum() > 1e5):
        # Rounding in the residuals is magnified by the condition number, twice over.
        precise = replace(task, objective=task.precise())
        return replace(
            run_leg(precise, leg.point, replace(task.method, radius=1e100), limits, leg),
            judged=task,
        )
    if leg.stop is not Stop.SETTLED and not task.quadratic:  # Gauss-Newton was converging slowly
        return run_leg(task, leg.point, NEWTON, limits, leg)
    return leg


def last_step(task: Task, here: Local) -> Array:
    """A Gauss-Newton step too small to change the cost, so there is no need to evaluate it."""
    gradient = task.box.downhill(here)
    scale = np.where(gradient == here.gradient, np.sqrt(here.curvature.diagonal()), np.inf)
    region = Region(gradient / scale, scale, np.sqrt(64 * here.noise), np.zeros(len(scale)), False)
    return task.box.clip(here.point + np.nan_to_num(here.curvature.step(region)[0] / scale))


def _zeroed(task: Task, leg: Leg) -> Leg:
    """Values such as 1e-33 are on their way to 0; make them 0 if that is at least as good."""
    for small in (1e-3, 1e-14) if leg.constrained is None else ():
        point = task.box.clip(np.where(abs(leg.point) < small * leg.reach, 0.0, leg.point))[None]
        if (point == leg.point).all():
            break
        faults: list[str] = []
        with np.errstate(divide="call", call=lambda kind, _, faults=faults: faults.append(kind)):
            cost = task.objective(point, Order.COST).cost[0]
        if cost <= leg.cost and not faults:
            here = task.objective(point, Order.GRADIENT)
            slopes = (abs(task.box.downhill(at)[0]) @ leg.reach for at in (here, leg.end))
            if next(slopes) <= next(slopes):
                return replace(leg, path=leg.path.then(Path.through(np.zeros(1, int), here)))
    return leg


def _by_way_of_sample(task: Task, sample: Task, start: Array, limits: Limits) -> Leg | None:
    """Converge on a sample first, which leaves two or three passes over all the rows."""
    wide = len(start) >= _WIDE and not task.box.bounded and not task.cornered
    rough = replace(limits, max_steps=min(limits.max_steps, _LEG_STEPS), callback=None)
    first = run_leg(sample, start, replace(sample.method, enough=1e9), rough)
    if first.stop is not Stop.SETTLED or first.steps >= limits.max_steps:
        return None
    factor = first.end.curvature
    assert isinstance(factor, Factor)
    scale = np.sqrt(factor.diagonal())
    inverse, regular = factor.inverse(scale)
    if not regular[0] or (inverse**2).sum(axis=2).max() > 1e10:
        return None  # the sample may have missed the rows that matter
    if not wide:
        return first
    root = inverse[0] / scale.T
    method = LineSearch(LBFGS(30, lambda gradient: gradient @ root @ root.T), enough=1e-3)
    leg = run_leg(
        task,
        first.point,
        method,
        replace(limits, max_steps=min(limits.max_steps, first.steps + 80)),
        first,
    )
    confirmed = fits_confirmed(task, leg.end.copy().with_curvature(factor))[0]
    return leg.found(OPTIMUM) if confirmed else leg
