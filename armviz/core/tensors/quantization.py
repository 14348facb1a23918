"""Between stored values and real ones, with Arm NN's float32 arithmetic and rounding."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armviz.core.tensors.dtypes import (
    ALL_FLOATS,
    NARROW_FLOATS,
    NARROW_INTEGERS,
    Array,
    DataType,
    stored_range,
)
from armviz.core.tensors.tensor import TensorInfo, in_numpy_type

# Adding a full half would carry 0.49999997 over to 1; this never does, and still lifts every tie.
_ALMOST_HALF = np.nextafter(np.float32(0.5), np.float32(0))
_FEW = 2**11
"""Up to this many elements, one look-up in a table is quicker than three steps of arithmetic."""
_FLOAT32 = np.dtype(np.float32)
_LAST_BIT = np.array(1, np.uint32)
_WIDENED = {
    **dict.fromkeys((DataType.Float16, DataType.BFloat16, *NARROW_FLOATS), DataType.Float32),
    **dict.fromkeys(NARROW_INTEGERS, DataType.Signed8),
}

Conversion: TypeAlias = Callable[[Array], Array]


def decode(stored: Array, info: TensorInfo) -> Array:
    """The real values: float32 if quantized or a shorter float, and int8 if a shorter integer."""
    convert = decoder(info)
    return stored if convert is None else convert(np.asarray(stored))


def encode(real: ArrayLike, info: TensorInfo) -> Array:
    """The stored values. Quantizing rounds ties away from zero and clamps; integers truncate."""
    with np.errstate(all="ignore"):
        return encoder(info)(in_numpy_type(np.asarray(real)))


def decoder(info: TensorInfo) -> Conversion | None:
    """`decode`, prepared for many calls. None if stored values are real already."""
    if info.is_quantized:
        return _along(info.quantization_dim, _quantizer(info.dtype, info.scale, info.offset).decode)
    return partial(_cast, _WIDENED[info.dtype]) if info.dtype in _WIDENED else None


def encoder(info: TensorInfo) -> Conversion:
    """`encode`, prepared for many calls. NumPy's warnings are the caller's to silence."""
    if info.is_quantized:
        return _along(info.quantization_dim, _quantizer(info.dtype, info.scale, info.offset).encode)
    return partial(_cast, info.dtype)


def step_decoder(info: TensorInfo) -> Conversion:
    """From stored values to steps: those less the offset, in float32."""
    axis = info.quantization_dim if isinstance(info.offset, tuple) else None
    return _along(axis, partial(centred, zero_point=np.asarray(info.offset, np.float32)))


def step_encoder(info: TensorInfo) -> Conversion:
    """From steps, which it overwrites, to the nearest stored values. There is one offset."""
    return _quantizer(info.dtype, 1.0, info.offset).encode_steps


def _cast(dtype: DataType, values: Array) -> Array:
    if dtype in ALL_FLOATS or dtype is DataType.Boolean or values.dtype.kind != "f":
        return values.astype(dtype.numpy, copy=False)
    return saturate(np.trunc(values), dtype)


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
    if dtype.numpy.kind in "iu" and dtype.bits <= 16:  # Casting to these makes NaN 0 by itself.
        with np.errstate(invalid="ignore"):
            clipped = np.asarray(whole).clip(np.float32(low), np.float32(high))
            return np.asarray(clipped).astype(dtype.numpy)
    top = float(high) if float(high) <= high else np.nextafter(float(high), 0)
    values = np.nan_to_num(np.asarray(whole, np.float64))
    return np.where(values > top, dtype.numpy.type(high), values.clip(low, top).astype(dtype.numpy))


def centred(stored: Array, zero_point: Array | None, dtype: DTypeLike = _FLOAT32) -> Array:
    """`stored − zero_point`, in a new array of floats."""
    steps = stored.astype(dtype)
    if zero_point is not None and np.count_nonzero(zero_point):
        steps -= zero_point.astype(dtype, copy=False)
    return steps


def dequantized(stored: Array, scale: Array, zero_point: Array | None) -> Array:
    real = centred(stored, zero_point, scale.dtype)
    real *= scale
    return real


class _Quantizer:
    """Its numbers are arrays, which NumPy takes in half the time of Python's."""

    @np.errstate(all="ignore")  # A scale that validation refuses may overflow.
    def __init__(self, dtype: DataType, scale: ArrayLike, offset: ArrayLike) -> None:
        self.dtype, self.storage, self.has_offset = dtype, dtype.numpy, offset != 0
        self.scale, self.offset = np.asarray(scale, np.float32), np.asarray(offset, np.float32)
        self.low, self.high = (np.asarray(end - self.offset) for end in stored_range(dtype))
        self.is_narrow = self.storage.itemsize <= 2
        self.table: Array | None = None
        if self.scale.ndim == self.offset.ndim == 0 and self.storage.itemsize == 1:
            # Negative int8 values index it from the end.
            self.table = self.decode(np.arange(256).astype(self.storage))

    def decode(self, stored: Array) -> Array:
        few = stored.size <= _FEW and stored.ndim
        if few and self.table is not None and stored.dtype is self.storage:
            return self.table.take(stored)
        return dequantized(stored, self.scale, self.offset)

    def encode(self, real: Array) -> Array:
        steps = np.asarray(real.astype(_FLOAT32, copy=False) / self.scale)
        if self.is_narrow:
            return self.encode_steps(steps)
        return saturate(round_away(steps).astype(np.float64) + self.offset, self.dtype)

    def encode_steps(self, steps: Array) -> Array:
        steps.clip(self.low, self.high, steps)
        # A tie this small has a last bit of 0. Setting that bit moves it outwards and moves
        # nothing else across a tie, so the quick `rint` rounds as `round_away` does.
        bits = steps.view(_LAST_BIT.dtype)
        bits |= _LAST_BIT
        np.rint(steps, steps)
        if self.has_offset:
            steps += self.offset
        return steps.astype(self.storage)


def _along(axis: int | None, convert: Conversion) -> Conversion:
    """A quantizer's lists of scales and offsets run along the last axis."""
    return convert if axis is None else lambda x: convert(x.swapaxes(axis, -1)).swapaxes(axis, -1)


_quantizer = lru_cache(maxsize=1024)(_Quantizer)
