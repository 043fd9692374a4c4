"""Finite products of factors that floating point cannot hold, such as exp(900)*erfc(30).

Each part is split into a mantissa and an exponent, `value = mantissa*exp(exponent)`, and the
exponents of a product are added before anything is raised to them.
"""

from collections.abc import Sequence

import sympy as sp
from sympy import Expr

from .algebra import add, multiply, subtract
from .functions import FUNCTIONS
from .printing import as_divisor, without_sign
from .tree import (
    ONE,
    ZERO,
    Call,
    Numeral,
    Plus,
    Power,
    Sum,
    Times,
    exact,
    fold,
    is_call,
    leaves,
    walk,
)

Split = tuple[Expr, Expr]
_MODEST_POWER = 8  # a higher power, or one that varies, can overflow


def _is_shifted(node: Expr) -> bool:
    """Whether it is a term of a log-sum-exp, of which the largest is 1."""
    terms = node.args[0].args if is_call(node, "exp") else ()
    return any(is_call(without_sign(term) or term, "common shift") for term in terms)


def _is_steep(node: Expr, args: list[bool]) -> bool:
    """Whether it can leave the range of floats though its variables are modest."""
    if not leaves(node) or _is_shifted(node):
        return False
    if isinstance(node, Power):
        return args[0] or abs(float(exact(multiply(node.args[1])) or 1e9)) > _MODEST_POWER
    if isinstance(node, Call):
        return FUNCTIONS[node.name].split is not None or (node.name == "sqrt" and args[0])
    return isinstance(node, Plus | Times) and any(args)


def at_risk(value: Expr) -> list[Expr]:
    """The parts whose overflow or underflow another part could make up for."""
    steep, found = fold([value], _is_steep), []
    for node in walk([value]):
        parts = [arg for arg in node.args if steep[arg]]
        if (isinstance(node, Times) and parts[1:]) or is_call(node, "log", "lambertw"):
            found += [*parts, *filter(None, map(as_divisor, parts))]
    return list(dict.fromkeys(found))


def checked(value: Expr, risky: Sequence[Expr]) -> Expr:
    """The value, or NaN where one of these is so large that a product may be lost silently."""
    for part in risky:
        value = Call("unless_huge", value, part)
    return value


def extended(exprs: Sequence[Expr]) -> list[Expr]:
    """The same values, however large or small their factors. It loses a digit or two."""
    steep, splits = fold(exprs, _is_steep), dict[Expr, Split]()
    for node in walk(exprs):
        parts = [splits[arg] for arg in node.args]
        if steep[node]:
            splits[node] = _split(node, parts)
        elif is_call(node, "log"):
            splits[node] = add(Call("log", parts[0][0]), parts[0][1]), ZERO
        elif is_call(node, "lambertw"):  # Wright's omega is W of the exponential
            omega = Call("wrightomega", add(Call("log", parts[0][0]), parts[0][1]))
            positive = Call(">", parts[0][0], ZERO)
            splits[node] = Call("where", positive, omega, node.func(_joined(parts[0]))), ZERO
        else:
            splits[node] = node.func(*map(_joined, parts)) if parts else node, ZERO
    return [_joined(splits[expr]) for expr in exprs]


def keeping_sign(expr: Expr) -> Expr:
    """Where `exp(x)` underflows it is still above zero, which a constraint has to know."""
    if isinstance(expr, Sum):
        return expr.func(keeping_sign(expr.args[0]), *expr.args[1:])
    steep = fold([expr], _is_steep)
    if not all(steep[term] for term in (expr.args if isinstance(expr, Plus) else [expr])):
        return expr
    splits = fold([expr], lambda node, parts: _split(node, parts) if steep[node] else (node, ZERO))
    least = Times(Numeral("1e-300"), Call("sign", splits[expr][0]))
    return Plus(expr, Call("where", Call("<", splits[expr][1], sp.Integer(-700)), least, ZERO))


def _split(node: Expr, parts: list[Split]) -> Split:
    mantissas, exponents = zip(*parts, strict=True)
    if isinstance(node, Times):
        return Times(*mantissas), add(*exponents)
    if isinstance(node, Plus):
        distinct = list(dict.fromkeys(exponents))
        largest = Call("max", *distinct) if distinct[1:] else distinct[0]
        return Plus(*(_joined((m, subtract(e, largest))) for m, e in parts)), largest
    if is_call(node, "sqrt"):
        return Call("sqrt", mantissas[0]), multiply(sp.S.Half, exponents[0])
    if isinstance(node, Call):
        split = FUNCTIONS[node.name].split
        assert split is not None
        return split(*map(_joined, parts))
    (base, scale), power = parts[0], _joined(parts[1])
    if abs(float(exact(multiply(power)) or 1e9)) <= _MODEST_POWER:
        return Power(base, power), multiply(power, scale)
    size = Call("where", Call("=", base, ZERO), ONE, Call("abs", base))
    return Power(Call("sign", base), power), Times(power, add(Call("log", size), scale))


def _joined(split: Split) -> Expr:
    mantissa, exponent = split
    return mantissa if exponent is ZERO else Times(mantissa, Call("exp", exponent))
