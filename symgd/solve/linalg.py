"""Linear algebra on batches of small matrices, where NumPy has no quick routine of its own."""

from functools import lru_cache

import numpy as np

from ..arrays import Floats, Indices

LARGE = 150  # above this many variables, factorising is much cheaper than diagonalising
_THREADED = 10_000  # entries, from which OpenBLAS uses threads


def dot(first: Floats, second: Floats) -> Floats:
    """Along the last axis. BLAS would share a long one among threads, and on a busy machine wait
    hundreds of times as long for those as the sum takes."""
    if first.shape[-1] < _THREADED:
        return np.vecdot(first, second)
    return np.einsum("...i,...i->...", first, second)


def norm(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def scatter(values: Floats, places: Indices, size: int) -> Floats:
    """Add each member's values into a vector of the given size."""
    if len(values) > 1:
        places = (places + size * np.arange(len(values))[:, None]).ravel()
    totals = np.bincount(places, values.ravel(), len(values) * size)
    return totals.reshape(len(values), size).astype(float, copy=False)  # of no values, whole zeros


@lru_cache(maxsize=16)
def _upper_mask(size: int) -> Floats:
    return np.tri(size, dtype=bool).T


def triangle(tall: Floats) -> Floats:
    """The square R of each matrix's QR factorisation."""
    *count, rows, size = tall.shape
    if rows < size:
        tall = np.concatenate([tall, np.zeros((*count, size - rows, size))], axis=-2)
    if tall.dtype == float:  # mode "r" spends as long on its mask as on a small factorisation
        return np.linalg.qr(tall, mode="raw")[0].mT[..., :size, :] * _upper_mask(size)
    # LAPACK has no extended precision. Modified Gram-Schmidt gives as good an R as it would.
    columns, upper = tall.mT.copy(), np.zeros((*count, size, size))
    for k in range(size):
        unit = np.nan_to_num(columns[..., k, :] / norm(columns[..., k, :])[..., None])[..., None, :]
        upper[..., k, k:] = along = np.vecdot(columns[..., k:, :], unit)
        columns[..., k:, :] -= along[..., None] * unit
    return upper


def _are_many(matrices: Floats) -> bool:
    """Whether arithmetic across the batch beats a LAPACK call for each small matrix."""
    return len(matrices) >= 20 * matrices.shape[1]


def cholesky(matrices: Floats) -> Floats:
    """Upper triangular roots, with NaN where a matrix is not positive."""
    if not _are_many(matrices):
        try:
            return np.linalg.cholesky(matrices, upper=True)
        except np.linalg.LinAlgError:
            return matrices * np.nan
    matrices = matrices.transpose(1, 2, 0)
    root = np.zeros(matrices.shape)
    for k in range(len(root)):
        rest = matrices[k, k:] - np.einsum("ib,ijb->jb", root[:k, k], root[:k, k:])
        root[k, k:] = rest / np.sqrt(rest[0])
    return root.transpose(2, 0, 1)


def invert_triangles(upper: Floats) -> Floats:
    size = upper.shape[1]
    if size > LARGE:  # by halves, which spares NumPy's general routine the work on the zeros
        half, inverse = size // 2, np.zeros_like(upper)
        first = inverse[:, :half, :half] = invert_triangles(upper[:, :half, :half])
        second = inverse[:, half:, half:] = invert_triangles(upper[:, half:, half:])
        inverse[:, :half, half:] = -first @ upper[:, :half, half:] @ second
        return inverse
    if not _are_many(upper):
        return np.linalg.inv(upper)
    upper = np.ascontiguousarray(upper.transpose(1, 2, 0))
    inverse = np.zeros_like(upper)
    for k in reversed(range(size)):
        inverse[k, k] = 1.0
        inverse[k] -= np.einsum("ib,ijb->jb", upper[k, k + 1 :], inverse[k + 1 :])
        inverse[k] /= upper[k, k]
    return inverse.transpose(2, 0, 1)
