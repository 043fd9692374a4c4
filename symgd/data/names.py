"""Which of the formula's names are columns."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

from symgd.data.request import Wanted
from symgd.data.table import listed, shorten
from symgd.errors import InputError, did_you_mean

UNIT = re.compile(r"[(\[/,].*")
CUSTOMARY = re.compile(r"[xyzt]_?\d*|\w{3,}")  # hardly a parameter, if a column is called so

type Found = dict[str, list[list[int]]]


class Selection(NamedTuple):
    numbers: dict[str, list[int]]  # name to positions; several for the columns x1, x2, ...
    label: int | None
    notes: list[str]

    @property
    def positions(self) -> list[int]:
        used = {position for positions in self.numbers.values() for position in positions}
        return sorted(used if self.label is None else used | {self.label})


def tidy(name: str) -> str:
    """A name without the differences that nobody can see."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def fold(name: str) -> str:
    return tidy(name).casefold()


def match(headers: Sequence[str], wanted: Wanted) -> Found:
    """For each name that is a column, the positions it could stand for. Two ways are a clash."""
    found = _match(headers, [*wanted.names, *wanted.needed], wanted)
    if wanted.fallback and found.keys() <= set(wanted.needed):
        return _match(headers, [*wanted.names, *wanted.needed, *wanted.fallback], wanted)
    return found


def _match(headers: Sequence[str], names: list[str], wanted: Wanted) -> Found:
    found: Found = {}
    free = dict(enumerate(headers))

    def take(spelling: Callable[[str], str], names: Iterable[str]) -> None:
        names = [name for name in dict.fromkeys(names) if name not in found]
        spelled = {position: spelling(header) for position, header in free.items() if names}
        for name in names:
            key = spelling(name)
            ways = [[p] for p, header in spelled.items() if header == key and p in free]
            if not ways and name in wanted.matrices and name not in wanted.parameters:
                ways = _numbered(key, spelled)
                if wanted.by_place and not wanted.whole and not _is_matrix(ways, spelled, names):
                    continue
            if ways:
                found[name] = ways
                for position in ways[0]:
                    free.pop(position, None)

    # From the strictest comparison down, so that T takes its column before t can.
    take(str, names)
    take(tidy, names)
    if wanted.by_place:  # nothing says which names have to be data
        return found
    take(fold, (name for name in wanted.expected if name not in wanted.parameters))
    if not wanted.responses[1:] or found.keys().isdisjoint(wanted.measured):
        take(fold, (name for name in wanted.measured if name not in wanted.parameters))
    if _lacks_data(found, wanted):
        take(fold, (name for name in names if name not in wanted.parameters))
    return found


def _lacks_data(found: Found, wanted: Wanted) -> bool:
    """Whether these columns are too few for a model, which has a response and an input."""
    beside = {*wanted.positive, *wanted.non_negative, wanted.label}
    has_response = bool(set(wanted.required) - beside)
    return len(found.keys() - set(wanted.needed)) < (1 if has_response else 2)


def _numbered(stem: str, headers: dict[int, str]) -> list[list[int]]:
    pattern = re.compile(re.escape(stem) + r"_?([0-9]{1,9})")
    hits = sorted(
        (int(m[1]), p) for p, header in headers.items() if (m := pattern.fullmatch(header))
    )
    for (number, one), (following, other) in pairwise(hits):
        if number == following:
            return [[one], [other]]
    return [[position for _, position in hits]] if hits else []


def _is_matrix(ways: list[list[int]], headers: dict[int, str], names: list[str]) -> bool:
    """A lone x0, or one that the formula names, belongs to a variable x and does not replace it."""
    columns = {headers[position] for way in ways for position in way}
    return sum(map(len, ways)) > 1 and columns.isdisjoint(names)


def used_positions(found: Found, wanted: Wanted) -> list[int]:
    """Where the formula's numbers stand; of a wide matrix, the first few."""
    return [p for name, ways in found.items() if name != wanted.label for p in ways[0][:20]]


def select(origin: str, headers: Sequence[str], wanted: Wanted) -> Selection:
    found = match(headers, wanted)
    for name in wanted.needed:
        if name not in found:
            alike = lookalike(name, headers)
            hint = f" Did you mean {typed(alike)}?" if alike else did_you_mean(name, headers)
            raise InputError(
                f"There is no column {name} in {origin}. "
                f"The columns are: {listed(filter(None, headers)) or 'none'}.{hint}"
            )
    if not found:
        raise InputError(
            f"No name in the formula is a column of {origin}. "
            f"The columns are: {listed(filter(None, headers)) or 'none'}."
            + " If all of it is one matrix S, give it as S=FILE, or {'S': path}."
            * wanted.by_place
        )
    for name, ways in found.items():
        if len(ways) > 1:
            both = listed(f"{headers[way[0]]} (column {way[0] + 1})" for way in ways)
            raise InputError(f"{name} could be any of these in {origin}: {both}. Rename one.")
    notes = _in_other_case(origin, {name: headers[w[0][0]] for name, w in found.items()}, wanted)

    numbers = {
        name: found[name][0]
        for name in (*wanted.names, *wanted.required, *wanted.fallback)
        if name in found and (name != wanted.label or name in wanted.names)
    }
    used = {position for ways in found.values() for position in ways[0]}
    if len(used) < len(headers) and not wanted.by_place:
        unused = [header for position, header in enumerate(headers) if position not in used]
        notes += _mistyped([name for name in wanted.names if name not in found], unused, wanted)
    return Selection(numbers, None if wanted.label is None else found[wanted.label][0][0], notes)


def _in_other_case(origin: str, columns: dict[str, str], wanted: Wanted) -> list[str]:
    """A note for each name that its header spells in another letter case, if it is plain why."""
    cased = {
        name: tidy(header)
        for name, header in columns.items()
        if tidy(header) != tidy(name) and fold(header) == fold(name)
    }
    guessed = [name for name in cased if name not in (*wanted.expected, *wanted.measured)]
    if len(guessed) > 1 and not all(CUSTOMARY.fullmatch(name.lower()) for name in guessed):
        raise InputError(
            f"{listed(guessed)} could each be a parameter or, in another letter case, a column of "
            f"{origin}: {listed(cased[name] for name in guessed)}. Spell the columns in the "
            "formula as the header does."
        )
    hint = " If it is a parameter, give it a start."
    return [
        f"{name} is read from the column {header}.{hint if name in guessed else ''}"
        for name, header in cased.items()
    ]


def _mistyped(parameters: list[str], unused: list[str], wanted: Wanted) -> Iterator[str]:
    for name in parameters:
        if name not in (*wanted.parameters, *wanted.positive) and (
            header := lookalike(name, unused)
        ):
            yield f"{name} is fitted as a parameter. Did you mean the column {typed(header)}?"


def lookalike(name: str, headers: Sequence[str]) -> str | None:
    """The header that is this name with a unit, or but for a slip of the hand."""
    bare = {fold(UNIT.sub("", header[:200])): header for header in reversed(headers)}
    key = fold(name)
    # Short names such as x0 and x are alike on purpose.
    if key in bare or len(key) < 3:
        return bare.get(key)
    close = get_close_matches(key, bare, n=1, cutoff=0.75)
    return bare[close[0]] if close else None


def typed(header: str) -> str:
    return header if header.isidentifier() else f"`{shorten(tidy(header))}`"
