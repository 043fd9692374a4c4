"""Arithmetic of orders of growth, which settles what is infinity less infinity to intervals.

A quantity that depends on a scale s lies between low * s**a and high * s**b for every s >= 1.
So the two factors follow interval arithmetic, and only the degrees need rules.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import inf
from typing import Any

from ..symbolic.functions import REAL_POWERS
from . import spans
from .spans import Span, down, times_down
from .tape import Ratio

type Term = tuple[float, Ratio]  # a factor, and the degree of s
type Growth = tuple[float, Ratio, float, Ratio]  # a term below the quantity, and one above it

_HIGHEST_DEGREE = 1000  # that stands for an exponential
_KEPT = 0.5  # the share of a sum's lower bound that must be left when low degrees are dropped


def steady(u: Span) -> Growth:
    return u[0], 0, u[1], 0


def extent(u: Growth) -> Span:
    """The range over all scales."""
    low, a, high, b = u
    if a and low:
        low = (low if a > 0 else 0.0) if low > 0 else (low if a < 0 else -inf)
    if b and high:
        high = (high if b > 0 else 0.0) if high < 0 else (high if b < 0 else inf)
    return low, high


def misses(u: Growth, limits: Span) -> bool:
    low, high = extent(u)
    return low > limits[1] or high < limits[0] or u[0] > 0 >= limits[1] or u[2] < 0 <= limits[0]


def negative(u: Growth) -> Growth:
    return -u[2], u[3], -u[0], u[1]


def combination(args: Sequence[Growth], factors: Sequence[float]) -> Growth:
    below, above = [], []
    for (low, a, high, b), factor in zip(args, factors, strict=True):
        if factor < 0:
            low, a, high, b = high, b, low, a
        below.append((times_down(low, factor), a))
        above.append((times_down(-high, factor), b))
    high, b = _below_sum(above)
    return *_below_sum(below), -high, b


def _below_sum(terms: list[Term]) -> Term:
    """A negative term may be given a higher degree, and a positive one a lower degree or none."""
    total, least, gains = 0.0, None, []
    for factor, degree in terms:
        if factor < 0:
            total += factor
            total *= 1 + spans.LIBRARY_ERROR
            if least is None or degree > least:
                least = degree
        elif factor:
            gains.append((degree, factor))
    gains.sort(reverse=True)
    partial = {}  # the sum down to each degree
    for degree, factor in gains:
        if least is not None and degree < least:
            break
        total = partial[degree] = down(total + factor)
    if total <= 0:
        return total, least or 0
    return next((part, degree) for degree, part in partial.items() if part >= _KEPT * total)


def multiply(u: Growth, v: Growth) -> Growth:
    (p, a, q, b), (r, c, s, d) = u, v
    if min(p, q, r, s) >= 0:
        return times_down(p, r), a + c, -times_down(-q, s), b + d
    corners = [(p, r, a + c), (p, s, a + d), (q, r, b + c), (q, s, b + d)]
    high, degree = _below_all([(times_down(-x, y), degree) for x, y, degree in corners])
    return *_below_all([(times_down(x, y), degree) for x, y, degree in corners]), -high, degree


def _below_all(terms: list[Term]) -> Term:
    least = min(terms)[0]
    if least < 0:
        return least, max([degree for factor, degree in terms if factor < 0])
    return least, min([degree for _, degree in terms])


def _greater(u: Growth, v: Growth) -> Growth:
    high, degree = _below_all([(-u[2], u[3]), (-v[2], v[3])])
    return *max(u[:2], v[:2]), -high, degree


def _lesser(u: Growth, v: Growth) -> Growth:
    return negative(_greater(negative(u), negative(v)))


def _magnitude(u: Growth) -> Growth:
    if u[0] >= 0:
        return u
    if u[2] <= 0:
        return negative(u)
    return 0.0, 0, max(-u[0], u[2]), max(u[1], u[3])


def power(u: Growth, exponent: Ratio) -> Growth:
    if exponent < 0:
        low, a, high, b = u if exponent == -1 else power(u, -exponent)
        pieces = spans.reciprocals((low, high))
        return pieces[0][0], -b, pieces[-1][1], -a
    if exponent.denominator > 1:
        u = max(u[0], 0.0), u[1], max(u[2], 0.0), u[3]
    return _rising_power(u if exponent % 2 else _magnitude(u), exponent)


def _rising_power(u: Growth, exponent: Ratio) -> Growth:
    """One that keeps the sign of its base."""
    low, a, high, b = u
    size = float(exponent)
    return spans.raised(low, size)[0], a * exponent, spans.raised(high, size)[1], b * exponent


def _real_power(u: Growth, exponent: Growth, known: Span) -> Growth:
    """Where its range has no end, it is still within a slightly higher power of max(|u|, 1)."""
    least, most = extent(exponent)
    if not 0 < least <= most < _HIGHEST_DEGREE:
        return steady(known)
    higher = Fraction(math.ceil(64 * most), 64)
    _, _, size, degree = power(_greater(_magnitude(u), steady((1.0, 1.0))), higher)
    below = (known[0], 0) if known[0] > -inf else (-size, degree)
    return *below, *((known[1], 0) if known[1] < inf else (size, degree))


def _exp(u: Growth) -> Growth:
    """As s**a >= 1 + a log s, exp(c s**a) is beyond exp(c) s**(a c), on the side of c's sign."""
    low, a, high, b = u
    least, most = spans.exp(extent(u))
    rise = _whole(low, a) if low > 0 and a > 0 else 0
    fall = _whole(-high, b) if high < 0 and b > 0 else 0
    return least, rise, most, -fall


def _whole(factor: float, degree: Ratio) -> int:
    return int(min(times_down(factor, float(degree)), _HIGHEST_DEGREE))


def _log(u: Growth) -> Growth:
    low, high = spans.log((u[0], u[2]))
    least, a = _above_log(-low, -u[1])
    return -least, a, *_above_log(high, u[3])


def _above_log(start: float, slope: Ratio) -> Term:
    """Above start + slope log s, which is at most c s**(slope/c) for any positive c >= start."""
    if slope <= 0 or start == inf:
        return start, 0
    factor = max(start, spans.up(float(slope)))
    return factor, Fraction(1, max(math.floor(down(factor / slope)), 1))


def _where(condition: Growth, yes: Growth, no: Growth) -> Growth:
    low, high = extent(condition)
    if low > 0 or high <= 0:
        return yes if low > 0 else no
    return *_lesser(yes, no)[:2], *_greater(yes, no)[2:]


def _hyperbolic(u: Growth, sign: float) -> Growth:
    return combination([_exp(u), _exp(negative(u))], [0.5, sign / 2])


def _plus(u: Growth, low: float, high: float) -> Growth:
    return combination([u, steady((low, high))], [1.0, 1.0])


_RULES: dict[str, Callable[..., Growth]] = {
    "product": multiply,
    "exp": _exp,
    "log": _log,
    "expm1": lambda u: _plus(_exp(u), -1.0, -1.0),
    "log1p": lambda u: _log(_plus(u, 1.0, 1.0)),
    "cosh": lambda u: _hyperbolic(u, 1.0),
    "sinh": lambda u: _hyperbolic(u, -1.0),
    "softplus": lambda u: _plus(_greater(u, steady((0.0, 0.0))), 0.0, 0.7),
    "cbrt": lambda u: _rising_power(u, Fraction(1, 3)),
    "abs": _magnitude,
    "max": _greater,
    "min": _lesser,
    "where": _where,
    "x log x": lambda u: multiply(u, _log(_magnitude(u))),
}


def image(name: str, detail: Any, args: list[Growth]) -> Growth:
    if name == "linear":
        return combination(args, detail)
    if name == "power":
        return power(args[0], detail)
    if name in _RULES:
        return _RULES[name](*args)
    found = spans.enclosed(name, detail, *map(extent, args))
    return _real_power(args[0], args[1], found) if name in REAL_POWERS else steady(found)
