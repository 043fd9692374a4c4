"""The barrier problem at one iterate of the interior-point method, and when its μ falls."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats, Indices, Mask
from ..linalg import dot, scatter
from ..loop import State
from ..objective import Evaluation
from ..tolerances import EPS, NEGLIGIBLE, SIGNIFICANT
from .scales import cost_scale

_LAST_GAP = 1e-10  # of the cost's scale, that is left to gain when the active set is read off
_SOLVED = 10  # times μ, the error at which a barrier problem counts as solved


class Bounds(NamedTuple):
    """The bounds on the primal vector that any member of the batch has, the lower ones first."""

    places: Indices
    sides: Floats  # the way that is inwards: 1 from a lower bound, and -1 from an upper one
    lower: int  # how many of those there are
    size: int  # of the primal vector

    @classmethod
    def of(cls, low: Floats, high: Floats) -> Bounds:
        ends = (np.isfinite(end) & (low < high) for end in (low, high))
        lows, highs = (np.flatnonzero(is_there.any(axis=0)) for is_there in ends)
        sides = np.repeat([1.0, -1.0], [len(lows), len(highs)])
        return cls(np.append(lows, highs), sides, len(lows), low.shape[1])

    def of_each(self, primal: Floats) -> Floats:
        return primal.take(self.places, axis=1)

    def inwards(self, steps: Floats) -> Floats:
        return self.sides * self.of_each(steps)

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

    point: Floats
    missed: Floats  # each constraint's value plus its slack
    gaps: Floats  # to each bound
    size: Floats  # of each variable
    residual: Floats = None  # these three are at the present μ
    violation: Floats = None  # θ, the sum of the scaled residuals
    barrier: Floats = None  # φ, the cost with its barrier

    @classmethod
    def at(cls, here: Evaluation, slacks: Floats, state: State, bounds: Bounds) -> Trial:
        primal = bounds.of_each(np.concatenate([here.point, slacks], axis=1))
        gaps = np.maximum(bounds.sides * (primal - state["ends"]), state["closest"])
        size = np.maximum(state["size"], abs(here.point - state["origin"]))
        return cls(here.point, here.constraints.values + slacks, gaps, size)

    def measure(self, here: Evaluation, state: State) -> None:
        self.residual = self.missed - allowance(state)
        self.violation = dot(abs(self.residual), state["row_weights"])
        terms = dot(state["damping"] * self.gaps - np.log(self.gaps), state["bounded"])
        self.barrier = here.cost + state["mu"] * terms

    def __getitem__(self, rows: Any) -> Trial:
        parts = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(None if part is None else part[rows] for part in parts))


@dataclass(slots=True)
class Iterate(Trial):
    """The point that a step leaves, with the scales that it shows."""

    cost_scale: Floats = None
    row_scale: Floats = None
    rounding: Floats = None  # of each residual
    noise: Floats = None  # of the Lagrangian
    gradient: Floats = None  # likewise, for the primal vector and without the bounds

    @classmethod
    def of(cls, here: Evaluation, state: State, bounds: Bounds) -> Iterate:
        now, multipliers = Trial.at(here, state["slacks"], state, bounds), state["multipliers"]
        found, size = here.constraints, now.size
        room = bounds.least(now.gaps / state["bounded"])[:, : size.shape[1]]
        scale, rows = cost_scale(here, size, np.minimum(size, room)), found.row_scale(size)
        return cls(
            now.point,
            now.missed,
            now.gaps,
            size,
            cost_scale=np.where(scale > 0, scale, state["cost_scale"]),
            row_scale=rows,
            rounding=NEGLIGIBLE * (found.noise + EPS * rows),
            noise=here.noise + dot(abs(multipliers), found.noise),
            gradient=np.hstack([here.gradient + found.transposed_times(multipliers), multipliers]),
        )

    def slopes(self, products: Floats, state: State, bounds: Bounds) -> Floats:
        """With the barrier's, if each gap times its multiplier is to be as given."""
        pushes = products / self.gaps - state["mu"][:, None] * state["damping"]
        return self.gradient - bounds.total(bounds.sides * pushes)


def allowance(state: State) -> Floats:
    """By how much each constraint is relaxed. It never grows, though μ may."""
    return state["relaxation"] * state["least_mu"][:, None]


def last_barrier(here: Evaluation, now: Iterate, state: State, exhaustive: bool) -> Floats:
    """Each bound keeps μ from the cost."""
    gap = now.noise if exhaustive else _LAST_GAP * now.cost_scale
    return np.maximum(gap / max(now.gaps.shape[1], 1), EPS**2 * state["cost_scale"])


def lower_barrier(
    here: Evaluation, now: Iterate, state: State, bounds: Bounds, rows: Mask, last: Floats
) -> Mask:
    """Lower μ where its problem is solved. Returns where that was the last one."""
    found, duals, mu, count = here.constraints, state["duals"], state["mu"], now.size.shape[1]
    if not rows.any():
        return rows
    missed = (abs(now.missed - allowance(state)) - now.rounding) / now.row_scale
    missed = missed.max(axis=1, initial=0.0) * np.maximum(now.cost_scale, state["cost_scale"])
    if not (rows := rows & (missed <= _SOLVED * mu)).any():
        return rows
    # A slack's damping belongs to its constraint's multiplier, which is kept without it.
    gradient = now.slopes(duals * now.gaps, state, bounds)
    gradient[:, :count] -= found.transposed_times(gradient[:, count:] * state["free"][:, count:])
    terms = found.transposed_times(abs(state["multipliers"]), abs(found.jacobian))
    gradient = abs(gradient[:, :count]) - SIGNIFICANT * EPS * (terms + abs(here.gradient))
    dual_error = (gradient * now.size * state["free"][:, :count]).max(axis=1)
    # At the end only the sum matters, and the few products that lag behind fall slowly.
    products, is_last = duals * now.gaps, mu <= 2 * last
    mean = products.sum(axis=1) / max(products.shape[1], 1)
    error = np.maximum(dual_error, np.where(is_last, mean, products.max(axis=1, initial=0.0)))
    solved = rows & (error * ~state["solved"] <= _SOLVED * mu)
    finished = solved & is_last
    while (solved := solved & (mu > 2 * last)).any():
        lower = np.maximum(mu * np.minimum(0.2, np.sqrt(mu / now.cost_scale)), last)
        mu, state["filter"][solved] = np.where(solved, lower, mu), np.inf
        solved &= np.maximum(error, missed) <= _SOLVED * mu
    state["mu"], state["least_mu"] = mu, np.minimum(state["least_mu"], mu)
    return finished
