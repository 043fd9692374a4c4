"""For each function with a kink or a jump, a smooth one that tends to it as a width shrinks."""

from collections.abc import Callable

import sympy as sp
from sympy import Expr

from .algebra import add, divide, multiply, power, subtract
from .tree import HALF, MINUS_ONE, TWO, Call, Plus, Power

Widths = Callable[[Expr], Expr]  # how far around the zero of an expression to round a kink off


def smooth_abs(width: Widths, u: Expr) -> Expr:
    return Call("sqrt", Plus(Power(u, TWO), Power(width(u), TWO)))


def smooth_tip(width: Widths, u: Expr) -> Expr:
    """Lifts the tip of a cone such as sqrt(x^2 + y^2), and next to nothing away from it."""
    return Call("sqrt", Plus(u, divide(power(width(u), 2), Plus(width(u), multiply(HALF, u)))))


def smooth_max(width: Widths, *args: Expr) -> Expr:
    if len(args) == 1:
        return args[0]
    sides = args[: len(args) // 2], args[len(args) // 2 :]
    a, b = (smooth_max(width, *side) for side in sides)
    gap = width(subtract(*(Call("max", *side) if side[1:] else side[0] for side in sides)))
    return multiply(HALF, Plus(a, b, smooth_abs(lambda _: gap, subtract(a, b))))


def smooth_step(width: Widths, u: Expr) -> Expr:
    """A cubic from 0 to 1 across the width, and exactly 0 or 1 outside it."""
    t = divide(u, width(u))
    cubic = add(HALF, multiply(sp.Rational(3, 4), t), multiply(sp.Rational(-1, 4), power(t, 3)))
    return Call("where", Call("<", Call("abs", u), width(u)), cubic, Call("step", u))


def smooth_where(width: Widths, condition: Expr, yes: Expr, no: Expr) -> Expr:
    if condition.name == "and":
        first, second = condition.args
        return smooth_where(width, first, smooth_where(width, second, yes, no), no)
    sharp = Call("where", condition, yes, no)
    if condition.name in ("=", "!="):
        return sharp
    u = subtract(*(condition.args if ">" in condition.name else condition.args[::-1]))
    blend = add(no, multiply(smooth_step(width, u), subtract(yes, no)))
    return Call("where", Call("<", Call("abs", u), width(u)), blend, sharp)


def nearest_whole(u: Expr) -> Expr:
    return Call("floor", Plus(u, HALF))


def smooth_floor(width: Widths, u: Expr) -> Expr:
    nearest = nearest_whole(u)
    return add(nearest, MINUS_ONE, smooth_step(lambda _: width(u), subtract(u, nearest)))
