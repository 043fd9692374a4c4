"""The names of single places of a point, and of single members of a family of constraints."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, overload

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Indices
from ..compile.compiled import Compiled
from ..compile.layout import Layout, grid_of
from ..symbolic.problem import Constraint
from ..symbolic.tree import Indexed, walk


class Entries(Sequence[Expr]):
    """The symbol or entry at each place. Each is made only when it is read."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._starts = layout, [part.start for part in layout.slices.values()]

    def __len__(self) -> int:
        return self._layout.size

    @overload
    def __getitem__(self, place: int) -> Expr: ...
    @overload
    def __getitem__(self, place: slice) -> list[Expr]: ...
    def __getitem__(self, place: int | slice) -> Expr | list[Expr]:
        if isinstance(place, slice):
            return [self[k] for k in range(len(self))[place]]
        name, indices = self._locate(range(len(self))[place])
        return Indexed(sp.Symbol(name), *map(sp.Integer, indices)) if indices else sp.Symbol(name)

    def label(self, place: int) -> str:
        """As in `Layout.labels`."""
        name, indices = self._locate(place)
        return f"{name}{indices}" if indices else name

    def _locate(self, place: int) -> tuple[str, list[int]]:
        k = bisect_right(self._starts, place) - 1
        span = self._layout.spans[k]
        offsets = np.unravel_index(place - self._starts[k], span.shape)
        return span.name, [axis[offset] for axis, offset in zip(span.axes, offsets, strict=True)]


@dataclass(frozen=True)
class Family:
    """A constraint and its rows among those of all constraints. A plain one has a single row."""

    constraint: Constraint
    rows: slice
    compiled: Compiled

    @cached_property
    def indices(self) -> dict[str, Indices]:
        """The value of each index for every member, in the order of the rows."""
        prepared = self.compiled.variables.prepared
        grid = grid_of((index, *map(prepared, ends)) for index, *ends in self.constraint.ranges)
        return {index.name: grid[index].astype(int) for index, *_ in self.constraint.ranges}

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """An axis for each index, or a single one if the limits of an index depend on another."""
        ranges = self.constraint.ranges
        in_limits = walk(end for _, *ends in ranges for end in ends)
        if any(index in in_limits for index, *_ in ranges):
            return (self.rows.stop - self.rows.start,)
        return tuple(len(np.unique(values)) for values in self.indices.values())

    def part(self, rows: np.ndarray) -> Any:
        """Its share of a value for every row: an array of its shape, or one number."""
        own = rows[self.rows]
        return own.reshape(self.shape) if self.constraint.ranges else own.item()

    def member(self, k: int) -> dict[str, int]:
        return {name: int(values[k]) for name, values in self.indices.items()}


def families_of(compiled: Compiled) -> list[Family]:
    if compiled.constraints is None:
        return []
    constraints = compiled.problem.constraints
    starts = compiled.constraints.families.searchsorted(range(len(constraints) + 1)).tolist()
    pairs = zip(constraints, pairwise(starts), strict=True)
    return [Family(constraint, slice(*ends), compiled) for constraint, ends in pairs]
