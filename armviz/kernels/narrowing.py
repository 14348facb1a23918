"""Rounding to the types of 8 bits and fewer."""

from enum import auto

import numpy as np

from armviz.core.choice import Choice
from armviz.core.tensors.dtypes import Array, DataType, largest_float
from armviz.core.tensors.quantization import dequantized, round_away, saturate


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


def to_narrow_float(x: Array, dtype: DataType, saturates: bool) -> Array:
    """Unless it saturates, what is too large becomes infinity or NaN, if the type has either."""
    largest = largest_float(dtype)
    return np.asarray(x.clip(-largest, largest) if saturates else x).astype(dtype.numpy)


def to_power_of_two(x: Array, mode: RoundMode, saturates: bool) -> Array:
    """Float8E8M0, which is an exponent with no sign and no zero."""
    largest = largest_float(DataType.Float8E8M0)
    held = x.astype(np.float64).clip(1 / largest, largest)
    significand, exponent = np.frexp(held)
    biased = exponent + 126 + (significand > _LAST_TO_ROUND_DOWN[mode])
    is_nan = np.isnan(x) if saturates else held != x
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


def quantize_to_even(x: Array, scale: Array, zero_point: Array, dtype: DataType) -> Array:
    """ONNX's formula. Unlike Arm NN and TFLite, it takes ties to the even step."""
    steps = np.asarray(x / scale)
    np.rint(steps, steps)
    return saturate(steps + zero_point, dtype)


def byte_encoding(x: Array) -> tuple[Array, Array, Array, Array]:
    """The least and greatest values, zero included, and the scale and zero point that span them."""
    low, high = x.min(initial=0), x.max(initial=0)
    scale = np.asarray((high - low) / 255 if high > low else 1, np.float32)
    return low, high, scale, saturate(np.rint(-low / scale), DataType.Unsigned8)


def rounded_to_bytes(x: Array) -> Array:
    """The real values that are left after a DynamicQuantizeLinear."""
    _, _, scale, zero_point = byte_encoding(x)
    stored = quantize_to_even(x, scale, zero_point, DataType.Unsigned8)
    return dequantized(stored, scale, zero_point)
