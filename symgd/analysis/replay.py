"""The first steps of a run, taken again to see what the method had in hand at each."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Mask
from ..solve.loop import Limits, Method, Probe, State, descend
from ..solve.nlp import NLP
from ..solve.objective import Box, Evaluation, Order
from ..solve.path import Path
from ..solve.tolerances import DUST, HALF_DIGITS


class Taken(NamedTuple):
    """One step, as a batch of one."""

    before: Evaluation
    after: Evaluation
    state: State  # once the step was proposed


@dataclass
class _Watched:
    method: Method
    order: Order
    taken: list[Taken] = field(default_factory=list)
    kept = ()

    def begin(self, here: Evaluation, box: Box) -> State:
        return self.method.begin(here, box)

    def propose(self, here: Evaluation, state: State, box: Box, probe: Probe) -> tuple[Floats, Any]:
        return self.method.propose(here, state, box, probe)

    def review(self, here: Evaluation, trial: Evaluation, state: State) -> Mask:
        proposed = {name: values.copy() for name, values in state.items()}
        if (accepted := self.method.review(here, trial, state))[0]:
            self.taken.append(Taken(replace(here), replace(trial), proposed))
        return accepted


def replayed(nlp: NLP, method: Method, path: Path) -> list[Taken]:
    """The steps of the path, as far as this method alone takes the same ones."""
    if nlp.constraints is not None:
        return []
    watched = _Watched(method, method.order)
    descend(nlp.objective, path.points[:1], watched, nlp.box, Limits(len(path.steps) - 1))
    dust = DUST * abs(path.points).max(axis=0)
    for count, (step, point) in enumerate(zip(watched.taken, path.points[1:], strict=False)):
        if not np.allclose(step.after.point[0], point, HALF_DIGITS, dust):
            return watched.taken[:count]
    return watched.taken
