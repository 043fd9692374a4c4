"""Forms of a formula that are safer to compute, and equal to it or tend to it."""

from collections.abc import Collection, Sequence

import sympy as sp
from sympy import Expr

from .algebra import add, multiply, negative, subtract
from .edges import Anchors
from .functions import FUNCTIONS, REAL_POWERS
from .predictor import Predicted
from .printing import as_divisor, without_sign
from .structure import addends, is_linear, terms_of, tidied
from .tree import (
    ONE,
    Call,
    Numeral,
    Plus,
    Power,
    Times,
    difference,
    exact,
    fold,
    is_call,
    leaves,
    rewrite,
    size,
    walk,
)

_TINY = Numeral("1e-60")  # keeps a width of zero from being divided by
_FRACTION = 20  # nodes of an exponent that is worked out, to see whether it is a fraction


def exponent_of(expr: Expr) -> Expr | None:
    """u, for `exp(u)` or `e^u`."""
    natural = is_call(expr, "exp") or (isinstance(expr, Power) and expr.args[0] is sp.E)
    return expr.args[-1] if natural else None


def _one_plus_exp(expr: Expr) -> Expr | None:
    """u, for `1 + exp(u)`."""
    if isinstance(expr, Plus) and len(expr.args) == 2 and ONE in expr.args:
        return exponent_of(expr.args[expr.args[0] is ONE])
    return None


def as_sigmoid(expr: Expr) -> Expr | None:
    """u, for `sigmoid(u)` or `1/(1 + exp(-u))`."""
    if is_call(expr, "sigmoid"):
        return expr.args[0]
    divisor = as_divisor(multiply(expr))
    u = None if divisor is None else _one_plus_exp(divisor)
    return None if u is None else negative(u)


def _complement(expr: Expr) -> Expr | None:
    """`1 - sigmoid(u)` and `1 ± erf(u)`, in the forms that keep their digits near 0."""
    if not (isinstance(expr, Plus) and len(expr.args) == 2 and ONE in expr.args):
        return None
    added = expr.args[expr.args[0] is ONE]
    if is_call(added, "erf"):
        return Call("erfc", negative(added.args[0]))
    if (taken := without_sign(added)) is None:
        return None
    if is_call(taken, "erf"):
        return Call("erfc", *taken.args)
    return None if (u := as_sigmoid(taken)) is None else Call("sigmoid", negative(u))


def stabilised(expr: Expr) -> Expr:
    """Replace the forms whose parts overflow or cancel where their value is modest."""

    def change(node: Expr) -> Expr:
        if (complement := _complement(node)) is not None:
            return complement
        if is_call(node, "log") and (u := as_sigmoid(node.args[0])) is not None:
            return negative(Call("softplus", negative(u)))
        if is_call(node, "log") and isinstance(inside := node.args[0], Plus):
            if (u := _one_plus_exp(inside)) is not None:
                return Call("softplus", u)
            exponents = [exponent_of(term) for term in inside.args]
            if len(exponents) == 2 and None not in exponents:
                return add(exponents[0], Call("softplus", subtract(exponents[1], exponents[0])))
        if isinstance(node, Times):
            above = {exponent_of(factor): factor for factor in node.args}
            for factor in node.args:
                u = None if (below := as_divisor(factor)) is None else _one_plus_exp(below)
                if u is not None and u in above:
                    rest = list(node.args)
                    rest.remove(factor)
                    rest[rest.index(above[u])] = Call("sigmoid", u)
                    return Times(*rest) if rest[1:] else rest[0]
        return node

    return rewrite(expr, change)


def with_real_roots(expr: Expr) -> Expr:
    """A power that is a fraction with an odd denominator has a value below zero too."""

    def change(node: Expr) -> Expr:
        if not isinstance(node, Power) or leaves(node.args[1]) or size(node.args[1]) > _FRACTION:
            return node
        base, ratio = node.args[0], tidied(node.args[1])
        if not ratio.is_Rational or ratio.q == 1 or ratio.q % 2 == 0:
            return node
        return Call(REAL_POWERS[ratio.p % 2], base, ratio)

    return rewrite(expr, change)


def guarded(exprs: Sequence[Expr], values: int = 1) -> list[Expr]:
    """Take the limit where a product is 0 times infinity.

    The first `values` expressions are values, which must stay undefined where they are; only
    `0*log(0)` is mended in them. The rest are their derivatives. There, an undefined product
    beside a finite value comes from a factor that has saturated, as with `x^h*log(x)` at 0,
    and is taken as 0.
    """
    in_values = set(walk(exprs[:values]))
    unbounded = fold(exprs, _may_be_infinite)

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if not isinstance(node, Times):
            return node.func(*args) if args else node
        if node not in in_values:
            return Call("or_zero", Times(*args)) if unbounded[node] else Times(*args)
        for k, factor in enumerate(args):
            if is_call(factor, "log"):
                rest = [*args[:k], *args[k + 1 :]]
                return Call("xlogy", Times(*rest) if rest[1:] else rest[0], factor.args[0])
        return Times(*args)

    done = fold(exprs, visit)
    return [done[expr] for expr in exprs]


def may_be_undefined(expr: Expr) -> bool:
    return fold([expr], _may_be_infinite)[expr]


def _may_be_infinite(node: Expr, args: list[bool]) -> bool:
    if isinstance(node, Power) and not (node.args[1].is_Integer and node.args[1].p > 0):
        return bool(leaves(node))
    if isinstance(node, Call):
        return bool(leaves(node)) and node.name not in ("sin", "cos", "sign", "step")
    return any(args) or isinstance(node, Predicted)


def switches(node: Expr, moving: Collection[Expr]) -> frozenset[Expr]:
    """The moving variables that can bring this node to a kink or a jump."""
    if is_call(node, "sqrt") or (isinstance(node, Power) and exact(multiply(node.args[1])) == 0.5):
        parts = node.args[:1] if _has_tip(node.args[0], moving) else ()
    elif is_call(node, "where") and is_call(node.args[0], "past seam"):
        return frozenset()
    elif isinstance(node, Call) and FUNCTIONS[node.name].smooth:
        parts = node.args[:1] if node.name == "where" else node.args
    else:
        return frozenset()
    return frozenset().union(*map(leaves, parts)).intersection(moving)


def _has_tip(inside: Expr, moving: Collection[Expr]) -> bool:
    """Whether the root of this can be a cone: it is made of squares that may all vanish at once."""
    parts = [term.expr for part in addends(inside) for term in terms_of(part)]
    return not is_linear(inside, moving) and all(
        not leaves(part).isdisjoint(moving) for part in parts
    )


def smoothed(expr: Expr, moving: Collection[Expr], anchors: Anchors) -> Expr:
    """Round off every kink, over as far as its argument moves between the anchors."""

    def width(u: Expr) -> Expr:
        return Plus(Call("abs", difference(*anchors(u))), _TINY)

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if not switches(node, moving):
            return node.func(*args) if args else node
        name, args = ("sqrt", args[:1]) if isinstance(node, Power) else (node.name, args)
        smooth = FUNCTIONS[name].smooth
        assert smooth is not None
        return smooth(width, *args)

    return fold([expr], visit)[expr]
