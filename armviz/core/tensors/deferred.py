"""Weights that are read or unpacked only when their values are first needed."""

import math
from collections.abc import Callable
from threading import Lock
from typing import Any, TypeAlias

import numpy as np

from armviz.core.tensors.dtypes import Array

LARGEST_READ_AT_ONCE = 4096
"""In bytes. Lists of sizes, axes and the like are never deferred."""


class Deferred:
    """An array's shape and type. `np.asarray` gets its values, which are then kept."""

    __slots__ = ("_array", "_lock", "dtype", "read", "shape")

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], read: Callable[[], Array]):
        self.shape, self.dtype, self.read = shape, dtype, read
        self._array: Array | None = None
        self._lock = Lock()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def tolist(self) -> Any:
        return np.asarray(self).tolist()

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        with self._lock:
            if self._array is None:
                self._array = _usable(self.read())
        return np.array(self._array, dtype, copy=copy)


Held: TypeAlias = Array | Deferred


def from_stored(
    raw: Held, shape: tuple[int, ...], dtype: np.dtype[Any], unpack: Callable[[Array], Array]
) -> Held:
    """The array that `unpack` makes of a file's bytes: now if they are few, and otherwise later."""
    if isinstance(raw, Deferred):
        return Deferred(shape, dtype, lambda: unpack(raw.read()))
    if len(raw) > LARGEST_READ_AT_ONCE:
        return Deferred(shape, dtype, lambda: unpack(raw))
    return _usable(unpack(raw))


def _usable(array: Array) -> Array:
    """Files put weights anywhere, and NumPy is slow on unaligned arrays."""
    array = array if array.flags.aligned else array.copy()
    array.setflags(write=False)
    return array
