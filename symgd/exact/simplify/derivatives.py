"""The first and second derivatives of a problem, simplified."""

from functools import cached_property

import sympy as sp
from sympy import Expr

from ...symbolic.calculus import differentiate
from ...symbolic.problem import Problem
from ...symbolic.specification import Specification
from ...symbolic.tree import Plus, size
from . import THOROUGH, Effort, simplified

_DERIVED_AGAIN = 400  # nodes of a partial that is differentiated in its simplified form


class Simplified:
    """Those of `Problem.term`, which for a model is the loss of one row."""

    def __init__(self, problem: Problem, effort: Effort = THOROUGH) -> None:
        self._problem, self._effort = problem, effort

    @cached_property
    def _written(self) -> Specification:
        problem = self._problem
        residual = [problem.model.residual] if problem.model else []
        return Specification(Plus(problem.formula, *residual))

    def __call__(self, expr: Expr, among: int | None = None) -> Expr:
        """One of so many formulas that share the effort, or else of one for each parameter."""
        work = self._effort.each(among or len(self._problem.parameters))
        return simplified(expr, self._written, work)

    def first(self, name: str) -> Expr:
        return self(self._problem.partials[name])

    def second(self, first: str, second: str) -> Expr:
        derived, slope = self._problem.second_partials, self.first(first)
        expr = derived[first, second]
        if slope is not self._problem.partials[first] and size(slope) <= _DERIVED_AGAIN:
            expr = differentiate(slope, sp.Symbol(second))
        return self(expr, len(derived))
