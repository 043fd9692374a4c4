"""Which steps to accept: those that lower the cost or the violation, and beat earlier points."""

import numpy as np

from ...arrays import Floats, Mask
from ..linalg import dot
from ..loop import State
from ..objective import Evaluation
from ..tolerances import EPS, NEGLIGIBLE
from .barrier import Bounds, Iterate, Trial

_TOLERATED = 1e-2  # of its scale: the most that a step may leave free of charge


def acceptable(
    here: Evaluation, trial: Evaluation, now: Iterate, after: Trial, state: State, bounds: Bounds
) -> tuple[Mask, Mask]:
    """Which trials the filter accepts, and where rounding hides what the step would gain."""
    violation, barrier, reached = now.violation, now.barrier, after.barrier
    noise = NEGLIGIBLE * (now.noise + EPS * abs(barrier))
    blur = dot(now.rounding, state["row_weights"])
    # Only the cost is linearised. Beside a bound, the barrier's slope promises far too much.
    linear = here.cost + dot(here.gradient, trial.point - here.point)
    predicted = barrier - (reached - trial.cost + linear)
    descent = np.fmax(predicted, 0.0) / state["length"] / now.cost_scale
    by_cost = state["length"] * descent**2.3 > violation**1.1  # the switching condition
    by_cost &= violation <= 1e-4 * state["first_violation"]
    wanted = np.where(by_cost, predicted, violation.clip(max=1) * now.cost_scale)
    lower_cost = reached <= barrier + noise - 1e-8 * wanted
    lower_violation = (after.violation <= (1 - 1e-5) * violation) & (violation > blur)
    accepted = lower_cost | (lower_violation & ~by_cost)
    entries = state["filter"]
    dominated = after.violation[:, None] > entries[..., 0] + blur[:, None]
    dominated &= reached[:, None] > entries[..., 1] + noise[:, None]
    accepted &= ~dominated.any(axis=1) & (reached < np.inf)
    if (grows := accepted & (after.violation > violation)).any():
        accepted &= ~grows | (_charge(now, after, state) <= np.maximum(barrier - reached, 0.0))
    if (enter := accepted & ~by_cost & (violation > blur)).any():
        entry = np.column_stack([(1 - 1e-5) * violation, barrier])[enter, None]
        entries[enter] = np.concatenate([entry, entries[enter, :-1]], axis=1)
    newton, pushes = state["newton"], state["bounded"] / now.gaps - state["damping"]
    slope = dot(here.gradient, newton[:, : here.point.shape[1]])
    slope -= state["mu"] * dot(pushes, bounds.inwards(newton))
    return accepted, abs(slope) <= noise


def _charge(now: Iterate, after: Trial, state: State) -> Floats:
    """A filter alone would trade violation for cost without end, so that is given a price."""
    free = (
        np.clip(state["mu"] / now.cost_scale, state["tolerated"], _TOLERATED)[:, None]
        * now.row_scale
    )
    growth = abs(after.residual) - np.maximum(abs(now.residual), free + now.rounding)
    growth = np.maximum(growth, 0.0)
    least = now.cost_scale * (growth / now.row_scale).max(axis=1)
    return 2 * np.maximum(dot(abs(state["multipliers"]), growth), least)
