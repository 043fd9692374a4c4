"""The values that indices run over, and of the parts of a formula that hold no variable."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..errors import InputError
from ..symbolic import limits
from ..symbolic.printing import as_divisor, brief
from ..symbolic.series import with_limits
from ..symbolic.structure import chosen
from ..symbolic.tree import (
    Indexed,
    Plus,
    Range,
    Sum,
    Times,
    exact,
    is_call,
    leaves,
    substitute,
    walk,
)
from .entries import distinct_rows, runs
from .kernel import value_of
from .numbering import Numbering


class Grid(NamedTuple):
    """The value of each index of some ranges, for every one of their terms."""

    indices: dict[Expr, Indices]
    length: int

    def taking(self, terms: Indices | Mask) -> Grid:
        indices = {index: values[terms] for index, values in self.indices.items()}
        return Grid(indices, int(terms.sum()) if terms.dtype == bool else len(terms))


ONE_TERM = Grid({}, 1)


class Grids:
    """Works out limits, indices and conditions, which may look into the given arrays."""

    def __init__(self, numbering: Numbering | None = None) -> None:
        self.numbering = numbering or Numbering({}, ())
        self._given = frozenset(map(sp.Symbol, self.numbering.given))
        self._unbound: dict[Expr, frozenset[Expr]] = {}

    def unbound(self, expr: Expr) -> frozenset[Expr]:
        """Its symbols, also those of arrays and within indices, less those that its sums bind."""
        known = self._unbound
        for node in () if expr in known else walk([expr], known.__contains__):
            if node not in known:
                below = [known[arg] for arg in node.args]
                if isinstance(node, Sum):
                    below[:2] = [below[0] - below[1]]
                known[node] = frozenset().union(*below) if below else leaves(node)
        return known[expr]

    def is_known(self, expr: Expr, grid: Grid) -> bool:
        return all(s in grid.indices or s in self._given for s in self.unbound(expr))

    def needed(self, expr: Expr, grid: Grid) -> tuple[Grid, Indices]:
        """The distinct values of the indices that it holds, and which of them each term has."""
        used = {index: at for index, at in grid.indices.items() if index in self.unbound(expr)}
        if not used:
            return ONE_TERM, np.zeros(grid.length, int)
        firsts, ranks = distinct_rows(*used.values())
        return Grid(used, grid.length).taking(firsts), ranks

    def value(self, expr: Expr, grid: Grid) -> Any:
        """Of a known expression: a number, or one for each term."""
        given: dict[Expr, Any] = {}
        for node in outermost(expr):
            if node in grid.indices:
                given[node] = grid.indices[node]
            elif isinstance(node, Sum):
                given[node] = self._total(node, grid)
            else:
                given[node] = self.numbering.look_up(node, self.indices(node, grid))
        return evaluated(expr, given)

    def _total(self, total: Sum, grid: Grid) -> Floats:
        members, ranks = self.needed(total, grid)
        terms, owners = self.extended(members, total.args[1:])
        values = np.broadcast_to(
            self.value(total.args[0], terms) if terms.length else 0, terms.length
        )
        return np.bincount(owners, values, members.length).astype(float)[ranks]

    def settled(self, expr: Expr, grid: Grid = ONE_TERM) -> tuple[Expr, tuple[Expr, Mask] | None]:
        """With the branch of each known condition, up to the first on which the terms differ.

        That one follows, with where it holds. Outer ones come first, as they may guard the others.
        """
        while True:
            nodes = reversed(walk([expr], lambda node: isinstance(node, Sum | Indexed)))
            conditions = (node.args[0] for node in nodes if is_call(node, "where"))
            condition = next((c for c in conditions if self.is_known(c, grid)), None)
            if condition is None:
                return expr, None
            holds = np.broadcast_to(self.value(condition, grid), grid.length).astype(bool)
            if holds.any() and not holds.all():
                return expr, (condition, holds)
            expr = chosen(expr, condition, holds[0])

    def indices(self, entry: Expr, grid: Grid) -> tuple[Indices, ...]:
        return tuple(self.whole_numbers(index, grid) for index in entry.args[1:])

    def whole_numbers(self, expr: Expr, grid: Grid) -> Indices:
        """An index or a limit: one number, or one for each term."""
        if expr in grid.indices:
            return grid.indices[expr]
        for stray in sorted(self.unbound(expr) - grid.indices.keys() - self._given, key=str):
            raise InputError(
                f"{brief(stray)} stands in an index or a limit, and is no index of a sum around "
                "it. Use a number, or give it a value with fixed. "
                "For a product, use round brackets."
            )
        values = np.atleast_1d(self.value(expr, grid))
        if values.dtype == int:
            return values
        if not (fits := (values == np.round(values)) & (abs(values) < 1e15)).all():
            found = f", and comes to {values[fits.argmin()]:g}" if leaves(expr) else ""
            raise InputError(
                f"The index or limit {brief(expr)} must be a whole number, below 1e15{found}."
            )
        return values.astype(int)

    def of(self, ranges: Iterable[Range]) -> Grid:
        grid = ONE_TERM
        for limits_ in ranges:
            grid = self.extended(grid, limits_)[0]
        return grid

    def extended(self, grid: Grid, limits_: Range) -> tuple[Grid, Indices]:
        """With one more index, and for each new term the old one that it belongs to."""
        index, first, last = limits_
        low = high = np.zeros(0, int)
        if grid.length:
            low, high = (
                np.broadcast_to(self.whole_numbers(e, grid), grid.length) for e in limits_[1:]
            )
        # A range such as 2..n-1 may come out empty, but one such as 9..1 is typed backwards.
        if last.is_Integer and not leaves(first) and (low > high + 1).any():
            raise InputError(
                f"{index} = {low[0]}..{high[0]} has no terms. Put its lower limit first."
            )
        return self._with_runs(grid, index, low, np.maximum(high - low + 1, 0))

    def matched(self, grid: Grid, limits_: Range, key: Expr, wanted: Expr) -> tuple[Grid, Indices]:
        """`extended`, for only those values of the index at which `key` equals `wanted`."""
        index, choices = limits_[0], self.of([limits_])
        if not choices.length * grid.length:
            return self.extended(grid, limits_)
        keys = np.broadcast_to(self.value(key, choices), choices.length)
        order, values = keys.argsort(kind="stable"), self.value(wanted, grid)
        low, high = (keys[order].searchsorted(values, side) for side in ("left", "right"))
        terms, parents = self._with_runs(grid, index, low, np.broadcast_to(high - low, grid.length))
        terms.indices[index] = choices.indices[index][order][terms.indices[index]]
        return terms, parents

    def _with_runs(
        self, grid: Grid, index: Expr, firsts: Indices, counts: Indices
    ) -> tuple[Grid, Indices]:
        if counts.sum(dtype=float) > limits.TERMS:
            raise InputError(f"A sum has more than {limits.TERMS:,} terms. Shorten its range.")
        parents, values = runs(firsts, counts)
        outer = {other: np.repeat(at, counts) for other, at in grid.indices.items()}
        return Grid(outer | {index: values}, len(values)), parents


def outermost(expr: Expr) -> list[Expr]:
    """The symbols, entries and sums that stand in no other entry or sum."""
    nodes = walk([expr], lambda node: isinstance(node, Sum | Indexed))
    return [node for node in nodes if node.is_Symbol or isinstance(node, Sum | Indexed)]


def evaluated(expr: Expr, given: Mapping[Expr, Any]) -> Any:
    """Sums and products of numbers are worked out directly, as compiling them would take longer."""
    done = dict(given)
    with np.errstate(all="ignore"):
        for node in walk([expr], given.__contains__):
            if node in done:
                continue
            if node.is_Integer and abs(node.p) < 2**31:
                done[node] = node.p
            elif not node.args:
                done[node] = float(exact(node) or node)
            elif isinstance(node, Plus):
                done[node] = sum((done[arg] for arg in node.args[1:]), done[node.args[0]])
            elif isinstance(node, Times):
                done[node] = _product(node, done)
            elif (divisor := as_divisor(node)) in done and not leaves(node):
                done[node] = np.true_divide(1, done[divisor])
            else:
                return _compiled(expr, given)
    return done[expr]


def _product(node: Times, done: Mapping[Expr, Any]) -> Any:
    value: Any = np.float64(1)
    for factor in node.args:
        divisor = as_divisor(factor)
        value = value / done[divisor] if divisor in done else value * done[factor]
    return value


def _compiled(expr: Expr, given: Mapping[Expr, Any]) -> Any:
    names = {part: sp.Symbol(f"`v{k}") for k, part in enumerate(given)}
    values = {names[part]: np.asarray(value, float) for part, value in given.items()}
    return value_of(with_limits(substitute(expr, names)), values)
