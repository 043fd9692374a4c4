"""Gradient descent at a fixed rate, and its variants.

A rule is plain arithmetic on one variable, so it runs on arrays to descend and on symbols to be
printed or compiled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...arrays import Floats, Indices
from ..loop import Probe, State, Stop
from ..objective import Box, Evaluation, Objective, Order
from ..tolerances import EPS

_BLOW_UP = 1e6  # the cost has diverged once it has risen this many times its size at the start

type Rate = float | Callable[[Floats], Floats]  # a number, or a schedule in the step's number


@dataclass(frozen=True)
class Rule:
    """Plain gradient descent."""

    rate: Any = 0.01
    memory: ClassVar[tuple[str, ...]] = ()  # what it remembers of each variable, starting at 0
    adaptive: ClassVar[bool] = False  # whether its steps stay about as long as the rate

    def ahead(self, *memory: Any) -> Any:
        """How far from the current point the gradient is taken, or None."""

    def step(self, gradient: Any, count: Any, *memory: Any) -> tuple[Any, ...]:
        """The change in the variable at step number `count`, then the new memory."""
        return (-self.rate * gradient,)

    def stability(self) -> float:
        """The largest rate times curvature at which it converges, unless it is adaptive."""
        return 2.0


@dataclass(frozen=True)
class Momentum(Rule):
    """Polyak's heavy ball (1964)."""

    momentum: Any = 0.9
    memory = ("velocity",)

    def step(self, gradient: Any, count: Any, *memory: Any) -> tuple[Any, ...]:
        velocity = self.momentum * memory[0] - self.rate * gradient
        return velocity, velocity

    def stability(self) -> float:
        return 2 * (1 + self.momentum)


@dataclass(frozen=True)
class Nesterov(Momentum):
    """Nesterov's accelerated gradient, in the form of Sutskever and others (2013)."""

    def ahead(self, *memory: Any) -> Any:
        return self.momentum * memory[0]

    def stability(self) -> float:
        return 2 * (1 + self.momentum) / (1 + 2 * self.momentum)


@dataclass(frozen=True)
class AdaGrad(Rule):
    """Duchi, Hazan and Singer (2011)."""

    epsilon: Any = 1e-8
    memory = ("square",)
    adaptive = True

    def step(self, gradient: Any, count: Any, *memory: Any) -> tuple[Any, ...]:
        square = memory[0] + gradient**2
        return -self.rate * gradient / (square**0.5 + self.epsilon), square


@dataclass(frozen=True)
class RMSProp(Rule):
    """Tieleman and Hinton (2012)."""

    rate: Any = 0.001
    decay: Any = 0.9
    epsilon: Any = 1e-8
    memory = ("square",)
    adaptive = True

    def step(self, gradient: Any, count: Any, *memory: Any) -> tuple[Any, ...]:
        square = self.decay * memory[0] + (1 - self.decay) * gradient**2
        return -self.rate * gradient / (square**0.5 + self.epsilon), square


@dataclass(frozen=True)
class Adam(Rule):
    """Kingma and Ba (2015)."""

    rate: Any = 0.001
    beta1: Any = 0.9
    beta2: Any = 0.999
    epsilon: Any = 1e-8
    memory = ("mean", "square")
    adaptive = True

    def step(self, gradient: Any, count: Any, *memory: Any) -> tuple[Any, ...]:
        mean = self.beta1 * memory[0] + (1 - self.beta1) * gradient
        square = self.beta2 * memory[1] + (1 - self.beta2) * gradient**2
        spread = (square / (1 - self.beta2**count)) ** 0.5
        return -self.rate * (mean / (1 - self.beta1**count)) / (spread + self.epsilon), mean, square


@dataclass(frozen=True)
class FixedRate:
    """Takes every step that the rule gives. `rates` has one for each member of the batch."""

    rule: Rule
    rates: tuple[Rate, ...]
    # The variables that move together, in turn, each turn seeing the new values of the last.
    turns: tuple[slice, ...] = (slice(None),)
    batches: Objective | None = None  # gives the gradient of a fresh mini-batch at each call
    order: Order = Order.GRADIENT
    kept = ()

    @property
    def is_scheduled(self) -> bool:
        return any(map(callable, self.rates))

    def rates_at(self, counts: Floats, members: Indices | int = 0) -> Floats:
        """The rate of each of these members at its step."""
        rates = np.zeros_like(counts)
        for member, rate in enumerate(self.rates):
            rates = np.where(members == member, rate(counts) if callable(rate) else rate, rates)
        return rates

    def begin(self, here: Evaluation, box: Box) -> State:
        here.step_length = np.full(len(here.cost), np.nan)
        members = np.arange(len(here.cost))[:, None] % len(self.rates)
        rates = self.rates_at(np.ones(members.shape), members)
        size = np.maximum(abs(here.cost), rates[:, 0] * np.vecdot(here.gradient, here.gradient))
        return {name: np.zeros_like(here.point) for name in self.rule.memory} | {
            "member": members,
            "rate": rates,
            "slope": np.zeros_like(here.point),  # that the last step went by
            "count": np.zeros((len(rates), 1)),
            "typical_scale": box.size(here.point),
            "ceiling": here.cost + (np.inf if self.rule.adaptive else _BLOW_UP * size),
            "undefined": np.zeros(len(rates), bool),
        }

    def propose(
        self, here: Evaluation, state: State, box: Box, probe: Probe
    ) -> tuple[Floats, Floats]:
        self._count_step(state)
        rule = type(self.rule)(**{**vars(self.rule), "rate": state["rate"]})
        points, gradient = here.point.copy(), here.gradient
        for turn, part in enumerate(self.turns):
            ahead = rule.ahead(*(state[name] for name in rule.memory))
            where = points if ahead is None else box.clip(points + ahead)
            if self.batches is not None:
                gradient = self.batches(where, Order.GRADIENT).gradient
            elif turn or ahead is not None:
                gradient = probe(where)
            state["slope"][:, part] = gradient[:, part]
            memory = [state[name][:, part] for name in rule.memory]
            change, *memory = rule.step(gradient[:, part], state["count"], *memory)
            for name, values in zip(rule.memory, memory, strict=True):
                state[name][:, part] = values
            points[:, part] += change
            points = box.clip(points)
        return points, self.halts(here, points, state)

    def _count_step(self, state: State) -> None:
        state["count"] = state["count"] + 1
        if self.is_scheduled:
            state["rate"] = self.rates_at(state["count"], state["member"])

    def halts(self, here: Evaluation, following: Floats, state: State) -> Floats:
        least = EPS / 2 * abs(here.point) + EPS**2 * state["typical_scale"]
        settled = (abs(following - here.point) <= least).all(axis=1) & (self.batches is None)
        if self.is_scheduled and settled.any():  # a rate of 0 may be about to rise
            now, then = (self.rates_at(state["count"] + k, state["member"]) for k in (0, 1))
            settled &= (then <= 2 * now)[:, 0]
        diverged = state["undefined"] | (here.cost > state["ceiling"])
        return np.where(diverged, Stop.DIVERGED.value, settled * Stop.SETTLED.value)

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Floats:
        accepted = (trial.cost < np.inf) & np.isfinite(trial.point).all(axis=1)
        state["undefined"], trial.step_length = ~accepted, state["rate"][:, 0].copy()
        return accepted
