"""Exact numbers as they are written by hand: (25 - 5√7)/3 and ∛(500/π)."""

from math import lcm

import sympy as sp
from sympy import Expr

from ..symbolic.convert import from_sympy
from ..symbolic.printing import to_text
from ..symbolic.tree import MINUS_ONE, ONE, Call, Plus, Power, Times, negated, rewrite
from .marks import Mark


def closed_form(number: Expr) -> Expr:
    """A SymPy number as a formula for a report."""
    if number.is_Add:
        terms = number.as_ordered_terms()
        below = lcm(*(term.as_coeff_Mul(rational=True)[0].q for term in terms))
        is_plain = number.is_number  # 1 + √5 begins with its whole number, and x + 1 ends with it
        terms.sort(key=lambda t: (t.could_extract_minus_sign(), is_plain and not t.is_Rational))
        if (
            is_plain
            and below > 1
            and len(terms) == 2
            and not any(sp.denom(t * below) != 1 for t in terms)
        ):
            above = Plus(*(closed_form(term * below) for term in terms))
            return Times(above, Power(sp.Integer(below), MINUS_ONE))
        return Plus(*map(closed_form, terms))
    if number.is_Atom:
        return Mark("e") if number is sp.E else from_sympy(number)
    if number.could_extract_minus_sign():
        return negated(closed_form(-number))
    return _product(number)


def _product(number: Expr) -> Expr:
    """SymPy spreads a root over its factors, as 5*2^(2/3)/pi^(1/3). They are gathered again."""
    rooted = [f for f in sp.Mul.make_args(number) if f.is_Pow and f.exp.is_Rational and f.exp.q > 1]
    order = lcm(*(factor.exp.q for factor in rooted))
    if not rooted or order > 12 or not all(factor.base.is_positive for factor in rooted):
        return _ratio(number)
    under = sp.Mul(*(factor.base ** (factor.exp * order) for factor in rooted))
    rest = number / sp.Mul(*rooted)
    forms = [_ratio(rest, _root(under, order))]
    if rest.is_Rational and not (order == 2 and sp.denom(under) == 1):
        forms.insert(0, _root(under * rest**order, order))
    return min(forms, key=lambda form: sum(map(str.isalnum, _text(form))) + form.is_Mul)


def _text(form: Expr) -> str:
    return to_text(rewrite(form, lambda n: Call("sqrt", *n.args) if isinstance(n, Mark) else n))


def _root(under: Expr, order: int) -> Expr:
    if order > 3:
        return Power(closed_form(under), sp.Rational(1, order))
    return Mark(
        "√∛"[order - 2] + ("" if under.is_Integer or under.is_NumberSymbol else "()"),
        closed_form(under),
    )


def _ratio(number: Expr, *more: Expr) -> Expr:
    above, below = (
        [_factor(factor) for factor in side.as_ordered_factors() if factor is not ONE]
        for side in sp.fraction(number)
    )
    factors = [*([*above, *more] or [ONE]), *(Power(factor, MINUS_ONE) for factor in below)]
    return Times(*factors) if factors[1:] else factors[0]


def _factor(factor: Expr) -> Expr:
    if factor.is_Add or factor.is_Atom:
        return closed_form(factor)
    if factor.is_Pow or isinstance(factor, sp.exp):
        base, exponent = factor.as_base_exp()
        if exponent is sp.S.Half:
            return _root(base, 2)
        return Power(base if base is sp.E else closed_form(base), closed_form(exponent))
    call = from_sympy(factor)
    return call.func(*map(closed_form, factor.args)) if len(factor.args) == 1 else call
