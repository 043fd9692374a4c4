"""How to draw, screen and descend the starts of a search, for a function and for a fit."""

from dataclasses import dataclass, replace

import numpy as np

from .constraints import descend_within
from .curvature import Factor
from .loop import Limits, Method, descend
from .objective import Array, Box, Local, Objective, Order
from .search import Landscape
from .task import Task


@dataclass(frozen=True)
class Scatter:
    """Draws evenly between bounds, and over many orders of magnitude where there are none."""

    box: Box
    start: Array  # NaN where none was given
    hints: Array  # sizes that the formula's own numbers suggest

    def __call__(
        self, rng: np.random.Generator, base: Array, redraw: Array, groups: Array
    ) -> Array:
        shape, (low, high) = base.shape, (self.box.low, self.box.high)

        def together(values: Array) -> Array:
            """Half of the points take one value for all their variables."""
            return np.where(rng.random((len(base), 1)) < 0.5, values[:, :1], values)

        kind = together(rng.random(shape))
        given = np.where(np.nan_to_num(self.start) == 0, 1.0, abs(self.start))
        hint = together(rng.choice(np.append(self.hints, 1.0), shape))
        size = np.select(
            [kind < 0.3, kind < 0.55, kind < 0.7, kind < 0.85],
            [
                together(10 ** rng.uniform(-1, 1.3, shape)),
                given * together(10 ** rng.uniform(-3, 0.7, shape)),
                hint * 10 ** rng.uniform(-1, 1, shape),
                hint,
            ],
            together(10 ** rng.uniform(-10, 10, shape)),
        )
        spot_on = (kind >= 0.7) & (kind < 0.85)
        size *= np.where(
            spot_on,
            1 + rng.normal(size=shape) * 10 ** rng.uniform(-6, -1, shape),
            abs(rng.normal(size=shape)),
        )
        signs = rng.choice([-1.0, 1.0], shape)
        usual = np.where(self.start < 0, -1.0, 1.0)
        points = size * np.where(rng.random((len(base), 1)) < 0.4, usual, signs)
        points = np.where(points < low, low + size, np.where(points > high, high - size, points))
        even = low + (high - low) * rng.random(shape)
        # A wide box, such as 0..1e6, may hold its optimum at a small scale.
        use_even = np.isfinite(even) & (
            (rng.random((len(base), 1)) < 0.85) | (points != self.box.clip(points))
        )
        return np.where(redraw, np.where(use_even, even, points), base)


def descend_batch(
    task: Task, points: Array, groups: Array | None, steps: int, method: Method | None = None
) -> tuple[Array, Array]:
    """Ends and costs, to about half the digits. Infeasible ends cost more than all others."""
    method = method or replace(task.method, near=1e-13)
    if task.constraints is None:
        end = descend(task.objective, points, method, task.box, Limits(steps), groups).end
        return end.point, end.cost
    found = descend_within(
        task.objective, task.constraints, points, method, task.box, Limits(3 * steps), goal=1e-10
    )
    ends = found.run.end.point
    costs = task.objective(ends, Order.COST).cost
    return ends, np.where(found.violation < 1e-7, costs, 1e250 * np.minimum(found.missed, 1e50))


def function_landscape(task: Task, scatter: Scatter, method: Method | None = None) -> Landscape:
    size = len(scatter.start)

    def screen(points: Array, groups: Array) -> Array:
        costs = task.objective(points, Order.COST).cost
        if task.constraints is None:
            return costs
        excess = task.constraints.values(points)
        missed = task.constraints.misses(excess)
        typical = np.nan_to_num(
            np.quantile(np.nan_to_num(abs(excess), nan=np.inf), 0.3, axis=0, method="lower")
        )
        missed = (missed / np.where(typical > 0, typical, 1.0)).sum(axis=1) + 0 * costs
        return np.where(missed == 0, costs, 1e250 * missed)

    roomy = min(1.0, (12 / size) ** 1.5) * (1 if task.constraints is None else 0.4)
    singles = np.eye(min(size, 200), size, dtype=bool)
    return Landscape(
        task.box,
        scatter,
        screen,
        lambda points, groups: descend_batch(task, points, None, 120, method),
        np.concatenate([singles, singles, singles | np.roll(singles, 1, axis=1)]),
        lanes=max(3, int(90 * roomy)),
        lane_size=max(4, int(256 * roomy)),
        least_patience=1,
        oddness=lambda points: np.log1p(abs(points - np.nan_to_num(scatter.start, nan=1.0))).sum(1),
    )


@dataclass(frozen=True)
class Projected:
    """A least-squares fit whose linear parameters are solved for at every point.

    This is variable projection (Golub and Pereyra, 1973) with Kaufman's Jacobian: the linear
    parameters have no slope and are cut loose, and the point that comes back holds their values.
    """

    objective: Objective
    linear_part: Objective  # the same, with derivatives for the linear parameters alone
    linear: Array
    box: Box

    def solved(self, points: Array, groups: Array | None) -> tuple[Array, Array]:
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
            values = np.clip(
                at_bounds + _least_squares(here.curvature.holding(held), slope), low, high
            )
        points[:, linear] = values
        return points, here.cost + np.vecdot(here.gradient, values) + here.curvature.along(
            values
        ) / 2

    def __call__(self, points: Array, order: Order, groups: Array | None = None) -> Local:
        here = self.objective(self.solved(points, groups)[0], order, groups)
        if not len(self.linear) or order == Order.COST:
            return here
        count, is_linear = len(self.linear), np.isin(np.arange(points.shape[1]), self.linear)
        others = np.flatnonzero(~is_linear)
        # A linear parameter on its bound takes up nothing of the others' effect.
        factor = here.curvature
        assert isinstance(factor, Factor)
        if (
            held := is_linear & ((here.point <= self.box.low) | (here.point >= self.box.high))
        ).any():
            factor = factor.holding(held)
        ordered = np.linalg.qr(
            np.nan_to_num(factor.data[:, :, np.append(self.linear, others)]), mode="r"
        )
        reduced = np.zeros_like(ordered)
        reduced[:, others[:, None], others] = ordered[:, count:, count:]
        reduced[:, self.linear, self.linear] = _NEXT_TO_NOTHING
        here.gradient[:, self.linear] = 0.0
        here.curvature = Factor(reduced)
        return here


_NEXT_TO_NOTHING = 1e-140  # a curvature that keeps the factor regular and adds nothing to a radius


def _least_squares(factor: Factor, gradient: Array) -> Array:
    """The Newton step, with a trace of damping for columns that vanish or coincide."""
    scale = np.sqrt(factor.diagonal())
    scale = np.where(scale > 1e-150, scale, np.inf)
    inverse, regular = factor.inverse(scale)
    if not regular.all():
        scaled = np.nan_to_num(factor.data[~regular] / scale[~regular, None, :])
        damping = np.broadcast_to(1e-7 * np.eye(scale.shape[1]), scaled.shape)
        inverse[~regular] = np.linalg.inv(
            np.linalg.qr(np.concatenate([scaled, damping], axis=1), mode="r")
        )
    return (
        -np.einsum("bij,bj->bi", inverse, np.einsum("bij,bi->bj", inverse, gradient / scale))
        / scale
    )
