"""Broadcasting one value a channel at full speed."""

import numpy as np

from armviz.core.dtypes import Array

_WORTH_IT = 2**12
"""Below this many elements, repeating the vector costs more than it saves."""


def with_vector(operation: np.ufunc, x: Array, y: Array, in_place: bool = False) -> Array:
    """`operation(x, y)`. NumPy is slow on short rows, so a vector is repeated to span many."""
    spans = x.size >= _WORTH_IT and x.ndim > 2 and x.ndim >= y.ndim > 0
    if spans and x.shape[-1] == y.shape[-1] == y.size and x.flags.c_contiguous:
        row = y.reshape(1, -1).repeat(x.shape[-2], 0).ravel()
        rows = x.reshape(-1, len(row))
        return np.asarray(operation(rows, row, out=rows if in_place else None)).reshape(x.shape)
    return np.asarray(operation(x, y, out=x if in_place else None))
