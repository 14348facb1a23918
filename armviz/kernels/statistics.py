"""Sums, means and maxima over axes, which stay with size 1. Shared by reductions and norms."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np

from armviz.core.tensors.dtypes import Array
from armviz.kernels.elementwise import divide, is_integer

_FEW = 1000
"""With fewer elements, the quickest way is the one with the fewest calls."""
_SHORT_ROW = 16
"""NumPy reduces row by row; up to this length, going column by column is faster."""


def sum_over(x: Array, axes: Sequence[int]) -> Array:
    """Axes count from 0. Integers are summed in 64 bits."""
    block = _block(x.shape, tuple(axes))
    if not (block and x.dtype.kind == "f" and x.flags.c_contiguous):
        return np.asarray(np.add.reduce(x, tuple(axes), keepdims=True))
    # As a product with ones, BLAS sums many times faster than NumPy does over short rows.
    outer, count, inner = block
    ones = np.ones(count, x.dtype)
    sums: Array = x.reshape(outer, count) @ ones if inner == 1 else ones @ x.reshape(block)
    return sums.reshape([1 if axis in axes else size for axis, size in enumerate(x.shape)])


@lru_cache(maxsize=1024)
def _block(shape: tuple[int, ...], axes: tuple[int, ...]) -> tuple[int, ...] | None:
    """The elements before, along and after the axes, if these are adjacent and the rows many."""
    if not axes or max(axes) - min(axes) != len(axes) - 1 or math.prod(shape) < _FEW:
        return None
    first, end = min(axes), max(axes) + 1
    return tuple(map(math.prod, (shape[:first], shape[first:end], shape[end:])))


def mean_over(x: Array, axes: Sequence[int]) -> Array:
    """The mean of integers is truncated toward zero."""
    sums = sum_over(x, axes)
    count = x.size // max(sums.size, 1)
    if is_integer(x):
        return divide(sums, np.asarray(max(count, 1), sums.dtype))
    sums /= count
    return sums


def max_over(x: Array, axes: Sequence[int]) -> Array:
    if len(axes) == 1 and 1 < x.shape[axes[0]] <= _SHORT_ROW and x.size > _FEW:
        return np.expand_dims(reduce(np.maximum, np.moveaxis(x, axes[0], 0)), axes[0])
    return np.asarray(np.maximum.reduce(x, tuple(axes), keepdims=True, initial=type_limits(x)[0]))


def min_over(x: Array, axes: Sequence[int]) -> Array:
    return np.asarray(x.min(tuple(axes), keepdims=True, initial=type_limits(x)[1]))


def type_limits(x: Array) -> tuple[float, float]:
    """The least and greatest value of the type: where a maximum and a minimum start."""
    if is_integer(x):
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return (False, True) if x.dtype == bool else (-math.inf, math.inf)


def log_sum_exp(x: Array, axes: Sequence[int]) -> Array:
    """Taking the greatest value out first keeps `exp` from overflowing."""
    peak = np.nan_to_num(max_over(x, axes), posinf=0, neginf=0)
    return np.asarray(np.log(sum_over(np.exp(x - peak), axes)) + peak)


def standardized(x: Array, axes: Sequence[int], eps: float) -> tuple[Array, Array, Array]:
    """A new array of mean 0 and variance 1, then the mean and the inverse deviation."""
    mean = mean_over(x, axes)
    centred = np.asarray(x - mean)
    inverse = 1 / np.sqrt(mean_over(np.square(centred), axes) + eps)
    centred *= inverse
    return centred, mean, inverse


def over_root_mean_square(x: Array, axes: Sequence[int], eps: float) -> Array:
    return np.asarray(x / np.sqrt(mean_over(np.square(x), axes) + eps))
