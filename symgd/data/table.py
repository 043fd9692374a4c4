"""The shape that every source is given before its cells are looked at."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symgd.data.totals import Totals

TOP_ROWS = 20  # these show what kind of column each one is


class Parsed(NamedTuple):
    """How a quick reader turned text into the float columns of a block."""

    mark: str
    texts: Callable[[int], np.ndarray]  # the column at a position as it was written


class Block(NamedTuple):
    """Some rows of the used columns, as the source holds them."""

    columns: dict[int, Any]  # by position in the table
    cell: Callable[[int, int], tuple[str, Any]]  # (position, row) to its place and its content
    notes: Sequence[str] = ()
    parsed: Parsed | None = None


# The last rows of a text or a sheet. Which of them are data depends on the totals of the rest.
type Ending = Callable[[Mapping[int, Totals]], Block]


class Table(NamedTuple):
    origin: str
    headers: tuple[str, ...]
    # Takes the positions to read, and which piece of the rows; None is all of them.
    read: Callable[[Sequence[int], int | None], Iterable[Block | Ending]]
    pieces: int = 1  # how many workers can read it side by side
    notes: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()  # the decimal marks that each of the top rows proves
    usual: str = "."  # the decimal mark that goes with this kind of source
    textual: bool = False
    members: Mapping[Any, Any] | None = None  # if it is a mapping, whose arrays may differ in shape
    labels: tuple[tuple[str, ...], ...] = ()  # of the rows, and of the columns of a matrix


class BadCell(Exception):
    """A cell that cannot be used. Whoever catches this knows where the row came from."""

    def __init__(self, row: int, complaint: str) -> None:
        self.row, self.complaint = row, complaint


def shorten(text: object, length: int = 60) -> str:
    """The user's text, made fit to stand in a message."""
    whole = str(text)
    shown = "".join(c if c.isprintable() else " " for c in whole[:length])
    return shown + "..." if len(whole) > length else shown


def listed(items: Iterable[object], most: int = 12) -> str:
    names = list(items)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(shorten, names[:most])) + more


def count_left_out(count: int, noun: str, why: str, first: str) -> str:
    """The note for rows that are not fitted. `first` says where they begin."""
    if count == 1:
        return f"1 {noun} is left out {why} ({first})."
    return f"{count} {noun}s are left out {why} (the first is {first})."
