"""Formulas that stand in for one that is not smooth, near a given point.

They are compiled once. The point and a small step from it, the *anchors*, are constants of theirs.
"""

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..symbolic.edges import Anchors
from ..symbolic.printing import as_divisor
from ..symbolic.rewrites import switches
from ..symbolic.tree import Call, Power, is_call, leaves, substitute, walk
from .layout import Layout
from .numbering import name_of

PREFIXES = ("`from ", "`to ")  # of the anchors' names
Rewrite = Callable[[Expr, Collection[Expr], Anchors], Expr]


class StandIn(NamedTuple):
    rewrite: Rewrite  # `smoothed` or `pinned`
    anchors: Floats  # both points in one vector, or a row of them for each group


def moving_in(exprs: tuple[Expr, ...], free: Layout) -> frozenset[Expr]:
    return frozenset(v for expr in exprs for v in leaves(expr) if name_of(v) in free.slices)


def at_anchors(expr: Expr, free: Layout) -> tuple[Expr, Expr]:
    first, second = (
        substitute(expr, {sp.Symbol(name): sp.Symbol(prefix + name) for name in free.slices})
        for prefix in PREFIXES
    )
    return first, second


@lru_cache(maxsize=128)
def rewritten(expr: Expr, rewrite: Rewrite, free: Layout) -> Expr:
    return rewrite(expr, moving_in((expr,), free), lambda part: at_anchors(part, free))


def kink_variables(exprs: tuple[Expr, ...], free: Layout) -> frozenset[int]:
    """The indices of the variables that can reach a kink."""
    places = range(free.size)
    return frozenset().union(*(places[free.slices[name]] for name in _kinked(exprs, free)))


@lru_cache(maxsize=256)
def _kinked(exprs: tuple[Expr, ...], free: Layout) -> frozenset[str]:
    moving, nodes = moving_in(exprs, free), walk(exprs, _is_pole)
    return frozenset(name_of(v) for node in nodes for v in switches(node, moving))


def _is_pole(node: Expr) -> bool:
    """The tip of sqrt(x^2 + y^2) is out of reach where it divides."""
    below = as_divisor(node)
    while isinstance(below, Power) and below.args[1].is_Integer:
        below = below.args[0]
    return (
        below is not None
        and is_call(below, "sqrt")
        and not any(isinstance(part, Call) for part in walk(below.args))
    )
