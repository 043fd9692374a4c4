"""Cut rows into blocks that stay in cache, and run the blocks here, on threads or on workers."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays import Floats, Indices, Mask
from ..data import Dataset
from ..data.dataset import take

Columns = dict[str, Floats]
# Rows times points. Dask starts its workers with this setting, under which glibc takes each larger
# array from the kernel anew, and a pass is four times slower.
BLOCK = 8000 if "MALLOC_TRIM_THRESHOLD_" in os.environ else 49_152
_MATRIX_BLOCK = 1_000_000  # numbers of a matrix
_WORTH_THREADS = 7e-4  # seconds for one block


class Block(NamedTuple):
    members: Any  # which points of the batch it serves
    columns: Columns  # each with rows along its first axis or, for groups, its second
    length: int
    across: bool = False  # whether memory runs across the groups, not along their rows
    present: Mask | None = None  # for groups of unequal size, which rows are real


class Work(Protocol):
    """What to do with blocks. It is sent to workers, so it has to pickle."""

    @property
    def count(self) -> int:
        """The points of the batch."""

    def __call__(self, block: Block) -> Any:
        """The totals of one block, with a row for each of its members."""

    def merge(self, first: Any, second: Any) -> Any: ...

    def gather(self, totals: list[tuple[Any, Any]]) -> Any:
        """The totals of the whole batch, from those of each set of members."""


class Source(Protocol):
    @property
    def rows(self) -> int:
        """In all."""

    def run(self, work: Work, groups: Indices | None) -> Any:
        """The totals."""


@dataclass(frozen=True)
class InMemory:
    columns: Columns
    rows: int

    @classmethod
    def of(cls, columns: Columns) -> InMemory:
        return cls(columns, len(next(iter(columns.values()))))

    def taking(self, rows: Indices | slice) -> InMemory:
        return InMemory.of(take(rows, self.columns))

    def run(self, work: Work, groups: Indices | None) -> Any:
        room, threads = _room(self.columns)
        if work.count * self.rows <= room:
            return work(Block(slice(None), self.columns, self.rows))
        length = min(self.rows, room)
        together = room // length
        jobs = [
            [
                partial(self._block, slice(k, k + together), slice(at, at + length))
                for at in range(0, self.rows, length)
            ]
            for k in range(0, work.count, together)
        ]
        return _run(work, jobs, threads)

    def _block(self, members: slice, rows: slice) -> Block:
        part = self.taking(rows)
        return Block(members, part.columns, part.rows)


@dataclass(frozen=True)
class Grouped:
    """Rows ordered group by group. Groups of like size share a block, padded to the longest."""

    columns: Columns
    sizes: Indices
    rows: int

    @cached_property
    def firsts(self) -> Floats:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def _side_by_side(self) -> Columns:
        """For many short groups of one size, each column as a table of (rows, groups)."""
        length = self.sizes[0]
        if (
            length**2 > BLOCK
            or (self.sizes != length).any()
            or any(v.ndim > 1 for v in self.columns.values())
        ):
            return {}
        return {name: values.reshape(-1, length).T.copy() for name, values in self.columns.items()}

    def run(self, work: Work, groups: Indices | None) -> Any:
        groups = np.zeros(work.count, int) if groups is None else groups
        sizes, firsts = self.sizes[groups], self.firsts[groups]

        def block(members: Indices, rows: Indices) -> Block:
            if self._side_by_side and len(members) > 1:
                chosen = groups[members]
                return Block(
                    members,
                    {
                        name: table.take(chosen, axis=1).T
                        for name, table in self._side_by_side.items()
                    },
                    len(rows),
                    True,
                )
            # NumPy's loops should run along the longer side.
            across = len(members) > len(rows)
            present = np.asarray(rows < sizes[members, None], order="F" if across else "C")
            places = firsts[members, None] + rows * present
            return Block(
                members,
                {name: values[places] for name, values in self.columns.items()},
                len(rows),
                across,
                present,
            )

        (room, threads), order, jobs = _room(self.columns), np.argsort(-sizes, kind="stable"), []
        while len(order):
            longest = int(sizes[order[0]])
            members, order = order[: max(1, room // longest)], order[max(1, room // longest) :]
            jobs.append(
                [
                    partial(block, members, np.arange(at, min(at + room, longest)))
                    for at in range(0, longest, room)
                ]
            )
        return _run(work, jobs, threads)

    def group(self, group: int) -> InMemory:
        first = self.firsts[group]
        return InMemory.of(take(slice(first, first + self.sizes[group]), self.columns))


@dataclass(frozen=True)
class Streamed:
    """Rows that come part by part, from a large file or on the workers of a cluster."""

    dataset: Dataset
    rows: int

    def run(self, work: Work, groups: Indices | None) -> Any:
        return self.dataset.reduce(partial(_run_part, work), partial(_merge_parts, work))


def rows_of(source: Source, groups: Indices | None) -> Any:
    """How many rows the totals of each point are over."""
    if not isinstance(source, Grouped):
        return source.rows
    return source.sizes[0 if groups is None else groups]


def source_of(dataset: Dataset) -> Source:
    if dataset.arrays is None:
        return Streamed(dataset, dataset.rows)
    if dataset.groups is None:
        return InMemory(dataset.arrays, dataset.rows)
    return Grouped(dataset.arrays, dataset.groups.sizes, dataset.rows)


def _run_part(work: Work, part: Columns) -> Any:
    source = InMemory.of(part)
    with np.errstate(all="ignore"):
        return source.run(work, None) if source.rows else None


def _merge_parts(work: Work, first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    with np.errstate(all="ignore"):
        return work.merge(first, second)


def _room(columns: Columns) -> tuple[int, bool]:
    """Rows times points for a block, and whether our threads should share the blocks out."""
    width = sum(values.shape[1] for values in columns.values() if values.ndim > 1)
    if width > 8:  # BLAS has threads of its own for the products with a matrix
        return min(BLOCK, max(_MATRIX_BLOCK // width, 512)), False
    return BLOCK, True


def _run(work: Work, jobs: Sequence[Sequence[Callable[[], Block]]], threads: bool) -> Any:
    """Each job is the blocks of one set of members. The order of merging is always the same."""
    flat = [make for job in jobs for make in job]

    def total(make: Callable[[], Block]) -> tuple[Any, Any]:
        block = make()
        with np.errstate(all="ignore"):  # a new thread does not inherit this
            return block.members, work(block)

    def merged(results: Iterator[tuple[Any, Any]]) -> Any:
        totals = []
        for job in jobs:
            members, first = next(results)
            totals.append((members, reduce(work.merge, (next(results)[1] for _ in job[1:]), first)))
        return work.gather(totals)

    began = time.perf_counter()
    first = total(flat[0])
    # Quick blocks are many short NumPy calls, and threads would only queue for the interpreter.
    if not threads or len(flat) < 4 or time.perf_counter() - began < _WORTH_THREADS:
        return merged(chain([first], map(total, flat[1:])))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return merged(chain([first], pool.map(total, flat[1:])))
