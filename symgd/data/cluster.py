"""Rows that stay on the workers of a Dask cluster."""

import functools
import glob
import os
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from symgd.data.cleaning import Cleaner, Plan, Tally
from symgd.data.dataset import Part
from symgd.data.files import open_file
from symgd.data.memory import block_of, columns_of
from symgd.data.names import Selection, select
from symgd.data.request import Reading, Wanted
from symgd.data.storage import store
from symgd.data.table import Block, Ending, Table, listed
from symgd.errors import InputError

try:
    import dask
    import dask.array
    import distributed
except ImportError as error:
    raise InputError(
        'Fitting on a cluster needs Dask. In symgd\'s folder, run: pip install ".[dask]"'
    ) from error

CONNECT_SECONDS = 10
FAN_IN = 8  # results merged by one task

Cleaned = tuple[Part, Tally]
Parts = tuple[Table, Selection, list[Any]]  # the last are delayed, and each gives a Cleaned


class Job(NamedTuple):
    """What every worker is told."""

    wanted: Wanted
    reading: Reading
    plan: Plan

    def clean(
        self, table: Table, selection: Selection, blocks: Iterable[Block | Ending]
    ) -> Cleaned:
        cleaner = Cleaner(table, selection, *self)
        rows = store(map(cleaner, blocks), in_memory=True)
        assert isinstance(rows, dict)
        return rows, cleaner.tally


@dataclass
class ClusterParts:
    sizes: list[int]
    parts: list[Any]
    client: Any  # None for Dask's threads in this process
    is_remote = True

    def fold[T](self, tasks: dict[int, Callable[[Part], T]], merge: Callable[[T, T], T]) -> T:
        results = [_later(_on_rows, task)(self.parts[index]) for index, task in tasks.items()]
        while len(results) > 1:
            batches = (results[start : start + FAN_IN] for start in range(0, len(results), FAN_IN))
            results = [_later(functools.reduce, merge)(batch) for batch in batches]
        return _compute(results, self.client)[0]


def distribute(
    source: Any, wanted: Wanted, reading: Reading, plan: Plan
) -> tuple[Table, Selection, Tally, ClusterParts]:
    """Have the workers read and check the rows. Only their tallies come back."""
    if wanted.label is not None:
        raise InputError("by needs all rows in one process. Leave out Dask, or fit group by group.")
    job = Job(wanted, reading, plan)
    paths = list(source) if isinstance(source, list | tuple) else [source]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        table, selection, parts = _files(list(map(os.fsdecode, paths)), job)
    elif hasattr(source, "npartitions") and hasattr(source, "columns"):
        table, selection, parts = _frame(source, job)
    else:
        table, selection, parts = _arrays(source, job)

    client = _connect(reading.scheduler)
    stored = ClusterParts([], [], client)
    close = weakref.finalize(stored, client.close if reading.scheduler else lambda: None)
    try:
        # Dask keeps the recipe too, and reads a part again if its worker is lost.
        parts = parts if client is None else client.persist(parts)
        tallies = _compute([part[1] for part in parts], client)
    except BaseException:
        close()
        raise
    tally = Tally()
    for part, own in zip(parts, tallies, strict=True):
        if own.rows:
            stored.parts.append(part)
            stored.sizes.append(own.rows)
        tally.add(own)
    return table, selection, tally, stored


def _connect(address: str | None) -> Any:
    if address is None:
        try:
            return distributed.default_client()
        except ValueError:
            return None
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error


def _later(function: Callable[..., Any], *arguments: Any) -> Any:
    # Inside a partial, Dask does not search the arguments for work of its own.
    return dask.delayed(functools.partial(function, *arguments), pure=False)


def _compute(results: list[Any], client: Any) -> Any:
    return dask.compute(*results) if client is None else client.compute(results, sync=True)


def _on_rows[T](task: Callable[[Part], T], cleaned: Cleaned) -> T:
    return task(cleaned[0])


def _files(patterns: list[str], job: Job) -> Parts:
    wanted, reading, _ = job
    if "-" in patterns:
        reading.refuse("standard input", "scheduler")
    paths = [
        os.path.abspath(path)
        for pattern in map(os.path.expanduser, patterns)
        for path in ([] if os.path.exists(pattern) else sorted(glob.glob(pattern))) or [pattern]
    ]
    parts, first = [], None
    for path in paths:
        with open_file(path, wanted, reading) as table:
            selection = select(table.origin, table.headers, wanted)
        first = first or (table._replace(origin=listed(patterns, 3), notes=()), selection)
        if selection.numbers.keys() != first[1].numbers.keys():
            raise InputError(
                f"The files differ: {paths[0]} has the columns {listed(first[1].numbers)}, "
                f"but {path} has {listed(selection.numbers)}."
            )
        parts += [_later(_read_file, path, n, job)() for n in range(table.pieces)]
    assert first is not None
    return *first, parts


def _read_file(path: str, piece: int, job: Job) -> Cleaned:
    with open_file(path, job.wanted, job.reading) as table:
        selection = select(table.origin, table.headers, job.wanted)
        part, tally = job.clean(table, selection, table.read(selection.positions, piece))
    name = os.path.basename(path)
    if tally.left_out:
        tally.first_left_out += f" of {name}"
    tally.notes = {note: [name] for note in (*table.notes, *tally.notes)}
    return part, tally


def _frame(frame: Any, job: Job) -> Parts:
    wanted, reading, _ = job
    if frame.index.name and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    table = Table("the Dask frame", tuple(map(str, frame.columns)), _no_blocks)
    reading.refuse(table.origin, "names", "sheet", "encoding")
    selection = select(table.origin, table.headers, wanted)
    parts = [
        _later(_read_partition, table, selection, job, number)(partition)
        for number, partition in enumerate(frame.iloc[:, selection.positions].to_delayed())
    ]
    return table, selection, parts


def _read_partition(
    table: Table, selection: Selection, job: Job, number: int, frame: Any
) -> Cleaned:
    columns = {position: frame.iloc[:, i] for i, position in enumerate(selection.positions)}
    block = block_of(columns, suffix=f" of partition {number}")
    return job.clean(table, selection, [block])


def _arrays(source: Any, job: Job) -> Parts:
    wanted, reading, _ = job
    headers, column = columns_of(source, "the Dask arrays", wanted, reading)
    table = Table("the Dask arrays", headers, _no_blocks)
    selection = select(table.origin, headers, wanted)
    columns = [column(position) for position in selection.positions]
    if not any(map(dask.is_dask_collection, columns)):
        reading.refuse("data in memory", "scheduler")
    arrays = [_as_dask_array(values) for values in columns]
    if len({array.shape[:1] for array in arrays}) > 1 or not arrays[0].ndim:
        shapes = (
            f"{headers[p]} {a.shape}" for p, a in zip(selection.positions, arrays, strict=True)
        )
        raise InputError(f"The columns must have the same number of rows: {listed(shapes)}.")
    # Follow the largest array, which is the dearest to move.
    chunks = max(arrays, key=lambda array: (array.nbytes, array.npartitions)).chunks[0]
    pieces = [a.rechunk((chunks, *a.shape[1:])).to_delayed().ravel() for a in arrays]
    parts, row = [], 1
    for size, *piece in zip(chunks, *pieces, strict=True):
        parts.append(_later(_read_chunks, table, selection, job, row)(*piece))
        row += size
    return table, selection, parts


def _as_dask_array(values: Any) -> Any:
    if hasattr(values, "to_dask_array"):
        return values.to_dask_array(lengths=True)
    array = dask.array.asarray(values)
    # The length of a filtered array is NaN until it is counted.
    return array if array.size == array.size else array.copy().compute_chunk_sizes()


def _read_chunks(table: Table, selection: Selection, job: Job, row: int, *chunks: Any) -> Cleaned:
    block = block_of(dict(zip(selection.positions, chunks, strict=True)), row)
    return job.clean(table, selection, [block])


def _no_blocks(*_: Any) -> list[Block]:
    return []
