"""Standard errors that fit the loss, and none where the data cannot give one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..compile.fit import Fit
from ..compile.kernel import value_of
from ..fitting.shared import Ties
from ..solve.curvature import Factor
from ..solve.linalg import norm
from ..symbolic.calculus import differentiate
from ..symbolic.losses import SCALE, SIGNAL
from .information import information, scores, shared_information
from .levels import Levels

_RESIDUALS = 200_000  # rows whose residuals set the variance of a robust fit


@dataclass(frozen=True)
class Scatter:
    """How the residuals scatter, of one fit or of all the groups that share parameters."""

    rss: float
    freedom: int
    fits: list[Fit]
    points: Floats

    @property
    def rows(self) -> int:
        return sum(fit.source.rows for fit in self.fits)

    @cached_property
    def variance(self) -> float:
        return self.rss / self.freedom if self.freedom > 0 else np.nan

    @cached_property
    def dispersion(self) -> float:
        """Pearson's: how much more counts scatter than their distribution allows."""
        pairs = zip(self.fits, self.points, strict=True)
        total = sum(fit.mean(fit.model.pearson, point) * fit.source.rows for fit, point in pairs)
        return total / self.freedom if self.freedom > 0 else np.nan

    @cached_property
    def robust_variance(self) -> float:
        if self.freedom <= 0:
            return np.nan
        pairs = zip(self.fits, self.points, strict=True)
        residuals = np.concatenate(
            [fit.value(fit.model.residual, point, fit.sample(_RESIDUALS)) for fit, point in pairs]
        )
        fit, rows = self.fits[0], self.rows
        slope = differentiate(fit.loss, SIGNAL)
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
        correction = 1 + (1 - self.freedom / rows) * bends.var() / bends.mean() ** 2  # Huber, 1981
        return float(correction**2 * spread / bends.mean() ** 2)


@dataclass(frozen=True)
class Uncertainty:
    fit: Fit
    point: Floats
    rss: float
    undetermined: tuple[int, ...]
    scaled: bool  # whether the residuals set the size of the errors
    normals: Floats  # the gradient of each active constraint, as rows
    known_root: Floats | None = None  # `information`, if the run already had it
    known_scores: Floats | None = None
    pooled: Scatter | None = None

    @cached_property
    def on_bound(self) -> Floats:
        return self.fit.bounds.touches(self.point)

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
            free = axes[(sizes > 1e-8).sum() :].T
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
    def _scatter(self) -> Scatter:
        return self.pooled or Scatter(self.rss, self.freedom, [self.fit], self.point[None])

    @property
    def residual_variance(self) -> float:
        return self._scatter.variance

    @property
    def variance(self) -> float:
        """What the inverse of the information is multiplied by."""
        loss = self.fit.model.loss
        if loss.is_robust:
            return self._scatter.robust_variance
        if not (self.scaled or (loss.is_quasi and loss.states_variance)):
            return 1.0
        return self._scatter.variance if loss.is_squares else self._scatter.dispersion

    @property
    def is_sandwich(self) -> bool:
        """Where the loss is no likelihood of the data, the rows' own slopes give their scatter."""
        loss = self.fit.model.loss
        return loss.is_quasi and not (self.scaled and loss.states_variance)

    @cached_property
    def _levels(self) -> Levels | None:
        """Groups that share their levels have values enough to take those as known."""
        model = self.fit.model
        if self.pooled or not (model.levels and model.loss.is_squares and self.scaled):
            return None
        return Levels.of(self.fit, self.point, self._directions[0])

    @cached_property
    def root(self) -> Floats:
        """The covariance is this times its transpose."""
        columns = self._directions[0]
        if self._levels:
            return columns @ self._levels.inflation
        if not self.is_sandwich:
            return columns * np.sqrt(self.variance)
        known = self.known_scores
        middle = scores(self.fit, self.point[None])[0] if known is None else known
        return columns @ (middle @ columns).T * (1.0 if self.freedom > 0 else np.nan)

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

    def quantile(self, level: float, gradients: Floats) -> Floats:
        """How many standard errors the interval of each quantity reaches on either side."""
        from scipy.special import ndtri, stdtrit

        share = np.full(len(gradients), (1 + level) / 2)
        if self._levels:
            return stdtrit(self._levels.freedom(gradients @ self._directions[0]), share)
        estimated = self.scaled or self.fit.model.loss.is_robust
        return stdtrit(self.freedom, share) if estimated else ndtri(share)

    @property
    def variances(self) -> Floats:
        """For each parameter, what its entry in the inverse of the information is multiplied by."""
        if not self._levels:
            return np.full(len(self.point), self.variance)
        ratios = (norm(self.root) / norm(self._directions[0])) ** 2
        return np.where(np.isfinite(ratios), ratios, self.variance)

    @property
    def method(self) -> str:
        """A sentence on where the errors come from."""
        loss = self.fit.model.loss
        if loss.is_robust:
            return (
                "Standard errors are those of a robust estimate, from the spread of the residuals."
            )
        if self.is_sandwich:
            flat = self._directions[1].size and not self.undetermined
            return (
                "Standard errors are sandwich estimates, from the loss's slopes and curvature."
                + (" Where the curvature vanishes, there is none." if flat else "")
            )
        if loss.states_variance:
            return f"Standard errors come from {loss.source}" + (
                ", scaled by the Pearson dispersion." if self.scaled else "."
            )
        if self.scaled and self.freedom <= 0:
            return "No rows are left over to estimate standard errors from."
        if self._levels:
            return "Standard errors allow for each noise level being estimated."
        if self.scaled:
            freedom = f"{self.freedom:,} degree{'s' * (self.freedom > 1)} of freedom"
            return f"Standard errors are scaled by the residual variance ({freedom})."
        stated = (
            "the stated uncertainties"
            if self.fit.model.is_weighted
            else "an uncertainty of 1 on each row"
        )
        return f"Standard errors take {stated} as absolute, and are not scaled by the residuals."


def pool_uncertainty(apart: list[Uncertainty], fit: Fit, ties: Ties) -> list[Uncertainty]:
    """That of each group, when the groups share parameters."""
    points = np.array([each.point for each in apart])
    roots, middles = shared_information(fit, ties, points, apart[0].is_sandwich)
    joined = [
        replace(each, known_root=roots[k], known_scores=None if middles is None else middles[k])
        for k, each in enumerate(apart)
    ]
    counted_again = (len(apart) - 1) * int((ties.shared & ~apart[0].on_bound).sum())
    freedom = fit.source.rows - sum(each.rank for each in joined) + counted_again
    pooled = Scatter(sum(each.rss for each in apart), freedom, [each.fit for each in apart], points)
    return [replace(each, pooled=pooled) for each in joined]
