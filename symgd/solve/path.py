"""The points that a run went through."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices, Mask
from .objective import Evaluation, Objective, Order

_ROOM = 2_000_000  # numbers kept of one run, beyond which every other step is dropped
_ALWAYS = 20  # the first steps are never dropped


class Path(NamedTuple):
    steps: Indices
    points: Floats
    costs: Floats
    gradients: Floats
    step_lengths: Floats = None  # for a method that has them; NaN where no such step led

    @classmethod
    def through(cls, steps: Indices, places: Evaluation) -> Path:
        return cls(steps, places.point, places.cost, places.gradient, places.step_length)

    @classmethod
    def along(cls, places: list[Evaluation], member: int = 0) -> Path:
        """One member's way through a series of batches, without the steps that stood still."""
        parts = [(p.point[member], p.cost[member], p.gradient[member]) for p in places]
        points, costs, gradients = map(np.array, zip(*parts, strict=True))
        moves = np.append((points[:-1] != points[1:]).any(axis=1), True)
        return cls(np.arange(moves.sum()), points[moves], costs[moves], gradients[moves])

    def rows(self, rows: Indices | slice | int) -> Path:
        return Path(*(None if part is None else part[rows] for part in self))

    def then(self, other: Path) -> Path:
        """Go on along another path. A jump to its start counts as a step."""
        jump = not np.array_equal(self.points[-1], other.points[0])
        later = other._replace(steps=other.steps - other.steps[0] + self.steps[-1] + jump)
        return _joined([self if jump else self.rows(slice(-1)), later])

    def revalued(self, objective: Objective) -> Path:
        """The same points with another objective's costs, after descending a stand-in for it."""
        return Path.through(self.steps, objective(self.points, Order.GRADIENT))


def _joined(paths: list[Path]) -> Path:
    *parts, lengths = zip(*paths, strict=True)
    joined = Path(*map(np.concatenate, parts))
    if all(each is None for each in lengths):
        return joined
    filled = [np.nan * p.costs if p.step_lengths is None else p.step_lengths for p in paths]
    return joined._replace(step_lengths=np.concatenate(filled))


@dataclass
class _Record:
    members: Indices
    path: Path

    def rows(self, rows: Indices) -> _Record:
        return _Record(self.members[rows], self.path.rows(rows))


class Trace:
    """Collects the steps of a whole batch, and thins them when there are very many."""

    def __init__(self) -> None:
        self._records: list[_Record] = []
        self._latest: _Record | None = None  # kept apart, since thinning may skip it
        self._stride, self._numbers = 1, 0

    def record(self, members: Indices, steps: Indices, here: Evaluation, accepted: Mask) -> None:
        record = self._latest = _Record(members, Path.through(steps, here))
        keep = accepted if self._stride == 1 else accepted & self._kept(steps)
        if not keep.all():
            record = record.rows(keep)
        if len(record.members):
            self._records.append(record)
            self._numbers += record.path.points.size + 20
        while self._numbers > _ROOM and steps.max() > _ALWAYS * self._stride:
            self._stride *= 2
            whole = self._whole()
            self._records = [whole.rows(self._kept(whole.path.steps))]
            self._numbers = self._records[0].path.points.size

    def _kept(self, steps: Indices) -> Floats:
        return (steps % self._stride == 0) | (steps <= _ALWAYS)

    def _whole(self) -> _Record:
        if len(self._records) > 1:
            members = np.concatenate([record.members for record in self._records])
            self._records = [_Record(members, _joined([record.path for record in self._records]))]
        return self._records[0]

    def path(self, member: int = 0, end: Path | None = None) -> Path:
        """One member's path. Its last point, which thinning may have skipped, is given as `end`."""
        whole = self._whole()
        path = whole.path.rows(whole.members == member)
        if end is None and self._latest is not None:
            end = self._latest.path.rows(self._latest.members == member)
        if end is not None and len(end.steps) and end.steps[-1] > path.steps[-1]:
            return _joined([path, end.rows(slice(-1, None))])
        return path

    def __bool__(self) -> bool:
        return bool(self._records)


class Journal:
    """The stages of one run so far."""

    def __init__(self) -> None:
        self.parts: list[Path | Trace] = []

    def trace(self) -> Trace:
        """A new stage."""
        self.parts.append(trace := Trace())
        return trace

    def path(self) -> Path:
        return reduce(Path.then, (p.path() if isinstance(p, Trace) else p for p in self.parts if p))
