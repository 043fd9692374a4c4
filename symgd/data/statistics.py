"""What people write under a column of numbers, and how likely a row of data is to match it."""

import re
from collections.abc import Callable, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from symgd.data.totals import Totals


class Statistic(NamedTuple):
    name: str
    words: re.Pattern[str]  # any of these in a label hints at it
    values: Callable[[Totals], Sequence[float]]  # by each of its usual definitions
    is_telling: bool = True  # data often equal their median or an extreme


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{alternatives})(?![^\W_])")


def _deviations(totals: Totals) -> list[float]:
    return [totals.deviation, sqrt(totals.squares / totals.rows)]


def _variations(totals: Totals) -> list[float]:
    return [unit * d / totals.mean for d in _deviations(totals) for unit in (1, 100) if totals.mean]


SUM = Statistic(
    "sum",
    _words("(?:sub)?total[es]?|sum|summ[ae]|suma|somm[ae]|soma|gesamt|totaal|σ|∑|итого|合计|合計"),
    lambda t: [t.mean * t.rows],
)
MEAN = Statistic(
    "mean",
    _words(
        "mean|average|avg|mittel(?:wert)?|durchschnitt|moyenne|m[eé]dia|promedio|среднее|平均.?"
    ),
    lambda t: [t.mean],
)
STATISTICS = (
    SUM,
    MEAN,
    Statistic("deviation", _words(r"s\.?d|std|st\.? ?dev|stddev|deviation|stabw|σ"), _deviations),
    Statistic(
        "standard error",
        _words(r"s\.?e\.?m?|stderr|err|error"),
        lambda t: [deviation / sqrt(t.rows) for deviation in _deviations(t)],
    ),
    Statistic("variance", _words("var|variance"), lambda t: [d * d for d in _deviations(t)]),
    Statistic("variation", _words("cv|rsd"), _variations),
    Statistic("median", _words("median[ae]?"), lambda t: [t.median], False),
    Statistic("minimum", _words("min|minimum"), lambda t: [t.low], False),
    Statistic("maximum", _words("max|maximum"), lambda t: [t.high], False),
    Statistic("range", _words("range"), lambda t: [t.high - t.low], False),
    Statistic("count", _words("n|count"), lambda t: [t.rows], False),
)
# These need no values to bear them out. SD and Max do, as they may be a state and a boy.
PLAIN_WORD = re.compile(
    r"(?:(?:grand |sub)?totals?|sum|mean|average|median|sem|st(?:d|andard)?\.? ?dev(?:iation)?)"
    r"[.:]?(?: \(.*\))?"
)


def chance(above: np.ndarray, values: Sequence[float], widths: Sequence[float]) -> float:
    """Roughly how likely one more row of data is to fall within `widths` of these values.

    Each column is foretold from those before it, so a column that only repeats another, as 2, 4, 6
    repeats 1, 2, 3, is no further evidence. Cauchy's law allows for data that jump.
    """
    above = above[np.isfinite(above).all(axis=1)]
    if len(above) < 3:
        return 1.0
    centre, scale = above.mean(axis=0), np.ptp(above, axis=0)
    scale[scale == 0] = 1
    rows, row = (above - centre) / scale, (values - centre) / scale
    result = 1.0
    for column, width in enumerate((widths / scale)[: len(rows) - 2]):
        weights = row[:column] @ np.linalg.pinv(rows[:, :column], rtol=1e-9)
        slopes = np.linalg.lstsq(rows[:, :column], rows[:, column], rcond=1e-9)[0]
        residuals = rows[:, column] - rows[:, :column] @ slopes
        scatter = sqrt(residuals @ residuals / (len(rows) - column - 1) * (1 + weights @ weights))
        miss, spread = row[column] - row[:column] @ slopes, max(scatter, width, 1e-9)
        result *= (
            max(width, 1e-9) * spread / (spread * spread + miss * miss) if width < np.inf else 1
        )
    return result
