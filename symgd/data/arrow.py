"""Large blocks of tidy text by Arrow's reader, and its columns as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from symgd.data import cells
from symgd.data.columns import as_array


def parse_csv(
    text: str, delimiter: str, width: int, mark: str, positions: Sequence[int], numeric: set[int]
) -> dict[int, np.ndarray] | None:
    """The columns at the positions, or None if any line is out of the ordinary."""
    from pyarrow import csv

    types = {str(p): pa.float64() if p in numeric else pa.string() for p in positions}
    first = text[: text.find("\n")]
    spare = first.count(delimiter) + 1 - width
    if spare > 0 and first.endswith(delimiter * spare):  # rows end in separators
        types |= {str(width + extra): pa.null() for extra in range(spare)}
        width += spare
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
    return {p: to_numpy(table[str(p)].combine_chunks()) for p in positions}


def to_numpy(array: Any) -> np.ndarray:
    # Arrow's own conversion imports pandas if it can, which takes longer than a million rows.
    if array.type == pa.string():
        return np.array(array.to_pylist(), object)
    if array.type != pa.float64() or not len(array):
        return as_array(array)
    valid, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, np.float64, rows.stop)[rows]
    if not array.null_count:
        return values
    is_valid = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[rows]
    return np.where(is_valid, values, np.nan)
