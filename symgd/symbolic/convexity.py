"""Convexity that a formula's structure shows, by the rules of disciplined convex programming
(Grant, Boyd and Ye, 2006). What they cannot show may still be convex."""

from collections.abc import Callable
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from .algebra import multiply
from .functions import FUNCTIONS, REAL_POWERS
from .predictor import Predicted
from .rewrites import exponent_of
from .tree import Call, Indexed, Plus, Power, Sum, Times, exact, is_call, leaves, walk


class Form(NamedTuple):
    convex: bool = False
    concave: bool = False
    sign: int = 0  # 1 if it is never negative, -1 if it is never positive
    degree: float = float("inf")  # as a polynomial

    @property
    def affine(self) -> bool:
        return self.convex and self.concave

    def times(self, sign: int) -> Form:
        """After a constant factor of this sign, which is 0 if that is unknown."""
        convex, concave = (self.convex, self.concave)[:: sign or 1]
        return Form(
            convex and (bool(sign) or concave),
            concave and (bool(sign) or convex),
            self.sign * sign,
            self.degree,
        )


def constant(sign: int) -> Form:
    return Form(True, True, sign, 0)


def form_of(expr: Expr, known: Callable[[Expr], Form], is_square: Callable[[Expr], bool]) -> Form:
    """`known` gives the form of a variable, or of a part that holds none.

    `is_square` tells by its numbers whether a quadratic is a sum of squares.
    """
    forms: dict[Expr, Form] = {}
    for node in walk([expr], lambda node: isinstance(node, Indexed) or not leaves(node)):
        if node in leaves(node) or not leaves(node):
            forms[node] = known(node)
        else:
            forms[node] = _combined(node, [forms[arg] for arg in node.args], forms, is_square)
    return forms[expr]


def _combined(
    node: Expr, args: list[Form], forms: dict[Expr, Form], is_square: Callable[[Expr], bool]
) -> Form:
    if isinstance(node, Sum):
        return args[0]
    is_settled = is_call(node, "where") and not args[0].degree  # by data and indices alone
    if isinstance(node, Plus) or is_settled:
        convex, concave, signs, degrees = zip(*args[is_settled:], strict=True)
        return Form(
            all(convex), all(concave), signs[0] if len(set(signs)) == 1 else 0, max(degrees)
        )
    if isinstance(node, Times):
        return _product(node, args, forms)
    if is_call(node, "sqrt") or isinstance(node, Power):
        power = 0.5 if isinstance(node, Call) else exact(multiply(node.args[1]))
        inside = node.args[0]
        if power == 0.5 and (
            _is_sum_of_squares(inside, forms) or (args[0].degree == 2 and is_square(inside))
        ):
            return Form(convex=True, sign=1) if args[0].degree else constant(1)
        if power is not None:
            return _power(args[0], float(power))
        positive = node.args[0] is sp.E or (exact(node.args[0]) or 0) > 1
        if not any(arg.degree for arg in args):
            return constant(max(args[0].sign, 0))
        if positive:
            return Form(convex=args[1].convex, sign=1)
        return Form(convex=True, sign=1) if _is_exponential(*args) else Form()
    if is_call(node, *REAL_POWERS):
        return _real_power(args[0], float(node.args[1]), node.name == "even power")
    if isinstance(node, Predicted):
        return Form() if any(arg.degree for arg in args) else constant(0)
    function = FUNCTIONS[node.name]
    sign = int(
        node.name in ("exp", "abs", "cosh", "softplus", "relu")
        or (node.name == "max" and max(a.sign for a in args) > 0)
    )
    if not any(arg.degree for arg in args):
        return constant(sign)
    if node.name == "log" and _is_log_convex(node.args[0], forms):
        return Form(convex=True)
    if function.convexity == "convex":  # those that do not increase are even
        rises = [function.increasing or arg.sign > 0 for arg in args]
        return Form(
            convex=all(a.affine or (a.convex and up) for a, up in zip(args, rises, strict=True)),
            sign=sign,
        )
    return Form(concave=function.convexity == "concave" and all(arg.concave for arg in args))


def _product(node: Expr, args: list[Form], forms: dict[Expr, Form]) -> Form:
    varying = [part for part, form in zip(node.args, args, strict=True) if form.degree]
    sign = 1
    for form in args:
        sign *= 1 if form.degree else form.sign
    if len(varying) < 2:
        return (forms[varying[0]] if varying else constant(1)).times(sign)
    if len(varying) == 2:
        for first, second in (varying, varying[::-1]):
            if forms[first].affine and (first == second or _is_log_ratio(second, first, forms)):
                return Form(convex=True, degree=sum(form.degree for form in args)).times(sign)
            if _is_affine_squared(first, forms) and _is_convex_reciprocal(second, forms):
                return Form(convex=True, sign=1).times(sign)
    if all(_is_log_convex(part, forms) for part in varying):
        return Form(convex=True, sign=1).times(sign)
    for part in varying:
        sign *= forms[part].sign
    return Form(sign=sign, degree=sum(form.degree for form in args))


def _is_log_ratio(expr: Expr, top: Expr, forms: dict[Expr, Form]) -> bool:
    """log(top), log(c*top) or log(c*top/v), as in an entropy or a relative one."""
    if not is_call(expr, "log"):
        return False
    inside = expr.args[0]
    factors = [*inside.args] if isinstance(inside, Times) and inside != top else [inside]
    if top not in factors:
        return False
    factors.remove(top)
    varying = [part for part in factors if forms[part].degree]
    return (
        all(forms[part].sign > 0 for part in factors)
        and len(varying) < 2
        and all(_is_convex_reciprocal(part, forms) for part in varying)
    )


def _is_affine_squared(expr: Expr, forms: dict[Expr, Form]) -> bool:
    return isinstance(expr, Power) and expr.args[1] == 2 and forms[expr.args[0]].affine


def _is_convex_reciprocal(expr: Expr, forms: dict[Expr, Form]) -> bool:
    """1/v, for a concave v that is never negative."""
    if not (isinstance(expr, Power) and expr.args[1] == -1):
        return False
    return forms[expr.args[0]].concave and forms[expr.args[0]].sign > 0


def _power(base: Form, power: float) -> Form:
    even = power % 2 == 0
    sign = 1 if even or power % 1 else base.sign
    if not base.degree or power in (0, 1):
        return base if power == 1 else constant(sign)
    degree = base.degree * power if power > 0 and power % 1 == 0 else float("inf")
    # A fractional power has no value below zero, which leaves an affine base a convex domain.
    positive = base.sign > 0 or (power % 1 != 0 and base.concave)
    if power > 1:
        return Form((base.affine and even) or (base.convex and positive), False, sign, degree)
    if power > 0:
        return Form(False, base.concave, sign, degree)
    return Form(base.concave and positive, False, sign, degree)


def _real_power(base: Form, power: float, even: bool) -> Form:
    if base.sign > 0:
        return _power(base, power)
    if not base.degree:
        return constant(1 if even else base.sign)
    return Form(convex=even and base.affine and power > 1, sign=1 if even else base.sign)


def _is_exponential(base: Form, exponent: Form) -> bool:
    return not base.degree and base.sign > 0 and exponent.affine


def _is_log_convex(expr: Expr, forms: dict[Expr, Form]) -> bool:
    """Positive multiples of exponentials of convex parts, added up, as in log-sum-exp."""
    if not forms[expr].degree:
        return forms[expr].sign > 0
    if isinstance(expr, Plus | Times | Sum):
        parts = expr.args[:1] if isinstance(expr, Sum) else expr.args
        return all(_is_log_convex(part, forms) for part in parts)
    if (exponent := exponent_of(expr)) is not None:
        return forms[exponent].convex
    if isinstance(expr, Power):
        return _is_exponential(*(forms[arg] for arg in expr.args))
    return is_call(expr, "cosh") and forms[expr.args[0]].affine


def _is_sum_of_squares(expr: Expr, forms: dict[Expr, Form]) -> bool:
    """Of affine parts, so that its root is a norm."""

    def is_square(node: Expr) -> bool:
        if not forms[node].degree:
            return forms[node].sign > 0
        if isinstance(node, Plus | Sum):
            return all(map(is_square, node.args[:1] if isinstance(node, Sum) else node.args))
        if isinstance(node, Times):
            return sum(forms[arg].degree > 0 for arg in node.args) == 1 and all(
                map(is_square, node.args)
            )
        return _is_affine_squared(node, forms)

    return is_square(expr)
