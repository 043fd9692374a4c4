"""Batches of finite boxes, as (2, variables, boxes)."""

from functools import cache

import numpy as np

from ..arrays import Floats, Indices
from ..symbolic.intervals import Interval, clipped

_WIDE = 1e4  # an interval that spans this many times its distance from 0, or 1, is cut by scale


def midpoints(boxes: Interval) -> Floats:
    return clipped(0.5 * boxes[0] + 0.5 * boxes[1], *boxes)


def bisected(boxes: Interval, merits: Floats, times: int = 1) -> tuple[Interval, Indices]:
    """Each box cut across the variable of most merit, which is then halved, again and again.

    With the box that each piece came from.
    """
    count = boxes.shape[2]
    # Each cut adds its share of a side to the low end of the upper piece.
    halves = 0.5 ** np.arange(1, times + 1)
    gains = (merits.T[:, :, None] * halves).reshape(count, -1)
    across, depths = np.divmod((-gains).argsort(axis=1, kind="stable")[:, :times].T, times)
    shares = (across == np.arange(len(merits))[:, None, None]) * halves[depths]
    low, sizes = _uppers(times) @ shares, 1 - shares.sum(axis=1)
    ends = _along(boxes[:, :, None], np.array([low, low + sizes[:, None]]))
    return ends.reshape(2, len(merits), -1), np.tile(np.arange(count), 2**times)


@cache
def _uppers(times: int) -> Floats:
    """For each piece, whether it lies above each cut."""
    return (np.arange(2**times)[:, None] >> np.arange(times) & 1).astype(float)


def _along(boxes: Interval, shares: Floats) -> Floats:
    """Equal shares give equal points, and 0 and 1 give the ends, so that pieces leave no gap."""
    low, high = boxes
    points = low * (1 - shares) + high * shares
    is_wide = high - low > _WIDE * np.maximum(np.maximum(low, -high), 1.0)
    if is_wide.any():
        by_scale = np.sinh(np.arcsinh(low) * (1 - shares) + np.arcsinh(high) * shares)
        points = np.where(is_wide & (shares % 1 > 0), by_scale, points)
    points = clipped(points, low, high)
    return np.array([np.minimum(*points), np.maximum(*points)])  # rounding may have swapped them


def shortest_within(low: Floats, high: Floats) -> Floats:
    """In each interval, 0 or else a number with the fewest decimals."""
    found = middle = midpoints(np.array([low, high]))
    for decimals in range(15, -1, -1):
        short = middle.round(decimals)
        found = np.where((low <= short) & (short <= high), short, found)
    return np.where((low <= 0) & (high >= 0), 0.0, found)
