"""Close in on many changes of sign at once."""

import sys
from dataclasses import dataclass, replace

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices, Mask
from ..symbolic.calculus import differentiate, rounding
from ..symbolic.predictor import Compiler, Evaluate
from ..symbolic.rewrites import guarded, stabilised
from .closures import UNKNOWN, slots, stacked

_STEPS = 60  # there are 2^64 floats, and a slow step leaves at most an eighth of them
_FEW = 128  # cases, for which more points take next to no longer
_PLAIN_STEPS = 12
_SETTLED = 1e-14  # of a step, as a share of the point
_EPS = sys.float_info.epsilon


@dataclass(frozen=True)
class Gap:
    """A formula that is to be 0, in the unknown and in slots that differ from case to case."""

    with_slope: Evaluate
    with_error: Evaluate  # also its rounding error, over the machine's precision
    given: Floats  # as (slots, cases)

    @classmethod
    def of(cls, expr: Expr, count: int, compile_: Compiler) -> Gap:
        """With no cases yet."""
        exprs = [expr := stabilised(expr), differentiate(expr, UNKNOWN), rounding(expr)]
        with_slope, with_error = (
            compile_(guarded(exprs[:k]), [UNKNOWN, *slots(count)], [UNKNOWN]) for k in (2, 3)
        )
        return cls(with_slope, with_error, np.empty((count, 0)))

    def on(self, given: Floats) -> Gap:
        return replace(self, given=given)

    def taking(self, cases: Indices | Mask) -> Gap:
        return self.on(self.given[:, cases])

    def __call__(self, x: Floats) -> Floats:
        """The value, slope and error at one point for each case."""
        return stacked(self.with_error(x, *self.given), x.shape)

    def along(self, grid: Floats) -> Floats:
        """The value and slope at a row of points for each case."""
        return stacked(self.with_slope(grid, *self.given[..., None]), grid.shape)


def _flipped(bits: Indices) -> Indices:
    """From the bits of floats to whole numbers that count them in order, and back."""
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))


def between(a: Floats, b: Floats, halvings: int) -> Floats:
    """Points from a to b with equally many floats between them, which suits any scale."""
    first, last = (_flipped(end.view(np.int64))[:, None] for end in (a, b))
    count, rest = 2**halvings, 2**halvings - 1
    k = np.arange(count + 1)
    whole = (first >> halvings) * (count - k) + (last >> halvings) * k
    return _flipped(whole + ((first & rest) * (count - k) + (last & rest) * k) // count).view(float)


def only_root(gap: Gap, start: Floats, least_slope: Floats) -> Floats:
    """Of a gap that rises at least so steeply, which bounds how far the root is from any point."""
    found = _by_newton(gap, start)
    if (rest := np.isnan(found)).any():
        gap, near = gap.taking(rest), start[rest]
        far = near - 2 * gap(near)[0] / least_slope[rest]
        far = np.where(np.isfinite(far), far, near)
        found[rest] = close_in(gap, np.fmin(near, far), np.fmax(near, far), near)
    return found


def _by_newton(gap: Gap, x: Floats) -> Floats:
    """A root, if plain Newton steps soon settle on one. Otherwise NaN."""
    found, cases = np.full(len(x), np.nan), np.arange(len(x))
    for left in reversed(range(_PLAIN_STEPS)):
        value, slope = gap.with_slope(x, *gap.given)
        step = value / slope
        x = x - step
        is_settled = abs(step) <= _SETTLED * abs(x)
        if 4 * np.count_nonzero(is_settled) >= len(x) or not left:
            found[cases[is_settled]] = np.where(np.isfinite(slope), x, np.nan)[is_settled]
            cases, x, gap = cases[~is_settled], x[~is_settled], gap.taking(~is_settled)
            if not len(cases):
                break
    return found


def close_in(gap: Gap, negative: Floats, positive: Floats, start: Floats) -> Floats:
    """A root between each two points, by Newton's method with multisection as a guard.

    It is NaN if the sign changes at a pole, at a jump, or across a hole in the domain.
    """
    found, cases = np.full(len(start), np.nan), np.arange(len(start))
    direction, x = np.sign(positive - negative), start
    last = before_last = np.full(len(start), np.inf)
    for _ in range(_STEPS):
        if not len(cases):
            break
        value, slope, error = gap(x)
        is_low = value < 0
        negative, positive = np.where(is_low, x, negative), np.where(is_low, positive, x)
        step = value / slope
        new, stride = x - step, abs(step)
        is_inside = np.sign(new - negative) * np.sign(positive - new) > 0
        is_done = (abs(value) <= _EPS * error) & (error < np.inf) | (value == 0)
        is_done |= (stride <= _EPS * abs(x)) & np.isfinite(slope)
        is_root = is_done & ((slope * direction >= 0) | (value == 0))
        found[cases[is_root]] = np.where(is_inside, new, x)[is_root]
        is_slow = ~(is_done | (is_inside & (stride < before_last / 4)))
        if is_slow.any():
            low, high = _narrowed(gap.taking(is_slow), negative[is_slow], positive[is_slow])
            negative[is_slow], positive[is_slow], new[is_slow] = low, high, low / 2 + high / 2
            is_spent = np.flatnonzero(is_slow)[
                (np.nextafter(low, high) == high) & (new == x)[is_slow]
            ]
            if len(is_spent):
                ends = negative[is_spent], positive[is_spent]
                found[cases[is_spent]] = _at_edge(gap.taking(is_spent), *ends, direction[is_spent])
                is_done[is_spent] = True
        x, last, before_last = new, abs(new - x), last
        if is_done.any():
            gap = gap.taking(~is_done)
            state = (cases, x, negative, positive, direction, last, before_last)
            cases, x, negative, positive, direction, last, before_last = (
                s[~is_done] for s in state
            )
    return found


def _narrowed(gap: Gap, negative: Floats, positive: Floats) -> tuple[Floats, Floats]:
    grid = between(negative, positive, 6 if len(negative) < _FEW else 3)
    is_low = gap.along(grid)[0] < 0
    is_low[:, 0], is_low[:, -1] = True, False
    each, first = np.arange(len(grid)), is_low.argmin(axis=1)
    return grid[each, first - 1], grid[each, first]


def _at_edge(gap: Gap, negative: Floats, positive: Floats, direction: Floats) -> Floats:
    """Of two neighbouring floats, one from which the gap runs through 0 to infinity at the other.

    So it is with the root of log(1 - x) + 100, which no float comes near enough.
    """
    (below, rise_below, _), (above, rise_above, _) = gap(negative), gap(positive)
    from_below = np.isinf(above) & np.isfinite(below) & (rise_below * direction > 0)
    from_above = np.isinf(below) & np.isfinite(above) & (rise_above * direction > 0)
    return np.where(from_below, negative, np.where(from_above, positive, np.nan))
