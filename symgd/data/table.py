"""The shape that every source is given before its cells are looked at."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple


class Block(NamedTuple):
    """Some rows of the used columns, as the source holds them."""

    columns: dict[int, Any]  # by position in the table
    cell: Callable[[int, int], tuple[str, Any]]  # (position, row) to its place and its content
    notes: Sequence[str] = ()


class Table(NamedTuple):
    origin: str
    headers: tuple[str, ...]
    # Takes the positions to read, and which piece of the rows; None is all of them.
    read: Callable[[Sequence[int], int | None], Iterable[Block]]
    pieces: int = 1  # how many workers can read it side by side
    notes: tuple[str, ...] = ()
    shown: str | None = None  # the decimal mark, if the first rows show it
    usual: str = "."  # the decimal mark that goes with this kind of source
    textual: bool = False


def shorten(text: object, length: int = 60) -> str:
    """The user's text, made fit to stand in a message."""
    whole = str(text)
    shown = "".join(c if c.isprintable() else " " for c in whole[:length])
    return shown + "..." if len(whole) > length else shown


def listed(items: Iterable[object], most: int = 12) -> str:
    names = list(items)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(shorten, names[:most])) + more
