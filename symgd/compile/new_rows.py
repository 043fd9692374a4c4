"""The columns that rows to predict at take from the fitted ones."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..predictors.states import RUN
from ..symbolic.predictor import observations_in
from ..symbolic.tree import leaves
from .blocks import Columns, InMemory

if TYPE_CHECKING:
    from .fit import Fit

_NEIGHBOURS = 2000  # rows that are compared
_AT_ONCE = 256


def completed(fit: Fit, expr: Expr, columns: Columns) -> Columns:
    """New rows continue their group's solution of any differential equations.

    Of an implicit line, they take the root that lies nearest the data beside them.
    """
    if RUN.name not in columns and RUN in leaves(fit.problem.formula):
        run = fit.sample(fit.source.rows)[RUN.name][0]
        columns = columns | {RUN.name: np.full(InMemory.of(columns).rows, run)}
    for name in (column.name for column in observations_in([expr]) if column.name not in columns):
        inputs = [name for name in fit.model.inputs if name in columns]
        columns = columns | {name: _of_nearest_row(name, fit.sample(_NEIGHBOURS), columns, inputs)}
    return columns


def _of_nearest_row(name: str, known: Columns, new: Columns, inputs: Sequence[str]) -> Floats:
    """Its value of this column. Distances are in ranks, so no unit and no spacing matters."""
    rows = np.flatnonzero(np.isfinite(known[name]))
    count = len(next(iter(new.values()), rows[:1]))
    ranks = []
    for column in (column for column in inputs if known[column].ndim == 1):
        levels = np.unique(known[column][rows])
        scale = np.linspace(0, 1, len(levels))
        ranks.append(
            [np.interp(each, levels, scale) for each in (new[column], known[column][rows])]
        )
    nearest = np.zeros(count, int)
    for first in range(0, count if ranks else 0, _AT_ONCE):
        part = slice(first, first + _AT_ONCE)
        distance = np.sum([(wanted[part, None] - had) ** 2 for wanted, had in ranks], axis=0)
        nearest[part] = distance.argmin(axis=1)
    return known[name][rows[nearest]] if len(rows) else np.full(count, np.nan)
