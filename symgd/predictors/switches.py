"""The kinks and jumps of differential equations, at which the integrator has to stop.

Each is replaced by a *mode*: a number that is held until its *level* leaves a range. Between those
times the equations are smooth.
"""

from collections.abc import Collection, Sequence
from functools import reduce
from math import floor, inf
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..symbolic.algebra import add, divide, multiply, negative, subtract
from ..symbolic.tree import HALF, MINUS_ONE, ONE, ZERO, Call, fold, leaves, substitute
from .system import Sensitivities, System


class Switch(NamedTuple):
    mode: sp.Symbol
    level: Expr
    counts: bool  # the mode is the floor of the level, and otherwise its sign

    def mode_at(self, level: float) -> float:
        return float(floor(level) if self.counts else (level > 0) - (level < 0))

    def range(self, mode: float) -> tuple[float, float]:
        if self.counts:
            return mode, mode + 1
        return -inf if mode < 0 else 0.0, inf if mode > 0 else 0.0

    def next_mode(self, mode: float, heading: float) -> float:
        return mode + heading if self.counts else heading


def with_modes(
    exprs: Sequence[Expr], varying: Collection[Expr]
) -> tuple[tuple[Expr, ...], list[Switch]]:
    """The smooth formulas, and their switches, each after any whose mode its level holds."""
    switches: dict[tuple[Expr, bool], Switch] = {}

    def mode(level: Expr, counts: bool = False) -> Expr:
        new = Switch(sp.Symbol(f"`mode{len(switches)}"), level, counts)
        return switches.setdefault((level, counts), new).mode

    def chosen(relation: str, a: Expr, b: Expr) -> Expr:
        return Call("where", Call(relation, mode(subtract(a, b)), ZERO), a, b)

    def visit(node: Expr, args: list[Expr]) -> Expr:
        if not isinstance(node, Call) or all(leaves(arg).isdisjoint(varying) for arg in args):
            return node.func(*args) if args else node
        match node.name, args:
            case "<" | "<=" | ">" | ">=" | "=" | "!=", [a, b]:
                return Call(node.name, mode(subtract(a, b)), ZERO)
            case "sign", [u]:
                return mode(u)
            case "step", [u]:
                return multiply(HALF, add(ONE, mode(u)))
            case "abs", [u]:
                return multiply(mode(u), u)
            case "relu", [u]:
                return chosen(">", u, ZERO)
            case "max" | "min", _:
                return reduce(lambda a, b: chosen(">" if node.name == "max" else "<", a, b), args)
            case "floor", [u]:
                return mode(u, True)
            case "ceil", [u]:
                return negative(mode(negative(u), True))
            case "mod", [a, b]:
                return subtract(a, multiply(b, mode(divide(a, b), True)))
        return node.func(*args)

    done = fold(exprs, visit)
    return tuple(done[expr] for expr in exprs), [*switches.values()]


def on_switch(
    system: System, slopes: tuple[Expr, ...], switch: Switch
) -> tuple[tuple[Expr, ...], Switch]:
    """The equations while both sides push the states onto a switch, as in static friction.

    They are the blend of the sides that keeps its level (Filippov, 1988). The switch that is
    returned in its place has a positive level for as long as that lasts.
    """
    sides = [tuple(substitute(f, {switch.mode: m}) for f in slopes) for m in (ONE, MINUS_ONE)]
    above, below = (Sensitivities(system, side).by_time(switch.level) for side in sides)
    share = divide(below, subtract(below, above))
    blends = tuple(
        low if high is low else add(low, multiply(share, add(high, negative(low))))
        for high, low in zip(*sides, strict=True)
    )
    return blends, switch._replace(level=negative(multiply(above, below)))
