"""The quantiles of a fitted distribution, and the band that they give for a new value."""

import numpy as np
import sympy as sp
from sympy import Expr

from ..arrays import Floats
from ..compile.blocks import Columns
from ..compile.fit import Fit
from ..symbolic.distributions import Distribution
from ..symbolic.losses import SIGNAL
from ..symbolic.tree import substitute
from .uncertainty import Uncertainty

_VALUE = sp.Symbol("`quantile")
_WIDENINGS, _HALVINGS = 100, 48


def _stated(fit: Fit) -> Distribution:
    assert fit.model.distribution is not None
    return fit.model.distribution


def _cdf(fit: Fit) -> Expr:
    return substitute(_stated(fit).cdf, {_stated(fit).observed: _VALUE})


def quantiles(fit: Fit, point: Floats, columns: Columns, shares: Floats) -> Floats:
    """For each row and its share, the least value at which the cdf reaches that."""
    stated = _stated(fit)
    if stated.family and not np.isfinite(stated.support).any():
        args = (fit.value(arg, point, columns) for arg in stated.components[0].args)
        return stated.family.quantile(shares, *args)
    cdf = fit.rows(fit.row(_cdf(fit)), SIGNAL)

    def excess(values: Floats) -> Floats:
        return cdf.each(point, columns | {_VALUE.name: values}) - shares

    # From the range of the data outwards, so that the search has their units.
    observed = fit.value(stated.observed, point, fit.sample(1000))
    low, high = (np.full(len(shares), end) for end in (observed.min(), observed.max()))
    reach = np.ptp(observed) or abs(observed[0]) or 1.0
    for _ in range(_WIDENINGS):
        lower, higher = excess(low) >= 0, excess(high) < 0
        if not (lower | higher).any():
            break
        low, high, reach = low - reach * lower, high + reach * higher, 2 * reach
    for _ in range(_HALVINGS):
        middle = np.floor((low + high) / 2) if stated.counts else (low + high) / 2
        is_past = excess(middle) >= 0
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    return np.where(excess(high) >= 0, high, np.nan)


def new_values(
    uncertainty: Uncertainty, fit: Fit, columns: Columns, level: float
) -> tuple[Floats, Floats]:
    """The band that holds a new value, widened for the errors of the parameters.

    Under the true distribution, the normal score of the fitted cdf has the variance 1 + v, where v
    comes from those errors. So the band reaches that much further in score, and stays in range.
    """
    from scipy.special import ndtr, ndtri

    point, rows = uncertainty.point, len(next(iter(columns.values())))

    def end(share: float) -> Floats:
        there = columns | {_VALUE.name: quantiles(fit, point, columns, np.full(rows, share))}
        score = ndtri(fit.value(_cdf(fit), point, there))
        error = uncertainty.spread(fit.slopes(_cdf(fit), point, there))
        variance = np.where(np.isinf(score), 0.0, 2 * np.pi * error**2 * np.exp(score**2))
        widened = ndtr((ndtri(share) * np.sqrt(variance + uncertainty.variance)).clip(-7, 7))
        return quantiles(fit, point, columns, np.nan_to_num(widened, nan=share)) + 0 * widened

    return end((1 - level) / 2), end((1 + level) / 2)


def range_of(fit: Fit, point: Floats, columns: Columns) -> tuple[Floats, Floats]:
    """The least and the most that the value can be in each row."""
    stated = _stated(fit)

    def ends(side: int) -> list[Floats]:
        each = (component.end(side) for component in stated.components)
        found = (stated.support[side] if e is None else fit.value(e, point, columns) for e in each)
        return list(np.broadcast_arrays(*found))

    least, most = np.min(ends(0), axis=0), np.max(ends(1), axis=0)
    return np.maximum(least, stated.support[0]), np.minimum(most, stated.support[1])
