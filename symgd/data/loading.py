"""From any source to a dataset."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from symgd.data import whole
from symgd.data.cleaning import LABEL, Cleaner, Key, Plan, Tally
from symgd.data.columns import Converter, Findings, as_array
from symgd.data.conventions import Cell, Context, Conventions
from symgd.data.dataset import Dataset, Epoch, Groups, Part, Parts, in_days, take
from symgd.data.labels import lookalikes, respelled, typed_labels
from symgd.data.memory import open_memory
from symgd.data.names import Selection, select
from symgd.data.request import Reading, Wanted
from symgd.data.storage import store
from symgd.data.table import BadCell, Table, count_left_out, listed, shorten
from symgd.errors import InputError

DEFAULTS = Reading()

type Settled = Mapping[Key, Conventions]


class Rows(NamedTuple):
    """The outcome of reading a source once."""

    table: Table
    selection: Selection
    tally: Tally
    stored: Part | Parts
    groups: Groups | None = None

    def context(self, reading: Reading) -> Context:
        return self.tally.context(reading, self.table.usual)


def load(source: Any, wanted: Wanted, reading: Reading = DEFAULTS) -> Dataset:
    """Read and check the columns that the formula uses."""
    if reading.scheduler is not None or _is_dask(source):
        from symgd.data.cluster import distribute

        return _load(lambda plan: Rows(*distribute(source, wanted, reading, plan)), wanted, reading)
    with opened(source, wanted, reading) as table:
        return dataset_of(table, wanted, reading)


def opened(source: Any, wanted: Wanted, reading: Reading) -> AbstractContextManager[Table]:
    if isinstance(source, str | os.PathLike):
        from symgd.data.files import open_file

        return open_file(os.fsdecode(source), wanted, reading)
    if isinstance(source, list | tuple) and source and isinstance(source[0], str | os.PathLike):
        raise InputError("Several files can be read only with a scheduler. Join them, or give one.")
    origin = "the given columns" if isinstance(source, Mapping) else "the given table"
    return nullcontext(open_memory(source, origin, wanted, reading))


def dataset_of(table: Table, wanted: Wanted, reading: Reading) -> Dataset:
    return _load(partial(_read, table, wanted, reading), wanted, reading)


def as_numbers(name: str, values: Any, epoch: Epoch | None = None) -> np.ndarray:
    """New values of a column, in the shape given, and counted from its epoch."""
    array = as_array(values)
    flat, findings, context = array.ravel(), Findings(name), Context(DEFAULTS)
    convert = Converter(findings, context, origin=epoch if isinstance(epoch, int) else 0)

    def cell(row: int) -> Cell:
        return Cell(str(flat[row]), f"In the values of {name}")

    try:
        numbers = convert(flat, cell).reshape(array.shape)
        unclear = (
            findings.evidence.order(context).doubtful or findings.evidence.mark(context).doubtful
        )
    except BadCell as bad:
        unclear = cell(bad.row)
    if unclear:  # and predict has no options that could help
        raise InputError(
            f'{name} = "{shorten(unclear.text)}" is not a plain number '
            "or a date such as 2024-01-31."
        )
    findings.evidence.settle(context)
    if numbers.dtype.kind != "M":
        return numbers
    if not isinstance(epoch, np.datetime64):
        raise InputError(f"{name} was fitted as numbers, so it cannot be given as dates.")
    return np.asarray(in_days({name: numbers}, {name: epoch})[name])


def _is_dask(source: Any) -> bool:
    values = source.values() if isinstance(source, dict) else [source]
    return any(hasattr(type(value), "__dask_graph__") for value in values)


def _load(read: Callable[[Plan], Rows], wanted: Wanted, reading: Reading) -> Dataset:
    """Read the rows, and again if later cells show that earlier ones may have been misread."""
    rows = read(Plan())
    plan = Plan(complex=frozenset(rows.tally.complex))
    needs_text = rows.tally.may_hide_marks(rows.context(reading))
    if needs_text or plan.complex:
        del rows  # they may fill most of the memory
        rows = read(plan._replace(needs_text=needs_text))
    columns, context = rows.tally.columns, rows.context(reading)
    settled = {key: column.evidence.settle(context) for key, column in columns.items()}
    if any(column.used - set(settled[key]) for key, column in columns.items()):
        del rows
        rows = read(plan._replace(settled=settled))
    return _dataset(rows, settled, wanted, reading)


def _read(table: Table, wanted: Wanted, reading: Reading, plan: Plan) -> Rows:
    selection = select(table.origin, table.headers, wanted)
    cleaner = Cleaner(table, selection, wanted, reading, plan)
    grouped = selection.label is not None
    rows = store(map(cleaner, table.read(selection.positions, None)), in_memory=grouped)
    groups = None
    if grouped and isinstance(rows, dict) and cleaner.tally.rows:
        labels = list(cleaner.labels.codes)
        rows[LABEL], notes = respelled(labels, rows[LABEL])
        table = table._replace(notes=(*table.notes, *notes))
        rows, groups = _by_group(rows, labels)
        if table.textual:
            groups = groups._replace(labels=typed_labels(groups.labels))
    return Rows(table, selection, cleaner.tally, rows, groups)


def _by_group(arrays: Part, labels: list[Any]) -> tuple[Part, Groups]:
    codes = arrays.pop(LABEL)
    if (codes[1:] < codes[:-1]).any():
        # NumPy sorts small integers by radix.
        order = np.argsort(codes.astype(np.min_scalar_type(len(labels))), kind="stable")
        arrays, codes = take(order, arrays), codes[order]
    sizes = np.diff(np.searchsorted(codes, np.arange(len(labels) + 1.0)))
    present = np.flatnonzero(sizes)  # a group may have lost all its rows
    return arrays, Groups([labels[code] for code in present.tolist()], sizes[present])


def _dataset(read: Rows, settled: Settled, wanted: Wanted, reading: Reading) -> Dataset:
    table, selection, tally, rows, groups = read
    if not tally.rows:
        why = f": each has an empty or NA cell in {listed(tally.gaps)}" if tally.left_out else ""
        raise InputError(
            f"There are no rows{' to fit' * (not wanted.by_place)} in {table.origin}{why}."
        )
    met = {option for column in tally.columns.values() for option in column.met}
    if "dates" not in met:
        reading.refuse(table.origin, "dates")
    if "decimal" not in met and not table.textual:
        reading.refuse(table.origin, "decimal")
    epochs = _days(tally, table.origin) if tally.earliest else {}
    epochs |= {name: origin for name, origin in wanted.origins if name in selection.numbers}
    notes = [*table.notes, *selection.notes, *_notes(tally, settled, epochs)]
    notes += lookalikes(groups.labels) if groups else []
    columns = {
        name: table.headers[used[0]] if len(used) == 1 else _span(table.headers, used)
        for name, used in selection.numbers.items()
    }
    arrays, parts = (in_days(rows, epochs), None) if isinstance(rows, dict) else (None, rows)
    dataset = Dataset(
        table.origin,
        columns,
        table.headers,
        tally.widths,
        tally.rows,
        tuple(notes),
        epochs,
        groups,
        arrays,
        parts,
        tally.holes,
        frozenset(tally.complex),
    )
    for (name, _), column in tally.columns.items():
        if column.rounding and column.rounding.error:
            low, high = dataset.reduce(partial(_extent, name), _wider)
            if refusal := column.rounding.refusal(name, high - low):
                raise InputError(refusal)
    return dataset


def _notes(tally: Tally, settled: Settled, epochs: dict[str, Epoch]) -> Iterator[str]:
    for key, column in tally.columns.items():
        for remark in column.evidence.remarks(settled[key].mark):
            yield f"In the column {column.header}, {remark}."
        if column.is_duration:
            yield f"{key[0]} is counted in seconds."
    for note, files in tally.notes.items():
        yield f"{listed(files, 3)}: {note}" if files else note
    if tally.left_out:
        why = f"for a missing value in {listed(tally.gaps)}"
        yield count_left_out(tally.left_out, "row", why, tally.first_left_out)
    for name, epoch in epochs.items():
        since = f"from {epoch}" if isinstance(epoch, int) else f"in days since {_shown(epoch)}"
        yield f"{name} is counted {since}."


def _extent(name: str, part: Part) -> tuple[float, float]:
    return whole.extent(part[name].ravel())


def _wider(one: tuple[float, float], other: tuple[float, float]) -> tuple[float, float]:
    return min(one[0], other[0]), max(one[1], other[1])


def _days(tally: Tally, origin: str) -> dict[str, Epoch]:
    if mixed := tally.undated & tally.earliest.keys():
        raise InputError(f"{listed(mixed)} holds both dates and numbers in {origin}. Use one kind.")
    # All date columns share day 0, so that end - start is the time between them.
    return dict.fromkeys(tally.earliest, min(tally.earliest.values()))


def _shown(date: np.datetime64) -> str:
    return str(np.datetime_as_string(date, unit="auto")).replace("T", " ")


def _span(headers: tuple[str, ...], used: list[int]) -> str:
    names = [headers[position] for position in used]
    return ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
