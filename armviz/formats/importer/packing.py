"""Integers of fewer than 8 bits."""

from typing import Any

import numpy as np

from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.tensor import frozen


def unpack_bits(raw: Array, bits: int, dtype: np.dtype[Any]) -> Array:
    """One value a byte, from several packed with the first in the low bits."""
    to_top = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    return frozen(((raw[:, None] << to_top).view(dtype) >> (8 - bits)).ravel())
