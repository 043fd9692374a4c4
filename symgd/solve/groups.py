"""One fit for each of many groups, as one batch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .auto import Outcome
from .confirm import polish
from .finding import OPTIMUM
from .leg import Leg
from .loop import Limits, Run, descend
from .objective import Array, Local
from .path import Path, Trace
from .task import Task

_STEPS = 60  # a group that needs more is better off alone


@dataclass
class Batch:
    """Fits that ran together, and the outcomes of those that then needed their own care."""

    task: Task
    run: Run
    trace: Trace
    polish: list[Local]  # the last is where each group ended, unless it is apart
    apart: dict[int, Outcome]

    def outcome(self, group: int) -> Outcome:
        leg = Leg.of(self.task, self.run, self.trace, group)
        path = leg.path.then(Path.along(self.polish, group))
        return Outcome(replace(leg, path=path, end=self.polish[-1][[group]], finding=OPTIMUM))


def solve_groups(
    task: Task, starts: Array, alone: Callable[[int], Outcome], limits: Limits
) -> Batch | list[Outcome]:
    """`alone` takes each group that the batch does not confirm."""
    if task.constraints or limits.tol is not None or limits.max_steps < 2 * _STEPS:
        return [alone(group) for group in range(len(starts))]
    groups, trace = np.arange(len(starts)), Trace()
    run = descend(task.objective, starts, task.approach, task.box, Limits(_STEPS), groups, trace)
    sure, points = polish(task, run.end, groups)
    return Batch(task, run, trace, points, {k: alone(k) for k in groups[~sure].tolist()})
