"""The last digits of an optimum, which the cost alone is too flat to give."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Indices, Mask
from .curvature import Factor
from .linalg import LARGE
from .local import LocalRun, run_local
from .loop import Limits, Stop
from .nlp import NLP
from .objective import Evaluation, Order, faults_of
from .optimality import Optimality, check_fits, check_optimality
from .path import Path
from .tolerances import CLEAR, DUST, NEGLIGIBLE

_MOST_STEPS = 8
_ILL_CONDITIONED = 1e5  # variance inflation, from which residuals need extended precision
_SHORT = 1e-2  # of a variable's size: a step that needs no check, where every evaluation counts
_SLIGHT = 3e-4  # the same for a numerical solution, whose first Newton step then leaves 7 digits
_UNDER_WAY = 1e-3  # of a variable's size: x^8 is flat to rounding well before it is at 0


def refine(nlp: NLP, run: LocalRun, limits: Limits) -> tuple[LocalRun, Optimality | bool]:
    """The finished run, and the test of its end; True if that is already confirmed."""
    if run.stop not in (Stop.SETTLED, Stop.STUCK, Stop.STEP_LIMIT):
        return run, False
    by_scores = nlp.fit is not None and nlp.fit.by_scores
    is_fit = (by_scores or isinstance(run.end.curvature, Factor)) and nlp.constraints is None
    if is_fit and run.stop is not Stop.STEP_LIMIT:
        confirmed, points = polish(nlp, run.end)
        path = run.path.then(Path.along(points))
        if confirmed[0] and path.steps[-1] <= limits.max_steps:
            return replace(run, path=path, end=points[-1]), True
        run = run_local(nlp, run.point, nlp.method, limits, run)
    unsnapped, run = run, snapped_to_zero(nlp, run)
    at = run.end if run is unsnapped and nlp.constraints is not None else run.point[None]
    optimality = check_optimality(nlp, at, run.typical_scale, run.multipliers)
    if run.multipliers is not None and optimality.stationary[0]:
        run = replace(run, multipliers=optimality.model.multipliers)
    if is_fit and optimality.confirmed[0] and nlp.fit and nlp.fit.precise and not nlp.expensive:
        # The fit is so ill-conditioned that the rounding of its residuals shows.
        precise = replace(nlp, objective=nlp.fit.precise())
        return run_local(precise, run.point, replace(nlp.method, radius=1e100), limits, run), True
    return run, optimality


def snapped_to_zero(nlp: NLP, run: LocalRun) -> LocalRun:
    """Values such as 1e-33 are on their way to 0, and are made 0 if that is at least as good."""
    is_blurred = nlp.constraints is not None or nlp.inexact
    scale, slack = run.typical_scale, NEGLIGIBLE * run.end.noise[0] * is_blurred
    # Of many entries some are small by chance, and each trial is as dear as a step.
    for share in (_UNDER_WAY, DUST)[nlp.constraints is not None and len(scale) > LARGE :]:
        point = nlp.box.clip(np.where(abs(run.point) < share * scale, 0.0, run.point))
        if (point == run.point).all():
            break
        there, faults = faults_of(nlp.objective, point[None], Order.COST)
        if not there.cost[0] <= run.cost + slack or "divide by zero" in faults:
            continue
        snapped = run.moved_to(nlp, point)
        if nlp.constraints is not None:
            as_good = snapped.feasible and (
                nlp.nonsmooth
                or check_optimality(nlp, point[None], scale, run.multipliers).stationary[0]
            )
        else:
            after, before = (abs(nlp.box.projected_gradient(r.end)[0]) for r in (snapped, run))
            as_good = after @ scale <= before @ scale
        if as_good:
            return snapped
    return run


def polish(
    nlp: NLP, here: Evaluation, groups: Indices | None = None
) -> tuple[Mask, list[Evaluation]]:
    """Fits from near an optimum to its last digits: which got there, and the points on the way.

    Gauss-Newton converges linearly, but the exact Hessian that confirms the optimum gives steps
    that each gain several digits. The last is too small to need evaluating.
    """
    assert nlp.fit is not None
    found = check_fits(nlp, here, groups, nlp.fit.near)
    near, objective, order, points = found.confirmed, nlp.objective, nlp.approach.order, [here]
    if not near.any():
        return near, points
    # Rounding in the residuals shows where the fit is ill-conditioned, or they are all but zero.
    delicate = (found.inflation > _ILL_CONDITIONED) | (abs(here.cost) < CLEAR * here.noise)
    if nlp.fit.precise and not nlp.expensive and delicate[near].any():
        objective = nlp.fit.precise()
        here = objective(here.point, order, groups)
    going, last = near, np.full(len(near), np.inf)
    for _ in range(_MOST_STEPS):
        step, reduction = found.newton(here.gradient)
        step[~near] = 0.0
        tiny = _is_last(here, step, reduction, last, nlp.precision)
        going = going & ~tiny & (reduction < last / 4)
        # Even many rows may leave a shape such as df so vague that a step changes the Hessian.
        short = (abs(step) <= _SHORT * abs(here.point)).all(axis=1) | (not nlp.fit.by_scores)
        slight = (abs(step) <= _SLIGHT * abs(here.point)).all(axis=1) & (last == np.inf)
        unchecked = (short & nlp.expensive) | (slight & nlp.inexact)
        if not (going & ~unchecked).any():
            break
        here = objective(nlp.box.clip(here.point + step), order, groups)
        last = reduction
        points.append(here)
    end = nlp.box.clip(here.point + step)
    # The rounding of the gradient alone would predict a reduction of about noise²/cost.
    level = tiny | (reduction * abs(here.cost) <= 100 * here.noise**2)
    level |= unchecked & (end == here.point + step).all(axis=1)
    # A bound that held the point must still be pressed against.
    held = (found.whiten == 0).all(axis=2)
    confirmed = near & level & (nlp.box.blocks(here.point, -here.gradient) | ~held).all(axis=1)
    if (CLEAR * reduction > abs(here.cost))[confirmed].any():  # an exact fit: its cost is rounding
        return confirmed, [*points, objective(end, order, groups)]
    gradient = here.gradient + here.curvature.times(step)
    final = Evaluation(end, here.cost - reduction * confirmed, gradient, here.noise, here.curvature)
    return confirmed, [*points, final]


def _is_last(
    here: Evaluation, step: Floats, reduction: Floats, last: Floats, precision: float
) -> Mask:
    """Whether the step leaves twelve digits, or as many as the model has.

    It is taken to shrink the error as much as the last did.
    """
    wanted = max(precision, 1e-12)
    share = np.minimum(wanted * np.sqrt(last / reduction), 1e5 * wanted) * (last < np.inf)
    tiny = (abs(step) <= np.fmax(share, max(wanted, 1e-10))[:, None] * abs(here.point)).all(axis=1)
    return tiny & (reduction <= NEGLIGIBLE * here.noise)
