"""The barrier problem at one iterate of the interior-point method, and when its μ falls."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats, Indices, Mask
from ..linalg import scatter
from ..loop import State
from ..objective import Evaluation
from ..tolerances import EPS, NEGLIGIBLE, SIGNIFICANT
from .kkt import lagrangian_gradient
from .scales import cost_scale

_LAST_BARRIER = 1e-10  # of the cost's scale; from here the active set can be read off
_SOLVED = 10  # times μ, the error at which a barrier problem counts as solved


class Bounds(NamedTuple):
    """The bounds on the primal vector that any member of the batch has, the lower ones first."""

    places: Indices
    sides: Floats  # the way that is inwards: 1 from a lower bound, and -1 from an upper one
    lower: int  # how many of those there are
    size: int  # of the primal vector

    @classmethod
    def of(cls, has_low: Mask, has_high: Mask) -> Bounds:
        lows, highs = (np.flatnonzero(has.any(axis=0)) for has in (has_low, has_high))
        sides = np.repeat([1.0, -1.0], [len(lows), len(highs)])
        return cls(np.append(lows, highs), sides, len(lows), has_low.shape[1])

    def of_each(self, primal: Floats) -> Floats:
        return primal.take(self.places, axis=1)

    def paired(self, lows: Floats, highs: Floats) -> Floats:
        return np.where(self.sides > 0, self.of_each(lows), self.of_each(highs))

    def total(self, values: Floats) -> Floats:
        """For each primal variable, the sum over its bounds."""
        return scatter(values, self.places, self.size)

    def least(self, values: Floats) -> Floats:
        least = np.full((len(values), self.size), np.inf)
        lows, highs = self.places[: self.lower], self.places[self.lower :]
        least[:, lows] = values[:, : self.lower]
        least[:, highs] = np.minimum(least.take(highs, axis=1), values[:, self.lower :])
        return least


@dataclass(slots=True)
class Trial:
    """What the line search needs of a point and its slacks."""

    primal: Floats
    gaps: Floats  # to each bound
    size: Floats  # of each variable
    residual: Floats = None  # these three are at the present μ
    violation: Floats = None  # θ, the sum of the scaled residuals
    barrier: Floats = None  # φ, the cost with its barrier

    @classmethod
    def at(cls, here: Evaluation, slacks: Floats, state: State, bounds: Bounds) -> Trial:
        primal = np.concatenate([here.point, slacks], axis=1)
        gaps = np.maximum(bounds.sides * (bounds.of_each(primal) - state["ends"]), state["closest"])
        return cls(primal, gaps, np.maximum(state["size"], abs(here.point - state["origin"])))

    def measure(self, here: Evaluation, state: State) -> None:
        slacks = self.primal[:, self.size.shape[1] :]
        self.residual = here.constraints.values + slacks - allowance(state)
        self.violation = np.vecdot(abs(self.residual), state["row_weights"])
        terms = np.vecdot(state["damping"] * self.gaps - np.log(self.gaps), state["bounded"])
        self.barrier = here.cost + state["mu"] * terms

    def __getitem__(self, rows: Any) -> Trial:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(slots=True)
class Iterate(Trial):
    """The point that a step leaves, with the scales that it shows."""

    cost_scale: Floats = None
    row_scale: Floats = None
    rounding: Floats = None  # of each residual
    gradient: Floats = None  # of the barrier

    @classmethod
    def of(cls, here: Evaluation, state: State, bounds: Bounds) -> Iterate:
        now = Trial.at(here, state["slacks"], state, bounds)
        found, size = here.constraints, now.size
        room = bounds.least(now.gaps / state["bounded"])[:, : size.shape[1]]
        scale, rows = cost_scale(here, size, np.minimum(size, room)), found.row_scale(size)
        return cls(
            now.primal,
            now.gaps,
            size,
            cost_scale=np.where(scale > 0, scale, state["cost_scale"]),
            row_scale=rows,
            rounding=NEGLIGIBLE * (found.noise + EPS * rows),
        )


def allowance(state: State) -> Floats:
    """By how much each constraint is relaxed at the present μ."""
    return state["relaxation"] * state["mu"][:, None]


def barrier_gradient(here: Evaluation, now: Trial, state: State, bounds: Bounds) -> Floats:
    slopes = bounds.sides * (state["damping"] - state["bounded"] / now.gaps)
    gradient = bounds.total(slopes * state["mu"][:, None])
    gradient[:, : here.point.shape[1]] += here.gradient
    return gradient


def lower_barrier(here: Evaluation, now: Iterate, state: State, bounds: Bounds, new: Mask) -> Mask:
    """Lower μ where its problem is solved. Returns where that was the last one."""
    multipliers, duals, mu = state["multipliers"], state["duals"], state["mu"]
    slacks = now.primal[:, now.size.shape[1] :]
    missed = abs(here.constraints.values + slacks - allowance(state)) - now.rounding
    missed = (missed / now.row_scale).max(axis=1, initial=0.0)
    missed *= np.maximum(now.cost_scale, state["cost_scale"])
    if not (new := new & (missed <= _SOLVED * mu)).any():
        return new
    gradient, terms = lagrangian_gradient(here, multipliers)
    gradient = np.hstack([gradient, multipliers]) - bounds.total(bounds.sides * duals)
    gradient = abs(gradient) - SIGNIFICANT * EPS * np.hstack([terms, abs(multipliers)])
    dual_error = (gradient * np.hstack([now.size, now.row_scale]) * state["free"]).max(axis=1)
    error = np.maximum(dual_error, (duals * now.gaps).max(axis=1, initial=0.0))
    last = np.maximum(_LAST_BARRIER * now.cost_scale, EPS**2 * state["cost_scale"])
    solved = new & (error * ~state["solved"] <= _SOLVED * mu)
    finished = solved & (mu <= 2 * last)
    while (solved := solved & (mu > 2 * last)).any():
        lower = np.maximum(mu * np.minimum(0.2, np.sqrt(mu / now.cost_scale)), last)
        mu, state["filter"][solved] = np.where(solved, lower, mu), np.inf
        solved &= np.maximum(error, missed) <= _SOLVED * mu
    state["mu"] = mu
    return finished
