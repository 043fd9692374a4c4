"""Linear equations with constant coefficients, which the exponential of a matrix solves.

An input is straight between its corners, so its value and slope are two more such states (Van Loan,
1978). That leaves one product for each corner, where an integrator would have to begin afresh.
"""

import numpy as np

from ..arrays import Floats
from .effort import EFFORT
from .field import Field, Numbers
from .record import Run

_STIFFEST = 1e5  # rate times gap, beyond which squaring loses digits of the slow parts
_WORTH = 400_000  # gaps times the cube of the matrix's side, that cost about as much as LSODA
_LEAST_SIDE = 24  # a smaller matrix is no quicker
_NUMBERS = 4_000_000  # that the exponentials may hold


def propagated(
    field: Field, arguments: Numbers, run: Run, start: float, initial: Numbers, times: Floats
) -> Floats | None:
    """The components at times that lead away from the start, or None if LSODA does better."""
    from scipy.linalg import expm

    direction, count, inputs = np.sign(times[-1] - start) or 1.0, len(initial), len(run.inputs)
    onward = np.unique(direction * np.concatenate([[start], times, *(u.times for u in run.inputs)]))
    onward = onward[(onward >= direction * start) & (onward <= direction * times[-1])]
    grid, side = direction * onward, count + 1 + 2 * inputs
    lengths = grid[1:] - grid[:-1]
    gaps = np.unique(lengths)
    restarts = 1 + sum(len(line.times) for line in run.inputs) / 4
    if not 0 < len(gaps) * max(side, _LEAST_SIDE) ** 3 <= _WORTH * restarts:
        return None
    if len(gaps) * side**2 > _NUMBERS:
        return None
    levels = np.array([np.ones(len(grid)), *(line.at(grid) for line in run.inputs)])
    matrix = _matrix(field, arguments, abs(levels[1:]).max(axis=1).tolist())
    states, fastest = len(field.states), _STIFFEST / abs(gaps).max()
    if not np.isfinite(matrix).all() or _is_faster(matrix[:states, :states], fastest):
        return None
    EFFORT.spent += len(grid) + 5 * len(gaps)
    steps = expm(gaps[:, None, None] * matrix)[:, :count]
    found = np.empty((len(grid), side))
    found[0, :count], found[:, count : count + 1 + inputs] = initial, levels.T
    found[:-1, count + 1 + inputs :] = ((levels[1:, 1:] - levels[1:, :-1]) / lengths).T
    kinds = gaps.searchsorted(lengths).tolist()
    for kind, before, after in zip(kinds, found, found[1:, :count], strict=False):
        np.dot(steps[kind], before, out=after)
    return found[onward.searchsorted(direction * times), :count]


def _is_faster(matrix: Floats, rate: float) -> bool:
    """No eigenvalue exceeds a norm, which is quicker to work out."""
    return bool(abs(matrix).sum() > rate and abs(np.linalg.eigvals(matrix)).max() > rate)


def _matrix(field: Field, arguments: Numbers, sizes: Numbers) -> Floats:
    """For the components, the number 1, the inputs, and their slopes."""
    count, inputs = len(field.components), len(sizes)
    zeros, matrix = [0.0] * count, np.zeros((count + 1 + 2 * inputs,) * 2)
    idle = [*arguments, *[0.0] * (1 + 2 * inputs) * bool(inputs)]
    matrix[:count, :count] = field.jacobian_at(0.0, zeros, idle)
    matrix[:count, count] = field.slopes(0.0, zeros, idle)
    for k, size in enumerate(size or 1.0 for size in sizes):
        driven = [*idle]
        driven[len(arguments) + 1 + 2 * k] = size
        gains = (field.slopes(0.0, zeros, driven) - matrix[:count, count]) / size
        matrix[:count, count + 1 + k] = gains
        matrix[count + 1 + k, count + 1 + inputs + k] = 1.0
    return matrix
