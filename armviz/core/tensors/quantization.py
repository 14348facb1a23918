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
from armviz.core.tensors.tensor import TensorInfo

# Adding a full half would carry 0.49999997 over to 1; this never does, and still lifts every tie.
_ALMOST_HALF = np.nextafter(np.float32(0.5), np.float32(0))
_CHUNK = 2**16
"""Large tensors are converted this many elements at a time, which stay in cache between steps."""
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
        return encoder(info)(np.asarray(real))


def decoder(info: TensorInfo) -> Conversion | None:
    """`decode`, prepared for many calls. None if stored values are real already."""
    if info.is_quantized:
        return _quantizer(info.dtype, info.scale, info.offset, info.quantization_dim).decode
    return partial(_cast, _WIDENED[info.dtype]) if info.dtype in _WIDENED else None


def encoder(info: TensorInfo) -> Conversion:
    """`encode`, prepared for many calls. NumPy's warnings are the caller's to silence."""
    if info.is_quantized:
        return _quantizer(info.dtype, info.scale, info.offset, info.quantization_dim).encode
    return partial(_cast, info.dtype)


def step_decoder(info: TensorInfo) -> Conversion:
    """From stored values to steps: those less the offset, in float32."""
    axis = info.quantization_dim if isinstance(info.offset, tuple) else None
    return _quantizer(info.dtype, 1.0, info.offset, axis).decode


def step_encoder(info: TensorInfo) -> Conversion:
    """From steps, which it overwrites, to the nearest stored values. There is one offset."""
    return _quantizer(info.dtype, 1.0, info.offset, None).encode_steps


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
    top = float(high) if float(high) <= high else np.nextafter(float(high), 0)
    values = np.nan_to_num(np.asarray(whole, np.float64))
    return np.where(values > top, dtype.numpy.type(high), values.clip(low, top).astype(dtype.numpy))


class _Quantizer:
    """Its numbers are arrays, which NumPy takes in half the time of Python's."""

    @np.errstate(all="ignore")  # A scale that validation refuses may overflow.
    def __init__(
        self, dtype: DataType, scale: ArrayLike, offset: ArrayLike, axis: int | None
    ) -> None:
        self.dtype, self.storage, self.axis, self.has_offset = dtype, dtype.numpy, axis, offset != 0
        self.scale, self.offset = np.asarray(scale, np.float32), np.asarray(offset, np.float32)
        self.low, self.high = (np.asarray(end - self.offset) for end in stored_range(dtype))
        self.has_scale, self.is_narrow = scale != 1, self.storage.itemsize <= 2
        self.table: Array | None = None
        if axis is None and self.storage.itemsize == 1:
            # Negative int8 values index it from the end.
            self.table = self.decode(np.arange(256).astype(self.storage))

    def decode(self, stored: Array) -> Array:
        few = stored.size <= _FEW and stored.ndim
        if few and self.table is not None and stored.dtype is self.storage:
            return self.table.take(stored)
        return self._convert(self._decode, stored, _FLOAT32)

    def encode(self, real: Array) -> Array:
        if self.axis is None and real.size <= _CHUNK and real.ndim and self.is_narrow:
            return self.encode_steps(self._steps(real))
        return self._convert(self._encode, real, self.storage)

    def encode_steps(self, steps: Array) -> Array:
        return self._rounded(steps).astype(self.storage)

    def _convert(
        self, step: Callable[[Array, Array], None], source: Array, dtype: DTypeLike
    ) -> Array:
        result = np.empty_like(source, dtype)
        if self.axis is not None:
            step(np.moveaxis(source, self.axis, -1), np.moveaxis(result, self.axis, -1))
        elif source.size > _CHUNK and source.flags.c_contiguous:
            sources, results = source.reshape(-1), result.reshape(-1)
            for start in range(0, source.size, _CHUNK):
                step(sources[start : start + _CHUNK], results[start : start + _CHUNK])
        else:
            step(source, result)
        return result

    def _decode(self, stored: Array, real: Array) -> None:
        real[...] = stored
        if self.has_offset:
            real -= self.offset
        if self.has_scale:
            real *= self.scale

    def _encode(self, real: Array, stored: Array) -> None:
        if self.is_narrow:
            stored[...] = self._rounded(self._steps(real))
        else:
            steps = round_away(self._steps(real))
            stored[...] = saturate(steps.astype(np.float64) + self.offset, self.dtype)

    def _steps(self, real: Array) -> Array:
        return np.asarray(real.astype(_FLOAT32, copy=False) / self.scale)

    def _rounded(self, steps: Array) -> Array:
        """The stored values, in place and so still in float32."""
        steps.clip(self.low, self.high, steps)
        # A tie this small has a last bit of 0. Setting that bit moves it outwards and moves
        # nothing else across a tie, so the quick `rint` rounds as `round_away` does.
        bits = steps.view(_LAST_BIT.dtype)
        bits |= _LAST_BIT
        np.rint(steps, steps)
        if self.has_offset:
            steps += self.offset
        return steps


_quantizer = lru_cache(maxsize=1024)(_Quantizer)
