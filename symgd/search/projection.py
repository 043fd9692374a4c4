"""Take the linear parameters of a fit out of its search."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Indices
from ..solve.curvature import Factor
from ..solve.linalg import triangle
from ..solve.objective import Box, Evaluation, Objective, Order

_NEXT_TO_NOTHING = 1e-140  # a curvature that keeps the factor regular and adds nothing to a radius


@dataclass(frozen=True)
class Projected:
    """A least-squares fit whose linear parameters are solved for at every point.

    This is variable projection (Golub and Pereyra, 1973) with Kaufman's Jacobian: the linear
    parameters have no slope and are cut loose, and the point that comes back holds their values.
    """

    objective: Objective
    linear_part: Objective  # the same, with derivatives for the linear parameters alone
    linear: Indices
    box: Box

    def solved(self, points: Floats, groups: Indices | None) -> tuple[Floats, Floats]:
        """The points with their best linear parameters, and about the cost there."""
        points, linear = points.copy(), self.linear
        if not len(linear):
            return points, self.objective(points, Order.COST, groups).cost
        points[:, linear] = 0.0
        here = self.linear_part(points, Order.GAUSS_NEWTON, groups)
        assert isinstance(here.curvature, Factor)
        low, high = self.box.low[linear], self.box.high[linear]
        values = _least_squares(here.curvature, here.gradient)
        if (held := (values < low) | (values > high)).any():
            at_bounds = np.where(held, np.clip(values, low, high), 0.0)
            slope = (here.gradient + here.curvature.times(at_bounds)) * ~held
            rest = _least_squares(here.curvature.holding(held), slope)
            values = np.clip(at_bounds + rest, low, high)
        points[:, linear] = values
        change = np.vecdot(here.gradient, values) + here.curvature.along(values) / 2
        return points, here.cost + change

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        here = self.objective(self.solved(points, groups)[0], order, groups)
        if not len(self.linear) or order == Order.COST:
            return here
        count, is_linear = len(self.linear), np.isin(np.arange(points.shape[1]), self.linear)
        others = np.flatnonzero(~is_linear)
        # A linear parameter on its bound takes up nothing of the others' effect.
        factor = here.curvature
        assert isinstance(factor, Factor)
        if (held := is_linear & self.box.touches(here.point)).any():
            factor = factor.holding(held)
        ordered = triangle(np.nan_to_num(factor.data[:, :, np.append(self.linear, others)]))
        reduced = np.zeros_like(ordered)
        reduced[:, others[:, None], others] = ordered[:, count:, count:]
        reduced[:, self.linear, self.linear] = _NEXT_TO_NOTHING
        here.gradient[:, self.linear] = 0.0
        here.curvature = Factor(reduced)
        return here


def _least_squares(factor: Factor, gradient: Floats) -> Floats:
    """The Newton step, with a trace of damping for columns that vanish or coincide."""
    scale = np.sqrt(factor.diagonal())
    scale = np.where(scale > 1e-150, scale, np.inf)
    inverse, regular = factor.inverse(scale)
    if not regular.all():
        scaled = np.nan_to_num(factor.data[~regular] / scale[~regular, None, :])
        damping = np.broadcast_to(1e-7 * np.eye(scale.shape[1]), scaled.shape)
        inverse[~regular] = np.linalg.inv(triangle(np.concatenate([scaled, damping], axis=1)))
    slopes = np.einsum("bij,bi->bj", inverse, gradient / scale)
    return -np.einsum("bij,bj->bi", inverse, slopes) / scale
