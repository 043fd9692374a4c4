"""Branch and prune: drops the parts of a box that hold no root, and narrows the others."""

import numpy as np

from ..arrays import Floats, Mask
from ..symbolic.intervals import Interval, clipped, magnitude
from .newton import System, hansen_sengupta, is_empty, may_vanish, middle

SMALLEST, LARGEST = 1e-40, 1e40  # the sizes of numbers between which boxes are cut
_DIGITS = 1e-14  # nor is a side cut that is this narrow beside its ends
_LINEAR = 1e-8  # a box that Newton's step should contract this much is stopped only by rounding
_FEWEST, _MOST = 128, 2048  # boxes in a round. Fewer would take no less time.
_TEST = 20  # a box that may hold a root costs as much as this many others
_WORK = 8_000_000  # operations on intervals
_RESERVES = (0, 0, 1, 3, 5)  # times that, for 1 to 5 or more unknowns, if what is left is finite


def isolate(system: System, boxes: Interval) -> tuple[Interval, Interval]:
    """Boxes that hold every root: those as narrow as rounding allows, and those not reached."""
    waiting, urgency, narrow = boxes, _urgency(boxes), [boxes[:, :, :0]]
    budget = _WORK // system.work
    reserve = budget * _RESERVES[: system.size][-1]
    while urgency.size and budget > 0:
        order = np.argsort(-urgency, kind="stable")
        taken, left = np.split(order, [min(_MOST, budget)])
        done, shrinking, parts = _round(system, waiting[:, :, taken])
        budget -= _FEWEST + taken.size + _TEST * np.count_nonzero(_is_small(done))
        narrow.append(done)
        waiting = np.concatenate([waiting[:, :, left], shrinking, parts], axis=2)
        first = np.full(shrinking.shape[2], np.inf)
        urgency = np.concatenate([urgency[left], first, _urgency(parts)])
        if budget <= 0 and np.isfinite(waiting).all():
            budget, reserve = budget + reserve, 0
    return np.concatenate(narrow, axis=2), waiting


def _is_small(boxes: Interval) -> Mask:
    return (boxes[1] - boxes[0] < 1e4 * _finest(boxes)).all(axis=0)


def _urgency(boxes: Interval) -> Floats:
    """Large ones first, so that no curve of roots takes all the work, and far ones last."""
    distance = 1 + magnitude(boxes)[0].max(axis=0)
    widths = np.minimum(boxes[1] - boxes[0], distance) + SMALLEST
    return np.log(widths / distance**2).mean(axis=0)


def _round(system: System, boxes: Interval) -> tuple[Interval, Interval, Interval]:
    """What is left of them: at rounding's limit, shrinking fast, and cut into parts."""
    ranges = system.values(boxes)
    is_kept = may_vanish(ranges) & (system.margin(boxes)[1] >= 0)
    boxes, ranges = boxes[:, :, is_kept], ranges[:, :, is_kept]
    if not is_kept.any():
        return boxes, boxes, boxes
    slopes, values = system.slopes(boxes), system.at(middle(boxes))
    by_axes = system.along_axes(boxes, slopes)
    found, _, contraction = hansen_sengupta(boxes, slopes, values)
    found = np.array([np.maximum(found[0], by_axes[0]), np.minimum(found[1], by_axes[1])])
    is_left = ~is_empty(found)
    is_done = _is_lost_in_rounding(boxes, ranges, slopes, values) | ~_can_cut(boxes).any(axis=0)
    before, widths = boxes[1] - boxes[0], found[1] - found[0]
    is_shrinking = ~is_done & ((widths < before / 4) | ~_can_cut(found)).all(axis=0)
    is_done |= ~is_shrinking & (contraction < _LINEAR)
    is_cut = is_left & ~is_done & ~is_shrinking
    parts = _parts(found[:, :, is_cut], _scores(found[:, :, is_cut], slopes[..., is_cut]))
    return found[:, :, is_left & is_done], found[:, :, is_left & is_shrinking], parts


def _is_lost_in_rounding(
    boxes: Interval, ranges: Interval, slopes: Interval, values: Interval
) -> Mask:
    """Where no equation strays from 0 by much more than its error at the middle."""
    steepness = abs(slopes).max(axis=0)
    change = np.fmin((steepness * (boxes[1] - boxes[0])).sum(axis=1), ranges[1] - ranges[0])
    noise = values[1] - values[0] + (steepness * _finest(boxes)).sum(axis=1)
    return (np.isfinite(noise) & (np.maximum(change, magnitude(values)[0]) <= 4 * noise)).all(
        axis=0
    )


def _can_cut(boxes: Interval) -> Mask:
    return (boxes[1] - boxes[0] > _finest(boxes)) & (boxes[0] < LARGEST) & (boxes[1] > -LARGEST)


def _finest(boxes: Interval) -> Floats:
    return np.maximum(_DIGITS * magnitude(boxes)[0], SMALLEST)


def _scores(boxes: Interval, slopes: Interval) -> Floats:
    """For each unknown, its shares in the changes of the equations (Araya and others, 2013).

    Where those are unbounded, its width on a scale that brings infinity near.
    """
    smear = np.minimum(abs(slopes).max(axis=0), 1e150) * np.minimum(boxes[1] - boxes[0], 1e150)
    shares = np.nan_to_num(smear / smear.sum(axis=1, keepdims=True)).sum(axis=0)
    ends = np.atan(np.asinh(boxes) / 4)
    is_vague = smear.max(axis=(0, 1), initial=0.0) >= 1e100
    return np.where(is_vague, ends[1] - ends[0], shares) + 1e-20


def _parts(boxes: Interval, scores: Floats) -> Interval:
    """Each is cut in two, and again while they are few."""
    while True:
        can_cut = _can_cut(boxes)
        each = np.flatnonzero(can_cut.any(axis=0))
        axis = (scores * can_cut).argmax(axis=0)[each]
        scores[axis, each] /= 2
        upper, cuts = boxes[:, :, each], _cuts(boxes[:, axis, each])
        upper[0, axis, np.arange(each.size)] = boxes[1, axis, each] = cuts
        boxes = np.concatenate([boxes, upper], axis=2)
        scores = np.concatenate([scores, scores[:, each]], axis=1)
        if not each.size or 2 * boxes.shape[2] > _FEWEST:
            return boxes


def _cuts(sides: Interval) -> Floats:
    """At round numbers, where poles and edges mostly are, and by size where sizes differ much."""
    least, most = magnitude(sides)
    most = np.where(np.isinf(most), 16 * np.maximum(least, 1.0) ** 3, most)
    floor = np.maximum(least, np.minimum(1.0, most * np.minimum(most, 1 / 16) ** 0.5))
    is_wide = most > 8 * floor
    unit = 2.0 ** np.floor(np.log2((most - least) / 2))
    halfway = np.round((least + most) / (2 * unit)) * unit
    size = np.where(is_wide, 2.0 ** np.round((np.log2(floor) + np.log2(most)) / 2), halfway)
    cuts = np.where(sides[1] > 0, size, -size) * ((sides[0] >= 0) | (sides[1] <= 0))
    return clipped(cuts, *sides)
