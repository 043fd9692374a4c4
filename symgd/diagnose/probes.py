"""For a problem of many variables, a few points of the profile stand in for its whole grid.

All the pivots of the doubtful directions are held at a random blend, and the rest is minimised
again. If the cost is level there, then it is level in all of them, but for a coincidence.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Mask
from ..solve.constrained.kkt import newton_step
from ..solve.linalg import LARGE, dot
from ..solve.local import LocalRun
from ..solve.objective import Evaluation, Order
from ..solve.tolerances import CLEAR, HALF_DIGITS, SIGNIFICANT
from .profile import Profile
from .verdict import OPTIMUM, Cause, Diagnosis, indices

_NEAR = 0.031  # of a variable's size: x^8 rises clear of the noise there
_BESIDE_KINKS = 1e-4  # between which the cost may be level for only a short way
_FAR = 0.83  # which leads back to where a tail such as exp(-x) begins to rise
_STEPS, _SETBACKS = 20, 3  # a bound that clips a step can undo some of the progress
_FEW = 12  # variables and constraints, up to which the whole grid is quick


def probe(profile: Profile, directions: Floats, run: LocalRun) -> Diagnosis | None:
    """None where the whole grid is quick, or is needed."""
    nlp = profile.nlp
    count = len(run.point) + (0 if run.multipliers is None else run.multipliers.size)
    if count <= _FEW or nlp.nonsmooth or ((nlp.fit or nlp.inexact) and nlp.constraints is None):
        return None
    if nlp.constraints is None:  # a variable that ends near zero is not small for that
        profile = replace(profile, size=np.maximum(profile.size, profile.typical_scale))
    pivots, lines, involved = profile.lines(directions)
    if not nlp.quadratic and _has_faded(profile)[pivots].any():
        return None
    is_large = count > LARGE and nlp.constraints is not None
    named = indices(involved.any(axis=0))
    blend = np.random.default_rng(0).uniform(0.5, 1, len(lines)) @ lines / len(lines)
    distance = _BESIDE_KINKS if nlp.kinks.variables else _NEAR
    # If only some of the directions are level, then the flattest is one of them.
    for held, line in [(pivots, blend), (pivots[:1], lines[0])][: len(lines)]:
        near = [_rise(profile, held, side * distance * line) for side in (1, -1)]
        for rise, point in near:
            if rise < 0:
                return Diagnosis(Cause.SADDLE, named, point)
        if not all(rise > 0 for rise, _ in near):
            if not nlp.quadratic and _is_tail(profile, held, line, run):
                return Diagnosis(Cause.RUNAWAY, named)
            # A curvature too slight to show at this distance is not refuted by it.
            predicted = profile.here.curvature.along(distance * line[None])[0] / 2
            is_slight = profile.model.values.min() > 0 and predicted < CLEAR * profile.floor
            return OPTIMUM if is_slight and is_large else Diagnosis(Cause.FLAT, named)
    # A convex cost cannot fall in another blend of them, and a large grid takes too long.
    return Diagnosis(Cause.DEGENERATE) if nlp.convex or is_large else None


def _has_faded(profile: Profile) -> Mask:
    """The variables that have no effect here, though they may have one further off."""
    found, faded = profile.here.constraints, profile.stiffness <= CLEAR * profile.floor
    if found is None:
        return faded
    size = profile.size[None]
    effects = found.transposed_times(1 / found.row_scale(size), abs(found.jacobian)) * size
    return faded & (effects[0] < HALF_DIGITS)


def _is_tail(profile: Profile, pivots: list[int], line: Floats, run: LocalRun) -> bool:
    """Whether the run has come far, along a valley that rises behind it and is level ahead."""
    if abs(run.point).max() <= 10 * abs(run.path.points[0]).clip(min=1).max():
        return False
    outward = _FAR * line * np.sign(dot(line, run.point))
    behind, ahead = (_rise(profile, pivots, side * outward)[0] for side in (-1, 1))
    return ahead == 0 and 0 < behind < np.inf


def _rise(profile: Profile, pivots: list[int], offset: Floats) -> tuple[float, Floats]:
    """How far the least cost rises, which is 0 within the noise, and where that is."""
    nlp, here = profile.nlp, profile.here
    start, pinned = nlp.box.clip(here.point + offset), np.isin(np.arange(len(offset)), pivots)
    if (start == here.point)[0, pivots].all():  # a bound is in the way
        return np.inf, start[0]
    is_smooth = nlp.constraints and not nlp.kinks.variables
    end = _by_newton(profile, start, pinned) if is_smooth else None
    end = end or profile.minimised(start, pinned, nlp.box)[0]
    rise = np.nan_to_num(end.cost[0] - here.cost[0], nan=np.inf, posinf=np.inf)
    return rise * (abs(rise) > SIGNIFICANT * (profile.floor + end.noise[0])), end.point[0]


def _by_newton(profile: Profile, points: Floats, pinned: Mask) -> Evaluation | None:
    """On the active set of the optimum, with the Lagrangian as the cost; None if that fails."""
    nlp, model, box, size = profile.nlp, profile.model, profile.nlp.box, profile.size[None]
    multipliers, held, last = model.multipliers, pinned | np.isinf(model.scale), np.inf
    active = model.here.constraints.sparsity.equal | (multipliers != 0)
    setbacks = 0
    for _ in range(_STEPS):
        here = nlp.evaluate(points, Order.HESSIAN)
        newton = newton_step(here, multipliers, active, held | box.touches(points), size, box=box)
        here.cost += dot(multipliers, here.constraints.values)
        precision = SIGNIFICANT * model.here.noise + abs(here.cost - model.here.cost) / 100
        if newton.reduction[0] <= precision[0]:
            return here
        setbacks += not newton.reduction[0] < 0.7 * last
        if setbacks > _SETBACKS:
            break
        points, multipliers, last = (
            box.clip(points + newton.step),
            newton.multipliers,
            newton.reduction[0],
        )
    return None
