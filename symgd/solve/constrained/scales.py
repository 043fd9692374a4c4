"""The scales of a constrained problem, read from its derivatives at the start."""

from collections.abc import Iterable

import numpy as np

from ...arrays import Floats
from ..objective import Box, Evaluation
from ..tolerances import EPS

_IDLE = 1e-6  # a value with this share of any effect stands for zero, and says nothing of scale


def variable_sizes(here: Evaluation, box: Box) -> Floats:
    """Each variable's value, unless that is next to zero or the functions bend over far less."""
    found, where, points = here.constraints, here.constraints.sparsity, here.point
    members = np.arange(len(points))[:, None]
    # The shortest move that matters to the cost or to a constraint.
    matters = np.nan_to_num(
        here.noise[:, None] / EPS / abs(here.gradient), nan=np.inf, posinf=np.inf
    )
    terms = (found.noise / EPS)[:, where.rows]
    np.fmin.at(matters, (members, where.columns), terms / abs(found.jacobian))
    plain = box.size(0 * points)
    matters = np.where((matters > 0) & (matters < np.inf), matters, plain)
    size = np.where(
        abs(points) > _IDLE * matters,
        abs(points),
        np.maximum(abs(points), np.minimum(matters, plain)),
    )
    # The longest move over which one of them bends, which a shift of the variable does not change.
    bends = _bending_length(here.cost[:, None], here.gradient, here.curvature.diagonal())
    owners, rows, columns = where.second
    own = rows == columns
    keys, wanted = where.rows * where.size + where.columns, owners[own] * where.size + rows[own]
    slopes = found.jacobian[:, np.searchsorted(keys, wanted)]
    np.maximum.at(
        bends,
        (members, rows[own]),
        _bending_length(found.values[:, owners[own]], slopes, found.second[:, own]),
    )
    size = np.where(bends > _IDLE * size, np.minimum(size, 3 * bends), size)
    return np.where(box.high > box.low, np.minimum(size, box.high - box.low), size)


def alike_within(arrays: Iterable[slice], size: Floats) -> Floats:
    """The entries of an array are of one kind. One that starts near zero is not small for that."""
    size = size.copy()
    for part in arrays:
        size[:, part] = np.maximum(size[:, part], size[:, part].mean(axis=1, keepdims=True))
    return size


def _bending_length(values: Floats, slopes: Floats, second: Floats) -> Floats:
    lengths = abs(slopes / second) + np.sqrt(abs(values / second))
    return np.where(np.isfinite(lengths), lengths, 0.0)


def cost_scale(here: Evaluation, size: Floats, within: Floats) -> Floats:
    """How much the cost varies, by its slope over `size` and its curvature over `within`."""
    return (abs(here.gradient) * size + abs(here.curvature.diagonal()) * within**2).max(axis=1)
