"""Where clean rows are kept in this process: in memory, in place, or in a temporary file."""

import threading
import weakref
from collections.abc import Iterable
from itertools import chain

import numpy as np

from symgd.data.dataset import LocalParts, Part, join, slices, take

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
    held: list[Part] = []
    size = 0
    for part in parts:
        held.append(dict(part))
        size += _bytes(part)
        if size > STREAM_BYTES and not in_memory:
            return _on_disk(chain((held.pop(0) for _ in range(len(held))), parts))
    return join(held) if held else {}


def _bytes(part: Part) -> int:
    return sum(values.nbytes for values in part.values())


def _rows(part: Part) -> int:
    return len(next(iter(part.values())))


def _in_place(part: Part, keep: np.ndarray) -> LocalParts:
    """Leave rows out part by part, each time that they are read."""
    cuts = [rows for rows in slices(len(keep), _bytes(part) // len(keep)) if keep[rows].any()]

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
