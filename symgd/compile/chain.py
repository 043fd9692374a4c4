"""The chain rule through sums that stand inside functions, on sparse patterns.

Jacobians are chained outwards from the innermost sums. Then the slope of each formula for each sum,
its *adjoint*, is chained inwards, and weighs that sum's own second derivatives. So no inner sum's
Hessian in the variables is ever held, which for a log-sum-exp in each row would be far too many.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from .congruence import Congruence
from .entries import Keys, Partials, Rows, Total, joined, product_of
from .level import Level
from .products import Matrix


class Linked(NamedTuple):
    """What the second derivatives need of the outward pass."""

    weights: Floats  # the slopes of a level for its sums
    jacobian: Floats  # of its inputs


class Link:
    """The slopes of a level in the variables, given those of the sums that are its last inputs."""

    def __init__(self, level: Level, inner: Level | Link, first: int) -> None:
        """`first` is the place of the first of those sums."""
        self._first, self.count = first, level.count
        (owners, places), self._own_total = level.slopes.merged()
        (sums, columns), self._inner_total = inner.slopes.merged()
        self.rows = Rows.of(joined([np.arange(first), first + sums]), first + inner.count)
        self.columns = joined([np.arange(first), columns])
        self._for_sums = np.flatnonzero(places >= first)
        self.weights = owners[self._for_sums], places[self._for_sums] - first
        self._carried = Total(self.weights[0], self.count)
        self._slope, self._entry = self.rows.entries(places, 1)
        keys = owners[self._slope], self.columns[self._entry]
        self._constant: tuple[Floats, Matrix] | None = None
        if not inner.slopes.varying:
            jacobian = self._jacobian(np.zeros((1, 0)))
            self._constant = jacobian, Matrix(keys, self._slope, jacobian[0, self._entry])
        self.slopes: Partials = Partials(self._constant[1].rows if self._constant else keys)

    def _jacobian(self, slopes: Floats) -> Floats:
        return np.concatenate([np.ones((len(slopes), self._first)), self._inner_total(slopes)], 1)

    def __call__(self, own: list[Floats], inner: list[Floats], careful: bool) -> Linked:
        """Puts the whole error bounds and slopes in place of the level's own."""
        times, slopes = product_of(careful), self._own_total(own[2])
        weights = slopes.take(self._for_sums, axis=1)
        own[1] += self._carried(times(abs(weights), inner[1].take(self.weights[1], axis=1)))
        if self._constant:
            jacobian, own[2] = (
                self._constant[0],
                self._constant[1].times(slopes, finite=not careful),
            )
        else:
            jacobian = self._jacobian(inner[2])
            own[2] = times(slopes.take(self._slope, axis=1), jacobian.take(self._entry, axis=1))
        return Linked(weights, jacobian)


class Weighted:
    """Some derivatives of the members of a level, as the formulas' own: times their adjoints."""

    def __init__(self, adjoints: Keys, partials: Partials, count: int) -> None:
        (members, *rest), self._total = partials.merged()
        self._adjoint, self._entry = Rows.of(members, count).entries(adjoints[1], len(rest))
        self.partials = Partials((adjoints[0][self._adjoint], *(key[self._entry] for key in rest)))

    def __call__(self, adjoints: Floats, values: Floats, careful: bool) -> Floats:
        values = self._total(values).take(self._entry, axis=1)
        return product_of(careful)(adjoints.take(self._adjoint, axis=1), values)


class Bends:
    """The second derivatives that a level and those within it give the formulas."""

    def __init__(self, levels: list[Level], links: list[Link], adjoints: Keys = ()) -> None:
        """Both lists begin at the innermost level, which has no link."""
        level = levels[-1]
        self._weighted = Weighted(adjoints, level.second, level.count) if adjoints else None
        self.second = self._weighted.partials if self._weighted else level.second
        self._deeper: tuple[Weighted, Total] | None = None
        self._within: tuple[Congruence, Bends] | None = None
        if not links:
            return
        link, keys = links[-1], links[-1].weights
        if adjoints:
            weighted = Weighted(adjoints, Partials(keys), level.count)
            keys, total = weighted.partials.merged()
            self._deeper = weighted, total
        through = Congruence(self.second, link.rows, link.columns)
        self._within = through, Bends(levels[:-1], links[:-1], keys)
        self.second = Partials.joined((part.second for part in self._within), 2)

    def __call__(
        self, own: list[Floats], linked: list[Linked], adjoints: Floats, careful: bool
    ) -> list[Floats]:
        bends = self._weighted(adjoints, own[-1], careful) if self._weighted else own[-1]
        if not self._within:
            return [bends]
        (through, within), (weights, jacobian) = self._within, linked[-1]
        if self._deeper:
            weights = self._deeper[1](self._deeper[0](adjoints, weights, careful))
        return through(bends, jacobian, careful) + within(own[:-1], linked[:-1], weights, careful)
