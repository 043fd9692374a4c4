"""Methods that choose a direction and then search along it for the length of the step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...arrays import Floats, Indices
from ..linalg import norm
from ..loop import Probe, State, Stop
from ..objective import Box, Evaluation, Order
from ..tolerances import EPS

_IDLE_STEPS = 30  # steps in a row that help neither the cost nor the gradient


class Direction(Protocol):
    """An estimate of the inverse Hessian, which starts as `state["rate"]` times the identity."""

    def begin(self, points: Floats) -> State: ...

    def apply(self, gradient: Floats, state: State) -> Floats: ...

    def learn(self, rows: Indices, step: Floats, change: Floats, state: State) -> None:
        """For these members, the gradient changed by `change` over `step`."""


@dataclass(frozen=True)
class Steepest:
    def begin(self, points: Floats) -> State:
        return {}

    def apply(self, gradient: Floats, state: State) -> Floats:
        return state["rate"][:, None] * gradient

    def learn(self, rows: Indices, step: Floats, change: Floats, state: State) -> None:
        state["rate"][rows] = np.vecdot(step, change) / np.vecdot(change, change)


@dataclass(frozen=True)
class BFGS:
    def begin(self, points: Floats) -> State:
        return {"inverse": np.zeros((*points.shape, points.shape[1]))}

    def apply(self, gradient: Floats, state: State) -> Floats:
        learnt = state["inverse"][:, 0, :1] > 0
        steepest = state["rate"][:, None] * gradient
        return np.where(learnt, np.vecdot(state["inverse"], gradient[:, None]), steepest)

    def learn(self, rows: Indices, step: Floats, change: Floats, state: State) -> None:
        inverse, product = state["inverse"][rows], np.vecdot(step, change)
        fresh = ~inverse.any(axis=(1, 2))
        first = product / np.vecdot(change, change)
        inverse[fresh] = first[fresh, None, None] * np.eye(step.shape[1])
        image, unit = np.vecdot(inverse, change[:, None]), step / product[:, None]
        row = unit * (product + np.vecdot(change, image))[:, None] / 2 - image
        half = unit[:, :, None] * row[:, None]
        state["inverse"][rows] = inverse + half + half.mT


@dataclass(frozen=True)
class LBFGS:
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

    def learn(self, rows: Indices, step: Floats, change: Floats, state: State) -> None:
        Steepest().learn(rows, step, change, state)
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
        gradient = box.projected_gradient(here)
        state["free"] = gradient == here.gradient
        direction = self.direction.apply(gradient, state) * state["free"]
        points = box.clip(here.point - state["length"][:, None] * direction)
        step = points - here.point
        settled = (abs(step) <= EPS * abs(here.point) + EPS**2 * state["typical_scale"]).all(axis=1)
        settled |= np.vecdot(gradient, direction) <= self.enough * here.noise
        stuck = (state["idle"] >= _IDLE_STEPS) | ~np.isfinite(step).all(axis=1)
        return points, np.where(settled, Stop.SETTLED.value, stuck * Stop.STUCK.value)

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Floats:
        step, reduction = trial.point - here.point, here.cost - trial.cost
        before, after = np.vecdot(here.gradient, step), np.vecdot(trial.gradient, step)
        in_noise = abs(reduction) <= 4 * here.noise
        accepted = (before < 0) & np.where(in_noise, after < -before, reduction >= -1e-4 * before)
        change = (trial.gradient - here.gradient) * state["free"]
        curved = accepted & (np.vecdot(step, change) > 1e-10 * norm(step) * norm(change))
        self.direction.learn(np.flatnonzero(curved), step[curved], change[curved], state)
        # A failed trial moves to the lowest point of a parabola through what is known.
        shrink = np.clip(np.nan_to_num(before / (2 * (reduction + before)), nan=0.25), 0.1, 0.5)
        still_steep = ~curved & (after < 0.9 * before)
        onward = np.where(still_steep, 4 * state["length"], 1.0)
        state["length"] = np.where(accepted, onward, shrink * state["length"])
        slope = norm(trial.gradient * state["free"])
        helped = accepted & (~in_noise | (slope < state["flattest"]))
        state["idle"] = np.where(helped, 0, state["idle"] + accepted)
        state["flattest"] = np.where(helped, slope, state["flattest"])
        return accepted
