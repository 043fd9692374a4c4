"""How good a fit is."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..compile.fit import Fit
from ..symbolic.algebra import divide, multiply, number, power, subtract
from ..symbolic.problem import by_output
from ..symbolic.tree import ZERO, Call
from .uncertainty import Uncertainty


@dataclass(frozen=True)
class Statistics:
    """Those that do not apply to a fit are None."""

    degrees_of_freedom: int
    r_squared: float | None = None
    residual_std: float | None = None
    chi_squared: float | None = None
    reduced_chi_squared: float | None = None
    p_value: float | None = None  # the chance of a χ² at least this large
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None


def _variation(fit: Fit, point: Floats) -> float:
    """The weighted sum of squares of each output about its own mean."""
    model, centres = fit.model, []
    for output in model.each:
        own = by_output([power(o.spread, -2) if o is output else ZERO for o in model.each])
        centres.append(fit.mean(multiply(own, model.left), point) / fit.mean(own, point))
    if not np.isfinite(centres).all():
        return 0.0
    centred = subtract(model.left, by_output([*map(number, centres)]))
    return fit.source.rows * fit.mean(power(divide(centred, model.spread), 2), point)


def statistics_of(uncertainty: Uncertainty, cost: float) -> Statistics:
    fit, point, rss = uncertainty.fit, uncertainty.point, uncertainty.rss
    model, rows, freedom = (
        fit.model,
        fit.source.rows,
        uncertainty.fit.source.rows - uncertainty.rank,
    )
    found: dict[str, float] = {}
    if model.loss.of_residual:
        total = _variation(fit, point)
        found |= {"r_squared": 1 - rss / total} if total > 0 else {}
    if model.loss.is_squares:
        reduced = rss / freedom if freedom > 0 else np.nan
        if model.is_weighted:
            from scipy.special import chdtrc

            found |= {
                "chi_squared": rss,
                "reduced_chi_squared": reduced,
                "p_value": chdtrc(freedom, rss) if freedom > 0 else np.nan,
            }
        elif not model.levels:
            found["residual_std"] = np.sqrt(reduced)
        misfit = rows * (1 + np.log(rss / rows)) if uncertainty.scaled else rss
        found["log_likelihood"] = -(misfit + rows * np.log(2 * np.pi)) / 2 - rows * fit.mean(
            Call("log", model.spread), point
        )
    elif model.loss.is_proper:
        constant = model.loss.constant(model.left)
        left_out = 0.0 if constant is ZERO else fit.mean(constant, point)
        found["log_likelihood"] = -rows * (cost + left_out)
    if "log_likelihood" in found:
        deviance = -2 * found["log_likelihood"]
        found |= {
            "aic": deviance + 2 * uncertainty.rank,
            "bic": deviance + np.log(rows) * uncertainty.rank,
        }
    return Statistics(
        freedom, **{name: float(value) for name, value in found.items() if np.isfinite(value)}
    )
