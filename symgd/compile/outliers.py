"""The rows that a fit leaves far out, which a sample of the rows is likely to lack."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..data.dataset import join, take
from ..symbolic.losses import SIGNAL
from .blocks import Block, Columns, InMemory
from .fit import Fit
from .rows import RowValues

_MOST = 100
_MARGIN = 12  # in χ², beyond the 2 log n that the largest of n normal residuals reaches


def outlying_rows(fit: Fit, point: Floats) -> Columns | None:
    model, rows = fit.model, fit.source.rows
    misfit = model.pearson
    least = (2 * np.log(rows) + _MARGIN) * fit.mean(misfit, point)
    columns = largest_rows(fit, misfit, point, least)
    return columns if InMemory.of(columns).rows else None


def largest_rows(fit: Fit, expr: Expr, point: Floats, least: float) -> Columns:
    """Some of the rows in which it is largest, and above `least`."""
    work = _Largest(fit.rows(fit.row(expr), SIGNAL).values_at(point), least)
    return fit.source.run(work, None)[1]


@dataclass(frozen=True)
class _Largest:
    """Work on blocks whose total is the largest values above some size, with their rows."""

    values: RowValues
    least: float
    count = 1

    def __call__(self, block: Block) -> tuple[Floats, Columns]:
        return self._kept(self.values(block), block.columns)

    def merge(self, first: Any, second: Any) -> tuple[Floats, Columns]:
        return self._kept(np.append(first[0], second[0]), join([first[1], second[1]]))

    def gather(self, totals: list[tuple[Any, Any]]) -> tuple[Floats, Columns]:
        return totals[0][1]

    def _kept(self, values: Floats, columns: Columns) -> tuple[Floats, Columns]:
        rows = np.flatnonzero(values > self.least)
        rows = rows[np.argsort(values[rows])[-_MOST:]]
        return values[rows], take(rows, columns)
