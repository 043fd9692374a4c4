"""Counts evaluations, and holds the best point so far in case the work is interrupted."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Floats, Indices
from ..solve.objective import Evaluation, Objective, Order, clamp_nonfinite


@dataclass
class Meter:
    evaluations: int = 0
    descents: int = 0  # of the searches that prepared a run
    lowest: float = np.inf  # the best cost of the problem itself, when there is only one
    best: Floats | None = None
    # Failing that, the last points tried on a sample, a stand-in or a batch of groups.
    latest: tuple[Evaluation, Floats | None] | None = field(default=None, repr=False)

    def best_of(self, group: int, default: Floats) -> tuple[Floats, float]:
        if self.best is not None:
            return self.best, self.lowest
        if self.latest is None or self.latest[0].point.shape[1] != len(default):
            return default, np.nan
        here, groups = self.latest
        costs = np.where(
            np.isnan(here.cost) | (False if groups is None else groups != group), np.inf, here.cost
        )
        return (
            (here.point[costs.argmin()], costs.min()) if costs.min() < np.inf else (default, np.nan)
        )

    def __reduce__(self) -> tuple:
        return Meter, (self.evaluations,)


@dataclass(frozen=True)
class Metered:
    objective: Objective
    meter: Meter
    is_real: bool  # whether its costs are the problem's own, and not those of a stand-in

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        here, meter = clamp_nonfinite(self.objective(points, order, groups)), self.meter
        meter.evaluations += len(points)
        if not self.is_real:
            meter.latest = here, groups
            return here
        k = 0 if len(points) == 1 else np.where(np.isnan(here.cost), np.inf, here.cost).argmin()
        if here.cost[k] < meter.lowest:
            meter.lowest, meter.best = float(here.cost[k]), here.point[k].copy()
        return here
