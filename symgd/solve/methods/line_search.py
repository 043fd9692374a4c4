"""Methods that choose a direction and then search along it for the length of the step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Indices, Mask
from ..linalg import norm
from ..loop import Probe, State, Stop
from ..objective import Box, Evaluation, Order
from ..tolerances import EPS

_IDLE_STEPS = 30  # steps in a row that help neither the cost nor the gradient


class Direction:
    """An estimate of the inverse Hessian, which starts as `state["rate"]` times the identity."""

    def begin(self, points: Floats) -> State:
        return {}

    def apply(self, gradient: Floats, state: State) -> Floats:
        raise NotImplementedError

    def scale(self, state: State) -> Floats:
        """How many times longer the result of `apply` is than the textbook's direction."""
        return state["rate"]

    def learn(self, rows: Indices, step: Floats, change: Floats, state: State) -> None:
        """For these members, the gradient changed by `change` over `step`."""
        state["rate"][rows] = np.vecdot(step, change) / np.vecdot(change, change)

    def advance(self, accepted: Mask, state: State) -> None:
        """These members have moved along their last direction."""


@dataclass(frozen=True)
class Steepest(Direction):
    def apply(self, gradient: Floats, state: State) -> Floats:
        return state["rate"][:, None] * gradient


@dataclass(frozen=True)
class Conjugate(Direction):
    """Polak and Ribière's conjugate gradients, begun afresh where they would not descend."""

    def begin(self, points: Floats) -> State:
        return {"last_gradient": np.zeros_like(points), "last_heading": np.zeros_like(points)}

    def apply(self, gradient: Floats, state: State) -> Floats:
        last = state["last_gradient"]
        share = np.vecdot(gradient, gradient - last) / np.vecdot(last, last)
        heading = gradient + share[:, None] * state["last_heading"]
        descends = (share > 0) & (np.vecdot(gradient, heading) > 0)
        heading = np.where(descends[:, None], heading, gradient)
        state.update(gradient=gradient, heading=heading, share=np.where(descends, share, 0.0))
        return state["rate"][:, None] * heading

    def advance(self, accepted: Mask, state: State) -> None:
        for name in ("gradient", "heading"):
            state[f"last_{name}"][accepted] = state[name][accepted]


@dataclass(frozen=True)
class BFGS(Direction):
    is_scaled: bool = True  # whether the first update starts from a multiple of the identity

    def begin(self, points: Floats) -> State:
        return {"inverse": np.zeros((*points.shape, points.shape[1]))}

    def apply(self, gradient: Floats, state: State) -> Floats:
        learnt = state["inverse"][:, 0, :1] > 0
        steepest = state["rate"][:, None] * gradient
        return np.where(learnt, np.vecdot(state["inverse"], gradient[:, None]), steepest)

    def scale(self, state: State) -> Floats:
        return np.where(state["inverse"][:, 0, 0] > 0, 1.0, state["rate"])

    def learn(self, rows: Indices, step: Floats, change: Floats, state: State) -> None:
        inverse, product = state["inverse"][rows], np.vecdot(step, change)
        fresh = ~inverse.any(axis=(1, 2))
        first = product / np.vecdot(change, change) if self.is_scaled else np.ones(len(rows))
        inverse[fresh] = first[fresh, None, None] * np.eye(step.shape[1])
        image, unit = np.vecdot(inverse, change[:, None]), step / product[:, None]
        row = unit * (product + np.vecdot(change, image))[:, None] / 2 - image
        half = unit[:, :, None] * row[:, None]
        state["inverse"][rows] = inverse + half + half.mT


@dataclass(frozen=True)
class LBFGS(Direction):
    memory: int = 10
    precondition: Callable[[Floats], Floats] | None = None  # a first guess at the inverse Hessian

    def begin(self, points: Floats) -> State:
        shape = (len(points), self.memory, points.shape[1])
        return {"steps": np.zeros(shape), "changes": np.zeros(shape)}

    def apply(self, gradient: Floats, state: State) -> Floats:
        steps, changes = state["steps"], state["changes"]
        products = np.vecdot(steps, changes)
        weights = np.where(products > 0, 1 / products, 0.0)
        shares = []
        for k in range(self.memory):
            shares.append(weights[:, k] * np.vecdot(steps[:, k], gradient))
            gradient = gradient - shares[k][:, None] * changes[:, k]
        rate = state["rate"][:, None]
        result = self.precondition(gradient) if self.precondition else rate * gradient
        for k in reversed(range(self.memory)):
            share = shares[k] - weights[:, k] * np.vecdot(changes[:, k], result)
            result = result + share[:, None] * steps[:, k]
        return result

    def scale(self, state: State) -> Floats:
        return np.where(state["steps"][:, 0].any(axis=1), 1.0, state["rate"])

    def learn(self, rows: Indices, step: Floats, change: Floats, state: State) -> None:
        super().learn(rows, step, change, state)
        for name, newest in (("steps", step), ("changes", change)):
            state[name][rows] = np.concatenate([newest[:, None], state[name][rows, :-1]], axis=1)


@dataclass(frozen=True)
class LineSearch:
    """Backtrack until the cost falls enough (Armijo), or, where rounding hides that, the slope."""

    direction: Direction
    enough: float = 0.0  # stop when the gain would be less than this many times the cost's noise
    order: Order = Order.GRADIENT
    kept = ()

    def begin(self, here: Evaluation, box: Box) -> State:
        typical = box.size(here.point)
        zeros = np.zeros(len(typical))
        here.step_length = zeros + np.nan
        rate = 0.1 * norm(typical) / norm(box.projected_gradient(here))
        return self.direction.begin(here.point) | {
            "typical_scale": typical,
            "rate": np.where(np.isfinite(rate), rate, 1.0),
            "length": zeros + 1,
            "idle": zeros,
            "flattest": zeros + np.inf,
        }

    def propose(
        self, here: Evaluation, state: State, box: Box, probe: Probe
    ) -> tuple[Floats, Floats]:
        direction = self._direction(here, state, box)
        points = box.clip(here.point - state["length"][:, None] * direction)
        step = points - here.point
        settled = (abs(step) <= EPS * abs(here.point) + EPS**2 * state["typical_scale"]).all(axis=1)
        settled |= np.vecdot(here.gradient, direction) <= self.enough * here.noise
        stuck = self._is_stuck(points, state)
        return points, np.where(settled, Stop.SETTLED.value, stuck * Stop.STUCK.value)

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Mask:
        step, reduction = trial.point - here.point, here.cost - trial.cost
        before, after = np.vecdot(here.gradient, step), np.vecdot(trial.gradient, step)
        in_noise = abs(reduction) <= 4 * here.noise
        accepted = (before < 0) & np.where(in_noise, after < -before, reduction >= -1e-4 * before)
        curved = self._learn(here, trial, state, accepted)
        # A failed trial moves to the lowest point of a parabola through what is known.
        shrink = np.clip(np.nan_to_num(before / (2 * (reduction + before)), nan=0.25), 0.1, 0.5)
        still_steep = ~curved & (after < 0.9 * before)
        onward = np.where(still_steep, 4 * state["length"], 1.0)
        state["length"] = np.where(accepted, onward, shrink * state["length"])
        return accepted

    def _direction(self, here: Evaluation, state: State, box: Box) -> Floats:
        """Uphill, in the variables that no bound holds."""
        gradient = box.projected_gradient(here)
        state["free"] = gradient == here.gradient
        state["direction"] = self.direction.apply(gradient, state) * state["free"]
        return state["direction"]

    def _is_stuck(self, points: Floats, state: State) -> Mask:
        return (state["idle"] >= _IDLE_STEPS) | ~np.isfinite(points).all(axis=1)

    def _learn(self, here: Evaluation, trial: Evaluation, state: State, accepted: Mask) -> Mask:
        """Take note of the accepted steps. It returns those that met an upward curvature."""
        trial.step_length = state["length"] * self.direction.scale(state)
        step, change = trial.point - here.point, (trial.gradient - here.gradient) * state["free"]
        curved = accepted & (np.vecdot(step, change) > 1e-10 * norm(step) * norm(change))
        self.direction.learn(np.flatnonzero(curved), step[curved], change[curved], state)
        self.direction.advance(accepted, state)
        slope = norm(trial.gradient * state["free"])
        in_noise = abs(here.cost - trial.cost) <= 4 * here.noise
        helped = accepted & (~in_noise | (slope < state["flattest"]))
        state["idle"] = np.where(helped, 0, state["idle"] + accepted)
        state["flattest"] = np.where(helped, slope, state["flattest"])
        return curved
