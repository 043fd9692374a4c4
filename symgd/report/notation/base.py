"""What all the notations of a report have in common."""

from collections.abc import Iterator
from itertools import groupby
from typing import Self

import sympy as sp
from sympy import Expr

from ...symbolic.printing import Binding, Piece, Printer
from ...symbolic.tree import Applied, Indexed
from ..document import Inline, Spelling, Text
from ..marks import MARKS, Mark
from .matrices import Labelled, Matrix

Factors = list[tuple[Expr, bool]]


class Notation(Printer):
    column: int  # its place in each row of `MARKS`
    spelling = Spelling()
    note_scale = 1.0  # the width of a note's words, over that of as many symbols

    def width(self, printed: str) -> float:
        """How much of a line the printed formula takes."""
        raise NotImplementedError

    def words(self, text: str) -> str:
        """Running text, to stand among formulas."""
        raise NotImplementedError

    def matrix(self, rows: list[tuple[str, ...]]) -> str:
        raise NotImplementedError

    def spelt(self, spelling: Spelling) -> Self:
        self.spelling = spelling
        return self

    def inline(self, part: Inline) -> str:
        return self.words(part) if isinstance(part, str) else self(part)

    def text(self, text: Text) -> str:
        return "".join(map(self.inline, text))

    def dispatch(self, expr: Expr) -> Piece:
        if isinstance(expr, Applied) and expr.name in self.spelling.arrays:
            return self.entry(sp.Symbol(expr.name), expr.args)
        if isinstance(expr, Matrix):
            return Piece(self.matrix(expr.in_rows(map(self, expr.args))))
        if isinstance(expr, Labelled):
            return self.piece(expr.args[0])
        if not isinstance(expr, Mark):
            return super().dispatch(expr)
        template = MARKS[expr.name][self.column]
        follows = template.startswith(("%s", "{%s")) and template != "%s"
        args = [self.at_least(a, Binding.ATOM if follows else Binding.RELATION) for a in expr.args]
        text = template % ", ".join(args) if args else template
        return Piece(text, Binding.POWER if follows else Binding.ATOM)


def is_name(expr: Expr) -> bool:
    """Whether it may follow the d of a derivative with no brackets."""
    is_primed = isinstance(expr, Mark) and expr.name in ("prime", "primes")
    return is_primed or isinstance(expr, sp.Symbol | Indexed | Applied)


def ratios(factors: Factors) -> Iterator[tuple[list[Expr], list[Expr]]]:
    """The factors in their order, as one numerator and denominator after another."""
    above: list[Expr] = []
    for divides, run in groupby(factors, key=lambda factor: factor[1]):
        parts = [factor for factor, _ in run]
        if divides:
            yield above, parts
        above = [] if divides else parts
    if above:
        yield above, []
