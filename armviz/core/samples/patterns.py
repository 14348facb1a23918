"""Generated data for an input, chosen to make a layer's effect easy to see."""

import math
from enum import auto

import numpy as np

from armviz.core.choice import Choice
from armviz.core.samples.pictures import picture_axes
from armviz.core.tensors.dtypes import (
    ALL_FLOATS,
    NARROW_FLOATS,
    NARROW_INTEGERS,
    QUANTIZED,
    Array,
    DataType,
    stored_range,
)
from armviz.core.tensors.quantization import encode
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import TensorInfo

_LONGEST_COUNT, _MOST_READ_BY_EYE = 4096, 256


class Sample(Choice):
    Given = auto()  # the array that came with the input
    Ramp = auto()
    Random = auto()
    Checkerboard = auto()
    Ones = auto()
    Photo = auto()  # the photo that ships with matplotlib
    Picture = auto()  # a picture that came with the input, fitted anew to each size


def pattern(sample: Sample, info: TensorInfo, seed: int) -> Array:
    """Stored values for a Ramp, Random, Checkerboard or Ones sample."""
    assert is_known(info.shape)
    if sample is Sample.Ones:
        return encode(np.ones(info.shape, np.float32), info)
    if sample is Sample.Checkerboard:
        return encode(_checkerboard(info.shape), info)
    values = _ramp(info.shape, info) if sample is Sample.Ramp else _random(info.shape, info, seed)
    return values.astype(info.dtype.numpy).reshape(info.shape)


def _ramp(shape: tuple[int, ...], info: TensorInfo) -> Array:
    """1, 2, 3…, so that each element can be told apart; spread over the range if that is long."""
    count = math.prod(shape)
    if info.dtype is DataType.Boolean:
        return np.arange(count) % 2
    if info.dtype in NARROW_FLOATS:
        return np.linspace(0.5, 6, count)  # The narrowest holds no more.
    if info.dtype in ALL_FLOATS:
        if count > _LONGEST_COUNT:
            return np.linspace(0, 1, count, dtype=np.float32)
        return np.arange(1, count + 1)
    low, high = stored_range(info.dtype)
    zero = info.offset if isinstance(info.offset, int) else 0
    if zero + count <= high:
        return np.arange(zero + 1, zero + count + 1)
    return np.linspace(low, high, count).round()


def _random(shape: tuple[int, ...], info: TensorInfo, seed: int) -> Array:
    generator = np.random.default_rng(seed)
    if info.dtype is DataType.Float8E8M0:  # It has only positive powers of two.
        return np.asarray(2.0 ** generator.integers(-4, 1, shape))
    if info.dtype in ALL_FLOATS:
        values = np.asarray(generator.random(shape, np.float32) * 2 - 1)
        return values.round(1) if values.size <= _MOST_READ_BY_EYE else values
    if info.dtype in QUANTIZED | NARROW_INTEGERS:
        low, high = stored_range(info.dtype)
    else:  # Plain integers are often indices, which small values keep in range.
        low, high = 0, 1 if info.dtype is DataType.Boolean else 9
    return np.asarray(generator.integers(low, high, shape, np.int32, endpoint=True))


def _checkerboard(shape: tuple[int, ...]) -> Array:
    picture = picture_axes(shape)
    axes = (picture.height, picture.width) if picture else range(len(shape))[-2:]
    grids = np.indices(shape, sparse=True)
    squares = sum((grids[axis] // max(shape[axis] // 8, 1) for axis in axes), np.zeros((), int))
    return np.broadcast_to(squares % 2, shape).astype(np.float32)
