"""Fits of very many rows do most of their work on a sample."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..diagnose.solution import Solution
from ..diagnose.verdict import OPTIMUM
from ..solve.local import LocalRun, run_local
from ..solve.loop import Limits, Stop
from ..solve.methods.line_search import LBFGS, LineSearch
from ..solve.nlp import NLP
from ..solve.objective import Order
from ..solve.optimality import check_fits
from ..solve.tolerances import ROUGH_COST

_WIDE = 40  # parameters, from which the curvature of all rows costs more than many gradients
_SAMPLE_STEPS = 400
_SLIGHT = 50  # times less than the sample gained


def was_misled(nlp: NLP, sampled: LocalRun, last: Solution) -> bool:
    """Whether the start is lower than the end, since the sample lacks the rows that it fits."""
    start, on_sample = sampled.path.points[:1], sampled.path.costs[0]
    if last.cost < on_sample - abs(on_sample) / 10:  # which spares a pass over the rows
        return False
    # A log-likelihood has no natural zero. Its measure is what the other rows had left to gain.
    if nlp.fit and nlp.fit.by_scores and last.verdict.success and last.end.curvature is not None:
        left = last.end.curvature.along((last.point - sampled.point)[None])[0] / 2
        if 0 < _SLIGHT * left < on_sample - sampled.cost:
            return False
    return bool(nlp.objective(start, Order.COST).cost[0] < last.cost - ROUGH_COST * abs(last.cost))


def by_way_of_sample(nlp: NLP, start: Floats, limits: Limits) -> LocalRun | None:
    """Converge on a sample first, which leaves two or three passes over all the rows."""
    if (sample := nlp.sample) is None or nlp.constraints is not None or limits.tol is not None:
        return None
    wide = len(start) >= _WIDE and not nlp.box.bounded and not nlp.nonsmooth
    rough = replace(limits, max_steps=min(limits.max_steps, _SAMPLE_STEPS), callback=None)
    # A quadratic has the same curvature everywhere, so one look at it is enough.
    glance = wide and nlp.quadratic
    method = replace(sample.approach, near=1e-6)
    first = run_local(sample, start, method, Limits(0) if glance else rough)
    if not (glance or first.stop is Stop.SETTLED) or first.steps >= limits.max_steps:
        return None
    factor = first.end.curvature.factor()
    scale = np.sqrt(factor.diagonal())
    inverse, regular = factor.inverse(scale)
    if not regular[0] or (inverse**2).sum(axis=2).max() > 1e10:
        return None  # the sample may have missed the rows that matter
    if not wide:
        return first
    root = inverse[0] / scale.T

    def newton(gradient: Floats) -> Floats:
        return gradient @ root @ root.T

    onward = first.point - newton(first.end.gradient)[0]
    left = replace(limits, max_steps=min(limits.max_steps, first.steps + 80))
    preconditioned = LineSearch(LBFGS(30, newton), enough=1e-5 * len(start))
    run = run_local(nlp, onward, preconditioned, left, first)
    confirmed = check_fits(nlp, replace(run.end, curvature=first.end.curvature)).confirmed[0]
    return Solution.of_run(run, OPTIMUM) if confirmed else run
