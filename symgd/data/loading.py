"""From any source to a dataset."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from symgd.data.cleaning import LABEL, Cleaner, Tally
from symgd.data.columns import BadCell, Converter, as_array, typed_labels
from symgd.data.dataset import Dataset, Groups, Part, Parts, in_days, take
from symgd.data.memory import open_memory
from symgd.data.names import Selection, select
from symgd.data.request import Reading, Wanted
from symgd.data.storage import store
from symgd.data.table import Table, listed, shorten
from symgd.errors import InputError

DEFAULTS = Reading()


def load(source: Any, wanted: Wanted, reading: Reading = DEFAULTS) -> Dataset:
    """Read and check the columns that the formula uses."""
    if reading.scheduler is not None or _is_dask(source):
        from symgd.data.cluster import distribute

        return _dataset(*distribute(source, wanted, reading), None, reading)
    if isinstance(source, str | os.PathLike):
        from symgd.data.files import open_file

        with open_file(os.fsdecode(source), wanted, reading) as table:
            return _read(table, wanted, reading)
    if isinstance(source, list | tuple) and source and isinstance(source[0], str | os.PathLike):
        raise InputError("Several files can be read only with a scheduler. Join them, or give one.")
    origin = "the given columns" if isinstance(source, Mapping) else "the given table"
    return _read(open_memory(source, origin, wanted, reading), wanted, reading)


def as_numbers(name: str, values: Any, epoch: np.datetime64 | None = None) -> np.ndarray:
    """New values of a column, in the shape given. Dates become days since the epoch."""
    array = as_array(values)
    try:
        numbers = Converter(DEFAULTS)(array.ravel()).reshape(array.shape)
    except BadCell as bad:
        raise InputError(
            f'{name} = "{shorten(array.ravel()[bad.row])}" is not a plain number '
            "or a date such as 2024-01-31."
        ) from None
    if numbers.dtype.kind != "M":
        return numbers
    if epoch is None:
        raise InputError(f"{name} was fitted as numbers, so it cannot be given as dates.")
    return np.asarray(in_days({name: numbers}, {name: epoch})[name])


def _is_dask(source: Any) -> bool:
    values = source.values() if isinstance(source, dict) else [source]
    return any(hasattr(type(value), "__dask_graph__") for value in values)


def _read(table: Table, wanted: Wanted, reading: Reading) -> Dataset:
    selection = select(table.origin, table.headers, wanted)
    cleaner = Cleaner(table, selection, wanted, reading)
    grouped = selection.label is not None
    rows = store(map(cleaner, table.read(selection.positions, None)), in_memory=grouped)
    groups = None
    if grouped and isinstance(rows, dict) and cleaner.tally.rows:
        rows, groups = _by_group(rows, list(cleaner.labels.codes))
        if table.textual:
            groups = groups._replace(labels=typed_labels(groups.labels))
    return _dataset(table, selection, cleaner.tally, rows, groups, reading)


def _by_group(arrays: Part, labels: list[Any]) -> tuple[Part, Groups]:
    codes = arrays.pop(LABEL)
    if (codes[1:] < codes[:-1]).any():
        # NumPy sorts small integers by radix.
        order = np.argsort(codes.astype(np.min_scalar_type(len(labels))), kind="stable")
        arrays, codes = take(order, arrays), codes[order]
    sizes = np.diff(np.searchsorted(codes, np.arange(len(labels) + 1.0)))
    present = np.flatnonzero(sizes)  # a group may have lost all its rows
    return arrays, Groups([labels[code] for code in present.tolist()], sizes[present])


def _dataset(
    table: Table,
    selection: Selection,
    tally: Tally,
    rows: Part | Parts,
    groups: Groups | None,
    reading: Reading,
) -> Dataset:
    if not tally.rows:
        why = f": each has an empty or NA cell in {listed(tally.gaps)}" if tally.left_out else ""
        raise InputError(f"There are no rows to fit in {table.origin}{why}.")
    if "dates" not in tally.met:
        reading.refuse(table.origin, "dates")
    if "decimal" not in tally.met and not table.textual:
        reading.refuse(table.origin, "decimal")
    notes = [*table.notes, *selection.notes, *tally.notes]
    if tally.left_out:
        count = "1 row is" if tally.left_out == 1 else f"{tally.left_out} rows are"
        place = f"{'' if tally.left_out == 1 else 'the first is '}{tally.first_left_out}"
        notes.append(f"{count} left out for a missing value in {listed(tally.gaps)} ({place}).")
    epochs = _epochs(tally, table.origin) if tally.earliest else {}
    notes += [f"{name} is counted in days since {_shown(day)}." for name, day in epochs.items()]
    columns = {
        name: table.headers[used[0]] if len(used) == 1 else _span(table.headers, used)
        for name, used in selection.numbers.items()
    }
    arrays, parts = (in_days(rows, epochs), None) if isinstance(rows, dict) else (None, rows)
    return Dataset(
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
    )


def _epochs(tally: Tally, origin: str) -> dict[str, np.datetime64]:
    if mixed := tally.undated & tally.earliest.keys():
        raise InputError(f"{listed(mixed)} holds both dates and numbers in {origin}. Use one kind.")
    # All date columns share day 0, so that end - start is the time between them.
    return dict.fromkeys(tally.earliest, min(tally.earliest.values()))


def _shown(date: np.datetime64) -> str:
    return str(np.datetime_as_string(date, unit="auto")).replace("T", " ")


def _span(headers: tuple[str, ...], used: list[int]) -> str:
    names = [headers[position] for position in used]
    return ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
