"""Rows that sum up the others: totals, means and deviations, under any name or none.

Data match such values by coincidence too, so the less a row's label sets it apart, the less likely
the match must be. A row whose label continues the series above it is data, whatever its values.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import dropwhile, groupby, takewhile
from math import prod
from operator import countOf
from typing import NamedTuple

import numpy as np

from symgd.data.comparing import Above, Match, Standing, Tail
from symgd.data.ending import Columns, gaps_in, pattern
from symgd.data.names import fold
from symgd.data.rows import Row
from symgd.data.summing import ANY_WORD, COUNT, MEAN, PLAIN_WORD, STATISTICS, SUM, hinted
from symgd.data.totals import Totals
from symgd.errors import InputError

MOST_ROWS = 16  # of summaries at the end
MOST_UNLABELLED = 4
FEWEST_ABOVE = 4  # for values alone to be evidence
# The chance of a match that convinces, by whether the rows have new labels, and whether they are a
# total or several. One mean is the weakest sign, since data crowd around theirs.
CONVINCING = {(False, False): 1e-6, (False, True): 1e-3, (True, False): 1e-3, (True, True): 1e-2}


class Word(NamedTuple):
    """A label that hints at a statistic."""

    text: str = ""
    is_plain: bool = False  # and needs no values to bear it out


class Finding(NamedTuple):
    standing: Standing
    match: Match | None = None
    is_sure: bool = False  # to be a summary, with no regard to the rows below it
    is_proven: bool = False  # and by its values


def find_summaries(
    origin: str, rows: list[Row], columns: Columns, earlier: Mapping[int, Totals]
) -> tuple[list[Row], str | None]:
    """The summaries among the last rows, and a note if one more may be among those that stay."""
    rows = [row for row in rows if any(map(row.cell, columns.used))]
    with np.errstate(all="ignore"):
        search = Search(Tail(rows, columns, bool(earlier)), earlier)
        start = next(filter(search.ends_at, search.starts()), len(rows))
        doubt = search.doubt() if start == len(rows) and not search.named else None
    if (unclear := search.unclear(start)) is not None:
        raise InputError(
            f"In {origin}, line {rows[unclear].start + 1} follows a summary, and could be data or "
            "one more summary. Delete the summaries."
        )
    if earlier and (inner := min(search.named, default=start)) < start:
        raise InputError(
            f"{origin} has summaries among its rows, as on line {rows[inner].start + 1}. "
            "Delete them, or keep only those at the end."
        )
    return [row for i, row in enumerate(rows) if i >= start or i in search.named], doubt


class Search:
    """Rows are known here by their index in the tail."""

    def __init__(self, tail: Tail, earlier: Mapping[int, Totals]) -> None:
        self.tail, self.earlier, self.count = tail, earlier, len(tail.rows)
        self.first_gap = next(gaps_in(tail.rows), None)
        self.words = self._words()
        self.named = self._named()

    def _words(self) -> dict[int, Word]:
        words = {}
        for position in self.tail.others:
            is_left = self.tail.is_left(position)  # or it may be a mere note
            for index, text in enumerate(self.tail.texts(position)):
                if 0 < len(text) < 60 and ANY_WORD.search(label := fold(text)):
                    words[index] = Word(label, is_left and bool(PLAIN_WORD.fullmatch(label)))
        return words

    def _named(self) -> set[int]:
        """Rows anywhere with a word that the values bear out, most times that it stands."""
        votes: Counter[str] = Counter()
        data: list[int] = []
        run: list[int] = []
        groups = []
        for is_worded, group in groupby(range(self.count), self.words.__contains__):
            if not is_worded:
                data += (run := list(group))
                continue
            # A total may also head the table.
            rest = data or [index for index in range(self.count) if index not in self.words]
            scopes = [Above(self.tail, run, {}), Above(self.tail, rest, self.earlier)]
            groups.append(indexes := list(group))
            for index in indexes:
                word = self.words[index].text
                meant = [
                    each for each in hinted(word) if each.is_telling or each is COUNT or indexes[1:]
                ]
                is_borne_out = any(above.match(index, meant) for above in scopes)
                votes[word] += 1 if is_borne_out else -1
        # An SD below a mean goes with it, though it may repeat its group's x.
        proven = (group for group in groups if any(votes[self.words[i].text] > 0 for i in group))
        return {
            index
            for group in proven
            for index in dropwhile(lambda i: votes[self.words[i].text] <= 0, group)
        }

    def starts(self) -> range:
        """Where the last summaries could begin. The first rows tell enough of the labels."""
        for index in reversed(range(max(1, self.count - MOST_ROWS), self.count)):
            standing = Above(self.tail, range(min(index, 3)), {}).standing(index)
            is_far = self.count - index > MOST_UNLABELLED
            is_data = standing is Standing.ALIKE or (standing is Standing.BARE and is_far)
            if is_data and index not in self.words:
                return range(index + 1, self.count)
        return range(max(1, self.count - MOST_ROWS), self.count)

    def ends_at(self, start: int) -> bool:
        """Whether the rows from this one on sum up those above it."""
        above = Above(self.tail, [i for i in range(start) if i not in self.named], self.earlier)
        findings = {}
        for index in range(start, self.count):
            found = findings[index] = self._finding(index, above, start)
            least = Standing.NEW if index > start else Standing.APART
            if not (found.match or found.is_sure or found.standing >= least):
                return False
        if self._is_series([index for index, found in findings.items() if not found.is_sure]):
            return False
        if not findings[start].is_sure and not findings[start].match:
            return self._is_passed_over(findings)
        if not findings[start].is_sure:
            return self._convinces(above, dict(takewhile(lambda f: f[1].match, findings.items())))
        # Each row needs a reason of its own, as data may go on below a summary.
        return all(found.match or index in self.words for index, found in findings.items())

    def unclear(self, end: int) -> int | None:
        """The first of some odd rows between the last summary and the end of the table."""
        first = max((index + 1 for index in self.named if index < end), default=end)
        if end < self.count or first == end or self._is_series(range(first, end), 2):
            return None
        above = Above(self.tail, [i for i in range(first) if i not in self.named], {})
        return first if above.standing(first) >= Standing.NEW else None

    def _is_series(self, indexes: Iterable[int], length: int = 3) -> bool:
        """Whether some of these rows are labelled as b1, b2 and b3 are, and so are more data."""
        rows = (self.tail.rows[index] for index in indexes)
        labels = (" ".join(pattern(row.cell(p)) for p in self.tail.others) for row in rows)
        counts = Counter(label for label in labels if any(map(str.isalpha, label)))
        return max(counts.values(), default=0) >= length

    def _is_passed_over(self, findings: dict[int, Finding]) -> bool:
        """Whether a summary holds only without the odd rows above it, which are then no data."""
        for index, found in findings.items():
            if found.match:
                with_them = Above(self.tail, range(index), self.earlier)
                return found.is_proven and not with_them.match(index, [found.match.statistic])
            if found.standing is not Standing.APART:
                break
        return False

    def _convinces(self, above: Above, findings: dict[int, Finding]) -> bool:
        """Whether rows that each match a statistic do so by more than coincidence."""
        matches = {index: found.match for index, found in findings.items() if found.match}
        telling = {index: match for index, match in matches.items() if match.statistic.is_telling}
        standing = min(found.standing for found in findings.values())
        if len({match.statistic for match in matches.values()}) < len(matches):
            return False
        if standing >= Standing.NEW and all(len(match.errors) > 1 for match in matches.values()):
            are_several = standing is Standing.APART and len(telling) > 1
            if are_several or any(found.is_proven for found in findings.values()):
                return True
        first = min(matches)
        if len(above.indexes) < FEWEST_ABOVE or (
            standing is Standing.BARE and first not in telling
        ):
            return False
        is_strong = matches[first].statistic is SUM or len(telling) > 1
        limit = CONVINCING[standing >= Standing.NEW, is_strong]
        return prod(above.chance(index, match) for index, match in telling.items()) <= limit

    def _finding(self, index: int, above: Above, start: int) -> Finding:
        standing, is_proven = above.standing(index), index in self.named
        if standing is Standing.ALIKE and not is_proven:
            return Finding(standing)
        if start == self.first_gap:
            standing = Standing.APART
        word = self.words.get(index, Word())
        meant = hinted(word.text)
        match = above.match(index, [*meant, *STATISTICS])
        if match and standing is Standing.APART:
            is_close = match.statistic.is_telling and above.is_close(index, match)
            is_close = is_close and not above.is_replicate(index, match)
            is_proven |= match.statistic in meant or is_close
        # A word that stands in other rows too is a category, as "average" is beside "good".
        is_plain = word.is_plain and countOf(self.words.values(), word) == 1
        return Finding(standing, match, is_proven or is_plain, is_proven)

    def doubt(self) -> str | None:
        """A note if the last rows, which stay, are not surely data."""
        last, starts, gap = self.count - 1, self.starts(), self.first_gap or 0
        if last not in starts:
            return None
        above = Above(self.tail, range(last), self.earlier)
        apart = (Above(self.tail, range(i), {}).standing(i) for i in range(gap, self.count))
        if gap > 1 and gap in starts and min(apart) >= Standing.NEW:
            index, reason = gap, "stands apart from the rows above"
        elif last in self.words and above.standing(last) is Standing.APART:
            index, reason = last, "is labelled like a summary"
        elif last >= FEWEST_ABOVE and (match := above.match(last, [SUM, MEAN])):
            index, reason = last, f"equals the {match.statistic.name} of the rows above"
            if not above.is_close(last, match):
                return None
        else:
            return None
        line = self.tail.rows[index].start + 1
        return f"Line {line} is fitted as data, though it {reason}. If it is not data, delete it."
