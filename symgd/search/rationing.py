"""A trial of the user's start. From a bad one, a single integration can outlast a whole search."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Indices
from ..predictors.effort import EFFORT
from ..solve.local import run_batch
from ..solve.loop import Limits, Stop
from ..solve.nlp import NLP
from ..solve.objective import Evaluation, Order

_RATION = 200_000  # right sides for each group: several times what a fair start takes
_OVERHEAD = 500  # that the rest of an evaluation is worth
_STEPS = 40


class _Exhausted(Exception):
    pass


def within_ration[T](nlp: NLP, work: Callable[[NLP], T], groups: int = 1) -> T | None:
    """None if the work takes too much of a numerical solution."""
    if not nlp.inexact:
        return work(nlp)
    limit = EFFORT.spent + _RATION * groups

    def objective(points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        if EFFORT.spent > limit:
            raise _Exhausted
        EFFORT.spent += _OVERHEAD * len(points)
        return nlp.objective(points, order, groups)

    try:
        return work(replace(nlp, objective=objective))
    except _Exhausted:
        return None


def arrived_at(nlp: NLP, starts: Floats) -> Floats | None:
    """The ends of descents from a start for each group, unless one is slow or has no value."""
    groups = np.arange(len(starts))
    method = replace(nlp.method, near=1e-4)
    run = within_ration(
        nlp, lambda nlp: run_batch(nlp, starts, method, Limits(_STEPS), groups), len(starts)
    )
    return None if run is None or (run.stop != Stop.SETTLED).any() else run.end.point
