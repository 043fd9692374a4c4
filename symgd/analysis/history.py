"""A run's path in the user's names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from ..compile.layout import Layout
from ..solve.path import Path


@dataclass(frozen=True)
class Step:
    step: int
    params: dict[str, Any]
    cost: float
    gradient: dict[str, Any]
    step_length: float | None = None  # the α of the step that led here, if the method has one


@dataclass(frozen=True, repr=False)
class History(Sequence[Step]):
    """`history[k]` is the point after k steps. On very long runs see each entry's `step`."""

    path: Path  # the same as arrays; its costs and gradients have the sign of the typed formula
    layout: Layout

    @classmethod
    def of(cls, path: Path, layout: Layout, sign: int) -> History:
        return cls(
            path._replace(costs=sign * path.costs + 0.0, gradients=sign * path.gradients + 0.0),
            layout,
        )

    def __len__(self) -> int:
        return len(self.path.steps)

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        step, point, cost, gradient, length = self.path.rows(index)
        named = self.layout.named
        length = None if length is None or np.isnan(length) else float(length)
        return Step(int(step), named(point), float(cost), named(gradient), length)

    def thinned(self, most: int = 2000, numbers: int = 200_000) -> list[Step]:
        """The first steps, then evenly spaced ones, and the last."""
        room = max(3, min(most, numbers // (2 * self.layout.size)))
        if len(self) <= room:
            return self[:]
        spaced = np.linspace(room // 2, len(self) - 1, room - room // 2).round().astype(int)
        return [self[k] for k in [*range(room // 2), *spaced.tolist()]]

    def __repr__(self) -> str:
        return f"<History of {len(self)} points>"
