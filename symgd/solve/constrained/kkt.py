"""The Karush-Kuhn-Tucker system (Nocedal and Wright, chapters 12, 16 and 19).

Its matrix is [[H, Jᵀ], [J, 0]], for the Hessian H of the Lagrangian and the Jacobian J. H is
positive on the null space of J just when the matrix has one negative eigenvalue for each
constraint, which an LDLᵀ factorisation shows at no extra cost.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...arrays import Floats, Indices, Mask
from ..constraints import Linearization, Sparsity
from ..curvature import Curvature, Sparse, lowest_eigenpair
from ..ldl import Solver, factorise
from ..linalg import LARGE, dot, norm, scatter
from ..objective import Box, Evaluation
from ..pattern import Pattern
from ..tolerances import CLEAR, EPS, SINGULAR, WEAK

# These stand in for pivoting. A larger dual one would swamp the second differences of a fine grid.
_PRIMAL_SHIFT, _DUAL_SHIFT = 1e-11, 1e-13
_HELD_SHARE = (
    1e-6  # of its square, with which the slope of a held variable counts in its row's scale
)
_PROXIMAL = 1e-10  # the curvature given to flat directions, so that a step has a length


_patterns: WeakKeyDictionary[Sparsity, dict[Pattern, tuple[Pattern, Indices]]] = WeakKeyDictionary()


def _pattern(objective: Pattern, where: Sparsity) -> tuple[Pattern, Indices]:
    known = _patterns.setdefault(where, {})
    if objective not in known:
        rows = np.concatenate([objective.rows, where.second[1], where.columns])
        columns = np.concatenate([objective.columns, where.second[2], where.size + where.rows])
        known[objective] = Pattern.of(rows, columns, where.size + len(where.equal))
    return known[objective]


def kkt_matrix(here: Evaluation, multipliers: Floats) -> Sparse:
    hessian, found = here.curvature.sparse(), here.constraints
    pattern, places = _pattern(hessian.pattern, found.sparsity)
    second = found.second * multipliers.take(found.sparsity.second[0], axis=1)
    entries = np.concatenate([hessian.data, second, found.jacobian], axis=1)
    return Sparse(scatter(entries, places, len(pattern.rows)), pattern)


def lagrangian_gradient(here: Evaluation, multipliers: Floats) -> tuple[Floats, Floats]:
    """The gradient, and the size of the terms that it is the balance of."""
    found = here.constraints
    terms = abs(here.gradient) + found.transposed_times(abs(multipliers), abs(found.jacobian))
    return here.gradient + found.transposed_times(multipliers), terms


class Factorization:
    """The KKT matrices of a batch, each plus a diagonal and without some rows and columns.

    `least` is a typical curvature of each variable, which scales those that have less.
    """

    def __init__(self, matrix: Sparse, diagonal: Floats, kept: Mask, least: Floats) -> None:
        pattern, size = matrix.pattern, least.shape[1]
        diagonal = matrix.diagonal() + np.where(kept, diagonal, 0.0)
        own = abs(diagonal)
        # Equilibrated, so that the regularisation means the same in every row.
        scale = np.zeros_like(own)
        scale[:, :size] = 1 / np.sqrt(np.maximum(own[:, :size], least))
        # A row whose free variables have only rounding for slopes is not to hold those.
        weights = scale**2 * np.where(kept, 1.0, _HELD_SHARE)
        squares = (pattern.upper.transposed_times(matrix.data**2, weights) + own)[:, size:]
        scale *= kept
        scale[:, size:] = np.where(kept[:, size:] & (squares > 0), 1 / np.sqrt(squares), 0.0)
        entries = matrix.data * scale.take(pattern.rows, axis=1)
        entries *= scale.take(pattern.columns, axis=1)
        signs = np.repeat([1.0, -1.0], [size, pattern.size - size])
        # A row with a compliance of its own is regular already, however slight that is.
        needs = np.where((signs < 0) & (own > 0), 1e-4, 1.0)
        diagonal = diagonal * scale * scale + signs * np.where(scale > 0, SINGULAR * needs, 1.0)
        entries[:, pattern.on_diagonal] = diagonal
        entries = Sparse(entries, pattern).finite().data
        in_rows = pattern.upper.times(entries**2, np.broadcast_to((1 - signs) / 2, scale.shape))
        found = factorise(
            pattern,
            entries,
            np.where(signs > 0, _PRIMAL_SHIFT * in_rows.clip(max=1), -_DUAL_SHIFT * needs),
        )
        self._factors = np.fromiter(found, object)
        negatives = np.array([factors.negatives for factors in self._factors])
        self._scale, self.is_minimum = scale, negatives == pattern.size - size

    def __getitem__(self, rows: Any) -> Factorization:
        part = object.__new__(Factorization)
        vars(part).update({name: values[rows] for name, values in vars(self).items()})
        return part

    def __setitem__(self, rows: Any, other: Factorization) -> None:
        for name, values in vars(self).items():
            values[rows] = vars(other)[name]

    def solve(self, right: Floats, noise: Floats | float = 0.0) -> Floats:
        """`noise` is the rounding error of the right side, which is not worth solving for."""
        right = np.where(self._scale > 0, right * self._scale, 0.0)
        each = zip(self._factors, right, norm(noise * self._scale), strict=True)
        return np.array([factors.solve(*given) for factors, *given in each]) * self._scale


def is_on(found: Linearization, active: Mask) -> Mask:
    """Whether these constraints are met to their last digit."""
    return ((abs(found.values) <= 4 * found.noise) | ~active).all(axis=1)


def is_slack(found: Linearization) -> Mask:
    return ~found.sparsity.equal & (found.values < -CLEAR * found.noise)


class NewtonStep(NamedTuple):
    step: Floats
    multipliers: Floats  # after it
    gradient: Floats  # of the Lagrangian after it, which is the force on each bound that is held
    reduction: Floats  # how much the step could change the cost
    noise: Floats  # of the Lagrangian
    cost_scale: Floats  # how much the cost varies as the free variables move by their sizes


def newton_step(
    here: Evaluation,
    multipliers: Floats,
    active: Mask,
    held: Mask,
    size: Floats,
    optimise: Any = True,
    box: Box | None = None,
) -> NewtonStep:
    """Towards the stationary point on the active constraints or, without `optimise`, onto them.

    The proximal terms keep it defined where the point or the multipliers are not unique (the
    stabilised SQP of Wright, 1998). They shorten the step, and do not move its goal.

    Given the `box`, the point may be an interior one. Each bound or inequality that it is pushed
    towards then resists as a barrier would (the affine scaling of Coleman and Li, 1996).
    """
    found, count = here.constraints, size.shape[1]
    multipliers = multipliers * active
    matrix, (gradient, terms) = (
        kkt_matrix(here, multipliers),
        lagrangian_gradient(here, multipliers),
    )
    cost_scale = (abs(here.gradient) * size * ~held).max(axis=1)
    curved = (abs(matrix.diagonal()[:, :count]) * size**2 * ~held).max(axis=1)
    # At the origin nothing is rounded, so the last term stands for the rounding of the sizes.
    noise = here.noise + dot(abs(multipliers), found.noise) + EPS**2 * curved
    least = np.fmax(cost_scale, EPS * curved)
    least = np.where(least > 0, least, 1.0)[:, None] / size**2
    stiffness, compliance = _PROXIMAL * least, np.zeros_like(multipliers)
    if box is not None:
        stiffness += np.where(
            held | (gradient == 0), 0.0, abs(gradient) / box.room(here.point, -gradient)
        )
        compliance = np.where(is_slack(found) & (multipliers > 0), -found.values / multipliers, 0.0)
    factors = Factorization(
        matrix, np.hstack([stiffness, -compliance]), np.hstack([~held, active]), least
    )
    # Rounding, divided by the proximal term, would carry the point along a flat direction.
    slopes = np.where((abs(gradient) > 4 * EPS * terms) & optimise, gradient, 0.0)
    values = found.values * active * ~is_on(found, active)[:, None] * (optimise | (compliance == 0))
    rounding = np.hstack([EPS * terms, found.noise]) / 4
    solution = factors.solve(-np.hstack([slopes, values]), rounding)
    step, change = solution[:, :count], solution[:, count:]
    pushed = matrix.times(solution)[:, :count]
    along = matrix.along(np.concatenate([step, 0 * change], axis=1))
    along = abs(along) + dot(stiffness, step**2)
    after = multipliers + change * (compliance == 0)
    reduction = along / 2 + dot(abs(after), abs(values))
    return NewtonStep(step, after, gradient + pushed, reduction, noise, cost_scale)


@dataclass(frozen=True)
class Augmented(Curvature):
    """The curvature H + JᵀJ, held as a KKT matrix because the product is far denser than J."""

    pattern: Pattern
    size: int
    _compliance = 1.0

    @classmethod
    def of(cls, here: Evaluation, multipliers: Floats, weights: Floats) -> Augmented:
        """J is the Jacobian with each row times its weight."""
        found = here.constraints
        weighted = replace(found, jacobian=found.jacobian * weights[:, found.sparsity.rows])
        matrix = kkt_matrix(replace(here, constraints=weighted), multipliers)
        return cls(matrix.data, matrix.pattern, found.sparsity.size)

    @property
    def _matrix(self) -> Sparse:
        return Sparse(self.data, self.pattern)

    def _padded(self, vectors: Floats) -> Floats:
        rest = np.zeros((len(vectors), self.pattern.size - self.size))
        return np.concatenate([vectors, rest], axis=1)

    def diagonal(self) -> Floats:
        squares = self.data**2 * (self.pattern.columns >= self.size)
        own = self._matrix.diagonal()[:, : self.size]
        return (
            own
            + self._compliance
            * scatter(squares, self.pattern.rows, self.pattern.size)[:, : self.size]
        )

    def times(self, vectors: Floats) -> Floats:
        image = self._matrix.times(self._padded(vectors))[:, self.size :] * self._compliance
        return self._matrix.times(np.concatenate([vectors, image], axis=1))[:, : self.size]

    def _blocks(self) -> tuple[Floats, Floats]:
        """H and J."""
        pattern, size = self.pattern, self.size
        both = np.zeros((len(self.data), pattern.size, size))
        upper = pattern.rows < size
        both[:, pattern.columns[upper], pattern.rows[upper]] = self.data[:, upper]
        return both[:, :size] + np.triu(both[:, :size].mT, 1), both[:, size:]

    def dense(self) -> Floats:
        hessian, jacobian = self._blocks()
        return hessian + self._compliance * jacobian.mT @ jacobian

    def spectrum(self, scale: Floats, lead: Floats | None = None) -> tuple[Floats, Floats]:
        return (
            lowest_eigenpair(self, scale, lead)
            if self.size > 4 * LARGE
            else super().spectrum(scale)
        )

    def factoriser(self, member: int, scale: Floats) -> Callable[[float], Solver | None]:
        free, rows = np.isfinite(scale), np.ones(self.pattern.size - self.size)
        unit = np.where(free, scale, 1.0)

        def shifted(shift: float) -> Solver | None:
            diagonal = np.append(shift * unit**2, -self._compliance * rows)[None]
            kept = np.append(free, rows > 0)[None]
            factors = Factorization(self._matrix[[member]], diagonal, kept, unit[None] ** 2)
            if not factors.is_minimum[0]:
                return None
            return lambda v: factors.solve(self._padded(v[None] * unit))[0, : self.size] * unit

        return shifted


class Reduced(Augmented):
    """H on the null space of J. The directions that J rules out have infinite curvature."""

    _compliance = 0.0

    def spectrum(self, scale: Floats, lead: Floats | None = None) -> tuple[Floats, Floats]:
        if self.size > 2 * LARGE:
            values, vectors = lowest_eigenpair(self, scale, lead)
        else:
            hessian, jacobian = self._blocks()
            hessian = hessian / scale[:, :, None] / scale[:, None, :]
            rows = jacobian[:, jacobian.any(axis=(0, 2))] / scale[:, None, :]
            held = np.isinf(scale)[:, :, None] * np.eye(self.size)
            rows = np.concatenate([np.nan_to_num(rows / norm(rows)[..., None]), held], axis=1)
            _, sizes, axes = np.linalg.svd(rows, full_matrices=False)
            tangents = axes * (sizes < WEAK)[..., None]
            hessian = np.nan_to_num(tangents @ hessian @ tangents.mT)
            beyond = 1 + 2 * abs(hessian).sum(axis=2).max(axis=1, keepdims=True)
            values, vectors = np.linalg.eigh(
                hessian + (beyond * (sizes >= WEAK))[..., None] * np.eye(self.size)
            )
            values, vectors = np.where(values > 0.75 * beyond, np.inf, values), axes.mT @ vectors
        return np.where(abs(values) > WEAK, values, 0.0), vectors
