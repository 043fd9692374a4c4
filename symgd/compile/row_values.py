"""Formulas of one row at many points at once, each on rows of its own."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Expr

from ..arrays import Floats, Indices
from ..symbolic.tree import RowProduct, variables
from .blocks import Columns
from .kernel import value_of
from .row_formula import slot_of
from .stand_ins import name_of

if TYPE_CHECKING:
    from .fit import Fit


def row_values(fit: Fit, expr: Expr, points: Floats, columns: Columns, rows: Indices) -> Floats:
    """`rows` and the result are (points, rows). The formula is as `Fit.row` gives it."""
    held, constants = fit.held()
    layout = fit.layout + held
    points = np.hstack([points, np.tile(constants, (len(points), 1))])
    given: dict[Expr, Any] = {}
    for variable in variables(expr):
        if isinstance(variable, RowProduct):
            slot = slot_of(variable, layout)
            given[variable] = np.matvec(columns[variable.matrix.name][rows], points[:, slot.places])
        elif name_of(variable) in layout.slices:
            given[variable] = points[:, slot_of(variable, layout).places]
        else:
            given[variable] = columns[variable.name][rows]
    return np.broadcast_to(given[expr] if expr in given else value_of(expr, given), rows.shape)


def places_in(fit: Fit, *exprs: Expr) -> frozenset[int]:
    """Of the free parameters that these hold."""
    layout, every = fit.layout, range(fit.layout.size)
    free = (v for v in variables(*exprs) if name_of(v) in layout.slices)
    return frozenset(place for v in free for place in every[slot_of(v, layout).places])


def varies_by_row(fit: Fit, expr: Expr) -> bool:
    columns = fit.model.columns
    return any(isinstance(v, RowProduct) or name_of(v) in columns for v in variables(expr))
