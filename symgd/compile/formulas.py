"""Formulas made numeric: the value of every member, with sparse first and second derivatives."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices
from ..solve.objective import Order
from ..symbolic.tree import leaves
from .chain import Link
from .entries import Entries, Keys, Total
from .expansion import Expansion, Piece
from .layout import Layout
from .level import Level, Placed
from .numbering import name_of


class Formulas:
    """They are evaluated level by level, from the innermost sums outwards.

    The inputs of a level are the point, any anchors, and the values of the deeper levels.
    Derivatives are chained from the outside in, so that only those of the formulas are ever held
    in the variables, and not those of every inner sum.
    """

    def __init__(
        self,
        expansions: Sequence[Expansion],
        free: Layout,
        anchors: Layout,
        held: Layout,
        values: Floats,
    ) -> None:
        self._free, self._inputs, self._held, self._values = free, free + anchors, held, values
        self.size = free.size
        nested = [list(expansions)]
        while below := [i.expansion for p in _pieces(nested[-1]) for i in p.inner.values()]:
            nested.append(below)
        self._levels: list[Level] = []  # the innermost first
        firsts, rows = [self._inputs.size], dict[int, int]()
        for level in reversed(nested):
            placed, count = [], 0
            for expansion in level:
                placed += [self._placed(piece, count, rows) for piece in expansion.pieces]
                rows[id(expansion)] = firsts[-1] + count
                count += expansion.members.length
            self._levels.append(Level(placed, count, free.size))
            firsts.append(firsts[-1] + count)
        self._firsts, self.count = firsts, self._levels[-1].count
        self.terms = sum(level.terms for level in self._levels)

    def _placed(self, piece: Piece, owner: int, rows: dict[int, int]) -> Placed:
        moving: dict[Expr, Indices] = {}
        held: dict[Expr, Indices] = {}
        data = dict(piece.known)
        for index in piece.grid.indices.keys() & leaves(piece.expr):
            data[index] = piece.grid.indices[index].astype(float)
        for entry, indices in piece.entries.items():
            if (name := name_of(entry)) in self._inputs.slices:
                kind = moving if name in self._free.slices else held
                kind[entry] = self._inputs.places(entry, indices)
            else:
                data[entry] = self._values[self._held.places(entry, indices)]
        for symbol, (total, expansion, members) in piece.inner.items():
            moves = any(name_of(leaf) in self._free.slices for leaf in leaves(total))
            (moving if moves else held)[symbol] = rows[id(expansion)] + members
        return Placed(piece.expr, moving, held, data, owner + piece.owners)

    @cached_property
    def _chain(self) -> list[Level | Link]:
        """The top level, then a link for each deeper one."""
        chain: list[Level | Link] = [self._levels[-1]]
        for k in reversed(range(len(self._levels) - 1)):
            chain.append(Link(chain[-1], self._levels[k], self._firsts[k]))
        return chain

    @cached_property
    def slopes(self) -> Entries:
        return self._chain[-1].slopes

    @cached_property
    def jacobian(self) -> tuple[Keys, Total]:
        """The slopes, each once and in order."""
        return self.slopes.merged()

    @cached_property
    def second(self) -> Entries:
        second = self._chain[-1].second
        if not self._is_chained_quadratic:
            return second
        with np.errstate(all="ignore"):
            found = self._evaluate(np.zeros((1, self._inputs.size)), Order.HESSIAN, True)
        return Entries(second.keys, found[3][0])

    @cached_property
    def _is_chained_quadratic(self) -> bool:
        """Whether the chain rule gives the same second derivatives everywhere."""
        *inner, top = self._levels
        return bool(inner) and not (top.second.varying or any(k.slopes.varying for k in inner))

    def __call__(self, inputs: Floats, order: Order, careful: bool) -> list[Floats]:
        """Values. Above `Order.COST` also error bounds, and the derivatives that vary."""
        if len(self._levels) == 1:
            return self._levels[0](inputs, order, careful)
        if order > Order.GRADIENT and self._is_chained_quadratic:
            order = Order.GRADIENT
        return self._evaluate(inputs, order, careful)

    def _evaluate(self, inputs: Floats, order: Order, careful: bool) -> list[Floats]:
        found = [self._levels[0](inputs, order, careful)]
        for level in self._levels[1:]:
            inputs = np.concatenate([inputs, found[-1][0]], axis=1)
            found.append(level(inputs, order, careful))
        outer = found.pop()
        for link in self._chain[1:] if order >= Order.GRADIENT else ():
            assert isinstance(link, Link)
            outer = link(outer, found.pop(), order, careful)
        return outer


def _pieces(expansions: list[Expansion]) -> Iterator[Piece]:
    return (piece for expansion in expansions for piece in expansion.pieces)


def with_anchors(points: Floats, anchors: Floats) -> Floats:
    if not anchors.size:
        return points
    return np.concatenate([points, np.tile(anchors, (len(points), 1))], axis=1)
