"""Sparse derivatives as lists of entries: where each stands, and how repeated ones add up."""

from collections.abc import Callable, Iterable
from math import prod
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..errors import InputError
from ..solve.linalg import scatter
from ..solve.pattern import distinct
from ..symbolic import limits

NO_PLACES, NO_NUMBERS = np.zeros(0, int), np.zeros(0)
Keys = tuple[Indices, ...]


class Partials(NamedTuple):
    """The formula and the one or two variables of some derivatives, which may repeat.

    The last ones are constant. An evaluation gives only the others.
    """

    keys: Keys
    constant: Floats = NO_NUMBERS

    @property
    def varying(self) -> int:
        return len(self.keys[0]) - len(self.constant)

    @classmethod
    def joined(cls, parts: Iterable[Partials], rank: int) -> Partials:
        """`rank` is 1 for slopes, and 2 for second derivatives."""
        kept, count = [], 0
        for part in parts:
            refuse_entries(count := count + len(part.keys[0]), rank)
            kept += [part] if len(part.keys[0]) else []
        if len(kept) == 1:
            return kept[0]
        keys = (
            joined([p.keys[k][: p.varying] for p in kept] + [p.keys[k][p.varying :] for p in kept])
            for k in range(rank + 1)
        )
        return cls(tuple(keys), np.concatenate([NO_NUMBERS, *(part.constant for part in kept)]))

    def merged(self) -> tuple[Keys, Total]:
        """The distinct keys in rising order, and what adds the entries up for them."""
        chosen, places = distinct_rows(*self.keys)
        return tuple(key[chosen] for key in self.keys), Total(places, len(chosen), self.constant)


def refuse_entries(count: float, rank: int) -> None:
    if count > limits.ENTRIES:
        raise InputError(
            f"The {'Jacobian' if rank == 1 else 'Hessian'} of this problem has more than "
            f"{limits.ENTRIES:,} entries. Shorten the ranges. A sum inside a function couples "
            "every pair of its variables, unless a constraint sets a new variable equal to it."
        )


class Total:
    """Adds numbers up in their places. The last ones are constant, and are added up once."""

    def __init__(self, places: Indices, size: int, constant: Floats = NO_NUMBERS) -> None:
        varying = len(places) - len(constant)
        self._places, self._size = places[:varying], size
        self._base = np.bincount(places[varying:], constant, size) if len(constant) else None
        self._in_place = varying == size and bool((self._places == np.arange(size)).all())

    def __call__(self, values: Floats) -> Floats:
        """It may reuse the memory of the values."""
        if not values.size:
            total = np.zeros((len(values), self._size))
        elif self._in_place:
            total = values
        elif self._size == 1:
            total = values.sum(axis=1, keepdims=True)
        else:
            total = scatter(values, self._places, self._size)
        if self._base is not None:
            total += self._base
        return total


class Rows(NamedTuple):
    """The pattern of a matrix whose entries are sorted by row."""

    firsts: Indices
    counts: Indices

    @classmethod
    def of(cls, rows: Indices, height: int) -> Rows:
        counts = np.bincount(rows, minlength=height)
        return cls(counts.cumsum() - counts, counts)

    def entries(self, rows: Indices, rank: int) -> tuple[Indices, Indices]:
        """All entries of these rows: which of the rows each is in, and its position."""
        refuse_entries(self.counts[rows].sum(), rank)
        return runs(self.firsts[rows], self.counts[rows])


def product_of(careful: bool) -> Callable[[Floats, Floats], Floats]:
    """Careful, 0 times anything is 0: a sum in a branch that is not taken may be undefined."""
    return (lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b)) if careful else np.multiply


def joined(parts: Iterable[Indices]) -> Indices:
    return np.concatenate([NO_PLACES, *parts])


def distinct_rows(*keys: Indices) -> tuple[Indices, Indices]:
    """One position of each distinct row of keys, in rising order, and the rank of each row."""
    count = len(keys[0])
    if count < 2:
        return np.arange(count), np.arange(count)
    lows = [int(key.min()) for key in keys]
    widths = [int(key.max()) - low + 1 for key, low in zip(keys, lows, strict=True)]
    if prod(widths) >= 2**62:
        return distinct_rows(distinct_rows(*keys[:-1])[1], distinct_rows(keys[-1])[1])
    code = np.zeros(count, int)
    for key, low, width in zip(keys, lows, widths, strict=True):
        if width > 1:  # in place, as fresh memory costs more than the arithmetic
            code *= width
            code += key
            code -= low
    if (code[1:] > code[:-1]).all():
        return np.arange(count), np.arange(count)
    if prod(widths) <= 4 * count:  # so densely filled that a table beats sorting
        table = np.full(prod(widths), -1)
        table[code] = np.arange(count)
        if table.min() >= 0:
            return table, code
        codes = np.flatnonzero(table >= 0)
        chosen, table[codes] = table[codes], np.arange(len(codes))
        return chosen, table[code]
    codes, ranks = distinct(code)
    chosen = np.empty_like(codes)
    chosen[ranks] = np.arange(count)
    return chosen, ranks


def runs(firsts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Runs of consecutive numbers, end to end: the run that each is in, and the number."""
    parents = np.repeat(np.arange(len(counts)), counts)
    return parents, np.arange(len(parents)) + np.repeat(firsts - counts.cumsum() + counts, counts)


def starts_of(rising: Indices) -> Indices:
    """Where each stretch of equal numbers begins."""
    return np.flatnonzero(np.concatenate([[True], rising[1:] != rising[:-1]])[: len(rising)])


def as_slice(places: Indices) -> slice | Indices:
    """Evenly rising places need no gathering, and one place that repeats can be broadcast."""
    first, step = int(places[0]), int(places[-1] - places[0]) // max(len(places) - 1, 1)
    if step < 0 or (len(places) > 1 and (np.diff(places) != step).any()):
        return places
    return slice(first, int(places[-1]) + 1, step or 1)


def taken(values: Floats, places: slice | Indices) -> Floats:
    return values[:, places] if isinstance(places, slice) else values.take(places, axis=1)
