"""The numbers that pictures need of a fitted distribution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from scipy.special import ndtri
from sympy import Expr

from ...arrays import Floats
from ...compile.blocks import Columns
from ...language.distributions import read_distribution
from ...symbolic.distributions import Component, Distribution, named
from ...symbolic.tree import ONE, ZERO, Call, Power, Times, substitute
from .series import Series

_VALUE = sp.Symbol("`value")
_SEED = 271_828  # not one that simulated data are likely to share
_HALVINGS = 36
_REACH = 30  # of a search for a quantile: e to this power, times the scatter of the data


@dataclass
class Chances:
    series: Series

    @property
    def whole(self) -> Distribution:
        assert self.series.model.distribution is not None
        return self.series.model.distribution

    @cached_property
    def _parts(self) -> list[tuple[Expr, Expr, Expr]]:
        """The weight of each component, and its density and cdf at any value."""
        return [(part.weight, *self._formulas(part)) for part in self.whole.components]

    def _formulas(self, part: Component) -> tuple[Expr, Expr]:
        if part.name == "point":
            return ZERO, Call("where", Call(">=", _VALUE, *part.args), ONE, ZERO)
        typed = substitute(part.args[0], {self.whole.observed: _VALUE})
        right = named(part.name, *part.args) if part.family else Times(typed, Power(_VALUE, ZERO))
        alone = read_distribution(_VALUE, right, self.whole.support)
        assert alone is not None
        return Call("exp", alone.log_density), alone.cdf

    def _at(self, expr: Expr, values: Floats, columns: Columns, point: Floats | None) -> Floats:
        point = self.series.point if point is None else point
        return self.series.fit.value(expr, point, columns | {_VALUE.name: values})

    def cdfs(self, values: Floats, columns: Columns, point: Floats | None = None) -> Floats:
        """Each component's share of the cdf, as (components, values)."""
        shares = (Times(weight, cdf) for weight, _, cdf in self._parts)
        return np.array([self._at(share, values, columns, point) for share in shares])

    def cdf(self, values: Floats, columns: Columns, point: Floats | None = None) -> Floats:
        return self.cdfs(values, columns, point).sum(axis=0)

    def densities(self, values: Floats, point: Floats | None = None) -> Floats:
        """The same of the density, for a distribution with no inputs."""
        found = []
        for weight, density, cdf in self._parts:
            below = self._at(cdf, values, {}, point)
            heights = self._at(Times(weight, density), values, {}, point)
            found.append(np.where((below > 0) & (below < 1), np.nan_to_num(heights), 0.0))
        return np.array(found)

    def quantile(self, shares: Floats, columns: Columns) -> Floats:
        """By bisection, on a scale that is even among the data and logarithmic far from them."""
        values = self.series.of(self.whole.observed)
        low, centre, high = np.nanquantile(values, [0.25, 0.5, 0.75])
        width = high - low or np.nanstd(values) or 1.0
        below, above = np.full((2, len(shares)), [[-_REACH], [_REACH]], float)
        for _ in range(_HALVINGS):
            middle = (below + above) / 2
            chance = self.cdf(centre + width * np.sinh(middle), columns)
            is_past = np.where(np.isnan(chance), middle > 0, chance >= shares)
            below, above = np.where(is_past, below, middle), np.where(is_past, middle, above)
        found = np.where(abs(above) < _REACH - 1, centre + width * np.sinh(above), np.nan)
        return found.round() if self.whole.counts else found

    @cached_property
    def is_censored(self) -> Floats:
        marks = self.whole.censored
        return self.series.of(ZERO if marks is None else marks) != 0

    @cached_property
    def residuals(self) -> Floats:
        """Normal if the model is right (Dunn and Smyth, 1996).

        A count or a censored value stands for a range of chances, and takes one at random.
        """
        values, columns = self.series.of(self.whole.observed), self.series.columns
        up_to = self.cdf(values, columns)
        step = 0.5 if self.whole.counts else 1e-12 * abs(values) + 1e-300
        low = np.where(self.is_censored, up_to, np.nan_to_num(self.cdf(values - step, columns)))
        high = np.where(self.is_censored, 1.0, up_to)
        chances = low + (high - low) * np.random.default_rng(_SEED).random(len(values))
        return ndtri(chances.clip(1e-16, 1 - 1e-16))


def kaplan_meier(times: Floats, is_censored: Floats) -> tuple[Floats, Floats]:
    """Each distinct time, and the share that is estimated to outlast it."""
    distinct, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = counts[::-1].cumsum()[::-1]
    return distinct, np.cumprod(1 - np.bincount(places, ~is_censored) / at_risk)
