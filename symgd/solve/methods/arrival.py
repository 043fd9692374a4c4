"""The end of a run that arrives in finitely many steps, as Newton's does on a quadratic."""

import numpy as np

from ...arrays import Floats, Mask
from ..linalg import norm
from ..loop import State
from ..tolerances import DUST, EPS


def has_arrived(point: Floats, move: Floats, state: State, is_slight: Mask) -> Mask:
    """Whether the move would change nothing or, if its gain is slight, only mend rounding.

    By hand there would be no such step. The state holds `last_move` and `typical_scale`.
    """
    typical, size = state["typical_scale"], abs(point)
    dust = 10 * DUST * np.minimum(typical, norm(state["last_move"])[:, None])
    mends = abs(move) <= np.where(size <= dust, dust, 10 * DUST * size)
    is_lost = abs(move) <= EPS / 2 * size + EPS**2 * typical
    return is_lost.all(axis=1) | (is_slight & mends.all(axis=1))
