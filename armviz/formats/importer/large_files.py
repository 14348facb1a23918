"""Files whose weights stay on the disk until they are needed.

A memory map would show a later change to the file as other values, and would crash the process if
the file were cut short. So each part is copied, and then the file is checked to be as it was.
"""

import os
import time
import weakref
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

import numpy as np

from armviz.core.errors import FileChangedError
from armviz.core.tensors.deferred import LARGEST_READ_AT_ONCE, Deferred, Held
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.tensor import frozen

LARGEST_COPIED = 32 * 2**20
"""In bytes. Smaller models are read whole, so nothing that happens to their files matters."""

_BYTE = np.dtype(np.uint8)
_CLOCK_TICK, _COARSE_TICK = 0.02, 2.0
"""Seconds within which two writes may get one time: on most file systems, and on FAT or HFS+."""


class _Stamp(NamedTuple):
    content: tuple[int, ...]
    touched: int
    """When the content or the entry last changed. Unlike the time of writing, it cannot be set."""
    entry: tuple[object, ...]

    @classmethod
    def of(cls, descriptor: int, path: Path) -> Self:
        now = os.fstat(descriptor)
        try:
            is_in_place = os.path.samestat(now, path.stat())
        except OSError:
            is_in_place = False
        entry = is_in_place, now.st_nlink, now.st_mode, now.st_uid, now.st_gid
        return cls((now.st_ino, now.st_size, now.st_mtime_ns), now.st_ctime_ns, entry)

    def matches(self, old: Self) -> bool:
        """Moving, replacing or deleting a file touches it too, but leaves its content."""
        is_accounted_for = self.touched == old.touched or self.entry != old.entry
        return self.content == old.content and is_accounted_for


class LargeFile:
    """An open file's bytes as they are now, to be sliced like an array."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._path, self._size = path.absolute(), os.fstat(file.fileno()).st_size
        self._stamp = _Stamp.of(file.fileno(), self._path)
        _wait_for_next_tick(self._stamp.touched)
        self._whole: bytes | None = None
        self._descriptor: int | None = None
        # Held open, it outlives its name. But a model may have thousands of small files, and
        # Windows lets nobody replace an open one.
        if self._size > LARGEST_COPIED and os.name == "posix":
            self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)

    def __len__(self) -> int:
        return self._size

    def __bytes__(self) -> bytes:
        if self._whole is None:
            self._whole = self.read(0, self._size).tobytes()
        return self._whole

    def __getitem__(self, span: slice) -> Held:
        start, stop, _ = span.indices(self._size)
        if (size := max(stop - start, 0)) <= LARGEST_READ_AT_ONCE:
            return self.read(start, size)
        return Deferred((size,), _BYTE, partial(self.read, start, size))

    def read(self, start: int, size: int) -> Array:
        self.read_into((part := np.empty(size, _BYTE)).data, start)
        return frozen(part)

    def read_into(self, part: memoryview, start: int) -> None:
        try:
            if self._descriptor is not None:
                # The descriptor's position is not used, as forked processes would share it.
                while part and (count := os.preadv(self._descriptor, [part[: 2**30]], start)):
                    part, start = part[count:], start + count
                stamp = _Stamp.of(self._descriptor, self._path)
            else:
                with self._path.open("rb") as file:
                    file.seek(start)
                    part = part[file.readinto(part) :]
                    stamp = _Stamp.of(file.fileno(), self._path)
        except OSError as error:
            raise self._lost(f"can no longer be read ({error.strerror})") from None
        if part or not stamp.matches(self._stamp):
            raise self._lost("has changed since it was opened")

    def _lost(self, state: str) -> FileChangedError:
        text = f"{self._path} {state}, and some of its weights had not been read"
        return FileChangedError(f"{text}. Load the model again.")


def _wait_for_next_tick(touched: int) -> None:
    """So that the next write to a file that was just written gets another time."""
    tick = _CLOCK_TICK if touched % 10**9 else _COARSE_TICK
    if 0 <= (age := time.time() - touched / 1e9) < tick:
        time.sleep(tick - age)
