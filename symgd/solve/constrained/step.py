"""The Newton step of the barrier problem, with the derived Hessian or an estimate of it."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Indices, Mask
from ..curvature import Hessian, Sparse
from ..loop import State
from ..methods.line_search import Direction
from ..objective import Evaluation
from ..tolerances import HALF_DIGITS
from .barrier import Bounds, Iterate
from .kkt import Factorization, kkt_matrix, lagrangian_gradient


def primal_dual_step(
    here: Evaluation,
    now: Iterate,
    state: State,
    bounds: Bounds,
    residual: Floats,
    rows: Indices,
    estimate: Direction | None,
) -> Floats:
    """Changes of the primal vector and the multipliers, with the slacks eliminated."""
    multipliers, free, count = state["multipliers"], state["free"], here.point.shape[1]
    matrix = _estimated(here, state, estimate) if estimate else kkt_matrix(here, multipliers)
    gradient = now.gradient + np.hstack(
        [here.constraints.transposed_times(multipliers), multipliers]
    )
    stiffness = bounds.total(state["duals"] / now.gaps)
    compliance = np.where(free[:, count:], 1 / stiffness[:, count:], 0.0)
    right = -np.hstack([gradient[:, :count], residual - compliance * gradient[:, count:]])
    diagonal = np.hstack([stiffness[:, :count], -compliance])
    solution = _solve_shifted(now, state, matrix, diagonal, right, rows)
    change = solution[:, count:]
    slacks = -compliance * (gradient[:, count:] + change)
    return np.hstack([solution[:, :count], slacks, change])[rows]


def _solve_shifted(
    now: Iterate, state: State, matrix: Sparse, diagonal: Floats, right: Floats, rows: Indices
) -> Floats:
    """Shift the Hessian until the step leads to a minimum, and then to fit the radius."""
    count = now.size.shape[1]
    kept = state["free"] | (np.arange(right.shape[1]) >= count)
    least = np.maximum(now.cost_scale, state["mu"])[:, None] / now.size**2
    solution, shift = np.full_like(right, np.nan), np.zeros(len(right))
    radius = state["radius"].copy()
    while rows.size:
        shifted = diagonal[rows]
        shifted[:, :count] += shift[rows, None] * least[rows]
        factors = Factorization(matrix[rows], shifted, kept[rows], least[rows])
        solution[rows] = factors.solve(right[rows])
        step, last, tried = solution[rows, :count], state["shift"][rows], shift[rows]
        excess = (abs(step) / now.size[rows]).max(axis=1) / radius[rows]
        sound, long = factors.is_minimum & (excess < np.inf), excess > 2
        first = np.where(last > 0, np.maximum(last / 3, 1e-16), 1e-4)
        more = np.where(tried > 0, tried * np.where(last > 0, 7, 99), first)
        for_inertia = sound & (tried > 0) & (radius[rows] == state["radius"][rows])
        state["shift"][rows] = np.where(for_inertia, tried, last)
        if (long := long & sound).any():
            # One Newton step on the shift (Moré and Sorensen, 1983). No shift shortens the
            # part of a step that leads to the constraints.
            pull = np.hstack([least[rows] * step, 0 * solution[rows, count:]])
            rate = np.vecdot(pull, factors.solve(pull)) / np.vecdot(pull, solution[rows])
            needed = (excess - 1) / rate
            long &= (needed > 0) & (needed * radius[rows] < 10)
            more, radius[rows[long]] = np.where(long, needed, more), np.inf
        shift[rows] += more
        rows = rows[(long | ~sound) & (tried < 1e30)]
    return solution


def _estimated(here: Evaluation, state: State, estimate: Direction) -> Sparse:
    """The KKT matrix with an estimate in place of the Hessian of the Lagrangian."""
    batch, count = here.point.shape
    identity = np.eye(count)
    members = ({name: rows[[k]] for name, rows in state.items()} for k in range(batch))
    inverses = np.array([estimate.apply(identity, own) for own in members])
    state["hessian"] = np.linalg.pinv(np.nan_to_num(inverses), hermitian=True)
    estimated = replace(here, curvature=Hessian(state["hessian"]))
    return kkt_matrix(estimated, 0 * state["multipliers"])


def update_estimate(
    estimate: Direction,
    here: Evaluation,
    trial: Evaluation,
    state: State,
    multipliers: Floats,
    accepted: Mask,
) -> None:
    """With Powell's damping, since the Lagrangian need not curve upwards."""
    step = trial.point - here.point
    after, before = (lagrangian_gradient(at, multipliers)[0] for at in (trial, here))
    change = after - before
    expected = np.vecdot(state["hessian"], step[:, None])
    seen, wanted = np.vecdot(step, change), np.vecdot(step, expected)
    share = np.where(seen < 0.2 * wanted, 0.8 * wanted / (wanted - seen), 1.0)[:, None]
    has_moved = (abs(step) > HALF_DIGITS * state["now"].size).any(axis=1)
    rows = np.flatnonzero(accepted & (wanted > 0) & has_moved)
    damped = share * change + (1 - share) * expected
    estimate.learn(rows, step[rows], damped[rows], state)
