"""Formulas as sums of terms. Terms of one shape are derived once and evaluated as arrays."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..solve.objective import Order
from ..solve.pattern import Pattern
from ..symbolic.derived import Differentiated, differentiated
from ..symbolic.series import with_limits
from ..symbolic.structure import Term, has_sum, shape_of, terms_of, written_out
from ..symbolic.tree import Plus, family_of, variables
from .kernel import Kernel, constants, kernel
from .layout import Grid, Layout, grid_of, length_of

_ALIKE = 4  # fewer terms of one shape are quicker written out than as arrays
_OWNER = sp.Symbol("`owner")
_PARTS = {Order.COST: 1, Order.GRADIENT: 3, Order.GAUSS_NEWTON: 4, Order.HESSIAN: 4}


class _Written(NamedTuple):
    """A term outside any sum, with the places and numbers that fill the blanks of its shape."""

    expr: Expr
    owner: int
    places: list[int]
    numbers: list[Expr]


@dataclass(frozen=True)
class Shape:
    """One expression, and for each of its terms where the inputs come from."""

    expr: Expr
    moving: dict[Expr, Floats]  # places in the point
    held: dict[Expr, Floats]  # places in the constants that follow the point
    data: dict[Expr, Floats]
    owners: Indices  # the formula that each term belongs to
    _kernels: dict[Order, Kernel] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return len(self.owners)

    @cached_property
    def derived(self) -> Differentiated:
        return differentiated(self.expr, tuple(self.moving))

    def kernel(self, order: Order) -> Kernel:
        if order not in self._kernels:
            exprs = [self.expr]
            exprs += (
                [self.derived.error, *self.derived.first.values()]
                if order >= Order.GRADIENT
                else []
            )
            exprs += self.derived.second.values() if order > Order.GRADIENT else []
            self._kernels[order] = kernel(tuple(exprs), (*self.moving, *self.held, *self.data))
        return self._kernels[order]

    @cached_property
    def width(self) -> int:
        """Terms that all hold the same variables are added up before they are put in place."""
        return (
            1
            if all((at == at[0]).all() for at in (self.owners, *self.moving.values()))
            else self.count
        )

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


class Shapes:
    """The shapes of some formulas, and the owner and variables of each number that they give."""

    def __init__(self, exprs: tuple[Expr, ...], layout: Layout, size: int) -> None:
        self.size, self._layout, self.shapes = size, layout, list[Shape]()
        alike, unlike = defaultdict(list), defaultdict(list)
        self.counts = list[int]()  # of the members of each formula
        owner = 0
        for expr, ranges in map(family_of, exprs):
            members = grid_of(ranges)
            self.counts.append(length_of(members))
            members[_OWNER] = owner + np.arange(self.counts[-1])
            for term in terms_of(with_limits(expr), ranges=ranges):
                term = Term(written_out(term.expr), term.ranges) if has_sum(term.expr) else term
                if term.ranges:
                    self.shapes.append(
                        self._summed(term.expr, grid_of(term.ranges[len(ranges) :], members))
                    )
                    continue
                shape, found, numbers = shape_of(term.expr)
                places = [layout.places(variable)[0] for variable in found]
                key = shape, tuple(place < size for place in places)
                alike[key].append(_Written(term.expr, owner, places, numbers))
            owner += self.counts[-1]
        for (shape, _), terms in alike.items():
            if len(terms) >= _ALIKE:
                self.shapes.append(self._gathered(shape, terms))
            for written in terms if len(terms) < _ALIKE else ():
                unlike[written.owner].append(written.expr)
        for owner, parts in unlike.items():
            self.shapes.append(
                self._summed(Plus(*parts) if parts[1:] else parts[0], {_OWNER: np.array([owner])})
            )
        self.terms = sum(shape.count for shape in self.shapes)

    def _gathered(self, shape: Expr, terms: list[_Written]) -> Shape:
        places = np.array([term.places for term in terms])
        numbers = np.reshape(constants([n for t in terms for n in t.numbers]), (len(terms), -1))
        gathered = {sp.Symbol(f"`v{k}"): at for k, at in enumerate(places.T)}
        data = {sp.Symbol(f"`n{k}"): values for k, values in enumerate(numbers.T.copy())}
        return self._shape(shape, gathered, data, np.array([term.owner for term in terms]))

    def _summed(self, expr: Expr, grid: Grid) -> Shape:
        indices = {index: values for index, values in grid.items() if index is not _OWNER}
        gathered = {v: self._layout.places(v, indices) for v in variables(expr) if v not in grid}
        return self._shape(expr, gathered, indices, grid[_OWNER])

    def _shape(
        self, expr: Expr, gathered: dict[Expr, Indices], data: dict[Expr, Floats], owners: Indices
    ) -> Shape:
        moving = {variable: at for variable, at in gathered.items() if at[0] < self.size}
        held = {variable: at for variable, at in gathered.items() if at[0] >= self.size}
        return Shape(expr, moving, held, data, owners)

    def __call__(self, inputs: Floats, order: Order, careful: bool) -> list[Floats]:
        """Up to the order: the values, error bounds, slopes and second derivatives of all terms."""
        parts: list[list[Floats]] = [[] for _ in range(_PARTS[order])]
        for shape in self.shapes:
            outputs, ends = shape(inputs, order, careful), (0, 1, 2, 2 + len(shape.moving), None)
            for k, part in enumerate(parts):
                part.append(outputs[:, ends[k] : ends[k + 1]].reshape(len(inputs), -1))
        return [np.concatenate(part, axis=1) if part[1:] else part[0] for part in parts]

    @cached_property
    def owners(self) -> Indices:
        return _joined([shape.spread(shape.owners) for shape in self.shapes])

    @cached_property
    def slopes(self) -> tuple[Indices, Indices]:
        """The owner and the variable of each slope."""
        pairs = [(shape, at) for shape in self.shapes for at in shape.moving.values()]
        return _joined([s.spread(s.owners) for s, _ in pairs]), _joined(
            [s.spread(at) for s, at in pairs]
        )

    @cached_property
    def second(self) -> tuple[Indices, Indices, Indices, Floats]:
        """The owner and two variables of each second derivative, and how many times it counts."""
        pairs = [(shape, a, b) for shape in self.shapes for a, b in shape.derived.second]
        owners = _joined([shape.spread(shape.owners) for shape, _, _ in pairs])
        rows = _joined([shape.spread(shape.moving[a]) for shape, a, _ in pairs])
        columns = _joined([shape.spread(shape.moving[b]) for shape, _, b in pairs])
        mixed = _joined([np.full(shape.width, a != b) for shape, a, b in pairs])
        # x[i] and x[j] are one variable in the terms where i = j.
        return owners, rows, columns, 1.0 + mixed * (rows == columns)

    @cached_property
    def hessian(self) -> tuple[Pattern, Indices]:
        """The pattern of their sum, and the place of each second derivative in it."""
        return Pattern.of(*self.second[1:3], self.size)


def _joined(parts: list[Floats]) -> Floats:
    return np.concatenate([np.zeros(0, int), *parts])


shapes_of = lru_cache(maxsize=128)(Shapes)
