"""A quasi-Newton estimate in place of the Hessian of the Lagrangian, for a named method."""

from dataclasses import replace

import numpy as np

from ...arrays import Floats, Mask
from ..curvature import Hessian, Sparse
from ..linalg import dot
from ..loop import State
from ..methods.line_search import Direction
from ..objective import Evaluation
from ..tolerances import HALF_DIGITS
from .kkt import kkt_matrix, lagrangian_gradient


def estimated_matrix(here: Evaluation, state: State, estimate: Direction) -> Sparse:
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
    expected = dot(state["hessian"], step[:, None])
    seen, wanted = dot(step, change), dot(step, expected)
    share = np.where(seen < 0.2 * wanted, 0.8 * wanted / (wanted - seen), 1.0)[:, None]
    has_moved = (abs(step) > HALF_DIGITS * state["now"].size).any(axis=1)
    rows = np.flatnonzero(accepted & (wanted > 0) & has_moved)
    damped = share * change + (1 - share) * expected
    estimate.learn(rows, step[rows], damped[rows], state)
