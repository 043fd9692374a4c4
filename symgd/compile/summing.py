"""Formulas of one row to their sums over many, in far fewer operations on long arrays.

Each term is a number times a product of arrays. The number is taken out of the sum, products that
several terms have are made once, and the last product of each is left to a dot product. Like any
quick kernel, the result is right wherever it is finite.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import sympy as sp
from sympy import Expr

from ..symbolic.algebra import add, multiply
from ..symbolic.tree import (
    ONE,
    ZERO,
    Call,
    Plus,
    Power,
    Times,
    exact,
    fold,
    is_call,
    leaves,
)

ROWS = sp.Symbol("`rows")
_MOST_FACTORS = 4  # that a whole power is written out as
_MOST_SHARED = 200  # products, as each takes a look through all the terms

type _Term = tuple[Expr, list[Expr]]  # a number, and arrays


def summed(value: Expr, parts: Sequence[Expr], arrays: frozenset[Expr]) -> list[Expr]:
    """The value as it is, which shows where the formula is undefined, and the sum of each part."""
    cheap = fold([value, *parts], lambda node, args: _cheaper(node, args, arrays))
    terms = [list(_terms(cheap[part], ONE, [], arrays)) for part in parts]
    products = [factors for each in terms for _, factors in each]
    _share(products)
    return [cheap[value], *(add(*(multiply(c, _total(f)) for c, f in each)) for each in terms)]


def _cheaper(node: Expr, args: list[Expr], arrays: frozenset[Expr]) -> Expr:
    """The same value in fewer passes over the arrays."""
    if isinstance(node, Plus):
        long = [arg for arg in args if leaves(arg) & arrays]
        short = [arg for arg in args if arg not in long]
        # Beside a column, the order may be what keeps the digits, as in x - 1e9 - m.
        if long and short[1:] and arrays.isdisjoint(long):
            return Plus(Plus(*short), *long)
    # One exponential serves u^k, u^(k - 1) and u^(k - 2), and is quicker than any of them.
    if not (isinstance(node, Power) and leaves(args[1]) and leaves(args[0]) & arrays):
        return node.func(*args) if args else node
    base, exponent = args
    terms = exponent.args if isinstance(exponent, Plus) else [exponent]
    whole = sum(term for term in terms if term.is_Integer)
    rest = add(*(term for term in terms if not term.is_Integer))
    raised = Call("exp", Times(rest, Call("log", base)))
    return Times(raised, Power(base, sp.Integer(whole))) if whole else raised


def _terms(expr: Expr, number: Expr, masks: list[Expr], arrays: frozenset[Expr]) -> Iterator[_Term]:
    factors = list(_factors(expr))
    long = [factor for factor in factors if leaves(factor) & arrays]
    number = multiply(number, *(factor for factor in factors if not leaves(factor) & arrays))
    if number is ZERO:
        return
    # Summed apart, the terms of (x - m)/s would cancel.
    if len(long) == 1 and isinstance(long[0], Plus) and not leaves(number):
        for term in long[0].args:
            yield from _terms(term, number, masks, arrays)
    elif len(long) == 1 and is_call(long[0], "where") and leaves(long[0].args[0]) & arrays:
        condition, yes, no = long[0].args
        for branch, marks in ((yes, (ONE, ZERO)), (no, (ZERO, ONE))):
            yield from _terms(branch, number, [*masks, Call("where", condition, *marks)], arrays)
    else:
        yield number, [*masks, *long]


def _factors(expr: Expr) -> Iterator[Expr]:
    count = exact(expr.args[1]) if isinstance(expr, Power) else None
    if isinstance(expr, Times):
        for arg in expr.args:
            yield from _factors(arg)
    elif isinstance(count, int) and 0 < abs(count) <= _MOST_FACTORS and leaves(expr):
        # On its own, a reciprocal is made once. As a divisor it would divide in every product.
        base = expr.args[0]
        yield from [base if count > 0 else Call("reciprocal", base)] * abs(count)
    else:
        yield expr


def _share(products: list[list[Expr]]) -> None:
    """Join the commonest pair of factors into one, until each product has at most two."""
    rank: dict[Expr, int] = {}

    def pairs(factors: list[Expr]) -> dict[tuple[Expr, Expr], None]:
        ordered = sorted(factors, key=lambda factor: rank.setdefault(factor, len(rank)))
        return dict.fromkeys(combinations(ordered, 2))

    for _ in range(_MOST_SHARED):
        products = [factors for factors in products if len(factors) > 2]
        if not products:
            return
        pair = Counter(p for factors in products for p in pairs(factors)).most_common(1)[0][0]
        for factors in products:
            while len(factors) > 2 and pair in pairs(factors):
                factors.remove(pair[0])
                factors.remove(pair[1])
                factors.append(Plus(Times(*pair)))


def _total(factors: list[Expr]) -> Expr:
    if len(factors) < 2:
        return Call("total", *factors) if factors else ROWS
    first, *rest = factors
    return Call("inner", first, Times(*rest) if rest[1:] else rest[0])
