"""Multipliers for a batch of small linear programmes, by the dual simplex method.

Any multipliers give a true bound, so rounding here can only weaken one (Neumaier and Shcherbina,
2004).
"""

import numpy as np

from ..arrays import Floats

_PIVOT = 1e-9  # the least, in rows scaled to size 1


def multipliers(slopes: Floats, offsets: Floats) -> Floats:
    """For the least of row 0 where the others are at most 0, and each variable lies in -1..1.

    Slopes are (programmes, rows, variables). Row 0 gets 1, or 0 if the others cannot all hold.
    """
    count, height, width = slopes.shape
    sizes = abs(slopes).sum(axis=2)
    sizes[sizes == 0] = 1.0
    slopes, offsets = slopes / sizes[:, :, None], offsets / sizes
    # In the distances from the cheapest corner. A row of the tableau is the cost, or a slack.
    corner = np.where(slopes[:, :1] > 0, -1.0, 1.0)
    tableau = np.zeros((count, height + width, width + 1))
    tableau[:, :height, :-1] = slopes * corner
    tableau[:, :height, -1] = -offsets - tableau[:, :height, :-1].sum(axis=2)
    tableau[:, 0] *= -1
    tableau[:, height:] = np.column_stack([-np.eye(width), np.full(width, 2.0)])
    # Whose slack each row and column is. The bounds share the label after the last row.
    basic = np.tile(np.arange(height + width).clip(max=height), (count, 1))
    nonbasic = np.full((count, width), height)
    found, members = np.zeros((count, height + 1)), np.arange(count)
    for pivots in range(2 * min(height, width) + 4, -1, -1):
        each = np.arange(len(members))
        leaving = 1 + tableau[:, 1:, -1].argmin(axis=1)
        row = tableau[each, leaving]
        is_usable = row[:, :-1] > _PIVOT
        is_met = row[:, -1] > -_PIVOT if pivots else np.ones(len(members), bool)
        is_infeasible = ~is_met & ~is_usable.any(axis=1)
        if (done := is_met | is_infeasible).any():
            ray = is_infeasible[done]
            weights = np.where(ray[:, None], -row[done, :-1], tableau[done, 0, :-1])
            found[members[done, None], nonbasic[done]] = np.maximum(weights, 0.0)
            found[members[done], np.where(ray, basic[done, leaving[done]], 0)] = 1.0
            if done.all():
                break
            tableau, basic, nonbasic, members, leaving, row, is_usable = (
                part[~done] for part in (tableau, basic, nonbasic, members, leaving, row, is_usable)
            )
            each = each[: len(members)]
        entering = np.where(is_usable, tableau[:, 0, :-1] / row[:, :-1], np.inf).argmin(axis=1)
        pivot, column = row[each, entering], tableau[each, :, entering]
        row[each, entering] = -1.0
        row /= -pivot[:, None]
        tableau[each, :, entering] = 0.0
        tableau += column[:, :, None] * row[:, None]
        tableau[each, leaving] = row
        swapped = basic[each, leaving], nonbasic[each, entering]
        nonbasic[each, entering], basic[each, leaving] = swapped
    found = found[:, :-1] / sizes
    found *= np.where(found[:, :1] > 0, sizes[:, :1], 1.0)
    found[:, 0] = found[:, 0] > 0
    return np.where(np.isfinite(found), found, 0.0)
