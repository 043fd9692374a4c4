"""Interval arithmetic on pairs of floats, which for a single box is ten times quicker than NumPy.

It keeps the conventions of `symbolic.intervals`.
"""

import math
from functools import lru_cache
from math import inf
from typing import Any

import numpy as np

from ..symbolic.intervals import EPS, HUGE, LIBRARY_ERROR, TINY
from . import program
from .operations import enclosure_of
from .tape import Ratio

type Span = tuple[float, float]

LINE = (-inf, inf)
_POWER_ERROR = 1000 * EPS  # the exponent's rounding, times the logarithm of the result


def down(x: float) -> float:
    """Below the true value of a sum, or of any result that has not underflowed."""
    return x - abs(x) * LIBRARY_ERROR if x < HUGE else HUGE


def up(x: float) -> float:
    return x + abs(x) * LIBRARY_ERROR if x > -HUGE else -HUGE


def times_down(a: float, b: float) -> float:
    """Below the product, also if one factor was rounded. 0 times infinity is 0."""
    if not (a and b):
        return 0.0
    found = a * b
    if found > TINY:
        return found * (1 - LIBRARY_ERROR) if found < HUGE else HUGE
    if found < -TINY:
        return found * (1 + LIBRARY_ERROR)
    return 0.0 if (a > 0) == (b > 0) else -2 * TINY


def rounded(ratio: Ratio) -> float:
    """Never 1 or -1 unless that is exact, as `scaled` relies on it."""
    found = program.rounded(ratio)
    return found * (1 + EPS) if abs(found) == 1 != abs(ratio) else found


def scaled(u: Span, factor: float) -> Span:
    low, high = u if factor > 0 else u[::-1]
    if factor in (1, -1):
        return low * factor, high * factor
    return times_down(low, factor), -times_down(-high, factor)


def add(u: Span, v: Span) -> Span:
    return down(u[0] + v[0]), up(u[1] + v[1])


def multiply(u: Span, v: Span) -> Span:
    (a, b), (c, d) = u, v
    if a >= 0:
        return times_down(a if c >= 0 else b, c), -times_down(-b if d >= 0 else -a, d)
    if b <= 0:
        return times_down(a if d >= 0 else b, d), -times_down(-b if c >= 0 else -a, c)
    return min(times_down(a, d), times_down(b, c)), -min(times_down(-a, c), times_down(-b, d))


def reciprocals(u: Span) -> list[Span]:
    """One piece for each side of 0."""
    low, high = u
    if low < 0 < high:
        return [(-inf, up(1 / low)), (down(1 / high), inf)]
    return [(down(1 / high) if high else -inf, up(1 / low) if low else inf)]


def magnitude(u: Span) -> Span:
    return max(u[0], -u[1], 0.0), max(-u[0], u[1])


def raised(base: float, exponent: float) -> Span:
    """Both sides of a positive power of a number, which keeps its sign."""
    try:
        found = abs(base) ** exponent
    except OverflowError:
        found = inf
    if found > TINY:
        low, high = min(found, HUGE) * (1 - _POWER_ERROR), found * (1 + _POWER_ERROR)
    else:
        low, high = 0.0, 2 * TINY if base else 0.0
    return (low, high) if base >= 0 else (-high, -low)


def rising_part(u: Span, exponent: Ratio) -> Span:
    """A base with the same powers, on which they rise."""
    if exponent.denominator > 1:
        return max(u[0], 0.0), max(u[1], 0.0)
    return u if exponent % 2 else magnitude(u)


def power(u: Span, exponent: Ratio) -> Span:
    if exponent < 0:
        pieces = reciprocals(power(u, -exponent))
        return pieces[0][0], pieces[-1][1]
    low, high = rising_part(u, exponent)
    return raised(low, float(exponent))[0], raised(high, float(exponent))[1]


def exp(u: Span) -> Span:
    low = down(math.exp(min(u[0], 700.0))) if u[0] > -690 else 0.0
    return low, up(math.exp(u[1])) + TINY if u[1] < 700 else inf


def log(u: Span) -> Span:
    return down(math.log(u[0])) if u[0] > 0 else -inf, up(math.log(u[1])) if u[1] > 0 else -HUGE


@lru_cache(maxsize=1024)
@np.errstate(all="ignore")
def enclosed(name: str, detail: Any, *args: Span) -> Span:
    """Any operation, by its form for arrays."""
    low, high = enclosure_of(name, detail).range(*np.array(args)[:, :, None])[:, 0].tolist()
    return (low, high) if low <= high else LINE
