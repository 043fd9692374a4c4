"""The Newton step of the barrier problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Floats, Indices
from ..curvature import Sparse
from ..loop import State
from ..tolerances import WEAK
from .barrier import Bounds, Iterate
from .kkt import Factorization


@dataclass
class NewtonSystem:
    """The primal-dual equations, with the slacks and the bounds' multipliers eliminated."""

    factors: Factorization
    compliance: Floats  # how far each slack gives way to a force

    def __getitem__(self, rows: Any) -> NewtonSystem:
        return NewtonSystem(self.factors[rows], self.compliance[rows])

    def __setitem__(self, rows: Any, other: NewtonSystem) -> None:
        self.factors[rows], self.compliance[rows] = other.factors, other.compliance

    def solve(self, gradient: Floats, residual: Floats) -> Floats:
        """Changes of the primal vector, and then of the multipliers."""
        count = gradient.shape[1] - residual.shape[1]
        of_point, of_slacks = gradient[:, :count], gradient[:, count:]
        solution = self.factors.solve(
            -np.hstack([of_point, residual - self.compliance * of_slacks])
        )
        change = solution[:, count:]
        return np.hstack([solution[:, :count], -self.compliance * (of_slacks + change), change])


def newton_system(
    matrix: Sparse,
    now: Iterate,
    state: State,
    bounds: Bounds,
    gradient: Floats,
    residual: Floats,
    rows: Indices,
) -> tuple[NewtonSystem, Floats]:
    """For some members, with their steps. The Hessian is shifted until a step leads to a minimum,
    and then to fit the radius."""
    count, free = now.size.shape[1], state["free"]
    stiffness = bounds.total(state["duals"] / now.gaps)
    compliance = np.where(free[:, count:], 1 / stiffness[:, count:], 0.0)
    kept = free | (np.arange(bounds.size) >= count)
    least = np.maximum(now.cost_scale, state["mu"])[:, None] / now.size**2
    shift, radius = state["shift"] / 3 * state["indefinite"], state["radius"].copy()
    # Near the end, a large one would hide the slight slopes that are left.
    first_shift = np.clip(1e3 * state["mu"] / now.cost_scale, WEAK, 1e-4)
    whole, places = None, np.arange(len(rows))
    while rows.size:
        own = slice(None) if len(rows) == len(least) else rows
        diagonal = stiffness[own, :count] + shift[own, None] * least[own]
        diagonal = np.hstack([diagonal, -compliance[own]])
        factors = Factorization(matrix[own], diagonal, kept[own], least[own])
        system = NewtonSystem(factors, compliance[own].copy())
        if factors.is_minimum.any():
            direction = system.solve(gradient[own], residual[own])
        else:
            direction = np.full((len(rows), bounds.size + compliance.shape[1]), np.nan)
        if whole is None or len(rows) == len(whole[1]):
            whole = system, direction
        else:
            whole[0][places], whole[1][places] = system, direction
        step, last, tried = direction[:, :count], state["shift"][rows], shift[rows]
        excess = (abs(step) / now.size[own]).max(axis=1) / radius[rows]
        sound, long = factors.is_minimum & (excess < np.inf), excess > 2
        first = np.where(last > 0, np.maximum(last / 3, 1e-16), first_shift[rows])
        more = np.where(tried > 0, tried * np.where(last > 0, 7, 99), first)
        for_inertia = sound & (tried > 0) & (radius[rows] == state["radius"][rows])
        state["shift"][rows] = np.where(for_inertia, tried, last)
        if (long := long & sound).any():
            # One Newton step on the shift (Moré and Sorensen, 1983). No shift shortens the
            # part of a step that leads to the constraints.
            pull = least[own] * step
            answer = factors.solve(np.hstack([pull, 0 * compliance[own]]))[:, :count]
            needed = (excess - 1) * np.vecdot(pull, step) / np.vecdot(pull, answer)
            # A shift that barely gives the inertia leaves a step far too long, though.
            most = 10 / radius[rows]
            long &= (needed > 0) & ((needed < most) | (tried > 0))
            needed = np.minimum(needed, np.maximum(most, tried))
            more, radius[rows[long]] = np.where(long, needed, more), np.inf
        # Where even a third of the last shift was too little, the next step skips trying none.
        state["indefinite"][rows] = np.where(for_inertia, tried > last, state["indefinite"][rows])
        state["shifted"][rows] = tried > 0
        shift[rows] += more
        again = (long | ~sound) & (tried < 1e30)
        rows, places = rows[again], places[again]
    assert whole is not None
    return whole


def step_to_boundary(values: Floats, steps: Floats, keep: Floats | float) -> Floats:
    """The longest share of the steps, up to 1, that uses only this much of each positive value."""
    fastest = -np.fmin.reduce(steps / values, axis=1, initial=0.0)
    return keep / np.maximum(fastest, keep)
