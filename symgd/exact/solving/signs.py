"""The signs that an expression can take, given conditions on its symbols."""

from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from itertools import product
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..recognition import is_zero
from .budget import TooHardError, share, spend
from .enclosure import (
    IV,
    LINE,
    Interval,
    Root,
    between,
    common,
    enclosure,
    is_undefined,
    names_in,
)
from .factors import ONE, Base, Product, collected, expanded, factored

type Signs = frozenset[int]
NEGATIVE, NULL, POSITIVE = frozenset([-1]), frozenset([0]), frozenset([1])
NONZERO, NONNEGATIVE, ANY = NEGATIVE | POSITIVE, NULL | POSITIVE, NEGATIVE | NULL | POSITIVE
_ODD = (sp.sinh, sp.tanh, sp.atan, sp.asin, sp.asinh, sp.atanh, sp.erf)
_COUNTED_DEGREE = 24


class Condition(NamedTuple):
    expr: Expr
    allowed: Signs


def times(first: Signs, second: Signs) -> Signs:
    return frozenset(a * b for a, b in product(first, second))


def _plus(first: Signs, second: Signs) -> Signs:
    pairs = list(product(first, second))
    return ANY if any(a * b < 0 for a, b in pairs) else frozenset(a or b for a, b in pairs)


def _raised(signs: Signs, exponent: Expr) -> Signs:
    """Only a base that is not negative has a power that is not whole."""
    if exponent.is_Integer:
        return frozenset(s ** (int(exponent) % 2 or 2) for s in signs if s or exponent > 0)
    if exponent.is_integer and -1 in signs:  # as in (-1)^k
        return signs | POSITIVE
    return POSITIVE if 0 not in signs or exponent.is_negative else NONNEGATIVE


def signs_within(interval: Interval) -> Signs:
    tests = {-1: interval.a < 0, 0: 0 in interval, 1: interval.b > 0}
    return frozenset(sign for sign, holds in tests.items() if holds)


class Region:
    """Where some conditions hold. It speaks of an expression only where that is defined."""

    def __init__(self, conditions: Iterable[Condition] = ()) -> None:
        self.conditions: list[Condition] = []  # without those that the earlier ones imply
        self.ranges: dict[Expr, Interval] = {}
        self.is_empty = False
        self._facts: dict[Expr, Signs] = {}
        self._known: dict[Expr, Signs] = {}
        for condition in conditions:
            if not self.is_empty:
                self._add(*condition)

    def given(self, *conditions: Condition) -> Region:
        return self if self.is_empty else Region([*self.conditions, *conditions])

    def sign(self, expr: Expr) -> int | None:
        signs = self.signs(expr)
        return min(signs) if len(signs) == 1 else None

    def signs(self, expr: Expr) -> Signs:
        found = self._by_form(expr)
        if len(found) > 1:
            with suppress(TooHardError), share(0.5):
                found &= self._of_product(factored(expr))
            if len(found) > 1 and 0 in found and not names_in(expr):
                spend(100)
                found = NULL if self._is_zero(expr) else found
        return found

    def _is_zero(self, number: Expr) -> bool:
        """a + b√u is 0 if a² = b²u, and a - b√u is not."""
        if not number.has(Root):
            return is_zero(number)
        roots = [p for p in number.atoms(sp.Pow) if p.exp is sp.S.Half and p.base.has(Root)]
        if len(roots) != 1:
            return False
        total = expanded(number)
        a, b = total.xreplace({roots[0]: sp.S.Zero}), total.coeff(roots[0])
        return (
            expanded(a + b * roots[0]) == total
            and 0 not in enclosure(a - b * roots[0])
            and expanded(a**2 - b**2 * roots[0].base) == 0
        )

    def _of_product(self, factors: Product) -> Signs:
        each = (self.of_power(part, power) for part, power in factors.powers.items())
        return reduce(times, each, self._by_form(factors.number))

    def of_power(self, part: Base, power: Expr) -> Signs:
        """Of one factor of a factored expression."""
        signs = self._by_form(part.base)
        if len(signs) > 1 and part.base.is_Add:
            signs &= self._of_polynomial(part.base) & self._beside_facts(part.base)
        return _raised(signs, part.unit * power)

    def _by_form(self, expr: Expr) -> Signs:
        if expr.is_Rational:
            return frozenset([(expr.p > 0) - (expr.p < 0)])
        if expr not in self._known:
            spend(0.5)
            found = self._facts.get(expr, ANY) & self._by_parts(expr)
            if len(found) > 1 and not (expr.is_Mul or expr.is_Pow):
                found &= signs_within(enclosure(expr, self.ranges))
            self._known[expr] = found
        return self._known[expr]

    def _by_parts(self, expr: Expr) -> Signs:
        match expr:
            case sp.Add() | sp.Mul():
                return reduce(_plus if expr.is_Add else times, map(self._by_form, expr.args))
            case sp.Pow():
                return _raised(self._by_form(expr.base), expr.exp)
            case sp.exp() | sp.cosh() | sp.erfc():
                return POSITIVE
            case sp.log():
                return self._by_form(expr.args[0] - 1)
            case sp.Symbol() if expr.is_positive:
                return POSITIVE
        return self._by_form(expr.args[0]) if isinstance(expr, _ODD) else ANY

    def _beside_facts(self, expr: Expr) -> Signs:
        """1 - a is positive if 1 - a - b and b are."""
        found = ANY
        for fact, signs in self._facts.items():
            if fact.is_Add and not signs >= NONZERO and not {*fact.args}.isdisjoint(expr.args):
                found &= _plus(signs, self._by_parts(expr - fact))
        return found

    def _of_polynomial(self, expr: Expr) -> Signs:
        """A polynomial keeps its sign where it has no root, as a negative discriminant shows."""
        symbols = sorted(names_in(expr), key=sp.default_sort_key)
        for arc in (call for call in expr.atoms(sp.atan) if names_in(call)):  # it stays below π/2
            slope, rest = expr.coeff(arc), expr.xreplace({arc: sp.S.Zero})
            if slope.is_Rational and expr - slope * arc == rest and not names_in(rest):
                ends = self.signs(rest - slope * sp.pi / 2) | self.signs(rest + slope * sp.pi / 2)
                return ANY if ends >= NONZERO else ends & NONZERO
        for x in symbols:
            if (terms := coefficients(expr, x)) is None:
                continue
            degree = max(terms)
            if x.is_integer and degree == 1 and symbols == [x]:
                root = enclosure(terms.get(0, sp.S.Zero) / terms[1])
                is_between = root.delta < 0.5 and int(abs(root).b) not in abs(root)
                return NONZERO if is_between else ANY
            if all(c.is_Rational for c in terms.values()) and 1 < degree <= _COUNTED_DEGREE:
                return self._between_roots(sp.Poly(expr, x), x)
            if degree == 2 and len(lead := self._by_form(terms[2])) == 1 and lead != NULL:
                gap = self.signs(4 * terms[2] * terms.get(0, 0) - terms.get(1, 0) ** 2)
                if -1 not in gap:
                    return lead | (gap & NULL)
        return ANY

    def _between_roots(self, polynomial: sp.Poly, x: Expr) -> Signs:
        spend(polynomial.degree() ** 2)
        span = enclosure(x, self.ranges)
        for (low, high), _ in polynomial.intervals(eps=sp.Rational(1, 10**6)):
            if common(span, between(enclosure(low), enclosure(high))) is not None:
                return ANY
        inside = float(span.a if span.a > -IV.inf else min(span.b, 0))
        return self._by_form(polynomial.eval(sp.Rational(inside)))

    def _add(self, expr: Expr, allowed: Signs) -> None:
        possible = frozenset() if is_undefined(expr) else self.signs(expr)
        if possible.isdisjoint(allowed):
            self.is_empty = True
        if possible <= allowed or self.is_empty:
            return
        number, powers = factored(expr)
        unsure = {}
        for part, power in powers.items():
            signs = self.of_power(part, power)
            if signs == NEGATIVE:
                number = -number
            elif signs != POSITIVE:
                is_whole = part.unit is not ONE and -1 in signs
                unsure[Base(part**power if is_whole else part.base)] = ONE * (2 - (-1 in signs))
        allowed = times(allowed, self._by_form(number))
        self._known = {}
        if len(unsure) == 1:
            ((part, power),) = unsure.items()
            self._note(part.base, frozenset(s for s in ANY if s ** int(power) in allowed))
            return
        for part in unsure if 0 not in allowed else ():
            self._facts[part.base] = self._facts.get(part.base, ANY) & NONZERO
        self._facts[expr] = times(allowed, self._by_form(number))
        self._note(Product(ONE, unsure).expr, allowed)

    def _note(self, expr: Expr, allowed: Signs) -> None:
        self.conditions.append(Condition(expr, allowed))
        self._facts[expr] = signs = self._facts.get(expr, ANY) & allowed
        self._facts[-expr] = times(signs, NEGATIVE)
        if len(symbols := names_in(expr)) == 1 and not signs >= NONZERO:
            (x,) = symbols
            if (terms := coefficients(expr, x)) and max(terms) == 1:
                self._narrow(x, terms[1], terms.get(0, sp.S.Zero), signs)
        self._known = {}

    def _narrow(self, x: Expr, slope: Expr, offset: Expr, signs: Signs) -> None:
        sides, end = times(signs, signs_within(enclosure(slope))), enclosure(-offset / slope)
        span = between(LINE if -1 in sides else end, LINE if 1 in sides else end)
        if (narrower := common(span, enclosure(x, self.ranges))) is not None:
            self.ranges[x] = narrower


def coefficients(expr: Expr, x: Expr) -> dict[int, Expr] | None:
    """By degree, if a sum that is multiplied out is a polynomial in x."""
    found = {}
    for factors, coefficient in collected(expr, {x}).items():
        powers = dict(factors)
        degree = powers.pop(Base(x), sp.S.Zero)
        if powers or not degree.is_Integer or degree < 0:
            return None
        found[int(degree)] = coefficient
    return found
