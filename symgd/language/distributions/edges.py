"""Where a typed density ends by itself, as (x - a)^k does at a. Beyond that it is 0."""

from sympy import Expr

from ...symbolic.algebra import add, divide, multiply, negative, subtract
from ...symbolic.calculus import differentiate
from ...symbolic.structure import tidied
from ...symbolic.tree import (
    ONE,
    TWO,
    ZERO,
    Call,
    Plus,
    Power,
    exact,
    is_call,
    leaves,
    substitute,
    walk,
)
from .forms import is_never_negative, raised_factors


def bases_of(density: Expr, x: Expr) -> list[Expr]:
    """Of its factors that are roots or real powers, and so end where these turn negative."""
    powers = (f for f in raised_factors(density) if isinstance(f, Power) or is_call(f, "sqrt"))
    real = (f for f in powers if not (f.args[1:] and isinstance(exact(f.args[1]), int)))
    bases = dict.fromkeys(f.args[0] for f in real)
    return [base for base in bases if x in leaves(base) and not is_never_negative(base)]


def without_guard(density: Expr, x: Expr) -> Expr:
    """where(t > 0, t^k, 0) says no more than t^k, which has no jump to follow."""
    if not (is_call(density, "where") and is_call(density.args[0], "<", "<=", ">", ">=")):
        return density
    test, inside, outside = density.args
    larger, smaller = test.args if ">" in test.name else test.args[::-1]
    if inside is ZERO:
        larger, smaller, inside, outside = smaller, larger, outside, inside
    bases = map(tidied, bases_of(inside, x))
    return inside if outside is ZERO and tidied(subtract(larger, smaller)) in bases else density


def centred(density: Expr, x: Expr) -> Expr:
    """Without a location that only shifts it, as that leaves its integral over all numbers."""
    sums = [n for n in walk([density]) if isinstance(n, Plus) and differentiate(n, x) is ONE]
    for shifted in reversed(sums):
        if x not in leaves(substitute(density, {shifted: ONE})):
            return substitute(density, {shifted: x})
    return density


def positive_range(base: Expr, x: Expr) -> tuple[Expr | None, Expr | None]:
    """Of a line or a parabola whose direction is known. Otherwise its ends are left open."""
    slope = differentiate(base, x)
    if rise := exact(slope):
        zero = tidied(negative(divide(substitute(base, {x: ZERO}), slope)))
        return (zero, None) if rise > 0 else (None, zero)
    bend = tidied(negative(differentiate(slope, x)))
    if bend is ZERO or x in leaves(bend) or not is_never_negative(bend):
        return None, None
    top = tidied(divide(substitute(slope, {x: ZERO}), bend))
    reach = Call("sqrt", tidied(divide(multiply(TWO, substitute(base, {x: top})), bend)))
    return subtract(top, reach), add(top, reach)
