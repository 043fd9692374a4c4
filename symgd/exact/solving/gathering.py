"""Products as they are written by hand, with one power where SymPy has one for each factor."""

import math
from collections.abc import Callable

import sympy as sp
from sympy import Expr

from .budget import budget
from .factors import ONE, ZERO, tidy

_HIGHEST_ROOT = 12


def gathered(product: Expr, written: Callable[[Expr], Expr]) -> Expr:
    """`written` must give symbols that are not marked as positive, or SymPy would undo this."""
    number, rest = product.as_coeff_Mul()
    exponents: dict[Expr, Expr] = {}
    for factor in sp.Mul.make_args(rest):
        base, exponent = factor.as_base_exp()
        exponents[base] = exponents.get(base, ZERO) + exponent
    for base, exponent in list(exponents.items()):  # (a - 1) (1 - a)^b is -(1 - a)^(b + 1)
        if base.is_Add and exponent.is_Integer and -base in exponents:
            number *= (-1) ** exponent
            exponents[-base] += exponents.pop(base)
    factors, alike, roots = [], dict[Expr, Expr](), dict[Expr, Expr]()
    unsure = {}  # bases that may be 0, and so stay above the line
    for base, exponent in exponents.items():
        if number < 0 and exponent.is_odd and base.is_Add and _has_minus(base):
            number, base = -number, -base  # -(a - 1) is 1 - a
        if not exponent.is_number and base.is_Add and not base.is_positive:
            unsure[base] = exponent
        elif exponent.is_Integer or base is sp.E or not base.is_positive:
            factors.append(written(base) ** written(exponent))
        elif exponent.is_Rational:
            roots[base] = exponent
        else:
            with budget(1000):
                exponent = tidy(exponent)
            sign = -1 if exponent.could_extract_minus_sign() else 1
            alike[sign * exponent] = alike.get(sign * exponent, ONE) * base**sign
    for base, exponent in unsure.items():
        whole = base * alike.pop(exponent, ONE) / alike.pop(-exponent, ONE)
        factors.append(written(whole) ** written(exponent))
    factors += [written(base) ** written(exponent) for exponent, base in alike.items()]
    order = math.lcm(*(exponent.q for exponent in roots.values()))
    if order > _HIGHEST_ROOT or all(base.is_number for base in roots):
        factors += [written(base) ** exponent for base, exponent in roots.items()]
    else:
        under = sp.Mul(*(base ** (exponent * order) for base, exponent in roots.items()))
        inside = under * abs(number) ** order
        if len(str(inside.as_coeff_Mul()[0])) <= len(str(under.as_coeff_Mul()[0])) + 2:
            number, under = sp.sign(number), inside
        factors.append(sp.Pow(written(under), sp.Rational(1, order), evaluate=False))
    whole = sp.Mul(*(factor for factor in factors if not _is_root(factor)))
    parts = [number, *sp.Mul.make_args(whole), *filter(_is_root, factors)]
    return sp.Mul(*(part for part in parts if part is not ONE), evaluate=False)


def _has_minus(total: Expr) -> bool:
    return any(term.could_extract_minus_sign() for term in total.args)


def _is_root(factor: Expr) -> bool:
    return bool(factor.is_Pow and factor.base.is_Mul and factor.exp.is_Rational)
