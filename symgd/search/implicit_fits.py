"""Starts for a column that stands on both sides of its line.

With the observation on the right side too, the line is a closed form, in which parameters are often
linear again. That equation error is biased, but its valleys lead to those of the real fit.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices
from ..compile.blocks import Grouped, InMemory
from ..compile.fit import Fit
from ..solve.objective import Order
from ..symbolic.predictor import Predicted, observations_in
from ..symbolic.tree import rewrite
from .fits import FitSearch
from .multistart import Multistart
from .racing import RacedSearch

_GUIDED_ROUNDS = 4
_PROBES = 24  # draws, of which one is to show where the line can have a value
_DESCENTS = 12  # of the real search, which only has to catch what the guide misses


def _at_observations(expr: Expr) -> Expr:
    def change(node: Expr) -> Expr:
        is_observed = isinstance(node, Predicted) and node.predictor.observation(node.args)
        return node.predictor.likeness(node.args) if is_observed else node

    return rewrite(expr, change)


class _EquationError(FitSearch):
    def __init__(self, fit: Fit, start: Floats) -> None:
        model = fit.model
        super().__init__(fit, start, [(m.left, _at_observations(m.prediction)) for m in model.each])
        if not model.x_sigma:
            self.residual = fit.row(_at_observations(model.misfit))
            self.linear = fit.linear_places(self.residual)

    @cached_property
    def thinned(self) -> Fit:
        """Without rows whose observation lies outside the domain, as noise puts one under a log."""
        fit, rng = super().thinned, np.random.default_rng(0)
        source, base = fit.source, np.tile(self.first, (_PROBES, 1))
        assert isinstance(source, InMemory | Grouped)
        points = self.draw(rng, base, np.ones(base.shape, bool), np.zeros(_PROBES, int))
        values = [fit.value(self.residual, point, source.columns) for point in points]
        keep = max(~np.isnan(values), key=np.count_nonzero)
        sizes = source.sizes if isinstance(source, Grouped) else np.array([source.rows])
        counts = np.add.reduceat(keep, np.cumsum(sizes) - sizes, dtype=int)
        if keep.all() or not counts.all():
            return fit
        kept = InMemory.of(source.columns).taking(keep)
        return fit.on(Grouped(kept.columns, counts, kept.rows) if fit.groups > 1 else kept)

    @cached_property
    def multistart(self) -> Multistart:
        """Ends are judged by their roots, as a line that turns into y = y has no error."""
        plain, real = super().multistart, self.thinned.rows(self.fit.row(self.fit.model.misfit))

        def descend(points: Floats, groups: Indices) -> tuple[Floats, Floats]:
            ends, _ = plain.descend(points, groups)
            return ends, real(ends, Order.COST, groups).cost

        return replace(plain, descend=descend, most_rounds=_GUIDED_ROUNDS)


class ImplicitSearch(RacedSearch):
    @staticmethod
    def suits(fit: Fit) -> bool:
        return bool(observations_in([fit.signal]))

    def seeds(self, rng: np.random.Generator) -> Floats:
        guided = _EquationError(self.fit, self.start).by_least_squares(rng).points
        return np.concatenate([super().seeds(rng), guided], axis=1)

    @cached_property
    def multistart(self) -> Multistart:
        return replace(super().multistart, descents=_DESCENTS, most_rounds=1)
