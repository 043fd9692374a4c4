"""The data of a function: arrays of any shapes, whose entries are found by their places."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from symgd.data.columns import as_array
from symgd.data.labelled import Labels, in_one_order, labels_of
from symgd.data.loading import dataset_of, opened
from symgd.data.memory import open_memory
from symgd.data.names import match
from symgd.data.request import Inapplicable, Reading, Wanted
from symgd.data.table import Block, Table, listed, shorten
from symgd.data.totals import Totals
from symgd.errors import InputError

MOST_ENTRIES = 10_000_000


@dataclass(frozen=True)
class Array:
    values: np.ndarray  # NaN where a value is missing
    origin: str
    labels: tuple[Labels, ...] = ()  # along each axis
    cells: Mapping[tuple[int, ...], str] = field(default_factory=dict)  # where the gaps stand
    is_column: bool = False  # of a table, whose rows it shares with the others


@dataclass
class Arrays:
    found: dict[str, Array] = field(default_factory=dict)
    headers: list[str] = field(default_factory=list)  # all that the sources hold
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, array: Array) -> None:
        if name in self.found:
            raise InputError(
                f"{name} is in both {self.found[name].origin} and {array.origin}. Rename one."
            )
        self.found[name] = array


def sources_in(data: Any) -> list[Any]:
    """A list of files, frames and dicts is several sources; a list of numbers is one table."""
    is_several = isinstance(data, list | tuple) and all(
        is_path(item) or isinstance(item, Mapping) or hasattr(item, "columns") for item in data
    )
    return list(data) if is_several else [data]


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def paths_in(data: Any) -> Iterator[Any]:
    for source in sources_in(data):
        yield from filter(is_path, source.values() if isinstance(source, dict) else [source])


def headers_of(data: Any, wanted: Wanted, reading: Reading) -> list[str] | None:
    """The names in the sources, without their rows. None if one is a stream, or is unreadable."""
    paths = (Path(path).expanduser() for path in paths_in(data))
    if not all(path.is_file() or path.is_dir() for path in paths):
        return None
    headers: list[str] = []
    try:
        for source in sources_in(data):
            if isinstance(source, Mapping):
                headers += map(str, source)
            else:
                with opened(source, replace(wanted, by_place=True), reading) as table:
                    headers += table.headers
    except InputError:
        return None
    return headers


def load_arrays(data: Any, wanted: Wanted, reading: Reading) -> Arrays:
    loader = _Loader(wanted, reading)
    for source in sources_in(data):
        loader.attempt(lambda options: loader.source(source, options))  # noqa: B023
    for option, refusal in loader.refusals.items():
        if option not in loader.applied:
            raise refusal
    arrays = loader.arrays
    if not arrays.found:
        raise InputError(
            "No name in the formula is in the data, which hold "
            f"{listed(filter(None, arrays.headers)) or 'nothing'}."
        )
    arrays.notes += in_one_order(arrays.found)
    return arrays


class _Loader:
    def __init__(self, wanted: Wanted, reading: Reading) -> None:
        self.wanted, self.reading, self.arrays = wanted, reading, Arrays()
        self.applied: set[str] = set()
        self.refusals = {
            option: Inapplicable(option, "the given arrays") for option in reading.given
        }

    def attempt(self, read: Callable[[Reading], bool]) -> None:
        """An option has to apply to one of the sources, and the others are read without it."""
        reading = self.reading
        while True:
            try:
                self.applied.update(reading.given if read(reading) else ())
                return
            except Inapplicable as refusal:
                self.refusals[refusal.option] = refusal
                reading = replace(reading, **{refusal.option: None})

    def source(self, source: Any, reading: Reading) -> bool:
        if isinstance(source, Mapping):
            self._members(source, "the given data")
            return False
        with opened(source, self.wanted, reading) as table:
            if table.members is None:
                self._columns(table, self.wanted, reading, is_table=True)
                self._taken(table.headers)
            else:
                self._members(table.members, table.origin)
        return table.members is None

    def _taken(self, headers: Sequence[str]) -> dict[int, str]:
        """The name that each position serves. The others are noted as unused."""
        found = match(headers, self.wanted)
        taken = {p: name for name, ways in found.items() for way in ways for p in way}
        self.arrays.headers += headers
        self.arrays.unused += [h for p, h in enumerate(headers) if h and p not in taken]
        return taken

    def _members(self, members: Mapping[Any, Any], origin: str) -> None:
        keys = list(members)
        headers = [*map(str, keys)]
        by_length: dict[int, dict[str, Any]] = defaultdict(dict)
        for position, name in self._taken(headers).items():
            value = members[keys[position]]
            if is_path(value) and origin == "the given data":
                self.attempt(lambda reading: self._file(name, value, reading))  # noqa: B023
            elif (array := _unless_vector(name, value, origin)) is not None:
                self.arrays.add(name, array)
            else:
                by_length[len(value)][headers[position]] = value
        for columns in by_length.values():

            def read(reading: Reading, columns: dict[str, Any] = columns) -> bool:
                table = open_memory(columns, origin, self.wanted, reading)
                return self._columns(table, self.wanted, reading, is_table=False)

            self.attempt(read)

    def _file(self, name: str, path: Any, reading: Reading) -> bool:
        """The whole file is one array."""
        wanted = Wanted((name,), matrices=(name,), by_place=True, whole=name)
        reading.refuse(os.fsdecode(path), "names")
        with opened(path, wanted, reading) as table:
            members = table.members or {}
            if name in members and (array := _unless_vector(name, members[name], table.origin)):
                self.arrays.add(name, array)
                return False
            return self._columns(table, wanted, reading, is_table=False)

    def _columns(self, table: Table, wanted: Wanted, reading: Reading, is_table: bool) -> bool:
        dataset = dataset_of(table, wanted, reading)
        if dataset.arrays is None:
            raise _too_large(table.origin)
        labels = table.labels or (_row_labels(table, dataset.rows, wanted), ())
        gaps: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
        for (name, row, column), cell in dataset.gaps.items():
            gaps[name][row, column] = cell
        for name, values in dataset.arrays.items():
            array = Array(np.array(values, float), table.origin, labels, gaps[name], is_table)
            self.arrays.add(name, array)
        self.arrays.notes += dataset.notes
        return True


def _row_labels(table: Table, rows: int, wanted: Wanted) -> Labels:
    """The index of a frame, or the first column, by which a matrix may name the same rows."""
    if table.members is not None:
        return next(filter(None, map(labels_of, table.members.values())), ())
    if rows * rows > MOST_ENTRIES or match(table.headers[:1], wanted):
        return ()
    blocks = table.read([0], None)
    blocks = (b if isinstance(b, Block) else b(defaultdict(Totals)) for b in blocks)
    return tuple(str(label) for block in blocks for label in as_array(block.columns[0]))[:rows]


def _unless_vector(name: str, value: Any, origin: str) -> Array | None:
    """A number, a matrix or an array of higher rank. A vector is read as a table's column is."""
    labels: tuple[Labels, ...] = ()
    if hasattr(value, "toarray"):  # a sparse matrix
        if prod(value.shape) > MOST_ENTRIES:
            raise _too_large(name)
        return Array(np.array(value.toarray(), float), origin)
    if hasattr(value, "iloc") and value.ndim == 2:
        if value.shape[1] > 1 and all(isinstance(item, str) for item in value.iloc[:, 0]):
            value = value.set_index(value.columns[0])
        labels = (labels_of(value), tuple(map(str, value.columns)))
        value = (
            value.astype(object).where(value.notna(), None)
            if value.isna().any(axis=None)
            else value
        )
    if hasattr(value, "column_names"):  # Arrow
        value = np.column_stack([as_array(column) for column in value.columns])
    array = as_array(value)
    is_nested = array.dtype == object and array.ndim == 1 and any(map(np.iterable, _no_text(array)))
    if array.ndim == 1 and not is_nested:
        return None
    try:
        if array.dtype.kind in "cMm" or (not array.ndim and array.item() is None):
            raise TypeError
        numbers = np.array(array.tolist() if is_nested else array, float)
    except TypeError, ValueError, OverflowError:
        raise InputError(
            f"{name} in {origin} is {shorten(repr(value), 50)}. Give real numbers: "
            "one, a list, or rows of equal length."
        ) from None
    return Array(numbers, origin, labels)


def _no_text(items: np.ndarray) -> Iterator[Any]:
    return (item for item in items if not isinstance(item, str | bytes))


def _too_large(what: str) -> InputError:
    return InputError(
        f"{what} has more than {MOST_ENTRIES:,} entries. For a sparse matrix, give the row, column "
        "and value of each entry, as in sum(v[k]*x[row[k]]*x[col[k]], k = 1..m)."
    )
