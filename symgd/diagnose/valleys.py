"""The profile of a cost that is known to few digits and is slow to work out, as a numerical
solution's is.

A grid of descents out to every size would take minutes, and its far points would have no digits
left. So each doubtful direction is followed step by step, only until the cost rises.
"""

from dataclasses import dataclass, replace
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

_FACTORS = np.array([1.03, 1.3, 2.9, 11, 97, 1.1e3, 1.2e4, 1.1e6, 1.3e8, 1.1e12])
_OUTWARD = 7  # of those: any further, and a rate only makes the equations stiffer
_STEPS = 6  # from a point that the last two have predicted
_MOST_VALLEYS = 8


class _Walk(NamedTuple):
    points: list[Evaluation]  # from the first on, each with the least cost for its pivot
    rises: bool  # at the last
    is_stopped: bool = False  # by a bound


@dataclass(frozen=True)
class Valleys(Profile):
    def by_form(self, directions: Floats) -> Diagnosis | None:
        return super().by_form(directions) if self.nlp.quadratic else None

    def survey(self, directions: Floats) -> Diagnosis:
        pivots, lines, involved = self.lines(directions)
        undetermined = involved[_MOST_VALLEYS:].any(axis=0)
        for pivot, line, named in zip(pivots[:_MOST_VALLEYS], lines, involved, strict=False):
            diagnosis = self._follow(pivot, line / line[pivot], named)
            if not diagnosis.verdict.success:
                return diagnosis
            undetermined[list(diagnosis.affected)] = True
        return Diagnosis(Cause.FLAT, indices(undetermined)) if undetermined.any() else OPTIMUM

    def _follow(self, pivot: int, line: Floats, named: Mask) -> Diagnosis:
        x, size = self.here.point[0, pivot], self.size[pivot]
        first = self.nlp.objective(self.here.point, Order.GAUSS_NEWTON)
        away = np.copysign(size, x) * (_FACTORS[:_OUTWARD] - 1)
        outward = self._walk(first, pivot, line, x + away)
        inward = self._walk(first, pivot, line, x / _FACTORS if abs(x) == size else x - away)
        walks, idle = (inward, outward), self._idle(first)
        if not (inward.points[1:] or outward.points[1:] or inward.is_stopped or outward.is_stopped):
            return Diagnosis(Cause.NOT_STATIONARY, indices(named))
        for walk in walks:
            lowest = min(walk.points, key=lambda end: end.cost[0])
            if self._rise(lowest, first) < 0:
                if walk is inward or walk.rises or walk.is_stopped:
                    cause = Cause.PLATEAU if idle[pivot] else Cause.SADDLE
                    return Diagnosis(cause, indices(named), lowest.point[0])
                return Diagnosis(Cause.RUNAWAY, indices(named), lowest.point[0])
        rank = self._rank(first)
        if all(walk.rises or walk.is_stopped for walk in walks):
            is_narrow = all(len(walk.points) <= 2 for walk in walks if walk.rises)
            if (is_narrow and (inward.rises or outward.rises)) or rank == len(idle):
                return OPTIMUM
        elif inward.rises or outward.rises:
            # A formula that is redundant stays so. At the end of a limit it has only become so.
            rising, level = walks if inward.rises else walks[::-1]
            if self._rank(rising.points[-1]) > self._rank(level.points[-1]):
                cause = Cause.ASYMPTOTE if idle[pivot] else Cause.RUNAWAY
                return Diagnosis(cause, indices(named))
        return Diagnosis(
            Cause.FLAT, indices(named & (idle | moving_freely(first.curvature))) or (pivot,)
        )

    def _walk(self, first: Evaluation, pivot: int, line: Floats, targets: Floats) -> _Walk:
        nlp, points = self.nlp, [first]
        pinned = np.arange(len(line)) == pivot
        for wanted in targets:
            last = points[-1].point[0]
            target = np.clip(wanted, nlp.box.low[pivot], nlp.box.high[pivot])
            if target == last[pivot]:
                return _Walk(points, False, True)
            # A valley may be straight, or follow a power of the pivot, or leave the others alone.
            powers = line * last[pivot] / last
            if points[1:]:
                before = points[-2].point[0]
                line = (last - before) / (last - before)[pivot]
                powers = np.log(last / before) / np.log(last / before)[pivot]
            scaled = last * (target / last[pivot]) ** np.nan_to_num(powers, posinf=0.0, neginf=0.0)
            starts = np.array([scaled, last + (target - last[pivot]) * line, last])
            starts = nlp.box.clip(
                np.where(pinned, target, np.where(np.isfinite(starts), starts, last))
            )
            end = self._lowest_from(starts, pinned, first)
            if not np.isfinite(end.cost[0]):  # as where the equations get too stiff to solve
                break
            points.append(end)
            if self._rise(end, min(points, key=lambda each: each.cost[0])) > 0:
                return _Walk(points, True)
        return _Walk(points, False)

    def _lowest_from(self, starts: Floats, pinned: Mask, first: Evaluation) -> Evaluation:
        objective, costs = self.nlp.objective, []
        for start in starts:
            costs.append(np.nan_to_num(objective(start[None], Order.COST).cost[0], nan=np.inf))
            if costs[-1] <= first.cost[0] + NEGLIGIBLE * self.floor:
                break
        start = starts[[np.argmin(costs)]]
        method = replace(LEVENBERG_MARQUARDT, near=self.nlp.precision)
        return descend(
            objective, start, method, self.nlp.box.holding(start[0], pinned), Limits(_STEPS)
        ).end

    def _rise(self, end: Evaluation, over: Evaluation) -> float:
        """0 within the noise."""
        rise = end.cost[0] - over.cost[0]
        return rise * (abs(rise) > SIGNIFICANT * self.here.noise[0])

    def _idle(self, at: Evaluation) -> Mask:
        """The variables that could change by their size, and the cost would not show it."""
        size = np.where(self.size == abs(self.here.point[0]), abs(at.point[0]), self.size)
        return at.curvature.diagonal()[0] * size**2 <= NEGLIGIBLE * self.here.noise[0]

    def _rank(self, at: Evaluation) -> int:
        """In how many directions the cost would show such a change."""
        size = np.where(self.size == abs(self.here.point[0]), abs(at.point[0]), self.size)
        stiffness = at.curvature.spectrum(1 / size[None])[0]
        return int((stiffness > self.here.noise[0]).sum())
