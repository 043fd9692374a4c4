"""Smooth curves through noisy rows, and their first two derivatives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Floats

_MOST_POINTS = 1200  # beyond which neighbouring rows are averaged
_WINDOWS = (5, 7, 10, 14, 20, 30, 45)
_DEGREE = 3
_LEAST_NOISE = 0.003  # of the range: a polynomial misses exact data by about this


@dataclass(frozen=True)
class Curve:
    """Local cubics through the nearest points, as many as predict best (Cleveland, 1979)."""

    times: Floats  # rising
    values: Floats

    @classmethod
    def through(cls, times: Floats, values: Floats) -> Curve:
        distinct, bins = np.unique(times, return_inverse=True)
        bins //= -(-len(distinct) // _MOST_POINTS)
        counts = np.bincount(bins)
        return cls(np.bincount(bins, times) / counts, np.bincount(bins, values) / counts)

    def at(self, times: Floats) -> tuple[Floats, Floats]:
        """The value and its two derivatives as (3, times), and their standard errors."""
        weights, windows = self._weights(times, self._best[0])
        found = np.einsum("tdw,tw->dt", weights, self.values[windows])
        return found, self.noise * np.linalg.norm(weights, axis=2).T

    @property
    def noise(self) -> float:
        return max(self._best[1], _LEAST_NOISE * np.ptp(self.values))

    @cached_property
    def smooth(self) -> Floats:
        return self.at(self.times)[0][0]

    @cached_property
    def turning_times(self) -> Floats:
        """Of the peaks and troughs that stand clear of the noise."""
        values, turns = self.smooth.tolist(), []
        clear, heading, extreme = max(0.1 * np.ptp(values), 3 * self.noise), 0.0, 0
        for k, value in enumerate(values):
            change = value - values[extreme]
            if change * heading > 0:
                extreme = k
            elif abs(change) > clear:
                turns += [extreme] if heading else []
                heading, extreme = change, k
        return self.times[turns]

    @cached_property
    def _best(self) -> tuple[int, float]:
        """The window, by generalised cross-validation, and the noise that it leaves."""
        count, found = len(self.times), []
        for width in sorted({min(width, count) for width in _WINDOWS}):
            weights, windows = self._weights(self.times, width)
            squares = np.sum((np.vecdot(weights[:, 0], self.values[windows]) - self.values) ** 2)
            spare = max(count - weights[:, 0][windows == np.arange(count)[:, None]].sum(), 0.1)
            found.append((squares / spare**2, width, np.sqrt(squares / spare)))
        return min(found)[1:]

    def _weights(self, times: Floats, width: int) -> tuple[Floats, Floats]:
        """What each derivative takes of the points of its window, and which those are."""
        firsts = (self.times.searchsorted(times) - width // 2).clip(0, len(self.times) - width)
        windows = firsts[:, None] + np.arange(width)
        offsets = self.times[windows] - times[:, None]
        reach = abs(offsets).max(axis=1, keepdims=True)
        reach[reach == 0] = 1.0
        orders = np.arange(_DEGREE + 1)
        powers = (offsets / reach)[:, None] ** orders[:, None] * (orders < width)[:, None]
        weighted = powers * (1.2 - (offsets / reach) ** 2)[:, None]
        weights = np.linalg.solve(weighted @ powers.mT + 1e-12 * np.eye(len(orders)), weighted)
        return weights[:, :3] * ([1, 1, 2] / reach ** orders[:3])[:, :, None], windows
