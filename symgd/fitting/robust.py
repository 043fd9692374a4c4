"""The scale of a robust loss: its tuning constant times the residuals' standard deviation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sympy import Expr

from ..arrays import Floats
from ..compile.fit import Fit
from ..search.functions import descend_batch
from .shared import Ties, agreed_start, tied

_NORMAL_MAD = 0.6744897501960817  # the median of |z| for a standard normal z
_ROUNDS, _ROWS = 120, 200_000


def estimate_scale(
    fit: Fit, start: Floats, search: Callable[[Fit], Floats] | None, ties: Ties | None
) -> tuple[Fit, Floats]:
    """The fit with its scale set, one for all groups that have `ties`, and each group's point.

    The deviation is estimated by the residuals' median size. It starts as the spread of the data,
    and is narrowed with the fit until the two agree.
    """
    model, pooled = fit.model, ties is not None
    part, groups = fit.sampled or fit, np.arange(fit.groups)
    members = [part] if fit.groups == 1 else [fit.group(group) for group in range(fit.groups)]
    samples = [member.sample(_ROWS) for member in members]

    def each(expr: Expr, points: Floats) -> list[Floats]:
        return [members[k].value(expr, points[k], samples[k]) for k in range(fit.groups)]

    points = np.tile(start, (fit.groups, 1))
    pairs = zip(each(model.left, points), each(model.spread, points), strict=True)
    scales = model.loss.tuning * _deviations(
        [(y - np.median(y)) / spread for y, spread in pairs], pooled
    )
    searched_at, is_tied = scales * np.inf, False
    for _ in range(_ROUNDS):
        scaled = replace(part, scales=scales)
        if ties is not None and is_tied:
            joint = descend_batch(tied(scaled, ties), ties.joined(points)[None], None, 100)[0]
            points = joint[0, ties.places]
        else:
            points, costs = descend_batch(scaled.nlp, points, groups, 100)
        if (scales < searched_at / 5).any() and search is not None and not is_tied:
            found, lower = descend_batch(scaled.nlp, search(scaled), groups, 100)
            points = np.where((lower < np.nan_to_num(costs, nan=np.inf))[:, None], found, points)
            searched_at = scales
        scales = model.loss.tuning * _deviations(each(model.residual, points), pooled)
        if np.allclose(scales, scaled.scales, rtol=1e-8, atol=0):
            if ties is None or is_tied:
                break
            # Separate fits have found the way, but the shared fit's residuals are what counts.
            points, is_tied = agreed_start(scaled, ties, points)[ties.places], True
    return replace(fit, scales=scales), points


def _deviations(residuals: list[Floats], pooled: bool) -> Floats:
    """Kept above zero, for data of which more than half fit exactly."""
    sizes = [abs(np.nan_to_num(values)) for values in residuals]
    if pooled:
        return _deviations([np.concatenate(sizes)], False).repeat(len(sizes))
    return np.array([max(np.median(s), 1e-10 * s.mean(), 1e-100) for s in sizes]) / _NORMAL_MAD
