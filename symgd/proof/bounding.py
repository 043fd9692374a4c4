"""One look at a batch of boxes (Hansen and Walster, 2004).

Whatever is cut from a box or ruled out holds no global minimum, or only one that equals another
which is kept.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats, Indices, Mask
from ..interval.boxes import midpoints
from ..symbolic.intervals import EPS, TINY, Interval
from .blocks import Blocks
from .relaxation import relax

_ROUNDING = 1e3 * EPS  # a slope that varies by less is constant


@dataclass(slots=True)
class Batch:
    """The last axis runs over the boxes."""

    boxes: Interval
    owners: Indices
    bounds: Floats  # no feasible point of a box has a lower cost
    merits: Floats  # of cutting across each variable
    centres: Floats
    costs: Floats  # the most that it can be at the centre, if that is sure to be feasible

    def _parts(self) -> tuple[Floats, ...]:
        return self.boxes, self.owners, self.bounds, self.merits, self.centres, self.costs

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, chosen: Any) -> Batch:
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Batch(*(part.take(chosen, axis=-1) for part in self._parts()))

    def __add__(self, other: Batch) -> Batch:
        if not len(self):
            return other
        pairs = zip(self._parts(), other._parts(), strict=True)
        return Batch(*(np.concatenate(pair, axis=-1) for pair in pairs))


def examine(
    blocks: Blocks, boxes: Interval, owners: Indices, whole: Interval, cutoffs: Floats
) -> Batch:
    """Those boxes that may hold a cost below their block's cutoff. `whole` is the user's box."""
    found = blocks.run(blocks.slopes, boxes, owners).reshape(2, blocks.height, -1, len(owners))
    ranges, slopes = found[:, :, 0], found[:, :, 1:]
    is_kept = (ranges[0, 0] <= cutoffs[owners]) & (ranges[0, 1:] <= 0).all(axis=0)
    boxes, is_left = _downhill(blocks, boxes, owners, ranges, slopes, whole)
    kept = np.flatnonzero(is_kept & ~is_left)
    boxes, owners, found = (part.take(kept, axis=-1) for part in (boxes, owners, found))
    ranges, slopes = found[:, :, 0], found[:, :, 1:]
    if not len(owners):
        return Batch(boxes, owners, ranges[0, 0], boxes[0], boxes[0], ranges[0, 0])

    is_active = ranges[1, 1:] > 0
    is_limited = is_active.any(axis=0)
    centres = _centres(boxes, slopes[:, 0], is_limited)
    values = blocks.run(blocks.values, np.array([centres, centres]), owners)
    bounds = np.fmax(ranges[0, 0], _mean_value(boxes, centres, values[0, 0], slopes[:, 0]))
    costs = np.where((values[1, 1:] <= 0).all(axis=0), values[1, 0], np.inf)
    weights = np.concatenate([np.ones((1, len(owners))), 0 * is_active])
    if len(limited := np.flatnonzero(is_limited & (bounds <= cutoffs[owners]))):
        parts = boxes, centres, values[0], slopes, cutoffs[owners]
        relaxed = relax(*(part.take(limited, axis=-1) for part in parts))
        least, boxes[..., limited], weights[:, limited] = relaxed
        bounds[limited] = np.maximum(bounds[limited], least)
    shares = (boxes[1] - boxes[0]) / (whole[1] - whole[0] + TINY).clip(max=1e3)[:, owners]
    merits = _merits(boxes, slopes, weights, is_active, shares)
    return Batch(boxes, owners, bounds, merits, centres, costs)


def _downhill(
    blocks: Blocks,
    boxes: Interval,
    owners: Indices,
    ranges: Interval,
    slopes: Interval,
    whole: Interval,
) -> tuple[Interval, Mask]:
    """The monotonicity test: the lowest face of each box, and whether the cost falls beyond it."""
    rises = np.array([slopes[0], -slopes[1]])  # the least gain, towards the low and the high end
    may_slide, may_leave = rises[:, 0] >= 0, rises[:, 0] > 0
    if blocks.height > 1:
        most, eases = ranges[1, 1:, None], rises[:, 1:]
        is_clear = (most < 0) & np.isfinite(eases).all(axis=0) | ~blocks.holds[1:, :, owners]
        may_slide &= ((eases >= 0) | (most <= 0)).all(axis=1)
        may_leave &= ((eases > 0) | is_clear).all(axis=1)
    is_left = (may_leave & (boxes != whole[:, :, owners])).any(axis=(0, 1))
    high = np.where(may_slide[0], boxes[0], boxes[1])
    return np.array([np.where(may_slide[1], high, boxes[0]), high]), is_left


def _centres(boxes: Interval, slopes: Interval, is_limited: Mask) -> Floats:
    """Those that give the highest mean-value bound (Baumann, 1988), or else the midpoints.

    Where a slope is unbounded, 0 is the likeliest place of a cusp.
    """
    best = boxes[0] + (boxes[1] - boxes[0]) * (slopes[0] / (slopes[0] - slopes[1]))
    best = np.where(slopes[1] - slopes[0] < np.inf, best, 0.0)
    is_inside = (best > boxes[0]) & (best < boxes[1]) & ~is_limited
    return np.where(is_inside, best, midpoints(boxes))


def _mean_value(boxes: Interval, centres: Floats, values: Floats, slopes: Interval) -> Floats:
    steps = boxes - centres
    # An infinite slope times a step of 0 is NaN, which fmin passes over.
    falls = np.fmin(np.fmin(slopes[1] * steps[0], slopes[0] * steps[1]), 0.0).sum(axis=0)
    return values + falls - (len(centres) + 4) * EPS * (abs(values) - falls) - TINY


def _merits(
    boxes: Interval, slopes: Interval, weights: Floats, is_active: Mask, shares: Floats
) -> Floats:
    """Each variable's part in how far the rows are from their planes."""
    spreads = slopes[1] - slopes[0]
    errors = spreads * (spreads >= _ROUNDING * abs(slopes[0])) * (boxes[1] - boxes[0])
    is_unknown = ~(errors < 1e200)
    if is_unknown.any():
        errors = np.where(is_unknown, 1e200 * shares, errors)
    if len(weights) == 1:
        return _normalised(errors[0]) + _ROUNDING * shares
    parts = _normalised(errors[1:].swapaxes(0, 1)) * is_active
    merits = _normalised((weights[:, None] * errors).sum(axis=0)) + 0.2 * parts.sum(axis=1)
    return _normalised(merits) + 0.1 * _normalised(shares)


def _normalised(merits: Floats) -> Floats:
    return merits / (merits.sum(axis=0) + TINY)
