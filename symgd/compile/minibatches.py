"""The cost of a few rows at a time, for stochastic descent."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Floats, Indices
from ..solve.objective import Evaluation, Order, clamp_nonfinite
from .blocks import InMemory
from .fit import Fit

_DRAWN = 2**22  # numbers taken at once from rows that are not in memory


class MiniBatches:
    """Each call takes the next rows. Every epoch goes through them in a new order."""

    def __init__(self, fit: Fit, size: int, seed: int) -> None:
        self._rows, self._batches = fit.objective(), _batches(fit, size, seed)

    def __call__(self, points: Floats, order: Order, groups: Indices | None = None) -> Evaluation:
        return clamp_nonfinite(replace(self._rows, source=next(self._batches))(points, order))


def _batches(fit: Fit, size: int, seed: int) -> Iterator[InMemory]:
    rng, drawn = np.random.default_rng(seed), max(size, _DRAWN // fit.layout.size)
    while True:
        epoch = InMemory.of(
            fit.dataset.arrays or fit.dataset.sample(drawn, int(rng.integers(2**32)))
        )
        order = rng.permutation(epoch.rows)
        for first in range(0, epoch.rows, size):
            yield epoch.taking(np.sort(order[first : first + size]))
