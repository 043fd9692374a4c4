"""For a large problem, two points of the profile stand in for its whole grid.

All the pivots of the doubtful directions are held at a random blend, and the rest is minimised
again. If the cost is level there, then it is level in all of them, but for a coincidence.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Mask
from ..solve.constrained.kkt import newton_step
from ..solve.linalg import LARGE
from ..solve.local import LocalRun
from ..solve.nlp import NLP
from ..solve.objective import Evaluation, Order
from ..solve.tolerances import SIGNIFICANT
from .profile import Profile
from .verdict import OPTIMUM, Cause, Diagnosis, indices

_NEAR = 0.031  # of a variable's size: x^8 rises clear of the noise there
_BESIDE_KINKS = 1e-4  # between which the cost may be level for only a short way
_FAR = 0.83  # which leads back to where a tail such as exp(-x) begins to rise
_STEPS = 6
_FEW = 12  # variables and constraints, up to which the whole grid is quick


def suffices(nlp: NLP, run: LocalRun) -> bool:
    """Whether probes are to stand in. A convex cost has no curved valley and no other minimum."""
    count = len(run.point) + (0 if run.multipliers is None else run.multipliers.size)
    is_large = count > LARGE and nlp.constraints is not None
    return not nlp.nonsmooth and (is_large or (nlp.convex and not nlp.fit and count > _FEW))


def probe(profile: Profile, directions: Floats, run: LocalRun) -> Diagnosis:
    if profile.nlp.constraints is None:  # a variable that ends near zero is not small for that
        profile = replace(profile, size=np.maximum(profile.size, profile.typical_scale))
    pivots, lines, involved = profile.lines(directions)
    named = indices(involved.any(axis=0))
    line = np.random.default_rng(0).uniform(0.5, 1, len(lines)) @ lines / len(lines)
    distance = _BESIDE_KINKS if profile.nlp.kinks.variables else _NEAR
    # If only some of the directions are level, then the flattest is one of them.
    for held, offset in [(pivots, line), (pivots[:1], lines[0])][: len(lines)]:
        near = [_rise(profile, held, side * distance * offset) for side in (1, -1)]
        for rise, point in near:
            if rise < 0:
                return Diagnosis(Cause.SADDLE, named, point)
        if not all(rise > 0 for rise, _ in near):
            break
    else:
        return OPTIMUM
    if not profile.nlp.quadratic and abs(run.point).max() > 10 * abs(run.path.points[0]).max():
        outward = _FAR * line * np.sign(line @ run.point)
        inner, outer = (_rise(profile, pivots, side * outward)[0] for side in (-1, 1))
        if outer == 0 and 0 < inner < np.inf:
            return Diagnosis(Cause.RUNAWAY, named)
    return Diagnosis(Cause.FLAT, named)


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
    """On the active set of the optimum, with the Lagrangian as the cost.

    Where its steps do not settle, nothing is known, which counts as level unless the cost curves
    downwards.
    """
    nlp, model, box, size = profile.nlp, profile.model, profile.nlp.box, profile.size[None]
    multipliers, held, last = model.multipliers, pinned | np.isinf(model.scale), np.inf
    active = model.here.constraints.sparsity.equal | (multipliers != 0)
    for _ in range(_STEPS):
        here = nlp.evaluate(points, Order.HESSIAN)
        newton = newton_step(here, multipliers, active, held | box.touches(points), size, box=box)
        if newton.reduction[0] <= SIGNIFICANT * model.here.noise[0]:
            here.cost += np.vecdot(multipliers, here.constraints.values)
            return here
        if not newton.reduction[0] < last:
            break
        points, multipliers, last = (
            box.clip(points + newton.step),
            newton.multipliers,
            newton.reduction[0],
        )
    return None if model.values[0].min() < 0 else model.here
