"""A batch of descents under constraints: through the interior, then onto the active set."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Indices, Mask
from ..linalg import LARGE
from ..loop import Limits, Method, Run, State, Stop, descend
from ..methods.line_search import LineSearch
from ..nlp import NLP
from ..objective import Evaluation, Order
from ..path import Journal, Path, Trace
from ..tolerances import HALF_DIGITS, NEGLIGIBLE
from .active_set import ActiveSet
from .barrier import Bounds
from .interior_point import InteriorPoint, box_with_slacks
from .kkt import newton_step
from .scales import alike_within, variable_sizes

_COLD, _WARM = 0.1, 1e-5  # the first barrier; a small one keeps a run near its start
_COLD_QUADRATIC = 3  # its start has no say in its end, and steps are longest far from the bounds
_FINISHING_STEPS = 200  # x^4 gains a digit in six, where most optima need three in all
_SHORT_PATIENCE = 3  # where each turn is a large factorisation, and the barrier can finish instead
_EXHAUSTING_STEPS = 30
_DONE = (Stop.SETTLED, Stop.ASKED)
_PLAINLY = 1e4  # times its gap: a multiplier that leaves no doubt that its bound is active


def follow_active_set(
    nlp: NLP, start: Floats, multipliers: Floats, limits: Limits, trace: Trace | None = None
) -> Run:
    """From the optimum of a problem that differs very little, with its multipliers."""
    box, points = nlp.box, start[None]
    size = np.maximum(variable_sizes(nlp.evaluate(points, Order.HESSIAN), box), abs(points))
    side = np.where(points <= box.low, -1.0, points >= box.high)
    method = ActiveSet(alike_within(nlp.arrays, size), multipliers, multipliers != 0, side)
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
    interior = InteriorPoint(
        alike_within(nlp.arrays, variable_sizes(first, box)),
        _WARM if warm else _COLD_QUADRATIC if nlp.quadratic else _COLD,
        Bounds.of(*box_with_slacks(box, first)),
        Order.HESSIAN if estimate else method.order,
        estimate,
        nlp.quadratic,
        smooth=not nlp.kinks.variables,
    )
    inside = interior.inside(first.point, box, nlp.arrays) if limits.max_steps else first.point
    if limits.callback and limits.callback(first):  # it sees the start, as the history does
        inside, limits = first.point, replace(limits, callback=lambda _: True)
    if journal is not None:
        journal.parts.append(Path.through(np.zeros(len(starts), int), first))
    has_moved = (inside != first.point).any()
    limits = replace(limits, max_steps=limits.max_steps - int(has_moved))
    start = inside if has_moved or interior.order is not Order.HESSIAN else first
    run = descend(nlp.evaluate, start, interior, box, limits, trace=_stage(journal))
    if interior.order is not Order.HESSIAN:
        run.end = nlp.evaluate(run.end.point, Order.HESSIAN)

    rows = np.flatnonzero(np.isin(run.stop, (Stop.SETTLED, Stop.STUCK)) & ~run.state["hopeless"])
    if not len(rows):
        return run
    left = limits.max_steps - run.steps[rows].min()
    finishing = replace(limits, max_steps=min(left, _FINISHING_STEPS))
    end, state = run.end[rows], _of_members(run.state, rows)
    active_set = _active_set(end, state, interior.bounds)
    if len(interior.bounds.places) > LARGE and not nlp.quadratic:
        active_set = replace(active_set, patience=_SHORT_PATIENCE)
    last = descend(nlp.evaluate, end, active_set, box[rows], finishing, trace=_stage(journal))
    rows = _adopt(run, rows, last, np.isin(last.stop, _DONE), journal)

    # Where very many bounds are all but active, as on the singular arc of a control problem,
    # there is no telling which of them are. The barrier then goes on to the last digits itself.
    rows = rows[run.stop[rows] == Stop.SETTLED]
    if len(rows) and not (estimate or nlp.nonsmooth) and len(interior.bounds.places):
        exhausting = replace(limits, max_steps=min(left, _EXHAUSTING_STEPS))
        _exhaust(replace(nlp, box=box[rows]), run, rows, interior, exhausting, journal)
    return run


def _exhaust(
    nlp: NLP,
    run: Run,
    rows: Indices,
    method: InteriorPoint,
    limits: Limits,
    journal: Journal | None,
) -> None:
    """Lower the barrier to the noise, then land on the bounds that are plainly active."""
    method, box = replace(method, exhaustive=True, order=Order.HESSIAN), nlp.box
    start, resume = run.end[rows], (0, _of_members(run.state, rows))
    last = descend(nlp.evaluate, start, method, box, limits, trace=_stage(journal), resume=resume)
    plain, end = _active_set(last.end, last.state, method.bounds, _PLAINLY), last.end
    on_bounds = np.where(plain.side == 0, end.point, np.where(plain.side < 0, box.low, box.high))
    there = nlp.evaluate(on_bounds, Order.HESSIAN)
    multipliers, held = last.state["multipliers"], (plain.side != 0) | (box.low == box.high)
    active = there.constraints.sparsity.equal | (multipliers != 0)
    back = newton_step(there, multipliers, active, held, plain.size, False, box)
    there = nlp.evaluate(box.clip(there.point + back.step), Order.HESSIAN)
    as_good = there.constraints.feasible & (there.cost <= end.cost + NEGLIGIBLE * back.noise)
    end[as_good] = there[as_good]
    _adopt(run, rows, last, done := np.isin(last.stop, _DONE), journal)
    if journal is not None and done[0]:
        journal.parts.append(Path.through(last.steps, end))


def _active_set(here: Evaluation, interior: State, bounds: Bounds, margin: float = 1) -> ActiveSet:
    """At an interior point, what has a larger multiplier than a gap is active."""
    found, count = here.constraints, here.point.shape[1]
    size = np.maximum(interior["size"], abs(here.point - interior["origin"]))
    scale = (abs(here.gradient) * size).max(axis=1)
    scale = np.maximum(scale, interior["mu"] / HALF_DIGITS)[:, None]
    units = bounds.of_each(np.hstack([size, found.row_scale(size)]))
    gaps = abs(bounds.of_each(np.hstack([here.point, interior["slacks"]])) - interior["ends"])
    near = interior["duals"] * units / scale > margin * gaps / units
    side = bounds.total(-bounds.sides * near)
    return ActiveSet(size, interior["multipliers"], side[:, count:] != 0, side[:, :count])


def _stage(journal: Journal | None) -> Trace | None:
    return journal.trace() if journal else None


def _of_members(state: State, rows: Indices) -> State:
    return {name: values[rows] for name, values in state.items()}


def _adopt(run: Run, rows: Indices, stage: Run, done: Mask, journal: Journal | None) -> Indices:
    """Take the ends of a later stage where it is done. Returns the other members."""
    if journal is not None and not done[0]:
        journal.parts.pop()
    run.end[rows[done]], run.stop[rows[done]] = stage.end[done], stage.stop[done]
    run.state["multipliers"][rows[done]] = stage.state["multipliers"][done]
    return rows[~done]
