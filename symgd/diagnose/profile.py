"""Where the curvature vanishes, follow the floor of the valley to see what it does.

One variable is held at a ladder of distances on each side while the others are minimised again,
all as one batch. The floor may rise on both sides (x^4), fall (x^3), stay level ((x + y)^2), or
level off for ever in one direction (exp(-x)).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Mask
from ..solve.loop import Limits, Stop, descend
from ..solve.nlp import NLP
from ..solve.objective import Box, Evaluation, Order, faults_of
from .identifiability import (
    flat_directions,
    flat_everywhere,
    has_merged_terms,
    is_off_centre,
    switched_off,
)
from .verdict import OPTIMUM, Diagnosis, Verdict, places

# Distances as fractions of the variable's size, uneven so as not to land on special values.
_NEAR = np.array(
    [1.1e-6, 1.2e-5, 1.1e-4, 1.3e-3, 0.0097, 0.031, 0.093, 0.21, 0.33, 0.46, 0.58, 0.71, 0.83]
)
_OUTWARD = np.array([1.9, 4.7, 11, 97, 1.1e3, 1.2e4, 1.1e6, 1.3e8, 1.1e12])
_INWARD = 1.07 * 10.0 ** -np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 14, 17])
_ACROSS = np.array([1.1e-3, 0.031, 0.33, 1.1])
_NARROW = 0.02  # a floor that rises within this fraction on both sides has one lowest point
_MOST_LADDERS = 12


class _Side(NamedTuple):
    """What the floor does on one side, going outward."""

    lower: Floats | None = None  # the point that it falls to
    walled: bool = False  # it changes at once, or a bound is in the way
    gentle: bool = False  # it is level at first, then begins to rise very slowly
    changes: bool = False
    falling: bool = False  # its slope leads on, though the cost is too flat to show it
    furthest: Floats | None = None  # the last point at which it is level
    bound: Floats | None = None  # the point where it meets a bound, still level


@dataclass(frozen=True)
class Valley:
    nlp: NLP
    here: Evaluation
    size: Floats
    reach: Floats
    floor: float  # differences in cost below this mean nothing
    scale: Floats

    def survey(self, directions: Floats, scatter: bool = True) -> Diagnosis:
        """The verdict, given the directions in which the curvature could not be confirmed."""
        pivots, lines, involved = self._lines(directions)
        if self.nlp.is_fit and (diagnosis := self._of_fit(involved)):
            return diagnosis
        if scatter and (lower := self._scattered(lines)) is not None:
            return Diagnosis(Verdict.SADDLE, tuple(pivots), better=lower)
        undetermined = switched_off(self.nlp, self.here, involved.max(axis=0))
        # The rest of such a term may have faded as well, which is then no sign of a tail.
        settled = undetermined | (self.here.point[0] == 0) & undetermined.any()
        for k, pivot in enumerate(pivots[:_MOST_LADDERS]):
            diagnosis = self._along(pivot, places(involved[k]))
            if settled[pivot] and diagnosis.verdict not in (Verdict.SADDLE, Verdict.STALLED):
                continue
            if not diagnosis.verdict.success:
                return diagnosis
            undetermined[list(diagnosis.affected)] = True
        if not undetermined.any():
            return OPTIMUM
        undetermined |= involved[_MOST_LADDERS:].any(axis=0)
        return Diagnosis(Verdict.NOT_UNIQUE, places(undetermined))

    def redundancy(self, directions: Floats) -> Diagnosis | None:
        """The verdict on a fit whose formula is redundant, which no corner can change."""
        diagnosis = self._of_fit(self._lines(directions)[2])
        return diagnosis if diagnosis and diagnosis.verdict.success else None

    def _lines(self, directions: Floats) -> tuple[list[int], Floats, Floats]:
        """A pivot for each direction, its line, and the variables that take part in that."""
        pivots, lines = _pivoted(directions / self.size)
        lines = lines * self.size
        weights = abs(lines) * np.where(np.isfinite(self.scale), self.scale, 0.0)
        involved = weights > 1e-6 * weights.max(axis=1, keepdims=True)
        return pivots, lines, involved | (abs(lines) / self.size > 1e-3)

    def _of_fit(self, involved: Mask) -> Diagnosis | None:
        """The verdicts that the structure of a fit gives without any survey."""
        nlp, here, named = self.nlp, self.here, involved.max(axis=0)
        if nlp.quadratic and is_off_centre(nlp, here):
            return Diagnosis(Verdict.STALLED, places(named), "centre")
        if nlp.quadratic:
            return Diagnosis(Verdict.NOT_UNIQUE, places(named))
        stiffness = self._stiffness
        acting = stiffness > min(1e3 * self.floor, 1e-9 * (abs(here.cost[0]) + stiffness.max()))
        acting[nlp.linear] |= stiffness[nlp.linear] > 0  # an offset near zero has not faded
        cornered = not nlp.corner_variables.isdisjoint(places(named))
        if not acting[named].all() or (cornered and not len(nlp.linear)):
            return None
        # Towards a limit the model may cancel so badly that its curvature is all rounding.
        flat = len(involved) if self.floor > 1e-11 * stiffness.max() else 0
        flat = max(flat, int(flat_directions(here.curvature)[0]))
        if not flat or has_merged_terms(nlp, here):
            return None
        fewest, free = flat_everywhere(nlp, here.point[0], named)
        if flat <= fewest:
            return Diagnosis(Verdict.NOT_UNIQUE, places(free))
        if cornered:
            return None
        return Diagnosis(Verdict.UNBOUNDED, places(named), better=self._way_back(named, fewest > 0))

    def _way_back(self, named: Mask, redundant: bool) -> Floats | None:
        """A run may have overshot a lower point, or drifted far along a redundant direction."""
        if self.nlp.sample:
            return None
        pivot = int((abs(self.here.point[0]) * named / self.reach).argmax())
        inward, outward = self._sides(pivot, self.here.point[0])
        lower = outward.lower if inward.lower is None else inward.lower
        return inward.furthest if lower is None and redundant else lower

    @property
    def _stiffness(self) -> Floats:
        """How much the cost would change if each variable alone moved by its size."""
        return abs(self.here.curvature.diagonal()[0]) * self.size**2

    def _scattered(self, lines: Floats) -> Floats | None:
        """A lower point close by, along a line or a blend of them, as x*y*z has at 0."""
        blends = np.random.default_rng(0).normal(size=(24 * (len(lines) > 1), len(lines))) @ lines
        steps = np.concatenate([lines[:_MOST_LADDERS], blends])
        steps = np.concatenate([steps, -steps])
        for distance in _NEAR[:5:2]:
            points = self.nlp.box.clip(self.here.point + distance * steps)
            costs = np.nan_to_num(self.nlp.objective(points, Order.COST).cost, nan=np.inf)
            if costs.min() < self.here.cost[0] - 64 * self.floor:
                return points[costs.argmin()]
        return None

    def _along(self, pivot: int, involved: tuple[int, ...]) -> Diagnosis:
        inward, outward = sides = self._sides(pivot, self.here.point[0])
        idle = self._stiffness[pivot] <= 1e3 * self.floor
        for side in sides:
            if side.lower is not None and idle and not side.walled:  # level until far away
                return Diagnosis(Verdict.STALLED, involved, "plateau", side.lower)
            if side.lower is not None:
                return Diagnosis(Verdict.SADDLE, involved, better=side.lower)
        if inward.walled and outward.walled:
            return OPTIMUM
        ends = np.array(
            [self.here.point[0], *(s.furthest for s in sides if s.furthest is not None)]
        )
        moved = (abs(ends - self.here.point) > 0.1 * self.size).any(axis=0)
        # A formula that has stopped depending on a variable has only faded, unless a corner or a
        # constraint cut it off.
        slope, underflows = self._sharp_slope(pivot)
        if (
            idle
            and outward.changes
            and not (inward.changes or underflows)
            and outward.furthest is not None
        ):
            # It is only small: look again at the scale on which it matters.
            size, wider = self.size.copy(), 10 * abs(outward.furthest[pivot])
            if size[pivot] == abs(self.here.point[0, pivot]):
                size[pivot] = wider
                return replace(self, size=size)._along(pivot, involved)
        cornered = pivot in self.nlp.corner_variables
        traces = slope != 0 if cornered or self.nlp.penalised else inward.changes or outward.changes
        faded = idle and not (inward.changes and outward.changes) and (traces or underflows)
        faded &= not (self.nlp.penalised and np.delete(moved, pivot).any())
        tail = inward.gentle != outward.gentle or inward.falling or outward.falling
        endless = faded or (
            not cornered and (tail or (not outward.gentle and self._rises_far_back(pivot, inward)))
        )
        onward = outward if inward.gentle or inward.changes else inward
        if endless and onward.walled:
            return OPTIMUM
        if endless:
            return Diagnosis(Verdict.UNBOUNDED, involved, "plateau" if faded else "", onward.bound)
        return Diagnosis(
            Verdict.NOT_UNIQUE, tuple(sorted({*involved, *places(moved & (not self.nlp.is_fit))}))
        )

    def _rises_far_back(self, pivot: int, side: _Side) -> bool:
        """A run may have gone far out along a tail, so that one ladder does not reach back."""
        size = self.size.copy()
        while not side.gentle and side.furthest is not None:
            if not 1e-20 < abs(side.furthest[pivot]) < 1e-3 * size[pivot]:
                break
            size[pivot] = abs(side.furthest[pivot])
            side = replace(self, size=size)._sides(pivot, side.furthest)[0]
        return side.gentle

    def _sides(self, pivot: int, x: Floats) -> tuple[_Side, _Side]:
        """Towards zero, and away from it."""
        size, box, sign = self.size[pivot], self.nlp.box, np.copysign(1.0, x[pivot])
        away = size * np.concatenate([_NEAR, _OUTWARD])
        outward, inward, across = x[pivot] + sign * away, x[pivot] - sign * away, np.zeros(0)
        if abs(x[pivot]) == size:
            inward = x[pivot] * np.concatenate([1 - _NEAR, _INWARD])
            across = -sign * self.reach[pivot] * _ACROSS
        points = np.tile(x, (len(inward) + len(across) + len(outward), 1))
        points[:, pivot] = np.concatenate([inward, across, outward])
        points = box.clip(points)
        low, high = np.tile(box.low, (len(points), 1)), np.tile(box.high, (len(points), 1))
        low[:, pivot] = high[:, pivot] = points[:, pivot]
        run = descend(self.nlp.objective, points, self.nlp.method, Box(low, high), Limits(80))
        slopes = Box(low, high).projected_gradient(run.end)
        unspent = np.nan_to_num(slopes**2 / abs(run.end.curvature.diagonal())).sum(axis=1)
        sound = (run.stop != Stop.STEP_LIMIT) & (
            unspent <= 0.01 * abs(run.end.cost - self.here.cost)
        )
        split = len(inward) + len(across)
        return (
            self._side(pivot, -sign, run.end[:split], sound[:split], len(inward)),
            self._side(pivot, sign, run.end[split:], sound[split:], len(outward)),
        )

    def _side(
        self, pivot: int, sign: float, rungs: Evaluation, sound: Floats, within: int
    ) -> _Side:
        """The rungs after the first `within` lie across zero."""
        distance = abs(rungs.point[:, pivot] - self.here.point[0, pivot]) / self.size[pivot]
        if not distance.any():
            return _Side(walled=True)
        excess = np.nan_to_num(rungs.cost - self.here.cost[0], nan=np.inf, posinf=np.inf)
        noise = self.floor + np.nan_to_num(rungs.noise, posinf=0.0)
        first = int(np.append(abs(excess) > 64 * noise, True).argmax())
        if first < len(excess) and excess[first] < 0:
            last = first
            while last + 1 < len(excess) and excess[last + 1] < excess[last]:
                last += 1
            return _Side(rungs.point[last], walled=distance[first] <= _NARROW)
        # The slope often shows what the cost is too flat to; noise does not rise in order.
        telling = [
            k for k in range(2, max(first + 1, 7)) if k < len(_NEAR) or within <= k < len(excess)
        ]
        slopes = sign * rungs.gradient[telling, pivot]
        bowl = first < len(excess) and slopes[-1] > 0 and (np.diff(slopes) > 0).all()
        falling = not bowl and slopes[4] < 0 and (np.diff(slopes[:5]) > 0).all()
        furthest = rungs.point[min(first, within) - 1] if first else None
        if first >= within and not bowl:
            stopped = rungs.point[within - 1, pivot] in (
                self.nlp.box.low[pivot],
                self.nlp.box.high[pivot],
            )
            return _Side(falling=falling, furthest=furthest, bound=furthest if stopped else None)
        # Only a variable that a corner has cut off is level within so small a part of its size.
        cut_off = pivot in self.nlp.corner_variables and self._stiffness[pivot] <= 1e3 * self.floor
        narrow = 2 * _NEAR[0 if cut_off else 2] if pivot in self.nlp.corner_variables else _NARROW
        walled = bowl or distance[first] <= narrow
        growing = (excess[first + 1 : first + 2] > 1.5 * excess[first]).all()
        gentle = sound[first] and excess[first] <= 1e9 * noise[first] and growing and first > 2
        return _Side(None, walled, bool(gentle), True, falling, furthest)

    def _sharp_slope(self, pivot: int) -> tuple[float, bool]:
        """The slope with no corner smoothed, and whether diagnosis it left the range of floats."""
        here, faults = faults_of(
            self.nlp.sharp or self.nlp.objective, self.here.point, Order.GRADIENT
        )
        return here.gradient[0, pivot], bool(faults & {"underflow", "overflow"})


def _pivoted(lines: Floats) -> tuple[list[int], Floats]:
    """The same span in lines that each move one pivot variable by 1 and no other pivot."""
    lines, pivots = lines.copy(), []
    for k in range(len(lines)):
        pivots.append(int(abs(lines[k]).argmax()))
        line = lines[k] / lines[k, pivots[k]]
        lines -= np.outer(lines[:, pivots[k]], line)
        lines[k] = line
    return pivots, lines
