"""How far each constraint is from holding, with derivatives, as arrays over all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Indices
from .linalg import scatter
from .objective import Evaluation, Objective, Order, clamp_nonfinite


@dataclass(frozen=True)
class Family:
    """Constraints of one shape, which are evaluated as the groups of one objective."""

    objective: Objective
    members: Indices  # their places among all constraints
    places: Indices | None = (
        None  # the variables of each, unless it is one alone that sees them all
    )

    def __call__(self, points: Floats, order: Order) -> Evaluation:
        if self.places is None:
            return clamp_nonfinite(self.objective(points, order))
        groups = np.tile(np.arange(len(self.members)), len(points))
        return self.objective(points[:, self.places].reshape(len(groups), -1), order, groups)

    def spread(self, vectors: Floats, size: int) -> Floats:
        """Vectors in the members' own variables, as (points, members, all variables)."""
        if self.places is not None:
            places = self.places + size * np.arange(len(self.members))[:, None]
            vectors = scatter(vectors.reshape(-1, places.size), places.ravel(), len(places) * size)
        return vectors.reshape(-1, len(self.members), size)

    def summed(self, matrices: Floats, size: int) -> Floats:
        """Matrices in the members' own variables, added up for each point."""
        if self.places is None:
            return matrices
        places = (size * self.places[:, :, None] + self.places[:, None, :]).ravel()
        return scatter(matrices.reshape(-1, len(places)), places, size**2).reshape(-1, size, size)


class Excesses:
    """Arrays are (points, constraints), and then variables."""

    def __init__(self, families: Sequence[Family], points: Floats, order: Order) -> None:
        self._found = [(family, family(points, order)) for family in families]
        self._count, self._size = points.shape
        self.values = self._joined(
            [local.cost.reshape(self._count, -1) for _, local in self._found]
        )

    @cached_property
    def noises(self) -> Floats:
        return self._joined([local.noise.reshape(self._count, -1) for _, local in self._found])

    @cached_property
    def normals(self) -> Floats:
        return self._joined([f.spread(local.gradient, self._size) for f, local in self._found])

    @cached_property
    def bends(self) -> Floats:
        """The diagonal of each Hessian."""
        return self._joined(
            [f.spread(local.curvature.diagonal(), self._size) for f, local in self._found]
        )

    def add_hessians(self, total: Floats, weights: Floats) -> None:
        for family, local in self._found:
            if (own := weights[:, family.members].reshape(-1, 1, 1)).any():
                total += family.summed(own * local.curvature.dense(), self._size)

    def _joined(self, parts: list[Floats]) -> Floats:
        count = sum(part.shape[1] for part in parts)
        whole = np.empty((self._count, count, *parts[0].shape[2:]))
        for (family, _), part in zip(self._found, parts, strict=True):
            whole[:, family.members] = part
        return whole
