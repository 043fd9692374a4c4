"""Standard errors that fit the loss, and none where the data cannot give one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices
from ..compile.blocks import rows_of
from ..compile.fit import Fit
from ..compile.kernel import value_of
from ..fitting.shared import Ties
from ..solve.curvature import Factor
from ..solve.linalg import norm, triangle
from ..solve.objective import Order
from ..symbolic.algebra import power
from ..symbolic.calculus import differentiate
from ..symbolic.losses import OBSERVED, SCALE, SIGNAL
from ..symbolic.tree import ZERO, Call, substitute

_RESIDUALS = 200_000  # rows whose residuals set the variance of a robust fit


def information(
    fit: Fit, points: Floats, groups: Indices | None = None, weight: Expr | None = None
) -> Floats:
    """For each point, the triangular root of JᵀWJ, summed over the rows."""
    loss = fit.model.loss
    if weight is None and loss.of_residual:
        rows, halves = fit.rows(fit.signal), 2
    else:
        if weight is None:
            # The expected curvature of a likelihood is its curvature where the model is right.
            bend = differentiate(
                differentiate(loss.formula if loss.kind == "likelihood" else fit.loss, SIGNAL),
                SIGNAL,
            )
            weight = Call("max", substitute(bend, {OBSERVED: SIGNAL}), ZERO)
        rows, halves = fit.rows(fit.signal, fit.loss, weight), 1
    sizes = rows_of(fit.source, groups)
    return (rows(points, Order.GAUSS_NEWTON, groups).curvature.data.T * np.sqrt(sizes / halves)).T


def shared_information(fit: Fit, ties: Ties, points: Floats) -> Floats:
    """Each group's root, with what all the other groups say about the shared parameters."""
    order, own = np.argsort(ties.shared, kind="stable"), int((~ties.shared).sum())
    roots = triangle(information(fit, points, np.arange(len(points)))[:, :, order])
    roots[:, own:, own:] = triangle(np.concatenate(roots[:, own:, own:]))
    return triangle(roots[:, :, np.argsort(order)])


class Pooled(NamedTuple):
    """Groups that share parameters share one estimate of the residual variance."""

    rss: float
    freedom: int


@dataclass(frozen=True)
class Uncertainty:
    fit: Fit
    point: Floats
    rss: float
    undetermined: tuple[int, ...]
    scaled: bool  # whether the residuals set the size of the errors
    normals: Floats  # the gradient of each active constraint, as rows
    known_root: Floats | None = None  # `information`, if the run already had it
    pooled: Pooled | None = None

    @cached_property
    def on_bound(self) -> Floats:
        return self.fit.box.touches(self.point)

    @cached_property
    def _directions(self) -> tuple[Floats, Floats, Floats]:
        """Columns whose products give the unscaled covariance, the flat directions, and units."""
        root = (
            information(self.fit, self.point[None])[0]
            if self.known_root is None
            else self.known_root
        )
        scale = np.sqrt((root**2).sum(axis=0))
        scale[scale == 0] = 1.0
        walls = np.concatenate([np.eye(len(scale))[self.on_bound], self.normals / scale])
        if not len(walls) and not self.undetermined:
            inverse, regular = Factor(root[None]).inverse(scale[None], least=1e-15)
            if regular[0]:
                return inverse[0] / scale[:, None], np.zeros((len(scale), 0)), scale
        free = np.eye(len(scale))
        if len(walls):
            _, sizes, axes = np.linalg.svd(
                walls / np.linalg.norm(walls, axis=1, keepdims=True).clip(1e-300)
            )
            free = axes[(sizes > 1e-10).sum() :].T
        _, sizes, axes = np.linalg.svd(np.nan_to_num(root / scale) @ free, full_matrices=False)
        kept = sizes > (1e-7 if self.undetermined else 1e-14)
        return free @ axes[kept].T / sizes[kept] / scale[:, None], free @ axes[~kept].T, scale

    @property
    def rank(self) -> int:
        """How many parameters the data determine."""
        return self._directions[0].shape[1]

    @property
    def freedom(self) -> int:
        return self.pooled.freedom if self.pooled else self.fit.source.rows - self.rank

    @cached_property
    def residual_variance(self) -> float:
        rss = self.pooled.rss if self.pooled else self.rss
        return rss / self.freedom if self.freedom > 0 else np.nan

    @cached_property
    def variance(self) -> float:
        """What the inverse of the information is multiplied by."""
        if self.fit.model.loss.kind == "robust":
            return self._robust_variance() if self.freedom > 0 else np.nan
        if not self.scaled:
            return 1.0
        if self.fit.model.loss.kind == "squares":
            return self.residual_variance
        return (
            self.fit.mean(self.fit.model.pearson, self.point) * self.fit.source.rows / self.freedom
            if self.freedom > 0
            else np.nan
        )

    def _robust_variance(self) -> float:
        fit = self.fit
        residuals = fit.value(fit.model.residual, self.point, fit.sample(_RESIDUALS))
        rows, slope = fit.source.rows, differentiate(fit.loss, SIGNAL)
        given = {SIGNAL: residuals, SCALE: fit.scales[0]}
        spread = np.mean(value_of(slope, given) ** 2) * rows / self.freedom
        if fit.model.loss.nonsmooth:
            # The slope jumps, so its mean rise is taken over a window (Hall and Sheather, 1988).
            share = min(0.97 * len(residuals) ** (-1 / 3), 0.45)
            width = np.ptp(np.quantile(residuals, [0.5 - share, 0.5 + share])) / 2
            above, below = (
                value_of(slope, given | {SIGNAL: residuals + side}) for side in (width, -width)
            )
            return (
                float(np.mean(above**2) / (np.mean(above - below) / (2 * width)) ** 2)
                if width
                else 0.0
            )
        bends = np.broadcast_to(value_of(differentiate(slope, SIGNAL), given), residuals.shape)
        correction = 1 + self.rank / rows * bends.var() / bends.mean() ** 2  # Huber, 1981
        return float(correction**2 * spread / bends.mean() ** 2)

    @cached_property
    def root(self) -> Floats:
        """The covariance is this times its transpose."""
        columns = self._directions[0]
        if self.fit.model.loss.kind != "general":
            return columns * np.sqrt(self.variance)
        scores = information(
            self.fit, self.point[None], weight=power(differentiate(self.fit.loss, SIGNAL), 2)
        )
        return columns @ (scores[0] @ columns).T  # the sandwich

    def spread(self, gradients: Floats) -> Floats:
        """The standard error of each quantity with these gradients; NaN if it is undetermined."""
        _, flat, scale = self._directions
        errors = norm(gradients @ self.root)
        if not flat.size:
            return errors
        return np.where(
            norm(gradients / scale @ flat) > 1e-5 * norm(gradients / scale), np.nan, errors
        )

    @cached_property
    def errors(self) -> Floats:
        errors = self.spread(np.eye(len(self.point)))
        errors[[*self.undetermined]] = np.nan
        # A constraint may hold a parameter as a bound does.
        held = norm(self._directions[0]) * self._directions[2] < 1e-7
        return np.where(self.on_bound | held, np.nan, errors)

    @cached_property
    def covariance(self) -> Floats:
        return self.root @ self.root.T + 0 * np.outer(self.errors, self.errors)

    def quantile(self, level: float) -> float:
        """How many standard errors an interval of this confidence reaches on each side."""
        from scipy.special import ndtri, stdtrit

        estimated = self.scaled or self.fit.model.loss.kind == "robust"
        return float(
            stdtrit(self.freedom, (1 + level) / 2) if estimated else ndtri((1 + level) / 2)
        )

    @property
    def method(self) -> str:
        """A sentence on where the errors come from."""
        kind = self.fit.model.loss.kind
        if kind == "robust":
            return (
                "Standard errors are those of a robust estimate, from the spread of the residuals."
            )
        if kind == "general":
            return "Standard errors are sandwich estimates, from the loss's slopes and curvature."
        if kind == "likelihood":
            return "Standard errors come from the Fisher information" + (
                ", scaled by the Pearson dispersion." if self.scaled else "."
            )
        if self.scaled and self.freedom <= 0:
            return "No rows are left over to estimate standard errors from."
        if self.scaled:
            freedom = f"{self.freedom:,} degree{'s' * (self.freedom > 1)} of freedom"
            return f"Standard errors are scaled by the residual variance ({freedom})."
        stated = (
            "the stated uncertainties"
            if self.fit.model.is_weighted
            else "an uncertainty of 1 on each row"
        )
        return f"Standard errors take {stated} as absolute, and are not scaled by the residuals."
