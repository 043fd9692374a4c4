"""Newton's method as it is done by hand: at a fixed rate, and with no safeguard."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Mask
from ..loop import Probe, State, Stop
from ..objective import Box, Evaluation, Order
from ..tolerances import EPS, NEGLIGIBLE
from .arrival import has_arrived
from .fixed_rate import FixedRate


@dataclass(frozen=True)
class PureNewton(FixedRate):
    """The rule takes H⁻¹g for the gradient, so it leads to any point where the slope is zero."""

    order: Order = Order.HESSIAN

    def begin(self, here: Evaluation, box: Box) -> State:
        zeros = np.zeros(len(here.cost))
        # It may well go uphill on its way, so no cost is too high.
        own = {"ceiling": zeros + np.inf, "last_move": 0 * here.point, "last_gain": zeros}
        return super().begin(here, box) | own

    def propose(
        self, here: Evaluation, state: State, box: Box, probe: Probe
    ) -> tuple[Floats, Floats]:
        state["slope"], is_singular = newton_step(here, box)
        self._count_step(state)
        points = box.clip(here.point - state["rate"] * state["slope"])
        gain = abs(np.vecdot(here.gradient, state["slope"])) / 2
        is_slight = (gain <= NEGLIGIBLE * here.noise) | (gain <= EPS * state["last_gain"])
        arrived = has_arrived(here.point, -state["slope"], state, is_slight)
        state.update(last_move=points - here.point, last_gain=gain)
        stop = np.maximum(self.halts(here, points, state), arrived * Stop.SETTLED.value)
        return points, np.where(is_singular & state["slope"].any(axis=1), Stop.STUCK.value, stop)


def newton_step(here: Evaluation, box: Box) -> tuple[Floats, Mask]:
    """H⁻¹g in the variables that no bound holds, and where H has no inverse."""
    free = ~np.broadcast_to(box.blocks(here.point, -here.gradient), here.point.shape)
    identity = np.eye(free.shape[1])
    hessian = np.where(free[:, :, None] & free[:, None, :], here.curvature.dense(), identity)
    # Scaled, so that the units of the variables do not make it seem singular.
    scale = np.sqrt(abs(hessian).max(axis=2))
    scale[scale == 0] = 1.0
    sizes = abs(np.linalg.eigvalsh(hessian / scale[:, :, None] / scale[:, None, :]))
    is_singular = sizes.min(axis=1) <= 4 * EPS * sizes.max(axis=1)
    hessian[is_singular] = identity
    step = np.linalg.solve(hessian, (here.gradient * free)[:, :, None])[:, :, 0]
    return step, is_singular
