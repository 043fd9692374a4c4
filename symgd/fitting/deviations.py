"""Standard deviations that the cost needs, and that only the residuals of the fit can tell.

They are the noise level of each of several outputs, or else the one that scales a robust loss.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..compile.blocks import Columns, rows_of
from ..compile.fit import Fit
from ..data.stacking import OUTPUT
from ..errors import InputError
from ..search.functions import descend_batch
from ..solve.objective import Order
from ..solve.tolerances import HALF_DIGITS
from ..symbolic.losses import SIGNAL
from ..symbolic.tree import ONE, TWO, Power, difference, names
from .shared import Ties, agreed_start, tied

_NORMAL_MAD = 0.6744897501960817  # the median of |z| for a standard normal z
_ROUNDS, _ROWS = 120, 200_000


def estimate_deviations(
    fit: Fit, starts: Floats, search: Callable[[Fit], Floats] | None, ties: Ties | None
) -> tuple[Fit, Floats]:
    """The fit with them set, alike for all groups that have `ties`, and each group's point.

    They start as the spread of the data, and are narrowed with the fit until the two agree. For
    squares, each round raises the likelihood (Oberhofer and Kmenta, 1974).
    """
    scatter = _Scatter(fit.sampled or fit, ties is not None)
    deviations, points = _agreed(scatter, scatter.of_data(starts), starts, search, ties)
    if fit.sampled and scatter.is_by_squares:  # the likeliest are those of all rows
        scatter = _Scatter(fit, ties is not None, scatter.least)
        deviations, points = _agreed(scatter, deviations, points, None, ties)
    scatter.refuse_passing_through(deviations)
    return _with(fit, deviations), points


def _agreed(
    scatter: _Scatter,
    deviations: Floats,
    points: Floats,
    search: Callable[[Fit], Floats] | None,
    ties: Ties | None,
) -> tuple[Floats, Floats]:
    searched_at, is_tied, groups = None, False, np.arange(scatter.fit.groups)
    for _ in range(_ROUNDS):
        scaled = _with(scatter.fit, deviations)
        if ties is not None and is_tied:
            joint = descend_batch(tied(scaled, ties), ties.joined(points)[None], None, 100)[0]
            points = joint[0, ties.places]
        elif searched_at is None and search is not None and scatter.is_by_squares:
            points = descend_batch(scaled.nlp, search(scaled), groups, 100)[0]
            searched_at = deviations
        else:
            points, costs = descend_batch(scaled.nlp, points, groups, 100)
            if search is not None and scatter.weighs_otherwise(deviations, searched_at):
                found, lower = descend_batch(scaled.nlp, search(scaled), groups, 100)
                is_lower = lower < np.nan_to_num(costs, nan=np.inf)
                points, searched_at = np.where(is_lower[:, None], found, points), deviations
        last, deviations = deviations, scatter.of_residuals(points)
        if np.allclose(deviations, last, rtol=scatter.tolerance, atol=0):
            if ties is None or is_tied:
                break
            # Separate fits have found the way, but the shared fit's residuals are what counts.
            points, is_tied = agreed_start(scaled, ties, points)[ties.places], True
    return deviations, points


def _with(fit: Fit, deviations: Floats) -> Fit:
    if fit.model.levels:
        return replace(fit, levels=deviations)
    return replace(fit, scales=fit.model.loss.tuning * deviations[:, 0])


class _Scatter:
    """Each estimate is an array of (groups, deviations)."""

    def __init__(self, fit: Fit, pooled: bool, least: Floats | float = 1e-100) -> None:
        self.fit, self._pooled, self.least, model = fit, pooled, least, fit.model
        self.is_by_squares = model.loss.is_squares
        # A level that errs by some share moves the answer by that share of its standard error.
        self.tolerance = 1e-6 if model.levels else 1e-8
        self._members = [fit] if fit.groups == 1 else [*map(fit.group, range(fit.groups))]
        self._spread = ONE if model.levels else model.spread

    @cached_property
    def _samples(self) -> list[Columns]:
        return [member.sample(_ROWS) for member in self._members]

    @cached_property
    def _cells(self) -> Floats:
        return self._sums(ONE, np.ones((self.fit.groups, self.fit.layout.size)))

    def refuse_passing_through(self, deviations: Floats) -> None:
        """The likelihood has no limit if the parameters can fit every value of an output."""
        model, parameters = self.fit.model, self.fit.problem.parameters
        if not model.levels or not (is_exact := deviations <= self.least).any():
            return
        for output in model.outputs:
            k, count = model.levels.index(output.level), len({*names(output.right)} & {*parameters})
            if (is_exact & (self._cells <= count))[:, k].any():
                raise InputError(
                    f"{output.name} has too few values to tell its noise level from, as the model "
                    "passes through them all. Give a sigma for each output."
                )

    def weighs_otherwise(self, deviations: Floats, before: Floats | None) -> bool:
        """Whether a search could now end elsewhere. To squares, only the ratios matter."""
        if before is None:
            return True
        ratios = deviations / before
        largest = ratios.max(axis=1, keepdims=True) if self.is_by_squares else 1.0
        return bool((ratios < largest / 5).any())

    def of_data(self, points: Floats) -> Floats:
        pairs = zip(
            self._each(self.fit.model.left, points), self._each(self._spread, points), strict=True
        )
        centred = [
            [(y - np.median(y)) / spread if len(y) else y for y, spread in zip(*pair, strict=True)]
            for pair in pairs
        ]
        deviations = self._medians(centred)
        if self.fit.model.levels:
            # An output that is fitted exactly must not outweigh the others beyond all digits.
            sizes = self._sizes(self._each(self.fit.model.left, points), np.max)
            self.least = HALF_DIGITS * np.where(sizes > 0, sizes, 1.0)
            return np.where(deviations > self.least, deviations, self.least / HALF_DIGITS)
        return deviations

    def of_residuals(self, points: Floats) -> Floats:
        model = self.fit.model
        misfit = difference(model.left, model.right) if model.levels else model.residual
        if not self.is_by_squares:
            return np.fmax(self._medians(self._each(misfit, points)), self.least)
        return np.fmax(np.sqrt(self._sums(Power(misfit, TWO), points) / self._cells), self.least)

    def _sums(self, expr: Expr, points: Floats) -> Floats:
        fit, groups, sums = self.fit, np.arange(self.fit.groups), []
        for level in fit.model.levels:
            own = fit.model.at_level(level, expr)
            means = fit.rows(fit.row(own), SIGNAL)(points, Order.COST, groups).cost
            sums.append(means * rows_of(fit.source, groups))
        each = np.column_stack(sums)
        return np.broadcast_to(each.sum(axis=0), each.shape) if self._pooled else each

    def _each(self, expr: Expr, points: Floats) -> list[list[Floats]]:
        """Its values in each group, on the rows of each deviation."""
        model, found = self.fit.model, []
        for member, point, sample in zip(self._members, points, self._samples, strict=True):
            values = member.value(expr, point, sample)
            owners = [
                [k for k, o in enumerate(model.outputs) if o.level == v] for v in model.levels
            ]
            found.append([values[np.isin(sample[OUTPUT], own)] for own in owners] or [values])
        return found

    def _medians(self, residuals: list[list[Floats]]) -> Floats:
        return self._sizes(residuals, _median) / _NORMAL_MAD

    def _sizes(self, values: list[list[Floats]], measure: Callable[[Floats], float]) -> Floats:
        if self._pooled:
            values = [[np.concatenate(parts) for parts in zip(*values, strict=True)]]
        sizes = [[measure(abs(np.nan_to_num(v))) if len(v) else 1.0 for v in row] for row in values]
        return np.broadcast_to(sizes, (self.fit.groups, len(sizes[0])))


def _median(sizes: Floats) -> float:
    """Kept above zero, for data of which more than half fit exactly."""
    return max(np.median(sizes), 1e-10 * sizes.mean(), 1e-100)
