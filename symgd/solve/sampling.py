"""Fits of very many rows do most of their work on a sample."""

from dataclasses import replace

import numpy as np

from .confirm import confirm
from .curvature import Factor
from .finding import OPTIMUM
from .leg import Leg, run_leg
from .line_search import LBFGS, LineSearch
from .loop import Limits, Stop
from .objective import Array
from .task import Task

_WIDE = 40  # parameters, from which the curvature of all rows costs more than many gradients
_SAMPLE_STEPS = 400


def by_way_of_sample(task: Task, sample: Task, start: Array, limits: Limits) -> Leg | None:
    """Converge on a sample first, which leaves two or three passes over all the rows."""
    wide = len(start) >= _WIDE and not task.box.bounded and not task.cornered
    rough = replace(limits, max_steps=min(limits.max_steps, _SAMPLE_STEPS), callback=None)
    # A quadratic has the same curvature everywhere, so one look at it is enough.
    glance = wide and task.quadratic
    first = run_leg(
        sample, start, replace(sample.method, near=1e-6), Limits(0) if glance else rough
    )
    if not (glance or first.stop is Stop.SETTLED) or first.steps >= limits.max_steps:
        return None
    factor = first.end.curvature
    assert isinstance(factor, Factor)
    scale = np.sqrt(factor.diagonal())
    inverse, regular = factor.inverse(scale)
    if not regular[0] or (inverse**2).sum(axis=2).max() > 1e10:
        return None  # the sample may have missed the rows that matter
    if not wide:
        return first
    root = inverse[0] / scale.T

    def newton(gradient: Array) -> Array:
        return gradient @ root @ root.T

    onward = first.point - newton(first.end.gradient)[0]
    left = replace(limits, max_steps=min(limits.max_steps, first.steps + 80))
    leg = run_leg(
        task, onward, LineSearch(LBFGS(30, newton), enough=1e-5 * len(start)), left, first
    )
    confirmed = confirm(task, leg.end.copy().with_curvature(factor)).sure[0]
    return leg.found(OPTIMUM) if confirmed else leg
