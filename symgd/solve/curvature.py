"""Second derivatives in three shapes, each able to give the best step within a trust radius.

Steps are found in scaled variables, `scale * x`, in which the curvature's diagonal is about 1.
That is what makes them independent of units.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Mask
from .ldl import Solver, factorise_definite
from .linalg import LARGE, cholesky, dot, invert_triangles, norm, triangle
from .pattern import Pattern
from .tolerances import EPS, HALF_DIGITS, SINGULAR, WEAK


class Region(NamedTuple):
    """The trust-region problem, in scaled variables."""

    gradient: Floats
    scale: Floats  # infinite for a variable that may not move
    radius: Floats
    blur: Floats  # slopes below this are rounding
    escape: bool  # whether to follow negative curvature where the slope gives no lead

    def rows(self, rows: Any) -> Region:
        gradient, scale, radius, blur, escape = self
        return Region(gradient[rows], scale[rows], radius[rows], blur[rows], escape)


@dataclass(frozen=True)
class Curvature:
    data: Floats

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, data=self.data[rows])

    def __setitem__(self, rows: Any, other: Self) -> None:
        self.data[rows] = other.data

    def __bool__(self) -> bool:
        return True

    def __abs__(self) -> Self:
        return replace(self, data=abs(self.data))

    def finite(self) -> Self:
        """With 0 for what is infinite or undefined."""
        return replace(self, data=_finite(self.data))

    def diagonal(self) -> Floats:
        raise NotImplementedError

    def times(self, vectors: Floats) -> Floats:
        raise NotImplementedError

    def dense(self) -> Floats:
        raise NotImplementedError

    def sparse(self) -> Sparse:
        """Its upper triangle, entry by entry."""
        matrices = self.dense()
        pattern = _full_pattern(matrices.shape[1])
        return Sparse(pattern.upper_of(matrices), pattern)

    def factor(self) -> Factor:
        """Zero where it is not positive."""
        matrices, scale = self.dense(), np.sqrt(abs(self.diagonal()))
        scaled = _finite(matrices / scale[:, :, None] / scale[:, None, :])
        positive = np.linalg.eigvalsh(scaled)[:, 0] > SINGULAR
        roots = np.zeros(matrices.shape)
        roots[positive] = cholesky(scaled[positive]) * scale[positive, None, :]
        return Factor(roots)

    def along(self, steps: Floats) -> Floats:
        return dot(steps, self.times(steps))

    def spectrum(self, scale: Floats, lead: Floats | None = None) -> tuple[Floats, Floats]:
        """Scaled eigenvalues in rising order, those lost in rounding as 0, and their columns."""
        values, vectors = np.linalg.eigh(self._scaled(scale))
        floor = 8 * EPS * np.sqrt(values.shape[1]) * abs(values).max(axis=1, keepdims=True)
        return np.where(abs(values) > floor, values, 0.0), vectors

    def step(self, region: Region) -> tuple[Floats, Floats]:
        """The best scaled step within the radius, and whether it is the full Newton step."""
        if region.scale.shape[1] <= LARGE:
            return _step_by_spectrum(*self.spectrum(region.scale), region)
        each = enumerate(zip(region.scale, region.gradient, region.radius, strict=True))
        found = [_step_by_shifts(self.factoriser(k, scale), *rest) for k, (scale, *rest) in each]
        return np.array([step for step, _ in found]), np.array([full for _, full in found])

    def factoriser(self, member: int, scale: Floats) -> Callable[[float], Solver | None]:
        """For a shift, a solver with the scaled matrix plus that shift, if that is positive."""
        from scipy.linalg import cho_factor, cho_solve

        matrix = self[[member]]._scaled(scale[None])[0]

        def factorise(shift: float) -> Solver | None:
            try:
                factor = cho_factor(matrix + shift * np.eye(len(scale)), check_finite=False)
            except np.linalg.LinAlgError:
                return None
            return lambda vector: cho_solve(factor, vector, check_finite=False)

        return factorise

    def _scaled(self, scale: Floats) -> Floats:
        matrix = _finite(self.dense() / scale[:, :, None] / scale[:, None, :])
        return _with_held(matrix, scale)


class Hessian(Curvature):
    """A full symmetric matrix."""

    def diagonal(self) -> Floats:
        return self.data.diagonal(axis1=1, axis2=2)

    def times(self, vectors: Floats) -> Floats:
        return np.vecdot(self.data, vectors[:, None, :])

    def dense(self) -> Floats:
        return self.data


class Factor(Curvature):
    """A triangular R whose RᵀR is the curvature. It keeps twice the digits of the product."""

    def factor(self) -> Factor:
        return self

    def finite(self) -> Factor:
        whole = np.isfinite(self.data).all(axis=(1, 2), keepdims=True)
        return Factor(np.where(whole, self.data, 0.0))

    def diagonal(self) -> Floats:
        return np.einsum("bij,bij->bj", self.data, self.data)

    def times(self, vectors: Floats) -> Floats:
        return np.einsum("bij,bi->bj", self.data, np.einsum("bij,bj->bi", self.data, vectors))

    def along(self, steps: Floats) -> Floats:
        image = np.einsum("bij,bj->bi", self.data, steps)
        return dot(image, image)

    def dense(self) -> Floats:
        return self.data.mT @ self.data

    def spectrum(self, scale: Floats, lead: Floats | None = None) -> tuple[Floats, Floats]:
        scaled = _finite(self.data / scale[:, None, :])
        if np.isinf(scale).any():
            scaled = np.concatenate([scaled, _with_held(np.zeros_like(scaled), scale)], axis=1)
        _, roots, vectors = np.linalg.svd(scaled, full_matrices=False)
        roots = np.where(roots > 64 * EPS * roots[:, :1], roots, 0.0)
        return roots[:, ::-1] ** 2, vectors[:, ::-1].mT

    def truncated(self, gradient: Floats, precision: float) -> tuple[Floats, Factor]:
        """The gradient and the factor, without the directions that only its errors have made.

        Such a direction would seem to fit the residuals, and to be determined by them.
        """
        scale = np.sqrt(self.diagonal())
        scale = np.where((scale > 0) & (scale < np.inf), scale, 1.0)
        _, roots, vectors = np.linalg.svd(_finite(self.data / scale[:, None, :]))
        is_finite = np.isfinite(self.data).all(axis=(1, 2))
        lost = (roots < min(100 * precision, 1e-5)) & is_finite[:, None]
        if not lost.any():
            return gradient, self
        kept = vectors * ~lost[:, :, None]
        slopes = np.einsum("bij,bi->bj", kept, np.einsum("bij,bj->bi", kept, gradient / scale))
        whole = ~lost.any(axis=1, keepdims=True)
        data = triangle(kept * roots[:, :, None]) * (scale * (self.diagonal() > 0))[:, None, :]
        gradient = np.where(whole, gradient, slopes * scale * (self.diagonal() > 0))
        return gradient, Factor(np.where(whole[:, None], self.data, data))

    def holding(self, held: Mask) -> Factor:
        """The same with these variables cut loose from the others."""
        apart = held[:, None, :] * np.eye(held.shape[1])
        stacked = np.concatenate([self.data * ~held[:, None, :], apart], axis=1)
        return Factor(triangle(stacked))

    def inverse(self, scale: Floats, least: float = 1e-11) -> tuple[Floats, Floats]:
        """The inverse of the scaled R, and whether R is far enough from singular to have one."""
        scaled = self.data / scale[:, None, :]
        regular = (abs(scaled.diagonal(axis1=1, axis2=2)) > least).all(axis=1)
        if not regular.all():
            scaled[~regular] = np.eye(scale.shape[1])
        return invert_triangles(scaled), regular

    def step(self, region: Region) -> tuple[Floats, Floats]:
        # Most steps lie inside the radius, and those need no decomposition.
        inverse, full = self.inverse(region.scale)
        step = -np.einsum("bij,bj->bi", inverse, np.einsum("bij,bi->bj", inverse, region.gradient))
        full &= norm(step) <= region.radius
        if not full.all():
            rest = ~full
            step[rest], full[rest] = Curvature.step(self[rest], region.rows(rest))
        return step, full


def curvature_of(pattern: Pattern, entries: Floats) -> Curvature:
    return Sparse(entries, pattern) if pattern.is_sparse else Hessian(pattern.dense(entries))


@lru_cache(maxsize=16)
def _full_pattern(size: int) -> Pattern:
    rows, columns = np.triu_indices(size)
    return Pattern(rows, columns, size)


@dataclass(frozen=True)
class Sparse(Curvature):
    pattern: Pattern

    def sparse(self) -> Sparse:
        return self

    def diagonal(self) -> Floats:
        return self.data.take(self.pattern.on_diagonal, axis=1)

    def times(self, vectors: Floats) -> Floats:
        return self.pattern.times(self.data, vectors)

    def dense(self) -> Floats:
        return self.pattern.dense(self.data)

    def factoriser(self, member: int, scale: Floats) -> Callable[[float], Solver | None]:
        pattern = self.pattern
        entries = _finite(self.data[member] / (scale[pattern.rows] * scale[pattern.columns]))
        entries[pattern.on_diagonal] += np.isinf(scale)

        def factorise(shift: float) -> Solver | None:
            shifted = entries.copy()
            shifted[pattern.on_diagonal] += shift
            return factorise_definite(pattern, shifted)

        return factorise

    def spectrum(self, scale: Floats, lead: Floats | None = None) -> tuple[Floats, Floats]:
        return lowest_eigenpair(self, scale, lead)


def lowest_eigenpair(
    curvature: Curvature, scale: Floats, lead: Floats | None
) -> tuple[Floats, Floats]:
    """The start of one member's spectrum, by inverse iteration.

    Among eigenvalues that are alike, the vector stays near `lead`, the scaled step that is left.
    Scaling hides the fading curvature of x^3, but a run is still moving along it.
    """
    solve, shift = least_shift(curvature.factoriser(0, scale[0]))
    vector = np.random.default_rng(0).normal(size=scale.shape[1]) * np.isfinite(scale[0])
    if lead is not None and shift < WEAK and 0 < norm(lead[0]) < np.inf:
        vector = vector / norm(vector) / 100 + lead[0] / norm(lead[0])
    # Of a positive eigenvalue only the size matters. A negative one has to emerge from the rest.
    growth, settled = 0.0, 0.1 if shift < WEAK else HALF_DIGITS
    for _ in range(40):
        unit, before = vector / norm(vector), growth
        vector = solve(unit)
        if not (growth := norm(vector)) > HALF_DIGITS:  # no direction is free
            return np.array([[np.inf]]), np.zeros((*scale.shape, 1))
        if abs(growth - before) < settled * growth:
            break
    vector /= growth
    value = curvature.along(vector / scale)
    # Regularised constraints give way slightly, and then add to the Rayleigh quotient.
    if dot(vector, unit) / growth - shift - value[0] > abs(value[0]) / 100 + WEAK:
        value[0] = np.inf
    return np.where(abs(value) > SINGULAR, value, 0.0)[None], vector[None, :, None]


def least_shift(factorise: Callable[[float], Solver | None]) -> tuple[Solver, float]:
    """About the least shift that makes the matrix positive, with its solver."""
    for shift in (0.0, 1e-13, 1e-9, 1e-6, *1e-3 * 4.0 ** np.arange(60)):
        if solve := factorise(shift):
            return solve, shift
    return np.zeros_like, np.inf


def _step_by_spectrum(values: Floats, vectors: Floats, region: Region) -> tuple[Floats, Floats]:
    """Solve the trust-region problem exactly (Moré and Sorensen, 1983), in the eigenbasis."""
    radius = region.radius[:, None]
    slopes = np.einsum("bij,bi->bj", vectors, region.gradient)
    slopes[(values == 0) & (abs(slopes) <= region.blur[:, None])] = 0.0
    lowest = np.minimum(values[:, :1], 0.0)
    if region.escape:  # a nudge along negative curvature settles the "hard case"
        nudge = -1e-9 * lowest * radius
        slopes[:, :1] = np.copysign(np.maximum(abs(slopes[:, :1]), nudge), slopes[:, :1])
    values = np.where(slopes == 0, 1.0, values - lowest)
    shift = np.maximum(abs(slopes) / radius - values, 0.0).max(axis=1, keepdims=True)
    for _ in range(20):
        step = slopes / (values + shift)
        length = norm(step)[:, None]
        outside = length > 1.05 * radius
        if not outside.any():
            break
        rate = dot(step / length, step / length / (values + shift))[:, None]
        shift = shift + np.where(outside, (length / radius - 1) / rate, 0.0)
    return -np.einsum("bij,bj->bi", vectors, step), (shift - lowest)[:, 0] == 0


def _step_by_shifts(
    factorise: Callable[[float], Solver | None], gradient: Floats, radius: float
) -> tuple[Floats, bool]:
    """The same problem by repeated factorisation, for large matrices."""
    solve, shift = least_shift(factorise)
    for _ in range(12):
        step = -solve(gradient)
        length = norm(step)
        if not length > 1.25 * radius:
            break
        shift += (length / radius - 1) * length**2 / dot(step, solve(step))
        solve = factorise(shift) or solve
    return step, shift <= 1e-13


def _finite(matrix: Floats) -> Floats:
    return matrix if np.isfinite(matrix).all() else np.where(np.isfinite(matrix), matrix, 0.0)


def _with_held(matrix: Floats, scale: Floats) -> Floats:
    """Give the variables that may not move a curvature of 1, apart from all others."""
    members, held = np.nonzero(np.isinf(scale))
    matrix[members, held, held] = 1.0
    return matrix
