"""The cost on the tape as an objective, so that a proven optimum needs no kernels to be finished.

Compiling those would take longer than most proofs.
"""

from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from ..interval.gradient import gradient
from ..interval.program import PointProgram, Program
from ..interval.tape import Value
from ..solve.curvature import Hessian
from ..solve.objective import Evaluation, Order
from ..symbolic.intervals import EPS
from .blocks import Blocks

_SHORT = 1e-2  # of each variable
_RANGE_TO_NOISE = 1 / 8  # a range has two sides, and allows for far more than the usual rounding


class TapeObjective:
    def __init__(self, blocks: Blocks, cost: Value) -> None:
        self._blocks, self._cost = blocks, cost
        self._known = np.zeros((0, 0)), np.zeros(0)  # some points, and their rounding

    @cached_property
    def _derivatives(self) -> Program:
        """The cost, its gradient, and then column k of every block's Hessian, for each k."""
        tape, slopes = self._blocks.tape, self._blocks.cost_gradient
        columns = [
            gradient(tape, tape.add(slopes[place] for place in places))
            for places in self._blocks.places.T.tolist()
        ]
        outputs = [self._cost, *slopes[:-1], *(entry for column in columns for entry in column)]
        return PointProgram(tape, outputs)

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        blocks, (count, size) = self._blocks, points.shape
        found = self._derivatives(np.array([points.T, points.T]))[0].T
        cost = found[:, 0]
        if blocks.height > 1:  # the tape may have cancelled what made the formula undefined
            cost = np.where((self._rows(points)[0, :, 1:] <= 0).all(axis=(0, 1)), cost, np.nan)
        if order == Order.COST:
            return Evaluation(points, cost)
        slopes = found[:, 1 : 1 + size]
        noise = self._rounding(points) + EPS * abs(slopes * points).sum(axis=1)
        here = Evaluation(points, cost, slopes, noise)
        if order > Order.GRADIENT:
            columns = blocks.split(found[:, 1 + size :].reshape(count, blocks.width, size))
            matrix, places = np.zeros((count, size + 1, size + 1)), blocks.places.T
            matrix[:, places[:, None], places] = columns
            here.curvature = Hessian(matrix[:, :-1, :-1])
        return here

    def _rows(self, points: Floats) -> Floats:
        found = self._blocks.values(np.array([points.T, points.T]))
        return found.reshape(2, self._blocks.count, self._blocks.height, len(points))

    def _rounding(self, points: Floats) -> Floats:
        """The last steps of a descent are too short to change it."""
        near, rounding = self._known
        if near.shape != points.shape or (abs(points - near) > _SHORT * abs(near)).any():
            low, high = self._rows(points)[:, :, 0]
            rounding = _RANGE_TO_NOISE * (high - low).sum(axis=0)
            self._known = points.copy(), rounding
        return rounding
