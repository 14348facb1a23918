"""Broadcasting one value a channel at full speed."""

import numpy as np

from armviz.core.dtypes import Array

_WORTH_IT = 2**12
"""Below this many elements, repeating the vector costs more than it saves."""


def with_vector(operation: np.ufunc, x: Array, y: Array, in_place: bool = False) -> Array:
    """`operation(x, y)`. NumPy is slow on short rows, so a vector is repeated to span many."""
    if x.size >= _WORTH_IT and x.ndim >= max(y.ndim, 3) and 1 < y.size in y.shape:
        axis = y.shape.index(y.size) - y.ndim
        pixels = x if axis == -1 else np.moveaxis(x, axis, -1)
        if pixels.flags.c_contiguous and pixels.shape[-1] == y.size:
            row = y.reshape(1, -1).repeat(pixels.shape[-2], 0).ravel()
            rows = pixels.reshape(-1, len(row))
            result: Array = operation(rows, row, out=rows if in_place else None)
            result = result.reshape(pixels.shape)
            return result if axis == -1 else np.moveaxis(result, -1, axis)
    return np.asarray(operation(x, y, out=x if in_place else None))
