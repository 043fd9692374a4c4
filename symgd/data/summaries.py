"""Rows that sum up the others: totals, means and deviations, under any name or none.

Data match such values by coincidence too, so the less a row's label sets it apart, the less likely
the match must be. A row whose label continues the series above it is always data.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import IntEnum
from functools import cache
from itertools import groupby, pairwise, takewhile
from math import inf, isfinite, nan, sqrt
from typing import NamedTuple

import numpy as np

from symgd.data import cells
from symgd.data.ending import Columns, pattern
from symgd.data.names import fold
from symgd.data.rows import Row
from symgd.data.statistics import MEAN, PLAIN_WORD, STATISTICS, SUM, Statistic, chance
from symgd.data.totals import Totals
from symgd.errors import InputError

MOST_ROWS = 16  # of summaries at the end
MOST_UNLABELLED = 4
MOST_COLUMNS = 12  # that are looked at, of those used and of the rest
FEWEST_ABOVE = 4  # for values alone to be evidence
UNLIKELY = 1e-3  # the chance of a match that convinces
ALL_BUT_IMPOSSIBLE = 1e-6  # for one row with no label, unless it is a total


class Standing(IntEnum):
    """How a row's labels compare with those above it."""

    ALIKE = 0  # s7 below s6
    BARE = 1  # the table has no labels
    NEW = 2  # Eve below Dan
    APART = 3  # Summe or nothing below s6, or any row after the only empty line


class Match(NamedTuple):
    statistic: Statistic
    errors: dict[int, float]  # by the positions that agree


class Finding(NamedTuple):
    standing: Standing
    match: Match | None
    is_sure: bool = False  # to be a summary, with no regard to the rows below it
    is_proven: bool = False  # and by its values


def find_summaries(
    origin: str, rows: list[Row], columns: Columns, earlier: Mapping[int, Totals]
) -> tuple[list[Row], list[str]]:
    """The summaries among the last rows, and a note if one more may be among those that stay."""
    rows = [row for row in rows if any(cells.is_value(row.cell(p)) for p in columns.used)]
    with np.errstate(all="ignore"):
        tail = Tail(rows, columns, earlier)
        named = tail.subtotals()
        start = next((i for i in tail.starts(named) if tail.ends_at(i, named)), len(rows))
        doubts = list(tail.doubts()) if start == len(rows) and not named else []
    if earlier and (inner := [index for index in sorted(named) if index < start]):
        raise InputError(
            f"{origin} has summaries among its rows, as on line {rows[inner[0]].start + 1}. "
            "Delete them, or keep only those at the end."
        )
    return [row for index, row in enumerate(rows) if index >= start or index in named], doubts


class Tail:
    """The last rows of a table, by index, and the totals of any before them."""

    def __init__(self, rows: list[Row], columns: Columns, earlier: Mapping[int, Totals]) -> None:
        self.rows, self.columns, self.earlier = rows, columns, earlier
        self.used = [p for p in columns.used if columns.kinds.get(p) != "date"][:MOST_COLUMNS]
        first = range(min(len(columns.headers) + 1, MOST_COLUMNS))
        self.others = [position for position in first if position not in self.used]
        known = [p for p in self.others if columns.kinds.get(p) == "number" and not earlier]
        self.numeric = [*self.used, *known]
        self.texts = cache(lambda position: [row.cell(position) for row in rows])
        self.numbers = cache(lambda position: _numbers(self.texts(position), columns.mark))
        self.patterns = cache(lambda position: list(map(pattern, self.texts(position))))
        self.finest = cache(lambda p: min(_unit(text, columns.mark) for text in self.texts(p)))
        self.totals = cache(self._totals)
        self.words = self._words()
        self.gaps = [i for i, (a, b) in enumerate(pairwise(rows), 1) if b.start > a.end]

    def _words(self) -> dict[int, tuple[int, str]]:
        """The rows with a label that hints at a statistic, and its position and text."""
        found = {}
        for position in self.others:
            labels = {text: fold(text) for text in set(self.texts(position)) if len(text) < 60}
            hints = {text for text, label in labels.items() if _hinted(label)}
            for index, text in enumerate(self.texts(position) if hints else ()):
                if text in hints:
                    found[index] = (position, labels[text])
        return dict(sorted(found.items()))

    def subtotals(self) -> set[int]:
        """Rows anywhere whose word is borne out, each time that it stands."""
        data = [index for index in range(len(self.rows)) if index not in self.words]
        borne_out: dict[str, dict[int, bool]] = defaultdict(dict)
        run: tuple[int, ...] = ()
        for is_worded, group in groupby(range(len(self.rows)), self.words.__contains__):
            indexes = tuple(group)
            if not is_worded:
                run = indexes
            elif run and not (self.earlier and run[0] == 0):  # else the run is cut short
                everything = tuple(index for index in data if index < indexes[0])
                for index in indexes:
                    label = self.words[index][1]
                    hinted = [s for s in _hinted(label) if s.is_telling or len(indexes) > 1]
                    scopes = [(run, False), (everything, True)]
                    borne_out[label][index] = any(self._match(index, *s, hinted) for s in scopes)
        return {index for each in borne_out.values() if all(each.values()) for index in each}

    def starts(self, named: set[int]) -> range:
        """The indexes at which the last summaries could begin."""
        start = len(self.rows)
        while start > max(1, len(self.rows) - MOST_ROWS):
            standing = self._standing(start - 1, range(max(start - MOST_ROWS, 0), start - 1))
            is_far = len(self.rows) - start >= MOST_UNLABELLED
            if standing is Standing.BARE and is_far and start - 1 not in named:
                break
            start -= 1
        return range(start, len(self.rows))

    def ends_at(self, start: int, named: set[int]) -> bool:
        """Whether the rows from this one on sum up those above it."""
        above = tuple(index for index in range(start) if index not in named)
        findings = []
        for index in range(start, len(self.rows)):
            found = self._finding(index, above, start, index in named)
            is_explained = found.match or found.is_sure
            if not is_explained and (index == start or found.standing < Standing.NEW):
                return False
            findings.append(found)
        if findings[0].is_sure:
            # A word that no value bears out may be a category, with more of them below.
            return any(found.is_proven for found in findings) or all(
                found.is_sure or found.standing is Standing.APART or index in self.words
                for index, found in enumerate(findings, start)
            )
        leading = list(takewhile(lambda found: found.match, findings))
        matches = [found.match for found in leading if found.match]
        if len({match.statistic for match in matches}) < len(matches):
            return False
        standing = min(found.standing for found in leading)
        telling = {i: m for i, m in enumerate(matches, start) if m.statistic.is_telling}
        if standing >= Standing.NEW and any(found.is_sure for found in leading):
            return True
        if standing is Standing.APART and len(telling) > 1:
            return True
        if len(above) < FEWEST_ABOVE or (standing is Standing.BARE and start not in telling):
            return False
        is_plausible = matches[0].statistic is SUM or len(telling) > 1 or standing >= Standing.NEW
        limit = UNLIKELY if is_plausible else ALL_BUT_IMPOSSIBLE
        return bool(np.prod([self._chance(i, above, m) for i, m in telling.items()]) <= limit)

    def doubts(self) -> Iterator[str]:
        last = len(self.rows) - 1
        above = tuple(range(last))
        if last >= FEWEST_ABOVE and self._standing(last, above) is not Standing.ALIKE:
            match = self._match(last, above, True, [SUM, MEAN])
            if match and self._count_close(match, above) > 1:
                yield (
                    f"Line {self.rows[last].start + 1} is fitted as data, though it equals the "
                    f"{match.statistic.name} of the rows above. If it is a summary, delete it."
                )

    def _finding(self, index: int, above: tuple[int, ...], start: int, is_named: bool) -> Finding:
        standing = self._standing(index, above)
        if standing is Standing.ALIKE and not is_named:
            return Finding(standing, None)
        if self.gaps[:1] == [start]:
            standing = Standing.APART
        position, label = self.words.get(index, (0, ""))
        match = self._match(index, above, True, [*_hinted(label), *STATISTICS])
        is_proven = is_named
        if match and standing is Standing.APART:
            is_close = self._count_close(match, above) >= min(2, len(match.errors))
            is_proven |= match.statistic in _hinted(label)
            is_proven |= match.statistic.is_telling and is_close
        # A word that stands higher up too is a category, as "average" is beside "good".
        is_plain = (
            PLAIN_WORD.fullmatch(label) is not None
            and position < max(self.columns.used)
            and all(word != label for i, (_, word) in self.words.items() if i < start)
        )
        return Finding(standing, match, is_proven or is_plain, is_proven)

    def _standing(self, index: int, above: Sequence[int]) -> Standing:
        standings = set()
        for position in self.others:
            texts, text = self.texts(position), self.texts(position)[index]
            if not all(texts[i] for i in above) or not above:
                continue  # a column of occasional notes
            if self.columns.kinds.get(position) == "number":
                standings.add(Standing.BARE if cells.is_number(text) else Standing.APART)
                continue
            series = {self.patterns(position)[i] for i in above}
            if pattern(text) in series:
                standings.add(Standing.ALIKE)
            else:
                has_pattern = not text or 2 * len(series) <= len(above)
                standings.add(Standing.APART if has_pattern else Standing.NEW)
        return max(standings - {Standing.BARE}, default=Standing.BARE)

    def _values(self, position: int, above: tuple[int, ...]) -> np.ndarray:
        values = self.numbers(position)[list(above)]
        return values[~np.isnan(values)]

    def _totals(self, position: int, above: tuple[int, ...], is_all: bool) -> Totals:
        values = np.sort(self._values(position, above))
        totals = Totals.of(values)
        if len(values):
            totals = totals._replace(
                median=(values[len(values) // 2] + values[~(len(values) // 2)]) / 2
            )
        return self.earlier.get(position, Totals()).add(totals) if is_all else totals

    def _match(
        self, index: int, above: tuple[int, ...], is_all: bool, statistics: Sequence[Statistic]
    ) -> Match | None:
        """The first statistic that the row shows in every used column, and in most of all."""
        for statistic in statistics:
            errors, count = {}, 0
            for position in self.numeric:
                if isfinite(self.numbers(position)[index]):
                    count += 1
                    totals = self.totals(position, above, is_all)
                    if (error := self._error(index, position, statistic, totals)) is not None:
                        errors[position] = error
                    elif position in self.used:
                        break
            else:
                varies = any(self.totals(position, above, is_all).squares for position in errors)
                if varies and 2 * len(errors) > count:
                    return Match(statistic, errors)
        return None

    def _error(
        self, index: int, position: int, statistic: Statistic, totals: Totals
    ) -> float | None:
        """How far a cell is from the statistic, if rounding can account for that."""
        if totals.rows < 2:
            return None
        value = self.numbers(position)[index]
        error = min((abs(value - each) for each in statistic.values(totals)), default=inf)
        if error <= 1e-11 * max(abs(value), totals.deviation):
            return error
        unit = _unit(self.texts(position)[index], self.columns.mark)
        # The rows above may have been rounded after they were summed, unless they are counts.
        spread = sqrt(totals.rows) if statistic is SUM else 1 / sqrt(totals.rows)
        if (not value and statistic not in (SUM, MEAN)) or not error <= unit * (1 + spread):
            return None
        hidden = self.finest(position) % 1 * spread
        return error if error <= 0.5001 * (unit + hidden) else None

    def _count_close(self, match: Match, above: tuple[int, ...]) -> int:
        """The columns that agree closely for their spread. Two levels are a design's, not data."""
        count = 0
        for position, error in match.errors.items():
            totals = self.totals(position, above, True)
            spread = totals.deviation * (sqrt(totals.rows) if match.statistic is SUM else 1)
            count += error <= spread / 10 and len(set(self._values(position, above))) > 2
        return count

    def _chance(self, index: int, above: tuple[int, ...], match: Match) -> float:
        values = [self.numbers(position)[index] for position in match.errors]
        widths = []
        for value, (position, error) in zip(values, match.errors.items(), strict=True):
            column = self._values(position, above)
            step = _step(np.append(column, value), self.finest(position))
            is_expected = _is_expected(match.statistic, value, column)
            widths.append(inf if is_expected else max(step, 2 * error))
        table = np.column_stack([self.numbers(position)[list(above)] for position in match.errors])
        return chance(table, values, widths)


def _hinted(label: str) -> list[Statistic]:
    return [statistic for statistic in STATISTICS if statistic.words.search(label)]


def _numbers(texts: list[str], mark: str) -> np.ndarray:
    """NaN for what is no number, whatever else is wrong with it."""
    numbers = (cells.to_number(text, mark) for text in texts)
    return np.array([nan if number is None else number for number in numbers])


def _unit(text: str, mark: str) -> float:
    """The worth of the last digit that is shown."""
    spelled = cells.to_python(text, mark) or "1"
    return (
        float(f"1e{Decimal(spelled).as_tuple().exponent}") if 0 < abs(float(spelled)) < inf else 1
    )


def _step(values: np.ndarray, unit: float) -> float:
    """The coarsest grid that holds all the values, as 5 does 10, 15 and 50."""
    counts = np.round(values / unit)
    return unit * np.gcd.reduce(counts.astype(int)) if abs(counts).max() < 2**53 else unit


def _is_expected(statistic: Statistic, value: float, column: np.ndarray) -> bool:
    """Whether an experimenter might well have chosen this value next."""
    if statistic is SUM:
        doubles = abs(2 * column[-1] - value) <= abs(value) / 50
        return doubles or column.min() <= value <= column.max()
    ordered = np.sort(column)
    return statistic is MEAN and np.ptp(ordered + ordered[::-1]) <= np.ptp(ordered) / 100
