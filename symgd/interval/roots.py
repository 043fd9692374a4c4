"""Every root of a square system in a box, with proof that none is missing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sympy import Expr

from ..arrays import Floats, Mask
from ..symbolic.intervals import EPS, Interval, clipped, holds, hull
from .clusters import merged
from .elimination import consequences
from .far_field import finite_box
from .isolation import SMALLEST, isolate
from .newton import System, hansen_sengupta, is_empty, may_vanish, middle
from .program import OutOfRange, Program
from .recording import Recorder
from .tape import Tape, TooLong, Value

_LONGEST = 20_000  # operations of the equations and their slopes
_GUESSES, _STEPS = 400, 20  # of Newton's method, where the search did not finish
_INFLATIONS = 6
_GROUPS = 6  # of unknowns, for which bounds are sought apart from the others


@dataclass(frozen=True)
class Roots:
    points: Floats  # (count, unknowns). One within rounding of a bound counts as inside.
    boxes: Interval  # (2, count, unknowns), each of which holds exactly one root
    unresolved: Interval  # likewise. Every other root is in one of these.

    @property
    def complete(self) -> bool:
        return not self.unresolved.shape[1]


@np.errstate(all="ignore")
def roots_of(
    equations: Sequence[Expr], unknowns: Sequence[Expr], low: Floats, high: Floats
) -> Roots:
    """The bounds may be infinite. A point where an equation has no value is no root."""
    box, recorder = np.array([low, high], float), _recorder(unknowns)
    tape = recorder.tape
    try:
        values = [recorder(equation) for equation in equations]
        values += consequences(tape, values, _unbounded(box))
        system = System(tape, values, list(recorder.domain))
    except TooLong, OutOfRange:
        return Roots(np.empty((0, len(unknowns))), np.empty((2, 0, len(unknowns))), box[:, None])
    narrow, unreached = isolate(system, _searched(tape, values, box))
    candidates = np.concatenate([narrow, _guesses(system, unreached)], axis=2)
    boxes, doubtful = _verified(system, candidates)
    boxes, doubtful = (each[:, :, _meets(each, box)] for each in (boxes, doubtful))
    points = clipped(_polished(system, boxes), *box[:, :, None])
    unresolved = merged(np.concatenate([clipped(doubtful, *box[:, :, None]), unreached], axis=2))
    order = np.lexsort(points[::-1])
    return Roots(points.T[order], boxes.mT[:, order], unresolved.mT)


def enclose(exprs: Sequence[Expr], unknowns: Sequence[Expr], boxes: Interval) -> Interval:
    """Their ranges on boxes given as (2, count, unknowns), as (2, count, exprs)."""
    recorder = _recorder(unknowns)
    try:
        program = Program(recorder.tape, [recorder(expr) for expr in exprs])
    except TooLong, OutOfRange:
        return np.multiply.outer([-np.inf, np.inf], np.ones((boxes.shape[1], len(exprs))))
    return program(boxes.mT).mT


def _recorder(unknowns: Sequence[Expr]) -> Recorder:
    tape = Tape(len(unknowns), _LONGEST)
    return Recorder(tape, {name: tape.variable(k) for k, name in enumerate(unknowns)}, strict=True)


def _searched(tape: Tape, equations: list[Value], box: Interval) -> Interval:
    """The part of the box that can hold roots, as a batch of one or none."""
    groups = sorted({tape.holds[value.node] for value in equations}, key=int.bit_count)
    for group in dict.fromkeys([*groups[:_GROUPS], 2**tape.size - 1]):  # a few may bound their own
        if any(group >> k & 1 for k in _unbounded(box)) and not is_empty(box):
            own = [(value, 0.0, 0.0) for value in equations if not tape.holds[value.node] & ~group]
            box = box if (finite := finite_box(tape, own, box)) is None else finite
    return box[:, :, None][:, :, ~is_empty(box[:, :, None])]


def _unbounded(box: Interval) -> list[int]:
    return np.flatnonzero(np.isinf(box).any(axis=0)).tolist()


def _meets(boxes: Interval, box: Interval) -> Mask:
    return ((box[1] >= boxes[0].T) & (box[0] <= boxes[1].T)).all(axis=1)


def _guesses(system: System, boxes: Interval) -> Interval:
    """Points, as boxes, at which Newton's method comes to rest from some of these."""
    boxes = boxes[:, :, np.isfinite(boxes).all(axis=(0, 1))]
    if not boxes.size:
        return boxes
    points = middle(boxes)
    places = np.unique(np.linspace(0, 1, _GUESSES) ** 2 * (boxes.shape[2] - 1) // 1).astype(int)
    points = points[:, np.argsort(abs(points).max(axis=0))[places]]  # more of the near ones
    for _ in range(_STEPS):
        points = system.stepped(points)
    points = points[:, may_vanish(system.values(_inflated(np.array([points, points]))))]
    return np.array([points, points])


def _inflated(boxes: Interval) -> Interval:
    slack = boxes[1] - boxes[0] + 8 * EPS * abs(boxes).max(axis=0) + SMALLEST
    return np.array([boxes[0] - slack, boxes[1] + slack])


def _verified(system: System, candidates: Interval) -> tuple[Interval, Interval]:
    """Boxes apart from one another with one root each, and those that stay in doubt.

    Boxes that touch are joined, so a root on the face between two is found once.
    """
    boxes, doubtful = candidates, []
    while True:
        singles, failed = _tested(system, boxes)
        doubtful.append(failed)
        boxes = merged(singles)
        if boxes.shape == singles.shape:
            return boxes, np.concatenate(doubtful, axis=2)


def _tested(system: System, boxes: Interval) -> tuple[Interval, Interval]:
    """Each grows until it provably holds one root or none (epsilon inflation; Rump, 2010)."""
    wider, singles, failed = _inflated(boxes), [], []
    for _ in range(_INFLATIONS):
        centre = middle(wider)
        found, distance, _ = hansen_sengupta(wider, system.slopes(wider), system.at(centre))
        is_inside = (distance < np.minimum(wider[1] - centre, centre - wider[0])).all(axis=0)
        is_single = is_inside & (system.margin(wider)[0] > 0)
        singles.append(found[:, :, is_single])
        is_open = ~is_single & ~is_empty(found)
        wider = hull(wider, _inflated(centre + np.array([-distance, distance])))
        goes_on = is_open & np.isfinite(wider).all(axis=(0, 1))
        failed.append(boxes[:, :, is_open & ~goes_on])
        boxes, wider = boxes[:, :, goes_on], wider[:, :, goes_on]
        if not goes_on.any():
            break
    return np.concatenate(singles, axis=2), np.concatenate([*failed, boxes], axis=2)


def _polished(system: System, boxes: Interval) -> Floats:
    points = clipped(system.stepped(system.stepped(middle(boxes))), *boxes)
    short = np.where(holds(boxes, 0.0), 0.0, points.astype(np.float32))
    return np.where(holds(boxes, short), short, points)
