"""Bounds under constraints, from a plane beneath each row."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..symbolic.intervals import EPS, TINY, Interval, outwards
from .simplex import multipliers


class Relaxed(NamedTuple):
    bounds: Floats  # infinite where a box has no feasible point
    boxes: Interval  # without parts that are infeasible or above the cutoff
    multipliers: Floats  # as (rows, boxes)


def relax(
    boxes: Interval, centres: Floats, values: Floats, slopes: Interval, cutoffs: Floats
) -> Relaxed:
    """`values` are the least that the rows can be at the centres, as (rows, boxes)."""
    radii = np.maximum(boxes[1] - centres, centres - boxes[0]) * (1 + 4 * EPS)
    steps = np.where(radii > 0, slopes * radii, 0.0)
    # A row is at least its offset plus its tilts times numbers in -1..1.
    tilts, spreads = (steps[1] + steps[0]) / 2, (steps[1] - steps[0]).sum(axis=1) / 2
    error = 4 * EPS * (sum(tilts.shape[:2]) + 4)
    sizes = abs(values) + spreads + abs(tilts).sum(axis=1)
    is_known = np.isfinite(sizes)
    offsets = np.where(is_known, values - spreads - error * sizes - TINY, -1.0)
    tilts, sizes = np.where(is_known[:, None], tilts, 0.0), np.where(is_known, sizes, 1.0)

    weights = multipliers(tilts.transpose(2, 0, 1), offsets.T).T
    weights[0] *= is_known[0]
    tilt = (weights[:, None] * tilts).sum(axis=0)
    offset = (weights * (offsets - error * sizes)).sum(axis=0) - TINY
    least, has_cost = offset - abs(tilt).sum(axis=0), weights[0] > 0
    least = np.where(np.isfinite(least), least, -np.inf)
    bounds = np.where(has_cost, least, np.where(least > 0, np.inf, -np.inf))

    # From its best corner, a plane may rise by no more than its slack.
    slacks = abs(tilts).sum(axis=1) - offsets
    slacks[0], tilts[0] = np.where(has_cost, cutoffs, 0.0) - least, tilt
    reach = np.where(tilts != 0, slacks[:, None] / abs(tilts), np.inf) * (1 + error) + error - 1
    up, down = (np.where(side, reach, 2.0).min(axis=0) for side in (tilts > 0, tilts < 0))
    narrowed = outwards(centres - down * radii, centres + up * radii)
    narrowed = np.array([np.fmax(narrowed[0], boxes[0]), np.fmin(narrowed[1], boxes[1])])
    bounds[(narrowed[0] > narrowed[1]).any(axis=0)] = np.inf
    return Relaxed(bounds, narrowed, weights)
