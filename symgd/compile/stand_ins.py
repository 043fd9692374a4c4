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
from ..symbolic.rewrites import switches
from ..symbolic.tree import Indexed, leaves, substitute, walk
from .layout import Layout

PREFIXES = ("`from ", "`to ")  # of the anchors' names
Rewrite = Callable[[Expr, Collection[Expr], Anchors], Expr]


class StandIn(NamedTuple):
    rewrite: Rewrite  # `smoothed` or `pinned`
    anchors: Floats  # both points in one vector, or a row of them for each group


def name_of(variable: Expr) -> str:
    return variable.args[0].name if isinstance(variable, Indexed) else variable.name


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


@lru_cache(maxsize=256)
def kink_variables(exprs: tuple[Expr, ...], free: Layout) -> frozenset[int]:
    """The indices of the variables that can reach a kink."""
    moving = moving_in(exprs, free)
    names = {name_of(v) for node in walk(exprs) for v in switches(node, moving)}
    return frozenset(k for name in names for k in range(free.size)[free.slices[name]])
