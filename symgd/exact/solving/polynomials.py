"""The real roots of a polynomial in one unknown."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from .budget import TooHardError, remembered, spend
from .enclosure import BITS, Root, between, enclosure
from .factors import ZERO, applied, factored, tidy
from .signs import NEGATIVE, NULL, POSITIVE, Condition, Region

_MOST_DEGREE = 200
_T = sp.Symbol("t")


class Value(NamedTuple):
    """A root, and what must hold for it to be one."""

    expr: Expr
    conditions: tuple[Condition, ...] = ()


def real_roots(terms: Mapping[int, Expr], region: Region) -> Iterator[Value]:
    """Of the polynomial with these coefficients by degree, of which the highest is not 0."""
    degree, step = max(terms), math.gcd(*terms)
    if min(terms):
        yield Value(ZERO)
        yield from real_roots({n - min(terms): c for n, c in terms.items()}, region)
    elif degree == 0:
        return
    elif degree == 1:
        yield Value(tidy(-terms[0] / terms[1]))
    elif step > 1 and degree <= 2 * step:
        for power in real_roots({n // step: c for n, c in terms.items()}, region):
            for root in _roots_of_power(power.expr, step, region):
                yield Value(root.expr, (*power.conditions, *root.conditions))
    elif degree == 2:
        c, b, a = (terms[n] for n in range(3))
        for root in _roots_of_power(tidy(b**2 - 4 * a * c), 2, region):
            yield Value(tidy((root.expr - b) / (2 * a)), root.conditions)
    else:
        yield from _by_factors(terms, region)


def _roots_of_power(power: Expr, n: int, region: Region) -> Iterator[Value]:
    signs, exponent = region.signs(power), sp.Rational(1, n)
    if 0 in signs:
        yield Value(ZERO, (Condition(power, NULL),))
    if 1 in signs:
        size = tidy(applied(sp.Pow, power, exponent))
        for root in (size,) if n % 2 else (-size, size):
            yield Value(root, (Condition(power, POSITIVE),))
    if -1 in signs and n % 2:
        yield Value(-tidy(applied(sp.Pow, -power, exponent)), (Condition(power, NEGATIVE),))


def _by_factors(terms: Mapping[int, Expr], region: Region) -> Iterator[Value]:
    if max(terms) > _MOST_DEGREE or not all(c.is_Rational for c in terms.values()):
        raise TooHardError
    for part in factored(sp.Add(*(c * _T**n for n, c in terms.items()))).powers:
        polynomial = sp.Poly(part.base, _T, domain=sp.QQ)
        own = {n: c for (n,), c in polynomial.terms()}
        step = math.gcd(*own)
        if max(own) <= 2 * step:
            yield from real_roots(own, region)
        else:
            yield from map(Value, _isolated(polynomial))


@remembered
def _isolated(polynomial: sp.Poly) -> list[Root]:
    digits = max(math.log10(abs(c.p)) for c in polynomial.coeffs())
    spend(polynomial.degree() ** 2 * (1 + digits / 10))
    polynomial = polynomial.sqf_part()
    whole = [int(c) for c in polynomial.clear_denoms()[1].all_coeffs()]
    ends = polynomial.intervals(sqf=True, fast=True)
    spend(len(ends) * polynomial.degree() * 5)
    return [
        Root.within(between(*map(enclosure, _bisected(whole, *pair))), polynomial, place)
        for place, pair in enumerate(ends)
    ]


def _bisected(whole: list[int], low: Expr, high: Expr) -> tuple[Expr, Expr]:
    """The one root between two ratios, to all bits. The ends are kept over one denominator."""
    below = low.q * high.q
    left, right = low.p * high.q, high.p * low.q

    def sign(above: int) -> int:
        value, scale = 0, 1
        for coefficient in whole:
            value, scale = value * above + coefficient * scale, scale * below
        return (value > 0) - (value < 0)

    first = sign(left) or -sign(right)
    if left < right and not first:
        raise TooHardError
    while (right - left) << BITS > max(abs(left), abs(right)):
        middle, left, right, below = left + right, 2 * left, 2 * right, 2 * below
        side = sign(middle) * first
        left, right = middle if side >= 0 else left, middle if side <= 0 else right
    return sp.Rational(left, below), sp.Rational(right, below)
