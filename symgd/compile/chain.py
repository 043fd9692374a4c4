"""The chain rule through sums that stand inside functions, on sparse patterns.

Let T be the Jacobian of all the inputs of some formulas: an identity, above that of the sums. Their
slopes G become GT. Their Hessian W becomes TᵀWT, plus each sum's own times the slope for it.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..solve.objective import Order
from .entries import Entries, Total, distinct, joined, refuse_entries, runs, starts_of
from .level import Level
from .products import Matrix

_MANY_PRODUCTS = 20_000  # from which a matrix product repays its overhead
_DENSE = 1 / 8  # of a matrix filled, from which BLAS beats a sparse product
_CHUNK = 4_000_000  # entries of a pattern that are found at a time


class Rows(NamedTuple):
    """The pattern of a matrix whose entries are sorted by row."""

    firsts: Indices
    counts: Indices

    @classmethod
    def of(cls, rows: Indices, height: int) -> Rows:
        counts = np.bincount(rows, minlength=height)
        return cls(counts.cumsum() - counts, counts)

    def entries(self, rows: Indices, rank: int) -> tuple[Indices, Indices]:
        """All entries of these rows: which of the rows each is in, and its position."""
        refuse_entries(self.counts[rows].sum(), rank)
        return runs(self.firsts[rows], self.counts[rows])


class Link:
    """The derivatives of some formulas, with the sums that are their last inputs put in."""

    def __init__(self, outer: Level | Link, inner: Level, first: int) -> None:
        """`first` is the place of the first of those sums."""
        self._outer, self._inner, self._first, self.count = outer, inner, first, outer.count
        (self._owners, places), self._outer_total = outer.slopes.merged()
        (sums, columns), self._inner_total = inner.slopes.merged()
        self._rows = Rows.of(joined([np.arange(first), first + sums]), first + inner.count)
        self._columns = joined([np.arange(first), columns])
        self._for_sums = np.flatnonzero(places >= first)
        self._sums = places[self._for_sums] - first
        self._carried = Total(self._owners[self._for_sums], self.count)
        self._slope, self._entry = self._rows.entries(places, 1)
        keys = self._owners[self._slope], self._columns[self._entry]
        self._matrix, self._constant = None, None
        if not inner.slopes.varying:
            self._constant = self._jacobian(np.zeros((1, 0)))
            self._matrix = Matrix(keys, self._slope, self._constant[0, self._entry])
        self.slopes = Entries(keys if self._matrix is None else self._matrix.rows)

    def _jacobian(self, slopes: Floats) -> Floats:
        if self._constant is not None:
            return self._constant
        return np.hstack([np.ones((len(slopes), self._first)), self._inner_total(slopes)])

    def __call__(
        self, outer: list[Floats], inner: list[Floats], order: Order, careful: bool
    ) -> list[Floats]:
        times = _times_or_zero if careful else np.multiply
        slopes, jacobian = self._outer_total(outer[2]), self._jacobian(inner[2])
        weights = slopes.take(self._for_sums, axis=1)
        errors = outer[1] + self._carried(times(abs(weights), inner[1].take(self._sums, axis=1)))
        if self._matrix is None:
            chained = times(slopes.take(self._slope, axis=1), jacobian.take(self._entry, axis=1))
        else:
            chained = self._matrix.times(slopes, finite=not careful)
        if order == Order.GRADIENT:
            return [outer[0], errors, chained, chained[:, :0]]
        (_, outer_total, products), (_, inner_total, weight, entry) = self._through, self._within
        bends = outer_total(outer[3])
        parts = [product(bends, jacobian, times) for product in products]
        parts.append(times(weights.take(weight, axis=1), inner_total(inner[3]).take(entry, axis=1)))
        return [outer[0], errors, chained, np.concatenate(parts, axis=1)]

    @cached_property
    def second(self) -> Entries:
        return Entries.joined([*self._through[0], self._within[0]], 2)

    @cached_property
    def _within(self) -> tuple[Entries, Total, Indices, Indices]:
        """The sums' own second derivatives."""
        (sums, *pair), total = self._inner.second.merged()
        weight, entry = Rows.of(sums, self._inner.count).entries(self._sums, 2)
        keys = self._owners[self._for_sums][weight], *(key[entry] for key in pair)
        return Entries(keys), total, weight, entry

    @cached_property
    def _through(self) -> tuple[list[Entries], Total, list[Listed | Multiplied]]:
        """TᵀWT for each formula, in the way that suits it."""
        (owners, a, b), constant = self._outer.second
        upper = Entries((owners, np.minimum(a, b), np.maximum(a, b)), constant)
        (owners, a, b), total = upper.merged()
        left, right = (self._rows.counts[side].astype(float) for side in (a, b))
        sizes = np.where(a == b, left * (left + 1) / 2, left * right)
        refuse_entries(sizes.max(initial=0), 2)
        starts = starts_of(owners)
        lengths, sums = np.diff(starts, append=len(owners)), np.add.reduceat(sizes, starts)
        # Many long rows of T overlap, so that most of their products are added to one another.
        least = np.maximum(4 * np.maximum.reduceat(sizes, starts), 16 * lengths)
        overlap = (sums > least) & (sums > _MANY_PRODUCTS)
        listed = np.flatnonzero(~np.repeat(overlap, lengths))
        refuse_entries(count := sizes[listed].sum(), 2)
        chosen = [listed, *(k + np.arange(n) for k, n in np.c_[starts, lengths][overlap])]
        products: list[Listed | Multiplied] = []
        for at in chosen:
            kind = Multiplied if products else Listed
            products.append(kind(at, owners[at], a[at], b[at], self._rows, self._columns))
            refuse_entries(count := count + len(products[-1].keys[0]) * (kind is Multiplied), 2)
        return [Entries(product.keys) for product in products], total, products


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

    def __call__(self, bends: Floats, jacobian: Floats, times: Any) -> Floats:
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
        chosen, ranks = distinct(joined(ends))
        used = joined(ends)[chosen]
        self._bends, self._pairs = joined([at, at[mixed]]), tuple(ranks.reshape(2, -1))
        row, self._entries = rows.entries(used, 2)
        chosen, column = distinct(columns[self._entries])
        self._places, self._shape = (row, column), (len(used), len(chosen))
        self._is_dense = len(row) >= _DENSE * len(used) * len(chosen)
        self._last: tuple[Floats, Any] | None = None
        refuse_entries(rows.counts[ends[1]].sum() / 4, 2)  # the size of WT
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

    def __call__(self, bends: Floats, jacobian: Floats, times: Any) -> Floats:
        found = np.empty((len(bends), len(self.keys[0])))
        for k, row in enumerate(bends.take(self._bends, axis=1)):
            if k < len(jacobian):  # a constant one has one row for all points
                matrix = self._of(jacobian, k)
            if times is _times_or_zero:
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


def _times_or_zero(first: Floats, second: Floats) -> Floats:
    """A sum in a branch that is not taken may be undefined, and a slope at a tip infinite."""
    return np.where((first == 0) | (second == 0), 0.0, first * second)
