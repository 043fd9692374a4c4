"""What people write under a column of numbers, and how likely a row of data is to match it."""

import re
from collections.abc import Callable, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from symgd.data.totals import Totals


class Statistic(NamedTuple):
    name: str
    words: str  # any of these in a label hints at it
    values: Callable[[Totals], Sequence[float]]  # by each of its usual definitions
    is_telling: bool = True  # data often equal their median or an extreme


def _deviations(totals: Totals) -> list[float]:
    return [totals.deviation, sqrt(totals.squares / totals.rows)]


def _variations(totals: Totals) -> list[float]:
    return [unit * d / totals.mean for d in _deviations(totals) for unit in (1, 100) if totals.mean]


OF_A_FIT = r"slope|intercept|r\^?2|(?:9[059] ?% )?(?:ci|confidence interval)"
SUM = Statistic(
    "sum",
    "(?:sub)?total[es]?|sum|summ[ae]|suma|somm[ae]|soma|gesamt|totaal|σ|∑|итого|合计|合計",
    lambda t: [t.mean * t.rows],
)
MEAN = Statistic(
    "mean",
    "mean|average|avg|mittel(?:wert)?|durchschnitt|moyenne|m[eé]dia|promedio|среднее|平均.?",
    lambda t: [t.mean],
)
COUNT = Statistic("count", "n|count", lambda t: [t.rows], False)
STATISTICS = (
    SUM,
    MEAN,
    Statistic("deviation", r"s\.?d|std|st\.? ?dev|stddev|deviation|stabw|σ", _deviations),
    Statistic(
        "standard error",
        r"s\.?e\.?m?|stderr|err|error",
        lambda t: [deviation / sqrt(t.rows) for deviation in _deviations(t)],
    ),
    Statistic("variance", "var|variance", lambda t: [d * d for d in _deviations(t)]),
    Statistic("variation", "cv|rsd", _variations),
    Statistic("median", "median[ae]?", lambda t: [t.median], False),
    Statistic("minimum", "min|minimum", lambda t: [t.low], False),
    Statistic("maximum", "max|maximum", lambda t: [t.high], False),
    Statistic("range", "range", lambda t: [t.high - t.low], False),
    COUNT,
    Statistic(
        "other", rf"{OF_A_FIT}|[\d.]+ ?%|q[1-3]|iqr|quartile|percentile|mode", lambda t: [], False
    ),
)
WORD = r"(?<![^\W_])(?:{})(?![^\W_])"
ANY_WORD = re.compile(WORD.format("|".join(statistic.words for statistic in STATISTICS)))
# These need no values to bear them out. SD and Max do, as they may be a state and a boy.
PLAIN_WORD = re.compile(
    r"(?:(?:grand |sub)?totals?|sum|mean|average|avg|median|st(?:d|andard)?\.? ?dev(?:iation)?"
    r"|summe|gesamt|mittelwert|durchschnitt|moyenne|promedio|"
    rf"{OF_A_FIT})"
    r"[.:]?(?: \(.*\))?"
)


def hinted(label: str) -> list[Statistic]:
    return [each for each in STATISTICS if label and re.search(WORD.format(each.words), label)]


def is_expected(statistic: Statistic, value: float, above: np.ndarray) -> bool:
    """Whether an experimenter might well have chosen this value next."""
    if value in above:
        return True
    if statistic is SUM:
        doubles = abs(2 * above[-1] - value) <= abs(value) / 50
        return doubles or above.min() <= value <= above.max()
    ordered = np.sort(above)  # the centre of a symmetric design
    return statistic is MEAN and np.ptp(ordered + ordered[::-1]) <= np.ptp(ordered) / 100


def chance(above: np.ndarray, values: Sequence[float], widths: Sequence[float]) -> float:
    """Roughly how likely one more row of data is to fall within `widths` of these values.

    Each column is foretold from those before it, so a column that only repeats another, as 2, 4, 6
    repeats 1, 2, 3, is no further evidence. Cauchy's law allows for data that jump.
    """
    above = above[np.isfinite(above).all(axis=1)]
    if len(above) < 3:
        return 1.0
    centre, scale = above.mean(axis=0), np.ptp(above, axis=0)
    if not np.isfinite([centre, scale]).all():
        return 1.0
    scale[scale == 0] = 1
    rows, row = (above - centre) / scale, (values - centre) / scale
    result = 1.0
    for column, width in enumerate(np.maximum(widths / scale, 1e-9)[: len(rows) - 2]):
        if width < np.inf:
            before, own = rows[:, :column], rows[:, column]
            inverse = np.linalg.pinv(before, rtol=1e-9)
            residuals, weights = own - before @ (inverse @ own), row[:column] @ inverse
            variance = residuals @ residuals / (len(rows) - column - 1) * (1 + weights @ weights)
            miss, spread = row[column] - weights @ own, max(sqrt(variance), width)
            result *= width * spread / (spread * spread + miss * miss)
    return result
