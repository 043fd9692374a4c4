"""Close in on many changes of sign at once."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats, Indices

type Gap = Callable[[Floats, Indices], Floats]  # for some of the cases: the value, and its slope

_STEPS = (
    160  # every other step at least halves the floats between the ends, of which there are 2^64
)
_SETTLED = 1e-15


def _rank(x: Floats) -> Indices:
    """Floats as the whole numbers that count them in order, and the same function takes them back."""
    bits = x.view(np.int64)
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))


def midway(a: Floats, b: Floats) -> Floats:
    """With as many floats on either side, so that halving takes as long at any scale."""
    first, second = _rank(a), _rank(b)
    return _rank((first >> 1) + (second >> 1) + (first & second & 1)).view(float)


def close_in(gap: Gap, negative: Floats, positive: Floats, start: Floats) -> Floats:
    """Where the sign changes between two points, by Newton's method with bisection as a guard.

    That may be a pole or a jump, or the edge of a hole in the domain.
    """
    found, cases = start.copy(), np.arange(len(start))
    x, last, before_last = start, *np.full((2, len(start)), np.inf)
    for count in range(_STEPS):
        if not len(cases):
            break
        value, slope = gap(x, cases)
        negative, positive = np.where(value < 0, x, negative), np.where(value < 0, positive, x)
        step = np.where(value == 0, 0.0, -value / slope)
        newton = x + step
        is_settled = (abs(step) <= _SETTLED * abs(x)) & (np.isfinite(slope) | (value == 0))
        is_inside = (newton > np.minimum(negative, positive)) & (
            newton < np.maximum(negative, positive)
        )
        is_quick = is_settled | (is_inside & (abs(step) < before_last / 4))
        middle = midway(negative, positive) if count % 3 else negative / 2 + positive / 2
        new = np.where(is_quick, newton, middle)
        found[cases] = new
        going = ~is_settled & (np.nextafter(negative, positive) != positive)
        state = (cases, new, negative, positive, abs(new - x), last)
        cases, x, negative, positive, last, before_last = (each[going] for each in state)
    return found
