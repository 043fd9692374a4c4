"""Join the roots of an implicit line into its branches."""

import numpy as np

from ...arrays import Floats
from .ranges import broken

_FOLD = 0.15  # of the height: two branches that end this close together are one, turning back

type Branch = list[tuple[int, float]]  # places on the grid, and heights


def branches(grid: Floats, roots: Floats, height: float) -> tuple[Floats, Floats]:
    """One line with gaps, from some roots at each place of the grid.

    Roots at neighbouring places belong together if each is the other's nearest.
    """
    found: list[Branch] = []
    folds: list[Branch] = []
    running: list[Branch] = []
    for place, row in enumerate(roots):
        values = np.sort(row[np.isfinite(row)])
        values = values[np.diff(values, prepend=-np.inf) > 1e-7 * abs(values)]
        gaps = abs(values[:, None] - np.array([branch[-1][1] for branch in running]))
        partners = {
            k: j
            for k, j in enumerate(gaps.argmin(axis=1) if gaps.size else ())
            if gaps[:, j].argmin() == k
        }
        ended = [branch[-1] for j, branch in enumerate(running) if j not in partners.values()]
        begun = [(place, value) for k, value in enumerate(values) if k not in partners]
        for pair in (ended, begun) if place else ():
            if len(pair) == 2 and pair[1][1] - pair[0][1] < _FOLD * height:
                folds.append(pair)
        running = [running[partners[k]] if k in partners else [] for k in range(len(values))]
        found += [branch for branch in running if not branch]
        for branch, value in zip(running, values, strict=True):
            branch.append((place, value))
    x, y = [np.zeros(0)], [np.zeros(0)]
    for branch in found + folds:
        places, heights = map(np.array, zip(*branch, strict=True))
        x += [grid[places], [np.nan]]
        y += [broken(heights, height) if len(branch) > 2 else heights, [np.nan]]
    return np.concatenate(x), np.concatenate(y)
