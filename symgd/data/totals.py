"""What is kept of a column's rows once they have gone by, to check a summary of them against."""

from math import inf, nan, sqrt
from typing import NamedTuple

import numpy as np


class Totals(NamedTuple):
    rows: int = 0
    mean: float = 0.0
    squares: float = 0.0  # about the mean
    low: float = inf
    high: float = -inf
    median: float = nan  # known only to one who holds all the rows

    @staticmethod
    def of(values: np.ndarray) -> Totals:
        """Missing values do not count."""
        if len(values) and np.isnan(low := values.min()):
            return Totals.of(values[~np.isnan(values)])
        if not len(values):
            return Totals()
        with np.errstate(all="ignore"):
            mean = values.sum() / len(values)
            apart = values - mean
            squares = np.einsum("i,i->", apart, apart)
        return Totals(len(values), float(mean), float(squares), float(low), float(values.max()))

    def add(self, other: Totals) -> Totals:
        if not self.rows or not other.rows:
            return self if self.rows else other
        rows, step = self.rows + other.rows, other.mean - self.mean
        return Totals(
            rows,
            self.mean + step * other.rows / rows,
            self.squares + other.squares + step * step * self.rows * other.rows / rows,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    @property
    def deviation(self) -> float:
        return sqrt(self.squares / max(self.rows - 1, 1))
