"""Compressed files."""

import os
from importlib import import_module
from typing import IO
from zipfile import ZipFile

from symgd.data.table import listed
from symgd.errors import InputError

ZIP = b"PK\x03\x04"
MODULES = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\xfd7zXZ\0": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd",
}
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
MOST_BYTES = 64 * 2**20  # a file may unpack to this,
MOST_TIMES = 200  # or to so many times its size


def open_packed(path: str, head: bytes, origin: str) -> IO[bytes] | None:
    """What a compressed file holds. None for any other, and for a workbook or an npz file."""
    for start, module in MODULES.items():
        if head.startswith(start):
            return import_module(module).open(path)
    if not head.startswith(ZIP) or is_npz(head):
        return None
    with ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), path, origin)
        if WORKBOOK_PARTS.intersection(archive.namelist()):
            return None
        # macOS adds hidden files of its own.
        names = [name for name in archive.namelist() if name.rpartition("/")[2][:1] not in "."]
        if len(names) != 1:
            raise InputError(
                f"{origin} holds {len(names)} files: {listed(names)}. Unpack it, and name one."
            )
        return archive.open(names[0])


def is_npz(head: bytes) -> bool:
    name_length = int.from_bytes(head[26:28], "little")
    return head.startswith(ZIP) and head[30 : 30 + name_length].endswith(b".npy")


def check_size(unpacked: int, path: str, origin: str) -> None:
    if unpacked > max(MOST_BYTES, MOST_TIMES * os.path.getsize(path)):
        raise InputError(
            f"{origin} unpacks to over {MOST_TIMES} times its size, which few tables do. "
            "If you trust it, unpack it first, or save it as text."
        )
