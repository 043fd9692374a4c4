"""`integral(formula, u = a..b)`, and the scope of its variable."""

import sympy as sp
from sympy import Expr

from ..symbolic.specification import Specification
from ..symbolic.tree import (
    Integral,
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


def scoped(expr: Expr, written: Specification) -> Expr:
    """In an integrand, a definition that holds the variable is written out."""

    def change(node: Expr) -> Expr:
        if not isinstance(node, Integral):
            return node
        term, variable, *limits = node.args
        name, inlined = sp.Symbol(variable.name), dict[Expr, Expr]()
        for quantity, body in written.quantities([term]).items():
            body = substitute(body, inlined)
            if name in leaves(body) and name not in walk(quantity.args):
                inlined[quantity] = substitute(body, {name: variable})
        return Integral(substitute(term, inlined), variable, *limits)

    return rewrite(expr, change)
