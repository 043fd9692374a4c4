"""The last digits of an optimum."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..diagnose.verdict import OPTIMUM
from .curvature import Factor
from .local import LocalRun, run_local
from .loop import Limits, Stop
from .nlp import NLP
from .objective import Order, faults_of
from .optimality import polish
from .path import Path


def polished(nlp: NLP, local: LocalRun) -> LocalRun | None:
    """A fit that has come near an optimum, taken there and confirmed, if it is that simple."""
    sure, points = polish(nlp, local.end)
    if not sure[0]:
        return None
    path = local.path.then(Path.along(points))
    return LocalRun(path, Stop.SETTLED, points[-1], nlp, OPTIMUM)


def refined(nlp: NLP, local: LocalRun, limits: Limits) -> LocalRun:
    """An optimum so ill-conditioned that rounding in the residuals shows, in extended precision."""
    if nlp.precise is None or nlp.expensive or not isinstance(local.end.curvature, Factor):
        return local
    precise, method = replace(nlp, objective=nlp.precise()), replace(nlp.method, radius=1e100)
    return replace(run_local(precise, local.point, method, limits, local), judged=nlp)


def zeroed(nlp: NLP, local: LocalRun) -> LocalRun:
    """Values such as 1e-33 are on their way to 0; make them 0 if that is at least as good."""
    for small in (1e-3, 1e-14) if local.constrained is None else ():
        point = nlp.box.clip(np.where(abs(local.point) < small * local.reach, 0.0, local.point))[
            None
        ]
        if (point == local.point).all():
            break
        there, faults = faults_of(nlp.objective, point, Order.COST)
        if there.cost[0] <= local.cost and "divide by zero" not in faults:
            here = nlp.objective(point, Order.GRADIENT)
            slopes = (
                abs(nlp.box.projected_gradient(at)[0]) @ local.reach for at in (here, local.end)
            )
            if next(slopes) <= next(slopes):
                return replace(local, path=local.path.then(Path.through(np.zeros(1, int), here)))
    return local


def without_dust(nlp: NLP, points: Floats) -> Floats:
    """The ends of constrained runs, made fit to start from.

    A value such as 1e-13 that stands for zero would give the constraints a false scale.
    """
    if nlp.constraints is None:
        return points
    here, largest = nlp.objective(points, Order.HESSIAN), abs(points).max(axis=1, keepdims=True)
    effect = abs(here.gradient * points) + abs(here.curvature.diagonal()) * points**2
    idle = effect < 1e-8 * abs(here.cost)[:, None]
    dust = np.where(effect > 0, idle, abs(points) < 1e-12 * largest)
    return nlp.box.clip(np.where(dust, 0.0, points))
