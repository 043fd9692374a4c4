"""Mehrotra's predictor and corrector (1992): μ is chosen at each step, by *probing* how far a step
that aims at a μ of 0 would get.

It halves the steps of a quadratic programme. Other problems use it while their Newton equations
hold well, and else fall back on a μ that only falls (Nocedal, Wächter and Waltz, 2009).
"""

import numpy as np

from ...arrays import Floats, Mask
from ..linalg import LARGE
from ..loop import State
from .barrier import Bounds, Iterate
from .step import step_to_boundary

_STEEPEST_FALL = {True: 1e-4, False: 3e-3}  # of μ in one step, by whether the problem is quadratic
_IDLE_STEPS = 8  # the rule can cycle, and ends after these with no progress
_CALM_STEPS = 3  # long ones in a row, with no shift, after which another problem begins to probe
_MOST_SPELLS = 3


def begin_probing(has_bounds: Mask, quadratic: bool) -> State:
    zeros = np.zeros(len(has_bounds))
    return {
        "probing": has_bounds & quadratic,
        "spells": zeros + _MOST_SPELLS * quadratic,
        "calm": zeros,
        "idle": zeros,
        "least_product": zeros + np.inf,
    }


def resume_probing(state: State, rows: Mask) -> None:
    """With few bounds, the further solve costs more than it spares."""
    if state["duals"].shape[1] > LARGE:
        rows = rows & ~state["probing"] & (state["calm"] >= _CALM_STEPS)
        rows &= state["spells"] < _MOST_SPELLS
        state["probing"], state["spells"] = state["probing"] | rows, state["spells"] + rows


def review_probing(state: State, accepted: Mask, shortened: Mask) -> Mask:
    """For a problem that is not quadratic. Returns where the step is to be found afresh, since
    a corrected one need not lead downhill."""
    was_corrected = (state["products"] != state["mu"][:, None] * state["bounded"]).any(axis=1)
    holds, afresh = ~shortened & ~state["shifted"], shortened & was_corrected
    state["probing"] = state["probing"] & holds
    state["calm"] = (state["calm"] + accepted) * (holds & (state["length"] > 0.5))
    return afresh


def choose_barrier(
    now: Iterate, state: State, bounds: Bounds, rows: Mask, last: Floats, quadratic: bool
) -> None:
    """From the step that aims at a μ of 0, which `state["newton"]` holds."""
    duals, gaps, count = state["duals"], now.gaps, state["bounded"].sum(axis=1)
    inwards = bounds.inwards(state["newton"]) * state["bounded"]
    dual_step = -duals * (1 + inwards / gaps)
    reached = [
        values + step_to_boundary(values, step, 1.0)[:, None] * step
        for values, step in ((gaps, inwards), (duals, dual_step))
    ]
    product = np.vecdot(duals, gaps) / count
    centring = np.clip((np.vecdot(*reached) / count / product) ** 3, _STEEPEST_FALL[quadratic], 1)
    mu = state["mu"] = np.where(rows, np.fmax(centring * product, last), state["mu"])
    corrected = mu[:, None] * state["bounded"] - inwards * dual_step
    state["products"] = np.where(rows[:, None], corrected, state["products"])
    state["filter"][rows] = np.inf
    state["least_mu"] = np.minimum(state["least_mu"], mu)

    gains = rows & (product < 0.9 * state["least_product"])
    state["least_product"] = np.where(gains, product, state["least_product"])
    state["idle"] = (state["idle"] + rows) * ~gains
    state["probing"] = state["probing"] & (mu > last) & (state["idle"] < _IDLE_STEPS)
