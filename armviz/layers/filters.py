"""The arithmetic of convolutions, for any number of spatial axes.

Tensors are `[batch, *spatial, channels]` and weights `[outputs, *kernel, inputs]`. NumPy is fast
only along long contiguous runs, so each routine first arranges for those.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from armviz.core.cache import require_room
from armviz.core.dtypes import Array
from armviz.layers.windows import Window

_CHUNK_BYTES = 2**18
"""Patches are gathered this much at a time, so that they are multiplied while still in cache."""
_LEAST_PATCHES = 256
"""With fewer patches a chunk, BLAS spends its time rereading the weights."""


def convolve(x: Array, weights: Array, windows: Sequence[Window], groups: int) -> Array:
    shape = (len(x), *(window.stops for window in windows), len(weights))
    if not (x.size and weights.size):
        return np.zeros(shape, x.dtype)
    if groups > 1 and weights.shape[-1] == 1:
        return _depthwise(x, weights, windows).reshape(shape)
    if groups == 1:
        return _dense(x, weights, windows).reshape(shape)
    parts = zip(np.split(x, groups, -1), np.split(weights, groups), strict=True)
    return np.concatenate([_dense(*part, windows) for part in parts], -1).reshape(shape)


def spread(x: Array, weights: Array, windows: Sequence[Window], groups: int) -> Array:
    """A transposed convolution. Here the windows slide over the result, and stop at `x`."""
    outputs = len(weights)
    sums = np.zeros((len(x), *(window.size for window in windows), groups * outputs), x.dtype)
    if not (x.size and weights.size):
        return sums
    pixels = np.ascontiguousarray(x).reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)
    for tap in np.ndindex(weights.shape[1:-1]):
        stops, elements = zip(*map(Window.of_tap, windows, tap), strict=True)
        matrices = weights[:, *tap].T.reshape(groups, -1, outputs)
        terms = (pixels @ matrices).swapaxes(0, 1).reshape(*x.shape[:-1], -1)
        sums[:, *elements] += terms[:, *stops]
    return sums


def _padded(x: Array, windows: Sequence[Window]) -> Array:
    """`x`, contiguous, with zeros wherever a window reaches outside it."""
    if not any(window.before or window.reach > window.size for window in windows):
        return np.ascontiguousarray(x)
    sizes = (max(window.reach, window.before + window.size) for window in windows)
    shape = (len(x), *sizes, x.shape[-1])
    require_room(shape, x.itemsize, "the padded input")
    padded = np.zeros(shape, x.dtype)
    padded[:, *(slice(window.before, window.before + window.size) for window in windows)] = x
    return padded


def _patches(x: Array, windows: Sequence[Window]) -> Array:
    """A view `[batch, *stops, *kernel, channels]` that slides windows on the first spatial axes."""
    end = len(windows) + 1
    steps = list(zip(windows, x.strides[1:end], strict=True))
    shape = (len(x), *(w.stops for w in windows), *(w.kernel for w in windows), *x.shape[end:])
    strides = (
        x.strides[0],
        *(step * w.stride * (w.stops > 1) for w, step in steps),
        *(step * w.dilation * (w.kernel > 1) for w, step in steps),
        *x.strides[end:],
    )
    return np.ndarray(shape, x.dtype, x.data, 0, strides)


def _chunks(shape: Sequence[int], most: int) -> Iterator[tuple[int | slice, ...]]:
    """Indices that cut an array into contiguous blocks of at most `most` elements."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    step = most // math.prod(shape[axis + 1 :])
    blocks = [slice(start, start + step) for start in range(0, shape[axis], step)]
    return product(*map(range, shape[:axis]), blocks)


def _dense(x: Array, weights: Array, windows: Sequence[Window]) -> Array:
    """Each patch becomes a row of a matrix, and BLAS multiplies that by the weights."""
    matrix = weights.reshape(len(weights), -1).T
    length, outputs = matrix.shape
    if all(w.kernel == w.stride == 1 and w.stops == w.size for w in windows):
        return np.asarray(x.reshape(-1, length) @ matrix)
    patches = _patches(_padded(x, windows), windows)
    grid = patches.shape[: x.ndim - 1]
    sums = np.empty((*grid, outputs), x.dtype)
    for chunk in _chunks(grid, max(_CHUNK_BYTES // (length * x.itemsize), _LEAST_PATCHES)):
        rows = np.ascontiguousarray(patches[chunk]).reshape(-1, length)
        np.matmul(rows, matrix, out=sums[chunk].reshape(-1, outputs))
    return sums


def _depthwise(x: Array, weights: Array, windows: Sequence[Window]) -> Array:
    """Each tap scales whole rows of pixels, by its weights repeated to the length of a row."""
    *outer, last = windows
    channels = len(weights)
    if channels > x.shape[-1]:
        x = x.repeat(channels // x.shape[-1], -1)
    patches = _patches(_padded(x, windows), windows)
    taps = np.ascontiguousarray(weights.reshape(channels, -1).T).reshape(*weights.shape[1:-1], -1)
    kernel = "ijk"[: len(windows)]
    if last.stride == 1:
        patches = patches.transpose(
            *range(len(outer) + 1), *range(x.ndim - 1, patches.ndim - 1), len(windows), -1
        )
        patches = patches.reshape(*patches.shape[:-2], -1)
        taps = taps[..., None, :].repeat(last.stops, -2).reshape(*taps.shape[:-1], -1)
    return np.asarray(np.einsum(f"...{kernel}c,{kernel}c->...c", patches, taps))
