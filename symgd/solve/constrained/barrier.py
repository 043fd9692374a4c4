"""The barrier problem at one iterate of the interior-point method, and when its μ falls."""

from functools import cached_property

import numpy as np

from ...arrays import Floats, Mask
from ..loop import State
from ..objective import Evaluation
from ..tolerances import EPS, NEGLIGIBLE, SIGNIFICANT
from .kkt import lagrangian_gradient
from .scales import cost_scale

_LAST_BARRIER = 1e-10  # of the cost's scale; from here the active set can be read off
_SOLVED = 10  # times μ, the error at which a barrier problem counts as solved
SIDES = np.array([[1.0], [-1.0]])  # the way that is inwards from a lower and an upper bound


class Iterate:
    """What follows from a primal vector and a state."""

    def __init__(self, here: Evaluation, slacks: Floats, state: State) -> None:
        self.here, self.state, self.count = here, state, here.point.shape[1]
        self.primal = np.concatenate([here.point, slacks], axis=1)
        self.relax()
        # Lower and upper bounds are stacked on a second axis, as are their multipliers.
        self.bounded, ends = state["bounded"], state["ends"]
        gaps = SIDES * (self.primal[:, None] - ends)
        self.gaps = np.where(self.bounded, np.maximum(gaps, EPS * abs(ends) + EPS**18), 1.0)

    def relax(self) -> None:
        """The residuals at the present μ."""
        self.allowed = self.state["relaxation"] * self.state["mu"][:, None]
        self.residual = self.here.constraints.values + self.primal[:, self.count :] - self.allowed

    @cached_property
    def size(self) -> Floats:
        return np.maximum(self.state["size"], abs(self.here.point - self.state["origin"]))

    @cached_property
    def cost_scale(self) -> Floats:
        room = np.where(self.bounded, self.gaps, np.inf).min(axis=1)[:, : self.count]
        found = cost_scale(self.here, self.size, np.minimum(self.size, room))
        return np.where(found > 0, found, self.state["cost_scale"])

    @cached_property
    def violation(self) -> Floats:
        """θ, the sum of the scaled residuals."""
        return (abs(self.residual) / self.state["row_scale"]).sum(axis=1)

    @cached_property
    def rounding(self) -> Floats:
        """Of each residual."""
        found = self.here.constraints
        return NEGLIGIBLE * (found.noise + EPS * found.row_scale(self.size))

    def barrier(self) -> Floats:
        """φ, the cost with its barrier."""
        terms = self.state["damping"] * self.gaps - np.log(self.gaps)
        return self.here.cost + self.state["mu"] * (terms * self.bounded).sum(axis=(1, 2))

    def barrier_gradient(self) -> Floats:
        slopes = (SIDES * (self.state["damping"] - 1 / self.gaps) * self.bounded).sum(axis=1)
        slopes *= self.state["mu"][:, None]
        slopes[:, : self.count] += self.here.gradient
        return slopes


def lower_barrier(now: Iterate, new: Mask) -> Mask:
    """Lower μ where its problem is solved. Returns where that was the last one."""
    state, here = now.state, now.here
    multipliers, duals = state["multipliers"], state["duals"]
    gradient, terms = lagrangian_gradient(here, multipliers)
    gradient = np.hstack([gradient, multipliers]) - duals[:, 0] + duals[:, 1]
    gradient = abs(gradient) - SIGNIFICANT * EPS * np.hstack([terms, abs(multipliers)])
    rows = here.constraints.row_scale(now.size)
    dual_error = (gradient * np.hstack([now.size, rows]) * state["free"]).max(axis=1)
    error = np.maximum(dual_error, (duals * now.gaps).max(axis=(1, 2)))
    missed = ((abs(now.residual) - now.rounding) / rows).max(axis=1)
    missed *= np.maximum(now.cost_scale, state["cost_scale"])
    last = np.maximum(_LAST_BARRIER * now.cost_scale, EPS**2 * state["cost_scale"])
    mu = state["mu"]
    solved = new & (np.maximum(error * ~state["solved"], missed) <= _SOLVED * mu)
    finished = solved & (mu <= 2 * last)
    while (solved := solved & (mu > 2 * last)).any():
        lower = np.maximum(mu * np.minimum(0.2, np.sqrt(mu / now.cost_scale)), last)
        mu, state["filter"][solved] = np.where(solved, lower, mu), np.inf
        solved &= np.maximum(error, missed) <= _SOLVED * mu
    state["mu"] = mu
    return finished
