"""The cost of a fit as an objective: the mean of a loss over the rows of a source."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats, Indices
from ..solve.curvature import Factor, Hessian
from ..solve.linalg import cholesky
from ..solve.objective import Evaluation, Order
from ..solve.tolerances import EPS, INEXACT
from .blocks import Block, Columns, InMemory, Source, rows_of
from .kernel import KernelChoice
from .passes import Pass
from .row_formula import RowFormula

_SMALL = 40_000  # numbers in the Jacobians of a batch, up to which QR costs next to nothing
_MANY = 8192  # rows, from which a Hessian is summed within its kernel
_LEAST_PIVOT = 1e-4  # below it, a root of the scaled JᵀJ has lost half its digits


RowValues = Callable[[Block], Floats]


def _one_block(columns: Columns) -> Block:
    return Block(slice(None), columns, InMemory.of(columns).rows)


def _values(work: Pass, block: Block) -> Floats:
    return np.broadcast_to(work.outputs(work.formula.values, block)[0], (1, block.length))[0]


@dataclass
class Rows:
    """The mean loss over the rows of a source, as an objective."""

    formula: RowFormula
    source: Source
    moving: Indices
    constants: Floats  # a row for each group, or one for all
    dtype: type = float
    choice: KernelChoice = field(default_factory=KernelChoice)
    ill_conditioned: bool = False

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        if order == Order.HESSIAN and not self.formula.is_whole:
            here = self(points, Order.GAUSS_NEWTON, groups)
            if self.formula.squares:  # the quick estimate misses cancellation within the model
                here.noise = np.maximum(here.noise, self(points, Order.GRADIENT, groups).noise)
            hessian = here.curvature.dense() + self.second_order(points, groups)
            return replace(here, curvature=Hessian(hessian))
        small = len(points) * len(self.moving) * self.source.rows <= _SMALL
        by_qr = order == Order.GAUSS_NEWTON and (
            small or self.ill_conditioned or self.dtype is not float
        )
        (cost, noise, gradient, square), rows = self._totals(points, order, groups, by_qr)
        cost = np.asarray(cost / rows, float)
        if gradient is None:
            return Evaluation(points, cost)
        gradient = np.asarray((gradient.T / rows).T, float)
        here = Evaluation(points, cost, gradient)
        if noise is not None:
            here.noise = np.asarray(EPS * noise / rows, float)
        if square is None:
            return here
        if order == Order.HESSIAN:
            return replace(here, curvature=Hessian((square.T / rows).T))
        factor = Factor(
            ((square if by_qr else self._root(square, points, groups)).T * np.sqrt(2 / rows)).T
        )
        if self.formula.precision > INEXACT:
            here.gradient, factor = factor.truncated(gradient, self.formula.precision)
        # Each residual errs by the rounding of the model's value, taken as that of its parts.
        moved = points if len(self.moving) == points.shape[1] else points[:, self.moving]
        parts = np.fmax(np.vecdot(factor.diagonal(), moved**2), 0.0)
        error = 2 * self.formula.precision
        noise = error * (cost + np.sqrt(cost * parts)) if noise is None else here.noise
        here.noise, here.curvature = noise + error**2 * parts, factor
        return here

    def second_order(self, points: Floats, groups: Indices | None) -> Floats:
        if self.formula.is_whole:
            exact, outer = (self(points, o, groups) for o in (Order.HESSIAN, Order.GAUSS_NEWTON))
            return exact.curvature.dense() - outer.curvature.dense()
        if not self.formula.second_order:
            return np.zeros((len(points), len(self.moving), len(self.moving)))
        totals, rows = self._totals(points, Order.HESSIAN, groups)
        return (totals.square.T / rows).T

    def each(self, point: Floats, columns: Columns) -> Floats:
        """The loss of each of these rows."""
        return self.values_at(point)(_one_block(columns))

    def values_at(self, point: Floats) -> RowValues:
        """The same for any block. It pickles without the rows."""
        return partial(_values, self._careful(point))

    def jacobian(self, point: Floats, columns: Columns) -> Floats:
        """The signal's derivatives on these rows, as (rows, parameters)."""
        work, block = self._careful(point), _one_block(columns)
        slopes = work.outputs(self.formula.residuals, block)[1:]
        return -work.stacked(slopes, (1, block.length), block)[0].T

    def _careful(self, point: Floats) -> Pass:
        return replace(self._work(point[None], Order.COST, None), careful=True)

    def _work(
        self, points: Floats, order: Order, groups: Indices | None, by_qr: bool = False
    ) -> Pass:
        if self.constants.size:
            rows = (
                np.zeros(len(points), int) if groups is None or len(self.constants) == 1 else groups
            )
            points = np.concatenate([points, self.constants[rows]], axis=1)
        return Pass(
            self.formula,
            points.astype(self.dtype, copy=False),
            self.moving,
            order,
            self.choice.careful,
            by_qr,
            self.source.rows >= _MANY,
        )

    def _totals(
        self, points: Floats, order: Order, groups: Indices | None, by_qr: bool = False
    ) -> tuple[Any, Any]:
        work = self._work(points, order, groups, by_qr)
        rows = rows_of(self.source, groups)
        return self.choice.run(
            lambda careful: self.source.run(replace(work, careful=careful), groups)
        ), rows

    def _root(self, gram: Floats, points: Floats, groups: Indices | None) -> Floats:
        """R from JᵀJ, which is twice as quick as QR, except where that has lost too many digits."""
        size = np.sqrt(gram.diagonal(axis1=1, axis2=2))
        unit = np.where(size > 1e-140, size, np.inf)
        scaled = gram / unit[:, :, None] / unit[:, None, :]
        if not np.isfinite(size.sum()):  # one such member must not fail the whole batch
            scaled[~np.isfinite(size).all(axis=1)] = 0.0
        diagonal = np.arange(len(self.moving))
        scaled[:, diagonal, diagonal] = 1 + 32 * EPS * len(diagonal)
        root = cholesky(scaled)
        lost = ~(root.diagonal(axis1=1, axis2=2) >= _LEAST_PIVOT).all(axis=1)
        if lost.any():
            lost &= np.isfinite(gram).all(axis=(1, 2))
        root = root * size[:, None, :]
        if lost.any():
            self.ill_conditioned = len(points) == 1
            again = self._totals(
                points[lost], Order.GAUSS_NEWTON, None if groups is None else groups[lost], True
            )
            root[lost] = again[0].square
        return root
