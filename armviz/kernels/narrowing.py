"""Rounding to the types of 8 bits and fewer."""

from enum import auto

import numpy as np

from armviz.core.choice import Choice
from armviz.core.tensors.dtypes import Array, DataType, largest_float
from armviz.core.tensors.quantization import round_away


class RoundMode(Choice):
    Up = auto()
    Down = auto()
    Nearest = auto()


_LAST_TO_ROUND_DOWN = {
    RoundMode.Up: 0.5,
    RoundMode.Down: 1.0,
    RoundMode.Nearest: np.nextafter(0.75, 0),
}
"""Of the significands from 0.5 to 1."""


def to_narrow_float(x: Array, dtype: DataType, saturate: bool) -> Array:
    """Without `saturate`, what is too large becomes infinity or NaN, if the type has either."""
    largest = largest_float(dtype)
    return np.asarray(x.clip(-largest, largest) if saturate else x).astype(dtype.numpy)


def to_power_of_two(x: Array, mode: RoundMode, saturate: bool) -> Array:
    """Float8E8M0, which is an exponent with no sign and no zero."""
    largest = largest_float(DataType.Float8E8M0)
    held = x.astype(np.float64).clip(1 / largest, largest)
    significand, exponent = np.frexp(held)
    biased = exponent + 126 + (significand > _LAST_TO_ROUND_DOWN[mode])
    is_nan = np.isnan(x) if saturate else held != x
    return np.where(is_nan, 255, biased).astype(np.uint8).view(DataType.Float8E8M0.numpy)


def to_narrow_integer(x: Array, dtype: DataType) -> Array:
    """An integer keeps its low bits. A float is rounded, as ONNX Runtime does.

    ONNX leaves a float that is out of range undefined. Its own cases take ml_dtypes' answer.
    """
    return (round_away(x) if x.dtype.kind == "f" else x.astype(np.uint8)).astype(dtype.numpy)


def rounded_in_blocks(x: Array, block_size: int) -> Array:
    """The real values that are left in int8, if each block of a row has a symmetric scale."""
    if not x.size:
        return x
    starts = np.arange(0, x.shape[-1], block_size)
    largest = np.maximum.reduceat(np.abs(x), starts, -1)[..., np.arange(x.shape[-1]) // block_size]
    return np.asarray(np.rint(x * np.where(largest, 127 / largest, 0)) * (largest / 127))
