"""From the end of a run to the cause of its verdict, whichever method reached it.

The test of optimality decides where it can. Where it leaves doubt, the profile of the cost does.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..solve.local import LocalRun, run_local
from ..solve.loop import Limits, Method, Stop
from ..solve.methods.fixed_rate import FixedRate
from ..solve.nlp import NLP
from ..solve.objective import Order
from ..solve.optimality import Optimality, check_optimality
from ..solve.tolerances import CLEAR, DUST, FAR, HALF_DIGITS, HUGE, RESOLVED, ROUGH_COST, RUNAWAY
from .identifiability import flat_directions, spare_parameters
from .probes import probe
from .profile import Profile
from .verdict import OPTIMUM, Cause, Diagnosis, Verdict, indices

_BY_STOP = {
    Stop.UNDEFINED: Cause.UNDEFINED,
    Stop.ASKED: Cause.INTERRUPTED,
    Stop.DIVERGED: Cause.DIVERGED,
}
_UNDER_WAY = (Cause.NOT_STATIONARY, Cause.VIOLATION)
_UNSETTLED = (*_UNDER_WAY, Cause.SADDLE, Cause.PLATEAU, Cause.ROUNDING)
_ONWARD_STEPS = 200  # that show where a run would have led
_SAMPLE_STEPS = 1600


def diagnose(
    nlp: NLP, run: LocalRun, optimality: Optimality | bool = False, survey: bool = True
) -> Diagnosis:
    """`optimality` is the test of the run's end, if that was made, or True if it is confirmed.

    Without `survey`, anything but a plain optimum or a redundant fit is called not stationary.
    """
    if run.stop in _BY_STOP:
        return Diagnosis(_BY_STOP[run.stop])
    if not run.feasible:
        return Diagnosis(Cause.VIOLATION)
    if nlp.collapsed and (shrunk := nlp.collapsed(run.point[None], None)[0]).any():
        return Diagnosis(Cause.COLLAPSED, indices(shrunk))
    if run.stop is Stop.RAN_AWAY and (far := run.grown(100)).any():
        return Diagnosis(Cause.RUNAWAY, indices(far))
    if run.stop is Stop.RAN_AWAY:
        return _pole(run)
    if optimality is True:
        return OPTIMUM
    found = optimality or _tested(nlp, run)
    if run.stop is Stop.TOLERANCE:
        return _at_tolerance(nlp, run, found)
    if nlp.constraints and not nlp.nonsmooth and _is_met_only_in_the_limit(nlp, found):
        return Diagnosis(Cause.INFEASIBLE)
    early = _by_range(nlp, found) or _on_sample(nlp, run, found)
    return early or _by_shape(nlp, run, found, survey)


def _tested(nlp: NLP, run: LocalRun) -> Optimality:
    return check_optimality(nlp, run.point[None], run.typical_scale, run.multipliers)


def _profile(nlp: NLP, found: Optimality, typical_scale: Floats) -> Profile:
    if nlp.inexact and nlp.method.order is Order.GAUSS_NEWTON:
        from .valleys import Valleys

        return Valleys.of(nlp, found, typical_scale)
    return Profile.of(nlp, found, typical_scale)


def _by_range(nlp: NLP, found: Optimality) -> Diagnosis | None:
    """At the ends of the range of floats, nothing can be confirmed."""
    here, size = found.model.here, abs(found.model.here.point[0])
    if not np.isfinite(here.cost[0]):
        return Diagnosis(Cause.UNDEFINED)
    if (vast := size > HUGE).any():
        return Diagnosis(Cause.RUNAWAY, indices(vast))
    minute = (size > 0) & (size < 1 / HUGE) & (abs(here.gradient[0]) > HUGE**0.5)
    return Diagnosis(Cause.OFF_CENTRE, indices(minute)) if nlp.fit and minute.any() else None


def _is_met_only_in_the_limit(nlp: NLP, found: Optimality) -> bool:
    """tanh(x) >= 1 is met by rounding alone: it is as barely met twice as far out."""
    assert nlp.constraints is not None
    point, here = found.model.here.point, found.model.here.constraints
    varies = here.times(abs(point), abs(here.jacobian))
    if not (faded := here.active & (HALF_DIGITS * varies < here.noise)).any():
        return False
    there = nlp.constraints(nlp.box.clip(np.vstack([2 * point, point.clip(-1, 1)])), Order.GRADIENT)
    return bool((faded & there.active[0] & (there.violation > CLEAR * there.noise)[1]).any())


def _on_sample(nlp: NLP, run: LocalRun, found: Optimality) -> Diagnosis | None:
    """A profile on all rows is slow. If they show signs of a runaway, the sample may confirm it."""
    is_plain = nlp.quadratic or found.confirmed[0]
    if nlp.sample is None or is_plain or nlp.nonsmooth or nlp.constraints:
        return None
    flat = flat_directions(nlp.objective(run.point[None], Order.GAUSS_NEWTON).curvature)[0]
    # Newton's steps reach the end of a tail, where those of Gauss-Newton run out.
    has_come_far = run.stop is Stop.STEP_LIMIT or bool(nlp.fit and nlp.fit.by_scores)
    # Data far from 0 blur a plain minimum, and that of the sample as much.
    is_blurred = bool(nlp.fit and nlp.fit.by_scores and found.stationary[0] and not flat)
    is_blurred &= bool((found.model.values[0] > RESOLVED).all())
    if not (flat or is_blurred or (has_come_far and run.grown(10).any())):
        return None
    onward = run_local(nlp.sample, run.point, nlp.method, Limits(run.steps + _SAMPLE_STEPS), run)
    diagnosis = look_ahead(nlp.sample, onward, diagnose(nlp.sample, onward))
    if is_blurred and diagnosis.cause is Cause.DEGENERATE:
        return diagnosis
    return replace(diagnosis, better=None) if diagnosis.verdict is Verdict.UNBOUNDED else None


def _by_shape(nlp: NLP, run: LocalRun, found: Optimality, survey: bool) -> Diagnosis:
    if (spare := spare_parameters(nlp, found.model.here)) is not None:
        return Diagnosis(Cause.FLAT, indices(spare))
    if found.confirmed[0]:
        return OPTIMUM
    if nlp.constraints is None and not nlp.inexact and _is_pole(nlp, found):
        return _pole(run)
    if endless := _beyond_far(nlp, run):
        return endless
    moving = Diagnosis(Cause.NOT_STATIONARY, indices(found.moving[0]))
    if not found.stationary[0]:
        return moving
    profile = _profile(nlp, found, run.typical_scale)
    directions = found.model.directions[found.doubtful]
    # Far out, rounding may hide a slope that a profile would show.
    by_form = (
        None if not nlp.fit and run.grown(1 / HALF_DIGITS).any() else profile.by_form(directions)
    )
    if by_form and (survey or by_form.verdict.success):
        return by_form
    if not survey:
        return moving
    return probe(profile, directions, run) or profile.survey(directions).lying_on(Cause.DEGENERATE)


def _beyond_far(nlp: NLP, run: LocalRun) -> Diagnosis | None:
    """A run from where a search ran away has not grown itself, so look further out."""
    if not (far := abs(run.point) > FAR).any() or not run.cost < -FAR:
        return None
    further = nlp.box.clip(np.where(far, RUNAWAY * run.point, run.point))
    there = run.moved_to(nlp, further)
    is_endless = there.feasible and there.cost < CLEAR * run.cost
    return Diagnosis(Cause.RUNAWAY, indices(far)) if is_endless else None


def _is_pole(nlp: NLP, found: Optimality) -> bool:
    """Whether each factor of a thousand closer gains as much as the last, as it does for log(x)."""
    here = found.model.here
    uphill = found.size * np.sign(nlp.box.projected_gradient(here))
    points = nlp.box.clip(here.point + np.geomspace(1e-14, 1e-5, 4)[:, None] * uphill)
    costs = nlp.objective(points, Order.COST).cost
    gains = np.diff(costs)
    return bool((gains[:-1] > 0.6 * gains[1:]).all() and gains[-1] > ROUGH_COST * abs(costs[-1]))


def _pole(run: LocalRun) -> Diagnosis:
    slopes = np.nan_to_num(abs(run.path.gradients[-1]) * run.typical_scale, nan=np.inf)
    return Diagnosis(Cause.POLE, (int(slopes.argmax()),))


def _at_tolerance(nlp: NLP, run: LocalRun, found: Optimality) -> Diagnosis:
    """The user's tolerance is met, so only the curvature, and its fading, can speak against it."""
    model, met = found.model, Diagnosis(Cause.TOLERANCE)
    flattest = model.values[0].argmin()
    least = model.values[0, flattest]
    # Near a minimum a Newton step leaves next to nothing of each slope; near x^3 it leaves 1/4.
    there = nlp.objective(nlp.box.clip(run.point + model.step), Order.GRADIENT)
    before, after = (abs(nlp.box.projected_gradient(at)) for at in (model.here, there))
    if least > 0 and (nlp.quadratic or (after <= before / 10).all()):
        return met
    # Just off a curved valley the curvature is slightly negative, and beside an inflection it is
    # slightly positive, so see where the slope leads.
    method = replace(nlp.method, use_negative_curvature=False)
    onward = run_local(nlp, run.point, method, Limits(run.steps + _ONWARD_STEPS), run)
    diagnosis = diagnose(nlp, onward)
    if least > 0:
        if diagnosis.verdict is not Verdict.SADDLE:
            diagnosis = conclude(nlp, onward, look_ahead(nlp, onward, diagnosis), False)
        return diagnosis if diagnosis.verdict in (Verdict.SADDLE, Verdict.UNBOUNDED) else met
    if diagnosis.cause is Cause.FLAT and least > -0.1:
        return diagnosis
    if least < 0 or diagnosis.cause is Cause.SADDLE:
        shares = abs(model.directions[0, flattest] * np.nan_to_num(model.scale[0], posinf=0.0))
        better = onward.point if (onward.point != run.point).any() else diagnosis.better
        return Diagnosis(Cause.SADDLE, indices(shares > 0.1), better)
    return met if diagnosis.verdict.success else diagnosis


def look_ahead(nlp: NLP, run: LocalRun, diagnosis: Diagnosis) -> Diagnosis:
    """For a run that is not stationary, see whether the way that it was going has an end."""
    if diagnosis.cause is not Cause.NOT_STATIONARY:
        return diagnosis
    size, points = nlp.box.size(run.point), run.path.points
    if nlp.fit and nlp.fit.by_scores and _is_against_edge(nlp, run):
        return diagnosis
    found = check_optimality(nlp, run.point[None], size, run.multipliers)
    heading, flattest = run.point - points[len(points) * 3 // 4 - 1], found.model.values[0].argmin()
    is_flat = abs(found.model.values[0, flattest]) < HALF_DIGITS
    has_moved = (abs(heading) > 100 * HALF_DIGITS * size).any()
    if is_flat and (nlp.fit or not has_moved):
        heading = found.model.directions[0, flattest]
    elif not has_moved:
        return diagnosis
    profile = replace(_profile(nlp, found, size), floor=found.model.here.noise[0])
    by_form = None if nlp.constraints else profile.by_form(heading[None])
    ahead = by_form or profile.survey(heading[None])
    if ahead.verdict is Verdict.UNBOUNDED or ahead.cause is Cause.OFF_CENTRE:
        return ahead
    return replace(diagnosis, better=ahead.better)


def _is_against_edge(nlp: NLP, run: LocalRun) -> bool:
    """Whether the formula has no value just downhill, as where a weight 1 - f - g has reached 0."""
    slopes = nlp.box.projected_gradient(run.end)
    beyond = nlp.box.clip(run.point - HALF_DIGITS * abs(run.point) * np.sign(slopes))
    return bool(np.isnan(nlp.objective(beyond, Order.COST).cost[0]))


def conclude(nlp: NLP, run: LocalRun, diagnosis: Diagnosis, out_of_steps: bool) -> Diagnosis:
    """The last word on a run of the default method, when no recovery is left."""
    if diagnosis.cause is Cause.FLAT and nlp.fit and nlp.fit.by_scores:
        return _vanishing_width(nlp, run, diagnosis) or diagnosis
    if diagnosis.cause not in _UNSETTLED:
        return diagnosis
    if out_of_steps:
        return replace(diagnosis, cause=Cause.OUT_OF_STEPS)
    far = run.grown(RUNAWAY) & (abs(run.point) > RUNAWAY)  # a search may start next to zero
    if diagnosis.better is not None:  # it shows whether the way leads further out
        further = abs(diagnosis.better) > 1.01 * abs(run.point)
        far = (run.grown(10) & further) | (far & run.grown(1 / DUST))
    if nlp.quadratic:  # it has no tail that levels off, so its cost must have run away too
        first_slope = abs(run.path.gradients[0]) @ nlp.box.size(run.path.points[0])
        far &= run.path.costs[0] - run.cost > 10 * first_slope
    if run.feasible and far.any():
        return Diagnosis(Cause.RUNAWAY, indices(far))
    left_a_saddle = diagnosis.cause is Cause.SADDLE
    return replace(diagnosis, cause=Cause.NOT_STATIONARY) if left_a_saddle else diagnosis


def _vanishing_width(nlp: NLP, run: LocalRun, flat: Diagnosis) -> Diagnosis | None:
    """Rows that a distribution fits exactly have scores all alike, as if it were redundant.

    A log-likelihood has no units, so its gains and its rounding can be judged as they are.
    """
    here = nlp.objective(run.point[None], Order.GRADIENT)
    if not here.noise[0] < RESOLVED:
        return replace(flat, cause=Cause.RUNAWAY)
    halved = nlp.box.clip(run.point * (1 - np.eye(len(run.point)) / 2))
    gains = here.cost[0] - nlp.objective(halved, Order.COST).cost
    steep = indices(gains > RESOLVED**0.5)
    return Diagnosis(Cause.POLE, steep) if steep and nlp.constraints is None else None


def conclude_named(run: LocalRun, diagnosis: Diagnosis, method: Method) -> Diagnosis:
    """The same for a method that the user named, which was allowed none."""
    if run.stop is not Stop.STEP_LIMIT or diagnosis.cause not in _UNDER_WAY:
        return diagnosis
    overshoots = isinstance(method, FixedRate) and _overshoots(run, method)
    return replace(diagnosis, cause=Cause.DIVERGED if overshoots else Cause.OUT_OF_STEPS)


def _overshoots(run: LocalRun, method: FixedRate) -> bool:
    """Whether a rate that has not blown up is still too large: it swings and gets nowhere."""
    costs = run.path.costs[-40:]
    if method.rule.adaptive or method.batches or len(costs) < 4:
        return False
    moves = np.diff(run.path.points[-4:], axis=0)
    swings = (np.vecdot(moves[1:], moves[:-1]) < 0).any()
    earlier, later = np.array_split(costs, [len(costs) // 2])
    return bool(swings and later.max() >= earlier.max() - ROUGH_COST / 10 * np.ptp(run.path.costs))
