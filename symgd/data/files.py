"""A path to the reader for what it holds."""

import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np

from symgd.data.memory import open_memory
from symgd.data.request import Reading, Wanted
from symgd.data.table import Table, shorten
from symgd.data.text import HEAD_CHARACTERS, open_text
from symgd.errors import InputError, did_you_mean

ENCODINGS = ["utf-8", "cp1252", "latin-1"]
ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@contextmanager
def open_file(path: str, wanted: Wanted, reading: Reading) -> Iterator[Table]:
    """The table in a file. Whatever goes wrong in reading it, here or in the body, is bad input."""
    origin = "standard input" if path == "-" else path
    try:
        with ExitStack() as stack:
            if path == "-":
                if sys.stdin is None or sys.stdin.isatty():
                    raise InputError("Nothing is piped to standard input. Name a file instead.")
                stream = getattr(sys.stdin, "buffer", None) or io.BytesIO(sys.stdin.read().encode())
                path = _copy(stream, stack)
            elif not os.path.isfile(path := os.path.expanduser(path)):
                path = _copy(stack.enter_context(open(path, "rb")), stack)
            yield _open(path, origin, wanted, reading, stack)
    except InputError:
        raise
    except FileNotFoundError:
        folder, name = os.path.split(path)
        near = os.listdir(folder or ".") if os.access(folder or ".", os.R_OK) else []
        raise InputError(
            f"There is no file {shorten(origin, 200)}.{did_you_mean(name, near[:5000])}"
        ) from None
    except UnicodeError:
        raise InputError(
            f"{origin} is not text in {reading.encoding or 'one encoding throughout'}. "
            "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
        ) from None
    except Exception as error:  # each reader has its own errors for a damaged file
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(
            f"{shorten(origin, 200)} cannot be read: {shorten(reason, 200)}"
        ) from error


def _copy(stream: BinaryIO, stack: ExitStack) -> str:
    """A pipe can be read only once, and finding the table needs a look ahead."""
    path = os.path.join(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)), "pipe")
    with open(path, "wb") as file:
        shutil.copyfileobj(stream, file)
    return path


def _open(path: str, origin: str, wanted: Wanted, reading: Reading, stack: ExitStack) -> Table:
    # By content, since pipes have no suffix and instruments call their text files .xls.
    with open(path, "rb") as file:
        head = file.read(HEAD_CHARACTERS) + file.readline(HEAD_CHARACTERS)
    head = head.removesuffix(b"\n") if len(head) % 2 else head  # half a line end of UTF-16
    if head.startswith(b"\x93NUMPY"):
        return open_memory(np.load(path, "r", allow_pickle=False), origin, wanted, reading)
    if head.startswith(ZIP) and head[30 : 30 + head[26]].endswith(b".npy"):
        arrays = stack.enter_context(np.load(path, allow_pickle=False))
        return open_memory(arrays, origin, wanted, reading)
    if head.startswith((ZIP, OLD_EXCEL)):
        from symgd.data.workbook import open_workbook

        reading.refuse(origin, "encoding")
        return open_workbook(path, origin, wanted, reading)
    reading.refuse(origin, "sheet")
    if head.startswith(b"PAR1") and b"\0" in head:
        from symgd.data.arrow import open_parquet

        reading.refuse(origin, "names", "encoding")
        return open_parquet(path, origin)
    from bs4.dammit import UnicodeDammit

    # It goes by the byte-order mark and then by this order; statistical guessers misjudge numbers.
    head = head.ljust(8)  # it logs a complaint if a byte-order mark is all there is
    encoding = reading.encoding or UnicodeDammit(head, user_encodings=ENCODINGS).original_encoding
    return open_text(partial(open, path, encoding=encoding), origin, wanted, reading)
