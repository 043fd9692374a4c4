"""A problem with complex values, whose report keeps them whole."""

from functools import cached_property

import sympy as sp
from sympy import Expr

from ...symbolic.complex import differentiable
from ...symbolic.specification import Specification
from ...symbolic.tree import substitute
from ..document import Line, equation
from .subject import Subject


class ComplexSubject(Subject):
    """It is differentiated forwards, since a real cost has no slope for a complex quantity."""

    @cached_property
    def named(self) -> Specification | None:
        return None

    @cached_property
    def _names(self) -> dict[Expr, Expr]:
        """The parts of `Problem.term` that the user named, and their names."""
        written = self.problem.written
        bodies = {
            differentiable(written.inlined(quantity), written.complex_columns): quantity
            for quantity in written.quantities([written.goal])
        }
        return {body: quantity for body, quantity in bodies.items() if body.args}

    @cached_property
    def _residuals(self) -> dict[Expr, sp.Symbol]:
        found = self.problem.complex_residuals
        letters = self.residuals if found[1:] else [self.letter("r", "ρ")]
        return dict(zip(found, letters, strict=False))

    @cached_property
    def quantities(self) -> dict[Expr, Expr]:
        written = self.problem.written
        residuals = {r: substitute(body, self._names) for body, r in self._residuals.items()}
        return written.quantities([written.goal]) | residuals

    def residual_lines(self) -> list[Line]:
        letters = self._residuals.values()
        return [equation(self.for_row(r), self.for_row(self.quantities[r])) for r in letters]

    def shortened(self, expr: Expr) -> Expr:
        return substitute(expr, self._names | self._residuals)

    @property
    def term(self) -> Expr:
        return self.shortened(self.problem.term)

    def slope(self, name: str) -> Expr:
        return self.shortened(self.problem.partials[name])

    def second_partial(self, first: str, second: str) -> Expr:
        return self.shortened(super().second_partial(first, second))
