"""One pass over the rows of a fit: each block reduces to small totals that merge."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..data.dataset import take
from ..solve.linalg import triangle
from ..solve.objective import Order
from .blocks import Block
from .kernel import Kernel
from .row_formula import RowFormula, Slot

_GAUGED = 2048  # rows of a block, from which its noise is gauged
_FEW = 9  # parameters, up to which dot products beat a matrix product


class Totals(NamedTuple):
    cost: Floats
    noise: Floats | None = None
    gradient: Floats | None = None
    square: Floats | None = None  # JᵀJ or its triangular root, or else second derivatives


@dataclass
class Pass:
    """One evaluation of a batch of points, as work for `blocks`."""

    formula: RowFormula
    inputs: Floats  # the points, followed by their constants
    moving: Indices  # the places that the derivatives are for, in rising order
    order: Order
    careful: bool
    by_qr: bool = False
    is_many: bool = False  # rows

    @property
    def count(self) -> int:
        return len(self.inputs)

    def __call__(self, block: Block) -> Totals:
        formula, shape = self.formula, (len(self.inputs[block.members]), block.length)
        if self.order == Order.COST:
            (loss,) = self.outputs(formula.values, block)
            return Totals(_summed(loss, shape, block))
        if formula.is_whole:
            return self._whole(block, shape)
        if self.order == Order.HESSIAN:
            _, *values = self.outputs(formula.second, block)
            second_order = self._symmetric(formula.second_order, values, shape, block)
            return Totals(np.zeros(shape[0]), square=second_order)
        if formula.squares and self.order == Order.GAUSS_NEWTON:
            residual, *slopes = self.outputs(formula.residuals, block)
            rows = self.stacked([*slopes, residual], shape, block)
            if not self.by_qr:
                products = _products(rows)
                return Totals(
                    products[:, -1, -1], None, -2 * products[:, -1, :-1], products[:, :-1, :-1]
                )
            along = np.vecdot(rows, rows[:, -1:])
            return Totals(along[:, -1], None, -2 * along[:, :-1], triangle(rows[:, :-1].mT))
        loss, noise, loss_slope, weight, *slopes = self.outputs(formula.slopes, block)
        gradient = -self._gradient((loss_slope * slope for slope in slopes), shape, block)
        square = None
        if self.order == Order.GAUSS_NEWTON:
            square = self._outer(weight, slopes, shape, block)
        return Totals(_summed(loss, shape, block), _summed(noise, shape, block), gradient, square)

    def outputs(self, compiled: Kernel, block: Block) -> list[Any]:
        return (compiled.careful if self.careful else compiled.quick)(*self._arguments(block))

    def _arguments(self, block: Block) -> list[Any]:
        inputs, formula = self.inputs[block.members], self.formula
        columns = [block.columns[column.name] for column in formula.columns]
        if inputs.dtype != float:
            columns = [column.astype(inputs.dtype) for column in columns]
        scalars = inputs[0] if len(inputs) == 1 else np.ascontiguousarray(inputs.T)[:, :, None]
        slots = [
            _times(inputs[:, slot.places], _matrix(block, slot).mT)
            if slot.matrix
            else scalars[slot.places.start]
            for slot in (*formula.moving, *formula.held)
        ]
        return [*slots, *columns]

    def stacked(self, values: list[Any], shape: tuple[int, int], block: Block) -> Floats:
        """The slope of each slot, then any further values, as (points, parameters, rows)."""
        moving, dtype, (count, length) = self.formula.moving, self.inputs.dtype, shape
        size = len(self.moving) + len(values) - len(moving)
        if size == len(values) and not any(slot.matrix for slot in moving):
            rows = (
                np.empty((size, length, count), dtype).transpose(2, 0, 1)
                if block.across
                else np.empty((count, size, length), dtype)
            )
            for k, value in enumerate(values):
                rows[:, k] = value
        else:
            rows = np.zeros((count, length, size), dtype).mT
            for slot, slope in zip(moving, values, strict=False):
                slope = np.broadcast_to(slope, shape)[:, None]
                rows[:, self._part(slot)] += (
                    slope * _matrix(block, slot).mT if slot.matrix else slope
                )
            for k, value in enumerate(values[len(moving) :], len(self.moving)):
                rows[:, k] = value
        if block.present is not None:
            rows *= block.present[:, None]
        return rows

    def _part(self, slot: Slot) -> slice:
        first = int(self.moving.searchsorted(slot.places.start))
        return slice(first, first + slot.places.stop - slot.places.start)

    def _whole(self, block: Block, shape: tuple[int, int]) -> Totals:
        """The signal itself, with its slopes and the curvature that is asked for."""
        formula, count = self.formula, len(self.formula.moving)
        has_second = self.order == Order.HESSIAN
        if has_second and self._is_long(block, shape):
            value, *parts = formula.summed(*self._arguments(block), block.length)
            one = Block(block.members, {}, 1)
            return Totals(
                _summed(value, shape, block),
                self._noise(block, shape),
                self._gradient(parts[:count], (1, 1), one),
                self._symmetric(formula.pairs, parts[count:], (1, 1), one),
            )
        value, *parts = self.outputs(formula.hessian if has_second else formula.gradient, block)
        square = None
        if has_second:
            square = self._symmetric(formula.pairs, parts[count:], shape, block)
        elif self.order == Order.GAUSS_NEWTON:
            square = self._outer(1.0, parts, shape, block)
        gradient = self._gradient(parts[:count], shape, block)
        return Totals(_summed(value, shape, block), self._noise(block, shape), gradient, square)

    def _is_long(self, block: Block, shape: tuple[int, int]) -> bool:
        """Whether it pays to sum within the kernel, and that can be done."""
        has_matrix = any(slot.matrix for slot in (*self.formula.moving, *self.formula.held))
        is_plain = not (self.careful or has_matrix) and block.present is None
        return is_plain and shape[0] == 1 and self.is_many

    def _outer(self, weight: Any, slopes: list[Any], shape: tuple[int, int], block: Block) -> Any:
        root = np.sqrt(weight / 2)
        rows = self.stacked([root * slope for slope in slopes], shape, block)
        return triangle(rows.mT) if self.by_qr else _products(rows)

    def _noise(self, block: Block, shape: tuple[int, int]) -> Floats:
        """It takes as long as the slopes do, and only its rough size matters."""
        some, stride = block, block.length // _GAUGED
        if stride > 1 and block.present is None and not block.across:
            columns = take(slice(None, None, stride), block.columns)
            some = Block(block.members, columns, len(range(0, block.length, stride)))
        noise = self.outputs(self.formula.noise, some)[1]
        return _summed(noise, (shape[0], some.length), some) * (block.length / some.length)

    def _gradient(self, slopes: Iterable[Any], shape: tuple[int, int], block: Block) -> Floats:
        gradient = np.zeros((shape[0], len(self.moving)), self.inputs.dtype)
        for slot, slope in zip(self.formula.moving, slopes, strict=True):
            share = _filled(slope, shape, block)
            gradient[:, self._part(slot)] += (
                _times(share, _matrix(block, slot))
                if slot.matrix
                else share.sum(axis=1, keepdims=True)
            )
        return gradient

    def _symmetric(
        self, pairs: Iterable[tuple[int, int]], values: Any, shape: tuple[int, int], block: Block
    ) -> Floats:
        """The sum of the matrix that has these entries for pairs of slots."""
        total = np.zeros((shape[0], len(self.moving), len(self.moving)))
        for (a, b), value in zip(pairs, values, strict=True):
            first, second = self.formula.moving[a], self.formula.moving[b]
            part = _filled(value, shape, block)[:, None]
            part = part * _matrix(block, first).mT if first.matrix else part
            part = (
                part @ _matrix(block, second) if second.matrix else part.sum(axis=2, keepdims=True)
            )
            total[:, self._part(first), self._part(second)] += part
            if a != b:
                total[:, self._part(second), self._part(first)] += part.mT
        return total

    def merge(self, first: Totals, second: Totals) -> Totals:
        merged = Totals(*(a if a is None else a + b for a, b in zip(first, second, strict=True)))
        if self.by_qr:
            return merged._replace(
                square=triangle(np.concatenate([first.square, second.square], axis=1))
            )
        return merged

    def gather(self, totals: list[tuple[Any, Totals]]) -> Totals:
        # For a long batch of small totals, NumPy's loops are quickest along the batch.
        order: Any = "F" if self.count > len(self.moving) else "C"
        whole = [
            None if p is None else np.empty((self.count, *p.shape[1:]), p.dtype, order)
            for p in totals[0][1]
        ]
        for members, parts in totals:
            for target, part in zip(whole, parts, strict=True):
                if target is not None:
                    target[members] = part
        return Totals(*whole)


def _matrix(block: Block, slot: Slot) -> Floats:
    return np.asarray(block.columns[slot.matrix or ""], float)


def _times(vectors: Floats, matrices: Floats) -> Floats:
    """Each point's vector times the matrix, or times its own group's."""
    return vectors @ matrices if matrices.ndim == 2 else (vectors[:, None] @ matrices)[:, 0]


def _filled(values: Any, shape: tuple[int, int], block: Block) -> Floats:
    """A value for every point and row, and zero for the rows that only pad a group."""
    if np.size(values) == shape[0] * shape[1]:
        values = np.asarray(values).reshape(shape)
    else:
        values = np.broadcast_to(values, shape)
    return values if block.present is None else values * block.present


def _summed(values: Any, shape: tuple[int, int], block: Block) -> Floats:
    return _filled(values, shape, block).sum(axis=1)


def _products(rows: Indices) -> Floats:
    """The dot product of every pair of rows, by whichever routine is quickest for the shape.

    `np.dot` lets other threads run, which `@` does not when its result is small.
    """
    count, size, _ = rows.shape
    if size > _FEW:
        return np.dot(rows[0], rows[0].T)[None] if count == 1 else rows @ rows.mT
    products = np.empty((count, size, size), rows.dtype, "F")
    for k in range(size):
        first = max(min(k, size - 2), 0)  # for one row alone, BLAS would start threads of its own
        if count == 1:
            found = np.dot(rows[0, first:], rows[0, k])
        else:
            found = np.einsum("bil,bl->bi", rows[:, first:], rows[:, k])
        products[:, k, first:] = products[:, first:, k] = found
    return products
