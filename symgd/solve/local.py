"""One descent from one start, within the bounds and constraints, and where it ended."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats, Indices, Mask
from .constrained.solver import descend_within, follow_active_set
from .constraints import no_constraints
from .loop import Limits, Method, Run, Stop, descend
from .nlp import NLP
from .objective import Box, Evaluation, Order
from .path import Journal, Path, Trace

_NEARBY_STEPS = 12
_MANY_BOUNDS = 500


@dataclass(frozen=True)
class LocalRun:
    path: Path
    stop: Stop
    end: Evaluation
    box: Box
    multipliers: Floats | None = None  # of the constraints, as a batch of one

    @classmethod
    def of(cls, box: Box, run: Run, trace: Trace, member: int = 0) -> LocalRun:
        end = run.end[[member]]
        path = trace.path(member, Path.through(run.steps[[member]], end))
        return LocalRun(path, Stop(run.stop[member]), end, box)

    @property
    def point(self) -> Floats:
        return self.path.points[-1]

    @property
    def cost(self) -> float:
        return float(self.path.costs[-1])

    @property
    def steps(self) -> int:
        return int(self.path.steps[-1])

    @cached_property
    def feasible(self) -> bool:
        return self.end.constraints is None or bool(self.end.constraints.feasible[0])

    @cached_property
    def typical_scale(self) -> Floats:
        """How large each variable has been."""
        return np.maximum(self.box.size(self.path.points[0]), abs(self.path.points).max(axis=0))

    def grown(self, factor: float) -> Mask:
        """The variables that are this many times their start, and about at their largest."""
        size, start = abs(self.point), self.path.points[0]
        return (size > factor * self.box.size(start)) & (size >= 0.9 * self.typical_scale)

    def moved_to(self, nlp: NLP, point: Floats) -> Self:
        """With one more step, or with none and its end valued by this problem."""
        end = nlp.evaluate(point[None], Order.GRADIENT)
        return replace(self, path=self.path.then(Path.along([end])), end=end)


def run_local(
    nlp: NLP,
    start: Floats,
    method: Method,
    limits: Limits,
    before: LocalRun | None = None,
    warm: bool = False,
) -> LocalRun:
    """Descend once. The path goes on from `before`, whose steps count towards the limit."""
    limits = replace(limits, max_steps=max(limits.max_steps - (before.steps if before else 0), 0))
    journal = limits.journal or Journal()
    journal.parts = [before.path] if before else []
    run = run_batch(nlp, start[None], method, limits, journal=journal, warm=warm)
    multipliers = run.state.get("multipliers")
    return LocalRun(journal.path(), Stop(run.stop[0]), run.end, nlp.box, multipliers)


def run_nearby(nlp: NLP, start: Floats, limits: Limits, before: LocalRun) -> LocalRun:
    """After the optimum of a problem that differs very little, whose active set may still hold."""
    if before.multipliers is not None and before.stop is Stop.SETTLED:
        few, trace = replace(limits, max_steps=_NEARBY_STEPS), Trace()
        run = follow_active_set(nlp, start, before.multipliers, few, trace)
        if run.stop[0] == Stop.SETTLED:
            path = before.path.then(trace.path())
            return LocalRun(path, Stop.SETTLED, run.end, nlp.box, run.state["multipliers"])
    return run_local(nlp, start, nlp.method, limits, before, warm=True)


def run_batch(
    nlp: NLP,
    starts: Floats,
    method: Method,
    limits: Limits,
    groups: Indices | None = None,
    journal: Journal | None = None,
    warm: bool = False,
) -> Run:
    """`warm` says that the starts are near a constrained optimum, and are to stay near."""
    if nlp.constraints is not None:
        return descend_within(nlp, starts, method, limits, journal, warm)
    if method == nlp.method and limits.tol is None and not warm and _has_obstacles(nlp, starts):
        inside = replace(nlp, constraints=no_constraints(starts.shape[1]))
        run = descend_within(inside, starts, method, limits, journal)
        if run.stop[0] not in (Stop.STUCK, Stop.RAN_AWAY):
            end = run.end
            return Run(
                Evaluation(end.point, end.cost, end.gradient, end.noise, end.curvature),
                run.stop,
                run.steps,
                {},
            )
        starts, limits = run.end.point, replace(limits, max_steps=limits.max_steps - run.steps[0])
    trace = journal.trace() if journal else None
    return descend(nlp.objective, starts, method, nlp.box, limits, groups, trace)


def _has_obstacles(nlp: NLP, starts: Floats) -> bool:
    """Whether many coupled variables have bounds. A step along those frees only the neighbours
    of the free variables, so the number of steps grows with the grid, as a barrier's does not."""
    box = nlp.box
    if len(starts) > 1 or not (nlp.quadratic and box.bounded) or nlp.fit:
        return False
    if (np.isfinite(box.low) | np.isfinite(box.high)).sum() < _MANY_BOUNDS:
        return False
    return nlp.objective(box.clip(starts), Order.HESSIAN).curvature.sparse().pattern.band > 0
