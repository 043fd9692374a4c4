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

from ..arrays import Floats, Indices, Mask
from ..compile.compiled import Compiled, CompiledFunction
from ..compile.layout import Layout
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
        k = bisect_right(self._starts, range(len(self))[place]) - 1
        span = self._layout.spans[k]
        offsets = np.unravel_index(place % len(self) - self._starts[k], span.shape)
        indices = [sp.Integer(axis[at]) for axis, at in zip(span.axes, offsets, strict=True)]
        return Indexed(sp.Symbol(span.name), *indices) if indices else sp.Symbol(span.name)


def unused(compiled: Compiled) -> Mask:
    """The entries that stand in no formula, as the lower half of a triangular matrix does."""
    if isinstance(compiled, CompiledFunction):
        return compiled.unused
    return np.zeros(compiled.layout.size, bool)


def on_bounds(compiled: Compiled, point: Floats) -> Mask:
    return compiled.box.touches(point) & ~unused(compiled)


@dataclass(frozen=True)
class Family:
    """A constraint and its rows among those of all constraints. A plain one has a single row."""

    constraint: Constraint
    rows: slice
    compiled: Compiled

    @cached_property
    def indices(self) -> dict[str, Indices]:
        """The value of each index for every member, in the order of the rows."""
        variables, ranges = self.compiled.variables, self.constraint.ranges
        members = variables.expansion(variables.prepared(self.constraint.value)).members
        return {index.name: members.indices[index] for index, *_ in ranges}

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
