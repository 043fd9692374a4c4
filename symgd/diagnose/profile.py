"""Where the curvature leaves doubt, the profile of the cost decides.

A profile holds one variable at a grid of distances on each side, and minimises the others again
(Bates and Watts, 1988, section 6.1). It may rise on both sides (x^4), fall (x^3), stay level
((x + y)^2), or level off for ever on one side (exp(-x)).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Mask
from ..solve.constrained.conditions import feasible_directions
from ..solve.local import run_batch
from ..solve.loop import Limits, Stop
from ..solve.nlp import NLP
from ..solve.objective import Box, Evaluation, Model, Order, faults_of
from ..solve.optimality import Optimality
from ..solve.tolerances import CLEAR, ROUGH_COST, SAME_COST, SIGNIFICANT
from .identifiability import (
    flat_directions,
    flat_everywhere,
    has_merged_terms,
    is_off_centre,
    switched_off,
)
from .verdict import OPTIMUM, Cause, Diagnosis, indices

# The grid, in shares of the variable's size. It is uneven, so as not to land on special values.
_NEAR = np.array(
    [1.1e-6, 1.2e-5, 1.1e-4, 1.3e-3, 0.0097, 0.031, 0.093, 0.21, 0.33, 0.46, 0.58, 0.71, 0.83]
)
_OUTWARD = np.array([1.9, 4.7, 11, 97, 1.1e3, 1.2e4, 1.1e6, 1.3e8, 1.1e12])
_INWARD = 1.07 * 10.0 ** -np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 14, 17])
_ACROSS = np.array([1.1e-3, 0.031, 0.33, 1.1])  # beyond zero
_NARROW = 0.02  # a profile that rises within this share on both sides has one lowest point
_GRADUAL = 1e9  # times the noise: a first rise below this is a tail's, and a higher one a wall's
_TRACE = 1e-6  # a variable with less of a share in a direction has no part in it
_MOST_PROFILES, _BLENDS, _FINE, _STEPS = 12, 12, 32, 80


class _Side(NamedTuple):
    """What the profile does on one side, going away from the point."""

    lower: Floats | None = None  # the point that it falls to
    steep: bool = False  # it changes at once, or a bound is in the way
    gradual: bool = False  # it is level at first, then begins to rise very slowly
    changes: bool = False
    falling: bool = False  # its slope leads on, though the cost is too flat to show it
    furthest: Floats | None = None  # the last point at which it is level
    bound: Floats | None = None  # the point where it meets a bound, still level
    clearer: Floats | None = None  # a point as low, whose cost rounding does not swamp
    tilted: bool = False  # where the noise is less, what seemed level is seen to rise
    undefined: bool = False  # the formula has no value from the first step on


@dataclass(frozen=True)
class Profile:
    nlp: NLP
    size: Floats
    typical_scale: Floats
    floor: float  # differences in cost below this mean nothing
    model: Model

    @classmethod
    def of(cls, nlp: NLP, found: Optimality, typical_scale: Floats) -> Profile:
        return cls(nlp, found.size[0], typical_scale, found.floor[0], found.model)

    @property
    def here(self) -> Evaluation:
        return self.model.here

    def survey(self, directions: Floats) -> Diagnosis:
        """The diagnosis, given the directions in which the cost was not seen to rise."""
        pivots, lines, involved = self.lines(directions)
        if (lower := self._lower_between(pivots, lines)) is not None:
            return Diagnosis(Cause.SADDLE, tuple(pivots), lower)
        undetermined = switched_off(self.nlp, self.here, involved.max(axis=0))
        # In a*exp(-k*x) with a held at 0, k may have drifted to where it fades. That is no tail.
        excused = undetermined | (self.here.point[0] == 0) & undetermined.any()
        for k, pivot in enumerate(pivots[:_MOST_PROFILES]):
            diagnosis = self._along(pivot, indices(involved[k]), lines[k] / lines[k, pivot])
            if excused[pivot] and diagnosis.cause not in (Cause.SADDLE, Cause.PLATEAU):
                continue
            if not diagnosis.verdict.success:
                return diagnosis
            undetermined[list(diagnosis.affected)] = True
        if not undetermined.any():
            return OPTIMUM
        return Diagnosis(Cause.FLAT, indices(undetermined | involved[_MOST_PROFILES:].any(axis=0)))

    def lines(self, directions: Floats) -> tuple[list[int], Floats, Mask]:
        """A pivot for each direction, its line, and the variables that take part in that."""
        pivots, lines = _pivoted(directions / self.size)
        weights = abs(lines) * self.size * np.nan_to_num(self.model.scale[0], posinf=0.0)
        involved = weights > _TRACE * weights.max(axis=1, keepdims=True)
        return pivots, lines * self.size, involved | (abs(lines) > _TRACE**0.5)

    def by_form(self, directions: Floats) -> Diagnosis | None:
        """What the form of a quadratic programme or a fit says, with no profile."""
        nlp, here, named = self.nlp, self.here, self.lines(directions)[2].max(axis=0)
        if nlp.quadratic and nlp.constraints is not None:
            free = feasible_directions(self.model, nlp.box, directions, self.size)
            if free is None or not len(free):
                return None if free is None else OPTIMUM
            return Diagnosis(Cause.FLAT, indices(self.lines(free)[2].max(axis=0)))
        if nlp.fit is not None and nlp.fit.by_scores and nlp.constraints is None:
            return self._by_scores(len(directions), named)
        if nlp.fit is None or not nlp.by_gauss_newton:
            return None
        if nlp.quadratic:
            cause = Cause.OFF_CENTRE if is_off_centre(nlp, here) else Cause.FLAT
            return Diagnosis(cause, indices(named))
        linear, stiffness = nlp.fit.linear, self.stiffness
        slight = ROUGH_COST / 10 * (abs(here.cost[0]) + stiffness.max())
        acting = stiffness > min(CLEAR * self.floor, slight)
        acting[linear] |= stiffness[linear] > 0  # an offset near zero has not faded
        kinked = not nlp.kinks.variables.isdisjoint(indices(named))
        if not acting[named].all() or (kinked and not len(linear)):
            return None
        # Towards a limit the model may cancel so badly that its curvature is all rounding.
        flat = len(directions) if self.floor > SAME_COST * stiffness.max() else 0
        flat = max(flat, int(flat_directions(here.curvature)[0]))
        if not flat or has_merged_terms(nlp, here):
            return None
        fewest, free = flat_everywhere(nlp, here.point[0], named)
        if flat <= fewest:
            return Diagnosis(Cause.FLAT, indices(free))
        if kinked:
            return None
        return Diagnosis(Cause.RUNAWAY, indices(named), self._way_back(named, fewest > 0))

    def _by_scores(self, doubted: int, named: Mask) -> Diagnosis | None:
        """A redundant formula leaves its scores as many flat directions at every point."""
        if not (self.stiffness > CLEAR * self.floor)[named].all():
            return None
        fewest, free = flat_everywhere(self.nlp, self.here.point[0], named)
        return Diagnosis(Cause.FLAT, indices(free)) if doubted <= fewest else None

    def _way_back(self, named: Mask, redundant: bool) -> Floats | None:
        """A run may have overshot a lower point, or drifted far along a redundant direction."""
        if self.nlp.sample:
            return None
        pivot = int((abs(self.here.point[0]) * named / self.typical_scale).argmax())
        inward, outward = self._sides(pivot, self.here.point[0])
        level = inward.furthest if redundant else None
        found = [inward.lower, outward.lower, inward.clearer, level]
        return next((point for point in found if point is not None), None)

    @property
    def stiffness(self) -> Floats:
        """How much the cost would change if each variable alone moved by its size."""
        return abs(self.here.curvature.diagonal()[0]) * self.size**2

    def minimised(self, points: Floats, pinned: Mask, within: Box) -> tuple[Evaluation, Mask]:
        """The least cost with some variables as in each point, and where that was surely found."""
        box = within.holding(points, pinned)
        nlp = replace(self.nlp, box=box)
        run = run_batch(nlp, points, self.nlp.method, Limits(_STEPS), warm=True)
        end = run.end
        if (found := end.constraints) is not None:
            multipliers = run.state["multipliers"]
            end.cost = np.where(found.feasible, end.cost, np.inf)
            end.gradient = end.gradient + found.transposed_times(multipliers)
            end.noise = end.noise + np.vecdot(abs(multipliers), found.noise)
            return end, run.stop == Stop.SETTLED
        left = np.nan_to_num(box.projected_gradient(end) ** 2 / abs(end.curvature.diagonal()))
        is_clear = 100 * left.sum(axis=1) <= np.minimum(
            abs(end.cost - self.here.cost), abs(end.cost)
        )
        return end, is_clear & (run.stop != Stop.STEP_LIMIT)

    def _lower_between(self, pivots: list[int], lines: Floats) -> Floats | None:
        """A lower point close by that no single line leads to, as x*y*z has at 0."""
        if len(lines) < 2:
            return None
        x, box = self.here.point[0], self.nlp.box
        distances = np.repeat(_NEAR[[2, 4]], _BLENDS)[:, None]
        blends = np.random.default_rng(0).uniform(-1, 1, (len(distances), len(lines)))
        points = box.clip(x + distances * blends @ lines)
        room = 2 * distances * np.maximum(abs(lines).sum(axis=0), self.size)
        pinned = np.arange(len(x)) == np.array(pivots)[abs(blends).argmax(axis=1), None]
        ends, _ = self.minimised(points, pinned, Box(box.clip(x - room), box.clip(x + room)))
        highest = np.nan_to_num(ends.cost + SIGNIFICANT * (ends.noise + self.floor), nan=np.inf)
        return ends.point[highest.argmin()] if highest.min() < self.here.cost[0] else None

    def _along(self, pivot: int, involved: tuple[int, ...], line: Floats) -> Diagnosis:
        nlp, x = self.nlp, self.here.point[0]
        inward, outward = sides = self._sides(pivot, x, line)
        idle = self.stiffness[pivot] <= CLEAR * self.floor
        for side in sides:
            if side.lower is not None:
                cause = Cause.PLATEAU if idle and not side.steep else Cause.SADDLE
                return Diagnosis(cause, involved, side.lower)
        if inward.tilted and not (nlp.fit or outward.steep or outward.gradual):
            return Diagnosis(Cause.RUNAWAY, involved, outward.bound)
        for side in sides:
            if side.clearer is not None:
                return Diagnosis(Cause.ROUNDING, involved, side.clearer)
        if inward.undefined and outward.undefined:  # (-2)^h has a value only at whole h
            return Diagnosis(Cause.NOT_STATIONARY, involved)
        if inward.steep and outward.steep:
            return OPTIMUM
        ends = np.array([x, *(side.furthest for side in sides if side.furthest is not None)])
        moved = (abs(ends - x) > self.size / 10).any(axis=0)
        exact, faults = faults_of(nlp.kinks.unsmoothed or nlp.objective, x[None], Order.GRADIENT)
        underflows = bool(faults & {"underflow", "overflow"})
        only_small = idle and outward.changes and not (inward.changes or underflows)
        if only_small and outward.furthest is not None and self.size[pivot] == abs(x[pivot]):
            # Look again at the scale on which the variable matters.
            size = np.where(np.arange(len(x)) == pivot, 10 * abs(outward.furthest), self.size)
            return replace(self, size=size)._along(pivot, involved, line)
        # exp(-x) at 1000 has only faded; max(x, 0) at -1, or a slack constraint, is truly level.
        kinked, constrained = pivot in nlp.kinks.variables, nlp.constraints is not None
        changes = inward.changes or outward.changes
        acts = exact.gradient[0, pivot] != 0 if kinked or constrained else changes
        faded = idle and not (inward.changes and outward.changes) and (acts or underflows)
        faded &= not (constrained and np.delete(moved, pivot).any())
        tail = inward.gradual != outward.gradual or inward.falling or outward.falling
        can_tail = not (kinked or nlp.quadratic)  # a parabola begins to rise gradually too
        if faded or (can_tail and (tail or self._rises_far_back(pivot, inward, outward))):
            onward = outward if inward.gradual or inward.changes else inward
            endless = Diagnosis(Cause.ASYMPTOTE if faded else Cause.RUNAWAY, involved, onward.bound)
            return OPTIMUM if onward.steep else endless
        # The parameters of a fit drift along its other flat directions too.
        drifting = () if nlp.fit else indices(moved)
        return Diagnosis(Cause.FLAT, tuple(sorted({*involved, *drifting})))

    def _rises_far_back(self, pivot: int, side: _Side, outward: _Side) -> bool:
        """A run may have gone so far out along a tail that one grid does not reach back."""
        if outward.gradual:
            return False
        size = self.size.copy()
        while not side.gradual and side.furthest is not None:
            if not _INWARD[-1] / CLEAR < abs(side.furthest[pivot]) < size[pivot] / CLEAR:
                break
            size[pivot] = abs(side.furthest[pivot])
            side = replace(self, size=size)._sides(pivot, side.furthest)[0]
        return side.gradual

    def _sides(self, pivot: int, x: Floats, line: Floats | None = None) -> tuple[_Side, _Side]:
        """Towards zero, and away from it. The others start on the line, where that is lower."""
        size, box, sign = self.size[pivot], self.nlp.box, np.copysign(1.0, x[pivot])
        away = size * np.concatenate([_NEAR, _OUTWARD])
        outward, inward, across = x[pivot] + sign * away, x[pivot] - sign * away, np.zeros(0)
        if abs(x[pivot]) == size:
            inward = x[pivot] * np.concatenate([1 - _NEAR, _INWARD])
            across = -sign * self.typical_scale[pivot] * _ACROSS
        points = np.tile(x, (len(inward) + len(across) + len(outward), 1))
        points[:, pivot] = np.concatenate([inward, across, outward])
        if line is not None and self.nlp.constraints is None:
            # Far out, a valley is a ray from the origin, and too narrow to find from beside it.
            points = self._lowest_on(points, pivot, x, [line, np.nan_to_num(x / x[pivot])])
        ends, sound = self.minimised(box.clip(points), np.arange(len(x)) == pivot, box)
        split = len(inward) + len(across)
        towards = self._side(pivot, -sign, ends[:split], sound[:split], len(inward))
        return towards, self._side(pivot, sign, ends[split:], sound[split:], len(outward))

    def _lowest_on(self, points: Floats, pivot: int, x: Floats, lines: list[Floats]) -> Floats:
        """Each point, or where a line through x has the same pivot, if that is lower."""
        box = self.nlp.box
        moves = (box.clip(points) - x)[:, [pivot]]
        choices = np.stack([points, *(x + moves * line for line in lines)])
        choices[:, :, pivot] = points[:, pivot]
        costs = self.nlp.objective(box.clip(choices.reshape(-1, len(x))), Order.COST).cost
        return choices[_or_inf(costs).reshape(len(choices), -1).argmin(axis=0), range(len(points))]

    def _side(self, pivot: int, sign: float, grid: Evaluation, sound: Mask, within: int) -> _Side:
        """The points after the first `within` lie across zero."""
        box, cost = self.nlp.box, self.here.cost[0]
        distance = abs(grid.point[:, pivot] - self.here.point[0, pivot]) / self.size[pivot]
        if not distance.any():
            return _Side(steep=True)
        rise = _or_inf(grid.cost - cost)
        noise = self.floor + np.nan_to_num(grid.noise, posinf=0.0)
        first = int(np.append(abs(rise) > SIGNIFICANT * noise, True).argmax())
        if first < len(rise) and rise[first] < 0:
            falls = np.diff(rise[first:]) < -grid.noise[first + 1 :]
            last = first + int(np.append(falls, False).argmin())
            return _Side(grid.point[last], steep=distance[first] <= _NARROW)
        if not (first or self.nlp.constraints or np.isfinite(grid.cost[0])):
            return _Side(steep=True, changes=True, undefined=True)
        tilted = _is_tilted(grid[:first][sound[:first]], pivot)
        swamped = self.here.noise[0] > _TRACE * abs(grid.cost[:first])
        clear = swamped & (grid.noise[:first] < ROUGH_COST / 10 * abs(grid.cost[:first]))
        if (clear := clear & sound[:first]).any():
            lowest = np.where(clear, grid.cost[:first], np.inf).argmin()
            return _Side(clearer=grid.point[lowest], tilted=tilted)
        # The slope often shows what the cost is too flat to; noise does not rise in order.
        places = range(2, max(first + 1, 7))
        telling = [k for k in places if k < len(_NEAR) or within <= k < len(rise)]
        slopes = sign * grid.gradient[telling, pivot]
        bowl = first < len(rise) and slopes[-1] > 0 and (np.diff(slopes) > 0).all()
        falling = not bowl and slopes[4] < 0 and (np.diff(slopes[:5]) > 0).all()
        furthest = grid.point[min(first, within) - 1] if first else None
        if first in (within, len(rise)) and not bowl:  # zero itself may be where a valley ends
            stopped = grid.point[within - 1, pivot] in (box.low[pivot], box.high[pivot])
            if stopped and distance.max() < _NEAR[0]:
                return _Side(steep=True)
            return _Side(
                falling=falling,
                furthest=furthest,
                bound=furthest if stopped else None,
                tilted=tilted,
            )
        narrow = _NARROW
        if pivot in self.nlp.kinks.variables or rise[first] == np.inf:
            # Between kinks or constraints, a profile can be truly level over a short stretch.
            narrow = 2 * _NEAR[0 if self.stiffness[pivot] <= CLEAR * self.floor else 2]
        late = 2 < first < len(rise) and bool(sound[first])
        gradual = late and self._begins_gradually(pivot, grid[first - 1 :])
        return _Side(
            None, bowl or distance[first] <= narrow, gradual, True, falling, furthest, tilted=tilted
        )

    def _begins_gradually(self, pivot: int, grid: Evaluation, refined: bool = False) -> bool:
        """After the first point, which is level, whether the cost rises as a tail's does."""
        rise, noise = grid.cost - self.here.cost[0], self.floor + grid.noise
        first = max(int((rise > SIGNIFICANT * noise).argmax()), 1)
        if rise[first] <= _GRADUAL * noise[first]:
            return bool((rise[first + 1 : first + 2] > 1.5 * rise[first]).all())
        if refined or self.nlp.constraints or self.nlp.nonsmooth or not np.isfinite(rise[first]):
            return False
        # An exponential can go from nothing to a wall between two points of the grid.
        pinned, box = np.arange(len(self.size)) == pivot, self.nlp.box
        ends, _ = self.minimised(np.linspace(grid.point[0], grid.point[1], _FINE), pinned, box)
        return self._begins_gradually(pivot, ends, refined=True)


def _is_tilted(level: Evaluation, pivot: int) -> bool:
    """Whether the cost rises from point to point, beyond their own noise, as its slope says."""
    rises, slopes = np.diff(level.cost), abs(level.gradient[:, pivot])
    least = np.minimum(slopes[1:], slopes[:-1]) * abs(np.diff(level.point[:, pivot])) / 2
    return bool(
        (rises > np.fmax(least, SIGNIFICANT * (level.noise[1:] + level.noise[:-1]))).sum() > 1
    )


def _or_inf(costs: Floats) -> Floats:
    return np.where(np.isnan(costs), np.inf, costs)


def _pivoted(lines: Floats) -> tuple[list[int], Floats]:
    """The same span in lines that each move one pivot variable by 1 and no other pivot."""
    lines, pivots = lines.copy(), []
    for k in range(len(lines)):
        pivots.append(int(abs(lines[k]).argmax()))
        line = lines[k] / lines[k, pivots[k]]
        lines -= np.outer(lines[:, pivots[k]], line)
        lines[k] = line
    return pivots, lines
