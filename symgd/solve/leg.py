"""One descent from one start, within the bounds and constraints, and where it ended."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from .constraints import FEASIBLE, Constrained, descend_within
from .finding import Finding, Verdict, places
from .loop import Limits, Method, Run, Stop, descend
from .objective import Array, Local, Order
from .path import Path, Trace
from .task import Task


@dataclass(frozen=True)
class Leg:
    path: Path
    stop: Stop
    end: Local  # as `judged` sees it
    judged: Task  # the task without constraints whose minimum this should be
    finding: Finding = field(default_factory=lambda: Finding(Verdict.STALLED))
    constrained: Constrained | None = None

    @classmethod
    def of(cls, task: Task, run: Run, trace: Trace, member: int = 0) -> Leg:
        end = run.end[[member]]
        path = trace.path(member, Path.through(run.steps[[member]], end))
        return cls(path, Stop(run.stop[member]), end, task)

    @property
    def point(self) -> Array:
        return self.path.points[-1]

    @property
    def cost(self) -> float:
        return float(self.path.costs[-1])

    @property
    def steps(self) -> int:
        return int(self.path.steps[-1])

    @property
    def violation(self) -> float:
        """Zero where the constraints hold."""
        violation = 0.0 if self.constrained is None else float(self.constrained.violation[0])
        return violation * (violation > FEASIBLE)

    @property
    def reach(self) -> Array:
        """How large each variable has been."""
        return np.maximum(
            self.judged.box.size(self.path.points[0]), abs(self.path.points).max(axis=0)
        )

    def after(self, earlier: Leg | None) -> Leg:
        return self if earlier is None else replace(self, path=earlier.path.then(self.path))

    def found(self, finding: Finding) -> Leg:
        return replace(self, finding=finding)

    def beats(self, other: Leg) -> bool:
        """Feasible before infeasible, then lower beyond rounding, then the better verdict."""
        if self.violation and other.violation and self.constrained and other.constrained:
            return bool(self.constrained.missed[0] < 0.999 * other.constrained.missed[0])
        if self.violation or other.violation:
            return not self.violation
        if not np.isfinite(other.cost):
            return bool(self.cost < other.cost or np.isnan(other.cost))
        margin = 1e-11 * abs(other.cost) + 64 * min(self.end.noise[0], other.end.noise[0])
        if abs(self.cost - other.cost) > margin:
            return self.cost < other.cost
        # A level floor with no end is told from one that is reached only by the first look at it.
        if other.finding.verdict is Verdict.UNBOUNDED:
            return self.finding.verdict is Verdict.OPTIMUM
        return self.finding.verdict.success and not other.finding.verdict.success


def run_leg(
    task: Task, start: Array, method: Method, limits: Limits, before: Leg | None = None
) -> Leg:
    """Descend once. `before` is a leg whose steps count towards the limit."""
    limits = replace(limits, max_steps=max(limits.max_steps - (before.steps if before else 0), 0))
    if task.constraints is None:
        trace = Trace()
        run = descend(task.objective, start[None], method, task.box, limits, trace=trace)
        return Leg.of(task, run, trace).after(before)
    warm = before.constrained if before and not before.violation else None
    found = descend_within(
        task.objective, task.constraints, start[None], method, task.box, limits, warm=warm
    )
    first = task.objective(task.box.clip(start[None]), Order.GRADIENT)
    paths = [Path.through(np.zeros(1, int), first), *(trace.path() for trace in found.traces)]
    path = reduce(Path.then, paths).revalued(task.objective)
    stop = Stop(found.run.stop[0] or Stop.STUCK)
    judged = task.under(found.lagrangian)
    return Leg(path, stop, found.run.end, judged, constrained=found).after(before)


def plain_finding(leg: Leg) -> Finding | None:
    """The verdicts that need no look at the point."""
    if leg.stop is Stop.UNDEFINED and not (
        np.isfinite(leg.cost) and leg.violation and np.isfinite(leg.violation)
    ):
        return Finding(Verdict.STALLED, detail="undefined")
    if leg.stop is Stop.ASKED:
        return Finding(Verdict.STEP_LIMIT, detail="asked")
    if leg.stop is Stop.DIVERGED:
        return Finding(Verdict.DIVERGED)
    if leg.violation:
        return Finding(Verdict.STEP_LIMIT if leg.stop is Stop.STEP_LIMIT else Verdict.INFEASIBLE)
    if leg.stop is Stop.RAN_AWAY:
        far = runaways(leg, 100)
        return Finding(Verdict.UNBOUNDED, far or _steepest(leg), "" if far else "pole")
    if leg.constrained and leg.constrained.imbalance[0] > 1e-6 and leg.stop is not Stop.TOLERANCE:
        return Finding(Verdict.STALLED)  # a multiplier still pushes where its constraint does not
    return None


def runaways(leg: Leg, factor: float = 1e4) -> tuple[int, ...]:
    """The variables that have grown many times over and are at their largest."""
    growth = abs(leg.point) / leg.judged.box.size(leg.path.points[0])
    return places((growth > factor) & (abs(leg.point) >= 0.9 * leg.reach))


def _steepest(leg: Leg) -> tuple[int, ...]:
    return (int(np.nan_to_num(abs(leg.path.gradients[-1]) * leg.reach, nan=np.inf).argmax()),)
