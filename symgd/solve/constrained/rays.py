"""The proof that a feasible quadratic programme is unbounded: a ray along which its cost falls."""

import numpy as np

from ...arrays import Floats, Mask
from ..linalg import dot
from ..loop import State
from ..objective import Box, Evaluation
from ..tolerances import CLEAR, EPS, HALF_DIGITS, RUNAWAY, WEAK


def is_ray(here: Evaluation, step: Floats, start: State, box: Box) -> Mask:
    """Whether a long step could go on for ever, with no curvature, constraint or bound to end it.

    Each sum is measured against its own terms, so units have no say.
    """
    lengths = abs(step) / start["size"]
    longest = lengths.max(axis=1, keepdims=True)
    if not (longest > RUNAWAY).any():
        return np.zeros(len(step), bool)
    step = np.where(lengths > WEAK * longest, step, 0.0)
    found, hessian = here.constraints, here.curvature
    rise = found.times(step)
    rise = np.where(found.sparsity.equal, abs(rise), rise)
    # Along a ray the slope is the same everywhere, and it has most digits at the start.
    gradient = start["first_gradient"]
    doubt = HALF_DIGITS * abs(gradient) + CLEAR * EPS * abs(hessian).times(abs(start["origin"]))
    return (
        (longest[:, 0] > RUNAWAY)
        & (np.isinf(np.where(step < 0, box.low, box.high)) | (step == 0)).all(axis=1)
        & (rise <= WEAK * found.times(abs(step), abs(found.jacobian))).all(axis=1)
        & (abs(hessian.times(step)) <= WEAK * abs(hessian).times(abs(step))).all(axis=1)
        & (dot(gradient, step) < -dot(doubt, abs(step)))
    )
