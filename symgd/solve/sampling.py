"""Fits of very many rows do most of their work on a sample."""

from dataclasses import replace

import numpy as np

from .curvature import Factor
from .finding import OPTIMUM
from .judge import fits_confirmed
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
    first = run_leg(sample, start, replace(sample.method, enough=1e9), rough)
    if first.stop is not Stop.SETTLED or first.steps >= limits.max_steps:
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
    method = LineSearch(LBFGS(30, lambda gradient: gradient @ root @ root.T), enough=1e-3)
    leg = run_leg(
        task,
        first.point,
        method,
        replace(limits, max_steps=min(limits.max_steps, first.steps + 80)),
        first,
    )
    confirmed = fits_confirmed(task, leg.end.copy().with_curvature(factor))[0]
    return leg.found(OPTIMUM) if confirmed else leg
