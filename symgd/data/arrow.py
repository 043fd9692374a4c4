"""What Arrow reads for us: Parquet, and large blocks of tidy text."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from symgd.data import cells
from symgd.data.dataset import PART_BYTES
from symgd.data.memory import block_of
from symgd.data.table import Block, Table


def parse_csv(
    text: str, delimiter: str, width: int, positions: Sequence[int], numeric: set[int], mark: str
) -> dict[int, np.ndarray] | None:
    """The columns at the positions, or None if any line is out of the ordinary."""
    from pyarrow import csv

    types = {str(p): pa.float64() if p in numeric else pa.string() for p in positions}
    first = text[: text.find("\n")]
    if first.endswith(delimiter) and first.count(delimiter) == width:  # rows end in a separator
        types[str(width)] = pa.null()
        width += 1
    try:
        table = csv.read_csv(
            pa.py_buffer(text.encode()),
            csv.ReadOptions(column_names=list(map(str, range(width)))),
            csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=cells.ABSENT,
                decimal_point=mark,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return {p: _to_numpy(table[str(p)].combine_chunks()) for p in positions}


def open_parquet(file: Any, origin: str) -> Table:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(file) as parquet:
        headers, groups = tuple(parquet.schema_arrow.names), parquet.metadata
    starts = np.cumsum([1, *(groups.row_group(i).num_rows for i in range(groups.num_row_groups))])

    def read(positions: Sequence[int], piece: int | None) -> Iterator[Block]:
        names = [headers[position] for position in positions]
        with ParquetFile(file, buffer_size=2**20, pre_buffer=False) as parquet:
            for group in range(groups.num_row_groups) if piece is None else [piece]:
                row, about = int(starts[group]), groups.row_group(group)
                chunks = map(about.column, range(about.num_columns))
                values = sum(
                    c.num_values for c in chunks if c.path_in_schema.split(".")[0] in names
                )
                size = (
                    PART_BYTES * about.num_rows // (8 * max(values, about.num_rows * len(names), 1))
                )
                for batch in parquet.iter_batches(max(size, 1), [group], names):
                    yield block_of({p: _to_numpy(batch[headers[p]]) for p in positions}, row)
                    row += batch.num_rows

    return Table(origin, headers, read, groups.num_row_groups)


def _to_numpy(array: Any) -> np.ndarray:
    # Arrow's own conversion imports pandas if it can, which takes longer than a million rows.
    if array.type == pa.string():
        return np.array(array.to_pylist(), object)
    if array.type != pa.float64() or not len(array):
        return array.to_numpy(zero_copy_only=False)
    valid, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, np.float64, rows.stop)[rows].copy()
    if array.null_count:
        values[np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows] == 0] = np.nan
    return values
