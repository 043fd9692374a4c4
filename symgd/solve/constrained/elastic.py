"""The least violation as a problem that always has an interior: each constraint gets a variable
r that takes up what it misses by, and the sum of their squares is minimised.

It has the same minima as `least_violation`. The interior-point method solves it in a few dozen
steps, where steps along the bounds need one for each bound that they meet or leave.
"""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Indices
from ..constraints import Linearization, Sparsity
from ..curvature import Sparse
from ..linalg import dot
from ..nlp import NLP
from ..objective import Box, Evaluation, Order
from ..pattern import Pattern
from ..tolerances import EPS
from .scales import alike_within, variable_sizes


def elastic(nlp: NLP, start: Floats) -> tuple[NLP, Floats]:
    """The problem in x followed by r, and its start."""
    first, inner = nlp.evaluate(start[None], Order.HESSIAN), nlp.constraints
    assert inner is not None
    where, size, count = first.constraints.sparsity, len(start), len(first.constraints.values[0])
    units = first.constraints.row_scale(alike_within(nlp.arrays, variable_sizes(first, nlp.box)))
    row_ends, own = np.bincount(where.rows, minlength=count).cumsum(), np.arange(count)
    rows, columns = (
        np.insert(where.rows, row_ends, own),
        np.insert(where.columns, row_ends, size + own),
    )
    sparsity = Sparsity(where.equal, size + count, rows, columns, where.second)
    diagonal = Pattern.of(own[:0], own[:0], size + count)[0]
    is_own = np.arange(size + count) >= size

    def objective(points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        slopes = points * is_own
        cost = dot(slopes, slopes) / 2
        is_defined = ~np.isnan(nlp.objective(points[:, :size], Order.COST).cost)
        curvature = Sparse(is_own + 0 * points, diagonal)
        return Evaluation(points, np.where(is_defined, cost, np.nan), slopes, EPS * cost, curvature)

    def constraints(points: Floats, order: Order) -> Linearization:
        found, given = inner(points[:, :size], max(order, Order.GRADIENT)), units * points[:, size:]
        return replace(
            found,
            sparsity=sparsity,
            values=found.values - given,
            noise=found.noise + EPS * abs(given),
            jacobian=np.insert(found.jacobian, row_ends, -units, axis=1),
        )

    unbounded = np.full(count, np.inf)
    box = Box.of(np.append(nlp.box.low, -unbounded), np.append(nlp.box.high, unbounded))
    missed = np.copysign(first.constraints.violation, first.constraints.values) / units
    arrays = (*nlp.arrays, slice(size, None))
    problem = NLP(objective, box, constraints, nlp.convex, nlp.quadratic, arrays=arrays)
    return problem, np.append(start, missed)
