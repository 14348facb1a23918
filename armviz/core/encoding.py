"""Between stored values and real ones, with Arm NN's float32 arithmetic and rounding."""

import numpy as np
from numpy.typing import ArrayLike

from armviz.core.dtypes import FLOATS, Array, DataType, stored_range
from armviz.core.tensor import TensorInfo

# Adding a full half would carry 0.49999997 over to 1; this never does, and still lifts every tie.
_ALMOST_HALF = np.nextafter(np.float32(0.5), np.float32(0))


def decode(stored: Array, info: TensorInfo) -> Array:
    """The real values: float32 for quantized and 16-bit float tensors, others as they are."""
    if info.is_quantized:
        real = np.asarray(stored).astype(np.float32)
        if info.offset != 0:
            real -= _along_axis(info.offset, info, real.ndim)
        real *= _along_axis(info.scale, info, real.ndim)
        return real
    if info.dtype is DataType.Float16 or info.dtype is DataType.BFloat16:
        return stored.astype(np.float32)
    return stored


def encode(real: ArrayLike, info: TensorInfo) -> Array:
    """The stored values. Quantizing rounds ties away from zero and clamps; integers truncate."""
    values = np.asarray(real)
    with np.errstate(all="ignore"):
        if info.is_quantized:
            return _quantize(values, info)
        if info.dtype in FLOATS or info.dtype is DataType.Boolean or values.dtype.kind != "f":
            return values.astype(info.dtype.numpy, copy=False)
        return saturate(np.trunc(values), info.dtype)


def requantize(stored: Array, source: TensorInfo, target: TensorInfo) -> Array:
    return stored if source.same_encoding(target) else encode(decode(stored, source), target)


def round_away(values: ArrayLike) -> Array:
    """Round to whole numbers, ties away from zero. (`np.round` takes them to even.)"""
    values = np.asarray(values)
    half = _ALMOST_HALF if values.dtype == np.float32 else np.nextafter(0.5, 0)
    return np.asarray(np.trunc(values + np.copysign(half, values)))


def saturate(whole: ArrayLike, dtype: DataType) -> Array:
    """Whole-numbered floats in an integer type, clamped to its range. NaN becomes 0."""
    low, high = stored_range(dtype)
    top = float(high) if float(high) <= high else np.nextafter(float(high), 0)
    values = np.nan_to_num(np.asarray(whole, np.float64))
    return np.where(values > top, dtype.numpy.type(high), values.clip(low, top).astype(dtype.numpy))


def _quantize(real: Array, info: TensorInfo) -> Array:
    offset = _along_axis(info.offset, info, real.ndim)
    scale = _along_axis(info.scale, info, real.ndim)
    steps = np.asarray(real.astype(np.float32, copy=False) / scale)
    if info.dtype.numpy.itemsize > 2:
        return saturate(round_away(steps).astype(np.float64) + offset, info.dtype)
    low, high = stored_range(info.dtype)
    steps.clip(low - offset, high - offset, out=steps)
    # A tie this small has a last bit of 0. Setting that bit moves it outwards and moves nothing
    # else across a tie, so the quick `rint` rounds as `round_away` does.
    bits = steps.view(np.uint32)
    bits |= 1
    np.rint(steps, out=steps)
    if info.offset != 0:
        steps += offset
    return steps.astype(info.dtype.numpy)


def _along_axis(value: float | tuple[float, ...], info: TensorInfo, rank: int) -> Array:
    """A scale or offset, shaped to broadcast against the tensor."""
    array = np.asarray(value, np.float32)
    if array.ndim and info.quantization_dim is not None:
        return array.reshape(-1, *[1] * (rank - 1 - info.quantization_dim % rank))
    return array
