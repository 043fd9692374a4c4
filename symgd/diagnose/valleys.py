"""The profile of a cost that is known to few digits and is slow to work out, as a numerical
solution's is.

A grid of descents out to every size would take minutes, and its far points would have no digits
left. So each doubtful direction is followed step by step, only until the cost rises.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Mask
from ..solve.loop import Limits, descend
from ..solve.methods import LEVENBERG_MARQUARDT
from ..solve.objective import Evaluation, Order
from ..solve.tolerances import NEGLIGIBLE, SIGNIFICANT
from .identifiability import moving_freely
from .profile import Profile
from .verdict import OPTIMUM, Cause, Diagnosis, indices

_FACTORS = np.array([1.03, 1.3, 2.9, 11, 97, 1.1e3, 1.2e4, 1.1e6, 1.3e8, 1.1e12, 1.2e16])
_OUTWARD = 7  # of those: beyond, a rate that is known to run away only makes more stiffness
_BEYOND = 20.0 ** np.arange(1, 7)  # the first rise, in search of the model that the limit has lost
_STEPS = 6  # from a point that the last two have predicted
_MOST_VALLEYS = 8


class _Walk(NamedTuple):
    points: list[Evaluation]  # from the first on, each with the least cost for its pivot
    line: Floats  # along which it began
    has_risen: bool = False
    is_stopped: bool = False  # by a bound

    def leaving(self, pivot: int) -> tuple[int, ...]:
        """The variables that go on changing in size with the pivot."""
        changes = abs(np.log(abs(self.points[-1].point[0] / self.points[-2:][0].point[0])))
        return indices(changes > 0.1 * changes[pivot]) or (pivot,)


@dataclass(frozen=True)
class Valleys(Profile):
    def by_form(self, directions: Floats) -> Diagnosis | None:
        return super().by_form(directions) if self.nlp.quadratic else None

    def survey(self, directions: Floats) -> Diagnosis:
        pivots, lines, involved = self.lines(directions)
        undetermined = involved[_MOST_VALLEYS:].any(axis=0)
        waiting = list(zip(pivots[:_MOST_VALLEYS], lines, involved, strict=False))
        singles = np.eye(len(self.size), dtype=bool)
        for pivot, line, named in waiting:
            diagnosis = self._follow(pivot, line / line[pivot], named)
            if not diagnosis.verdict.success:
                return diagnosis
            undetermined[list(diagnosis.affected)] = True
            if diagnosis is OPTIMUM:  # the curvature was wrong, so it may have hidden another
                others = set(indices(named)) - {followed for followed, *_ in waiting}
                waiting += [(k, 1.0 * singles[k], singles[k]) for k in sorted(others)]
        return Diagnosis(Cause.FLAT, indices(undetermined)) if undetermined.any() else OPTIMUM

    def _follow(self, pivot: int, line: Floats, named: Mask) -> Diagnosis:
        first, idle = self._first, self.stiffness <= NEGLIGIBLE * self._noise
        inward, outward = walks = self._both_ways(pivot, line)
        if not any(walk.points[1:] or walk.is_stopped for walk in walks):
            return Diagnosis(Cause.NOT_STATIONARY, indices(named))
        for walk in walks:
            lowest = min(walk.points, key=lambda end: end.cost[0])
            if first.cost[0] - lowest.cost[0] <= SIGNIFICANT * self._noise:
                continue
            if walk is outward and not (walk.has_risen or walk.is_stopped):
                return Diagnosis(Cause.RUNAWAY, walk.leaving(pivot), lowest.point[0])
            cause = Cause.PLATEAU if idle[pivot] else Cause.SADDLE
            return Diagnosis(cause, indices(named), lowest.point[0])
        rising = [walk for walk in walks if walk.has_risen]
        if rising and all(walk.has_risen or walk.is_stopped for walk in walks):
            if all(len(walk.points) <= 2 for walk in rising) or self._rank(first) == len(idle):
                return OPTIMUM
        elif rising:
            level = outward if inward.has_risen else inward
            if level is inward and self._reaches_zero(pivot, level):
                if not moving_freely(first.curvature)[pivot]:
                    return OPTIMUM
            elif self._is_limit(pivot, rising[0], level):
                cause = Cause.ASYMPTOTE if idle[pivot] else Cause.RUNAWAY
                return Diagnosis(cause, level.leaving(pivot))
        free = named & (idle | moving_freely(first.curvature))
        return Diagnosis(Cause.FLAT, indices(free) or (pivot,))

    def _both_ways(self, pivot: int, line: Floats) -> tuple[_Walk, _Walk]:
        """Towards zero, and away from it."""
        x, size, begun = self.here.point[0, pivot], self.size[pivot], _Walk([self._first], line)
        away = np.copysign(size, x) * (_FACTORS - 1)
        inward = self._until_rise(begun, pivot, x / _FACTORS if abs(x) == size else x - away)
        outward = x + away[: _OUTWARD if inward.has_risen else None]
        return inward, self._until_rise(begun, pivot, outward)

    def _until_rise(self, begun: _Walk, pivot: int, targets: Floats) -> _Walk:
        walk = begun
        for walk in self._onward(begun, pivot, targets):
            costs = [end.cost[0] for end in walk.points]
            if costs[-1] - min(costs) > SIGNIFICANT * self._noise:
                return walk._replace(has_risen=True)
        return walk

    def _reaches_zero(self, pivot: int, level: _Walk) -> bool:
        """Whether the pivot is only small. At 0 a divisor, unlike a rate, leaves no value."""
        point = level.points[-1].point * (np.arange(len(self.size)) != pivot)
        rise = self.nlp.objective(point, Order.COST).cost[0] - self._first.cost[0]
        return level.leaving(pivot) == (pivot,) and bool(rise <= SIGNIFICANT * self._noise)

    def _is_limit(self, pivot: int, rising: _Walk, level: _Walk) -> bool:
        """A formula that is redundant stays so. At the end of a limit it has only become so."""
        before, last = (end.point[0, pivot] for end in rising.points[-2:])
        targets = last * _BEYOND ** np.sign(abs(last) - abs(before))
        walks = chain([rising], self._onward(rising, pivot, targets))
        return any(self._rank(walk.points[-1]) > self._rank(level.points[-1]) for walk in walks)

    def _onward(self, walk: _Walk, pivot: int, targets: Floats) -> Iterator[_Walk]:
        """It ends early where the equations get too stiff to solve."""
        box, points, line = self.nlp.box, walk.points, walk.line
        pinned = np.arange(len(line)) == pivot
        for target in targets.clip(box.low[pivot], box.high[pivot]):
            last = points[-1].point[0]
            if target == last[pivot]:
                yield _Walk(points, line, is_stopped=True)
                return
            # A valley may follow a power of the pivot, or be straight, or leave the others alone.
            powers = line * last[pivot] / last
            if points[1:]:
                before = points[-2].point[0]
                line = (last - before) / (last - before)[pivot]
                powers = np.log(last / before) / np.log(last / before)[pivot]
            scaled = last * (target / last[pivot]) ** powers
            starts = np.array([scaled, last + (target - last[pivot]) * line, last])
            starts = np.where(pinned, target, np.where(np.isfinite(starts), starts, last))
            end = self._lowest_from(box.clip(starts), pinned)
            if not np.isfinite(end.cost[0]):
                return
            points = [*points, end]
            yield _Walk(points, line)

    def _lowest_from(self, starts: Floats, pinned: Mask) -> Evaluation:
        objective, costs = self.nlp.objective, []
        for start in starts:
            costs.append(np.nan_to_num(objective(start[None], Order.COST).cost[0], nan=np.inf))
            if costs[-1] <= self._first.cost[0] + NEGLIGIBLE * self._noise:
                break
        best = starts[[np.argmin(costs)]]
        if not np.isfinite(min(costs)):
            return Evaluation(best, np.array([np.inf]))
        method = replace(LEVENBERG_MARQUARDT, near=self.nlp.precision)
        box = self.nlp.box.holding(best[0], pinned)
        return descend(objective, best, method, box, Limits(_STEPS)).end

    @cached_property
    def _first(self) -> Evaluation:
        return self.nlp.objective(self.here.point, Order.GAUSS_NEWTON)

    @property
    def _noise(self) -> float:
        return self.here.noise[0]

    def _rank(self, at: Evaluation) -> int:
        """In how many directions the cost would show a change of the variables by their size."""
        size = np.where(self.size == abs(self.here.point[0]), abs(at.point[0]), self.size)
        return int((at.curvature.spectrum(1 / size[None])[0] > self._noise).sum())
