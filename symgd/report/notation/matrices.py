"""Matrices, which stand only in printed formulas."""

from collections.abc import Iterable, Sequence
from itertools import batched

from sympy import Expr

from ...symbolic.tree import Named


class Matrix(Named):
    """Its entries, row by row. Its name is the number of columns."""

    @classmethod
    def of(cls, rows: Sequence[Sequence[Expr]]) -> Matrix:
        return cls(str(len(rows[0])), *(entry for row in rows for entry in row))

    def in_rows[T](self, entries: Iterable[T]) -> list[tuple[T, ...]]:
        return list(batched(entries, int(self.name), strict=True))


class Labelled(Named):
    """An entry, and what it was called above, which stands for it if the matrix is too wide."""
