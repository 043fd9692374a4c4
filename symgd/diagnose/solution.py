"""A run with its diagnosis."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..solve.linalg import norm
from ..solve.local import LocalRun
from ..solve.tolerances import ROUGH_COST, SAME_COST, SIGNIFICANT
from .verdict import Cause, Diagnosis, Verdict


@dataclass(frozen=True)
class Solution(LocalRun):
    diagnosis: Diagnosis = field(kw_only=True)
    recoveries: tuple[str, ...] = ()  # those that led to it, in order

    @classmethod
    def of_run(cls, run: LocalRun, diagnosis: Diagnosis) -> Solution:
        return cls(run.path, run.stop, run.end, run.box, run.multipliers, diagnosis=diagnosis)

    @property
    def cause(self) -> Cause:
        return self.diagnosis.cause

    @property
    def verdict(self) -> Verdict:
        return self.diagnosis.verdict

    @cached_property
    def feasible(self) -> bool:
        return self.cause is not Cause.INFEASIBLE and super().feasible

    def beats(self, other: Solution) -> bool:
        """Lower, or as low and with the better verdict."""
        if is_lower(self, other) or is_lower(other, self):
            return is_lower(self, other)
        # A run that starts far out on a tail finds it level, so the verdict of one that came from
        # nearer stands against anything but a confirmed optimum.
        if other.verdict is Verdict.UNBOUNDED:
            return self.verdict is Verdict.OPTIMUM
        return self.verdict.success and not other.verdict.success


def _has_collapsed(run: LocalRun) -> bool:
    return isinstance(run, Solution) and run.cause is Cause.COLLAPSED


def is_lower(run: LocalRun, other: LocalRun) -> bool:
    """Feasible before infeasible, then by the most that each cost could be, given its noise."""
    if not (run.feasible or other.feasible):
        mine, theirs = (norm(each.end.constraints.violation[0]) for each in (run, other))
        return bool(mine < theirs * (1 - ROUGH_COST))
    if run.feasible != other.feasible:
        return run.feasible
    if not np.isfinite(other.cost):
        return bool(run.cost < other.cost or (np.isnan(other.cost) and not np.isnan(run.cost)))
    if _has_collapsed(run) != _has_collapsed(other):
        return _has_collapsed(other) and bool(np.isfinite(run.cost))
    mine, theirs = run.end.noise[0], other.end.noise[0]
    margin = SAME_COST * abs(other.cost) + SIGNIFICANT * min(mine, theirs)
    swamped = max(mine, theirs) > ROUGH_COST * abs(other.cost)
    return bool(run.cost + swamped * mine < other.cost + swamped * theirs - margin)
