"""Mappings, frames and arrays as tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from symgd.data.columns import as_array
from symgd.data.dataset import slices
from symgd.data.labelled import labels_of
from symgd.data.request import Reading, Wanted
from symgd.data.table import Block, Table
from symgd.errors import InputError


def columns_of(
    source: Any, origin: str, wanted: Wanted, reading: Reading
) -> tuple[tuple[str, ...], Callable[[int], Any]]:
    """The headers, and a function that gives the column at a position. No other is touched."""
    reading.refuse(origin, "sheet", "encoding")
    if isinstance(source, Mapping):
        keys = list(source)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas or Dask
        reading.refuse(origin, "names")
        named = getattr(source.index, "names", ())  # a Dask index has none
        levels = [name for name in named if name and name not in source.columns]
        width = len(source.columns)
        return (
            tuple(map(str, [*source.columns, *levels])),
            lambda position: (
                source.iloc[:, position]
                if position < width
                else source.index.get_level_values(levels[position - width])
            ),
        )
    elif hasattr(source, "collect_schema"):  # Polars, lazy or not
        reading.refuse(origin, "names")
        names = source.collect_schema().names()
        return tuple(names), lambda p: source.lazy().select(_polars(p)).collect().to_series()
    elif hasattr(source, "column_names"):  # Arrow
        keys = source.column_names
    elif getattr(getattr(source, "dtype", None), "names", None):
        keys = source.dtype.names
    else:
        return _unnamed(source, origin, wanted, reading)
    reading.refuse(origin, "names")
    return tuple(map(str, keys)), lambda position: source[keys[position]]


def _polars(position: int) -> Any:
    import polars

    return polars.nth(position)


def _unnamed(
    source: Any, origin: str, wanted: Wanted, reading: Reading
) -> tuple[tuple[str, ...], Callable[[int], Any]]:
    array = source if hasattr(source, "chunks") else as_array(source)
    if array.ndim not in (1, 2):
        raise InputError(
            "The data must be a mapping of columns, a data frame, a 2-D array or a path, not "
            + (f"an array of shape {array.shape}." if array.ndim else f"{type(source).__name__}.")
        )
    array = array[:, None] if array.ndim == 1 else array
    width = array.shape[1]
    if reading.names is None:
        raise InputError(
            f"The {width} columns of {origin} have no names. Name them in order, as in --names x,y."
            + ' For one array, write data={"A": array}.' * wanted.by_place
        )
    names = tuple(map(str, reading.names))
    # One matrix may stand for all the columns that are left over.
    wide = [position for position, name in enumerate(names) if name in wanted.matrices]
    spare = width - len(names)
    if spare < 0 or (spare and len(wide) != 1):
        raise InputError(f"There are {width} columns in {origin}, but {len(names)} names.")

    def column(position: int) -> Any:
        if not spare or position < wide[0]:
            return array[:, position]
        if position == wide[0]:
            return array[:, position : position + spare + 1]
        return array[:, position + spare]

    return names, column


def block_of(columns: dict[int, Any], first_row: int = 1, suffix: str = "") -> Block:
    columns = {position: as_array(values) for position, values in columns.items()}

    def cell(position: int, row: int) -> tuple[str, Any]:
        content = columns[position][row]
        if isinstance(content, np.ndarray) and content.dtype.kind == "f":
            content = max(content.tolist(), key=abs)
        return f"row {first_row + row}{suffix}", content

    return Block(columns, cell)


def open_memory(source: Any, origin: str, wanted: Wanted, reading: Reading) -> Table:
    headers, column = columns_of(source, origin, wanted, reading)
    mapped = isinstance(source, np.memmap) and source.size
    cuts = slices(len(source), source[:1].nbytes // 4) if mapped else [slice(0, None)]

    def read(positions: Sequence[int], piece: int | None) -> Iterator[Block]:
        if piece is None:
            columns = {position: column(position) for position in positions}
            notes = _align(columns, headers) if isinstance(source, Mapping) else []
            yield block_of(columns)._replace(notes=notes)
        else:
            rows = cuts[piece]
            yield block_of({p: np.array(column(p)[rows]) for p in positions}, rows.start + 1)

    members = source if isinstance(source, Mapping) else None
    labels = (index, ()) if wanted.by_place and (index := labels_of(source)) else ()
    return Table(origin, headers, read, len(cuts), members=members, labels=labels)


def _align(columns: dict[int, Any], headers: Sequence[str]) -> list[str]:
    """Put pandas Series in one order, since their rows belong together by index, not by place."""
    indexes = {p: values.index for p, values in columns.items() if hasattr(values, "iloc")}
    first = next(iter(indexes), 0)
    notes = []
    for position, index in indexes.items():
        order = indexes[first]
        if index.equals(order) or len(index) != len(order):  # unequal lengths are refused later
            continue
        shared = index.isin(order) if index.nlevels == order.nlevels else np.zeros(1, bool)
        if not shared.any():
            continue
        one, other = headers[first], headers[position]
        if not (shared.all() and index.is_unique and len(indexes) == len(columns)):
            raise InputError(
                f"The Series {one} and {other} have different indexes, so it is unclear which rows "
                "belong together. Give one data frame to pair them by index, or .to_numpy() of "
                "each to pair them in order."
            )
        columns[position] = columns[position].reindex(order)
        notes.append(f"{other} is paired with {one} by index, as their orders differ.")
    return notes
