"""What `auto` does from one start: descend, judge, and walk on until the verdict stands."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Indices
from ..diagnose.diagnosis import judge, judge_at_tolerance, look_ahead
from ..diagnose.identifiability import flat_directions
from ..diagnose.verdict import Diagnosis, Verdict, places
from ..solve.curvature import Hessian
from ..solve.local import LocalRun, plain_finding, run_local, runaways
from ..solve.loop import Limits, Stop
from ..solve.methods import NEWTON
from ..solve.nlp import NLP
from ..solve.objective import Box, Evaluation, Order
from ..solve.refine import polished, refined, without_dust, zeroed
from .sampling import by_way_of_sample
from .smoothing import onto_corners

_WALKS = 8
_STINT = 400  # steps, after which the valley is looked along in case it has no end


def settle(nlp: NLP, start: Floats, limits: Limits) -> LocalRun:
    local = _settled(nlp, start, limits)
    unsure = (Verdict.NOT_UNIQUE, Verdict.STALLED, Verdict.UNBOUNDED)
    if nlp.constraints is None or local.diagnosis.verdict not in unsure or limits.is_users:
        return local
    # Where everything is zero the cost gives no scale, so the plain size has to do.
    (swept,) = without_dust(nlp, nlp.box.clip(local.point * (abs(local.point) > 1e-15))[None])
    if (swept == local.point).all() or not np.isfinite(local.cost):
        return local
    again = _settled(nlp, swept, limits).after(local)
    # The Lagrangian, unlike the cost, gains nothing by a slight miss of the constraints.
    margin = 1e-9 * abs(local.cost) + 64 * (local.end.noise[0] + again.end.noise[0])
    as_low = again.end.cost[0] <= local.end.cost[0] + margin
    return again if as_low and again.diagnosis.verdict is Verdict.OPTIMUM else local


def _settled(nlp: NLP, start: Floats, limits: Limits) -> LocalRun:
    local = None
    if nlp.sample is not None and nlp.constraints is None and limits.tol is None:
        local = by_way_of_sample(nlp, nlp.sample, start, limits)
        if local and local.diagnosis.verdict.success:
            return local
        start = local.point if local else start
    for _ in range(_WALKS if nlp.sample is None else 2):
        local = _walk(nlp, start, limits, local)
        if local.diagnosis.better is None or local.steps >= limits.max_steps:
            break
        start = local.diagnosis.better
    assert local is not None
    local = _concluded(nlp, local, limits)
    ran_away = nlp.constraints and local.diagnosis.verdict is Verdict.UNBOUNDED
    return (_contradicted(nlp, local, limits) if ran_away else None) or local


def _concluded(nlp: NLP, local: LocalRun, limits: Limits) -> LocalRun:
    """The last word on a run that has no better point to go on from."""
    if local.diagnosis.verdict is Verdict.INFEASIBLE:
        return _along_edge(nlp, local, limits) or _restored(nlp, local, limits) or local
    if (
        local.diagnosis.verdict not in (Verdict.STALLED, Verdict.SADDLE)
        or local.diagnosis.detail == "centre"
    ):
        return local
    if local.steps >= limits.max_steps:
        return local.found(replace(local.diagnosis, verdict=Verdict.STEP_LIMIT))
    if far := runaways(local, 1e4 if local.diagnosis.better is None else 10):
        return local.found(Diagnosis(Verdict.UNBOUNDED, far))
    return _along_edge(nlp, local, limits) or local.found(
        replace(local.diagnosis, verdict=Verdict.STALLED)
    )


def _walk(nlp: NLP, start: Floats, limits: Limits, before: LocalRun | None) -> LocalRun:
    """One descent and its verdict, which may name a better point to go on from."""
    plain_fit = nlp.is_fit and nlp.constraints is None
    method = nlp.approach if plain_fit and limits.tol is None else nlp.method
    local = run_local(nlp, start, method, _stint(nlp, limits, before), before)
    diagnosis = plain_finding(local)
    if diagnosis is None and local.stop is Stop.TOLERANCE:
        return local.found(judge_at_tolerance(local.judged, local.point, local.reach))
    if diagnosis is None and plain_fit and local.stop is not Stop.STEP_LIMIT:
        if (done := polished(nlp, local)) and done.steps <= limits.max_steps:
            return done
        local = run_local(nlp, local.point, nlp.method, _stint(nlp, limits, local), local)
        if not (nlp.quadratic or nlp.cornered or local.stop is Stop.STEP_LIMIT):
            # Large residuals can defeat Gauss-Newton, and only the exact Hessian sees a saddle.
            exact = run_local(
                nlp,
                local.point,
                replace(NEWTON, use_negative_curvature=True),
                _stint(nlp, limits, local),
                local,
            )
            local = local if local.stop is Stop.SETTLED and not exact.beats(local) else exact
        diagnosis = plain_finding(local)
    if diagnosis is None and nlp.sample and plain_fit and not nlp.cornered:
        diagnosis = _as_on_sample(nlp, nlp.sample, local)
    if diagnosis is None:
        local = zeroed(nlp, local)
        diagnosis = judge(local.judged, local.point, local.reach, thorough=not nlp.cornered)
    if diagnosis.verdict is Verdict.OPTIMUM and not diagnosis.detail:
        return refined(nlp, local, limits).found(diagnosis)

    blocked = diagnosis.verdict in (Verdict.STALLED, Verdict.INFEASIBLE) and not diagnosis.detail
    if blocked and nlp.cornered and local.steps < limits.max_steps:
        local = onto_corners(nlp, local, limits)
        local, diagnosis = replace(local, path=local.path.revalued(nlp.objective)), local.diagnosis
        local = zeroed(nlp, local) if diagnosis.verdict.success else local
    if diagnosis.verdict is Verdict.STALLED and not diagnosis.detail:
        ahead = look_ahead(local.judged, local.path)
        if ahead.verdict is Verdict.UNBOUNDED or ahead.detail == "centre":
            return local.found(ahead)
        unfinished = ahead.better is None and local.stop is Stop.STEP_LIMIT
        diagnosis = replace(diagnosis, better=local.point if unfinished else ahead.better)
    return local.found(diagnosis)


def _as_on_sample(nlp: NLP, sample: NLP, local: LocalRun) -> Diagnosis | None:
    """A survey on all rows is expensive, so the sample's verdict stands if they show its signs."""
    flat = flat_directions(nlp.objective(local.point[None], Order.GAUSS_NEWTON).curvature)[0]
    if nlp.quadratic or not (flat or (local.stop is Stop.STEP_LIMIT and runaways(local, 10))):
        return None
    diagnosis = settle(sample, local.point, Limits(4 * _STINT)).diagnosis
    return replace(diagnosis, better=None) if diagnosis.verdict is Verdict.UNBOUNDED else None


def _stint(nlp: NLP, limits: Limits, before: LocalRun | None) -> Limits:
    allowed = (_STINT + 4 * len(nlp.box.low)) * (1 if nlp.constraints is None else 5)
    allowed //= 8 if nlp.sample or (nlp.is_fit and nlp.cornered) else 1
    return replace(
        limits, max_steps=min(limits.max_steps, (before.steps if before else 0) + allowed)
    )


def _onto_constraints(nlp: NLP, start: Floats, limits: Limits) -> LocalRun:
    """A run that ignores the cost."""

    def nothing(points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        zeros, square = np.zeros(len(points)), np.zeros((*points.shape, points.shape[1]))
        return Evaluation(points, zeros, 0 * points, zeros, Hessian(square))

    free = replace(nlp, objective=nothing)
    met = run_local(free, start, NEWTON, replace(limits, max_steps=_STINT, tol=None))
    return replace(met, path=met.path.revalued(nlp.objective))


def _contradicted(nlp: NLP, local: LocalRun, limits: Limits) -> LocalRun | None:
    """Far enough out, rounding hides the gap between constraints that cannot both hold."""
    assert nlp.constraints is not None
    start = local.path.points[0]
    near = _onto_constraints(nlp, start if abs(start).max() < 1e6 else np.sign(start), limits)
    missed = nlp.constraints.misses(nlp.constraints.values(near.point[None]))
    scale = nlp.constraints.measure(local.point[None], local.reach[None])[1]
    hidden = near.violation and (missed <= 1e-3 * scale).all()
    return near.found(Diagnosis(Verdict.INFEASIBLE)) if hidden else None


def _restored(nlp: NLP, local: LocalRun, limits: Limits) -> LocalRun | None:
    """A cost that pulls without limit keeps a run off constraints that can be met without it."""
    met = _onto_constraints(nlp, local.point, limits)
    if met.violation:
        return None
    met = met.after(local)
    slopes = abs(met.path.gradients[-1] * met.point)
    vast = runaways(met, 100) or places((abs(met.point) > 1e8) & (slopes == slopes.max()))
    return met.found(Diagnosis(Verdict.UNBOUNDED, vast) if vast else Diagnosis(Verdict.STALLED))


def _along_edge(nlp: NLP, local: LocalRun, limits: Limits) -> LocalRun | None:
    """Where the formula's domain ends at one value of a variable, treat that as a bound."""
    size = len(local.point)
    if size > 100 or local.diagnosis.detail:
        return None
    downhill = -np.sign(local.end.gradient[0]) * np.maximum(abs(local.point), 1e-3 * local.reach)

    def undefined(point: Floats) -> Floats:
        beyond = nlp.box.clip(point + 1e-11 * np.diag(downhill))
        return np.isnan(nlp.objective(beyond, Order.COST).cost)

    if not (edges := undefined(local.point)).any():
        return None
    low = np.where(edges & (downhill < 0), local.point, nlp.box.low)
    high = np.where(edges & (downhill > 0), local.point, nlp.box.high)
    if (low == nlp.box.low).all() and (high == nlp.box.high).all():
        return None
    onward = settle(replace(nlp, box=Box(low, high), smoothed=None), local.point, limits).after(
        local
    )
    # A slanted edge moves with the other variables, and is then no bound.
    reached = edges & (onward.point == local.point)
    nudged = [
        (k, onward.point + side * np.eye(size)[k] * abs(downhill[k]))
        for k in range(size)
        for side in (-1e-6, 1e-6)
    ]
    upright = all(undefined(point)[reached & (np.arange(size) != k)].all() for k, point in nudged)
    if not (onward.diagnosis.verdict.success and upright):
        return None
    return onward.found(replace(onward.diagnosis, detail="edge"))
