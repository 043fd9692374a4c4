"""Equations of two terms in positive unknowns, which are linear in their logarithms."""

from collections.abc import Sequence

import sympy as sp
from sympy import Expr

from .factors import ZERO, applied, collected, tidy
from .matrices import cofactor, determinant
from .signs import NONZERO, POSITIVE, Condition, Region


def exponents_of(equation: Expr, unknowns: Sequence[Expr]) -> list[Expr] | None:
    """Of each unknown in its first term over its second, if it has two, and they are powers."""
    terms, row = collected(equation, set(unknowns)), dict.fromkeys(unknowns, ZERO)
    if len(terms) != 2:
        return None
    for sign, factors in zip((1, -1), terms, strict=True):
        for part, power in factors:
            if part.base not in row or part.unit.has(*unknowns):
                return None
            row[part.base] += sign * power * part.unit
    return list(row.values())


def by_logarithms(
    equations: Sequence[Expr], unknowns: Sequence[Expr], region: Region
) -> tuple[dict[Expr, Expr], tuple[Condition, ...], Expr] | None:
    """The solution, its conditions, and the determinant that must not be 0 for it."""
    if not 1 < len(equations) == len(unknowns) or not all(x.is_positive for x in unknowns):
        return None
    rows, sides = [], []
    for equation in equations:
        if (row := exponents_of(equation, unknowns)) is None:
            return None
        a, b = collected(equation, set(unknowns)).values()
        if 0 in region.signs(a) | region.signs(b):
            return None
        rows.append(row)
        sides.append(tidy(-b / a))
    if (whole := determinant(rows)) == 0:
        return None
    conditions = (Condition(whole, NONZERO), *(Condition(side, POSITIVE) for side in sides))
    values = {
        x: sp.Mul(
            *(
                applied(sp.Pow, side, tidy(cofactor(rows, i, j) / whole))
                for i, side in enumerate(sides)
            )
        )
        for j, x in enumerate(unknowns)
    }
    return values, conditions, whole
