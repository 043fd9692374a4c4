"""Where a sparse matrix has entries. That is found once, and only their values change."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Floats, Indices
from .linalg import LARGE, scatter

_COMPILED = 3000  # entries, from which SciPy's product is worth its set-up


def distinct(keys: Indices) -> tuple[Indices, Indices]:
    """The distinct keys in order, and the place of each key among them.

    Keys come in long sorted runs, which a stable sort merges far quicker than `np.unique`.
    """
    order = keys.argsort(kind="stable")
    ordered, places = keys[order], np.empty_like(order)
    is_new = np.ones(len(keys), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    places[order] = is_new.cumsum() - 1
    return ordered[is_new], places


@dataclass(frozen=True, eq=False)
class Entries:
    """The places of a matrix's entries, sorted by row. Values and vectors have a batch axis."""

    rows: Indices
    columns: Indices
    shape: tuple[int, int]

    def times(self, values: Floats, vectors: Floats) -> Floats:
        if len(self.rows) < _COMPILED:
            return scatter(values * vectors.take(self.columns, axis=1), self.rows, self.shape[0])
        return _each(self._compiled[0], values, vectors)

    def transposed_times(self, values: Floats, vectors: Floats) -> Floats:
        if len(self.rows) < _COMPILED:
            return scatter(values * vectors.take(self.rows, axis=1), self.columns, self.shape[1])
        return _each(self._compiled[1], values, vectors)

    @cached_property
    def compressed(self) -> tuple[Indices, Indices]:
        starts = np.append(0, np.bincount(self.rows, minlength=self.shape[0]).cumsum())
        return self.columns.astype(np.int32), starts.astype(np.int32)

    @cached_property
    def _compiled(self) -> tuple[Any, Any]:
        from scipy.sparse import csr_array

        matrix = csr_array((np.zeros(len(self.rows), bool), *self.compressed), self.shape)
        return matrix, matrix.T


def _each(blank: Any, values: Floats, vectors: Floats) -> Floats:
    matrix, products = copy(blank), np.empty((max(len(values), len(vectors)), blank.shape[0]))
    for k in range(len(products)):
        matrix.data = np.ascontiguousarray(values[k % len(values)])  # a new matrix would check all
        products[k] = matrix @ vectors[k % len(vectors)]
    return products


@dataclass(frozen=True, eq=False)
class Pattern:
    """Of a symmetric matrix: its upper triangle by rows, with the whole diagonal."""

    rows: Indices
    columns: Indices
    size: int

    @classmethod
    def of(cls, rows: Indices, columns: Indices, size: int) -> tuple[Pattern, Indices]:
        """The pattern that holds these entries, and the place of each in it."""
        keys = np.minimum(rows, columns) * size + np.maximum(rows, columns)
        unique, places = distinct(np.append(keys, np.arange(size) * (size + 1)))
        rows = unique // size
        return cls(rows, unique - rows * size, size), places[: len(keys)]

    @cached_property
    def upper(self) -> Entries:
        return Entries(self.rows, self.columns, (self.size, self.size))

    @cached_property
    def on_diagonal(self) -> Indices:
        return np.flatnonzero(self.rows == self.columns)

    @cached_property
    def band(self) -> int:
        return int((self.columns - self.rows).max())

    @property
    def is_sparse(self) -> bool:
        return self.size > LARGE and len(self.rows) < self.size**2 / 20

    def times(self, values: Floats, vectors: Floats) -> Floats:
        halves = self.upper.times(values, vectors) + self.upper.transposed_times(values, vectors)
        return halves - values.take(self.on_diagonal, axis=1) * vectors

    def dense(self, values: Floats) -> Floats:
        matrix = np.zeros((len(values), self.size**2))
        for places in self._in_dense:
            matrix[:, places] = values
        return matrix.reshape(len(values), self.size, self.size)

    def upper_of(self, matrices: Floats) -> Floats:
        return matrices.reshape(len(matrices), -1).take(self._in_dense[0], axis=1)

    @cached_property
    def _in_dense(self) -> tuple[Indices, Indices]:
        return self.rows * self.size + self.columns, self.columns * self.size + self.rows
