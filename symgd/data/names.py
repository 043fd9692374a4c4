"""Which of the formula's names are columns."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

from symgd.data.request import Wanted
from symgd.data.table import listed, shorten
from symgd.errors import InputError, did_you_mean

UNIT = re.compile(r"[(\[/,].*")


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


def match(headers: Sequence[str], wanted: Wanted) -> dict[str, list[list[int]]]:
    """For each name that is a column, the positions it could stand for. Two ways are a clash."""
    found = _match(headers, [*wanted.names, *wanted.needed], wanted)
    if wanted.fallback and found.keys() <= set(wanted.needed):
        return _match(headers, [*wanted.names, *wanted.needed, *wanted.fallback], wanted)
    return found


def _match(headers: Sequence[str], names: list[str], wanted: Wanted) -> dict[str, list[list[int]]]:
    found: dict[str, list[list[int]]] = {}
    free = dict(enumerate(headers))
    # From the strictest comparison down, so that T takes its column before t can.
    for spelling in (str, tidy, fold):
        if not free:
            break
        spelled = {position: spelling(header) for position, header in free.items()}
        for name in names:
            if name in found or (spelling is fold and name in wanted.parameters):
                continue
            key = spelling(name)
            ways = [[position] for position, header in spelled.items() if header == key]
            if not ways and name in wanted.matrices and name not in wanted.parameters:
                ways = _numbered(key, spelled)
            if ways:
                found[name] = ways
                for position in ways[0]:
                    free.pop(position, None)
    return found


def _numbered(stem: str, headers: dict[int, str]) -> list[list[int]]:
    pattern = re.compile(re.escape(stem) + r"_?([0-9]{1,9})")
    hits = sorted(
        (int(m[1]), p) for p, header in headers.items() if (m := pattern.fullmatch(header))
    )
    for (number, one), (following, other) in pairwise(hits):
        if number == following:
            return [[one], [other]]
    return [[position for _, position in hits]] if hits else []


def select(origin: str, headers: Sequence[str], wanted: Wanted) -> Selection:
    found = match(headers, wanted)
    for name in wanted.needed:
        if name not in found:
            alike = _lookalike(name, headers)
            hint = f" Did you mean {_typed(alike)}?" if alike else did_you_mean(name, headers)
            raise InputError(
                f"There is no column {name} in {origin}. "
                f"The columns are: {listed(filter(None, headers)) or 'none'}.{hint}"
            )
    notes = []
    for name, ways in found.items():
        if len(ways) > 1:
            both = listed(f"{headers[way[0]]} (column {way[0] + 1})" for way in ways)
            raise InputError(f"{name} could be any of these in {origin}: {both}. Rename one.")
        header = headers[ways[0][0]]
        if header != name and tidy(header) != tidy(name) and fold(header) == fold(name):
            hint = "" if name in wanted.needed else " If it is a parameter, give it a start."
            notes.append(f"{name} is read from the column {tidy(header)}.{hint}")

    numbers = {
        name: found[name][0]
        for name in (*wanted.names, *wanted.required, *wanted.fallback)
        if name in found and (name != wanted.label or name in wanted.names)
    }
    used = {position for ways in found.values() for position in ways[0]}
    if len(used) < len(headers):
        unused = [header for position, header in enumerate(headers) if position not in used]
        notes += _mistyped([name for name in wanted.names if name not in found], unused, wanted)
    return Selection(numbers, None if wanted.label is None else found[wanted.label][0][0], notes)


def _mistyped(parameters: list[str], unused: list[str], wanted: Wanted) -> Iterator[str]:
    for name in parameters:
        if name not in wanted.parameters and (header := _lookalike(name, unused)):
            yield f"{name} is fitted as a parameter. Did you mean the column {_typed(header)}?"


def _lookalike(name: str, headers: Sequence[str]) -> str | None:
    """The header that is this name with a unit, or but for a slip of the hand."""
    bare = {fold(UNIT.sub("", header[:200])): header for header in reversed(headers)}
    key = fold(name)
    # Short names such as x0 and x are alike on purpose.
    if key in bare or len(key) < 3:
        return bare.get(key)
    close = get_close_matches(key, bare, n=1, cutoff=0.75)
    return bare[close[0]] if close else None


def _typed(header: str) -> str:
    return header if header.isidentifier() else f"`{shorten(tidy(header))}`"
