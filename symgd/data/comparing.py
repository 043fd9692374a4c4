"""One of a table's last rows against those above it: its labels, and its values."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cache
from math import inf, isfinite, nan, prod, sqrt
from typing import NamedTuple

import numpy as np

from symgd.data import cells
from symgd.data.ending import Columns, pattern
from symgd.data.rows import Row
from symgd.data.summing import MEAN, SUM, Statistic, chance, is_expected
from symgd.data.totals import Totals

MOST_COLUMNS = 12  # that are looked at, of those used and of the rest
CLOSE = 0.02  # the product of the columns' errors, each as a share of its spread


class Standing(IntEnum):
    """How a row's labels compare with those above it."""

    ALIKE = 0  # s7 below s6
    BARE = 1  # the table has no labels
    NEW = 2  # Eve below Dan
    APART = 3  # Summe, or nothing, below s6


class Match(NamedTuple):
    statistic: Statistic
    errors: dict[int, float]  # by the positions that agree


class Tail:
    """The last rows of a table by column, each worked out when it is first asked for."""

    def __init__(self, rows: list[Row], columns: Columns, has_earlier: bool) -> None:
        self.rows, self.kinds, self.mark = rows, columns.kinds, columns.mark
        self.used = [p for p in columns.used if self.kinds.get(p) != "date"][:MOST_COLUMNS]
        first = range(min(len(columns.headers) + 1, MOST_COLUMNS))  # a label may have no header
        self.others = [position for position in first if position not in self.used]
        unused = [p for p in self.others if self.kinds.get(p) == "number"]
        self.numeric = self.used if has_earlier else self.used + unused  # these have totals
        self.texts = cache(lambda position: [row.cell(position) for row in rows])
        self.numbers = cache(self._numbers)
        self.unit = cache(self._unit)
        self.finest = cache(lambda p: min(self.unit(index, p) for index in range(len(rows))))

    def is_left(self, position: int) -> bool:
        return position < max(self.used, default=0)

    def _numbers(self, position: int) -> np.ndarray:
        """NaN for what is no number, whatever else is wrong with it."""
        if (plain := cells.to_plain_numbers(self.texts(position), self.mark)) is not None:
            return np.array(plain)
        numbers = (cells.to_number(text, self.mark) for text in self.texts(position))
        return np.array([nan if number is None else number for number in numbers])

    def _unit(self, index: int, position: int) -> float:
        """The worth of the last digit that a cell shows."""
        spelled = cells.to_python(self.rows[index].cell(position), self.mark) or ""
        digits, _, exponent = spelled.lower().partition("e")
        return float(f"1e{exponent or 0}") * 10.0 ** -len(digits.partition(".")[2])


class Above:
    """Some rows of the tail, and the totals of any before it, that a later row may sum up."""

    def __init__(self, tail: Tail, indexes: Sequence[int], earlier: Mapping[int, Totals]) -> None:
        self.tail, self.indexes, self.earlier = tail, list(indexes), earlier
        self.known: dict[int, Totals] = {}

    def standing(self, index: int) -> Standing:
        tail, standings = self.tail, set()
        for position in tail.others:
            text = tail.rows[index].cell(position)
            labels = {tail.rows[i].cell(position) for i in self.indexes}
            is_numeric = tail.kinds.get(position) == "number"
            if labels == {""} and cells.is_word(text) and tail.is_left(position):
                standings.add(Standing.APART)  # written in the margin
            elif "" in labels or not labels or (is_numeric and cells.is_number(text)):
                continue  # occasional notes and numbers are no labels
            elif pattern(text) in (series := set(map(pattern, labels))):
                standings |= set() if is_numeric else {Standing.ALIKE}
            else:
                # To the right of the numbers, an odd word is more often a flag than a name.
                has_pattern = tail.is_left(position) and 2 * len(series) <= len(self.indexes)
                has_pattern |= is_numeric or not text
                standings.add(Standing.APART if has_pattern else Standing.NEW)
        return max(standings, default=Standing.BARE)

    def match(self, index: int, statistics: Sequence[Statistic]) -> Match | None:
        """The first statistic that the row shows in every used column, and in most of all."""
        for statistic in statistics:
            errors, count = {}, 0
            for position in self.tail.numeric:
                if isfinite(self.tail.numbers(position)[index]):
                    count += 1
                    if (error := self._error(index, position, statistic)) is not None:
                        errors[position] = error
                    elif position in self.tail.used:
                        break
            else:
                if 2 * len(errors) > count and any(self._totals(p).squares for p in errors):
                    return Match(statistic, errors)
        return None

    def is_close(self, index: int, match: Match) -> bool:
        """Whether the row agrees closely, for the spread of the columns."""
        shares = []
        for position, error in match.errors.items():
            totals = self._totals(position)
            spread = totals.deviation * (sqrt(totals.rows) if match.statistic is SUM else 1)
            if spread and len(set(self._values(position))) > 2:  # or it is a factor of a design
                shares.append(max(2 * error, self._step(index, position) / 10) / spread)
        enough = min(2, len(match.errors)) if match.statistic in (SUM, MEAN) else 2
        return len(shares) >= enough and prod(shares) <= CLOSE

    def is_replicate(self, index: int, match: Match) -> bool:
        """Whether it repeats a level and only roughly agrees, as a control at the centre does."""
        repeats = (self.tail.numbers(p)[index] in self._values(p) for p in match.errors)
        is_rough = any(error > self._step(index, p) / 1000 for p, error in match.errors.items())
        return match.statistic is MEAN and is_rough and any(repeats)

    def chance(self, index: int, match: Match) -> float:
        """That of a row of data matching as well as this one does."""
        columns = np.column_stack([self.tail.numbers(position) for position in match.errors])
        widths = []
        for value, (position, error) in zip(columns[index], match.errors.items(), strict=True):
            values = self._values(position)
            is_telling = len(values) and not is_expected(match.statistic, value, values)
            widths.append(max(self._step(index, position), 2 * error) if is_telling else inf)
        return chance(columns[self.indexes], columns[index], widths)

    def _values(self, position: int) -> np.ndarray:
        values = self.tail.numbers(position)[self.indexes]
        return values[~np.isnan(values)]

    def _step(self, index: int, position: int) -> float:
        """The coarsest grid that holds a cell and those above it, as 5 does 10, 15 and 50."""
        unit = self.tail.finest(position)
        counts = np.round(
            np.append(self._values(position), self.tail.numbers(position)[index]) / unit
        )
        return unit * np.gcd.reduce(counts.astype(int)) if abs(counts).max() < 2**53 else unit

    def _totals(self, position: int) -> Totals:
        if position not in self.known:
            values = np.sort(self._values(position))
            middle = len(values) // 2
            median = (values[middle] + values[~middle]) / 2 if len(values) else nan
            own = Totals.of(values)._replace(median=median)
            self.known[position] = self.earlier.get(position, Totals()).add(own)
        return self.known[position]

    def _error(self, index: int, position: int, statistic: Statistic) -> float | None:
        """How far a cell is from the statistic, if rounding can account for that."""
        totals, value = self._totals(position), float(self.tail.numbers(position)[index])
        if totals.rows < 2 or not isfinite(totals.squares):
            return None
        error = min((abs(value - each) for each in statistic.values(totals)), default=inf)
        if error <= 1e-11 * max(abs(value), totals.deviation):
            return error
        unit = self.tail.unit(index, position)
        # The rows above may have been rounded after they were summed, unless they are counts.
        spread = sqrt(totals.rows) if statistic is SUM else 1 / sqrt(totals.rows)
        is_one_digit = unit == 1 and abs(value) < 10  # too near to everything
        if is_one_digit or not error <= unit * (1 + spread):
            return None
        hidden = self.tail.finest(position) % 1 * spread
        return error if error <= 0.5001 * (unit + hidden) else None
