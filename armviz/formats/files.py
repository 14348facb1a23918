"""Reading and writing whole files, with errors that name the file and the cause."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from armviz.core.errors import FormatError, UsageError

PathLike: TypeAlias = str | os.PathLike[str]
MODEL_SUFFIXES = (".tflite", ".onnx", ".armnn", ".armviz")


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise UsageError(f"Expected the path of a file, not {path!r}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises on "~draft.png"


def read_file(path: PathLike) -> bytes:
    try:
        return as_path(path).read_bytes()
    except OSError as error:
        raise FormatError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is complete."""
    target = Path(os.path.realpath(as_path(path)))  # A link stays a link.
    draft = target.parent / f".armviz-{os.urandom(6).hex()}.tmp"
    try:
        exists = target.exists()
        if exists and not (target.is_file() and os.access(target, os.W_OK)):
            raise FormatError(f"Cannot write {path}: it is not a writable file.")
        file = draft.open("xb")
        try:
            with file:
                if exists:
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FormatError(f"Cannot write {path}: {error.strerror or error}.") from None
