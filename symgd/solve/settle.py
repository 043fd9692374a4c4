"""What `auto` does from one start: descend, judge, and walk on until the verdict stands."""

from dataclasses import replace

import numpy as np

from .corners import onto_corners
from .curvature import Hessian
from .finding import Finding, Verdict, places
from .finishing import polished, refined, without_dust, zeroed
from .judge import judge, judge_at_tolerance, look_ahead
from .leg import Leg, plain_finding, run_leg, runaways
from .loop import Limits, Stop
from .methods import NEWTON
from .objective import Array, Box, Local, Order
from .redundancy import flat_directions
from .sampling import by_way_of_sample
from .task import Task

_WALKS = 8
_STINT = 400  # steps, after which the valley is looked along in case it has no end


def settle(task: Task, start: Array, limits: Limits) -> Leg:
    leg = _settled(task, start, limits)
    unsure = (Verdict.NOT_UNIQUE, Verdict.STALLED, Verdict.UNBOUNDED)
    if task.constraints is None or leg.finding.verdict not in unsure or limits.is_users:
        return leg
    # Where everything is zero the cost gives no scale, so the plain size has to do.
    (swept,) = without_dust(task, task.box.clip(leg.point * (abs(leg.point) > 1e-15))[None])
    if (swept == leg.point).all() or not np.isfinite(leg.cost):
        return leg
    again = _settled(task, swept, limits).after(leg)
    # The Lagrangian, unlike the cost, gains nothing by a slight miss of the constraints.
    margin = 1e-9 * abs(leg.cost) + 64 * (leg.end.noise[0] + again.end.noise[0])
    as_low = again.end.cost[0] <= leg.end.cost[0] + margin
    return again if as_low and again.finding.verdict is Verdict.OPTIMUM else leg


def _settled(task: Task, start: Array, limits: Limits) -> Leg:
    leg = None
    if task.sample is not None and task.constraints is None and limits.tol is None:
        leg = by_way_of_sample(task, task.sample, start, limits)
        if leg and leg.finding.verdict.success:
            return leg
        start = leg.point if leg else start
    for _ in range(_WALKS if task.sample is None else 2):
        leg = _walk(task, start, limits, leg)
        if leg.finding.better is None or leg.steps >= limits.max_steps:
            break
        start = leg.finding.better
    assert leg is not None
    leg = _concluded(task, leg, limits)
    ran_away = task.constraints and leg.finding.verdict is Verdict.UNBOUNDED
    return (_contradicted(task, leg, limits) if ran_away else None) or leg


def _concluded(task: Task, leg: Leg, limits: Limits) -> Leg:
    """The last word on a run that has no better point to go on from."""
    if leg.finding.verdict is Verdict.INFEASIBLE:
        return _along_edge(task, leg, limits) or _restored(task, leg, limits) or leg
    if (
        leg.finding.verdict not in (Verdict.STALLED, Verdict.SADDLE)
        or leg.finding.detail == "centre"
    ):
        return leg
    if leg.steps >= limits.max_steps:
        return leg.found(replace(leg.finding, verdict=Verdict.STEP_LIMIT))
    if far := runaways(leg, 1e4 if leg.finding.better is None else 10):
        return leg.found(Finding(Verdict.UNBOUNDED, far))
    return _along_edge(task, leg, limits) or leg.found(
        replace(leg.finding, verdict=Verdict.STALLED)
    )


def _walk(task: Task, start: Array, limits: Limits, before: Leg | None) -> Leg:
    """One descent and its verdict, which may name a better point to go on from."""
    plain_fit = task.is_fit and task.constraints is None
    method = task.approach if plain_fit and limits.tol is None else task.method
    leg = run_leg(task, start, method, _stint(task, limits, before), before)
    finding = plain_finding(leg)
    if finding is None and leg.stop is Stop.TOLERANCE:
        return leg.found(judge_at_tolerance(leg.judged, leg.point, leg.reach))
    if finding is None and plain_fit and leg.stop is not Stop.STEP_LIMIT:
        if (done := polished(task, leg)) and done.steps <= limits.max_steps:
            return done
        leg = run_leg(task, leg.point, task.method, _stint(task, limits, leg), leg)
        if not (task.quadratic or task.cornered or leg.stop is Stop.STEP_LIMIT):
            # Large residuals can defeat Gauss-Newton, and only the exact Hessian sees a saddle.
            exact = run_leg(
                task, leg.point, replace(NEWTON, bold=True), _stint(task, limits, leg), leg
            )
            leg = leg if leg.stop is Stop.SETTLED and not exact.beats(leg) else exact
        finding = plain_finding(leg)
    if finding is None and task.sample and plain_fit and not task.cornered:
        finding = _as_on_sample(task, task.sample, leg)
    if finding is None:
        leg = zeroed(task, leg)
        finding = judge(leg.judged, leg.point, leg.reach, thorough=not task.cornered)
    if finding.verdict is Verdict.OPTIMUM and not finding.detail:
        return refined(task, leg, limits).found(finding)

    blocked = finding.verdict in (Verdict.STALLED, Verdict.INFEASIBLE) and not finding.detail
    if blocked and task.cornered and leg.steps < limits.max_steps:
        leg = onto_corners(task, leg, limits)
        leg, finding = replace(leg, path=leg.path.revalued(task.objective)), leg.finding
        leg = zeroed(task, leg) if finding.verdict.success else leg
    if finding.verdict is Verdict.STALLED and not finding.detail:
        ahead = look_ahead(leg.judged, leg.path)
        if ahead.verdict is Verdict.UNBOUNDED or ahead.detail == "centre":
            return leg.found(ahead)
        unfinished = ahead.better is None and leg.stop is Stop.STEP_LIMIT
        finding = replace(finding, better=leg.point if unfinished else ahead.better)
    return leg.found(finding)


def _as_on_sample(task: Task, sample: Task, leg: Leg) -> Finding | None:
    """A survey on all rows is dear, so the sample's verdict stands if they show its signs."""
    flat = flat_directions(task.objective(leg.point[None], Order.GAUSS_NEWTON).curvature)[0]
    if task.quadratic or not (flat or (leg.stop is Stop.STEP_LIMIT and runaways(leg, 10))):
        return None
    finding = settle(sample, leg.point, Limits(4 * _STINT)).finding
    return replace(finding, better=None) if finding.verdict is Verdict.UNBOUNDED else None


def _stint(task: Task, limits: Limits, before: Leg | None) -> Limits:
    allowed = (_STINT + 4 * len(task.box.low)) * (1 if task.constraints is None else 5)
    allowed //= 8 if task.sample or (task.is_fit and task.cornered) else 1
    return replace(
        limits, max_steps=min(limits.max_steps, (before.steps if before else 0) + allowed)
    )


def _onto_constraints(task: Task, start: Array, limits: Limits) -> Leg:
    """A run that ignores the cost."""

    def nothing(points: Array, order: Order, groups: Array | None = None) -> Local:
        zeros, square = np.zeros(len(points)), np.zeros((*points.shape, points.shape[1]))
        return Local(points, zeros, 0 * points, zeros, Hessian(square))

    free = replace(task, objective=nothing)
    met = run_leg(free, start, NEWTON, replace(limits, max_steps=_STINT, tol=None))
    return replace(met, path=met.path.revalued(task.objective))


def _contradicted(task: Task, leg: Leg, limits: Limits) -> Leg | None:
    """Far enough out, rounding hides the gap between constraints that cannot both hold."""
    assert task.constraints is not None
    start = leg.path.points[0]
    near = _onto_constraints(task, start if abs(start).max() < 1e6 else np.sign(start), limits)
    missed = task.constraints.misses(task.constraints.values(near.point[None]))
    scale = task.constraints.measure(leg.point[None], leg.reach[None])[1]
    hidden = near.violation and (missed <= 1e-3 * scale).all()
    return near.found(Finding(Verdict.INFEASIBLE)) if hidden else None


def _restored(task: Task, leg: Leg, limits: Limits) -> Leg | None:
    """A cost that pulls without limit keeps a run off constraints that can be met without it."""
    met = _onto_constraints(task, leg.point, limits)
    if met.violation:
        return None
    met = met.after(leg)
    slopes = abs(met.path.gradients[-1] * met.point)
    vast = runaways(met, 100) or places((abs(met.point) > 1e8) & (slopes == slopes.max()))
    return met.found(Finding(Verdict.UNBOUNDED, vast) if vast else Finding(Verdict.STALLED))


def _along_edge(task: Task, leg: Leg, limits: Limits) -> Leg | None:
    """Where the formula's domain ends at one value of a variable, treat that as a bound."""
    size = len(leg.point)
    if size > 100 or leg.finding.detail:
        return None
    downhill = -np.sign(leg.end.gradient[0]) * np.maximum(abs(leg.point), 1e-3 * leg.reach)

    def undefined(point: Array) -> Array:
        beyond = task.box.clip(point + 1e-11 * np.diag(downhill))
        return np.isnan(task.objective(beyond, Order.COST).cost)

    if not (edges := undefined(leg.point)).any():
        return None
    low = np.where(edges & (downhill < 0), leg.point, task.box.low)
    high = np.where(edges & (downhill > 0), leg.point, task.box.high)
    if (low == task.box.low).all() and (high == task.box.high).all():
        return None
    onward = settle(replace(task, box=Box(low, high), smoothed=None), leg.point, limits).after(leg)
    # A slanted edge moves with the other variables, and is then no bound.
    reached = edges & (onward.point == leg.point)
    nudged = [
        (k, onward.point + side * np.eye(size)[k] * abs(downhill[k]))
        for k in range(size)
        for side in (-1e-6, 1e-6)
    ]
    upright = all(undefined(point)[reached & (np.arange(size) != k)].all() for k, point in nudged)
    if not (onward.finding.verdict.success and upright):
        return None
    return onward.found(replace(onward.finding, detail="edge"))
