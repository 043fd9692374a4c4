"""The interval forms of the special functions.

SciPy states no bounds on its errors. Each allowance here is at least 10 times the worst error that
was found against mpmath.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ..arrays import Floats, Mask
from .enclosures import EXP, SIN, UNKNOWN, Enclosure, Pointwise, even, monotone
from .intervals import (
    EPS,
    LIBRARY_ERROR,
    TINY,
    Interval,
    add,
    clipped,
    entire_where,
    holds_whole,
    hull,
    magnitude,
    multiply,
    negative,
    outwards,
    reciprocal,
)
from .special import NAMESPACE, real_lambertw
from .tree import MINUS_ONE, Call, Plus

_ERROR, _GAMMA_ERROR = 1e-12, 5e-14
_HIGHEST_POLYGAMMA, _HIGHEST_BESSEL, _HIGHEST_DERIVATIVE = 20, 50, 3  # orders that were checked
_LEAST_LOGGAMMA = -0.12148629054  # of positive numbers, rounded down


def _widened(u: Interval, slack: float | Floats) -> Interval:
    return outwards(u[0] - slack, u[1] + slack)


def _by_order(
    form: Callable[[int], Enclosure], lowest: int, highest: int, plain: Enclosure = UNKNOWN
) -> Enclosure:
    return replace(plain, of_order=lambda n: form(n) if lowest <= n <= highest else UNKNOWN)


def _fading_wave(function: Pointwise, envelope: Pointwise, error: float) -> Enclosure:
    """For one whose second derivative is at most 1 in size, so that it stays near its chords."""

    def enclose(u: Interval) -> Interval:
        near = clipped(u, -1e6, 1e6)
        values, height = function(near), envelope(magnitude(u)[0]) * (1 + LIBRARY_ERROR)
        chord = _widened(np.sort(values, axis=0), (u[1] - u[0]) ** 2 / 7.9 + error)
        return clipped(entire_where((near != u).any(axis=0), chord), -height, height)

    return Enclosure(enclose)


def _clear_of_zero(u: Interval) -> Interval:
    """With no subnormal end, whose reciprocal overflows."""
    return np.array([u[0] - TINY * (u[0] != 0), u[1] + TINY])


def _crosses_pole(u: Interval) -> Mask:
    """Of the gamma function. An interval that starts at 0 only touches one."""
    return (u[0] < 0) & holds_whole(u)


def _touches_pole(u: Interval) -> Mask:
    return (u[0] <= 0) & holds_whole(u)


def _positive_polygamma(n: int, u: Interval) -> Interval:
    values = NAMESPACE["polygamma"](n, np.maximum(_clear_of_zero(u), 0.0) + 0.0)
    ends = outwards(*np.sort(values, axis=0), error=_GAMMA_ERROR)
    return _widened(ends, 1e-280 if n else _GAMMA_ERROR)  # only digamma has a zero


def _polygamma(n: int, u: Interval) -> Interval:
    """Below 0, from its sum of fractions (DLMF 5.15.5), as SciPy is slow or inexact there."""
    ends, is_below = _positive_polygamma(n, u), (u[0] < 0) & ~holds_whole(u)
    if is_below.any():
        v = u[:, is_below]
        pole = np.floor(v[0])
        after, before = outwards(*(v - pole)), negative(outwards(*(v - (pole + 1))))
        mirrored = _positive_polygamma(n, negative(outwards(*(v - 1))))
        passed = add(mirrored, negative(_positive_polygamma(n, before)))
        ends[:, is_below] = add(
            _positive_polygamma(n, after), negative(passed) if n % 2 else passed
        )
    return entire_where(_crosses_pole(u), ends)


def _loggamma(u: Interval) -> Interval:
    """It is convex between its poles, so it lies above its tangents."""
    u = _clear_of_zero(u)
    values, slope = NAMESPACE["gammaln"](u), _polygamma(0, u)
    values = outwards(values - _GAMMA_ERROR, values + _GAMMA_ERROR, error=_GAMMA_ERROR)
    tangent = values[0, 0] + slope[0] * (u[1] - u[0]) * (1 + LIBRARY_ERROR)
    turn = np.fmax(
        np.where(u[0] == 0, -np.inf, tangent), np.where(u[0] < 0, -np.inf, _LEAST_LOGGAMMA)
    )
    low = np.where((slope[0] < 0) & (slope[1] > 0), turn, np.minimum(*values[0]))
    return entire_where(_crosses_pole(u), outwards(low, np.maximum(*values[1])))


def _gamma(u: Interval) -> Interval:
    size = EXP.range(_loggamma(u))
    ends = np.where((u[0] < 0) & (np.floor(u[0]) % 2 == 1), negative(size), size)
    return entire_where(_crosses_pole(u), ends)


def _lambertw(u: Interval) -> Interval:
    """Near its edge the error is as that of a small change in the argument."""
    moved = np.maximum(outwards(*u, error=LIBRARY_ERROR), -np.exp(-1))
    return np.maximum(monotone(real_lambertw, error=_GAMMA_ERROR).range(moved), -1.0)


def _besselj(n: int) -> Enclosure:
    """With Landau's envelope (DLMF 10.14.1, and Landau, 2000)."""
    function = partial(NAMESPACE["jv"], n)
    return _fading_wave(function, lambda size: np.minimum(1.0, 0.786 / np.cbrt(size)), _ERROR)


def _besseli(n: int) -> Enclosure:
    def values(u: Floats) -> Floats:  # SciPy gives NaN for subnormal and infinite arguments
        return NAMESPACE["iv"](abs(n), clipped(u, -1e3, 1e3) * (abs(u) > TINY))

    rising = monotone(values, error=_ERROR)
    ends = (rising if n % 2 else even(rising)).range
    return Enclosure(lambda u: _widened(ends(u), 1e-100))  # SciPy underflows early


@cache
def _gauss_rule() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(12)
    return (nodes + 1) / 2, weights / 2


def _moment(n: int, z: Floats) -> Floats:
    """The integral of t^n exp(zt) from 0 to 1, which is derivative n of (exp(z) - 1)/z."""
    found = np.expm1(z) / z
    for k in range(1, n + 1):
        found = (np.exp(z) - k * found) / z
    is_near, (nodes, weights) = abs(z) < (2 if n else TINY), _gauss_rule()
    found[is_near] = np.exp(z[is_near, None] * nodes) @ (weights * nodes**n)
    return found


def _exprel(n: int) -> Enclosure:
    def values(u: Floats) -> Floats:
        return np.where(u > 709, np.inf, _moment(n, u))

    return monotone(values, onto=(0, np.inf), error=_GAMMA_ERROR if n else LIBRARY_ERROR)


def _sinc(u: Interval) -> Interval:
    """It falls until 4.49, where it is least."""
    size = magnitude(u)
    near, far = clipped(size, 1e-20, 3.0), np.maximum(size, 3.0)
    near = outwards(*(np.sin(near) / near)[::-1], error=2 * LIBRARY_ERROR)
    far = multiply(SIN.range(far), reciprocal(far))
    ends = np.where(size[1] < 3, near, np.where(size[0] > 3, far, hull(near, far)))
    return clipped(ends, -0.21724, 1.0)


def _sinc_derivative(n: int) -> Enclosure:
    return _fading_wave(
        lambda u: (1j**n * _moment(n, 1j * u)).real,
        lambda size: np.minimum(1 / (n + 1), 2 / size),
        _GAMMA_ERROR,
    )


ERF = monotone(NAMESPACE["erf"], onto=(-1, 1))
ERFC = monotone(NAMESPACE["erfc"], onto=(0, 2), error=_ERROR)
ERFCX = monotone(NAMESPACE["erfcx"], onto=(0, np.inf), error=_ERROR)
GAMMA, LOGGAMMA = Enclosure(_gamma, _touches_pole), Enclosure(_loggamma, _touches_pole)
POLYGAMMA = _by_order(
    lambda n: Enclosure(partial(_polygamma, n), _touches_pole), 0, _HIGHEST_POLYGAMMA
)
LAMBERTW = Enclosure(
    _lambertw,
    lambda u: u[0] <= -np.exp(-1) * (1 - 4 * EPS),
    lambda u: Plus(u, Call("exp", MINUS_ONE)),
)
BESSELJ = _by_order(_besselj, -_HIGHEST_BESSEL, _HIGHEST_BESSEL)
BESSELI = _by_order(_besseli, -_HIGHEST_BESSEL, _HIGHEST_BESSEL)
# The order of these is that of a derivative, as the quotient rule would divide 0 by 0.
SINC = _by_order(_sinc_derivative, 1, _HIGHEST_DERIVATIVE, Enclosure(_sinc))
EXPREL = _by_order(_exprel, 1, _HIGHEST_DERIVATIVE, _exprel(0))
