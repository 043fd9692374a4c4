"""A batch of descents under constraints: through the interior, then onto the active set."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats
from ..loop import Limits, Method, Run, Stop, descend
from ..methods.line_search import LineSearch
from ..nlp import NLP
from ..objective import Order
from ..path import Journal, Path, Trace
from .active_set import ActiveSet
from .interior_point import InteriorPoint, bounds_of
from .scales import variable_sizes

_COLD, _WARM = 0.1, 1e-5  # the first barrier; a small one keeps a run near its start
_FINISHING_STEPS = 200  # x^4 gains a digit in six, where most optima need three in all


def follow_active_set(
    nlp: NLP, start: Floats, multipliers: Floats, limits: Limits, trace: Trace
) -> Run:
    """From the optimum of a problem that differs very little, with its multipliers."""
    box, points = nlp.box, start[None]
    size = np.maximum(variable_sizes(nlp.evaluate(points, Order.HESSIAN), box), abs(points))
    side = np.where(points <= box.low, -1.0, points >= box.high)
    method = ActiveSet(size, multipliers, multipliers != 0, side)
    return descend(nlp.evaluate, points, method, box, replace(limits, tol=None), trace=trace)


def descend_within(
    nlp: NLP,
    starts: Floats,
    method: Method,
    limits: Limits,
    journal: Journal | None = None,
    warm: bool = False,
) -> Run:
    """The method only says where the curvature comes from. The run's state has the multipliers."""
    box, limits = nlp.box, replace(limits, tol=None)
    first = nlp.evaluate(box.clip(starts), Order.HESSIAN)
    estimate = method.direction if isinstance(method, LineSearch) else None
    order = Order.HESSIAN if estimate else method.order
    size, barrier = variable_sizes(first, box), _WARM if warm else _COLD
    interior = InteriorPoint(size, barrier, bounds_of(box, first), order, estimate, nlp.quadratic)
    inside = interior.inside(first.point, box) if limits.max_steps else first.point
    if journal is not None:
        journal.parts.append(Path.through(np.zeros(len(starts), int), first))
    limits = replace(limits, max_steps=limits.max_steps - int((inside != first.point).any()))
    trace = journal.trace() if journal else None
    run = descend(nlp.evaluate, inside, interior, box, limits, trace=trace)

    rows = np.flatnonzero(np.isin(run.stop, (Stop.SETTLED, Stop.STUCK)) & ~run.state["hopeless"])
    if not len(rows):
        return run
    state = {name: values[rows] for name, values in run.state.items()}
    active_set = ActiveSet.after(run.end[rows], state, interior.bounds)
    left = min(limits.max_steps - run.steps[rows].min(), _FINISHING_STEPS)
    limits, trace = replace(limits, max_steps=left), journal.trace() if journal else None
    last = descend(nlp.evaluate, run.end.point[rows], active_set, box[rows], limits, trace=trace)
    done = np.isin(last.stop, (Stop.SETTLED, Stop.ASKED))
    if journal is not None and not done[0]:
        journal.parts.pop()
    if order is not Order.HESSIAN:
        run.end = nlp.evaluate(run.end.point, Order.HESSIAN)
    run.end[rows[done]], run.stop[rows[done]] = last.end[done], last.stop[done]
    run.state["multipliers"][rows[done]] = last.state["multipliers"][done]
    return run
