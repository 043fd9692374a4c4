"""Where clean rows are kept in this process: in memory, in place, or in a temporary file."""

import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from math import inf

import numpy as np

from symgd.data.dataset import LocalParts, Part, slices, take

STREAM_BYTES = 256 * 2**20  # a file whose used columns hold more than this is streamed
COPY_BYTES = 64 * 2**20  # arrays larger than this are not copied to leave rows out


def store(blocks: Iterable[tuple[Part, np.ndarray | None]], in_memory: bool) -> Part | LocalParts:
    """Keep the rows of the blocks that their masks choose."""
    blocks = iter(blocks)
    head = [block for block in (next(blocks, None), next(blocks, None)) if block]
    if len(head) == 1:
        part, keep = head[0]
        if keep is None or in_memory or _bytes(part) <= COPY_BYTES:
            return take(keep, part)
        return _in_place(part, keep)
    parts = filter(_rows, (take(keep, part) for part, keep in chain(head, blocks)))
    held = _gather(parts, inf if in_memory else STREAM_BYTES)
    following = next(parts, None)
    if following is None:
        return held
    return _on_disk(chain((take(rows, held) for rows in _cuts(held)), [following], parts))


def _gather(parts: Iterator[Part], most_bytes: float) -> Part:
    """Join parts until they pass the limit. A bytearray grows in place, so none is held twice."""
    buffers: dict[str, bytearray] = defaultdict(bytearray)
    row_types: dict[str, np.dtype] = {}
    for part in parts:
        for name, values in part.items():
            kind = values.dtype if values.dtype.kind == "M" else np.float64
            row_types.setdefault(name, np.dtype((kind, values.shape[1:])))
            buffers[name] += np.ascontiguousarray(values, kind).reshape(-1).view(np.uint8).data
        if sum(map(len, buffers.values())) > most_bytes:
            break
    return {name: np.frombuffer(buffers[name], row) for name, row in row_types.items()}


def _cuts(part: Part) -> list[slice]:
    return slices(_rows(part), _bytes(part) // _rows(part))


def _bytes(part: Part) -> int:
    return sum(values.nbytes for values in part.values())


def _rows(part: Part) -> int:
    return len(next(iter(part.values())))


def _in_place(part: Part, keep: np.ndarray) -> LocalParts:
    """Leave rows out part by part, each time that they are read."""
    cuts = [rows for rows in _cuts(part) if keep[rows].any()]

    def fetch(index: int) -> Part:
        rows = cuts[index]
        return take(None if keep[rows].all() else keep[rows], take(rows, part))

    return LocalParts([int(np.count_nonzero(keep[rows])) for rows in cuts], fetch)


def _on_disk(parts: Iterable[Part]) -> LocalParts:
    """Write the parts out in binary, so that no later pass has to parse them again."""
    from tempfile import TemporaryFile

    file = TemporaryFile()  # noqa: SIM115 (it lives as long as the parts do)
    lock = threading.Lock()
    places, sizes = [], []
    for part in parts:
        places.append((file.tell(), list(part)))
        sizes.append(_rows(part))
        for values in part.values():
            np.save(file, values, allow_pickle=False)

    def fetch(index: int) -> Part:
        offset, names = places[index]
        with lock:
            file.seek(offset)
            return {name: np.load(file, allow_pickle=False) for name in names}

    stored = LocalParts(sizes, fetch)
    weakref.finalize(stored, file.close)
    return stored
