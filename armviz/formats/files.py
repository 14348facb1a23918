"""Reading and writing whole files, with errors that name the file and the cause."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO, TypeAlias

from armviz.core.errors import FormatError, UsageError
from armviz.formats import signatures

PathLike: TypeAlias = str | os.PathLike[str]
MODEL_TYPES = {
    **dict.fromkeys((".tflite", ".lite", ".tfl"), signatures.TFLITE),
    ".onnx": signatures.ONNX,
    ".armnn": signatures.ARMNN,
    ".armviz": signatures.ARMVIZ,
}
MODEL_SUFFIXES = tuple(MODEL_TYPES)


def as_path(path: PathLike) -> Path:
    return Path(_expanded(path))


def suffix_of(path: PathLike) -> str:
    return os.path.splitext(os.path.normpath(_expanded(path)))[1].lower()


def _expanded(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise UsageError(f"Expected the path of a file, not {path!r}.")
    return os.path.expanduser(path)  # Path's own raises on "~draft.png"


def read_file(path: PathLike) -> bytes:
    try:
        return as_path(path).read_bytes()
    except OSError as error:
        raise FormatError(f"Cannot read {path}: {error.strerror}.") from None


def check_replaceable(path: PathLike, suffix: str | None = None) -> None:
    """Refuse to write over a file of another format than `suffix`, by default the path's own."""
    if not os.path.exists(real := _real(path)):
        return
    target, suffix = Path(real), suffix or suffix_of(path)
    if not (target.is_file() and os.access(target, os.W_OK)):
        raise FormatError(f"Cannot write {path}: it is not a writable file.")
    with target.open("rb") as file:
        held = signatures.likely_type(file)
    if held and held.is_model:
        is_alike = held is MODEL_TYPES.get(suffix)
    else:  # Weights in a file of their own have no signature, so the name must tell.
        is_alike = target.suffix.lower() == suffix or not target.stat().st_size
    if not is_alike:
        what = held.name if held else "a file of another format"
        raise UsageError(f"Writing {path} would replace {what}. Choose another {suffix} name.")


@contextmanager
def replacing(path: PathLike, suffix: str | None = None) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is complete.

    An old file gives way only when the new one is on the disk, so not even a power cut loses both.
    """
    target = _real(path)  # A link stays a link.
    draft = os.path.join(os.path.dirname(target), f".armviz-{os.urandom(6).hex()}.tmp")
    try:
        if has_old := os.path.exists(target):
            check_replaceable(path, suffix)
        try:
            with open(draft, "xb") as file:
                if has_old:
                    shutil.copymode(target, draft)
                yield file
                if has_old:
                    sync(file)
            os.replace(draft, target)
        except BaseException:
            Path(draft).unlink(missing_ok=True)
            raise
    except OSError as error:
        raise FormatError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def new_file_beside(path: PathLike, ending: str) -> Iterator[tuple[str, BinaryIO]]:
    """A file named after `path`, and its name. It is removed again if the block fails.

    It replaces none, since another model, or the one that `path` still holds, may need that.
    """
    target = Path(_real(path))
    names = (f"{target.name}{f'.{n}' if n > 1 else ''}{ending}" for n in count(1))
    fresh = next(each for each in map(target.with_name, names) if not os.path.lexists(each))
    with fresh.open("xb") as file:
        try:
            yield fresh.name, file
        except BaseException:
            fresh.unlink()
            raise


def sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _real(path: PathLike) -> str:
    return os.path.realpath(_expanded(path))
