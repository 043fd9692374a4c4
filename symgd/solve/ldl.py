"""Factorisations of a symmetric matrix: banded, sparse or dense, whichever is the least work.

By Sylvester's law of inertia, the D of LDLᵀ has as many negative entries as the matrix has
negative eigenvalues. The order and the pattern of L are found once for each `Pattern`.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..arrays import Floats
from .linalg import dot, norm
from .pattern import Pattern

Solver = Callable[..., Floats]  # of a right side and, optionally, the norm of its rounding error

_SMALL = 120  # rows, up to which LAPACK is quicker whatever the pattern
_BLOCKED = 12  # how many times more operations a second LAPACK does than QDLDL
_NARROW = 32  # a band that no ordering improves on by much
_MORE_SHIFT = (1, 1e3, 1e6)
_UNSTABLE = 1e-3  # of the right side: a residual that rounding alone should not leave
_REFINEMENTS, _REFINED = 8, 1e-9  # which undo the shifts, to this share of the right side


class Factors(NamedTuple):
    solve: Solver
    negatives: float  # NaN if the factorisation broke down


def factorise(pattern: Pattern, entries: Floats, shifts: Floats) -> list[Factors]:
    """A batch of equilibrated matrices.

    The sparse factorisation cannot pivot. It adds `shifts` to the diagonal, and solves undo that.
    """
    if _is_dense(pattern):
        return _dense(pattern.dense(entries))
    each = (_Regularised(pattern, *pair) for pair in zip(entries, shifts, strict=True))
    return [Factors(found.solve, found.negatives) for found in each]


def factorise_definite(pattern: Pattern, entries: Floats) -> Solver | None:
    """One matrix, if it is positive definite."""
    analysis = _analyses.get(pattern)
    work = analysis.work if analysis else 0.0
    if pattern.band <= _NARROW or pattern.size * pattern.band**2 < _BLOCKED * work:
        return _banded(pattern, entries)
    found = _sparse(pattern, entries)
    return found.solve if found.negatives == 0 else None


def _is_dense(pattern: Pattern) -> bool:
    analysis = _analyses.get(pattern)
    least_work = analysis.work if analysis else len(pattern.rows) ** 2 / pattern.size
    return pattern.size <= _SMALL or pattern.size**3 / 3 < _BLOCKED * least_work


def _dense(matrices: Floats) -> list[Factors]:
    """By Bunch and Kaufman's pivoting, in which a 2 × 2 block has one negative eigenvalue."""
    from scipy.linalg.lapack import dsytrf, dsytrs

    work = 64 * matrices.shape[1]
    factors = [dsytrf(matrix.T, lwork=work, overwrite_a=True)[:2] for matrix in matrices]
    pivots = np.array([factor.diagonal() for factor, _ in factors])
    in_block = np.array([order for _, order in factors]) < 0
    counts = np.where(in_block, 0.5, pivots < 0).sum(axis=1)

    def solver(factor: tuple[Floats, Floats]) -> Solver:
        return lambda vector, noise=0.0: dsytrs(*factor, vector)[0]

    return [Factors(solver(factor), count) for factor, count in zip(factors, counts, strict=True)]


def _banded(pattern: Pattern, entries: Floats) -> Solver | None:
    from scipy.linalg.lapack import dpbtrf, dpbtrs

    bands = np.zeros((pattern.band + 1, pattern.size), order="F")
    bands[pattern.columns - pattern.rows, pattern.rows] = entries
    factor, failed = dpbtrf(bands, lower=1, overwrite_ab=1)
    return None if failed else lambda vector: dpbtrs(factor, vector, lower=1)[0]


class _Analysis:
    """QDLDL's ordering of one pattern, with room for the factors of one matrix at a time."""

    def __init__(self, pattern: Pattern) -> None:
        from scipy.sparse import csr_matrix

        places = np.arange(len(pattern.rows))
        self._matrix = csr_matrix((places, *pattern.upper.compressed), pattern.upper.shape).tocsc()
        self._by_columns = self._matrix.data
        self._factors: Any = None
        self._entries: Floats | None = None
        self._lock, self.work = threading.Lock(), 0.0

    def _load(self, entries: Floats) -> None:
        from qdldl import Solver as QDLDL

        if entries is self._entries:
            return
        self._matrix.data = entries[self._by_columns]
        if self._factors is None:
            self._factors = QDLDL(self._matrix, upper=True)
        else:
            self._factors.update(self._matrix, upper=True)
        self._entries = entries

    def pivots(self, entries: Floats) -> Floats:
        with self._lock:
            self._load(entries)
            lower, pivots, _ = self._factors.factors()
        self.work = self.work or float((np.diff(lower.indptr) ** 2.0).sum())
        return pivots

    def solve(self, entries: Floats, vector: Floats) -> Floats:
        with self._lock:
            self._load(entries)
            return self._factors.solve(vector)


_analyses: WeakKeyDictionary[Pattern, _Analysis] = WeakKeyDictionary()
_BROKEN = Factors(lambda vector, noise=0.0: 0 * vector, np.nan)


def _sparse(pattern: Pattern, entries: Floats) -> Factors:
    analysis = _analyses.get(pattern) or _analyses.setdefault(pattern, _Analysis(pattern))
    try:
        pivots = analysis.pivots(entries)
    except RuntimeError, ValueError:  # a pivot of exactly zero, which an update does not report
        return _BROKEN
    if not (pivots.all() and np.isfinite(pivots).all()):
        return _BROKEN
    return Factors(lambda vector: analysis.solve(entries, vector), (pivots < 0).sum())


class _Regularised:
    """The least shifts err least. Where rounding swamps their pivots, larger ones take over."""

    def __init__(self, pattern: Pattern, entries: Floats, shifts: Floats) -> None:
        self._pattern, self._entries = pattern, entries
        self._choices = (factor * shifts for factor in _MORE_SHIFT)
        self._factors = _BROKEN
        while self._factors is _BROKEN and self._shift_more():
            pass
        # Each negative shift ensures a negative pivot. If one is lost, its row was dependent.
        self.negatives = np.maximum(self._factors.negatives, (shifts < 0).sum())

    def _shift_more(self) -> bool:
        if (shifts := next(self._choices, None)) is not None:
            shifted = self._entries.copy()
            shifted[self._pattern.on_diagonal] += shifts
            self._shifts, self._factors = shifts, _sparse(self._pattern, shifted)
        return shifts is not None

    def _times(self, vector: Floats) -> Floats:
        return self._pattern.times(self._entries[None], vector[None])[0]

    def solve(self, right: Floats, noise: float = 0.0) -> Floats:
        solution, size = self._factors.solve(right), norm(right)
        residual = right - self._times(solution)
        if (
            norm(residual - self._shifts * solution) > _UNSTABLE * size + noise
            and self._shift_more()
        ):
            return self.solve(right, noise)
        return _refined(
            self._times, self._factors.solve, solution, residual, _REFINED * size + noise
        )


def _refined(
    times: Solver, roughly: Solver, solution: Floats, residual: Floats, goal: float
) -> Floats:
    """By generalised conjugate residuals (Eisenstat, Elman and Schultz, 1983).

    Plain refinement crawls along each eigenvector whose value is below the regularisation.
    """
    earlier: list[tuple[Floats, Floats]] = []
    for _ in range(_REFINEMENTS):
        if not norm(residual) > goal:
            break
        step = roughly(residual)
        image = times(step)
        for other, its_image in earlier:
            overlap = dot(image, its_image)
            step, image = step - overlap * other, image - overlap * its_image
        if not (length := norm(image)) > 0:
            break
        earlier.append((step := step / length, image := image / length))
        share = dot(image, residual)
        solution, residual = solution + share * step, residual - share * image
    return solution
