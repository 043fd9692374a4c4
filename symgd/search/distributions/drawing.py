"""Draw starts for one distribution: each component is estimated from a slice of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sympy import Expr

from ...arrays import Floats, Indices, Mask
from ...compile.blocks import Columns
from ...compile.fit import Fit
from ...compile.row_values import places_in, row_values, varies_by_row
from ...language.distributions.forms import filled, log_of_typed
from ...predictors.quadrature import BOUND
from ...solve.tolerances import EPS
from ...symbolic.algebra import multiply
from ...symbolic.calculus import rounding
from ...symbolic.distributions import Component, Distribution
from ...symbolic.distributions.table import Summary
from ...symbolic.structure import tidied
from ...symbolic.tree import Call
from .matching import Matching

_SLICE = 48  # rows that stand for a slice
_NARROWEST = 0.01  # share of the rows
_STEEPEST = 30.0  # in the logarithm: a density that most rows lie further down is far from any fit


@dataclass(frozen=True)
class Sorted:
    """The rows of each group in rising order of the observed value."""

    columns: Columns
    order: Indices
    firsts: Indices
    sizes: Indices

    def at(self, groups: Indices, shares: Floats) -> Indices:
        """The rows at these quantiles, as (groups, rows)."""
        ranks = (self.sizes[groups, None] * shares.clip(0, 1 - 1e-12)).astype(int)
        return self.order[self.firsts[groups, None] + ranks]


def _summary(values: Floats) -> Summary:
    logarithms = np.log(values)
    least, lower, median, upper, most = np.quantile(values, np.linspace(0, 1, 5), axis=1)
    mean, variance = values.mean(axis=1), values.var(axis=1)
    variance = np.where(most > least, variance, np.nan)  # equal values give no estimate of a width
    half_range = np.where(upper > lower, (upper - lower) / 2, np.sqrt(variance) / 2)
    logs = logarithms.mean(axis=1), logarithms.var(axis=1)
    return Summary(mean, variance, *logs, median, half_range, least, most)


class NamedDraws:
    """The centre of a named component comes from a regression, and the rest from its residuals."""

    def __init__(self, fit: Fit, observed: Expr, component: Component, taken: set[int]) -> None:
        """It adds the parameters that it draws to those that are `taken`."""
        assert component.family is not None
        self.fit, self.family = fit, (family := component.family)
        self.args = [fit.row(arg) for arg in component.args]
        values = dict(zip(family.arguments, self.args, strict=True))
        self.target, level = (filled(side, x=observed, **values) for side in family.sides)
        self.level = level if level in self.args else multiply(tidied(level))
        self.regresses = varies_by_row(fit, self.level)
        self.kinds = list(family.arguments.values())
        central = places_in(fit, self.args[family.centre])
        by_mean = self.regresses or len(central) > 1 or "count" in self.kinds

        def matching(formula: Expr) -> Matching | None:
            own = places_in(fit, formula) - taken
            taken.update(own)
            return Matching(fit, formula, own) if own else None

        # An argument that has parameters of its own may be in the mean, and so comes before it.
        apart = [k for k, arg in enumerate(self.args) if not places_in(fit, arg) & central]
        later = [k for k in range(len(self.args)) if k not in apart]
        self.before = {k: m for k in apart if (m := matching(self.args[k]))}
        self.regression = matching(self.level) if by_mean else None
        later.sort(key=lambda k: len(places_in(fit, self.args[k])))
        self.after = {k: m for k in later if (m := matching(self.args[k]))}

    def __call__(
        self,
        rng: np.random.Generator,
        points: Floats,
        columns: Columns,
        rows: Indices,
        guide: Floats | None,
    ) -> Floats:
        fit, count = self.fit, len(points)
        target = row_values(fit, self.target, points, columns, rows)
        is_located = self.kinds[self.family.centre] == "real"
        # Truncation and overlap bias the estimates, so some of them are moved at random.
        spread = rng.normal(size=(len(self.args), count)) * (rng.random(count) < 0.3)

        def estimated(points: Floats, matchings: dict[int, Matching], fitted: Floats) -> Floats:
            usual = fitted.mean(axis=1, keepdims=True)
            levelled = target - fitted + usual if is_located else target * usual / fitted
            estimates = self.family.estimates(_summary(levelled))
            for k, matching in matchings.items():
                value = (estimates[k] * np.ones(count))[:, None]
                if self.kinds[k] == "real":
                    value = value + fitted - usual
                elif self.kinds[k] == "positive":
                    value = value * np.exp(spread[k, :, None])
                points = matching(rng, points, columns, rows, value)
            return points

        fitted = np.ones(rows.shape)
        points = estimated(points, self.before, fitted) if self.before else points
        if self.regression:
            least = 0.0 if is_located else 0.1 if self.family.counts else 0.01
            shrink = 0.0 if is_located else least + (1 - least) * rng.random((count, 1)) ** 4
            points = self.regression(rng, points, columns, rows, target, shrink, guide)
            if guide is not None:
                points = np.where(np.isnan(guide) | (rng.random((count, 1)) < 0.5), points, guide)
        if self.regresses:
            fitted = row_values(fit, self.level, points, columns, rows)
        in_mean = places_in(fit, self.level)
        again = {k: m for k, m in self.before.items() if self.regresses and not m.own & in_mean}
        return estimated(points, again | self.after, fitted) if again or self.after else points

    def nearest(self, points: Floats, columns: Columns, rows: Indices, shares: Floats) -> Indices:
        """As many rows, drawn from the share of them that lie nearest to its regression."""
        target, fitted = (
            row_values(self.fit, side, points, columns, rows) for side in (self.target, self.level)
        )
        ranked = np.take_along_axis(rows, np.argsort(abs(target - fitted), axis=1), axis=1)
        ranks = (shares[:, None] * np.arange(rows.shape[1])).astype(int)
        return np.take_along_axis(ranked, ranks, axis=1)


class Draws:
    def __init__(self, fit: Fit, distribution: Distribution, rows: Sorted) -> None:
        self.fit, self.rows, self.distribution = fit, rows, distribution
        self.observed, components = fit.row(distribution.observed), distribution.components
        taken: set[int] = set()
        self.named = {
            k: NamedDraws(fit, self.observed, component, taken)
            for k, component in enumerate(components)
            if component.family
        }
        self.typed = []
        for density in map(fit.row, distribution.typed_densities):
            if own := places_in(fit, density) - taken:
                # Only its shape matters, which its logarithm makes plain to the reading of scales.
                self.typed.append(Matching(fit, Call("log", density), own, solves=False))
                taken |= own
        self.weights = weight_matchings(fit, distribution, taken)

    @property
    def regressions(self) -> list[Matching]:
        return [n.regression for n in self.named.values() if n.regression and n.regresses]

    @cached_property
    def values(self) -> Floats:
        """The observed ones."""
        point, rows = np.zeros((1, self.fit.layout.size)), self.rows
        return row_values(self.fit, self.observed, point, rows.columns, rows.order[None])[0]

    def are_hopeless(self, points: Floats, groups: Indices) -> Mask:
        """Where a typed density is not worth the quadrature that would normalise it."""
        rows = self.rows.at(groups, np.linspace(0, 1, _SLICE)[None])
        hopeless = np.zeros(len(points), bool)
        for logarithm, error in self._logarithms:
            values, errors = (
                row_values(self.fit, expr, points, self.rows.columns, rows)
                for expr in (logarithm, error)
            )
            heights = values - values.max(axis=1, keepdims=True)
            hopeless |= np.isnan(heights).any(axis=1)
            hopeless |= ((heights > -_STEEPEST) & (EPS * errors > BOUND)).any(axis=1)
            if not self.distribution.components[1:]:
                hopeless |= heights.mean(axis=1) < -_STEEPEST
        return hopeless

    @cached_property
    def _logarithms(self) -> list[tuple[Expr, Expr]]:
        """Of each typed density, with its rounding error."""
        typed = self.distribution.typed_densities
        return [(each, rounding(each)) for each in (log_of_typed(self.fit.row(d)) for d in typed)]

    def _slices(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        """The quantile at which each component's slice begins, and its share of the rows."""
        shape = count, len(self.distribution.components)
        if shape[1] == 1:
            return np.zeros(shape), np.ones(shape)
        # Side by side for clusters, or each on its own for peaks that stand on a background.
        widths = rng.dirichlet(np.full(shape[1], 1.5), count).clip(min=_NARROWEST)
        turns = rng.random(shape)
        begins = ((turns[:, None, :] < turns[:, :, None]) * widths[:, None, :]).sum(axis=2)
        own = np.where(rng.random(shape) < 0.4, 1.0, _NARROWEST ** rng.random(shape))
        apart = rng.random((count, 1)) < 0.5
        return np.where(apart, (1 - own) * turns, begins), np.where(apart, own, widths)

    def __call__(
        self,
        rng: np.random.Generator,
        points: Floats,
        groups: Indices,
        guides: dict[Matching, Floats],
    ) -> Floats:
        count, columns = len(points), self.rows.columns
        length = _SLICE + 16 * max([0, *(len(matching.own) for matching in self.regressions)])
        even = (np.arange(length) + rng.random((count, length))) / length
        everywhere, (begins, widths) = self.rows.at(groups, even), self._slices(rng, count)
        for k, named in self.named.items():
            rows = self.rows.at(groups, begins[:, [k]] + widths[:, [k]] * even)
            guide = guides.get(named.regression) if named.regression else None
            if named.regresses and named.regression:
                # A line through a few rows finds those near it, be the others outliers or not.
                few = rng.integers(length, size=(count, len(named.regression.own) + 1))
                chosen = np.take_along_axis(everywhere, few, axis=1)
                trial = named(rng, points, columns, chosen, guide)
                near = named.nearest(trial, columns, everywhere, widths[:, k].clip(0.2, 0.8))
                is_near = rng.random((count, 1)) < (0.7 if widths[:, 1:].size else 0.2)
                rows = np.where(is_near, near, rows)
            points = named(rng, points, columns, rows, guide)
        for matching in self.typed:
            points = matching(rng, points, columns, everywhere, np.ones(everywhere.shape))
        shares = widths / widths.sum(axis=1, keepdims=True)
        for k, matching in self.weights.items():
            points = matching(rng, points, columns, everywhere, shares[:, [k]])
        return points


def weight_matchings(fit: Fit, distribution: Distribution, taken: set[int]) -> dict[int, Matching]:
    """For the components whose weights settle the others, in an order in which they can."""
    weights = {k: fit.row(c.weight) for k, c in enumerate(distribution.components)}
    matchings, taken = {}, set(taken)
    while own := {k: free for k, w in weights.items() if (free := places_in(fit, w) - taken)}:
        k = min(own, key=lambda k: len(own[k]))
        matchings[k] = Matching(fit, weights[k], own[k])
        taken |= own[k]
    return matchings
