"""The clean rows of a fit, wherever they are kept."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from symgd.data.whole import counted_from

PART_BYTES = 16 * 2**20

Part = dict[str, np.ndarray]
type Epoch = np.datetime64 | int  # day 0 of a column of dates, or the origin of one of numbers


class Groups(NamedTuple):
    labels: list[Any]  # in order of first appearance
    sizes: np.ndarray


class Parts(Protocol):
    """Rows that are never all in this process at once."""

    sizes: list[int]

    @property
    def is_remote(self) -> bool: ...

    def fold[T](self, tasks: dict[int, Callable[[Part], T]], merge: Callable[[T, T], T]) -> T:
        """Run each task on the part of that number, and merge the results in order."""


@dataclass
class LocalParts:
    sizes: list[int]
    fetch: Callable[[int], Part]
    is_remote = False

    def fold[T](self, tasks: dict[int, Callable[[Part], T]], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, (task(self.fetch(index)) for index, task in tasks.items()))


@dataclass(eq=False)
class Dataset:
    origin: str
    columns: dict[str, str]  # the formula's name to the header as the source spells it
    headers: tuple[str, ...]
    widths: dict[str, int]  # the number of columns of each matrix
    rows: int
    notes: tuple[str, ...]
    epochs: dict[str, Epoch]  # what a column is counted from, if not from zero
    groups: Groups | None
    arrays: Part | None  # None when the rows are streamed or on a cluster
    parts: Parts | None = None
    # Where each missing cell stands, by name, row and column, if rows with gaps are kept.
    gaps: dict[tuple[str, int, int], str] = field(default_factory=dict)
    complex: frozenset[str] = frozenset()  # the columns that are held as re(name) and im(name)

    @property
    def is_remote(self) -> bool:
        return self.parts is not None and self.parts.is_remote

    def label(self, name: str) -> str:
        """What the numbers of this name are: t - 1700000000000000000 if they have an origin."""
        origin = self.epochs.get(name)
        return counted_from(name, origin) if isinstance(origin, int) else name

    def reduce[T](self, function: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        """Merge the function's results for all parts of the rows, always in the same order."""
        if self.parts is None:
            return function(self.arrays or {})
        task = functools.partial(_in_days, function, self.epochs)
        return self.parts.fold(dict.fromkeys(range(len(self.parts.sizes)), task), merge)

    def sample(self, count: int, seed: int = 0) -> Part:
        """Rows drawn at random, in their original order: the same ones wherever they are kept."""
        if count >= self.rows and self.arrays is not None:
            return self.arrays
        size = min(max(count, 1), self.rows)
        rows = np.sort(np.random.default_rng(seed).choice(self.rows, size, replace=False))
        if self.parts is None:
            return take(rows, self.arrays or {})
        starts = np.cumsum([0, *self.parts.sizes])
        shares = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        tasks: dict[int, Callable[[Part], list[Part]]] = {
            index: functools.partial(_draw, share - starts[index])
            for index, share in enumerate(shares)
            if len(share)
        }
        drawn = self.parts.fold(tasks, operator.add)
        return in_days(join(drawn), self.epochs)


def take(rows: np.ndarray | slice | None, part: Part) -> Part:
    return part if rows is None else {name: values[rows] for name, values in part.items()}


def join(parts: Sequence[Part]) -> Part:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def slices(rows: int, row_bytes: int) -> list[slice]:
    step = max(1, PART_BYTES // max(1, row_bytes))
    return [slice(start, start + step) for start in range(0, rows, step)]


def in_days(part: Part, epochs: dict[str, Epoch]) -> Part:
    """Dates are kept as they are until now, because day 0 is known only once all are read."""
    return part | {
        name: (part[name] - day) / np.timedelta64(1, "D")
        for name, day in epochs.items()
        if isinstance(day, np.datetime64)
    }


def _in_days[T](function: Callable[[Part], T], epochs: dict[str, Epoch], part: Part) -> T:
    return function(in_days(part, epochs))


def _draw(rows: np.ndarray, part: Part) -> list[Part]:
    return [take(rows, part)]
