"""What differential equations need of all the rows, whichever of them a fit then takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import Floats


class Polyline(NamedTuple):
    """An input: straight between its corners, and level beyond them."""

    times: Floats
    values: Floats

    @classmethod
    def through(cls, times: Floats, values: Floats) -> Polyline:
        """The times rise. Only corners are kept, as the integrator stops at each."""
        slopes = np.concatenate([[0.0], np.diff(values) / np.diff(times), [0.0]])
        is_corner = slopes[:-1] != slopes[1:]
        is_corner[0] |= not is_corner.any()
        return cls(times[is_corner], values[is_corner])

    def then(self, later: Polyline, since: float) -> Polyline:
        """This one until just before that time, and from then on the other."""
        edge = np.array([since - 1e-13 * max(abs(since), np.ptp(self.times)) - 1e-300, since])
        before, after = self.times < edge[0], later.times > since
        times = [self.times[before], edge, later.times[after]]
        values = [self.values[before], self.at(edge[:1]), later.at(edge[1:]), later.values[after]]
        return Polyline.through(np.concatenate(times), np.concatenate(values))

    def at(self, times: Floats) -> Floats:
        return np.interp(times, self.times, self.values)

    def slope(self, times: Floats) -> Floats:
        """Just after these times."""
        slopes = np.concatenate([[0.0], np.diff(self.values) / np.diff(self.times), [0.0]])
        return slopes[self.times.searchsorted(times, "right")]


class Run(NamedTuple):
    """One experiment: all the rows, or those of a group."""

    earliest: float
    inputs: tuple[Polyline, ...]


@dataclass(frozen=True, eq=False)
class Record:
    """The runs, group by group. Formulas hold it, so it is compared by its numbers."""

    runs: tuple[Run, ...]

    @cached_property
    def _digest(self) -> bytes:
        from hashlib import blake2b  # slow to load

        digest = blake2b()
        for earliest, inputs in self.runs:
            digest.update(np.array([earliest, *(len(line.times) for line in inputs)]).tobytes())
            for line in inputs:
                digest.update(np.concatenate(line).tobytes())
        return digest.digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)
