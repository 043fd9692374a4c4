"""Standard deviations that the cost needs, and that only the residuals of the fit can tell.

They are the noise level of each of several outputs, or else the one that scales a robust loss.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..compile.fit import Fit
from ..data.stacking import OUTPUT
from ..search.functions import descend_batch
from ..solve.objective import Order
from ..solve.tolerances import HALF_DIGITS
from ..symbolic.losses import SIGNAL
from ..symbolic.problem import by_output
from ..symbolic.tree import ONE, TWO, ZERO, Power, difference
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
    scatter, points, groups = _Scatter(fit, ties is not None), starts, np.arange(fit.groups)
    deviations = scatter.of_data(points)
    searched_at, is_tied = None, False
    for _ in range(_ROUNDS):
        scaled = _with(scatter.fit, deviations)
        if ties is not None and is_tied:
            joint = descend_batch(tied(scaled, ties), ties.joined(points)[None], None, 100)[0]
            points = joint[0, ties.places]
        elif searched_at is None and search is not None and scatter.is_by_squares:
            points, searched_at = (
                descend_batch(scaled.nlp, search(scaled), groups, 100)[0],
                deviations,
            )
        else:
            points, costs = descend_batch(scaled.nlp, points, groups, 100)
            if search is not None and scatter.weighs_otherwise(deviations, searched_at):
                found, lower = descend_batch(scaled.nlp, search(scaled), groups, 100)
                is_lower = lower < np.nan_to_num(costs, nan=np.inf)
                points, searched_at = np.where(is_lower[:, None], found, points), deviations
        last, deviations = deviations, scatter.of_residuals(points)
        if np.allclose(deviations, last, rtol=max(1e-8, 1e3 * scatter.precision), atol=0):
            if ties is None or is_tied:
                break
            # Separate fits have found the way, but the shared fit's residuals are what counts.
            points, is_tied = agreed_start(scaled, ties, points)[ties.places], True
    return _with(fit, deviations), points


def _with(fit: Fit, deviations: Floats) -> Fit:
    if fit.model.levels:
        return replace(fit, levels=deviations)
    return replace(fit, scales=fit.model.loss.tuning * deviations[:, 0])


class _Scatter:
    """Each estimate is an array of (groups, deviations)."""

    def __init__(self, fit: Fit, pooled: bool) -> None:
        model = fit.model
        self.is_by_squares, self._pooled = model.loss.name == "squares", pooled
        self.fit = fit if self.is_by_squares else fit.sampled or fit
        self.precision = fit.objective().formula.precision
        self._members = [self.fit] if fit.groups == 1 else [*map(fit.group, range(fit.groups))]
        self._samples = [member.sample(_ROWS) for member in self._members]
        self._spread = ONE if model.levels else model.spread
        self._least: Floats | float = 1e-100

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
            self._least = HALF_DIGITS * np.where(sizes > 0, sizes, 1.0)
            return np.where(deviations > self._least, deviations, self._least / HALF_DIGITS)
        return deviations

    def of_residuals(self, points: Floats) -> Floats:
        fit, model = self.fit, self.fit.model
        misfit = difference(model.left, model.right) if model.levels else model.residual
        if not self.is_by_squares:
            return np.fmax(self._medians(self._each(misfit, points)), self._least)
        weights = np.array([member.source.rows for member in self._members])[:, None]
        squares, shares = np.zeros((2, fit.groups, len(model.levels)))
        for k, level in enumerate(model.levels):
            for means, expr in ((squares, Power(misfit, TWO)), (shares, ONE)):
                own = by_output([expr if part.level == level else ZERO for part in model.outputs])
                rows = fit.rows(fit.row(own), SIGNAL)
                means[:, k] = rows(points, Order.COST, np.arange(fit.groups)).cost
        if self._pooled:
            squares, shares = ((weights * m).sum(axis=0) for m in (squares, shares))
        return np.fmax(np.sqrt(squares / shares), self._least)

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
