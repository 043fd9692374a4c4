"""Sums of data times one or two variables, as products with a constant matrix."""

from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from ..solve.objective import Order
from ..solve.pattern import distinct
from .entries import NO_PLACES, Partials, as_slice, distinct_rows, joined, starts_of, taken

_PANEL = 1024  # BLAS adds one term after another, so longer rows would outgrow their error bound


class Matrix:
    """A constant matrix. It has a row for each distinct row of keys that has an entry."""

    def __init__(self, rows: tuple[Indices, ...], columns: Indices, values: Floats) -> None:
        chosen, places = distinct_rows(*rows, columns)
        values = np.bincount(places, values, len(chosen))
        if not values.all():
            chosen, values = chosen[values != 0], values[values != 0]
        self.values, self.columns = values, columns[chosen]
        self._starts = distinct(joined(starts_of(key[chosen]) for key in rows))[0]
        self._lengths = np.diff(self._starts, append=len(chosen))
        self.rows = tuple(key[chosen[self._starts]] for key in rows)
        self._first = int(self.columns.min()) if len(chosen) else 0
        self._width = int(self.columns.max(initial=0)) + 1 - self._first
        self._is_dense = 4 * len(chosen) >= len(self._starts) * self._width
        self._is_dense &= bool(np.isfinite(values).all())
        self._stored = values
        if self._is_dense and len(values) == len(self._starts) * self._width:
            self._stored = values.reshape(-1, self._width)
        elif self._is_dense:
            self._stored = np.zeros((len(self._starts), self._width))
            row = self.of_entries(np.arange(len(self._starts)))
            self._stored[row, self.columns - self._first] = values

    def of_entries(self, of_rows: Indices) -> Indices:
        return of_rows.repeat(self._lengths)

    @cached_property
    def _sizes(self) -> Floats:
        return abs(self._stored) if (self.values < 0).any() else self._stored

    def times(self, vectors: Floats, absolute: bool = False, finite: bool = True) -> Floats:
        """With `absolute`, the product of the sizes, which bounds the rounding error.

        Unless the vectors are `finite`, the zeros of a dense matrix must not be multiplied.
        """
        if not (self._is_dense and finite):
            terms = vectors.take(self.columns, axis=1) * self.values
            return np.add.reduceat(abs(terms) if absolute else terms, self._starts, axis=1)
        stored = self._sizes if absolute else self._stored
        vectors = vectors[:, self._first : self._first + self._width]
        vectors = abs(vectors) if absolute else vectors
        if self._width <= _PANEL:
            return vectors @ stored.T
        panels = [slice(k, k + _PANEL) for k in range(0, self._width, _PANEL)]
        return np.stack([vectors[:, at] @ stored[:, at].T for at in panels], axis=2).sum(axis=2)


class Linear:
    """The terms `factor*x[place]`."""

    def __init__(self, owners: Indices, places: Indices, factors: Floats) -> None:
        matrix = self._matrix = Matrix((owners,), places, factors)
        self.owners, self.count = matrix.rows[0], len(matrix.values)
        self.slopes = Partials((matrix.of_entries(self.owners), matrix.columns), matrix.values)
        self.second = Partials((NO_PLACES,) * 3)

    def __call__(self, inputs: Floats, order: Order, careful: bool) -> list[Floats]:
        values = self._matrix.times(inputs)
        if order == Order.COST:
            return [values]
        # The variable and the product each have their rounding.
        return [values, 2 * self._matrix.times(inputs, True), values[:, :0], values[:, :0]]


class Quadratic:
    """The terms `factor*x[first]*x[second]`. With H for their Hessian, they add up to xᵀHx/2."""

    def __init__(self, owners: Indices, first: Indices, second: Indices, factors: Floats) -> None:
        rows = np.tile(owners, 2), np.concatenate([first, second])
        matrix = self._matrix = Matrix(rows, np.concatenate([second, first]), np.tile(factors, 2))
        self._starts, self.count = starts_of(matrix.rows[0]), len(matrix.values)
        self._places = as_slice(matrix.rows[1]) if self.count else NO_PLACES
        self.owners, self.slopes = matrix.rows[0][self._starts], Partials(matrix.rows)

    @cached_property
    def second(self) -> Partials:
        matrix = self._matrix
        keys = (*map(matrix.of_entries, matrix.rows), matrix.columns)
        upper = np.flatnonzero(keys[1] <= keys[2])
        return Partials(tuple(key[upper] for key in keys), matrix.values[upper])

    def __call__(self, inputs: Floats, order: Order, careful: bool) -> list[Floats]:
        slopes, halves = self._matrix.times(inputs), taken(inputs, self._places) / 2
        values = np.add.reduceat(slopes * halves, self._starts, axis=1)
        if order == Order.COST:
            return [values]
        sizes = self._matrix.times(inputs, True) * abs(halves)
        return [values, 4 * np.add.reduceat(sizes, self._starts, axis=1), slopes, slopes[:, :0]]
