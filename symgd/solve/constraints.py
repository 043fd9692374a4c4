"""Constraints around a batch of points. Each value is to be zero, or at most zero."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Floats, Indices, Mask
from .pattern import Entries
from .tolerances import CLEAR


@dataclass(frozen=True, eq=False)
class Sparsity:
    """Where the derivatives of all the constraints have entries."""

    equal: Mask  # which constraints are equalities
    size: int  # how many variables there are
    rows: Indices  # the constraint of each entry of the Jacobian
    columns: Indices  # and its variable
    second: tuple[Indices, Indices, Indices]  # the constraint and variables of each second one

    @cached_property
    def entries(self) -> Entries:
        return Entries(self.rows, self.columns, (len(self.equal), self.size))


@dataclass(slots=True)
class Linearization:
    """Values and derivatives, with a leading batch axis. Those not asked for have no columns."""

    sparsity: Sparsity
    values: Floats
    noise: Floats
    jacobian: Floats
    second: Floats

    def _parts(self) -> tuple[Floats, ...]:
        return self.values, self.noise, self.jacobian, self.second

    def __getitem__(self, rows: Any) -> Linearization:
        return Linearization(self.sparsity, *(part[rows] for part in self._parts()))

    def __setitem__(self, rows: Any, other: Linearization) -> None:
        for mine, theirs in zip(self._parts(), other._parts(), strict=True):
            mine[rows] = theirs

    @property
    def violation(self) -> Floats:
        """By how much each constraint is missed."""
        missed = np.where(self.sparsity.equal, abs(self.values), np.maximum(self.values, 0.0))
        return np.where(np.isnan(missed), np.inf, missed)

    @property
    def feasible(self) -> Mask:
        return (self.violation <= CLEAR * self.noise).all(axis=1)

    @property
    def active(self) -> Mask:
        return abs(self.values) <= CLEAR * self.noise

    def times(self, steps: Floats, entries: Floats | None = None) -> Floats:
        """The Jacobian, or other entries in its places, times each step."""
        return self.sparsity.entries.times(self.jacobian if entries is None else entries, steps)

    def transposed_times(self, multipliers: Floats, entries: Floats | None = None) -> Floats:
        entries = self.jacobian if entries is None else entries
        return self.sparsity.entries.transposed_times(entries, multipliers)

    def row_scale(self, size: Floats) -> Floats:
        """How much each constraint varies as the variables move by their sizes."""
        varies = np.sqrt(self.times(size**2, self.jacobian**2))
        usable = (varies > 0) & (varies < np.inf)
        if usable.all():
            return varies
        return np.where(usable, varies, np.where(self.values != 0, abs(self.values), 1.0))

    def dense(self) -> Floats:
        """The Jacobians, as (points, constraints, variables)."""
        matrix = np.zeros((*self.values.shape, self.sparsity.size))
        matrix[:, self.sparsity.rows, self.sparsity.columns] = self.jacobian
        return matrix


def no_constraints(size: int) -> Callable[[Floats, Any], Linearization]:
    none = np.zeros(0, int)
    where = Sparsity(none > 0, size, none, none, (none, none, none))
    return lambda points, order: Linearization(where, *[points[:, :0]] * 4)
