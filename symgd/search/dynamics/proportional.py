"""Descents that change each parameter by a factor, as suits rates that are known only roughly.

The steps are Levenberg's, alike in all directions. Marquardt's scaling would send a parameter
that has little effect to infinity (Transtrum, Machta and Sethna, 2011).
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Indices
from ...solve.curvature import Factor
from ...solve.loop import Limits, State, descend
from ...solve.methods.trust_region import TrustRegion
from ...solve.objective import Box, Evaluation, Objective, Order

_LONGEST = 3.0  # a step changes a parameter by up to e to this power
_FURTHEST = 20.0  # and a whole descent by this, beyond which a verdict could not find the way back


@dataclass(frozen=True)
class _Levenberg(TrustRegion):
    def begin(self, here: Evaluation, box: Box) -> State:
        ones = np.ones_like(here.point)
        return super().begin(here, box) | {"scale": ones, "radius": ones[:, 0].copy()}

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Floats:
        accepted = super().review(here, trial, state)
        state.update(scale=np.ones_like(here.point), radius=state["radius"].clip(max=_LONGEST))
        return accepted


def descend_in_proportion(
    objective: Objective, box: Box, points: Floats, small: Floats, steps: int, near: float
) -> tuple[Floats, Floats]:
    """Ends and costs. Below its `small` size a parameter moves evenly, and may change its sign."""

    def stretched(points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        here = objective(box.clip(small[groups] * np.sinh(points)), order)
        rates = small[groups] * np.cosh(points)
        curvature = Factor(here.curvature.data * rates[:, None])
        # The bound on a rough solution's error is far too wide to stop by.
        noise = np.minimum(here.noise / 1e3, 1e-5 * abs(here.cost))
        return Evaluation(points, here.cost, here.gradient * rates, noise, curvature)

    starts, members = np.arcsinh(points / small), np.arange(len(points))
    reach = abs(starts) + _FURTHEST
    low, high = (np.arcsinh(end / small).clip(-reach, reach) for end in (box.low, box.high))
    method = _Levenberg(Order.GAUSS_NEWTON, 1e-6, near=near)
    end = descend(stretched, starts, method, Box(low, high), Limits(steps), members).end
    return box.clip(small * np.sinh(end.point)), np.nan_to_num(end.cost, nan=np.inf, posinf=np.inf)
