"""Interval Newton steps for a square system (Neumaier, 1990; Hansen and Walster, 2004).

Boxes are (2, unknowns, boxes). A step keeps every root, and empties a box by crossing its ends.
Callers silence NumPy's warnings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Mask
from ..symbolic.intervals import EPS, HUGE, TINY, Interval, clipped, holds, outwards
from .gradient import gradient
from .program import Program
from .tape import Tape, Value


class System:
    """It has an equation for each unknown, and then any that follow from those."""

    def __init__(self, tape: Tape, equations: Sequence[Value], domain: Sequence[Value]) -> None:
        self.size, self._count = tape.size, len(equations)
        self.values = Program(tape, equations)
        self._domain = Program(tape, domain) if domain else None
        self._slopes = Program(tape, [slope for f in equations for slope in gradient(tape, f)])
        # Operations for each box of a search.
        self.work = 50 + (
            (self.size + 2) * self.values.length + self._slopes.length + 6 * self.size * self._count
        )

    def slopes(self, boxes: Interval) -> Interval:
        """As (2, equations, unknowns, boxes)."""
        return self._slopes(boxes).reshape(2, self._count, self.size, boxes.shape[2])

    def margin(self, boxes: Interval) -> Interval:
        """Negative outside the domain, and positive within."""
        return self._domain(boxes).min(axis=1) if self._domain else np.ones_like(boxes[:, 0])

    def at(self, points: Floats) -> Interval:
        return self.values(np.array([points, points]))

    def along_axes(self, boxes: Interval, slopes: Interval) -> Interval:
        """Each equation narrows each unknown. This works on wide boxes, and on infinite ones."""
        is_narrow = boxes[1] - boxes[0] < abs(boxes).min(axis=0)
        centre = np.where(is_narrow, middle(boxes), clipped(np.zeros(()), *boxes))
        slices = np.repeat(boxes[:, :, None], self.size, axis=2)
        slices[:, range(self.size), range(self.size)] = centre
        values = self.values(slices.reshape(2, self.size, -1)).reshape(slopes.shape)
        return _solved(values, slopes, centre, boxes)

    def stepped(self, points: Floats) -> Floats:
        """By Newton's method in floating point."""
        slopes = middle(self.slopes(np.array([points, points])))[: self.size].transpose(2, 0, 1)
        moved = points - np.matvec(_inverses(slopes), middle(self.at(points))[: self.size].T).T
        return np.where(np.isfinite(moved).all(axis=0), moved, points)


def middle(u: Interval) -> Floats:
    ends = clipped(u, -HUGE, HUGE)
    return clipped((ends[0] + ends[1]) / 2, *u)


def radius(u: Interval, centre: Floats) -> Floats:
    return np.maximum(u[1] - centre, centre - u[0]) * (1 + 2 * EPS)


class Step(NamedTuple):
    boxes: Interval
    # How far a root may be from the middle. A box that reaches further on every side holds exactly
    # one: each preconditioned equation changes sign between two faces, and the diagonal dominates.
    distance: Floats
    contraction: Floats  # how far the preconditioned slopes are from the identity


def hansen_sengupta(boxes: Interval, slopes: Interval, values: Interval) -> Step:
    """From the values at their middles."""
    size, centre = boxes.shape[1], middle(boxes)
    linear = np.concatenate([slopes, values[:, :, None]], axis=2)[:, :size].transpose(0, 3, 1, 2)
    mean, rounding = middle(linear), (size + 4) * EPS
    inverse = _inverses(mean[:, :, :size])
    spread = abs(inverse) @ (radius(linear, mean) + rounding * abs(mean) + TINY)
    mean, spread = inverse @ mean, spread * (1 + rounding) + TINY
    k, reach = np.arange(size), radius(boxes, centre)
    others = (abs(mean) + spread)[:, :, :size]
    others[:, k, k] = 0.0
    rest = (np.matvec(others, reach.T) + spread[:, :, size]).T * (1 + rounding) + TINY
    diagonal = outwards((mean - spread)[:, k, k].T, (mean + spread)[:, k, k].T)
    residual = outwards(mean[:, :, size].T - rest, mean[:, :, size].T + rest)
    is_known = (np.isfinite(diagonal) & np.isfinite(residual)).all(axis=(0, 1))
    found = np.where(is_known, _solved(residual[:, None], diagonal[:, None], centre, boxes), boxes)
    distance = abs(residual).max(axis=0) / diagonal[0] * (1 + 4 * EPS) + TINY
    contraction = (others.sum(axis=2).T + abs(diagonal - 1).max(axis=0)).max(axis=0)
    return Step(found, np.where(is_known & (diagonal[0] > 0), distance, np.inf), contraction)


def _inverses(matrices: Floats) -> Floats:
    """Any matrix is sound as a preconditioner, so the identity stands in where there is none."""
    is_regular = np.isfinite(np.linalg.slogdet(matrices).logabsdet)
    return np.linalg.inv(np.where(is_regular[:, None, None], matrices, np.eye(matrices.shape[1])))


def _solved(values: Interval, slopes: Interval, centre: Floats, boxes: Interval) -> Interval:
    """Where value + slope*(x - centre) can be 0 for all equations, which lie along axis 1."""
    constants = np.concatenate([values[0], -values[1]])
    ahead = _distances(constants, np.concatenate([slopes[0], -slopes[1]]))
    behind = _distances(constants, np.concatenate([-slopes[1], slopes[0]]))
    sides = np.stack([centre + ahead, centre - behind[::-1]], axis=1)
    low, high = outwards(*sides)
    low, high = np.maximum(low, boxes[0]), np.minimum(high, boxes[1])
    is_empty = (low > high) | np.array([ahead[0] > ahead[1], behind[0] > behind[1]])
    low[is_empty], high[is_empty] = np.inf, -np.inf
    return np.array([np.minimum(*low), np.maximum(*high)])


def _distances(constants: Floats, rates: Floats) -> Interval:
    """The d >= 0 for which every constant + rate*d <= 0."""
    limits = -constants / (rates + 0.0)
    least = np.fmax.reduce(np.where(rates < 0, limits, 0.0), axis=0, initial=0.0)
    most = np.fmin.reduce(np.where(rates >= 0, limits, np.inf), axis=0, initial=np.inf)
    ends = outwards(least, most)
    ends[0] *= ends[0] > TINY
    ends[1] += TINY
    return ends


def may_vanish(values: Interval) -> Mask:
    return holds(values, 0.0).all(axis=0)


def is_empty(boxes: Interval) -> Mask:
    return (boxes[0] > boxes[1]).any(axis=0)
