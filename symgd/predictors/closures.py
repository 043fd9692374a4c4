"""A formula in one unknown, with all else that it holds taken out as arguments."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..symbolic.predictor import Predicted
from ..symbolic.tree import Sum, leaves, substitute, walk

UNKNOWN = sp.Symbol("`unknown")


def slots(count: int) -> tuple[Expr, ...]:
    return tuple(sp.Symbol(f"`slot{k}") for k in range(count))


def closed(exprs: Sequence[Expr], unknown: Expr) -> tuple[list[Expr], tuple[Expr, ...]]:
    """The formulas in `UNKNOWN` and slots, and what fills the slots."""

    def is_argument(node: Expr) -> bool:
        is_whole = node in leaves(node) or isinstance(node, Sum | Predicted)
        return is_whole and unknown not in leaves(node)

    args = tuple(filter(is_argument, walk(exprs, is_argument)))
    blanks = {unknown: UNKNOWN, **dict(zip(args, slots(len(args)), strict=True))}
    return [substitute(expr, blanks) for expr in exprs], args


def opened(expr: Expr, unknown: Expr, args: Sequence[Expr]) -> Expr:
    return substitute(expr, {UNKNOWN: unknown, **dict(zip(slots(len(args)), args, strict=True))})


def stacked(values: Sequence[Any], shape: tuple[int, ...]) -> Floats:
    """What a compiled function returns, in which a constant is a plain number, as one array."""
    table = np.empty((len(values), *shape))
    for row, value in enumerate(values):
        table[row] = value
    return table


def in_chunks(solve: Callable[[Floats], Floats], size: int) -> Callable[..., list[Any]]:
    """Lets a function from (arguments, cases) to (values, cases) take arrays that broadcast.

    A run of equal cases, such as the rows of a group, is worked out once.
    """

    def evaluate(*args: Any) -> list[Any]:
        shape = np.broadcast_shapes(*map(np.shape, args))
        table = stacked(args, shape).reshape(len(args), int(np.prod(shape)))
        is_new = np.ones(table.shape[1], bool)
        is_new[1:] = (table[:, 1:] != table[:, :-1]).any(axis=0)
        cases = table[:, is_new] if is_new.size else np.full((len(args), 1), np.nan)
        with np.errstate(all="ignore"):
            found = [solve(cases[:, k : k + size]) for k in range(0, cases.shape[1], size)]
        values = np.concatenate(found, axis=1)[:, np.cumsum(is_new) - 1]
        return list(values.reshape(len(values), *shape))

    return evaluate
