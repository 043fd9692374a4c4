"""Terms and factors in the order in which a textbook has them."""

from collections.abc import Collection, Iterable

import sympy as sp
from sympy import Expr

from ...symbolic.printing import without_sign
from ...symbolic.structure import is_linear
from ...symbolic.tree import (
    ONE,
    ZERO,
    Call,
    Indexed,
    Plus,
    Power,
    Sum,
    Times,
    is_call,
    leaves,
    rewrite,
    walk,
)
from .polynomials import Ratio


def raised(base: Expr, exponent: Ratio) -> Expr:
    if exponent == -1 and isinstance(base, Power) and base.args[1].is_Rational:
        return Power(base.args[0], -base.args[1])
    return ONE if not exponent else base if exponent == 1 else Power(base, sp.Integer(exponent))


def times(front: Expr, factors: Iterable[Expr]) -> Expr:
    """The product in a textbook's order."""
    flat = [part for factor in factors for part in _parts(factor, Times) if part is not ONE]
    ordered = sorted(flat, key=_place)
    kept = [part for part in _parts(front, Times) if part is not ONE] + ordered
    return Times(*kept) if kept[1:] else kept[0] if kept else ONE


def plus(terms: Iterable[Expr]) -> Expr:
    """The sum, as 1 - x and 1 + cos(x) rather than -x + 1 and cos(x) + 1."""
    flat = [part for term in terms for part in _parts(term, Plus) if part is not ZERO]
    positive = [term for term in flat if without_sign(term) is None]
    if len(positive) == 1:
        flat.insert(0, flat.pop(flat.index(positive[0])))
    elif len(flat) == 2 and flat[1] is ONE and isinstance(flat[0], Call):
        flat.reverse()
    return Plus(*flat) if flat[1:] else flat[0] if flat else ZERO


def _parts(node: Expr, kind: type[Expr]) -> tuple[Expr, ...]:
    return node.args if isinstance(node, kind) else (node,)


def _is_plain(node: Expr) -> bool:
    return bool(node.is_Symbol) or isinstance(node, Indexed)


def in_customary_order(expr: Expr, own: Collection[Expr], defined: Collection[str]) -> Expr:
    """(σ - y) x as in backpropagation, and a (1 - a) x^a as after the power rule."""

    def change(node: Expr) -> Expr:
        if not isinstance(node, Times) or node in own:
            return node
        brackets = [factor for factor in node.args if isinstance(factor, Plus)]
        exponents = [
            leaves(f.args[1]) for f in node.args if isinstance(f, Power) and _is_plain(f.args[0])
        ]
        if len(brackets) == 1 and _is_error(brackets[0], defined):
            first = brackets
        elif constants := frozenset().union(*exponents):
            first = [f for f in node.args if f.is_Symbol]
            first += [f for f in brackets if leaves(f) <= constants and is_linear(f, constants)]
        else:
            return node
        numbers = [factor for factor in node.args if not (factor.args or leaves(factor))]
        return Times(*numbers, *first, *(f for f in node.args if f not in (*numbers, *first)))

    return rewrite(expr, change)


def _is_error(node: Expr, defined: Collection[str]) -> bool:
    """A prediction less its target."""
    if not (isinstance(node, Plus) and len(node.args) == 2):
        return False
    target = without_sign(node.args[1])
    is_prediction = is_call(node.args[0], "sigmoid") or getattr(node.args[0], "name", "") in defined
    return is_prediction and target is not None and _is_plain(target)


def _place(factor: Expr) -> tuple[bool, float]:
    """Constants, names, brackets, powers of e, functions, brackets with functions, and sums."""
    base, exponent = factor.args if isinstance(factor, Power) else (factor, ONE)
    if base is sp.E or is_call(base, "exp"):
        rank: float = 3
    elif not leaves(base):
        rank = 0 if not base.args or is_call(base, "sqrt") else 4
    elif _is_plain(base):
        rank = 1.5 if leaves(exponent) else 1
    elif isinstance(base, Plus):
        rank = 5 if any(isinstance(node, Call) for node in walk([base])) else 2
    elif isinstance(base, Sum):
        rank = 0.5 if _is_plain(base.args[0]) else 6  # (Σ y) p, as p Σ y - y would mislead
    else:
        rank = 4
    return bool(exponent.is_Rational and exponent.p < 0), rank
