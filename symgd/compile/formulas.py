"""Formulas made numeric: the value of every member, with sparse first and second derivatives."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices
from ..solve.objective import Order
from ..symbolic.tree import leaves
from .chain import Bends, Link
from .entries import NO_NUMBERS, Keys, Partials, Total
from .expansion import Expansion, Piece
from .layout import Layout
from .level import Level, Placed
from .numbering import name_of


class Formulas:
    """They are evaluated level by level, from the innermost sums outwards.

    The inputs of a level are the point, any anchors, and the values of the level within it.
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
        rows = dict[int, int]()  # the place of each inner sum's first member
        for level in reversed(nested):
            placed, count = [], 0
            for expansion in level:
                placed += [self._placed(piece, count, rows) for piece in expansion.pieces]
                rows[id(expansion)] = self._inputs.size + count
                count += expansion.members.length
            self._levels.append(Level(placed, count, free.size))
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
    def _links(self) -> list[Link]:
        links: list[Link] = []
        for level in self._levels[1:]:
            links.append(Link(level, links[-1] if links else self._levels[0], self._inputs.size))
        return links

    @cached_property
    def _bends(self) -> Bends:
        return Bends(self._levels, self._links)

    @cached_property
    def slopes(self) -> Partials:
        return self._links[-1].slopes if self._links else self._levels[0].slopes

    @cached_property
    def jacobian(self) -> tuple[Keys, Total]:
        """The slopes, each once and in order."""
        return self.slopes.merged()

    @cached_property
    def second(self) -> Partials:
        second = self._bends.second
        if not self._is_chained_quadratic:
            return second
        with np.errstate(all="ignore"):
            found = self._evaluate(np.zeros((1, self._inputs.size)), Order.HESSIAN, True)
        return Partials(second.keys, found[3][0])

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
            found.append(level(np.concatenate([inputs, found[-1][0]], axis=1), order, careful))
        if order >= Order.GRADIENT:
            pairs = zip(self._links, found[1:], found, strict=False)
            linked = [link(own, inner, careful) for link, own, inner in pairs]
        if order > Order.GRADIENT:
            bends = self._bends([own[3] for own in found], linked, NO_NUMBERS, careful)
            found[-1][3] = np.concatenate(bends, axis=1)
        return found[-1]


def _pieces(expansions: list[Expansion]) -> Iterator[Piece]:
    return (piece for expansion in expansions for piece in expansion.pieces)


def with_anchors(points: Floats, anchors: Floats) -> Floats:
    if not anchors.size:
        return points
    return np.concatenate([points, np.tile(anchors, (len(points), 1))], axis=1)
