"""The first and second derivatives of a problem, simplified."""

from functools import cached_property

import sympy as sp
from sympy import Expr

from ...symbolic.calculus import Derivatives
from ...symbolic.printing import without_sign
from ...symbolic.problem import Problem
from ...symbolic.rewrites import stabilised
from ...symbolic.specification import Specification
from ...symbolic.tree import Plus, is_call, rewrite
from . import THOROUGH, Effort, simplified


class Simplified:
    """Those of `Problem.term`, which for a model is the loss of one row."""

    def __init__(self, problem: Problem, effort: Effort = THOROUGH) -> None:
        self._problem, self._effort, self._derive = problem, effort, Derivatives()

    @cached_property
    def _written(self) -> Specification:
        problem = self._problem
        residual = [problem.model.residual] if problem.model else []
        return Specification(Plus(problem.formula, *residual), constraints=tuple(problem.roots[1:]))

    def __call__(self, expr: Expr, among: int | None = None) -> Expr:
        """One of so many formulas that share the effort, or else of one for each parameter."""
        effort = self._effort.shared(among or len(self._problem.parameters))
        return simplified(expr, self._written, effort)

    @cached_property
    def _term(self) -> Expr:
        """As it was written, but for the logarithms of a logistic likelihood."""
        problem = self._problem
        if problem.written.holds_complex or problem.ranks.keys() & {*problem.parameters}:
            return problem.term
        return rewrite(problem.model.posed_loss if problem.model else problem.formula, _in_log_odds)

    def _derived(self, name: str) -> Expr:
        if self._term is self._problem.term:
            return self._problem.partials[name]
        return self._derive(self._term, sp.Symbol(name))

    def first(self, name: str, among: int | None = None) -> Expr:
        return self(self._derived(name), among)

    def second(self, first: str, second: str) -> Expr:
        count = len(self._problem.second_partials)
        return self(self._derive(self.first(first), sp.Symbol(second)), count)


def _in_log_odds(node: Expr) -> Expr:
    """In these terms its slope comes out as σ - y."""
    if not is_call(node, "log"):
        return node
    safe = stabilised(node)
    return safe if is_call(without_sign(safe) or safe, "softplus") else node
