"""Where a formula in one unknown may change quickly: its peaks, poles, kinks and jumps."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import sympy as sp
from sympy import Expr

from ..symbolic.algebra import add, divide, multiply, negative, subtract
from ..symbolic.calculus import differentiate
from ..symbolic.functions import FUNCTIONS, REAL_POWERS, is_comparison
from ..symbolic.kinks import nearest_whole
from ..symbolic.structure import is_linear, tidied
from ..symbolic.tree import (
    MINUS_ONE,
    ONE,
    TWO,
    ZERO,
    Call,
    Plus,
    Power,
    Times,
    difference,
    is_call,
    leaves,
    substitute,
    walk,
)
from .closures import UNKNOWN

_MOST = 48
_TRUE, _FALSE = Call("<", ZERO, ONE), Call("<", ONE, ZERO)
_INVERSES: dict[str, Callable[[Expr], list[Expr]]] = {
    "exp": lambda v: [Call("log", v)],
    "log": lambda v: [Call("exp", v)],
    "log10": lambda v: [Power(sp.Integer(10), v)],
    "log2": lambda v: [Power(TWO, v)],
    "sqrt": lambda v: [Power(v, TWO)],
    "abs": lambda v: [v, negative(v)],
}


def varies(expr: Expr) -> bool:
    return UNKNOWN in leaves(expr)


def zero_of_line(expr: Expr) -> Expr | None:
    """Where it vanishes, if it is a straight line in the unknown."""
    if not is_linear(expr, [UNKNOWN]) or varies(slope := differentiate(expr, UNKNOWN)):
        return None
    if slope is ZERO or any(map(is_comparison, walk([expr]))):
        return None
    return negative(divide(tidied(substitute(expr, {UNKNOWN: ZERO})), slope))


def places_where(expr: Expr, value: Expr = ZERO) -> list[Expr]:
    """Where it may have this value, as far as undoing its operations shows. Some may be false."""
    if (zero := zero_of_line(subtract(expr, value))) is not None:
        return [zero]
    holding = [arg for arg in expr.args if varies(arg)]
    if len(holding) != 1:
        return []
    others = [arg for arg in expr.args if not varies(arg)]
    values: list[Expr] = []
    if isinstance(expr, Plus):
        values = [add(value, *map(negative, others))]
    elif isinstance(expr, Times):
        values = [divide(value, multiply(*others))]
    elif isinstance(expr, Power) and not varies(expr.args[0]):
        values = [divide(Call("log", value), Call("log", expr.args[0]))]
    elif isinstance(expr, Power) or is_call(expr, *REAL_POWERS):
        root = Power(Call("abs", value), Power(others[0], MINUS_ONE))
        values = [root] if others[0] is MINUS_ONE and not leaves(value) else [root, negative(root)]
    elif isinstance(expr, Call) and expr.name in _INVERSES:
        values = _INVERSES[expr.name](value)
    return [place for inner in values for place in places_where(holding[0], inner)][:4]


def landmarks(expr: Expr) -> list[Expr]:
    """0, and where a sum vanishes or two things that are compared meet."""
    gaps = []
    for node in filter(varies, walk([expr])):
        if isinstance(node, Plus) or is_call(node, "log"):
            gaps.append(node)
        elif (is_comparison(node) and node.name != "and") or is_call(node, "max", "min"):
            gaps += [subtract(node.args[0], other) for other in node.args[1:]]
    found = [place for gap in gaps[: 4 * _MOST] if varies(gap) for place in places_where(gap)]
    return list(dict.fromkeys([ZERO, *found]))[:_MOST]


def singular_parts(expr: Expr) -> Iterator[Expr]:
    """Those that are 0 at a pole, or at the edge of the domain."""
    for node in walk([expr]):
        is_root = isinstance(node, Power) and not (node.args[1].is_Integer and node.args[1].p > 0)
        if is_root or is_call(node, *REAL_POWERS):
            yield node.args[0]
        elif isinstance(node, Call):
            yield from (difference(node.args[0], edge) for edge in FUNCTIONS[node.name].edges)


def poles_and_edges(expr: Expr) -> list[Expr]:
    """Other than 0."""
    found = (place for part in singular_parts(expr) if varies(part) for place in places_where(part))
    return [place for place in dict.fromkeys(found) if place is not ZERO][:_MOST]


@dataclass
class Jump:
    """What some parts of a formula are just before a rising level passes a mark, and just after."""

    level: Expr
    is_repeated: bool  # the marks are all whole numbers, and not just 0
    before: dict[Expr, Expr] = field(default_factory=dict)
    after: dict[Expr, Expr] = field(default_factory=dict)

    def sides(self, expr: Expr) -> tuple[Expr, Expr]:
        return substitute(expr, self.before), substitute(expr, self.after)


def jumps_of(expr: Expr) -> list[Jump]:
    found: dict[tuple[Expr, bool], Jump] = {}
    for node in filter(varies, walk([expr])):
        if not (step := _step(node)):
            continue
        level, before, after = step
        is_repeated = is_call(node, "floor", "ceil", "mod")
        opposite = add(*map(negative, level.args)) if isinstance(level, Plus) else negative(level)
        for known, _ in found:
            if not is_repeated and (known, False) in found and subtract(opposite, known) is ZERO:
                level, before, after = known, after, before
                break
        jump = found.setdefault((level, is_repeated), Jump(level, is_repeated))
        jump.before[node], jump.after[node] = before, after
    return [jump for jump in found.values() if varies(jump.level)]


def _step(node: Expr) -> tuple[Expr, Expr, Expr] | None:
    if is_call(node, "step", "sign"):
        return node.args[0], ZERO if node.name == "step" else MINUS_ONE, ONE
    if is_call(node, "<", "<=", ">", ">="):
        larger, smaller = node.args if ">" in node.name else node.args[::-1]
        return subtract(larger, smaller), _FALSE, _TRUE
    if is_call(node, "floor", "ceil"):
        after = add(nearest_whole(node.args[0]), ONE if node.name == "ceil" else ZERO)
        return node.args[0], subtract(after, ONE), after
    if is_call(node, "mod"):
        return divide(*node.args), node.args[1], ZERO
    return None
