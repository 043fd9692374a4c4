"""The problem of meeting the constraints at all: the least sum of their squared violations."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Indices
from ..curvature import Sparse
from ..linalg import dot
from ..methods.trust_region import TrustRegion
from ..nlp import NLP, Kinks
from ..objective import Box, Evaluation, Order, clamp_nonfinite
from ..pattern import Pattern
from ..tolerances import EPS, RUNAWAY
from .kkt import Augmented
from .scales import variable_sizes

# The residual is to vanish, however small that makes a variable: y = 1/x, with x far out.
RESTORATION = TrustRegion(use_negative_curvature=True, floor=EPS**7)


def holding_runaway(box: Box, starts: Floats, ends: Floats) -> Box:
    """A run that went far out must meet the constraints out there, so its largest mover is held."""
    growth = abs(ends) / box.size(starts)
    return box.holding(ends, growth >= growth.max(axis=-1, keepdims=True).clip(min=RUNAWAY))


def least_violation(nlp: NLP, start: Floats) -> NLP:
    """It has only bounds, and is undefined wherever the cost is."""
    first, constraints = nlp.evaluate(start[None], Order.HESSIAN), nlp.constraints
    assert constraints is not None
    weights = 1 / first.constraints.row_scale(variable_sizes(first, nlp.box))
    diagonal = Pattern.of(np.zeros(0, int), np.zeros(0, int), len(start))[0]

    def objective(points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        found = constraints(points, order)
        missed = weights * (found.sparsity.equal | ~(found.values < 0))
        residuals = missed * np.where(missed > 0, found.values, 0.0)
        cost = dot(residuals, residuals) / 2
        here = Evaluation(
            points, np.where(np.isnan(nlp.objective(points, Order.COST).cost), np.nan, cost)
        )
        if order >= Order.GRADIENT:
            noise = missed * found.noise
            here.gradient = found.transposed_times(missed * residuals)
            here.noise = dot(abs(residuals) + noise, noise)
        if order > Order.GRADIENT:
            level = replace(here, curvature=Sparse(0 * points, diagonal), constraints=found)
            here.curvature = Augmented.of(level, missed * residuals, missed)
        return clamp_nonfinite(here)

    def smoothed(point: Floats, step: Floats) -> NLP:
        assert nlp.kinks.smoothed is not None
        smooth = least_violation(nlp.kinks.smoothed(point, step), start)
        return replace(smooth, kinks=Kinks(nlp.kinks.variables))

    return NLP(
        objective, nlp.box, kinks=Kinks(nlp.kinks.variables, smoothed if nlp.nonsmooth else None)
    )
