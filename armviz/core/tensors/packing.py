"""Values of fewer than 8 bits, which files pack into bytes with the first in the low bits."""

import math
from typing import Any

import numpy as np

from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.tensor import frozen


def unpack_bits(raw: Array, bits: int, dtype: np.dtype[Any]) -> Array:
    """One value a byte. The last axis grows by as many as a byte held."""
    tops = [(raw << shift).view(dtype) >> (8 - bits) for shift in range(8 - bits, -1, -bits)]
    return frozen(np.stack(tops, -1).reshape(*raw.shape[:-1], raw.shape[-1] * len(tops)))


def from_bytes(raw: Array, dtype: DataType, shape: tuple[int, ...]) -> Array:
    """A tensor from its little-endian bytes: a view of them, unless they are packed."""
    if dtype.bits < 8:
        raw = unpack_bits(raw, dtype.bits, raw.dtype)[: math.prod(shape)]
    return raw.view(dtype.numpy.newbyteorder("<")).reshape(shape)


def to_bytes(array: Array, dtype: DataType) -> Array:
    """What `from_bytes` reads."""
    raw = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    return raw if dtype.bits >= 8 else pack_bits(raw, dtype.bits)


def pack_bits(raw: Array, bits: int) -> Array:
    """The low bits of each byte in a row, close together."""
    low = np.unpackbits(raw[:, None], axis=1, count=bits, bitorder="little")
    return np.packbits(low, bitorder="little")
