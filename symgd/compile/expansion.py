"""A formula as pieces: expressions with no sum in them, each added up over a grid of indices."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats, Indices
from ..errors import InputError
from ..symbolic import limits
from ..symbolic.functions import is_comparison
from ..symbolic.structure import Term, chosen, factors_of, terms_of
from ..symbolic.tree import ZERO, Plus, Range, Sum, family_of, is_call, substitute
from .grids import Grid, Grids, outermost

_MOST_CASES = 64  # each is derived and compiled on its own


class Inner(NamedTuple):
    """A sum inside a function. It has one member for each value of the indices that it holds."""

    total: Sum
    expansion: Expansion
    members: Indices  # the one that each term of the outer piece reads


@dataclass(frozen=True)
class Piece:
    source: Expr
    expr: Expr  # the same, with a symbol for each sum inside it
    grid: Grid
    owners: Indices  # the member that each term is added to, in rising order
    entries: dict[Expr, tuple[Indices, ...]]  # the values of the indices of each
    inner: dict[Expr, Inner]
    known: dict[Expr, Floats]  # the sums that hold no variable


@dataclass(frozen=True)
class Expansion:
    members: Grid  # of a family; any other formula is its own one member
    pieces: tuple[Piece, ...]

    def everywhere(self) -> Iterator[Piece]:
        """The pieces, also of the inner sums."""
        for piece in self.pieces:
            yield piece
            for inner in piece.inner.values():
                yield from inner.expansion.everywhere()


class Expander:
    """Expands formulas, and holds all their terms together to the limits."""

    def __init__(self, grids: Grids) -> None:
        self._grids, self._members, self._names = grids, 0, count()
        self.terms, self._settles = 0, True

    def __call__(self, formula: Expr) -> Expansion:
        expr, ranges = family_of(formula)
        members, self._names = self._grids.of(ranges), count()
        self._settles = not is_comparison(expr)  # a model is written out with all its branches
        self._members += members.length
        if self._members > limits.MEMBERS:
            raise InputError(
                f"There are more than {limits.MEMBERS:,} constraints. Shorten their ranges."
            )
        return self.over(expr, members)

    def over(self, expr: Expr, members: Grid) -> Expansion:
        return Expansion(members, tuple(self._pieces(expr, members, np.arange(members.length))))

    def _pieces(
        self, expr: Expr, grid: Grid, owners: Indices, cases: int = _MOST_CASES
    ) -> Iterator[Piece]:
        within: dict[tuple[Range, ...], tuple[Grid, Indices]] = {(): (grid, owners)}

        def extended(ranges: tuple[Range, ...]) -> tuple[Grid, Indices]:
            if ranges not in within:
                outer, theirs = extended(ranges[:-1])
                terms, parents = self._grids.extended(outer, ranges[-1])
                within[ranges] = terms, theirs[parents]
            return within[ranges]

        for term in terms_of(expr) if grid.length else ():
            outer, theirs = extended(term.ranges[:-1])
            matches = self._matches(term, outer)
            for part, key, wanted in matches:
                terms, parents = self._grids.matched(outer, term.ranges[-1], key, wanted)
                yield from self._cases(part, terms, theirs[parents], cases)
            if not matches:
                yield from self._cases(term.expr, *extended(term.ranges), cases)

    def _matches(self, term: Term, outer: Grid) -> list[tuple[Expr, Expr, Expr]]:
        """The parts of a sum that are 0 unless an equality holds, each with its two sides.

        As for `where(to[e] = v, f[e], 0)`, its terms are found without trying each e with each v.
        """
        if not (term.ranges and outer.indices and self._settles):
            return []
        grids, (index, *ends) = self._grids, term.ranges[-1]
        if any(grids.unbound(end) & outer.indices.keys() for end in ends):
            return []
        own = Grid({index: np.zeros(0, int)}, 0)

        def match(part: Expr) -> tuple[Expr, Expr, Expr] | None:
            for factor in factors_of(part):
                if (
                    is_call(factor, "where")
                    and factor.args[2] is ZERO
                    and is_call(factor.args[0], "=")
                ):
                    for key, wanted in (factor.args[0].args, factor.args[0].args[::-1]):
                        apart = index not in grids.unbound(wanted)
                        if apart and grids.is_known(key, own) and grids.is_known(wanted, outer):
                            return part, key, wanted
            return None

        found = [match(p) for p in (term.expr.args if isinstance(term.expr, Plus) else [term.expr])]
        return [] if None in found else list(filter(None, found))

    def _cases(self, expr: Expr, grid: Grid, owners: Indices, cases: int) -> Iterator[Piece]:
        """A condition on data and indices alone is settled here, so a term has only its branch."""
        if expr is ZERO or not grid.length:
            return
        plain, divided = self._grids.settled(expr, grid) if self._settles else (expr, None)
        if divided and cases > 1:
            condition, holds = divided
            for branch, terms in ((True, holds), (False, ~holds)):
                part = chosen(plain, condition, branch)
                yield from self._pieces(part, grid.taking(terms), owners[terms], cases // 2)
        elif plain == expr:
            yield self._piece(expr, grid, owners)
        else:
            yield from self._pieces(plain, grid, owners, cases)

    def _piece(self, expr: Expr, grid: Grid, owners: Indices) -> Piece:
        grids, entries, inner, known, symbols = self._grids, {}, {}, {}, {}
        self.terms += grid.length if grid.indices else 0
        if self.terms > limits.TERMS:
            raise InputError(f"The sums have more than {limits.TERMS:,} terms. Shorten them.")
        for node in outermost(expr):
            if isinstance(node, Sum):
                symbol = symbols[node] = sp.Symbol(f"`sum{next(self._names)}")
                if grids.is_known(node, grid):
                    known[symbol] = grids.value(node, grid)
                else:
                    members, ranks = grids.needed(node, grid)
                    inner[symbol] = Inner(node, self.over(node, members), ranks)
            elif node not in grid.indices:
                entries[node] = grids.indices(node, grid)
                if node.args or node.name in grids.numbering.data:
                    grids.numbering.note(node, entries[node])
        return Piece(expr, substitute(expr, symbols), grid, owners, entries, inner, known)
