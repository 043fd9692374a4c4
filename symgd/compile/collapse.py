"""Tell when a component of a mixture has shrunk onto a few rows.

The likelihood has a pole wherever a width can vanish on one value, and a spurious maximum at every
chance cluster (McLachlan and Peel, 2000, chapter 3). Neither is an estimate.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..symbolic.distributions import Distribution
from ..symbolic.problem import OUTPUT
from .blocks import Columns, Grouped, InMemory
from .row_values import places_in, row_values, varies_by_row

if TYPE_CHECKING:
    from .fit import Fit

_FEW = 7  # distinct values, from which a component is never in doubt
_NARROW = 3.0  # times as high as the density of the others
_EVIDENCE = 3.0  # times log(rows): a gain in log-likelihood that chance clusters do not reach
_GLANCED = 512  # rows of each group, which clear most components
_MOST_ROWS = 500_000


@dataclass(frozen=True)
class _Mixture:
    output: int
    observed: Expr
    counted: Expr | None  # not 0 in the rows that are left out
    weights: list[Expr]
    log_densities: list[Expr]
    own: dict[int, list[int]]  # for each component that can shrink, the parameters it alone has
    has_ties: bool  # whether rows of one observed value are alike to it


def _mixture(fit: Fit, output: int, distribution: Distribution) -> _Mixture:
    each = [[fit.row(arg) for arg in c.args] for c in distribution.components]
    own = {}
    for k, (component, args) in enumerate(zip(distribution.components, each, strict=True)):
        others = places_in(fit, *(arg for other in each if other is not args for arg in other))
        shapes, family = list(args), component.family
        if family and [*family.arguments.values()].count("real") == 1:
            del shapes[family.centre]  # a location moves it, and cannot narrow it
        if places_in(fit, *shapes) - others:
            own[k] = sorted(places_in(fit, *args) - others)
    named = (args for c, args in zip(distribution.components, each, strict=True) if c.family)
    return _Mixture(
        output,
        fit.row(distribution.observed),
        distribution.censored,
        [fit.row(component.weight) for component in distribution.components],
        [fit.row(component.log_density) for component in distribution.components],
        own,
        not any(varies_by_row(fit, arg) for args in named for arg in args),
    )


class Collapse:
    """For each point, the parameters of the components that have collapsed there."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    @classmethod
    def of(cls, fit: Fit) -> Collapse | None:
        stated = fit.model.distributions
        return cls(fit) if any(d.components[1:] and not d.counts for d in stated) else None

    @cached_property
    def _mixtures(self) -> list[_Mixture]:
        stated = enumerate(model.distribution for model in self.fit.model.each)
        return [
            _mixture(self.fit, k, d) for k, d in stated if d and d.components[1:] and not d.counts
        ]

    def _rows(self, count: int) -> tuple[Columns, Indices, Indices]:
        source = self.fit.source
        if isinstance(source, Grouped):
            return source.columns, source.firsts, source.sizes
        sample = InMemory.of(self.fit.sample(count))
        return sample.columns, np.zeros(1, int), np.array([sample.rows])

    @cached_property
    def _few(self) -> tuple[Columns, Indices, Indices]:
        return self._rows(_GLANCED)

    @cached_property
    def _all(self) -> tuple[Columns, Indices, Indices]:
        return self._rows(_MOST_ROWS)

    def __call__(self, points: Floats, groups: Indices | None = None) -> Mask:
        groups = np.zeros(len(points), int) if groups is None else groups
        found = np.zeros(points.shape, bool)
        with np.errstate(all="ignore"):
            for mixture in self._mixtures:
                doubted = np.flatnonzero(self._test(mixture, points, groups, False).any(axis=1))
                step = max(1, _MOST_ROWS // self._all[2].max()) if len(doubted) else 1
                for some in (doubted[k : k + step] for k in range(0, len(doubted), step)):
                    found[some] |= self._test(mixture, points[some], groups[some], True)
        return found

    def _test(self, mixture: _Mixture, points: Floats, groups: Indices, surely: bool) -> Mask:
        """Unless `surely`, from a glance at some rows: those that may have collapsed."""
        columns, firsts, sizes = self._all if surely else self._few
        sizes = sizes[groups, None]
        length = sizes.max() if surely else min(sizes.max(), _GLANCED)
        ranks = np.arange(length) * np.maximum(sizes, length) // length
        present = ranks < sizes
        rows = firsts[groups, None] + ranks * present

        def values(expr: Expr) -> Floats:
            return row_values(self.fit, expr, points, columns, rows)

        if self.fit.model.outputs:
            present &= values(OUTPUT) == mixture.output
        if mixture.counted is not None:
            present &= values(mixture.counted) == 0
        heights = np.where(present, [*map(values, mixture.log_densities)], 0.0).clip(min=-1e300)
        terms = heights + np.log([*map(values, mixture.weights)])
        shares = np.exp(terms - terms.max(axis=0))
        shares = np.where(present, shares / shares.sum(axis=0), 0.0)
        counts, totals = shares.sum(axis=2), (shares * heights).sum(axis=2)
        kinds = _numbered(values(mixture.observed)) if mixture.has_ties else None
        found = np.zeros(points.shape, bool)
        for k, own in mixture.own.items():
            tied = shares[k]
            if kinds is not None:
                tied = np.bincount(kinds.ravel(), tied.ravel(), rows.size).reshape(rows.shape)
            distinct = counts[k] ** 2 / np.square(tied).sum(axis=1)
            if not surely:
                found[:, own] = ~(distinct >= _FEW)[:, None]
                continue
            others = (totals.sum(axis=0) - totals[k]) / (counts.sum(axis=0) - counts[k])
            is_narrow = totals[k] / counts[k] > others + np.log(_NARROW)
            rest = np.logaddexp.reduce(np.delete(terms, k, axis=0))
            gains = np.where(present, np.logaddexp(0, terms[k] - rest), 0.0)
            is_chance = gains.sum(axis=1) - counts[k] < _EVIDENCE * np.log(present.sum(axis=1))
            is_few = (distinct < len(own) + 0.5) | ((distinct < _FEW) & is_chance)
            # One that has next to no weight claims no row, and is merely not determined.
            found[:, own] = (is_narrow & is_few & (counts[k] > 0.5))[:, None]
        return found


def _numbered(values: Floats) -> Indices:
    """For each entry, the flat place of one that stands for all its equals in its row."""
    order = np.argsort(values, axis=1)
    ranked = np.take_along_axis(values, order, axis=1)
    runs = (np.diff(ranked, axis=1, prepend=ranked[:, :1]) != 0).cumsum(axis=1)
    places = np.empty_like(order)
    np.put_along_axis(places, order, runs + values.shape[1] * np.arange(len(values))[:, None], 1)
    return places
