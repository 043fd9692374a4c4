"""Is this point an optimum? Judged from the point alone, whichever method reached it.

Nothing here has units. Gains are compared with the cost's own rounding noise, and distances with
the variables' own sizes.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..solve.curvature import Region
from ..solve.linalg import norm
from ..solve.local import run_local
from ..solve.loop import Limits, Stop
from ..solve.nlp import NLP
from ..solve.objective import NEGLIGIBLE, Box, Evaluation, Objective, Order
from ..solve.path import Path
from ..solve.tolerances import EPS
from .identifiability import spare_parameters
from .profile import Valley
from .verdict import OPTIMUM, Diagnosis, Verdict, places

_PROBE_RISE = 4096  # times the noise: enough to measure, and too little to leave the quadratic
_MOST_PROBES = 24


def judge(nlp: NLP, point: Floats, reach: Floats, thorough: bool = True) -> Diagnosis:
    """Slope and curvature first; where they cannot tell, the floor of the valley is surveyed.

    `reach` is how large each variable has been. Without `thorough`, only a plain optimum or a
    redundant fit is recognised, and anything else is called stalled.
    """
    objective, box = nlp.objective, nlp.box
    here = best_curvature(nlp, point)
    if not np.isfinite(here.cost[0]):
        return Diagnosis(Verdict.STALLED, detail="undefined")
    if (vast := abs(point) > 1e140).any():  # their squares overflow, so nothing can be confirmed
        return Diagnosis(Verdict.UNBOUNDED, places(vast))
    if (
        nlp.is_fit
        and (minute := (abs(point) < 1e-140) & (here.curvature.diagonal()[0] > 1e280)).any()
    ):
        return Diagnosis(Verdict.STALLED, places(minute), "centre")
    if nlp.is_fit and (spare := spare_parameters(nlp, here)) is not None:
        return Diagnosis(Verdict.NOT_UNIQUE, places(spare))
    size = np.where(abs(point) > 1e-8 * reach, abs(point), reach)
    gradient, diagonal = here.gradient[0], abs(here.curvature.diagonal()[0])
    pressed = box.blocks(point, -gradient) & (abs(gradient) * size > 1e3 * here.noise[0])
    held = pressed | (box.low == box.high)
    if held.all():
        return OPTIMUM
    scale = np.where(held, np.inf, _scale(diagonal, size))[None]
    values, vectors = (part[0] for part in here.curvature.spectrum(scale))
    directions = (vectors / scale.T).T
    free = (vectors[held] ** 2).sum(axis=0) < 0.5

    step = _newton_step(here, scale, values, vectors)
    gain = abs(gradient @ step) / 2
    still = abs(step) > 1e-8 * abs(point) + 1e-12 * reach
    noise = here.noise[0] + diagonal @ (EPS * size * (point == 0)) ** 2
    level = gain <= NEGLIGIBLE * noise or not still.any()
    moving = Diagnosis(Verdict.STALLED, places(still))
    pole = Diagnosis(Verdict.UNBOUNDED, (int((abs(gradient) * size).argmax()),), "pole")
    floor = max(noise, gain)
    if not level or not np.isfinite(floor):
        return pole if _is_pole(nlp, here, size) else moving
    firm = ~free | (values > 0)
    if not nlp.quadratic:
        tested = np.flatnonzero(free & (values > 0))[:_MOST_PROBES]
        firm[tested] = _rise_as_predicted(
            objective, here, box, directions[tested], values[tested], floor
        )
    if firm.all():
        return OPTIMUM
    if _is_pole(nlp, here, size):
        return pole
    valley = Valley(nlp, here, size, reach, floor, scale[0])
    if not thorough:
        return (valley.redundancy(directions[~firm]) if nlp.is_fit else None) or moving
    diagnosis = valley.survey(directions[~firm])
    return (
        replace(diagnosis, detail="degenerate")
        if diagnosis.verdict is Verdict.OPTIMUM
        else diagnosis
    )


def best_curvature(nlp: NLP, point: Floats) -> Evaluation:
    """The exact Hessian, unless a fit is so ill-conditioned that only its factor has digits."""
    if not nlp.is_fit:
        return nlp.objective(point[None], Order.HESSIAN)
    here = nlp.objective(point[None], Order.GAUSS_NEWTON)
    if nlp.quadratic:
        return here
    exact = nlp.objective(point[None], Order.HESSIAN)
    scale = np.sqrt(here.curvature.diagonal())
    if scale.all() and here.curvature.spectrum(scale)[0][0, 0] < 1e-12:
        here.noise = np.maximum(here.noise, exact.noise)
        return here
    return exact


def _scale(diagonal: Floats, size: Floats) -> Floats:
    stiffest = np.sqrt((diagonal * size**2).max()) or 1.0
    return np.where(diagonal > 0, np.sqrt(diagonal), stiffest / size)


def _newton_step(here: Evaluation, scale: Floats, values: Floats, vectors: Floats) -> Floats:
    """The step to the model's stationary point, over the directions that have curvature."""
    gradient = here.gradient / scale
    if len(values) < scale.size:  # a sparse matrix gives one eigenvalue, and solves for the rest
        region = Region(gradient, scale, np.array([np.inf]), np.zeros(1), False)
        return (here.curvature.step(region)[0] / scale)[0]
    slopes = gradient[0] @ vectors
    return -(vectors @ np.where(values != 0, slopes / values, 0.0)) / scale[0]


def _is_pole(nlp: NLP, here: Evaluation, size: Floats) -> bool:
    """Whether each factor of ten closer gains as much as the last, as it does for log(x)."""
    uphill = size * np.sign(nlp.box.projected_gradient(here))
    points = nlp.box.clip(here.point + np.array([[1e-14], [1e-11], [1e-8], [1e-5]]) * uphill)
    costs = nlp.objective(points, Order.COST).cost
    gains = np.diff(costs)
    return bool((gains[:-1] > 0.6 * gains[1:]).all() and gains[-1] > 1e-9 * abs(costs[-1]))


def _rise_as_predicted(
    objective: Objective,
    here: Evaluation,
    box: Box,
    directions: Floats,
    values: Floats,
    floor: float,
) -> Floats:
    """Whether the cost really rises on both sides as the curvature says.

    It does not on a tail such as exp(-x), at an inflection, or across a curved valley.
    """
    if not len(directions):
        return np.zeros(0, bool)
    offsets = directions * np.sqrt(2 * _PROBE_RISE * floor / values)[:, None]
    points = box.clip(here.point + np.concatenate([offsets, -offsets]))
    steps = points - here.point
    model = here.curvature[np.zeros(len(steps), int)]
    predicted = steps @ here.gradient[0] + model.along(steps) / 2
    rise = objective(points, Order.COST).cost - here.cost
    agrees = (abs(rise - predicted) <= 0.3 * predicted + 4 * floor) | (norm(steps) == 0)
    agrees &= (predicted > 16 * floor) | (
        points != here.point + np.concatenate([offsets, -offsets])
    ).any(axis=1)
    return agrees.reshape(2, -1).all(axis=0)


def judge_at_tolerance(nlp: NLP, point: Floats, reach: Floats) -> Diagnosis:
    """The user's tolerance is met, so only the curvature, and its fading, can speak against it."""
    here = best_curvature(nlp, point)
    held = nlp.box.projected_gradient(here)[0] != here.gradient[0]
    scale = np.where(held, np.inf, _scale(abs(here.curvature.diagonal()[0]), reach))
    values, vectors = (part[0] for part in here.curvature.spectrum(scale[None]))
    met = replace(OPTIMUM, detail="tolerance")
    if values[0] > 0 and (nlp.quadratic or _closes_in(nlp, here, scale[None], values, vectors)):
        return met
    # Just off a curved valley the curvature is slightly negative, and beside an inflection it is
    # slightly positive, so see where the slope leads.
    local = run_local(nlp, point, replace(nlp.method, use_negative_curvature=False), Limits(200))
    on_a_tail = values[0] > 0 and local.stop is Stop.STEP_LIMIT
    diagnosis = look_ahead(nlp, local.path) if on_a_tail else judge(nlp, local.point, reach)
    if values[0] > 0:
        return diagnosis if diagnosis.verdict in (Verdict.SADDLE, Verdict.UNBOUNDED) else met
    if diagnosis.verdict is Verdict.NOT_UNIQUE and values[0] > -0.1:
        return diagnosis
    if values[0] < 0 or diagnosis.verdict is Verdict.SADDLE:
        affected = places(abs(vectors[:, 0]) > 0.1)
        moved = (local.point != point).any()
        return Diagnosis(
            Verdict.SADDLE, affected, better=local.point if moved else diagnosis.better
        )
    return met if diagnosis.verdict.success else diagnosis


def _closes_in(nlp: NLP, here: Evaluation, scale: Floats, values: Floats, vectors: Floats) -> bool:
    """Whether a Newton step leaves under a tenth of each slope. An inflection leaves 1/4."""
    point = nlp.box.clip(here.point + _newton_step(here, scale, values, vectors))
    before, after = (
        abs(nlp.box.projected_gradient(at)) for at in (here, nlp.objective(point, Order.GRADIENT))
    )
    return bool((after <= 0.1 * before).all())


def look_ahead(nlp: NLP, path: Path) -> Diagnosis:
    """Survey the way that a slow run was going or, if it has barely moved, the flattest way."""
    point, here = path.points[-1], best_curvature(nlp, path.points[-1])
    size = nlp.box.size(point)
    scale = _scale(abs(here.curvature.diagonal()[0]), size)
    heading = point - path.points[len(path.points) * 3 // 4 - 1]
    values, vectors = here.curvature.spectrum(scale[None])
    if (abs(heading) < 1e-6 * size).all() or (nlp.is_fit and abs(values[0, 0]) < 1e-8):
        if abs(values[0, 0]) > 1e-8:
            return Diagnosis(Verdict.STALLED)
        heading = vectors[0, :, 0] / scale
    return Valley(nlp, here, size, size, here.noise[0], scale).survey(heading[None], scatter=False)
