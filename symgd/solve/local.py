"""One descent from one start, within the bounds and constraints, and where it ended."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from ..arrays import Floats
from ..diagnose.verdict import Diagnosis, Verdict, places
from .constraints import FEASIBLE, Constrained, descend_within
from .loop import Limits, Method, Run, Stop, descend
from .nlp import NLP
from .objective import Evaluation, Order
from .path import Path, Trace


@dataclass(frozen=True)
class LocalRun:
    path: Path
    stop: Stop
    end: Evaluation  # as `judged` sees it
    judged: NLP  # the nlp without constraints whose minimum this should be
    diagnosis: Diagnosis = field(default_factory=lambda: Diagnosis(Verdict.STALLED))
    constrained: Constrained | None = None

    @classmethod
    def of(cls, nlp: NLP, run: Run, trace: Trace, member: int = 0) -> LocalRun:
        end = run.end[[member]]
        path = trace.path(member, Path.through(run.steps[[member]], end))
        return cls(path, Stop(run.stop[member]), end, nlp)

    @property
    def point(self) -> Floats:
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
    def reach(self) -> Floats:
        """How large each variable has been."""
        return np.maximum(
            self.judged.box.size(self.path.points[0]), abs(self.path.points).max(axis=0)
        )

    def after(self, earlier: LocalRun | None) -> LocalRun:
        return self if earlier is None else replace(self, path=earlier.path.then(self.path))

    def found(self, diagnosis: Diagnosis) -> LocalRun:
        return replace(self, diagnosis=diagnosis)

    def beats(self, other: LocalRun) -> bool:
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
        if other.diagnosis.verdict is Verdict.UNBOUNDED:
            return self.diagnosis.verdict is Verdict.OPTIMUM
        return self.diagnosis.verdict.success and not other.diagnosis.verdict.success


def run_local(
    nlp: NLP, start: Floats, method: Method, limits: Limits, before: LocalRun | None = None
) -> LocalRun:
    """Descend once. `before` is a local whose steps count towards the limit."""
    limits = replace(limits, max_steps=max(limits.max_steps - (before.steps if before else 0), 0))
    if nlp.constraints is None:
        trace = Trace()
        run = descend(nlp.objective, start[None], method, nlp.box, limits, trace=trace)
        return LocalRun.of(nlp, run, trace).after(before)
    warm = before.constrained if before and not before.violation else None
    found = descend_within(
        nlp.objective, nlp.constraints, start[None], method, nlp.box, limits, warm=warm
    )
    first = nlp.objective(nlp.box.clip(start[None]), Order.GRADIENT)
    paths = [Path.through(np.zeros(1, int), first), *(trace.path() for trace in found.traces)]
    path = reduce(Path.then, paths).revalued(nlp.objective)
    stop = Stop(found.run.stop[0] or Stop.STUCK)
    judged = nlp.under(found.lagrangian)
    return LocalRun(path, stop, found.run.end, judged, constrained=found).after(before)


def plain_finding(local: LocalRun) -> Diagnosis | None:
    """The verdicts that need no look at the point."""
    if local.stop is Stop.UNDEFINED and not (
        np.isfinite(local.cost) and local.violation and np.isfinite(local.violation)
    ):
        return Diagnosis(Verdict.STALLED, detail="undefined")
    if local.stop is Stop.ASKED:
        return Diagnosis(Verdict.STEP_LIMIT, detail="asked")
    if local.stop is Stop.DIVERGED:
        return Diagnosis(Verdict.DIVERGED)
    if local.violation:
        return Diagnosis(
            Verdict.STEP_LIMIT if local.stop is Stop.STEP_LIMIT else Verdict.INFEASIBLE
        )
    if local.stop is Stop.RAN_AWAY:
        far = runaways(local, 100)
        return Diagnosis(Verdict.UNBOUNDED, far or _steepest(local), "" if far else "pole")
    if (
        local.constrained
        and local.constrained.imbalance[0] > 1e-6
        and local.stop is not Stop.TOLERANCE
    ):
        return Diagnosis(Verdict.STALLED)  # a multiplier still pushes where its constraint does not
    return None


def runaways(local: LocalRun, factor: float = 1e4) -> tuple[int, ...]:
    """The variables that have grown many times over and are at their largest."""
    growth = abs(local.point) / local.judged.box.size(local.path.points[0])
    return places((growth > factor) & (abs(local.point) >= 0.9 * local.reach))


def _steepest(local: LocalRun) -> tuple[int, ...]:
    return (int(np.nan_to_num(abs(local.path.gradients[-1]) * local.reach, nan=np.inf).argmax()),)
