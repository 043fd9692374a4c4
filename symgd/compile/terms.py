"""A formula as a sum of terms. Terms of one shape are derived once and evaluated as arrays."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..solve.curvature import Pattern
from ..solve.linalg import scatter
from ..solve.objective import Evaluation, Order
from ..solve.tolerances import EPS
from ..symbolic.calculus import Derivatives, rounding
from ..symbolic.structure import Term, has_sum, shape_of, terms_of, written_out
from ..symbolic.tree import ZERO, Plus, leaves, variables
from .kernel import Kernel, constants, kernel
from .layout import Layout, grid_of

_ALIKE = 4  # fewer terms of one shape are quicker written out than as arrays
_CHUNK = 100_000  # terms times points in one call
STEEPEST = 1e120  # stands for an infinite slope, such as that of sqrt(x) at 0


@dataclass(frozen=True)
class _Shape:
    """One expression, and for each of its terms where the inputs come from."""

    expr: Expr
    moving: dict[Expr, Floats]  # places in the point
    held: dict[Expr, Floats]  # places in the constants that follow the point
    data: dict[Expr, Floats]
    count: int
    _derive: Derivatives = field(default_factory=Derivatives)
    _kernels: dict[Order, Kernel] = field(default_factory=dict)

    @cached_property
    def slopes(self) -> list[Expr]:
        return [self._derive(self.expr, variable) for variable in self.moving]

    @cached_property
    def curvatures(self) -> dict[tuple[Expr, Expr], Expr]:
        rank = {variable: k for k, variable in enumerate(self.moving)}
        pairs = {
            (a, b): self._derive(slope, b)
            for a, slope in zip(self.moving, self.slopes, strict=True)
            for b in sorted(leaves(slope) & rank.keys(), key=rank.__getitem__)
            if rank[b] >= rank[a]
        }
        return {pair: expr for pair, expr in pairs.items() if expr is not ZERO}

    def kernel(self, order: Order) -> Kernel:
        if order not in self._kernels:
            exprs = [self.expr]
            exprs += [rounding(self.expr), *self.slopes] if order >= Order.GRADIENT else []
            exprs += self.curvatures.values() if order > Order.GRADIENT else []
            self._kernels[order] = kernel(tuple(exprs), (*self.moving, *self.held, *self.data))
        return self._kernels[order]

    @cached_property
    def width(self) -> int:
        """Terms that all hold the same variables are added up before they are put in place."""
        return 1 if all((at == at[0]).all() for at in self.moving.values()) else self.count

    def spread(self, places: Indices) -> Floats:
        return np.broadcast_to(places[: self.width], self.width)

    @cached_property
    def _places(self) -> list[Floats]:
        places = [*self.moving.values(), *self.held.values()]
        return [at[:1] if (at == at[0]).all() else at for at in places]

    def __call__(self, inputs: Floats, order: Order, careful: bool) -> Floats:
        """The outputs, as (points, outputs, terms)."""
        compiled = self.kernel(order)
        function = compiled.careful if careful else compiled.quick
        if len(inputs) == 1 == self.count:  # NumPy's scalars are ten times quicker than arrays
            scalars = [values[0] for values in self.data.values()]
            return np.array(function(*(inputs[0, at[0]] for at in self._places), *scalars), float)[
                None, :, None
            ]
        values = function(*(inputs.take(at, axis=1) for at in self._places), *self.data.values())
        outputs = np.empty((len(inputs), len(values), self.count))
        for k, value in enumerate(values):
            outputs[:, k] = value
        return outputs if self.width == self.count else outputs.sum(axis=2, keepdims=True)


class _Plan:
    """The shapes of a formula, and where their outputs go in the gradient and the Hessian."""

    def __init__(self, terms: list[Term], layout: Layout, size: int) -> None:
        self.size, self._layout = size, layout
        self.shapes = [self._summed(term) for term in terms if term.ranges]
        alike = defaultdict(list)
        for term in terms:
            if not term.ranges:
                shape, found, numbers = shape_of(term.expr)
                places = [layout.places(variable)[0] for variable in found]
                alike[shape, tuple(place < size for place in places)].append(
                    (term.expr, places, numbers)
                )
        unlike = [expr for found in alike.values() if len(found) < _ALIKE for expr, _, _ in found]
        self.shapes += [
            self._gathered(shape, found)
            for (shape, _), found in alike.items()
            if len(found) >= _ALIKE
        ]
        if unlike:
            self.shapes.append(self._summed(Term(Plus(*unlike) if unlike[1:] else unlike[0])))
        self.terms = sum(shape.count for shape in self.shapes)
        self.gradient_places = _joined(
            [s.spread(at) for s in self.shapes for at in s.moving.values()]
        )

    def _gathered(self, shape: Expr, terms: list[tuple[Expr, list[int], list[Expr]]]) -> _Shape:
        places = np.array([places for _, places, _ in terms])
        numbers = np.reshape(
            constants([n for _, _, found in terms for n in found]), (len(terms), -1)
        )
        gathered = {sp.Symbol(f"`v{k}"): at for k, at in enumerate(places.T)}
        data = {sp.Symbol(f"`n{k}"): values for k, values in enumerate(numbers.T.copy())}
        return self._shape(shape, gathered, data, len(terms))

    def _summed(self, term: Term) -> _Shape:
        grid = grid_of(term.ranges)
        gathered = {v: self._layout.places(v, grid) for v in variables(term.expr) if v not in grid}
        return self._shape(term.expr, gathered, grid, max(map(len, grid.values()), default=1))

    def _shape(
        self, expr: Expr, gathered: dict[Expr, Floats], data: dict[Expr, Floats], count: int
    ) -> _Shape:
        moving = {variable: at for variable, at in gathered.items() if at[0] < self.size}
        held = {variable: at for variable, at in gathered.items() if at[0] >= self.size}
        return _Shape(expr, moving, held, data, count)

    @cached_property
    def hessian_places(self) -> tuple[Pattern, Floats, Floats]:
        """The pattern, the place of each output in it, and how many times each counts."""
        pairs = [(shape, a, b) for shape in self.shapes for a, b in shape.curvatures]
        rows = _joined([shape.spread(shape.moving[a]) for shape, a, _ in pairs])
        columns = _joined([shape.spread(shape.moving[b]) for shape, _, b in pairs])
        mixed = _joined([np.full(shape.width, a != b) for shape, a, b in pairs])
        # x[i] and x[j] are one variable in the terms where i = j.
        return *Pattern.of(rows, columns, self.size), 1.0 + mixed * (rows == columns)


def _joined(parts: list[Floats]) -> Floats:
    return np.concatenate([np.zeros(0, int), *parts])


@lru_cache(maxsize=128)
def _plan(expr: Expr, layout: Layout, size: int) -> _Plan:
    terms = [Term(written_out(t.expr), t.ranges) if has_sum(t.expr) else t for t in terms_of(expr)]
    return _Plan(terms, layout, size)


class Terms:
    """The objective of a formula. Its layout may go on past the point, over some constants."""

    def __init__(self, expr: Expr, layout: Layout, values: Floats) -> None:
        self._plan = _plan(expr, layout, layout.size - values.shape[-1])
        self._constants = values  # for all points alike, or with a row for each group
        self._careful = False

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        plan, inputs, constants = self._plan, points, self._constants
        if constants.size:
            rows = constants[groups] if constants.ndim > 1 else np.tile(constants, (len(points), 1))
            inputs = np.concatenate([points, rows], axis=1)
        chunk = max(1, _CHUNK // plan.terms)
        if len(points) <= chunk:
            totals = self._totals(inputs, order)
        else:
            parts = [
                self._totals(inputs[k : k + chunk], order) for k in range(0, len(points), chunk)
            ]
            totals = [np.concatenate(part) for part in zip(*parts, strict=True)]
        if order == Order.COST:
            return Evaluation(points, totals[0])
        cost, noise, gradient, *entries = totals
        here = Evaluation(points, cost, gradient, EPS * noise)
        return (
            here.with_curvature(plan.hessian_places[0].curvature(entries[0])) if entries else here
        )

    def _totals(self, inputs: Floats, order: Order) -> list[Floats]:
        plan, count = self._plan, len(inputs)
        outputs = [shape(inputs, order, self._careful) for shape in plan.shapes]
        totals: list[Any] = [sum(out[:, 0].sum(axis=1) for out in outputs)]
        if order >= Order.GRADIENT:
            ends = [2 + len(shape.moving) for shape in plan.shapes]
            slopes = np.concatenate(
                [out[:, 2:k].reshape(count, -1) for out, k in zip(outputs, ends, strict=True)],
                axis=1,
            )
            totals.append(sum(out[:, 1].sum(axis=1) for out in outputs))
            totals.append(scatter(slopes, plan.gradient_places, plan.size))
        if order > Order.GRADIENT:
            pattern, places, weights = plan.hessian_places
            entries = np.concatenate(
                [out[:, k:].reshape(count, -1) for out, k in zip(outputs, ends, strict=True)],
                axis=1,
            )
            totals.append(scatter(entries * weights, places, len(pattern.rows)))
        if np.isfinite(sum(total.sum() for total in totals)):
            return totals
        if not self._careful:
            self._careful = True
            return self._totals(inputs, order)
        return [totals[0], *clamp_nonfinite(totals[0], *totals[1:])]


def clamp_nonfinite(cost: Floats, *derived: Floats) -> list[Floats]:
    """Noise, gradient and curvature made finite, so that a step can leave a point such as a tip."""
    if not derived:
        return []
    noise, gradient, *rest = derived
    gradient = np.nan_to_num(gradient, nan=0.0, posinf=STEEPEST, neginf=-STEEPEST)
    rest = [np.where(np.isfinite(part), part, 0.0) for part in rest]
    return [np.where(np.isfinite(noise), noise, abs(cost)), gradient, *rest]
