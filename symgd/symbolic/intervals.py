"""Interval arithmetic on arrays (Moore, Kearfott and Cloud, 2009).

An interval is an array whose first axis holds the lower and the upper end. No end is NaN, and
only a lower end is -inf or an upper end +inf. Every result is rounded outwards, but an exact zero
stays one, as signs decide much. Callers silence NumPy's warnings.
"""

import sys
from fractions import Fraction

import numpy as np

from ..arrays import Floats, Mask

type Interval = Floats

EPS = sys.float_info.epsilon
LIBRARY_ERROR = 16 * EPS  # NumPy's vectorised functions are off by at most 4 in the last place
TINY = 1e-300  # stands for what underflows
HUGE = 1e300  # the inner end of what overflows, low enough for many to be added


def outwards(low: Floats, high: Floats, *, error: float = EPS) -> Interval:
    """From ends that are right to this relative error."""
    ends = np.empty((2, *np.shape(low)))
    np.minimum(low, HUGE, out=ends[0, ...])
    np.maximum(high, -HUGE, out=ends[1, ...])
    slack = abs(ends)
    slack *= error
    ends[0] -= slack[0]
    ends[1] += slack[1]
    return ends


def from_library(low: Floats, high: Floats, error: float = LIBRARY_ERROR) -> Interval:
    """From the values of a function, which have no relative accuracy once they are subnormal."""
    ends = outwards(low, high, error=error)
    slack = np.minimum(abs(ends), TINY)
    ends[0] -= slack[0]
    ends[1] += slack[1]
    return ends


def clipped(u: Interval, low: float | Floats, high: float | Floats) -> Interval:
    return np.minimum(np.maximum(u, low), high)


def hull(u: Interval, v: Interval) -> Interval:
    return np.array([np.minimum(u[0], v[0]), np.maximum(u[1], v[1])])


def negative(u: Interval) -> Interval:
    return -u[::-1]


def entire_where(unknown: Mask, known: Interval) -> Interval:
    if np.count_nonzero(unknown):
        known[0][unknown], known[1][unknown] = -np.inf, np.inf
    return known


def holds(u: Interval, value: float | Floats) -> Mask:
    return (u[0] <= value) & (u[1] >= value)


def holds_whole(u: Interval) -> Mask:
    return np.floor(u[1]) >= u[0]


def magnitude(u: Interval) -> Interval:
    least = np.maximum(np.maximum(u[0], -u[1]), 0.0) + 0.0  # no -0, whose reciprocal is -inf
    return np.array([least, np.maximum(*abs(u))])


@np.errstate(under="raise", invalid="raise")
def _plain_products(a: Floats, b: Floats) -> Floats:
    return a * b


def products(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Each product rounded down and up, but for its relative error. 0 times infinity is 0."""
    try:
        found = _plain_products(a, b)
    except FloatingPointError:
        is_zero = (a == 0) | (b == 0)
        found = np.where(is_zero, 0.0, a * b)
        is_lost, is_negative = (abs(found) < TINY) & ~is_zero, np.signbit(found)
        down = np.where(is_lost, -TINY * is_negative, found)
        return down, np.where(is_lost, TINY * ~is_negative, found)
    return found, found


def add(u: Interval, v: Interval) -> Interval:
    return outwards(u[0] + v[0], u[1] + v[1])


def total(terms: Interval) -> Interval:
    """Along the second axis, of terms that were rounded up to twice (Higham, 2002, section 4.2)."""
    sizes = abs(terms).sum(axis=1)
    if not sizes.max(initial=0.0) < HUGE:
        terms = np.array([np.minimum(terms[0], HUGE), np.maximum(terms[1], -HUGE)])
        sizes = abs(terms).sum(axis=1)
    ends = terms.sum(axis=1)
    sizes *= (terms.shape[1] + 2) * EPS
    ends[0] -= sizes[0]
    ends[1] += sizes[1]
    return ends


def multiply(u: Interval, v: Interval) -> Interval:
    down, up = products(u[:, None], v)
    low, high = np.minimum(down[0], down[1]), np.maximum(up[0], up[1])
    return outwards(np.minimum(low[0], low[1]), np.maximum(high[0], high[1]))


def reciprocal(u: Interval) -> Interval:
    low, high = -1 / (0.0 - u[1]), 1 / (u[0] + 0.0)  # an end at 0 is approached from within
    return entire_where((u[0] < 0) & (u[1] > 0) | (low > high) | _is_zero(u), _inverted(low, high))


def _inverted(low: Floats, high: Floats) -> Interval:
    return outwards(low, high, error=8 * EPS)  # the reciprocal of the largest floats is subnormal


def _is_zero(u: Interval) -> Mask:
    return (u[0] == 0) & (u[1] == 0)


def power(u: Interval, exponent: Fraction | int) -> Interval:
    """A fractional power takes the part of its base that is not negative."""
    if exponent < 0:
        return reciprocal(power(u, -exponent))
    if exponent.denominator == 1:
        return _whole_power(u if exponent % 2 else magnitude(u), int(exponent))
    base = np.maximum(u, 0.0)
    if exponent.denominator == 2 and exponent.numerator == 1:
        return outwards(*np.sqrt(base))
    return _rising_power(base, exponent)


def _rising_power(base: Interval, exponent: Fraction | int) -> Interval:
    ends = np.copysign(abs(base) ** float(min(max(exponent, TINY), HUGE)), base)
    # The rounding of the exponent counts as often as the logarithm of the result is large.
    return _above_underflow(outwards(*ends, error=1000 * EPS), base)


def _whole_power(base: Interval, exponent: int) -> Interval:
    """Of a base on which the power increases. Squaring is many times quicker than NumPy's power."""
    if exponent > 1000:
        return _rising_power(base, exponent)
    try:
        return outwards(*_plain_power(base, exponent), error=exponent * EPS)
    except FloatingPointError:
        return _rising_power(base, exponent)


@np.errstate(under="raise")
def _plain_power(base: Floats, exponent: int) -> Floats:
    found = base
    for bit in f"{exponent:b}"[1:]:
        found = found * found * base if bit == "1" else found * found
    return found


def _above_underflow(ends: Interval, base: Interval) -> Interval:
    is_lost = (abs(ends) < TINY) & (base != 0)
    if np.count_nonzero(is_lost):
        ends[0] = np.where(is_lost[0], -TINY * (base[0] < 0), ends[0])
        ends[1] = np.where(is_lost[1], TINY * (base[1] > 0), ends[1])
    return ends
