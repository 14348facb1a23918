"""The arithmetic of pooling, on tensors laid out as `[batch, *spatial, channels]`."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from armviz.core.tensors.dtypes import Array
from armviz.kernels.statistics import type_limits
from armviz.kernels.windows import Window, overlaps


def window_max(x: Array, windows: Sequence[Window]) -> Array:
    """Padding is never read as a value, and a window with nothing else in it gives 0."""
    largest = _combine(np.maximum, x, windows, type_limits(x)[0])
    for axis, window in enumerate(windows, 1):
        if window.overhangs:
            largest[(slice(None),) * axis + (window.counts() == 0,)] = 0
    return largest


def window_sum(x: Array, windows: Sequence[Window]) -> Array:
    if all(map(_covers_axis, windows)):  # BLAS adds up short rows several times faster than NumPy.
        pixels = x.reshape(len(x), math.prod(x.shape[1:-1]), x.shape[-1])
        sums: Array = np.ones(pixels.shape[1], x.dtype) @ pixels
        return sums.reshape(len(x), *[1] * len(windows), x.shape[-1])
    return _combine(np.add, x, windows, 0)


def window_sum_in_order(x: Array, windows: Sequence[Window]) -> Array:
    """Row by row, as Arm NN adds. Quantized means often fall on ties, which the order decides."""
    sums = np.zeros((len(x), *(window.stops for window in windows), x.shape[-1]), x.dtype)
    for stops, elements in overlaps(windows, _live_taps):
        sums[:, *stops] += x[:, *elements]
    return sums


def averaged(sums: Array, windows: Sequence[Window], with_padding: bool) -> Array:
    """Divide the windows' sums by their counts, in place."""
    if not any(window.overhangs for window in windows):
        sums /= math.prod(window.kernel for window in windows)
        return sums
    counts = (window.counts(with_padding).astype(sums.dtype) for window in windows)
    sums /= np.maximum(reduce(np.multiply.outer, counts), 1)[..., None]
    return sums


def window_argmax(
    x: Array, windows: Sequence[Window], largest: Array, steps: Sequence[int]
) -> Array:
    """Where each window first holds its maximum, if its spatial axes are `steps` apart."""
    axes = (np.arange(window.size) * step for window, step in zip(windows, steps, strict=True))
    places = reduce(np.add.outer, axes)[..., None]
    found = np.zeros(largest.shape, np.int64)
    # Backwards, so that the first of equals is written last.
    for stops, elements in overlaps(windows, lambda window: _live_taps(window)[::-1]):
        np.copyto(found[:, *stops], places[elements], where=x[:, *elements] == largest[:, *stops])
    return found


def _covers_axis(window: Window) -> bool:
    return window.stops == window.dilation == 1 and window.kernel - window.before >= window.size


def _live_taps(window: Window) -> range:
    """The taps from the first that ever leaves the padding to the last."""
    last_start = (window.stops - 1) * window.stride - window.before
    first, end = (
        -(last_start // window.dilation),
        -((-window.before - window.size) // window.dilation),
    )
    return range(max(first, 0), min(end, window.kernel))


def _combine(operation: np.ufunc, x: Array, windows: Sequence[Window], neutral: float) -> Array:
    """A box is combined one axis at a time, so its work is the sum of its sides."""
    # The axis that shrinks most goes first, which keeps the tensors in between small.
    for axis, window in sorted(enumerate(windows, 1), key=lambda e: e[1].stops / (e[1].size or 1)):
        x = _combine_along(operation, x.swapaxes(0, axis), window, neutral).swapaxes(0, axis)
    return x


def _combine_along(operation: np.ufunc, x: Array, window: Window, neutral: float) -> Array:
    """Along axis 0, looping over the taps or over the stops: whichever are fewer."""
    result = np.empty_like(x, shape=(window.stops, *x.shape[1:]))
    taps = _live_taps(window)
    if len(taps) > window.stops:
        for stop in range(window.stops):
            operation.reduce(x[window.of_stop(stop)[1]], 0, out=result[stop], initial=neutral)
        return result
    pairs = [(result[stops], x[elements]) for stops, elements in map(window.of_tap, taps)]
    pairs.sort(key=lambda pair: len(pair[0]))
    if len(pairs) > 1 and len(pairs[-2][0]) == window.stops:
        operation(pairs.pop()[1], pairs.pop()[1], out=result)
    else:
        result.fill(neutral)
    for part, values in pairs:
        operation(part, values, out=part)
    return result
