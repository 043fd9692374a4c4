"""The last digits of an optimum."""

from dataclasses import replace

import numpy as np

from .curvature import Factor, Region
from .leg import Leg, run_leg
from .loop import Limits, Stop
from .methods import NEWTON
from .objective import Array, Local, Order, faults_of
from .path import Path
from .task import Task


def finished(task: Task, leg: Leg, limits: Limits) -> Leg:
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
