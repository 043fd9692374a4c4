"""Newton's method on the active set (Nocedal and Wright, section 16.5), from near an optimum.

An interior point only approaches its bounds and constraints. This puts it on them, so that a
zero is exactly 0, and the multipliers of the others are too.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Indices, Mask
from ..loop import Probe, State, Stop
from ..objective import Box, Evaluation, Order
from ..tolerances import CLEAR, DUST, EPS, HALF_DIGITS, NEGLIGIBLE, STEEPEST
from .kkt import NewtonStep, is_on, lagrangian_gradient, newton_step

_QUIET_STEPS = 2  # that gain nothing; each still doubles the digits of the point


def wrong_signs(
    here: Evaluation, newton: NewtonStep, active: Mask, side: Floats, size: Floats
) -> Floats:
    """How hard each bound, then each constraint, pulls where it can only push, beyond rounding."""
    found = here.constraints
    forces = np.hstack([side * newton.gradient * size, -newton.multipliers * found.row_scale(size)])
    forces *= np.hstack([side != 0, active & ~found.sparsity.equal])
    rounding = CLEAR * (newton.noise + EPS * newton.cost_scale)
    return np.where(forces > rounding[:, None], forces, 0.0)


@dataclass(frozen=True)
class ActiveSet:
    """Its state holds the working set: `active` constraints, and the `side` of each bound held."""

    size: Floats
    multipliers: Floats
    active: Mask
    side: Floats
    patience: int = 12  # turns without a smaller step than any before, after which it gives up
    order: Order = Order.HESSIAN
    kept = ("multipliers",)

    def begin(self, here: Evaluation, box: Box) -> State:
        size, zeros = self.size, np.zeros(len(self.size))
        return {
            "size": size,
            "multipliers": self.multipliers.copy(),
            "active": self.active | here.constraints.sparsity.equal,
            "side": self.side.copy(),
            "open": np.zeros(size.shape, bool),  # where the formula repels it, as x*log(x) at 0
            "share": zeros + 1,
            "least": zeros + np.inf,
            "idle": zeros,
            "quiet": zeros,
            "settled": zeros > 0,  # whether the last step was too small to leave anything
            "same": zeros > 0,  # whether the last step kept the working set
        }

    def propose(
        self, here: Evaluation, state: State, box: Box, probe: Probe
    ) -> tuple[Floats, Indices]:
        x, found = here.point, here.constraints
        if state["settled"].all():
            return x, state["settled"] * Stop.SETTLED.value
        size, active, side = state["size"], state["active"], state["side"]
        fixed = box.low == box.high
        on_bounds = np.where(side == 0, x, np.where(side < 0, box.low, box.high))
        landing = (on_bounds != x).any(axis=1)
        optimise = (state["quiet"] < _QUIET_STEPS)[:, None]
        held = (side != 0) | fixed
        newton = newton_step(here, state["multipliers"], active, held, size, optimise)
        # The multipliers mean little until the point is as near to its working set as it can get.
        exact = is_on(found, active)
        arrived = ~landing & (exact | state["same"])
        wrong = wrong_signs(here, newton, active, side * ~fixed, size) * arrived[:, None]
        drop = wrong > 0
        staying = landing | drop.any(axis=1)

        # Stop at the first bound or constraint in the way, which joins the working set.
        step = newton.step * ~staying[:, None]
        ends, rise = np.where(step < 0, box.low, box.high), found.times(step)
        moves = abs(step) > 4 * EPS * abs(x) + DUST * size
        to_bounds = np.where(moves, (ends - x) / step, np.inf)
        to_bounds *= np.where(state["open"], 0.99, 1.0)
        nearing = ~active & (rise > found.noise)
        to_rows = np.where(nearing, np.maximum(-found.values, 0.0) / rise, np.inf)
        length = np.minimum(np.hstack([to_bounds, to_rows]).min(axis=1), state["share"])[:, None]
        reached = (to_bounds <= length) & ~state["open"]
        points = x + length * step
        points = np.where(abs(points) <= HALF_DIGITS * abs(step), 0.0, points)  # a cancellation
        points = np.where(reached, ends, box.clip(points))
        missed = found.values > CLEAR * found.noise
        state["next_side"] = np.where(reached, np.sign(step), side) * ~drop[:, : x.shape[1]]
        state["next_active"] = (active | (to_rows <= length) | missed) & ~drop[:, x.shape[1] :]
        change = ~staying[:, None] * length * (newton.multipliers - state["multipliers"])
        state["next_multipliers"] = (state["multipliers"] + change) * state["next_active"]

        same = ~landing & (state["next_side"] == side).all(axis=1)
        same &= (state["next_active"] == active).all(axis=1)
        tiny = ~moves.any(axis=1)
        quiet = same & (tiny | (newton.reduction <= NEGLIGIBLE * newton.noise))
        state["same"] = same
        settled = state["settled"] | (quiet & (state["quiet"] >= (2 - exact) * _QUIET_STEPS))
        state["settled"] = same & tiny & exact
        state["quiet"] = (state["quiet"] + 1) * quiet
        gains = same & (newton.reduction < 0.9 * state["least"])
        state["least"] = np.where(gains, newton.reduction, state["least"])
        state["idle"] = (state["idle"] + 1) * ~gains
        stuck = (state["idle"] > self.patience) | ~(abs(length * step) <= 10 * size).all(axis=1)
        points = np.where(landing[:, None], on_bounds, points)
        return points, np.where(settled, Stop.SETTLED.value, stuck * Stop.STUCK.value)

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Mask:
        side, undefined = state["next_side"], ~np.isfinite(trial.cost)[:, None]
        found = trial.constraints
        steep = found.transposed_times(state["next_active"] * 1.0, abs(found.jacobian)) >= STEEPEST
        slopes = lagrangian_gradient(trial, state["next_multipliers"])[0]
        repelled = (side * trial.gradient >= STEEPEST) | (steep & (side * slopes > 0))
        repelled = (repelled | undefined) & (side != 0) & (trial.point != here.point)
        accepted = ~(repelled | undefined).any(axis=1)
        # A last step of next to nothing can still leave a constraint whose terms are all zero.
        accepted &= ~state["settled"] | is_on(found, state["next_active"])
        state["open"] = state["open"] | repelled
        state["share"] = np.where(accepted | repelled.any(axis=1), 1.0, state["share"] / 4)
        state["side"] = state["side"] * ~repelled
        for name in ("side", "active", "multipliers"):
            state[name][accepted] = state["next_" + name][accepted]
        return accepted & (trial.point != here.point).any(axis=1)
