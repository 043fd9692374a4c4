"""The cost of a fit. It is derived for one row, and each block of rows reduces to small totals."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from ..solve.curvature import EPS, Factor, Hessian, cholesky
from ..solve.objective import Array, Local, Order
from ..symbolic.algebra import add, multiply, negative, subtract
from ..symbolic.calculus import Derivatives, rounding
from ..symbolic.losses import SIGNAL
from ..symbolic.tree import TWO, ZERO, Call, Entry, Power, is_call, substitute, variables, walk
from .blocks import Block, Source
from .kernel import Kernel, kernel
from .layout import Layout
from .terms import tamed

SQUARE = Power(SIGNAL, TWO)
_FEW = 9  # parameters, up to which dot products beat a matrix product
_SMALL = 40_000  # numbers in the Jacobians of a batch, up to which QR costs next to nothing


class Slot(NamedTuple):
    """An input of the row's formula: one parameter, or `dot` of a vector and a matrix."""

    symbol: Expr
    places: slice
    matrix: str | None = None


@dataclass(frozen=True)
class RowFormula:
    """The loss of one row and its derivatives, compiled on demand."""

    signal: Expr
    loss: Expr  # a formula in SIGNAL
    weight: Expr  # the row's weight in the Gauss-Newton curvature, likewise
    moving: tuple[Slot, ...]
    held: tuple[Slot, ...]
    columns: tuple[Expr, ...]
    _derive: Derivatives = field(default_factory=Derivatives, compare=False)

    def __reduce__(self) -> tuple:
        return RowFormula, (
            self.signal,
            self.loss,
            self.weight,
            self.moving,
            self.held,
            self.columns,
        )

    @cached_property
    def squares(self) -> bool:
        return self.loss is SQUARE and self.weight is TWO

    def _of_signal(self, expr: Expr) -> Expr:
        return substitute(expr, {SIGNAL: self.signal})

    @cached_property
    def jacobian(self) -> list[Expr]:
        """Negated, which for a residual saves a change of sign on every row."""
        return [negative(self._derive(self.signal, slot.symbol)) for slot in self.moving]

    @cached_property
    def bends(self) -> dict[tuple[int, int], Expr]:
        """What the exact Hessian has beyond the Gauss-Newton curvature, for pairs of slots."""
        slope = self._derive(self.loss, SIGNAL)
        excess = self._of_signal(subtract(self._derive(slope, SIGNAL), self.weight))
        pull = negative(self._of_signal(slope))
        pairs = {
            (a, b): add(
                multiply(excess, self.jacobian[a], self.jacobian[b]),
                multiply(pull, self._derive(self.jacobian[a], self.moving[b].symbol)),
            )
            for a in range(len(self.moving))
            for b in range(a, len(self.moving))
        }
        return {pair: expr for pair, expr in pairs.items() if expr is not ZERO}

    def _kernel(self, *exprs: Expr) -> Kernel:
        slots = (*self.moving, *self.held)
        arrays = (*(slot.symbol for slot in slots if slot.matrix), *self.columns)
        return kernel(exprs, (*(slot.symbol for slot in slots), *self.columns), arrays)

    @cached_property
    def values(self) -> Kernel:
        return self._kernel(self._of_signal(self.loss))

    @cached_property
    def residuals(self) -> Kernel:
        return self._kernel(self.signal, *self.jacobian)

    @cached_property
    def slopes(self) -> Kernel:
        loss, pull = self._of_signal(self.loss), self._of_signal(self._derive(self.loss, SIGNAL))
        return self._kernel(
            loss, rounding(loss), pull, self._of_signal(self.weight), *self.jacobian
        )

    @cached_property
    def second(self) -> Kernel:
        return self._kernel(self.signal, *self.bends.values())


@lru_cache(maxsize=256)
def row_formula(
    signal: Expr,
    loss: Expr,
    weight: Expr,
    layout: Layout,
    moving: frozenset[int] | range,
) -> RowFormula:
    """Every name that is not in the layout is a column."""
    slots, dots = [], {}
    for node in walk([signal, loss]):
        if is_call(node, "dot"):
            vector, matrix = sorted(
                (arg.name for arg in node.args), key=lambda name: name not in layout.slices
            )
            dots[node] = sp.Symbol(f"`dot{len(dots)}")
            slots.append(Slot(dots[node], layout.slices[vector], matrix))
    signal, loss, weight = (substitute(expr, dots) for expr in (signal, loss, weight))
    columns = []
    for variable in variables(signal, loss, weight):
        if isinstance(variable, Entry) or variable.name in layout.slices:
            place = int(layout.places(variable)[0])
            slots.append(Slot(variable, slice(place, place + 1)))
        elif variable is not SIGNAL and variable not in dots.values():
            columns.append(variable)
    slots.sort(key=lambda slot: slot.places.start)
    return RowFormula(
        signal,
        loss,
        weight,
        tuple(slot for slot in slots if slot.places.start in moving),
        tuple(slot for slot in slots if slot.places.start not in moving),
        tuple(columns),
    )


class Totals(NamedTuple):
    cost: Array
    noise: Array | None = None
    gradient: Array | None = None
    square: Array | None = None  # JᵀJ, or its triangular root


@dataclass(frozen=True)
class Pass:
    """One evaluation of a batch of points, as work for `blocks`."""

    formula: RowFormula
    inputs: Array  # the points, followed by their constants
    moving: Array  # the places that the derivatives are for, in rising order
    order: Order
    careful: bool
    by_qr: bool = False

    @property
    def count(self) -> int:
        return len(self.inputs)

    def __call__(self, block: Block) -> Totals:
        formula, shape = self.formula, (len(self.inputs[block.members]), block.length)
        if self.order == Order.COST:
            (loss,) = self.outputs(formula.values, block)
            return Totals(_summed(loss, shape, block))
        if self.order == Order.HESSIAN:
            return self._bend(block, shape)
        if formula.squares and self.order == Order.GAUSS_NEWTON:
            residual, *slopes = self.outputs(formula.residuals, block)
            rows = self.stacked([*slopes, residual], shape, block)
            if not self.by_qr:
                products = _products(rows)
                return Totals(
                    products[:, -1, -1], None, -2 * products[:, -1, :-1], products[:, :-1, :-1]
                )
            along = np.vecdot(rows, rows[:, -1:])
            return Totals(along[:, -1], None, -2 * along[:, :-1], _triangle(rows[:, :-1]))
        loss, noise, pull, weight, *slopes = self.outputs(formula.slopes, block)
        gradient = np.zeros((shape[0], len(self.moving)), self.inputs.dtype)
        for slot, slope in zip(formula.moving, slopes, strict=True):
            share = _filled(pull * slope, shape, block)
            across = (
                _times(share, _matrix(block, slot))
                if slot.matrix
                else share.sum(axis=1, keepdims=True)
            )
            gradient[:, self._part(slot)] -= across
        square = None
        if self.order == Order.GAUSS_NEWTON:
            root = np.sqrt(weight / 2)
            rows = self.stacked([root * slope for slope in slopes], shape, block)
            square = _triangle(rows) if self.by_qr else _products(rows)
        return Totals(_summed(loss, shape, block), _summed(noise, shape, block), gradient, square)

    def outputs(self, compiled: Kernel, block: Block) -> list[Any]:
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
        function = compiled.careful if self.careful else compiled.quick
        return function(*slots, *columns)

    def stacked(self, values: list[Any], shape: tuple[int, int], block: Block) -> Array:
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

    def _bend(self, block: Block, shape: tuple[int, int]) -> Totals:
        _, *values = self.outputs(self.formula.second, block)
        bend = np.zeros((shape[0], len(self.moving), len(self.moving)))
        for (a, b), value in zip(self.formula.bends, values, strict=True):
            first, second = self.formula.moving[a], self.formula.moving[b]
            part = _filled(value, shape, block)[:, None]
            part = part * _matrix(block, first).mT if first.matrix else part
            part = (
                part @ _matrix(block, second) if second.matrix else part.sum(axis=2, keepdims=True)
            )
            bend[:, self._part(first), self._part(second)] += part
            if a != b:
                bend[:, self._part(second), self._part(first)] += part.mT
        return Totals(np.zeros(shape[0]), square=bend)

    def merge(self, first: Totals, second: Totals) -> Totals:
        merged = Totals(*(a if a is None else a + b for a, b in zip(first, second, strict=True)))  # type: ignore[arg-type]
        if self.by_qr:
            return merged._replace(
                square=_triangle(np.concatenate([first.square, second.square], axis=1).mT)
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
        return Totals(*whole)  # type: ignore[arg-type]


def _matrix(block: Block, slot: Slot) -> Array:
    return np.asarray(block.columns[slot.matrix or ""], float)


def _times(vectors: Array, matrices: Array) -> Array:
    """Each point's vector times the matrix, or times its own group's."""
    return vectors @ matrices if matrices.ndim == 2 else (vectors[:, None] @ matrices)[:, 0]


def _filled(values: Any, shape: tuple[int, int], block: Block) -> Array:
    """A value for every point and row, and zero for the rows that only pad a group."""
    if np.size(values) == shape[0] * shape[1]:
        values = np.asarray(values).reshape(shape)
    else:
        values = np.broadcast_to(values, shape)
    return values if block.present is None else values * block.present


def _summed(values: Any, shape: tuple[int, int], block: Block) -> Array:
    return _filled(values, shape, block).sum(axis=1)


def _products(rows: Array) -> Array:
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


def _triangle(wide: Array) -> Array:
    tall = wide.mT.astype(float, copy=False)
    count, rows, size = tall.shape
    if rows < size:
        tall = np.concatenate([tall, np.zeros((count, size - rows, size))], axis=1)
    return np.linalg.qr(tall, mode="r")


@dataclass
class Rows:
    """The mean loss over the rows of a source, as an objective."""

    formula: RowFormula
    source: Source
    moving: Array
    constants: Array  # a row for each group, or one for all
    dtype: type = float
    careful: bool = False
    ill_conditioned: bool = False

    def __call__(self, points: Array, order: Order, groups: Array | None = None) -> Local:
        if order == Order.HESSIAN:
            here = self(points, Order.GAUSS_NEWTON, groups)
            if self.formula.squares:  # the quick estimate misses cancellation within the model
                here.noise = np.maximum(here.noise, self(points, Order.GRADIENT, groups).noise)
            hessian = here.curvature.dense() + self.bend(points, groups)
            return replace(here, curvature=Hessian(hessian))
        small = len(points) * len(self.moving) * self.source.rows <= _SMALL
        by_qr = order == Order.GAUSS_NEWTON and (
            small or self.ill_conditioned or self.dtype is not float
        )
        (cost, noise, gradient, square), rows = self._totals(points, order, groups, by_qr)
        cost = np.asarray(cost / rows, float)
        if gradient is None:
            return Local(points, cost)
        gradient = np.asarray((gradient.T / rows).T, float)
        here = Local(
            points, cost, gradient, None if noise is None else np.asarray(EPS * noise / rows, float)
        )  # type: ignore[arg-type]
        if square is None:
            return here
        factor = Factor(
            ((square if by_qr else self._root(square, points, groups)).T * np.sqrt(2 / rows)).T
        )
        # Each residual errs by the rounding of the model's value, taken as that of its parts.
        moved = points if len(self.moving) == points.shape[1] else points[:, self.moving]
        parts = np.vecdot(factor.diagonal(), moved**2)
        noise = 2 * EPS * (cost + np.sqrt(cost * parts)) if noise is None else here.noise
        here.noise, here.curvature = noise + 4 * EPS**2 * parts, factor
        return here

    def bend(self, points: Array, groups: Array | None) -> Array:
        if not self.formula.bends:
            return np.zeros((len(points), len(self.moving), len(self.moving)))
        totals, rows = self._totals(points, Order.HESSIAN, groups)
        return (totals.square.T / rows).T

    def work(self, points: Array, order: Order, groups: Array | None, by_qr: bool = False) -> Pass:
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
            self.careful,
            by_qr,
        )

    def _totals(
        self, points: Array, order: Order, groups: Array | None, by_qr: bool = False
    ) -> tuple[Any, Any]:
        work = self.work(points, order, groups, by_qr)
        totals, rows = self.source.run(work, groups)
        if np.isfinite(sum(part.sum() for part in totals if part is not None)):
            return totals, rows
        if not self.careful:
            quick, (totals, _) = totals, self.source.run(replace(work, careful=True), groups)
            # The guards slow every pass, so they stay only if they have mended something.
            self.careful = any(
                np.isnan(a).sum() > np.isnan(b).sum()
                for a, b in zip(quick, totals, strict=True)
                if a is not None
            )
        cost, noise, gradient, square = totals
        if square is not None:
            square = np.where(np.isfinite(square).all(axis=(1, 2))[:, None, None], square, 0.0)
        if gradient is not None:
            bounded, gradient = tamed(cost, cost if noise is None else noise, gradient)
            noise = None if noise is None else bounded
        return Totals(cost, noise, gradient, square), rows

    def _root(self, gram: Array, points: Array, groups: Array | None) -> Array:
        """R from JᵀJ, which is twice as quick as QR, except where that has lost too many digits."""
        size = np.sqrt(gram.diagonal(axis1=1, axis2=2))
        unit = np.where(size > 1e-140, size, np.inf)
        scaled = gram / unit[:, :, None] / unit[:, None, :]
        diagonal = np.arange(len(self.moving))
        scaled[:, diagonal, diagonal] = 1 + 32 * EPS * len(diagonal)
        root = cholesky(scaled)
        lost = ~(root.diagonal(axis1=1, axis2=2) >= 1e-4).all(axis=1)
        root = root * size[:, None, :]
        if lost.any():
            self.ill_conditioned = len(points) == 1
            again = self._totals(
                points[lost], Order.GAUSS_NEWTON, None if groups is None else groups[lost], True
            )
            root[lost] = again[0].square
        return root


def weight_of(loss: Expr, of_residual: bool) -> Expr:
    """The loss's own curvature where that is positive, so that steps are close to Newton's."""
    if loss is SQUARE:
        return TWO
    derive = Derivatives()
    slope = derive(loss, SIGNAL)
    weight = Call("max", derive(slope, SIGNAL), ZERO)
    if not of_residual:
        return weight
    # A trace of the reweighting form gives a scale where the loss is straight or bends down.
    trace = multiply(sp.Rational(1, 10**6), slope, Power(SIGNAL, sp.S.NegativeOne))
    return add(weight, Call("where", Call("=", SIGNAL, ZERO), ZERO, Call("abs", trace)))
