"""Constraints, by the augmented Lagrangian: a series of descents within the bounds alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Indices
from .curvature import Hessian
from .excesses import Excesses, Family
from .linalg import norm
from .loop import Limits, Method, Run, Stop, descend
from .objective import Box, Evaluation, Objective, Order
from .path import Trace
from .tolerances import EPS

FEASIBLE = 1e-10  # the violation that counts as none, relative to the constraint's own scale
_ROUND_STEPS = 300


@dataclass(frozen=True)
class Constraints:
    families: Sequence[Family]  # each excess is to be zero, or at most zero
    equal: Floats  # which of the two

    def at(self, points: Floats, order: Order) -> Excesses:
        return Excesses(self.families, points, order)

    def measure(self, points: Floats, reach: Floats) -> tuple[Floats, Floats]:
        """Each constraint's excess, and the size of the terms that it is the balance of."""
        excess, scale = self._balance(points)
        # On the way to x = 0 the terms of x >= 0 vanish too, so there the start gives the scale.
        near_zero = abs(points) < 1e-6 * reach
        if near_zero.any():
            at_zero, terms = self._balance(np.where(near_zero, 0.0, points))
            holds = (abs(at_zero) <= 1e-3 * terms) | (~self.equal & (at_zero < 0))
            uneven = 1e-3 * (1 + np.sqrt(np.arange(points.shape[1])))
            beside = self.values(np.where(near_zero, np.copysign(uneven * reach, points), points))
            scale += np.where(holds, np.nan_to_num(abs(beside - at_zero), posinf=0.0), 0.0)
        return excess, scale

    def _balance(self, points: Floats) -> tuple[Floats, Floats]:
        found = self.at(points, Order.GRADIENT)
        return found.values, found.noises / EPS

    def misses(self, excess: Floats) -> Floats:
        return np.nan_to_num(np.where(self.equal, abs(excess), np.maximum(excess, 0.0)), nan=np.inf)

    def violation(self, excess: Floats, scale: Floats) -> Floats:
        misses = self.misses(excess)
        return np.nan_to_num(np.where(misses == 0, 0.0, misses / scale), nan=np.inf).max(axis=1)

    def values(self, points: Floats) -> Floats:
        return self.at(points, Order.COST).values


@dataclass(frozen=True)
class Augmented:
    """The cost plus `multiplier*excess + penalty*excess^2/2` for each constraint that presses.

    Its minimum, once the multipliers are right, is the constrained optimum. So the verdict on
    that minimum is the verdict on the problem.
    """

    objective: Objective
    constraints: Constraints
    multipliers: Floats  # a row for each group
    penalties: Floats

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        rows = np.zeros(len(points), int) if groups is None else groups
        total, each = self.objective(points, order), self.constraints.at(points, order)
        multipliers, penalties = self.multipliers[rows], self.penalties[rows]
        excess = each.values
        pressing = self.constraints.equal | ~(excess < -multipliers / penalties)
        value = np.where(pressing, excess, -multipliers / penalties)
        total.cost = total.cost + np.vecdot(value, multipliers + penalties * value / 2)
        if order == Order.COST:
            return total
        forces, stiffness = (multipliers + penalties * value) * pressing, penalties * pressing
        normals, noises = each.normals, each.noises
        total.gradient = total.gradient + (forces[:, None] @ normals)[:, 0]
        total.noise = total.noise + np.vecdot(abs(forces) + stiffness * noises, noises)
        if order == Order.GRADIENT:
            return total
        hessian = total.curvature.dense() + (normals.mT * stiffness[:, None]) @ normals
        each.add_hessians(hessian, forces)
        return total.with_curvature(Hessian(hessian))


@dataclass
class Constrained:
    """Where a batch of constrained descents stands."""

    run: Run  # its costs are those of `lagrangian`
    lagrangian: Augmented  # as it was for the latest descent
    multipliers: Floats
    penalties: Floats
    violation: Floats  # the worst miss, relative to its constraint's terms
    missed: Floats  # all the misses together, as they are
    swing: Floats  # how much each constraint varies around the start
    imbalance: Floats  # the worst lag, relative to its constraint's terms
    lags: Floats  # how far each constraint is from both holding and balancing its multiplier
    setbacks: Floats  # rounds in a row in which no lag has shrunk
    traces: list[Trace]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"lagrangian": None, "traces": []}  # compiled code does not pickle

    def advance(self, rows: Indices, excess: Floats, scale: Floats, goal: float) -> Floats:
        """Move each multiplier by its constraint's force, and stiffen those that lag.

        Returns which of these rows are done.
        """
        equal, penalties = self.lagrangian.constraints.equal, self.penalties[rows]
        converged = self.run.stop[rows] != Stop.STEP_LIMIT
        signed = np.where(equal, excess, np.maximum(excess, -self.multipliers[rows] / penalties))
        self.multipliers[rows] = (self.multipliers[rows] + penalties * signed) * (signed == excess)
        lags, before = abs(signed), self.lags[rows]
        relative = np.where(lags == 0, 0.0, lags / scale)
        slow = (lags > 0.02 * before) & (relative > 1e-13) & converged[:, None]
        helped = ((lags < 0.8 * before) & (relative > goal)).any(axis=1)
        self.penalties[rows], self.lags[rows] = np.where(slow, 10, 1) * penalties, lags
        self.setbacks[rows] = np.where(helped, 0, self.setbacks[rows] + 1)
        worst = self.imbalance[rows] = relative.max(axis=1)
        return converged & (
            (worst <= goal) | (self.setbacks[rows] >= np.where(worst < 1e-12, 1, 8))
        )


def descend_within(
    objective: Objective,
    constraints: Constraints,
    start: Floats,
    method: Method,
    box: Box,
    limits: Limits,
    goal: float = 4 * EPS,
    warm: Constrained | None = None,
    rounds: int = 40,
) -> Constrained:
    """Rounds of descent on the augmented Lagrangian, until the constraints hold to `goal`."""
    size, going = box.size(box.clip(start)), np.arange(len(start))
    width = np.where(box.high > box.low, box.high - box.low, np.inf)
    found = _begin(
        objective, constraints, box.clip(start), np.minimum(size, width), method.order, warm
    )
    whole, lagrangian, spent = found.run, found.lagrangian, 0 * going
    for _ in range(rounds):
        lagrangian.multipliers[going] = found.multipliers[going]
        lagrangian.penalties[going] = found.penalties[going]
        trace = Trace() if len(start) == 1 else None
        left = replace(
            limits, max_steps=min(limits.max_steps - whole.steps[going].min(), _ROUND_STEPS)
        )
        run = descend(lagrangian, whole.end.point[going], method, box[going], left, going, trace)
        excess, scale = constraints.measure(run.end.point, size[going])
        violation = constraints.violation(excess, scale)
        # Along a curved constraint a run gets far only slowly, and never quite onto it.
        far = (run.stop == Stop.STEP_LIMIT) & (abs(run.end.point) > 1e3 * size[going]).any(axis=1)
        far &= (violation < 1e-3) & (not limits.is_users)
        run.stop[far], violation[far] = Stop.RAN_AWAY, 0.0
        # With too soft a penalty the cost wins, and carries the point far outside. Try again.
        escaped = violation > np.maximum(0.1, 1.5 * found.violation[going])
        room = np.maximum(10 * found.swing[going], 1.5 * found.missed[going, None])
        escaped |= ((constraints.misses(excess) > room) & (violation > 1e-6)[:, None]).any(axis=1)
        escaped |= (run.stop == Stop.RAN_AWAY) & (violation > FEASIBLE)
        found.penalties[going[escaped]] *= 30

        kept, rows = ~escaped, going[~escaped]
        whole.end[rows], whole.stop[rows] = run.end[kept], run.stop[kept]
        whole.steps[rows] += run.steps[kept]
        spent[going] += run.steps
        found.violation[rows] = violation[kept]
        found.missed[rows] = norm(constraints.misses(excess[kept]))
        found.traces += [trace] if trace and kept[0] else []
        done = found.advance(rows, excess[kept], scale[kept], goal)
        done |= np.isin(whole.stop[rows], (Stop.RAN_AWAY, Stop.UNDEFINED, Stop.ASKED))
        going = np.setdiff1d(going, rows[done | (whole.steps[rows] >= limits.max_steps)])
        going = going[spent[going] < 2 * limits.max_steps]  # steps that were taken back count too
        if not len(going):
            break
    return found


def _begin(
    objective: Objective,
    constraints: Constraints,
    start: Floats,
    size: Floats,
    order: Order,
    warm: Constrained | None,
) -> Constrained:
    """Penalties start at a size that makes each constraint some times stiffer than the cost."""
    excess, scale = constraints.measure(start, size)
    cost, excesses = objective(start, Order.HESSIAN), constraints.at(start, Order.HESSIAN)
    size = np.minimum(size, _bending_length(excesses))
    swing = _variation(excesses.normals, excesses.bends, size[:, None]) + abs(excess)
    steepness = _variation(cost.gradient, cost.curvature.diagonal(), size)[:, None]
    penalties = 30 * np.where(steepness > 0, steepness, 1.0) / np.where(swing > 0, swing, 1.0) ** 2
    multipliers, rows = np.zeros_like(excess), np.arange(len(start))
    if warm is not None:
        multipliers, penalties = (
            warm.multipliers.copy(),
            np.minimum(warm.penalties, 1e3 * penalties),
        )
    lagrangian = Augmented(objective, constraints, multipliers.copy(), penalties.copy())
    return Constrained(
        Run(lagrangian(start.copy(), order, rows), 0 * rows, 0 * rows),
        lagrangian,
        multipliers,
        penalties,
        constraints.violation(excess, scale),
        norm(constraints.misses(excess)),
        swing,
        imbalance=np.zeros(len(rows)),
        lags=np.full_like(excess, np.inf),
        setbacks=0 * rows,
        traces=[],
    )


def _bending_length(excesses: Excesses) -> Floats:
    """How far each variable moves before the constraints bend, which a shift does not change."""
    bends = abs(excesses.bends)
    lengths = abs(excesses.normals) / bends + np.sqrt(abs(excesses.values)[:, :, None] / bends)
    longest = np.where(np.isfinite(lengths), lengths, 0.0).max(axis=1)
    return np.where(longest > 0, 3 * longest, np.inf)


def _variation(slopes: Floats, bends: Floats, size: Floats) -> Floats:
    return np.vecdot(abs(slopes), size) + np.vecdot(abs(bends), size**2) / 2
