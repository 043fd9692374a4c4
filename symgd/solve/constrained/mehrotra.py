"""Mehrotra's predictor and corrector (1992), which halves the steps of a quadratic programme."""

import numpy as np

from ...arrays import Floats, Mask
from ..loop import State
from .barrier import Bounds, Iterate
from .step import step_to_boundary

_STEEPEST_FALL = 1e-4  # of μ in one step
_IDLE_STEPS = 8  # the rule can cycle; after these with no progress, μ only falls


def choose_barrier(now: Iterate, state: State, bounds: Bounds, rows: Mask, last: Floats) -> None:
    """From how far the step that aims at a μ of 0 gets, which `state["newton"]` holds."""
    duals, gaps, count = state["duals"], now.gaps, state["bounded"].sum(axis=1)
    inwards = bounds.inwards(state["newton"]) * state["bounded"]
    dual_step = -duals * (1 + inwards / gaps)
    reached = [
        values + step_to_boundary(values, step, 1.0)[:, None] * step
        for values, step in ((gaps, inwards), (duals, dual_step))
    ]
    product = np.vecdot(duals, gaps) / count
    centring = np.clip((np.vecdot(*reached) / count / product) ** 3, _STEEPEST_FALL, 1.0)
    mu = state["mu"] = np.where(rows, np.fmax(centring * product, last), state["mu"])
    corrected = mu[:, None] * state["bounded"] - inwards * dual_step
    state["products"] = np.where(rows[:, None], corrected, state["products"])
    state["filter"][rows] = np.inf
    state["least_mu"] = np.minimum(state["least_mu"], mu)

    gains = product < 0.9 * state["least_product"]
    state["least_product"] = np.where(gains, product, state["least_product"])
    state["idle"] = (state["idle"] + 1) * ~gains
    state["probing"] = state["probing"] & (mu > last) & (state["idle"] < _IDLE_STEPS)
