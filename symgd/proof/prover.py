"""A proof in progress: branch and bound on a finite box, and a reason to look no further out."""

from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..compile.compiled import Compiled
from ..interval.boxes import shortest_within
from ..interval.far_field import finite_box
from ..interval.program import OutOfRange
from ..interval.tape import TooLong
from ..solve.tolerances import ALIKE
from ..symbolic.intervals import Interval
from .blocks import Blocks
from .branching import BranchAndBound
from .certificate import FLOOR, SHARE, Certificate
from .objective import TapeObjective
from .statement import Statement


class Disagreement(Exception):
    """Floating point gives a cost that exact arithmetic does not, as it may at a jump."""


BEYOND_REACH = TooLong, OutOfRange, Disagreement

_AIM = 0.9  # of the margin, which leaves some for the last digits of the cost
_TIE = 1e-5  # of the margin, within which two costs are equal
_TINY = 1e-4  # of the box searched: the boxes left around a single point
_NEAR = 10.0  # how far an open domain is searched before it is known how far it must be
# At an effort of 1:
_LONGEST = 1500  # operations
_DERIVED = 20  # times as many, with the derivatives
_WIDEST = 12  # variables of a block, above which only the whole domain is bounded
_LARGEST = 400  # variables times rows of a block


class Prover:
    """Any of its methods may raise one of `BEYOND_REACH`."""

    def __init__(self, compiled: Compiled, effort: int) -> None:
        self._statement = statement = Statement.of(compiled, _LONGEST * effort)
        statement.tape.longest = _DERIVED * _LONGEST * effort
        self._blocks = blocks = Blocks(statement)
        self._effort, self._start = effort, compiled.default_start(np.zeros(statement.tape.size))
        self._owners = np.arange(blocks.count)
        self._floor_at: tuple[float, float] = (np.nan, FLOOR)
        whole = blocks.run(blocks.values, blocks.split(statement.box), self._owners)
        self._at_least = whole[0, 0]  # for each block, anywhere
        is_finite = np.isfinite(blocks.split(statement.box)).all(axis=(0, 1))
        self._beyond = np.where(is_finite, np.inf, -np.inf)  # outside the box searched
        self._box = _near_part(statement.box)
        self._search = BranchAndBound(blocks, self._box, lambda cost: _AIM * self._margin(cost))
        self._can_branch = blocks.width <= _WIDEST * min(effort, 4)
        self._can_branch &= blocks.width * blocks.height <= _LARGEST * min(effort, 10)
        self._tried_at = np.nan  # the cost at which the box was last found wanting

    @cached_property
    def objective(self) -> TapeObjective:
        return TapeObjective(self._blocks, self._statement.cost)

    def tip(self) -> Floats | None:
        """A point with short digits that attains the bound, on a kink in every variable.

        Newton's method finds no such point, as at the tip of sqrt(x^2 + y^2), and the driver is
        slow to confirm one. It is a unique optimum if every other box has been ruled out.
        """
        blocks, search = self._blocks, self._search
        if blocks.height > 1 or blocks.holds[0].sum() < len(self._start):
            return None
        near = _TINY * search.widths
        parts = shortest_within(search.points - near, search.points + near)
        point, around = blocks.joined(parts, self._start), near * FLOOR + np.spacing(abs(parts))
        ranges = self._ranges(parts, self._owners)
        least, most = ranges.sum(axis=1)
        if not most - self.bound <= 4 * (most - least) <= self._margin(most):
            return None
        slopes = blocks.run(blocks.slopes, np.array([parts - around, parts + around]), self._owners)
        is_kinked = (slopes[1, 1:] - slopes[0, 1:]) * near > self._margin(most)
        is_inside = (point != self._statement.box).all()
        if not (is_inside and is_kinked[blocks.holds[0]].all()):
            return None
        search.offer(parts, self._owners, ranges[1])
        return point if search.isolates(parts, near) else None

    @property
    def forecast(self) -> int:
        return self._search.forecast

    @property
    def cost(self) -> float:
        """Of the best feasible point that is known."""
        return float(self._search.costs.sum())

    @property
    def point(self) -> Floats:
        return self._blocks.joined(self._search.points, self._start)

    @property
    def promising(self) -> Floats:
        """Where the cost may be lowest."""
        return self._blocks.joined(self._search.lowest, self._start)

    def rivals(self, centre: Floats) -> Floats:
        """The best point, and others that may be as good. Those nearest the centre are kept."""
        parts = self._search.rivals(self._blocks.split(centre))
        return np.array([self._blocks.joined(each, self._start) for each in parts])

    def best_parts(self, points: Floats, centre: Floats) -> Floats:
        """One point made of the best part of these for each block.

        Of equal parts it takes the nearest to the centre, then the least negative, then the first.
        """
        parts, count = self._blocks.split(points), self._blocks.count
        ranges = self._ranges(np.hstack(parts), np.tile(self._owners, len(points)))
        low, high = ranges.reshape(2, -1, count)
        is_best = low <= high.min(axis=0) + _TIE * self._margin(self.cost)
        offsets = parts - self._blocks.split(centre)
        distances = np.where(is_best, np.linalg.norm(offsets, axis=1), np.inf)
        close = ALIKE * distances.min(axis=0)
        is_nearest = distances <= distances.min(axis=0) + close
        chosen = np.where(is_nearest, (offsets < -close).sum(axis=1), np.inf).argmin(axis=0)
        return self._blocks.joined(parts[chosen, :, self._owners].T, self._start)

    def are_tied(self, costs: Floats) -> bool:
        return bool(np.ptp(costs) <= _TIE * self._margin(self.cost))

    @property
    def bound(self) -> float:
        within = np.minimum(self._search.bounds, self._beyond)
        bounds = np.maximum(within, self._at_least)
        return -np.inf if (bounds == -np.inf).any() else float(bounds.sum() - _rounding(bounds))

    def proves(self, cost: float) -> bool:
        return bool(cost - self.bound <= self._margin(cost) < np.inf)

    def improves_on(self, cost: float) -> bool:
        return bool(self.cost < cost - (1 - _AIM) / 2 * self._margin(self.cost))

    @property
    def can_go_on(self) -> bool:
        search = self._search
        is_done = search.is_finished or search.is_stuck or self.proves(self.cost)
        return self._can_branch and not is_done

    def offer(self, point: Floats, cost: float) -> None:
        """A point that the solver found feasible."""
        parts = self._blocks.split(point)
        lows, costs = self._ranges(parts, self._owners)
        if max(lows.sum() - cost, cost - costs.sum()) > max(SHARE * abs(cost), FLOOR):
            raise Disagreement
        if self._blocks.count == 1 and not costs[0] < cost + self._margin(cost):
            costs[0] = cost  # as at a removable 0/0
        self._search.offer(parts, self._owners, costs)

    def run(self, budget: float) -> None:
        """Until the `forecast` of its work in all has reached the budget."""
        if self._can_branch:
            self._search.run(budget)
            if self._search.is_finished and self.confine():
                self._search.run(budget)

    def confine(self) -> bool:
        """Find a finite box with no better point outside it, and say whether there is one."""
        unconfined = np.flatnonzero(self._beyond == -np.inf)
        if not len(unconfined) or self._tried_at == self.cost:
            return not len(unconfined)
        margin = _AIM * self._margin(self.cost) / self._blocks.count
        cutoffs = self._search.costs - (margin if np.isfinite(margin) else 0.0)
        box, is_larger = self._box.copy(), False
        for owner in unconfined[cutoffs[unconfined] > self._at_least[unconfined]]:
            conditions = self._blocks.conditions(owner, cutoffs[owner])
            if self._blocks.count == 1:
                conditions += [(cost, -np.inf, cutoffs[0]) for cost in self._statement.reduced]
            found = finite_box(self._statement.tape, conditions, self._statement.box, self._effort)
            if found is None:
                self._tried_at = self.cost
                return False
            own = self._blocks.variables(owner)
            if (found[0] <= found[1]).all():
                is_larger |= ((found[0] < box[0]) | (found[1] > box[1]))[own].any()
                box[:, own] = found[:, own]
        if is_larger or not self._search.is_finished:
            self._box = box
            self._search.cover(box)
        self._beyond[unconfined] = cutoffs[unconfined]
        return True

    def certificate(self, cost: float, is_optimum: bool) -> Certificate:
        """For the point that is reported, which has this cost."""
        is_proof = is_optimum and self.proves(cost)
        is_beaten = not is_proof and self.cost < cost - self._margin(cost) < np.inf
        return Certificate(
            min(self.bound, cost),
            is_proof,
            "intervals",
            self.can_go_on and self.forecast > 0,
            (self.point, self.cost) if is_beaten else None,
            self._effort > 1,
        )

    def _ranges(self, parts: Floats, owners: Floats) -> Interval:
        return self._blocks.run(self._blocks.values, np.array([parts, parts]), owners)[:, 0]

    def _margin(self, cost: float) -> float:
        if not SHARE * abs(cost) < FLOOR:
            return SHARE * abs(cost)
        if self._floor_at[0] != self.cost:
            self._floor_at = self.cost, self._floor()
        return max(SHARE * abs(cost), self._floor_at[1])

    def _floor(self) -> float:
        """Lower than `FLOOR` for a formula in small units, but clear of the cost's rounding."""
        blocks, width = self._blocks, self._blocks.width
        steps = self._finest * np.hstack([np.zeros((width, 1)), np.eye(width), -np.eye(width)])
        points = (self._search.points[:, None] + steps[:, :, None]).reshape(width, -1)
        low, high = self._ranges(points, np.tile(self._owners, 1 + 2 * width))
        rises = abs(high.reshape(-1, blocks.count) - high[: blocks.count])
        rise = rises.max(initial=0.0, where=np.isfinite(rises))
        return float(np.fmin(FLOOR, max(SHARE * rise, 1e3 * (high - low)[: blocks.count].sum())))

    @cached_property
    def _finest(self) -> float:
        """The least length that the formulas' numbers suggest."""
        operations = self._statement.tape.operations
        sizes = [abs(n) for name, _, numbers in operations if name == "linear" for n in numbers]
        return float(min(1, *filter(None, sizes), 1 / max(1, *sizes, 1), 1))


def _near_part(box: Interval) -> Interval:
    low, high = box
    reach = _NEAR + np.nan_to_num(abs(box), posinf=0.0).max(axis=0)
    return np.array(
        [
            np.where(low > -np.inf, low, np.minimum(high, 0.0) - reach),
            np.where(high < np.inf, high, np.maximum(low, 0.0) + reach),
        ]
    )


def _rounding(terms: Floats) -> float:
    """Of their sum."""
    return (len(terms) - 1) * np.spacing(np.nan_to_num(abs(terms), posinf=0.0).sum())
