"""Descents with rough solutions, from one candidate at a time, until the answer is sure.

On data that swing, a descent sees the first period and then ever more.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations, count, islice, product

import numpy as np
from sympy import Expr

from ...arrays import Floats, Indices, Mask
from ...compile.blocks import InMemory
from ...compile.fit import Fit
from ...predictors.effort import EFFORT
from ...predictors.states import State
from ...solve.objective import Objective, Order
from ...symbolic.losses import SIGNAL
from ...symbolic.predictor import Predicted
from ...symbolic.tree import rewrite
from ..projection import Projected
from .candidates import Candidates, Starts
from .proportional import descend_in_proportion

_DESCENTS = 4  # of a round of candidates
_EVALUATIONS, _EFFORT = 2000, 1_200_000  # the most for a group; its effort is in right sides
_CHEAP = 40_000  # effort that is always worth spending
_SAME = 2e-3  # of a cost: rough descents that end this close have found the same
_EXACT = 1e-7  # of the data's variance: what the error of a rough solution leaves
_KEPT, _RIVAL = 3, 1.1  # ends that are finished, if their costs are within this factor
_FASTER = 1.2  # times another rate
_NUDGE = 1e-3  # of a parameter, to see which power of it a rate is
_EXCHANGES = 60  # of two times, that are tried
_TURNS = 10  # peaks and troughs, that the usual budget of a rough solution allows for
_TELLING = 13  # rows, from which their residuals can show a pattern
_HOPELESS = 10  # times the best cost up to the same time


class Descents:
    """Those of one group."""

    def __init__(self, candidates: Candidates, residual: Expr, linear: Indices) -> None:
        self.fit, self.experiment = fit, experiment = candidates.fit, candidates.experiment
        self.candidates, self.linear = candidates, linear
        self.residual = residual
        # Solutions that take far more work than the data's turns call for are given up.
        self.patience = 2 ** (len(experiment.turning_times) // _TURNS).bit_length()
        early = [experiment.times <= end for end in experiment.horizons]
        early = [rows for rows in early if rows.sum() > 1.5 * fit.layout.size]
        self.stages = [*(fit.on(InMemory.of(experiment.columns).taking(r)) for r in early), fit]
        self.lowest = np.full(len(self.stages), np.inf)
        self.begun: list[tuple[Floats, Floats]] = []
        self.ends: list[Floats] = []
        self.costs: list[float] = []

    def search(self, rng: np.random.Generator, given: Floats) -> None:
        meter = self.fit.meter
        evaluations, begun = meter.evaluations + _EVALUATIONS, EFFORT.spent
        equations = self.experiment.equations
        has_hidden = any(x not in equations.outputs for x in equations.slopes)
        for point, small in self._starts(rng, given):
            self._descend(point, small)
            effort = EFFORT.spent - begun
            # A hidden state may take another's role, and fit almost as well.
            fewest = 8 if has_hidden and effort < _CHEAP else 3
            if meter.evaluations > evaluations or effort > _EFFORT:
                break
            if len(self.ends) >= fewest and self._is_sure():
                break
        if has_hidden and EFFORT.spent - begun <= _EFFORT:
            self._exchange_rates(self.best()[0][0])
        self._exchange_times(self.best()[0][0])

    def _exchange_times(self, end: Floats) -> None:
        """A pulse with a negative height that ends before it begins is an ordinary one."""
        pairs = combinations(self.experiment.equations.switching, 2)
        for (first, second), height in islice(product(pairs, np.flatnonzero(end < 0)), _EXCHANGES):
            point = end.copy()
            point[[first, second, height]] = end[second], end[first], -end[height]
            point = self.fit.bounds.clip(point)
            cost = self._squares(self.fit)(point[None], Order.COST).cost[0]
            if self._ties(np.array([cost, min(self.costs)]))[0]:
                self._descend(end := point, self.candidates.given(point).small)

    def _exchange_rates(self, end: Floats) -> None:
        """A slow hidden state before a fast seen one looks much like the reverse (flip-flop)."""
        nudged = end * np.exp(_NUDGE * np.eye(len(end) + 1, len(end)))  # the last is the end
        decay = self.experiment.equations.decay
        logs = np.log([decay(nudged, is_seen) for is_seen in (False, True)])
        if np.isfinite(logs).all() and (gap := logs[1, -1] - logs[0, -1]) > np.log(_FASTER):
            powers = (logs[:, :-1] - logs[:, -1:]) / _NUDGE
            change = np.linalg.lstsq(powers, [gap, -gap], rcond=_NUDGE)[0]
            point = self.fit.bounds.clip(end * np.exp(change))
            self._descend(point, self.candidates.given(point).small)

    def follows(self, answers: Floats, others: list[Descents]) -> bool:
        """Whether the answer of another group leads to a fit that is as good as theirs are."""
        costs = self._squares(self.stages[0])(answers, Order.COST).cost
        best = answers[np.nan_to_num(costs, nan=np.inf).argmin()]
        self._descend(best, self.candidates.given(best).small)
        is_usual = self.unexplained <= 3 * np.median([other.unexplained for other in others])
        return bool(is_usual and not self._has_pattern(0))

    @property
    def unexplained(self) -> float:
        """The share of the data's variance that the best end leaves."""
        return min(self.costs) / self._variance if self._variance else 0.0

    def under_loss(self) -> tuple[Floats, float]:
        """From the best end and the first starts, as outliers may have led least squares astray."""
        fit, loss = self.fit, self.fit.model.loss
        best, signal = self.best()[0][0], self._rough(fit.signal)
        starts = [(best, self.candidates.given(best).small), *self.begun[:_DESCENTS]]
        points, small = map(np.array, zip(*starts, strict=True))
        rows = fit.metered(fit.rows(signal, fit.loss, loss.weight(fit.loss)))
        ends, costs = descend_in_proportion(rows, fit.bounds, points, small, steps=25, near=1e-6)
        return ends[costs.argmin()], costs.min()

    def _rough(self, expr: Expr) -> Expr:
        def loosened(node: Expr) -> Expr:
            if isinstance(node, Predicted) and isinstance(node.predictor, State):
                usual = node.predictor.rough.accuracy
                accuracy = usual._replace(budget=usual.budget * self.patience)
                return Predicted(replace(node.predictor, accuracy=accuracy), *node.args)
            return node

        return rewrite(expr, loosened)

    def _squares(self, fit: Fit, moving: Indices | None = None) -> Objective:
        return fit.metered(fit.rows(self._rough(self.residual), moving=moving))

    def _starts(self, rng: np.random.Generator, given: Floats) -> Iterator[tuple[Floats, Floats]]:
        linear, first = self.linear, self.stages[0]
        for round_ in count():
            self.patience *= 4 if round_ in (1, 3) else 1  # the answer may be stiff
            whole, part = self._squares(first), self._squares(first, linear)
            projected = Projected(whole, part, linear, first.bounds)
            starts = self.candidates.drawn(rng, round_)
            if not round_:
                pairs = zip(starts, self.candidates.given(given), strict=True)
                starts = Starts(*map(np.concatenate, pairs))
            # One at a time, since a batch in which one has no solution is worked out again.
            each = [projected.solved(point[None], None) for point in starts.points]
            points, costs = map(np.concatenate, zip(*each, strict=True))
            starts.small[:, linear] = np.fmax(abs(points[:, linear]), starts.small[:, linear])
            order = np.argsort(np.nan_to_num(costs, nan=np.inf))
            # Matched points are much alike, so they must not crowd out the others.
            matched = starts.is_matched[order]
            turns = np.where(matched, 2 * np.cumsum(matched) - 1.5, np.cumsum(~matched))
            waiting = order[np.argsort(turns)].tolist()
            for _ in range(_DESCENTS):
                k = next((k for k in waiting if self._is_new(points[k])), waiting[0])
                waiting.remove(k)
                yield points[k], starts.small[k]

    def _is_new(self, point: Floats) -> bool:
        """A second descent from the same start would confirm nothing."""
        return not any(np.allclose(point, old, rtol=0.02, atol=0) for old, _ in self.begun)

    def _descend(self, point: Floats, small: Floats) -> None:
        self.begun.append((point, small))
        points = point[None]
        for k, stage in enumerate(self.stages):
            is_last = stage is self.fit
            steps, near = (40, 1e-4) if is_last else (6 if k else 15, 1e-2)
            points, costs = descend_in_proportion(
                self._squares(stage), stage.bounds, points, small[None], steps, near
            )
            self.lowest[k] = min(self.lowest[k], cost := costs[0])
            if k and not is_last and cost > _HOPELESS * self.lowest[k]:
                cost = np.inf
                break
        self.ends.append(points[0])
        self.costs.append(cost)

    def _ties(self, costs: Floats) -> Mask:
        return costs <= costs.min() * (1 + _SAME) + _EXACT * self._variance

    def _is_sure(self) -> bool:
        """The best end must have been found again, and more often if it leaves a pattern."""
        costs = np.array(self.costs)
        if not np.isfinite(costs.min()):
            return False
        hits, tries = self._ties(costs).sum(), len(costs)
        is_telling = len(self.experiment.times) >= _TELLING
        if self.unexplained < _EXACT or (is_telling and not self._has_pattern(int(costs.argmin()))):
            return hits >= 3 or tries >= (5 if hits == 2 else 8)
        return hits >= 3 and tries >= (12 if self.unexplained < 0.05 else 32)

    def _has_pattern(self, end: int) -> bool:
        rows, experiment = self.fit.rows(self._rough(self.residual), SIGNAL), self.experiment
        return experiment.has_pattern(rows.each(self.ends[end], experiment.columns))

    @cached_property
    def _variance(self) -> float:
        """The cost of the mean of each output."""
        experiment, fit = self.experiment, self.fit
        units = fit.value(fit.model.spread, self.ends[0], experiment.columns)
        return float(np.mean((experiment.deviations / units) ** 2))

    def best(self) -> tuple[Floats, Floats]:
        """Distinct ends and their costs. Of equal ones, near any given start, and then positive.

        Where a hidden rate and a seen one can be swapped, as those of absorption and elimination
        can, both are kept, and custom puts the end with the faster hidden state first.
        """
        ends, left, start = np.array(self.ends), np.array(self.costs), self.candidates.start
        points, costs = np.tile(ends[left.argmin()], (_KEPT, 1)), np.full(_KEPT, np.inf)
        distance = np.nan_to_num(abs(ends - start) / (abs(ends) + abs(start))).sum(axis=1)
        oddness = (10 * distance + (ends < 0).sum(axis=1)).round(1)
        decay = self.experiment.equations.decay(ends, is_seen=False)
        for rank in range(_KEPT):
            if not left.min() < _RIVAL * costs[0]:
                break
            tied = self._ties(left)
            chosen = np.lexsort((left, oddness, ~tied))[0]
            swapped = tied & (oddness <= oddness[chosen]) & (decay > _FASTER * abs(decay[chosen]))
            if not rank and swapped.any():
                tied, chosen = swapped, np.where(swapped, left, np.inf).argmin()
            points[rank], costs[rank] = ends[chosen], left.min()
            left[tied] = np.inf
        return points, costs
