"""The problem that a report is about, with the letters that the report adds to it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count

import sympy as sp
from sympy import Expr

from ...compile.compiled import Compiled
from ...compile.fit import Fit
from ...compile.layout import symbols_of
from ...run.options import Options
from ...symbolic.printing import as_divisor
from ...symbolic.problem import Problem
from ...symbolic.tree import (
    MINUS_ONE,
    ONE,
    ZERO,
    Call,
    Indexed,
    Power,
    Times,
    exact,
    substitute,
    walk,
)
from ..digits import numeral
from ..document import excerpt
from ..marks import DOTS, Mark, RowSum, Slope
from ..notation.letters import in_ascii


@dataclass(frozen=True)
class Subject:
    problem: Problem
    options: Options
    compiled: Compiled | None

    @cached_property
    def names(self) -> frozenset[str]:
        problem = self.problem
        roots = [problem.cost, problem.formula, *(c.expr for c in problem.constraints)]
        own = {problem.unused_symbol("n", "N").name} if problem.model else set()
        return frozenset(node.name for node in walk(roots) if node.is_Symbol) | own

    @cached_property
    def _spellings(self) -> frozenset[str]:
        return frozenset(map(_spelling, self.names))

    def letter(self, *wishes: str) -> sp.Symbol:
        """The first of these that no name of the user's could be taken for, as α for alpha."""
        numbered = (f"{wishes[0]}{k}" for k in count())
        free = (name for name in chain(wishes, numbered) if _spelling(name) not in self._spellings)
        return sp.Symbol(next(free))

    @cached_property
    def cost(self) -> sp.Symbol:
        return self.letter("J", "C") if self.problem.model else self.letter("f", "F")

    @property
    def rows(self) -> sp.Symbol:
        return self.problem.unused_symbol("n", "N")

    @property
    def fit(self) -> Fit | None:
        return self.compiled if isinstance(self.compiled, Fit) else None

    @cached_property
    def places(self) -> list[Expr]:
        """The parameter or entry at each place of a result's point."""
        return symbols_of(self.compiled.layout) if self.compiled else []

    @cached_property
    def sign(self) -> str:
        """The d of an ordinary derivative, or the ∂ of a partial one."""
        return "d" if len(self.names) == 1 and "d" not in self.names else "∂"

    @cached_property
    def indexed(self) -> frozenset[str]:
        """The parameters that are used entry by entry."""
        roots = [self.problem.formula, *(c.expr for c in self.problem.constraints)]
        return frozenset(node.args[0].name for node in walk(roots) if isinstance(node, Indexed))

    def variable(self, name: str) -> Expr:
        """The parameter, or for a vector its entry k."""
        symbol = sp.Symbol(name)
        return Indexed(symbol, self.problem.entry_index) if name in self.indexed else symbol

    def partial(self, *variables: Expr) -> Expr:
        return Slope(self.sign, self.cost, *variables)

    def shown(self) -> list[str]:
        """The parameters that get a formula each: all, or of very many the first and the last."""
        names = self.problem.parameters
        return [names[k] for k in excerpt(len(names), most=12, tail=1) if k is not None]

    def for_row(self, expr: Expr) -> Expr:
        """With the index of a row on each column."""
        columns = map(sp.Symbol, self.problem.model.columns if self.problem.model else ())
        return substitute(expr, {c: Indexed(c, self.problem.row_index) for c in columns})

    def summed(self, row: Expr) -> Expr:
        return RowSum(self.for_row(row), self.problem.row_index, ONE, self.rows)

    def averaged(self, row: Expr) -> Expr:
        """The mean over the rows as a textbook has it, with the number in front: -(2/n) Σ ..."""
        if self.problem.model is None or exact(row) is not None:
            return row
        front, rest = split_number(row)
        return over(front, self.rows, self.summed(rest))


def split_number(expr: Expr) -> tuple[Expr, Expr]:
    """The whole number or ratio in front of a product, and the rest of it."""
    if isinstance(expr, Times) and expr.args[0].is_Rational and expr.args[0] is not ZERO:
        front, *rest = expr.args
        return front, Times(*rest) if rest[1:] else rest[0]
    return ONE, expr


def over(front: Expr, divisor: Expr, rest: Expr) -> Expr:
    """`(front/divisor) rest`."""
    factors = rest.args if isinstance(rest, Times) and as_divisor(rest.args[-1]) is None else [rest]
    return Times(front, Power(divisor, MINUS_ONE), *factors)


def valued(name: Expr, value: float, figures: int = 10) -> Expr:
    return Call("=", name, numeral(value, figures))


def as_tuple(items: Iterable[Expr]) -> Expr:
    listed = list(items)
    return Mark("tuple", *(DOTS if k is None else listed[k] for k in excerpt(len(listed), 5, 3, 1)))


def _spelling(name: str) -> str:
    return in_ascii(name).replace("_", "")
