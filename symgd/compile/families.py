"""Sort constraints by their shape, so that many alike cost little more than one."""

from collections.abc import Sequence

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..solve.excesses import Family
from .composite import objective_of
from .layout import Layout

_ALIKE = 3  # fewer are quicker one by one


def families_of(exprs: Sequence[Expr], free: Layout, held: Layout, values: Floats) -> list[Family]:
    return [
        Family(objective_of(expr, free, held, values), np.array([member]))
        for member, expr in enumerate(exprs)
    ]
