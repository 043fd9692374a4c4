"""Name the part of a formula that has no value."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr

from ..errors import InputError
from ..symbolic.functions import is_comparison
from ..symbolic.printing import as_divisor, brief
from ..symbolic.tree import Indexed, Sum, holds_drawn, is_call, leaves, walk
from .kernel import constants


@lru_cache(maxsize=256)
def refuse_undefined_constants(*roots: Expr) -> None:
    """`1/0`, `log(-1)` and `9^9^9^9` are refused here, before SymPy can try to work them out."""
    fixed = (node for node in walk(roots) if node.args and not leaves(node))
    parts = [node for node in fixed if not is_comparison(node) and not holds_drawn(node)]
    try:
        values = constants(parts)
    except ArithmeticError:  # a product of tiny numbers came to 0, and was divided by
        raise InputError(
            "The formula divides by a constant that is 0. Check its numbers."
        ) from None
    for part, value in zip(parts, values, strict=True):
        if not np.isfinite(value):
            raise InputError(f"{_fault(part, value)}. Check the numbers in the formula.")


def undefined_part(
    expr: Expr, evaluate: Callable[[Expr], Any], within: Callable[[Expr], str | None] | None = None
) -> str:
    """A sentence on the innermost part that is not finite. `within` gives that for a sum."""

    def worst(part: Expr) -> float:
        values = np.ravel(evaluate(part)).astype(float)
        return float(values[np.isfinite(values).argmin()])

    while not isinstance(expr, Indexed | Sum):
        inner = next((arg for arg in expr.args if arg.args and not np.isfinite(worst(arg))), None)
        if inner is None:
            break
        expr = inner
    deeper = within(expr) if within and isinstance(expr, Sum) else None
    return deeper or _fault(expr, worst(expr))


def _fault(part: Expr, value: float) -> str:
    if as_divisor(part) is not None and not np.isnan(value):
        return f"{brief(part)} divides by zero"
    too_large = value == np.inf and not is_call(part, "log")
    return f"{brief(part)} {'overflows' if too_large else 'is undefined'}"
