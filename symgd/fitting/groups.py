"""One fit for each of many groups, as one batch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..diagnose.solution import Solution
from ..diagnose.verdict import OPTIMUM
from ..search.best import Outcome
from ..solve.local import LocalRun
from ..solve.loop import Limits, Run, descend
from ..solve.nlp import NLP
from ..solve.objective import Box, Evaluation
from ..solve.path import Path, Trace
from ..solve.refine import polish

_STEPS = 60  # a group that needs more is better off alone


@dataclass
class Batch:
    """Fits that ran together, and the outcomes of those that then needed their own care."""

    box: Box
    run: Run
    trace: Trace
    polish: list[Evaluation]  # the last is where each group ended, unless it is apart
    apart: dict[int, Outcome]

    def outcome(self, group: int) -> Outcome:
        run = LocalRun.of(self.box, self.run, self.trace, group)
        path = run.path.then(Path.along(self.polish, group))
        return Outcome(
            Solution.of_run(replace(run, path=path, end=self.polish[-1][[group]]), OPTIMUM)
        )


def solve_groups(
    nlp: NLP, starts: Floats, alone: Callable[[int], Outcome], limits: Limits
) -> Batch | list[Outcome]:
    """`alone` takes each group that the batch does not confirm."""
    if nlp.constraints or limits.tol is not None or limits.max_steps < 2 * _STEPS:
        return [alone(group) for group in range(len(starts))]
    groups, trace = np.arange(len(starts)), Trace()
    run = descend(nlp.objective, starts, nlp.approach, nlp.box, Limits(_STEPS), groups, trace)
    sure, points = polish(nlp, run.end, groups)
    sure = sure & ~nlp.is_spurious(points[-1].point, groups)
    return Batch(nlp.box, run, trace, points, {k: alone(k) for k in groups[~sure].tolist()})
