"""A path to the reader for what it holds."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np

from symgd.data.archives import ZIP, check_size, is_npz, open_packed
from symgd.data.memory import open_memory
from symgd.data.request import Reading, Wanted
from symgd.data.table import Table, shorten
from symgd.data.text import open_text
from symgd.errors import InputError, did_you_mean

ENCODINGS = ["utf-8", "cp1252", "latin-1"]
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
JSON = re.compile(r'\ufeff?\s*(?:\[\s*[\[{\]]|\{\s*["}])')
HEAD_BYTES = 4096  # these tell the format
CHUNK_BYTES = 2**16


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
            elif not os.path.isfile(path := os.path.expanduser(path)) and not os.path.isdir(path):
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


def _copy(
    stream: IO[bytes], stack: ExitStack, check: Callable[[int], None] = lambda size: None
) -> str:
    """A stream can be read only once, and finding the table needs a look ahead."""
    path = os.path.join(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)), "copy")
    with open(path, "wb") as file:
        for chunk in iter(partial(stream.read, CHUNK_BYTES), b""):
            file.write(chunk)
            check(file.tell())
    return path


def _head(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(HEAD_BYTES)


def _open(path: str, origin: str, wanted: Wanted, reading: Reading, stack: ExitStack) -> Table:
    if os.path.isdir(path):
        from symgd.data.parquet import open_folder

        reading.refuse(origin, "names", "sheet", "encoding")
        return open_folder(Path(path), origin, wanted)
    # By content, since pipes have no suffix and instruments call their text files .xls.
    if packed := open_packed(path, _head(path), origin):
        with packed:
            path = _copy(packed, stack, partial(check_size, path=path, origin=origin))
    head = _head(path)
    if head.startswith(b"\x93NUMPY"):
        array = np.load(path, "r", allow_pickle=False)
        return open_memory(
            {wanted.whole: array} if wanted.whole else array, origin, wanted, reading
        )
    if is_npz(head):
        arrays = stack.enter_context(np.load(path, allow_pickle=False))
        return open_memory(arrays, origin, wanted, reading)
    if head.startswith((ZIP, OLD_EXCEL)):
        from symgd.data.workbook import open_workbook

        reading.refuse(origin, "encoding")
        return open_workbook(path, origin, wanted, reading)
    reading.refuse(origin, "sheet")
    if head.startswith(b"PAR1") and b"\0" in head:
        from symgd.data.parquet import open_parquet

        reading.refuse(origin, "names", "encoding")
        return open_parquet(path, origin)
    encoding = reading.encoding or _encoding(path)
    opener = partial(open, path, encoding=encoding)
    if JSON.match(head.decode(encoding, "replace")):
        from symgd.data.documents import open_document, parse

        with opener() as file:
            document = parse(file.read().removeprefix("\ufeff"), origin)
        if document is not None:
            return open_document(document, origin, wanted, reading)
    return open_text(opener, origin, wanted, reading)


def _encoding(path: str) -> str:
    """One for the whole file, whose only µ may be on its last line."""
    encoding = ENCODINGS[0]
    with open(path, "rb") as file:
        while encoding in ENCODINGS and (chunk := file.read(CHUNK_BYTES) + file.readline(2**22)):
            if not chunk.isascii():
                from bs4.dammit import UnicodeDammit

                # It goes by the byte-order mark and then by this order; statistical guessers
                # misjudge numbers. It logs a complaint if that mark is all there is.
                chunk = chunk.ljust(max(8, len(chunk) + len(chunk) % 2))
                left = ENCODINGS[ENCODINGS.index(encoding) :]
                encoding = UnicodeDammit(chunk, user_encodings=left).original_encoding or encoding
    return encoding
