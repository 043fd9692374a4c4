"""Joins boxes that touch."""

import numpy as np

from ..symbolic.intervals import Interval


def merged(boxes: Interval) -> Interval:
    """Boxes that hold these and do not touch. Groups are cut at gaps until none has one left."""
    size, count = boxes.shape[1:]
    if count < 2:
        return boxes
    ranks = [np.unique(boxes[:, k], return_inverse=True)[1].reshape(2, -1) for k in range(size)]
    groups, uncut, axis = np.zeros(count, int), 0, 0
    while uncut < size:
        low, high = ranks[axis] + 2 * count * groups  # each group has a stretch of its own
        order = np.argsort(low)
        is_first = np.append(True, low[order][1:] > np.maximum.accumulate(high[order])[:-1])
        uncut = 1 if is_first.sum() > groups.max() + 1 else uncut + 1
        groups[order], axis = np.cumsum(is_first) - 1, (axis + 1) % size
    low, high = boxes[:, :, order]
    firsts = np.flatnonzero(is_first)
    return np.array([np.minimum.reduceat(low, firsts, 1), np.maximum.reduceat(high, firsts, 1)])
