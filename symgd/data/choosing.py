"""Choosing among the tables of one file: its sheets, or the lists in a JSON document."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from symgd.data.names import select
from symgd.data.request import Wanted
from symgd.data.table import Table
from symgd.errors import InputError


class Candidate(NamedTuple):
    name: str
    size: int
    open: Callable[[], Table]
    is_visible: bool = True


def choose(candidates: Iterable[Candidate], wanted: Wanted, nothing: str) -> dict[str, Table]:
    """The tables that serve the formula best, in order. If none does, the largest says why."""
    tables, errors = [], [(-1, InputError(nothing))]
    for candidate in candidates:
        try:
            table = candidate.open()
            count = len(select(table.origin, table.headers, wanted).numbers)
        except InputError as error:
            errors.append((candidate.size, error))
        else:  # a hidden table counts only if no other has a response and an input
            tables.append(((min(count, 2), candidate.is_visible, count), candidate.name, table))
    if not tables:
        raise max(errors, key=lambda error: error[0])[1]
    best = max(merit for merit, *_ in tables)
    return {name: table for merit, name, table in tables if merit == best}
