"""Determinants of small matrices of expressions."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import sympy as sp
from sympy import Expr

from .budget import remembered, spend
from .enclosure import Root, enclosure, names_in
from .factors import ONE, tidy

type Matrix = Sequence[Sequence[Expr]]


def determinant(matrix: Matrix) -> Expr:
    return _determinant(tuple(map(tuple, matrix)))


@remembered
def _determinant(rows: tuple[tuple[Expr, ...], ...]) -> Expr:
    """By minors, which divides by nothing that could be 0."""
    if len(rows) < 2:
        return rows[0][0] if rows else ONE
    spend(len(rows))
    terms = (
        (-1) ** k * entry * _determinant(tuple(row[:k] + row[k + 1 :] for row in rows[1:]))
        for k, entry in enumerate(rows[0])
        if entry != 0
    )
    return condensed(sp.Add(*terms))


def condensed(expr: Expr) -> Expr:
    """Tidied or, if it is a number with no short form that is not 0, as one number."""
    if expr.has(Root) and not names_in(expr) and 0 not in (interval := enclosure(expr)):
        return Root.within(interval)
    return tidy(expr)


def full_minors(matrix: Matrix) -> Iterator[Expr]:
    """They are all 0 exactly where the rows are dependent."""
    for columns in combinations(range(len(matrix[0])), len(matrix)):
        yield determinant([[row[k] for k in columns] for row in matrix])


def cofactor(matrix: Matrix, i: int, j: int) -> Expr:
    rows = [[*row[:j], *row[j + 1 :]] for k, row in enumerate(matrix) if k != i]
    return (-1) ** (i + j) * determinant(rows)
