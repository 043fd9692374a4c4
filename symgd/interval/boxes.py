"""Batches of finite boxes, as (2, variables, boxes)."""

import numpy as np

from ..arrays import Floats, Indices
from ..symbolic.intervals import Interval

_WIDE = 1e4  # an interval that spans this many times its distance from 0, or 1, is cut by scale


def midpoints(boxes: Interval) -> Floats:
    return np.minimum(np.maximum(0.5 * boxes[0] + 0.5 * boxes[1], boxes[0]), boxes[1])


def bisected(boxes: Interval, merits: Floats, times: int = 1) -> tuple[Interval, Indices]:
    """Each box cut across the variable of most merit, which is then halved, again and again.

    With the box that each piece came from.
    """
    parents = np.arange(boxes.shape[2])
    is_wide = (boxes[1] - boxes[0] > _WIDE).any()
    for _ in range(times):
        count = boxes.shape[2]
        across, each = merits.argmax(axis=0), np.arange(count)
        ends = boxes[:, across, each]
        cuts = _cuts(ends) if is_wide else midpoints(ends)
        boxes = np.concatenate([boxes, boxes], axis=2)
        boxes[1, across, each] = boxes[0, across, each + count] = cuts
        merits = merits.copy()
        merits[across, each] /= 2
        merits = np.concatenate([merits, merits], axis=1)
    return boxes, np.tile(parents, 2**times)


def _cuts(ends: Interval) -> Floats:
    distance = np.maximum(np.maximum(ends[0], -ends[1]), 1.0)
    by_scale = np.sinh(midpoints(np.arcsinh(ends)))
    return np.where(ends[1] - ends[0] > _WIDE * distance, by_scale, midpoints(ends))


def shortest_within(low: Floats, high: Floats) -> Floats:
    """In each interval, 0 or else a number with the fewest decimals."""
    found = middle = midpoints(np.array([low, high]))
    for decimals in range(15, -1, -1):
        short = middle.round(decimals)
        found = np.where((low <= short) & (short <= high), short, found)
    return np.where((low <= 0) & (high >= 0), 0.0, found)
