"""The row of the data that is most like a new one."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from .blocks import Columns

NEIGHBOURS = 2000  # rows that are compared
_AT_ONCE = 256


def of_nearest_row(name: str, known: Columns, new: Columns, inputs: Sequence[str]) -> Floats:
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
