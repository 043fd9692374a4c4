"""The search for a fit of differential equations, in which every evaluation counts.

Candidates come from the balance of the terms, and are improved on the slopes of the data. The
best are descended from one at a time, with rough solutions, until the answer is sure.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count

import numpy as np
from sympy import Expr

from ...arrays import Floats
from ...compile.blocks import Grouped, InMemory
from ...compile.fit import Fit
from ...compile.meter import Meter
from ...predictors.states import system_in
from ...solve.objective import Objective, Order
from ...symbolic.algebra import number
from ...symbolic.losses import SIGNAL
from ...symbolic.predictor import Predicted
from ...symbolic.problem import by_output
from ...symbolic.tree import leaves, rewrite, substitute, variables
from ..fits import FitSearch
from ..multistart import Pool
from ..projection import Projected
from .balance import Balance
from .equations import Equations, is_state
from .experiment import Experiment
from .proportional import descend_in_proportion
from .slopes import Slopes, curves_at, usable_outputs

_DRAWN, _MATCHED = 24, 24  # candidates of a round
_DESCENTS = 4  # of a round
_BUDGET = 2500  # evaluations
_SAME = 2e-3  # of a cost: rough descents that end this close have found the same
_KEPT = 3
_SMALL = 0.01  # of its drawn size: below this, a parameter is on its way to the other sign
DEBUG = False

class TrajectorySearch(FitSearch):
    @staticmethod
    def suits(fit: Fit) -> bool:
        state = system_in(fit.model.prediction)
        return state is not None and state.system.time.name in fit.model.columns

    @cached_property
    def equations(self) -> Equations:
        predictions = [self._scalar(prediction) for _, prediction in self.sides]
        held = self.held_in(*predictions)
        numbers = {variable: number(value) for variable, value in held.items()}
        return Equations.of([substitute(p, numbers) for p in predictions], self.places)

    @cached_property
    def rough(self) -> Expr:
        def loosened(node: Expr) -> Expr:
            is_loose = isinstance(node, Predicted) and is_state(node)
            return Predicted(node.predictor.rough, *node.args) if is_loose else node

        return rewrite(self.residual, loosened)

    def by_least_squares(self, rng: np.random.Generator) -> Pool:
        thinned, slopes = self.thinned, cache(partial(Slopes.of, self.equations))
        found: list[tuple[Floats, Floats]] = []
        descents = 0
        for group in range(thinned.groups):
            fit = thinned.group(group) if isinstance(thinned.source, Grouped) else thinned
            search = _GroupSearch(self, fit, slopes, rng)
            found.append(search.run([points[0] for points, _ in found[-4:]]))
            descents += len(search.costs)
        points, costs = map(np.array, zip(*found, strict=True))
        return Pool(points, points.copy(), costs, descents, [(points[0], costs[0])])


class _GroupSearch:
    def __init__(self, whole, fit: Fit, slopes, rng: np.random.Generator) -> None:
        self.whole, self.fit, self.rng, self.box = whole, fit, rng, fit.bounds
        columns = fit.source.columns
        observed = fit.value(by_output([left for left, _ in whole.sides]), whole.first, columns)
        self.experiment = Experiment(whole.equations, columns, np.nan_to_num(observed))
        self.balance, self.slopes = Balance(self.experiment), slopes(usable_outputs(self.experiment))
        size, times = fit.layout.size, self.experiment.times
        early = [times <= end for end in self.experiment.horizons]
        self.stages = [*(fit.on(fit.source.taking(rows)) for rows in early if rows.sum() > 1.5 * size), fit]
        self.ends: list[Floats] = []
        self.costs: list[float] = []
        self.reference = np.full(len(self.stages), np.inf)

    def objective(self, fit: Fit, moving=None) -> Objective:
        return fit.metered(fit.rows(self.whole.rough, moving=moving))

    def run(self, borrowed: list[Floats]) -> tuple[Floats, Floats]:
        budget = self.fit.meter.evaluations + _BUDGET
        self.spared = 0
        for point, small in self._starts(borrowed):
            self._descend(point, small)
            if self._is_sure() or self.fit.meter.evaluations > budget:
                break
        return self._best()

    def _starts(self, borrowed: list[Floats]) -> Iterator[tuple[Floats, Floats]]:
        whole, linear, first = self.whole, self.whole.linear, self.stages[0]
        projected = Projected(self.objective(first), self.objective(first, linear), linear, self.box)
        for round_ in count():
            drawn, small = self._drawn(_DRAWN + _MATCHED, signed=round_ > 0)
            is_matched = np.zeros(len(drawn), bool)
            if self.slopes.matched:
                is_matched[:_MATCHED] = True
                drawn[:_MATCHED], small[:_MATCHED], wanted = self._matched(drawn[:_MATCHED], small[:_MATCHED])
                keep = np.append(wanted, np.ones(_DRAWN, bool))
                drawn, small, is_matched = drawn[keep], small[keep], is_matched[keep]
            if not round_:
                given = np.array([whole.first, *borrowed])
                drawn[-len(given):], small[-len(given):] = given, _SMALL * self.box.size(given)
            points, costs = projected.solved(drawn, None)
            small[:, linear] = np.maximum(abs(points[:, linear]), small[:, linear])
            order = np.argsort(np.nan_to_num(costs, nan=np.inf))
            # Matched points are much alike, so they must not crowd out the others.
            turns = np.where(is_matched[order], np.cumsum(is_matched[order]) * 2 - 1.5, np.cumsum(~is_matched[order]))
            for k in order[np.argsort(turns)][:_DESCENTS]:
                if DEBUG: print('start', is_matched[k], f'{costs[k]:.3g}', points[k])
                yield points[k], small[k]

    def _drawn(self, count: int, signed: bool) -> tuple[Floats, Floats]:
        """Candidates, and the size of each parameter below which its sign is open."""
        whole, rng, equations = self.whole, self.rng, self.whole.equations
        base = np.tile(whole.first, (count, 1))
        redraw = np.isnan(whole.start) | (rng.random((count, 1)) < 0.5)
        points, sizes = self.balance.draw(rng, base, redraw)
        if signed:
            flips = (rng.random(points.shape) < 0.3) & (rng.random((count, 1)) < 0.4)
            points = np.where(flips & redraw, -points, points)
        points = whole.within_bounds(rng, points)
        small = _SMALL * self.box.size(points)
        small[:, [equations.places[v] for v in self.balance.logarithms]] = 1.0
        swings = any(curve.smooth.min() < -3 * curve.noise for curve in self.experiment.curves.values())
        for k, value in enumerate(equations.initial.values()):
            if value in equations.places and swings:
                small[:, equations.places[value]] = sizes[:, k]
        chosen = rng.random((count, 1)) < 0.7
        return np.where(chosen & redraw, self._begun_on_curves(points, small), points), small

    def _begun_on_curves(self, points: Floats, small: Floats) -> Floats:
        """With the initial values that the earliest rows show."""
        equations, points = self.whole.equations, points.copy()
        for state, formula in self.slopes.states.items():
            if (value := equations.initial[state]) in equations.places and value not in leaves(formula):
                place = equations.places[value]
                found = equations.value(formula, points, self._earliest)
                # Noise may put a small positive value below 0.
                found = np.where(small[:, place] > abs(points[:, place]) / 10, found, abs(found))
                points[:, place] = np.where(np.isfinite(found), found, points[:, place])
        return self.box.clip(points)

    @cached_property
    def _earliest(self) -> dict[Expr, Floats]:
        return curves_at(self.experiment, self.experiment.times.min(keepdims=True))[0]

    @cached_property
    def _on_slopes(self) -> Objective:
        fit = replace(self.fit.on(self.slopes.rows(self.experiment)), meter=Meter())
        return fit.metered(fit.rows(self.slopes.residual))

    def _matched(self, points: Floats, small: Floats):
        ends, costs = descend_in_proportion(self._on_slopes, self.box, points, small, 15, 1e-3)
        ends = self._begun_on_curves(ends, small)
        small = np.minimum(small, np.maximum(abs(ends), 1e-6 * small) * 10)
        return ends, small, costs <= np.sort(costs)[7]

    def _descend(self, point: Floats, small: Floats) -> None:
        points, before = point[None], self.fit.meter.evaluations
        for k, stage in enumerate(self.stages):
            is_last = stage is self.fit
            steps, near = (40, 1e-4) if is_last else (15 if not k else 6, 1e-2)
            points, costs = descend_in_proportion(self.objective(stage), self.box, points, small[None], steps, near)
            self.reference[k] = min(self.reference[k], costs[0])
            if DEBUG: print('    ', k, f'{costs[0]:.5g}', self.fit.meter.evaluations - before, points[0])
            if not is_last and costs[0] > 10 * self.reference[k] and k:
                costs[0] = np.inf
                break
        self.ends.append(points[0])
        self.costs.append(costs[0])

    @cached_property
    def _floor(self) -> float:
        """The cost that the error of rough solutions makes."""
        return float(self.objective(self.fit)(self.ends[int(np.argmin(self.costs))][None], Order.GAUSS_NEWTON).noise[0])

    def _is_sure(self) -> bool:
        costs = np.array(self.costs)
        if not np.isfinite(lowest := costs.min()):
            return False
        if costs.argmin() == len(costs) - 1:
            self._judge(self.ends[-1])
        hits, tries = (costs <= lowest * (1 + _SAME) + self.exact).sum(), len(costs)
        if DEBUG: print('   hits', hits, tries, self.is_white, self.exact)
        if self.is_white or lowest < self.exact:
            return hits >= 2 and tries >= 3 or tries >= 8
        return hits >= 3 and tries >= 12 and (self.explains or tries >= 32)

    def _judge(self, point: Floats) -> None:
        fit, experiment = self.fit, self.experiment
        residuals = fit.rows(self.whole.rough, SIGNAL).each(point, experiment.columns)
        totals = np.bincount(experiment.outputs, residuals**2)
        scaled = residuals / np.sqrt(totals / np.bincount(experiment.outputs))[experiment.outputs]
        before, after = experiment.neighbours
        correlation = 1 - np.mean((scaled[before] - scaled[after]) ** 2) / 2
        self.is_white = bool(correlation < max(2 / np.sqrt(len(before)), 0.1)) and len(before) >= 12
        spread = self._spread
        self.exact = 1e-7 * spread
        self.explains = np.mean(residuals**2) < 0.05 * spread

    @cached_property
    def _spread(self) -> float:
        """The cost of the mean of each output."""
        experiment, fit = self.experiment, self.fit
        means = np.bincount(experiment.outputs, experiment.observed) / np.bincount(experiment.outputs)
        units = fit.value(fit.model.spread, self.whole.first, experiment.columns)
        return float(np.mean(((experiment.observed - means[experiment.outputs]) / units) ** 2))

    def _best(self) -> tuple[Floats, Floats]:
        ends, left = np.array(self.ends), np.array(self.costs)
        points, costs = np.tile(ends[left.argmin()], (_KEPT, 1)), np.full(_KEPT, np.inf)
        start = self.whole.start
        distance = np.nan_to_num(abs(ends - start) / (abs(ends) + abs(start))).sum(axis=1)
        oddness = 10 * distance + (ends < 0).sum(axis=1)
        for rank in range(_KEPT):
            if not left.min() < 1.1 * costs[0]:
                break
            tied = left <= left.min() * (1 + _SAME) + self.exact
            chosen = np.lexsort((left, oddness.round(1), ~tied))[0]
            points[rank], costs[rank], left[tied] = ends[chosen], left.min(), np.inf
        return points, costs
