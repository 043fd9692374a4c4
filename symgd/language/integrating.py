"""`integral(formula, u = a..b)`, from the text to a function with no closed form."""

from collections.abc import Mapping

import sympy as sp
from sympy import Expr

from ..errors import InputError
from ..symbolic.printing import brief
from ..symbolic.specification import Specification
from ..symbolic.structure import written_out
from ..symbolic.tree import (
    Bound,
    Indexed,
    Integral,
    Sum,
    integral_over,
    leaves,
    negated,
    rewrite,
    substitute,
    walk,
)
from .grammar import Item, shallow, value
from .tokens import Misread, Token

INFINITE = ("inf", "oo", "infinity", "Inf", "Infinity", "∞")
_LIMITS = {sp.Symbol(word): sp.oo for word in INFINITE}
_LIMITS |= {negated(word): -sp.oo for word in _LIMITS}


def integral_of(items: list[Item], token: Token) -> Expr:
    ranges = [item for item in items[1:] if isinstance(item, tuple)]
    if not ranges or len(ranges) < len(items) - 1:
        raise Misread("Write an integral as integral(exp(-u^2), u = 0..x).", token)
    expr = value(items[0], token)
    for variable, *limits in reversed(ranges):
        limits = [_LIMITS.get(limit, limit) for limit in limits]
        if any(node in _LIMITS for node in walk(limits)):
            raise Misread("An infinite limit stands alone. Write inf or -inf.", token)
        expr = shallow(integral_over(expr, variable, *limits))
    return expr


def scoped(expr: Expr, written: Specification, values: Mapping[Expr, Expr]) -> Expr:
    """In an integrand, a definition that holds the variable is written out, and so is a sum."""

    def with_limits_known(node: Expr) -> Expr:
        if not isinstance(node, Sum):
            return node
        return node.func(*node.args[:2], *(substitute(end, values) for end in node.args[2:]))

    def change(node: Expr) -> Expr:
        if not isinstance(node, Integral):
            return node
        term, variable, *limits = node.args
        name, inlined = sp.Symbol(variable.name), dict[Expr, Expr]()
        for quantity, body in written.quantities([term]).items():
            body = substitute(body, inlined)
            is_own = name in leaves(body) and name not in walk(quantity.args)
            if is_own or (
                variable in walk([body]) and any(isinstance(n, Sum) for n in walk([body]))
            ):
                inlined[quantity] = substitute(body, {name: variable}) if is_own else body
        return Integral(rewrite(substitute(term, inlined), with_limits_known), variable, *limits)

    return rewrite(expr, change)


def with_quadratures(expr: Expr) -> Expr:
    def change(node: Expr) -> Expr:
        if not isinstance(node, Integral):
            return node
        from ..predictors.integrals import integral

        term, variable, *limits = node.args
        parts = walk([term], lambda part: isinstance(part, Sum))
        sums = {p: written_out(p) for p in parts if isinstance(p, Sum) and variable in leaves(p)}
        for entry in (part for part in walk([term]) if isinstance(part, Indexed)):
            if any(isinstance(part, Bound) for part in walk(entry.args)):
                raise InputError(
                    f"{brief(entry)} has the variable of an integral in its index. "
                    "Add entries up with sum(...)."
                )
        return integral(substitute(term, sums), variable, *limits)

    return rewrite(expr, change)
