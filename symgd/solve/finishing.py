"""The last digits of an optimum."""

from dataclasses import replace

import numpy as np

from .confirm import polish
from .curvature import Factor
from .finding import OPTIMUM
from .leg import Leg, run_leg
from .loop import Limits, Stop
from .objective import Array, Order, faults_of
from .path import Path
from .task import Task


def polished(task: Task, leg: Leg) -> Leg | None:
    """A fit that has come near an optimum, taken there and confirmed, if it is that simple."""
    sure, points = polish(task, leg.end)
    if not sure[0]:
        return None
    path = leg.path.then(Path.along(points))
    return Leg(path, Stop.SETTLED, points[-1], task, OPTIMUM)


def refined(task: Task, leg: Leg, limits: Limits) -> Leg:
    """An optimum so ill-conditioned that rounding in the residuals shows, in extended precision."""
    if task.precise is None or task.dear or not isinstance(leg.end.curvature, Factor):
        return leg
    precise, method = replace(task, objective=task.precise()), replace(task.method, radius=1e100)
    return replace(run_leg(precise, leg.point, method, limits, leg), judged=task)


def zeroed(task: Task, leg: Leg) -> Leg:
    """Values such as 1e-33 are on their way to 0; make them 0 if that is at least as good."""
    for small in (1e-3, 1e-14) if leg.constrained is None else ():
        point = task.box.clip(np.where(abs(leg.point) < small * leg.reach, 0.0, leg.point))[None]
        if (point == leg.point).all():
            break
        there, faults = faults_of(task.objective, point, Order.COST)
        if there.cost[0] <= leg.cost and "divide by zero" not in faults:
            here = task.objective(point, Order.GRADIENT)
            slopes = (abs(task.box.downhill(at)[0]) @ leg.reach for at in (here, leg.end))
            if next(slopes) <= next(slopes):
                return replace(leg, path=leg.path.then(Path.through(np.zeros(1, int), here)))
    return leg


def without_dust(task: Task, points: Array) -> Array:
    """The ends of constrained runs, made fit to start from.

    A value such as 1e-13 that stands for zero would give the constraints a false scale.
    """
    if task.constraints is None:
        return points
    here, largest = task.objective(points, Order.HESSIAN), abs(points).max(axis=1, keepdims=True)
    effect = abs(here.gradient * points) + abs(here.curvature.diagonal()) * points**2
    idle = effect < 1e-8 * abs(here.cost)[:, None]
    dust = np.where(effect > 0, idle, abs(points) < 1e-12 * largest)
    return task.box.clip(np.where(dust, 0.0, points))
