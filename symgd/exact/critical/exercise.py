"""A problem in the terms of exact mathematics, and the limits on its size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr

from ...errors import InputError
from ...symbolic.convert import from_sympy
from ...symbolic.printing import brief
from ...symbolic.problem import Problem
from ...symbolic.structure import has_sum, written_out
from ...symbolic.tree import (
    Call,
    Indexed,
    Power,
    difference,
    exact,
    fold,
    names,
    negated,
    size,
    substitute,
    walk,
)
from ..recognition import candidates
from ..solving.signs import NONNEGATIVE, Condition

MOST_UNKNOWNS = 10  # variables and equalities together
_MOST_PARTS = 600  # nodes of the formula and its constraints
_MOST_NESTED = 5  # functions and powers, one within another
_HIGHEST_POWER = 1000


@dataclass(frozen=True)
class Exercise:
    formula: Expr  # this and the constraints are trees
    equalities: tuple[Expr, ...]  # each is 0
    inequalities: tuple[Expr, ...]  # each is at least 0
    variables: tuple[Expr, ...]  # real dummy symbols
    meanings: Mapping[Expr, Expr]  # of each name: a variable, a positive constant or a number
    bounds: tuple[Condition, ...]
    multipliers: tuple[Expr, ...]
    premises: tuple[Expr, ...]  # trees in the constants alone, each of which is positive

    @classmethod
    def of(
        cls, problem: Problem, bounds: Mapping[str, tuple[Any, Any]], fixed: Mapping[str, Any]
    ) -> Exercise:
        if arrays := [node for node in walk(problem.roots) if isinstance(node, Indexed)]:
            name = arrays[0].args[0]
            raise InputError(
                f"critical takes single variables, and {name} is an array. "
                f"Write its entries out as {name}1, {name}2 and so on."
            )
        if families := [constraint for constraint in problem.constraints if constraint.ranges]:
            raise InputError(f"critical takes single constraints. Write {families[0]} out.")
        variables = {name: sp.Dummy(name, real=True) for name in problem.parameters}
        meanings = {name: sp.Symbol(name, positive=True) for name in problem.fixed} | variables
        meanings |= {name: as_typed(value) for name, value in fixed.items()}
        whole = {sp.Symbol(n): value for n, value in meanings.items() if value.is_Integer}
        formula = _written(problem.formula, whole)
        gaps = [
            (c.relation, _written(difference(c.left, c.right), whole)) for c in problem.constraints
        ]
        equalities = tuple(gap for relation, gap in gaps if relation == "=")
        for constraint in problem.constraints:
            if constraint.relation == "=" and variables.keys().isdisjoint(names(constraint.expr)):
                raise InputError(
                    f"The constraint {constraint} holds no variable. Write it into the formula."
                )
        signed = [gap if sign == ">=" else negated(gap) for sign, gap in gaps if sign != "="]
        ends = [
            (name, side, as_typed(end))
            for name, pair in bounds.items()
            for side, end in zip((1, -1), pair, strict=True)
            if math.isfinite(end)
        ]
        premises = [gap for gap in signed if variables.keys().isdisjoint(names(gap))]
        _refuse_sizes([formula, *(gap for _, gap in gaps)], len(variables) + len(equalities))
        return cls(
            formula,
            equalities,
            tuple(gap for gap in signed if gap not in premises),
            tuple(variables.values()),
            {sp.Symbol(name): meaning for name, meaning in meanings.items()},
            tuple(
                Condition(side * (variables[name] - end), NONNEGATIVE)
                for name, side, end in ends
                if name in variables
            ),
            tuple(sp.Dummy("λ", real=True) for _ in equalities),
            (
                *(from_sympy(s * (sp.Symbol(n) - end)) for n, s, end in ends if n not in variables),
                *premises,
            ),
        )


def as_typed(value: float) -> Expr:
    """A short decimal is the ratio that it names, and 6.283185307179586 is 2π."""
    decimal = sp.Rational(repr(float(value)))
    if float(f"{value:.12g}") == value:
        return decimal
    return next(candidates(float(value), 4e-16), decimal)


def _written(tree: Expr, whole: Mapping[Expr, Expr]) -> Expr:
    return written_out(substitute(tree, whole)) if has_sum(tree) else tree


def _refuse_sizes(trees: list[Expr], unknowns: int) -> None:
    instead = "Use minimize or maximize, which take larger problems."
    if unknowns > MOST_UNKNOWNS:
        raise InputError(
            f"critical takes at most {MOST_UNKNOWNS} variables and equalities together, and this "
            f"has {unknowns}. Choose fewer with wrt, or use minimize or maximize."
        )
    if sum(map(size, trees)) > _MOST_PARTS:
        raise InputError(f"critical takes formulas of at most {_MOST_PARTS} parts. {instead}")
    for node, depth in fold(trees, _nesting).items():
        if depth > _MOST_NESTED:
            raise InputError(
                f"{brief(node)} nests more than {_MOST_NESTED} functions and powers, which is "
                f"too many for critical. {instead}"
            )
    for node, degree in fold(trees, _degree).items():
        if degree > _HIGHEST_POWER:
            raise InputError(
                f"{brief(node)} is a power above {_HIGHEST_POWER}, which is too high for "
                f"critical. {instead}"
            )


def _nesting(node: Expr, args: list[int]) -> int:
    is_whole_power = isinstance(node, Power) and node.args[1].is_Integer
    counts = isinstance(node, Call | Power) and not is_whole_power
    return max(args, default=0) + counts


def _degree(node: Expr, args: list[float]) -> float:
    power = exact(node.args[1]) if isinstance(node, Power) and node.args[0] is not sp.E else None
    return max(args, default=1) * (1 if power is None else float(abs(power)))
