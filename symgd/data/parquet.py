"""Parquet files, and folders of them."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from pyarrow.parquet import ParquetFile

from symgd.data.arrow import to_numpy
from symgd.data.dataset import PART_BYTES
from symgd.data.labels import typed_labels
from symgd.data.memory import block_of
from symgd.data.names import match
from symgd.data.request import Wanted
from symgd.data.table import Block, Table, listed
from symgd.errors import InputError

SUFFIXES = ("", ".parquet", ".parq", ".pq")
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def open_parquet(
    path: str | Path, origin: str, constants: dict[str, Any] | None = None, suffix: str = ""
) -> Table:
    """`constants` are columns that the file's place in a folder gives it."""
    with ParquetFile(path) as parquet:
        schema, groups = parquet.schema_arrow, parquet.metadata
    starts = np.cumsum([0, *(groups.row_group(i).num_rows for i in range(groups.num_row_groups))])
    unstored = (constants or {}) | _ranges(schema.metadata, groups.num_rows)
    stored = schema.names
    headers = (*stored, *(name for name in unstored if name not in stored))

    def column(batch: Any, position: int, row: int) -> np.ndarray:
        if position < len(stored):
            return to_numpy(batch[headers[position]])
        if isinstance(values := unstored[headers[position]], range):
            return values[row] + values.step * np.arange(batch.num_rows)
        return np.full(batch.num_rows, values)

    def read(positions: Sequence[int], piece: int | None) -> Iterator[Block]:
        names = [headers[position] for position in positions if position < len(stored)]
        with ParquetFile(path, buffer_size=2**20, pre_buffer=False) as parquet:
            for group in range(groups.num_row_groups) if piece is None else [piece]:
                row, about = int(starts[group]), groups.row_group(group)
                chunks = map(about.column, range(about.num_columns))
                values = sum(
                    c.num_values for c in chunks if c.path_in_schema.split(".")[0] in names
                )
                values = max(values, about.num_rows * len(positions), 1)
                size = PART_BYTES * about.num_rows // (8 * values)
                for batch in parquet.iter_batches(max(size, 1), [group], names):
                    yield block_of({p: column(batch, p, row) for p in positions}, row + 1, suffix)
                    row += batch.num_rows

    return Table(origin, headers, read, groups.num_row_groups)


def _ranges(metadata: dict[bytes, bytes] | None, rows: int) -> dict[str, range]:
    """Of an index of evenly spaced whole numbers, pandas saves only the ends and the step."""
    indexes = json.loads((metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in indexes
        if isinstance(index, dict) and index["name"] is not None
    }
    return {name: values for name, values in ranges.items() if len(values) == rows}


def open_folder(folder: Path, origin: str, wanted: Wanted) -> Table:
    """All the files below a folder as one table. A folder named key=value adds that column."""
    files = sorted(
        (
            file
            for file in (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
            if file.suffix in SUFFIXES and not any(part[0] in "._" for part in file.parts)
        ),
        key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix()),
    )
    if not files:
        raise InputError(
            f"{origin} cannot be read: it is a folder with no Parquet files. Name a file."
        )
    partitions = _partitions(files)

    def table(index: int) -> Table:
        return open_parquet(folder / files[index], origin, partitions[index], f" of {files[index]}")

    headers = table(0).headers

    def read(positions: Sequence[int], piece: int | None) -> Iterator[Block]:
        for index in range(len(files)) if piece is None else [piece]:
            own = table(index)
            names = {headers[position] for position in positions}
            if (
                names - {*own.headers}
                or match(own.headers, wanted).keys() != match(headers, wanted).keys()
            ):
                raise InputError(
                    f"The files in {origin} differ: {files[0]} has the columns {listed(headers)}, "
                    f"but {files[index]} has {listed(own.headers)}."
                )
            places = {position: own.headers.index(headers[position]) for position in positions}
            for block in own.read(list(places.values()), None):
                assert isinstance(block, Block)
                yield _moved(block, places)

    return Table(origin, headers, read, len(files))


def _partitions(files: list[Path]) -> list[dict[str, Any]]:
    pairs = [[unquote(part).partition("=") for part in file.parent.parts] for file in files]
    texts = [{key: text for key, sign, text in each if sign} for each in pairs]
    values = {}
    for key in {key for each in texts for key in each}:
        labels = list({each[key] for each in texts if key in each} - {NO_PARTITION})
        values[key] = dict(zip(labels, typed_labels(labels), strict=True))
    return [{key: values[key].get(text) for key, text in each.items()} for each in texts]


def _moved(block: Block, places: dict[int, int]) -> Block:
    """A block of one file, with its columns where the first file has them."""
    columns = {position: block.columns[place] for position, place in places.items()}
    return Block(columns, lambda position, row: block.cell(places[position], row))
