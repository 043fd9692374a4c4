"""Equations of two terms in positive unknowns, which are linear in their logarithms."""

from collections.abc import Sequence

import sympy as sp
from sympy import Expr

from .factors import ZERO, applied, collected, tidy
from .matrices import cofactor, determinant
from .signs import NONZERO, POSITIVE, Condition, Region


def by_logarithms(
    equations: Sequence[Expr], unknowns: Sequence[Expr], region: Region
) -> tuple[dict[Expr, Expr], tuple[Condition, ...], Expr] | None:
    """The solution, its conditions, and the determinant that must not be 0 for it."""
    if not 1 < len(equations) == len(unknowns) or not all(x.is_positive for x in unknowns):
        return None
    rows, sides = [], []
    for equation in equations:
        terms = collected(equation, set(unknowns))
        if len(terms) != 2 or any(0 in region.signs(c) for c in terms.values()):
            return None
        row = dict.fromkeys(unknowns, ZERO)
        for sign, factors in zip((1, -1), terms, strict=True):
            for part, power in factors:
                if part.base not in row or part.unit.has(*unknowns):
                    return None
                row[part.base] += sign * power * part.unit
        a, b = terms.values()
        rows.append(list(row.values()))
        sides.append(tidy(-b / a))
    if (whole := determinant(rows)) == 0:
        return None
    conditions = (Condition(whole, NONZERO), *(Condition(side, POSITIVE) for side in sides))
    values = {
        x: sp.Mul(
            *(applied(sp.Pow, side, tidy(cofactor(rows, i, j) / whole)) for i, side in enumerate(sides))
        )
        for j, x in enumerate(unknowns)
    }
    return values, conditions, whole
