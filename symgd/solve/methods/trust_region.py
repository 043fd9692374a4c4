"""Newton's method and Levenberg-Marquardt: trust a quadratic model within a radius."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ..curvature import Region
from ..linalg import dot, norm
from ..loop import Probe, State, Stop
from ..objective import Box, Evaluation, Order
from ..tolerances import EPS, NEGLIGIBLE, SIGNIFICANT

_NOISY_STEPS = 60  # the most that are taken where the cost is too noisy to judge them


@dataclass(frozen=True)
class TrustRegion:
    """Near the optimum the cost stops changing long before the point does, so the last steps are
    judged by the gradient: they go on while the reduction that it predicts keeps shrinking."""

    order: Order = Order.HESSIAN
    precision: float = EPS  # stop when no variable would change by more than this fraction
    floor: float = EPS**2  # of its largest size, for a variable that is on its way to 0
    near: float = 0.0  # or, if set, when the reduction would be below this share of the cost
    radius: float = 1.0  # the first radius, relative to the start
    use_negative_curvature: bool = False  # also lengthens steps where the curvature is fading
    kept = ()

    def begin(self, here: Evaluation, box: Box) -> State:
        typical = box.size(here.point)
        scale = _scale(here, typical, np.zeros_like(typical))
        zeros = np.zeros(len(typical))
        return {
            "typical_scale": typical,  # the largest size that each variable has had
            "scale": scale,
            "radius": self.radius * norm(scale * typical),
            "last_predicted": zeros + np.inf,
            "noisy_steps": zeros,
            "rejected": zeros > 0,
            "stretched": zeros > 0,
        }

    def propose(
        self, here: Evaluation, state: State, box: Box, probe: Probe
    ) -> tuple[Floats, Floats]:
        scale = state["scale"]
        points, full = self._bounded_step(here, scale, state["radius"], box)
        step = points - here.point
        predicted = _predicted_reduction(here, step)
        in_noise, negligible = predicted <= SIGNIFICANT * here.noise, NEGLIGIBLE * here.noise
        least = self.precision * abs(here.point) + self.floor * state["typical_scale"]
        settled = (abs(step) <= least).all(axis=1)
        stuck = ~np.isfinite(predicted)
        if self.near:
            settled |= full & (abs(predicted) <= self.near * abs(here.cost) + negligible)
        if in_noise.any():
            no_progress = (predicted >= 0.9 * state["last_predicted"]) & (predicted <= negligible)
            no_better = np.where(full, no_progress, state["rejected"])
            stuck |= in_noise & (no_better | (state["noisy_steps"] >= _NOISY_STEPS))
        if self.use_negative_curvature:
            state["stretched"] &= full & ~in_noise
            points = box.clip(np.where(state["stretched"][:, None], points + 2 * step, points))
        state.update(predicted=predicted, full=full, in_noise=in_noise, length=norm(step * scale))
        return points, np.where(settled, Stop.SETTLED.value, stuck * Stop.STUCK.value)

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Floats:
        predicted, in_noise = state["predicted"], state["in_noise"]
        length, stretched = state["length"], state["stretched"]
        # A cost that falls only as its noise rises has not been seen to fall.
        noisier = np.where(in_noise, 0.0, np.maximum(trial.noise - here.noise, 0.0))
        actual = here.cost - trial.cost - noisier
        ratio = np.where(in_noise, actual >= -SIGNIFICANT * here.noise, actual / predicted)
        accepted = ratio > stretched  # a stretched step has to beat the plain one
        grown = np.maximum(state["radius"], np.where(abs(ratio - 1) < 0.01, 8, 2) * length)
        radius = np.where(ratio > 0.75, grown, state["radius"])
        shrunk = (0.25 + 0.25 * accepted) * length
        state["radius"] = np.where((ratio > 0.2) | stretched, radius, shrunk)
        state["last_predicted"] = np.where(in_noise & state["full"], predicted, np.inf)
        state["noisy_steps"] = state["noisy_steps"] + in_noise
        state["rejected"] = ~accepted
        if self.use_negative_curvature:
            # For x^4 or exp(x) a Newton step gains a fifth more than predicted, and falls short.
            state["stretched"] = accepted & (stretched | state["full"] & (abs(ratio - 1.25) < 0.1))
        typical = np.maximum(state["typical_scale"], abs(trial.point))
        scale = _scale(trial, typical, state["scale"])
        if not accepted.all():
            typical[~accepted] = state["typical_scale"][~accepted]
            scale[~accepted] = state["scale"][~accepted]
        state.update(typical=typical, scale=scale)
        return accepted

    def _bounded_step(
        self, here: Evaluation, scale: Floats, radius: Floats, box: Box
    ) -> tuple[Floats, Floats]:
        x = here.point
        blur = 16 * EPS * (norm(scale * x) + np.sqrt(abs(here.cost)))

        def step_with(scale: Floats) -> tuple[Floats, Floats]:
            gradient = here.gradient / scale
            rounding = blur + 16 * EPS * norm(gradient)
            region = Region(gradient, scale, radius, rounding, self.use_negative_curvature)
            step, full = here.curvature.step(region)
            return step / scale, full

        if not box.bounded:
            step, full = step_with(scale)
            return x + step, full
        held = box.blocks(x, -here.gradient)
        for _ in range(4):
            step, full = step_with(np.where(held, np.inf, scale))
            if not (blocked := box.blocks(x, step) & ~held).any():
                break
            held |= blocked
        clipped = box.clip(x + step)
        cut = (clipped != x + step).any(axis=1)
        if not cut.any():
            return clipped, full
        # Sliding along the bounds usually gains most, but only stopping at the first surely gains.
        room = np.where(clipped != x + step, (clipped - x) / step, 1.0)
        share = room.min(axis=1, keepdims=True)
        stopped = np.where(room == share, clipped, box.clip(x + share * step))
        slide = _predicted_reduction(here, clipped - x) >= _predicted_reduction(here, stopped - x)
        return np.where(slide[:, None], clipped, stopped), full & ~cut


def _predicted_reduction(here: Evaluation, step: Floats) -> Floats:
    """How much the quadratic model falls over a step."""
    return -dot(here.gradient, step) - 0.5 * here.curvature.along(step)


def _scale(here: Evaluation, typical: Floats, before: Floats) -> Floats:
    """Each variable's weight in the radius: the root of its curvature, falling only slowly.

    The slope stands in where a variable has next to no curvature.
    """
    stiffness = np.maximum(abs(here.curvature.diagonal()), 0.1 * abs(here.gradient) / typical)
    scale = np.maximum(np.sqrt(stiffness), 0.7 * before)
    if not scale.all():
        others = (scale * typical).max(axis=1, keepdims=True)
        scale = np.where(scale > 0, scale, np.where(others > 0, others, 1.0) / typical)
    return scale
