"""The one loop that every method runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

import numpy as np

from ..arrays import Floats, Indices, Mask
from .objective import Box, Evaluation, Objective, Order
from .path import Journal, Trace
from .tolerances import ABYSS, FAR, HUGE

State = dict[str, np.ndarray]  # whatever a method remembers, with a row for each member
Probe = Callable[[Floats], Floats]  # the gradient at other points than the current ones


class Stop(IntEnum):
    """Why a member left the loop. Whether it is at an optimum is judged afterwards."""

    RUNNING = 0
    SETTLED = 1  # no step changes the point any more
    STUCK = 2  # no step lowers the cost any more
    TOLERANCE = 3
    STEP_LIMIT = 4
    RAN_AWAY = 5
    DIVERGED = 6
    UNDEFINED = 7  # the start is not in the formula's domain
    ASKED = 8  # by the callback, or by Ctrl-C


_RAN_AWAY, _STEP_LIMIT = Stop.RAN_AWAY.value, Stop.STEP_LIMIT.value  # NumPy is slow with enums


class Method(Protocol):
    @property
    def order(self) -> Order: ...

    @property
    def kept(self) -> tuple[str, ...] | None:
        """The entries of its state that outlive the run; None for all that it begins with."""

    def begin(self, here: Evaluation, box: Box) -> State: ...

    def propose(
        self, here: Evaluation, state: State, box: Box, probe: Probe
    ) -> tuple[Floats, Indices]:
        """The points to try next, and a `Stop` for each member."""

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Mask:
        """Which trials to accept."""


@dataclass(frozen=True)
class Limits:
    max_steps: int
    tol: float | None = None
    callback: Callable[[Evaluation], object] | None = None  # a true answer stops the run
    is_users: bool = False  # whether the user chose `max_steps`
    journal: Journal | None = None  # keeps the path at hand, in case the run is interrupted

    def reached(self, here: Evaluation, steps: Indices, box: Box, far: Floats) -> Floats:
        away = (abs(here.point) > far[:, :-1]).any(axis=1) | (here.cost < far[:, -1])
        stop = np.where(away, _RAN_AWAY, (steps >= self.max_steps) * _STEP_LIMIT)
        if self.tol is not None:
            stop[(abs(box.projected_gradient(here)) < self.tol).all(axis=1)] = Stop.TOLERANCE
        return stop


def runaway_limits(start: Evaluation) -> Floats:
    """For each member, a size for each variable, and last a depth for the cost."""
    depth = np.clip(-FAR * abs(start.cost), -(HUGE**2), ABYSS)
    return np.column_stack([FAR * np.maximum(abs(start.point), 1.0), depth])


@dataclass
class Run:
    end: Evaluation
    stop: Indices
    steps: Indices
    state: State  # what the method says to keep of it


def descend(
    objective: Objective,
    start: Floats | Evaluation,
    method: Method,
    box: Box,
    limits: Limits,
    groups: Indices | None = None,
    trace: Trace | None = None,
    resume: tuple[int, State] | None = None,
) -> Run:
    """Descend from each row of `start`. A turn makes one trial; finished members drop out."""
    here = (
        start if isinstance(start, Evaluation) else objective(box.clip(start), method.order, groups)
    )
    first_step, state = resume or (0, method.begin(here, box))
    members, steps = np.arange(len(here.cost)), np.full(len(here.cost), first_step)
    kept = {name: state[name].copy() for name in (state if method.kept is None else method.kept)}
    run = Run(here.copy(), np.zeros_like(members), np.zeros_like(members), kept)
    far = runaway_limits(here)
    accepted = np.ones(len(members), bool)
    ended = np.where(np.isfinite(here.cost), 0, Stop.UNDEFINED.value)

    def probe(points: Floats) -> Floats:
        return objective(box.clip(points), Order.GRADIENT, groups).gradient

    while True:
        if trace is not None:
            trace.record(members, steps, here, accepted)
        if limits.callback and accepted[0] and limits.callback(here):
            ended[:] = Stop.ASKED
        points, stop = method.propose(here, state, box, probe)
        reached = np.maximum(ended, limits.reached(here, steps, box, far))
        stop = np.where(reached, reached, stop)
        if stop.any():
            done, going = stop > 0, stop == 0
            run.end[members[done]] = here[done]
            run.stop[members[done]], run.steps[members[done]] = stop[done], steps[done]
            for name, values in run.state.items():
                values[members[done]] = state[name][done]
            if not going.any():
                return run
            here, box, points, far = here[going], box[going], points[going], far[going]
            members, steps, ended = members[going], steps[going], ended[going]
            groups = None if groups is None else groups[going]
            state = {name: values[going] for name, values in state.items()}
        trial = objective(points, method.order, groups)
        accepted = method.review(here, trial, state)
        if not accepted.all():
            trial[~accepted] = here[~accepted]
        here, steps = trial, steps + accepted
