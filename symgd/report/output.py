"""Output files: refused before the work, and written whole or not at all."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..errors import InputError
from ..results.reportable import Reportable
from .formats import FORMATS, Style, render
from .plots import picture_bytes

PICTURES = (".png", ".svg", ".pdf", ".gif")
PathLike = str | os.PathLike[str]


def save(
    result: Reportable,
    path: PathLike,
    trace: bool,
    explain: bool,
    ascii: bool,
    view: dict[str, Any],
) -> None:
    check_output(path, result.kind, result.options.inputs)
    if (format := format_of(path)) is None:
        content = picture_bytes(result, Path(path).suffix.lower(), **view)
    elif view:
        raise InputError(f"{', '.join(view)} does not apply to the format {format}. Drop it.")
    else:
        text = render(result, format, Style(trace, explain, ascii, standalone=True))
        content = f"{text}\n".encode(errors="backslashreplace")
    write_whole(path, content)


def format_of(path: PathLike) -> str | None:
    """The format that the file's suffix names, or None for a picture."""
    suffix = Path(path).suffix.lower()
    return next((name for name, format in FORMATS.items() if format.suffix == suffix), None)


def check_output(
    path: PathLike, kind: str, inputs: Iterable[PathLike] = (), picture: bool | None = None
) -> None:
    """Refuse a path that a result of this kind cannot be saved to.

    `picture` demands the suffix of a picture if it is True, and forbids one if it is False.
    """
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"The output is {path!r:.60}. Give the path of a file.")
    target = Path(os.path.realpath(path))
    documents = [format.suffix for format in FORMATS.values() if kind in format.kinds]
    suffixes = [*(() if picture else documents), *(() if picture is False else PICTURES)]
    try:
        if os.fspath(path).endswith(os.sep) or target.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file in it.")
        exists = _exists(target)
        if exists and any(os.path.exists(given) and target.samefile(given) for given in inputs):
            raise InputError(f"{path} is the input, which is never overwritten. Give another name.")
        if Path(path).suffix.lower() not in suffixes:
            raise InputError(f"Cannot write {path}. End its name in one of {' '.join(suffixes)}")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist. Create it first.")
        if exists and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not an ordinary file. Give another name.")
    except OSError as error:
        raise _unwritable(path, error.strerror) from None
    if not os.access(target.parent, os.W_OK | os.X_OK) or (
        exists and not os.access(target, os.W_OK)
    ):
        raise _unwritable(path, "Permission denied")


def _exists(path: Path) -> bool:
    """Unlike Path.exists, this lets other errors through, such as a name that is too long."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def write_whole(path: PathLike, content: bytes) -> None:
    """Write beside the file and then rename, so that a failure leaves what was there."""
    target = Path(os.path.realpath(path))  # a link stays a link
    draft = target.with_name(f".symgd-{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise _unwritable(path, error.strerror) from None
    finally:
        if draft.exists():
            draft.unlink()


def _unwritable(path: PathLike, reason: str | None) -> InputError:
    return InputError(f"Cannot write {path}: {str(reason).lower()}. Choose another place.")
