"""Broadcasting one value a channel at full speed.

NumPy is several times slower on short rows, so the vector is repeated to span many pixels.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from armviz.core.tensors.dtypes import Array

_LONG_ROW = 2**12
_WORTH_IT = 2**14
"""Below this many elements, repeating a vector for one use costs more than it saves."""


def with_vector(operation: Callable[[Array, Array], Array], x: Array, y: Array) -> Array:
    """`operation(x, y)`, for an elementwise operation."""
    if x.size >= _WORTH_IT and x.ndim >= y.ndim and 1 < y.size < x.size and y.size in y.shape:
        axis = y.shape.index(y.size) - y.ndim
        pixels = x if axis == -1 else np.moveaxis(x, axis, -1)
        if pixels.flags.c_contiguous and pixels.shape[-1] == y.size:
            row = as_row(y, x.size)
            result = operation(pixels.reshape(-1, len(row)), row).reshape(pixels.shape)
            return result if axis == -1 else np.moveaxis(result, -1, axis)
    return np.asarray(operation(x, y))


def as_row(vector: Array, size: int) -> Array:
    """The vector, repeated into a long row whose length divides `size`."""
    return vector.reshape(1, -1).repeat(_repeats(vector.size, size // vector.size), 0).ravel()


@lru_cache(maxsize=1024)
def _repeats(channels: int, pixels: int) -> int:
    enough = -(-_LONG_ROW // channels)
    tried = (*range(enough, 4 * enough), *range(enough - 1, 0, -1))
    return next((count for count in tried if pixels % count == 0), 1)


def along(values: Array, axis: int, x: Array) -> Array:
    """One value, or one for each position on an axis of `x`, shaped to broadcast against it."""
    if values.size == 1:
        return values.reshape(())
    return values.reshape(values.size, *[1] * (x.ndim - 1 - axis % x.ndim))


def per_entry(blocks: Array, block_size: int, axis: int, length: int) -> Array:
    """A value for each entry of an axis, from one for each block."""
    return blocks.take(np.arange(length) // block_size, axis)
