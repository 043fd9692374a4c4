"""Interval branch and bound, on thousands of boxes at a time."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.linalg import norm

from ..arrays import Floats, Indices, Mask
from ..interval.boxes import bisected, midpoints
from ..symbolic.intervals import Interval
from .blocks import Blocks
from .bounding import Batch, examine

# Work is counted in operations on one box, and never in seconds, so that results repeat.
_CALL = 450  # what one of NumPy's calls on a few boxes is worth
_CALLS_OF_A_PASS = 25  # beside those of the formulas
_MOST_CUT = 4096  # boxes in one pass, the lowest first
_MOST_CUTS = 10  # of one box in one pass
_SIDES = 4  # that count in a forecast, as most pieces are closed before more are cut
_MOST_RIVALS = 8
_ROUGHLY = 1e4  # margins, by which the centre of a closed box may miss the least cost in it
_APART = 0.01  # of the whole box, or of ten times the best point's distance from the centre
_PATIENCE = 10  # passes with no finite bound, after which the cost is taken to have none


class BranchAndBound:
    """The least cost in a finite box. It can be stopped, told of a feasible point, and go on."""

    def __init__(
        self, blocks: Blocks, whole: Interval, tolerance: Callable[[float], float]
    ) -> None:
        self.blocks, self._tolerance = blocks, tolerance
        self.costs = np.full(blocks.count, np.inf)  # of the best point known for each block
        self.points = np.zeros((blocks.width, blocks.count))
        self.work = 0
        self.cover(whole)

    @cached_property
    def _per_pass(self) -> int:
        blocks = self.blocks
        own = _CALLS_OF_A_PASS * min(blocks.height, 3)
        return _CALL * (own + blocks.slopes.calls + blocks.values.calls)

    @cached_property
    def _per_box(self) -> int:
        blocks = self.blocks
        return blocks.slopes.length // blocks.count + 2 * blocks.width * blocks.height

    def cover(self, whole: Interval) -> None:
        """Start anew on this box, with the best points kept."""
        self._whole = whole = self.blocks.split(whole)
        owners, unknown = np.arange(self.blocks.count), np.full(self.blocks.count, np.inf)
        merits = (whole[1] > whole[0]).astype(float)
        self._open = Batch(whole, owners, -unknown, merits, midpoints(whole), unknown)
        self._closed: list[Batch] = []
        self._least_closed, self._unbounded_passes = unknown.copy(), 0
        self.is_stuck = False

    @property
    def is_finished(self) -> bool:
        return not len(self._open)

    @property
    def forecast(self) -> int:
        """The work so far, and that of halving every side of the open boxes once more."""
        pieces = 2 ** min(self.blocks.width, _SIDES)
        return self.work and self.work + pieces * len(self._open) * self._per_box

    @property
    def bounds(self) -> Floats:
        """For each block."""
        least = np.minimum(self._least_closed, self.costs)
        np.minimum.at(least, self._open.owners, self._open.bounds)
        return least

    @property
    def lowest(self) -> Floats:
        """For each block, the centre of its lowest open box, or else its best point."""
        points = self.points.copy()
        firsts = _firsts(self._open.owners, self._open.bounds)
        points[:, self._open.owners[firsts]] = self._open.centres[:, firsts]
        return points

    def offer(self, points: Floats, owners: Indices, costs: Floats) -> None:
        """Feasible points of blocks."""
        better = np.flatnonzero(costs < self.costs[owners])
        if len(better):
            better = better[_firsts(owners[better], costs[better])]
            self.costs[owners[better]] = costs[better]
            self.points[:, owners[better]] = points[:, better]

    def run(self, budget: float) -> None:
        """Until it is finished or stuck, or its `forecast` has reached the budget."""
        if self.work and not self.is_finished:  # it may have been offered a better point
            self._close(self._open)
        while len(self._open) and not self.is_stuck and self.forecast < budget:
            if len(batch := self._open) > _MOST_CUT:
                order = (batch.bounds - self.bounds[batch.owners]).argpartition(_MOST_CUT)
                self._close(batch[order[_MOST_CUT:]] + self._examined(batch[order[:_MOST_CUT]]))
            else:
                self._close(self._examined(batch))
            if self.is_finished and (self._least_closed < self.costs - self._margin).any():
                # The margin has shrunk with the cost of another block.
                closed, self._closed = sum(self._closed, self._open), []
                self._least_closed[:] = np.inf
                self._close(closed)

    def _examined(self, cut: Batch) -> Batch:
        # A few boxes are cut finely, until they take as long as the calls on them.
        times = int(np.log2(2 + self._per_pass / (self._per_box * len(cut))))
        boxes, parents = bisected(cut.boxes, cut.merits, min(times, _MOST_CUTS))
        cutoffs = self.costs + self._margin
        found = examine(self.blocks, boxes, cut.owners[parents], self._whole, cutoffs)
        self.work += self._per_pass + self._per_box * len(parents)
        self.offer(found.centres, found.owners, found.costs)
        return found

    @property
    def _margin(self) -> float:
        cost = self.costs.sum()
        return self._tolerance(cost) / self.blocks.count if np.isfinite(cost) else 0.0

    def _close(self, batch: Batch) -> None:
        """Set aside the boxes that cannot gain more than the tolerance."""
        costs, margin = self.costs[batch.owners], self._margin
        is_open = batch.bounds < costs - margin
        if len(closed := batch[~is_open & (batch.bounds < costs + margin)]):
            self._closed.append(closed)
            np.minimum.at(self._least_closed, closed.owners, closed.bounds)
        self._open = batch[is_open]  # last, so that the bounds hold if Ctrl-C comes between
        boxes = self._open.boxes
        self._unbounded_passes += self._open.bounds.min(initial=0.0) == -np.inf
        is_point = (boxes[1] - boxes[0] <= 4 * np.spacing(abs(boxes[0]))).all(axis=0)
        self.is_stuck = self._unbounded_passes > _PATIENCE or bool(is_point.any())

    @property
    def widths(self) -> Floats:
        return self._whole[1] - self._whole[0]

    def _contenders(self) -> Batch:
        """The boxes that may hold a point as good as the best."""
        found = sum(self._closed, self._open)
        return found[found.bounds <= self.costs[found.owners]]

    def isolates(self, points: Floats, radii: Floats) -> bool:
        """Whether a few more passes show that every best point lies this near to these."""
        found = self._contenders()
        for _ in range(_PATIENCE):
            is_far = abs(found.boxes - points[:, found.owners]) > radii[:, found.owners]
            found = found[is_far.any(axis=(0, 1))]
            if not 0 < len(found) <= _MOST_CUT:
                break
            found = self._examined(found)
            found = found[found.bounds <= self.costs[found.owners]]
        return not len(found)

    def _are_rough(self, batch: Batch) -> Mask:
        """Whether the cost at each centre is too high to say what the box holds."""
        gaps = batch.costs - self.costs[batch.owners]
        return (gaps > _ROUGHLY * self._margin) & (gaps < np.inf)

    def _nearer(self, centre: Floats, reach: Floats, apart: Floats) -> Batch:
        """The contenders within reach of the centre, cut until their centres speak for them.

        A sum of squares is proven by its first zero, while others still lie in large boxes.
        """
        found = self._contenders()
        for _ in range(_PATIENCE):
            own, best = centre[:, found.owners], self.points[:, found.owners]
            is_near = norm(own.clip(*found.boxes) - own, axis=0) <= reach[found.owners]
            is_other = (abs(found.boxes - best) > apart[:, found.owners]).any(axis=(0, 1))
            found = found[is_near & is_other & (found.bounds <= self.costs[found.owners])]
            if not 0 < (is_rough := self._are_rough(found)).sum() <= _MOST_CUT:
                break
            found = found[~is_rough] + self._examined(found[is_rough])
        return found[~self._are_rough(found)]

    def _is_best(self, points: Floats) -> bool:
        blocks = self.blocks
        lows = blocks.run(blocks.values, np.array([points, points]), np.arange(blocks.count))[0]
        return bool((lows[0] <= self.costs).all() and (lows[1:] <= 0).all())

    def rivals(self, centre: Floats) -> list[Floats]:
        """Points far apart that may be as good as the best, the nearest to the centre first."""
        reach = (1 + _APART) * norm(self.points - centre, axis=0)
        apart = _APART * np.minimum(self.widths, 10 * reach)
        if (abs(self.points - centre) <= _APART**2 * self.widths).all() and self._is_best(centre):
            return [self.points]
        closed = self._nearer(centre, reach, apart)
        found = [self.points]
        for _ in range(_MOST_RIVALS):
            gaps = abs(closed.centres - found[-1][:, closed.owners]) - apart[:, closed.owners]
            closed = closed[(gaps > closed.boxes[1] - closed.boxes[0]).any(axis=0)]
            if not len(closed):
                break
            distances = ((closed.centres - centre[:, closed.owners]) ** 2).sum(axis=0)
            firsts = _firsts(closed.owners, distances)
            found.append(self.points.copy())
            found[-1][:, closed.owners[firsts]] = closed.centres[:, firsts]
        return found


def _firsts(owners: Indices, keys: Floats) -> Indices:
    """For each owner, the place of its least key."""
    order = np.lexsort([keys, owners])
    return order[np.diff(owners[order], prepend=-1) > 0]
