"""A trial of the user's start. From a bad one, a single integration can outlast a whole search."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Indices
from ..compile.fit import Fit
from ..predictors.effort import EFFORT
from ..solve.local import run_batch
from ..solve.loop import Limits, Stop
from ..solve.nlp import NLP
from ..solve.objective import Evaluation, Order
from ..symbolic.problem import OUTPUT
from ..symbolic.tree import ONE

_BUDGET = 200_000  # right sides for each group: several times what a fair start takes
_OVERHEAD = 500  # that the rest of an evaluation is worth
_STEPS, _ROWS = 40, 2000
_POOR = 0.25  # of the variance
_SLIGHT = 0.01  # of the weighted variance of all outputs


class _Exhausted(Exception):
    pass


def within_budget[T](nlp: NLP, work: Callable[[NLP], T], groups: int = 1) -> T | None:
    """None if the work takes too much of a numerical solution."""
    if not nlp.inexact:
        return work(nlp)
    limit = EFFORT.spent + _BUDGET * groups

    def objective(points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        if EFFORT.spent > limit:
            raise _Exhausted
        EFFORT.spent += _OVERHEAD * len(points)
        return nlp.objective(points, order, groups)

    try:
        return work(replace(nlp, objective=objective))
    except _Exhausted:
        return None


def arrived_at(fit: Fit, starts: Floats) -> Floats | None:
    """The ends of descents from a start for each group, unless one is slow or ends badly."""
    groups, method = np.arange(len(starts)), replace(fit.nlp.method, near=1e-4)
    run = within_budget(
        fit.nlp, lambda nlp: run_batch(nlp, starts, method, Limits(_STEPS), groups), len(starts)
    )
    if run is None or (run.stop != Stop.SETTLED).any():
        return None
    members = [fit] if fit.groups == 1 else map(fit.group, groups)
    ends = run.end.point
    return None if any(map(is_poor, members, ends, run.end.cost, strict=True)) else ends


def is_poor(fit: Fit, point: Floats, cost: float) -> bool:
    """Whether a numerical solution misses much of some output, as it does in a false minimum."""
    if not fit.nlp.inexact:
        return False
    columns, model = fit.sample(_ROWS), fit.model
    observed = fit.value(model.left, point, columns)
    outputs = columns.get(OUTPUT.name, 0 * observed)
    each = [outputs == k for k in np.unique(outputs)]
    variances = np.array([observed[rows].var() for rows in each])
    is_plain = model.spread is ONE
    spreads = np.ones(len(observed)) if is_plain else fit.value(model.spread, point, columns)

    def is_much(missed: Floats) -> bool:
        poor = (missed > _POOR * variances) & (variances > 0)
        if poor.any() and model.is_weighted:  # an output that barely weighs may be neglected
            weights = np.array([np.mean(spreads[rows] ** -2.0) for rows in each])
            poor &= weights * missed > _SLIGHT * (weights @ variances)
        return bool(poor.any())

    # No output misses more than the whole cost, which mostly spares another solution.
    most = np.array([cost * (spreads[rows] ** 2).max() / rows.mean() for rows in each])
    if model.loss.is_squares and not is_much(most):
        return False
    misses = (observed - fit.value(model.prediction, point, columns)) ** 2
    return is_much(np.array([misses[rows].mean() for rows in each]))
