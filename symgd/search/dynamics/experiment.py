"""The rows of one group, as a search for start values reads them."""

from functools import cached_property

import numpy as np
from sympy import Expr

from ...arrays import Floats
from ...compile.blocks import Columns
from ...predictors.states import RUN
from ...symbolic.problem import OUTPUT
from ...symbolic.tree import variables
from .curves import Curve
from .equations import Equations

_CLEAR_TURNS = 3  # peaks and troughs, from which a wrong period makes false minima


class Experiment:
    def __init__(self, equations: Equations, columns: Columns, observed: Floats) -> None:
        self.equations, self.columns, self.observed = equations, columns, observed
        self.times = columns[equations.time.name]
        self.outputs = columns.get(OUTPUT.name, np.zeros(len(observed))).astype(int)
        settings = [np.zeros(len(observed)), *(columns[v.name] for v in equations.settings)]
        self.series = np.unique(settings, axis=1, return_inverse=True)[1]
        self._leading = self.series == np.bincount(self.series).argmax()

    @cached_property
    def curves(self) -> dict[int, Curve]:
        """Of each output, along the solution that has the most rows."""
        own = {k: self._leading & (self.outputs == k) for k in np.unique(self.outputs).tolist()}
        return {
            k: Curve.through(self.times[rows], self.observed[rows])
            for k, rows in own.items()
            if rows.any()
        }

    def columns_at(self, times: Floats) -> dict[Expr, Floats]:
        """All that the equations need along that solution."""
        equations, rows = self.equations, np.flatnonzero(self._leading)
        rows = rows[np.argsort(self.times[rows])]
        exprs = [*equations.slopes.values(), *equations.initial.values(), *equations.outputs]
        found = {
            v: np.interp(times, self.times[rows], self.columns[v.name][rows])
            for v in variables(*exprs, *[equations.start] * (equations.start is not None))
            if v not in equations.places and v not in equations.slopes and v.name in self.columns
        }
        if equations.record:
            run = equations.record.runs[int(self.columns.get(RUN.name, [0])[0])]
            lines = zip(equations.inputs, run.inputs, strict=True)
            found |= {name: line.at(times) for name, line in lines}
        return found | {equations.time: times}

    @cached_property
    def turning_times(self) -> Floats:
        """Of the output that swings most often, if any swings."""
        turns = max((curve.turning_times for curve in self.curves.values()), key=len)
        return turns if len(turns) >= _CLEAR_TURNS else turns[:0]

    @cached_property
    def horizons(self) -> list[float]:
        """Times that double from about one period, up to which a wrong period does little harm."""
        first, found = self.times.min(), []
        if len(self.turning_times):
            length = self.turning_times[1] - first
            while 1.5 * length < np.ptp(self.times):
                found.append(first + length)
                length *= 2.5
        return found

    def time_scales(self, rng: np.random.Generator, count: int) -> Floats:
        """Times over which the data change much, some read from them and some from the grid."""
        times = np.unique(self.times)
        span = np.ptp(times) or abs(times[0]) or 1.0
        finest = np.diff(times).min(initial=span)
        found = finest * (span / finest) ** rng.random(count)
        if len(turns := self.turning_times):
            seen = np.full(count, np.median(np.diff(turns)) / np.pi)
        else:
            seen = np.concatenate([_crossing_times(curve) for curve in self.curves.values()])
        seen = rng.choice(seen, count) if len(seen) else found
        return np.where(rng.random(count) < 0.75, seen, found)

    @cached_property
    def has_any_sign(self) -> bool:
        return any(curve.smooth.min() < -3 * curve.noise for curve in self.curves.values())

    @property
    def deviations(self) -> Floats:
        """Of each row from the mean of its output."""
        return self.observed - self._mean(self.observed)

    def has_pattern(self, residuals: Floats) -> bool:
        """Whether neighbours in time are more alike than chance makes them (von Neumann, 1941)."""
        order = np.lexsort((self.times, self.series, self.outputs))
        follows = (np.diff(self.series[order]) == 0) & (np.diff(self.outputs[order]) == 0)
        changes = np.diff((residuals / np.sqrt(self._mean(residuals**2)))[order])[follows]
        return bool(
            follows.any() and 1 - np.mean(changes**2) / 2 > max(2 / len(changes) ** 0.5, 0.1)
        )

    def _mean(self, values: Floats) -> Floats:
        """For each row, over those of its output."""
        return (
            np.bincount(self.outputs, values)[self.outputs]
            / np.bincount(self.outputs)[self.outputs]
        )


def _crossing_times(curve: Curve) -> Floats:
    """How long the curve takes for a third of its range, at even steps along its way."""
    way = np.cumsum(abs(np.diff(curve.smooth, prepend=curve.smooth[0])))
    if not way[-1] > 0:
        return way[:0]
    times = np.interp(np.linspace(0, way[-1], 13), way, curve.times)
    return (times[2:] - times[:-2]) * 2 * np.ptp(curve.smooth) / way[-1]
