"""TᵀWT, which carries second derivatives W in some inputs over to the variables.

T is the Jacobian of those inputs. The patterns of both are fixed.
"""

from typing import Any

import numpy as np

from ..arrays import Floats, Indices
from .entries import (
    Partials,
    Rows,
    distinct_rows,
    joined,
    product_of,
    refuse_entries,
    runs,
    starts_of,
)

_MANY_PRODUCTS = 20_000  # from which a matrix product repays its overhead
_DENSE = 1 / 8  # of a matrix filled, from which BLAS beats a sparse product
_CHUNK = 4_000_000  # entries of a pattern that are found at a time


class Congruence:
    """For each formula, in the way that suits it."""

    def __init__(self, bends: Partials, rows: Rows, columns: Indices) -> None:
        (owners, a, b), constant = bends
        upper = Partials((owners, np.minimum(a, b), np.maximum(a, b)), constant)
        (owners, a, b), self._total = upper.merged()
        left, right = (rows.counts[side].astype(float) for side in (a, b))
        sizes = np.where(a == b, left * (left + 1) / 2, left * right)
        refuse_entries(sizes.max(initial=0), 2)
        starts = starts_of(owners)
        lengths, sums = np.diff(starts, append=len(owners)), np.add.reduceat(sizes, starts)
        # Many long rows of T overlap, so that most of their products are added to one another.
        least = np.maximum(4 * np.maximum.reduceat(sizes, starts), 16 * lengths)
        overlap = (sums > least) & (sums > _MANY_PRODUCTS)
        listed = np.flatnonzero(~np.repeat(overlap, lengths))
        refuse_entries(count := sizes[listed].sum(), 2)
        self._products: list[Listed | Multiplied] = [
            Listed(listed, owners[listed], a[listed], b[listed], rows, columns)
        ]
        for start, length in zip(starts[overlap], lengths[overlap], strict=True):
            at = np.arange(start, start + length)
            self._products.append(Multiplied(at, owners[at], a[at], b[at], rows, columns))
            refuse_entries(count := count + len(self._products[-1].keys[0]), 2)
        self.second = Partials.joined((Partials(product.keys) for product in self._products), 2)

    def __call__(self, bends: Floats, jacobian: Floats, careful: bool) -> list[Floats]:
        bends = self._total(bends)
        return [product(bends, jacobian, careful) for product in self._products]


class Listed:
    """TᵀWT with each product an entry of its own."""

    def __init__(
        self, at: Indices, owners: Indices, a: Indices, b: Indices, rows: Rows, columns: Indices
    ) -> None:
        bend, left = rows.entries(a, 2)
        # A row with itself gives only its upper triangle.
        firsts = np.where((a == b)[bend], left, rows.firsts[b][bend])
        parents, self._right = runs(firsts, (rows.firsts + rows.counts)[b][bend] - firsts)
        self._bend, self._left, self._parents = at[bend], left, parents
        self.keys = owners[bend][parents], columns[left][parents], columns[self._right]
        self._doubled = np.flatnonzero((a != b)[bend][parents] & (self.keys[1] == self.keys[2]))

    def __call__(self, bends: Floats, jacobian: Floats, careful: bool) -> Floats:
        times = product_of(careful)
        scaled = times(bends.take(self._bend, axis=1), jacobian.take(self._left, axis=1))
        found = times(scaled.take(self._parents, axis=1), jacobian.take(self._right, axis=1))
        found[:, self._doubled] *= 2
        return found


class Multiplied:
    """TᵀWT of one formula as a product of matrices, as for least squares."""

    def __init__(
        self, at: Indices, owners: Indices, a: Indices, b: Indices, rows: Rows, columns: Indices
    ) -> None:
        mixed = a != b
        ends = joined([a, b[mixed]]), joined([b, a[mixed]])
        chosen, ranks = distinct_rows(joined(ends))
        used = joined(ends)[chosen]
        self._bends, self._pairs = joined([at, at[mixed]]), tuple(ranks.reshape(2, -1))
        row, self._entries = rows.entries(used, 2)
        chosen, column = distinct_rows(columns[self._entries])
        self._places, self._shape = (row, column), (len(used), len(chosen))
        self._is_dense = len(row) >= _DENSE * len(used) * len(chosen)
        self._last: tuple[Floats, Any] | None = None
        if not self._is_dense:
            refuse_entries(rows.counts[ends[1]].sum() / 2, 2)  # the size of WT
        self._upper = self._pattern()
        variables = columns[self._entries[chosen]]
        self.keys = owners[:1].repeat(len(self._upper[0])), *(variables[k] for k in self._upper)

    def _pattern(self) -> tuple[Indices, Indices]:
        """In chunks of rows, so that too large a one is refused before it is held."""
        ones = self._matrix(np.ones(len(self._entries)))
        image, width = self._weighted(np.ones(len(self._bends)), ones), self._shape[1]
        bounds = np.minimum(ones.T @ (image != 0).sum(axis=1), width)
        starts, found, count = starts_of(bounds.cumsum() // _CHUNK), [], 0
        transposed = ones.T if self._is_dense else ones.T.tocsr()
        for start, end in zip(starts, [*starts[1:], width], strict=True):
            rows, columns = (transposed[start:end] @ image).nonzero()
            upper = start + rows <= columns
            found.append((start + rows[upper], columns[upper]))
            refuse_entries(count := count + len(found[-1][0]), 2)
        return joined(rows for rows, _ in found), joined(columns for _, columns in found)

    def _matrix(self, values: Floats) -> Any:
        from scipy.sparse import csr_array

        if not self._is_dense:
            return csr_array((values, self._places), self._shape)
        matrix = np.zeros(self._shape)
        matrix[self._places] = values
        return matrix

    def _weighted(self, bends: Floats, matrix: Any) -> Any:
        from scipy.sparse import csr_array

        return csr_array((bends, self._pairs), (self._shape[0],) * 2) @ matrix

    def __call__(self, bends: Floats, jacobian: Floats, careful: bool) -> Floats:
        found = np.empty((len(bends), len(self.keys[0])))
        for k, row in enumerate(bends.take(self._bends, axis=1)):
            if k < len(jacobian):  # a constant one has one row for all points
                matrix = self._of(jacobian, k)
            if careful:
                row = np.where(np.isfinite(row), row, 0.0)
            product = matrix.T @ self._weighted(row, matrix)
            if not self._is_dense:
                product.sort_indices()
            found[k] = product[self._upper]
        return found

    def _of(self, jacobian: Floats, point: int) -> Any:
        """The matrix of a constant Jacobian is built once."""
        last = self._last
        if point or last is None or last[0] is not jacobian:
            values = jacobian[point, self._entries]
            # One undefined sum would spoil every entry, also where a branch leaves it out.
            last = jacobian, self._matrix(np.where(np.isfinite(values), values, 0.0))
            self._last = None if point else last
        return last[1]
