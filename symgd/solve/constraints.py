"""Constraints, by the augmented Lagrangian: a series of descents within the bounds alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .curvature import EPS, Hessian
from .loop import Limits, Method, Run, Stop, descend
from .objective import Array, Box, Local, Objective, Order
from .path import Trace

FEASIBLE = 1e-10  # the violation that counts as none, relative to the constraint's own scale
_ROUNDS = 40


@dataclass(frozen=True)
class Constraints:
    excesses: Sequence[Objective]  # each is to be zero, or at most zero
    equal: Array  # which of the two

    def at(self, points: Array, order: Order) -> list[Local]:
        return [excess(points, order) for excess in self.excesses]

    def measure(self, points: Array, reach: Array) -> tuple[Array, Array]:
        """Each constraint's excess, and the size of the terms that it is the balance of."""
        excess, scale = self._balance(points)
        # On the way to x = 0 the terms of x >= 0 vanish too, so there the start gives the scale.
        near_zero = abs(points) < 1e-6 * reach
        if near_zero.any():
            at_zero, terms = self._balance(np.where(near_zero, 0.0, points))
            holds = (abs(at_zero) <= 1e-3 * terms) | (~self.equal & (at_zero < 0))
            scale += np.where(holds, self.variation(points, 1e-3 * reach * near_zero), 0.0)
        return excess, scale

    def _balance(self, points: Array) -> tuple[Array, Array]:
        found = self.at(points, Order.GRADIENT)
        return np.column_stack([c.cost for c in found]), np.column_stack(
            [c.noise / EPS for c in found]
        )

    def variation(self, points: Array, size: Array) -> Array:
        return np.column_stack([_variation(c, size) for c in self.at(points, Order.HESSIAN)])

    def violation(self, excess: Array, scale: Array) -> Array:
        missed = np.where(self.equal, abs(excess), np.maximum(excess, 0.0))
        return np.nan_to_num(np.where(missed == 0, 0.0, missed / scale), nan=np.inf).max(axis=1)


@dataclass(frozen=True)
class Augmented:
    """The cost plus `multiplier*excess + penalty*excess^2/2` for each constraint that presses.

    Its minimum, once the multipliers are right, is the constrained optimum. So the verdict on
    that minimum is the verdict on the problem.
    """

    objective: Objective
    constraints: Constraints
    multipliers: Array  # a row for each group
    penalties: Array

    def __call__(self, points: Array, order: Order, groups: Array | None = None) -> Local:
        rows = np.zeros(len(points), int) if groups is None else groups
        total = self.objective(points, order)
        hessian = total.curvature.dense().copy() if order > Order.GRADIENT else None
        for k, excess in enumerate(self.constraints.at(points, order)):
            multiplier, penalty = self.multipliers[rows, k], self.penalties[rows, k]
            value = (
                excess.cost
                if self.constraints.equal[k]
                else np.maximum(excess.cost, -multiplier / penalty)
            )
            total.cost = total.cost + value * (multiplier + penalty * value / 2)
            if order == Order.COST:
                continue
            stiffness = penalty * (value == excess.cost)
            force = (multiplier + penalty * value) * (value == excess.cost)
            total.gradient = total.gradient + force[:, None] * excess.gradient
            total.noise = total.noise + (abs(force) + stiffness * excess.noise) * excess.noise
            if hessian is not None:
                hessian += force[:, None, None] * excess.curvature.dense()
                hessian += (stiffness[:, None] * excess.gradient)[:, :, None] * excess.gradient[
                    :, None
                ]
        return total if hessian is None else total.with_curvature(Hessian(hessian))

    def member(self, row: int) -> "Augmented":
        return replace(self, multipliers=self.multipliers[[row]], penalties=self.penalties[[row]])


@dataclass
class Constrained:
    run: Run  # its costs are those of `lagrangian`
    lagrangian: Augmented
    multipliers: Array
    violation: Array
    traces: list[Trace]


def descend_within(
    objective: Objective,
    constraints: Constraints,
    start: Array,
    method: Method,
    box: Box,
    limits: Limits,
    goal: float = 4 * EPS,
    warm: Constrained | None = None,
) -> Constrained:
    """Descend, move each multiplier by its constraint's force, stiffen those that lag; repeat."""
    points = box.clip(start).copy()
    size = box.size(points)
    excess, scale = constraints.measure(points, size)
    swing = constraints.variation(points, size) + abs(excess)
    steepness = _variation(objective(points, Order.HESSIAN), size)[:, None]
    penalties = 30 * np.where(steepness > 0, steepness, 1.0) / np.where(swing > 0, swing, 1.0) ** 2
    multipliers = np.zeros_like(excess)
    if warm is not None:
        multipliers, penalties = (
            warm.multipliers.copy(),
            np.minimum(warm.lagrangian.penalties, 1e3 * penalties),
        )
    lagrangian = Augmented(objective, constraints, multipliers.copy(), penalties.copy())
    going = np.arange(len(points))
    whole = Run(lagrangian(points, method.order, going), np.zeros_like(going), np.zeros_like(going))
    found = Constrained(whole, lagrangian, multipliers, constraints.violation(excess, scale), [])
    lags, setbacks = np.full_like(excess, np.inf), np.zeros_like(going)

    for _ in range(_ROUNDS):
        lagrangian.multipliers[going], lagrangian.penalties[going] = (
            multipliers[going],
            penalties[going],
        )
        trace = Trace() if len(start) == 1 else None
        left = replace(limits, max_steps=max(limits.max_steps - whole.steps[going].min(), 0))
        run = descend(
            lagrangian,
            points[going],
            method,
            box[going],
            replace(left, max_steps=min(left.max_steps, 300)),
            going,
            trace,
        )
        excess, scale = constraints.measure(run.end.point, size[going])
        violation = constraints.violation(excess, scale)
        # Along a curved constraint a run gets far only slowly, and never quite onto it.
        far = (run.stop == Stop.STEP_LIMIT) & (abs(run.end.point) > 1e3 * size[going]).any(axis=1)
        far &= (violation < 1e-3) & (not limits.is_users)
        run.stop[far], violation[far] = Stop.RAN_AWAY, 0.0
        # With too soft a penalty the cost wins, and carries the point far outside. Try again.
        escaped = violation > np.maximum(0.1, 1.5 * found.violation[going])
        escaped |= (run.stop == Stop.RAN_AWAY) & (violation > FEASIBLE)
        penalties[going[escaped]] *= 10

        kept, rows = ~escaped, going[~escaped]
        points[rows], found.violation[rows] = run.end.point[kept], violation[kept]
        whole.end[rows], whole.stop[rows] = run.end[kept], run.stop[kept]
        whole.steps[rows] += run.steps[kept]
        found.traces += [trace] if trace and kept[0] else []
        excess, scale = excess[kept], scale[kept]
        lag = np.where(
            constraints.equal, excess, np.maximum(excess, -multipliers[rows] / penalties[rows])
        )
        multipliers[rows] += penalties[rows] * lag
        multipliers[rows] *= constraints.equal | (lag == excess)
        relative = np.where(lag == 0, 0.0, abs(lag) / scale)
        converged = run.stop[kept] != Stop.STEP_LIMIT
        slow = (abs(lag) > 0.02 * lags[rows]) & (relative > 1e-13) & converged[:, None]
        penalties[rows] *= np.where(slow, 10, 1)
        helped = ((abs(lag) < 0.8 * lags[rows]) & (relative > goal)).any(axis=1)
        setbacks[rows] = np.where(helped, 0, setbacks[rows] + 1)
        lags[rows] = abs(lag)

        worst = relative.max(axis=1)
        done = converged & ((worst <= goal) | (setbacks[rows] >= np.where(worst < 1e-12, 1, 8)))
        done |= ~np.isin(
            run.stop[kept], (Stop.SETTLED, Stop.STUCK, Stop.STEP_LIMIT, Stop.TOLERANCE)
        )
        done |= whole.steps[rows] >= limits.max_steps
        going = np.setdiff1d(going, rows[done])
        if not len(going):
            break
    return found


def _variation(here: Local, size: Array) -> Array:
    return (
        np.vecdot(abs(here.gradient), size) + np.vecdot(abs(here.curvature.diagonal()), size**2) / 2
    )
