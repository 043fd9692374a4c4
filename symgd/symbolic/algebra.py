"""Sums, products and powers, tidied as one does by hand and no further.

Numbers are folded exactly and like terms are collected. Nothing is multiplied out, and terms
keep their order.
"""

from collections.abc import Iterator
from decimal import Context, Decimal
from fractions import Fraction

import sympy as sp
from sympy import Expr

from .tree import MINUS_ONE, ONE, UNIT, ZERO, Indexed, Numeral, Plus, Power, Times, exact

_WHOLE = 2**53  # whole numbers below this are exact in floating point
_FOLDED_POWERS = 8  # a number to a higher power stays as written


def number(value: Fraction | float) -> Expr:
    """A whole or decimal number. A float gives the shortest text that names it."""
    if value < 0:
        positive = number(-value)
        return -positive if positive.is_Integer else Times(MINUS_ONE, positive)
    if value < 1e9 and value == int(value):
        return sp.Integer(int(value))
    digits = Context(prec=40)
    if isinstance(value, Fraction | int):
        decimal = digits.divide(value.numerator, value.denominator)
    else:
        decimal = Decimal(repr(float(value)))
    text = format(decimal.normalize(digits), "f" if 1e-4 <= value < 1e9 else "e")
    return Numeral(text.replace("e+", "e"))


def add(*terms: Expr) -> Expr:
    like: dict[Expr, list[tuple[Fraction | int, Expr]]] = {}
    for term in terms:
        for part in term.args if isinstance(term, Plus) else [term]:
            if part is not ZERO:
                count, rest = _coefficient(part)
                like.setdefault(rest, []).append((count, part))
    kept = [
        found[0][1] if len(found) == 1 else _collected(rest, found) for rest, found in like.items()
    ]
    kept = [term for term in kept if term is not ZERO]
    return Plus(*kept) if len(kept) > 1 else kept[0] if kept else ZERO


def multiply(*factors: Expr) -> Expr:
    if any(factor is ZERO for factor in factors):
        return ZERO
    ratio: Fraction | int = 1  # whole numbers are many times quicker than fractions
    exponents: dict[Expr, Fraction | int] = {}
    for factor in factors:
        for base, exponent in _bases(factor, 1):
            if base.is_Rational and base.p and _folds(exponent):
                whole = base.q == 1 and exponent > 0
                ratio *= (base.p if whole else Fraction(base.p, base.q)) ** int(exponent)
            elif base is ZERO and exponent > 0:
                return ZERO
            else:
                exponents[base] = exponents.get(base, 0) + exponent
    if (turns := exponents.get(UNIT, 0)) and turns.denominator == 1:
        ratio, exponents[UNIT] = -ratio if turns % 4 > 1 else ratio, turns % 2
    rest = [_raised(base, exponent) for base, exponent in exponents.items() if exponent]
    kept = _with_ratio(ratio, sorted(rest, key=_place))
    return Times(*kept) if len(kept) > 1 else kept[0] if kept else ONE


def power(base: Expr, exponent: Expr | int) -> Expr:
    exponent = sp.Integer(exponent) if isinstance(exponent, int) else exponent
    return multiply(Power(base, exponent))


def negative(expr: Expr) -> Expr:
    return multiply(MINUS_ONE, expr)


def subtract(left: Expr, right: Expr) -> Expr:
    return add(left, negative(right))


def divide(top: Expr, bottom: Expr) -> Expr:
    return multiply(top, Power(bottom, MINUS_ONE))


def _folds(exponent: Fraction | int) -> bool:
    return exponent.denominator == 1 and abs(exponent.numerator) <= _FOLDED_POWERS


def _bases(expr: Expr, outer: Fraction | int) -> Iterator[tuple[Expr, Fraction | int]]:
    """`expr^outer` as numeric powers of its factors. Only small whole powers enter brackets."""
    if _folds(outer) and isinstance(expr, Times):
        for factor in expr.args:
            yield from _bases(factor, outer)
    elif _folds(outer) and isinstance(expr, Power):
        inner = exact(expr.args[1])
        yield from [(expr, outer)] if inner is None else _bases(expr.args[0], inner * outer)
    else:
        yield expr, outer


def _raised(base: Expr, exponent: Fraction | int) -> Expr:
    return base if exponent == 1 else Power(base, _fraction(exponent))


def _fraction(value: Fraction | int) -> Expr:
    """A decimal where there is a short one, and a ratio otherwise."""
    return number(value) if 10**20 % value.denominator == 0 else sp.Rational(value)


def _place(factor: Expr) -> tuple[bool, int]:
    """Numbers, then plain variables, then the rest, as in `2*y*cos(x*y)`; divisors last."""
    base, exponent = factor.args if isinstance(factor, Power) else (factor, ONE)
    rank = 1 if base.is_Symbol or isinstance(base, Indexed) else 2 if base.args else 0
    return (exact(exponent) or 0) < 0, rank


def _with_ratio(ratio: Fraction | int, factors: list[Expr]) -> list[Expr]:
    """Put the ratio in front, folding any decimals into its numerator."""
    decimals = [factor for factor in factors if isinstance(factor, Numeral)]
    top: Fraction | int = abs(ratio.numerator)
    if len(decimals) + (top != 1) > 1 or top >= _WHOLE:
        for decimal in decimals:
            top *= Fraction(decimal.name)
        if 1e-300 < top < 1e300:
            ratio = Fraction(-1 if ratio < 0 else 1, ratio.denominator)
            factors = [factor for factor in factors if not isinstance(factor, Numeral)]
            if top.denominator == 1 and top < 1e9:
                ratio *= top
            else:
                factors.insert(0, number(top))
    return factors if ratio == 1 else [sp.Rational(ratio.numerator, ratio.denominator), *factors]


def _coefficient(term: Expr) -> tuple[Fraction | int, Expr]:
    """A term as a number and what it multiplies."""
    factors = term.args if isinstance(term, Times) else (term,)
    count: Fraction | int = 1
    while factors and (value := exact(factors[0])) is not None:
        count, factors = count * value, factors[1:]
    return count, Times(*factors) if len(factors) > 1 else factors[0] if factors else ONE


def _collected(rest: Expr, found: list[tuple[Fraction | int, Expr]]) -> Expr:
    count = sum((count for count, _ in found), Fraction(0))
    typed_as_ratios = any(
        factor.is_Rational and factor.q > 1 for _, term in found for factor in (term, *term.args)
    )
    return multiply(sp.Rational(count) if typed_as_ratios else _fraction(count), rest)
