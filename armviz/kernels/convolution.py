"""The arithmetic of convolutions, for any number of spatial axes.

Tensors are `[batch, *spatial, channels]` and weights `[outputs, *kernel, inputs]`. NumPy is fast
only along long contiguous runs, so each routine first arranges for those. A filter is made for one
input shape, so that a run spends no time on geometry.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from armviz.core.budget import require_room, room_for
from armviz.core.cache import Rearranged
from armviz.core.tensors.dtypes import Array
from armviz.kernels.windows import Window, overlaps

_CHUNK = 2**16
"""Patches are gathered this many elements at a time, and multiplied while still in cache."""
_LEAST_PATCHES = 256
"""With fewer patches in a chunk, BLAS spends its time rereading the weights."""
_LONG_RUN = 64
"""From this many channels up, one pixel alone is a long enough contiguous run."""


class Geometry(NamedTuple):
    batch: int
    windows: Sequence[Window]
    channels: int
    outputs: int
    groups: int
    weights_axes: Sequence[int]
    """Transposes the weights into `[outputs, *kernel, inputs]`."""


class Filter:
    """Convolves tensors of one shape."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.shape = (geometry.batch, *(w.stops for w in geometry.windows), geometry.outputs)

    def __call__(self, x: Array, weights: Array) -> Array:
        if x.size and weights.size:
            return self._sums(x, weights.astype(x.dtype, copy=False))
        return np.zeros(self.shape, x.dtype)

    def _sums(self, x: Array, weights: Array) -> Array:
        raise NotImplementedError


def convolution_filter(geometry: Geometry) -> Filter:
    if geometry.groups > 1 and geometry.groups == geometry.channels:
        return _Depthwise(geometry)
    return _Dense(geometry)


class _Patches:
    """A view `[batch, *stops, *kernel, channels]` of an input with its zero padding."""

    def __init__(self, batch: int, windows: Sequence[Window], channels: int) -> None:
        sizes = [max(window.reach, window.before + window.size) for window in windows]
        self.padded = (batch, *sizes, channels)
        self.inside = (slice(None), *(slice(w.before, w.before + w.size) for w in windows))
        self.pads = sizes != [window.size for window in windows]
        self.is_small = room_for(self.padded, 1) < 2 * _CHUNK
        image, *pixels, _ = (math.prod(self.padded[n + 1 :]) for n in range(len(self.padded)))
        pairs = list(zip(windows, pixels, strict=True))
        self.shape = (batch, *(w.stops for w in windows), *(w.kernel for w in windows), channels)
        self.steps = (
            image,
            *(step * (w.stride if w.stops > 1 else 1) for w, step in pairs),
            *(step * (w.dilation if w.kernel > 1 else 1) for w, step in pairs),
            1,
        )

    def source(self, x: Array) -> Array:
        """The contiguous tensor that the view looks into."""
        if not self.pads:
            return np.ascontiguousarray(x)
        if self.is_small:
            padded = np.zeros(self.padded, x.dtype)
        else:  # Clearing only the border spares a pass over memory.
            require_room(self.padded, x.itemsize, "the padded input")
            padded = np.empty(self.padded, x.dtype)
            for axis, inside in enumerate(self.inside[1:], 1):
                lines = padded.swapaxes(0, axis)
                lines[: inside.start] = lines[inside.stop :] = 0
        padded[self.inside] = x
        return padded

    def of(self, x: Array) -> Array:
        return _view(self.source(x), self.shape, self.steps)


def _view(x: Array, shape: Sequence[int], steps: tuple[int, ...]) -> Array:
    """Like `as_strided`, with steps in elements, but quicker and checked against the bounds."""
    return np.ndarray(shape, x.dtype, x, 0, _strides(steps, x.itemsize))


@lru_cache(maxsize=1024)
def _strides(steps: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(step * itemsize for step in steps)


def _chunks(shape: Sequence[int], most: int) -> Iterator[tuple[int | slice, ...]]:
    """Indices that cut an array into contiguous blocks of at most `most` elements."""
    axis, inner = len(shape) - 1, 1
    while axis and inner * shape[axis] <= most:
        axis, inner = axis - 1, inner * shape[axis]
    blocks = [slice(at, at + most // inner) for at in range(0, shape[axis], most // inner)]
    return product(*map(range, shape[:axis]), blocks)


class _Dense(Filter):
    """Each patch becomes a row of a matrix, and BLAS multiplies that by the weights."""

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry)
        _, windows, channels, _, groups, axes = geometry
        keeps_pixels = all(w.kernel == w.stride == 1 and w.stops == w.size for w in windows)
        self.is_pointwise = keeps_pixels and groups == 1
        self.length = math.prod(w.kernel for w in windows) * (channels // groups)
        self.weights = Rearranged(lambda weights: np.ascontiguousarray(weights.transpose(axes)))

    @cached_property
    def patches(self) -> _Patches:
        batch, windows, channels, _, groups, _ = self.geometry
        return _Patches(batch, windows, channels // groups)

    @cached_property
    def groups(self) -> list[list[slice]]:
        """The input and output channels of each."""
        _, _, channels, outputs, groups, _ = self.geometry
        sizes = channels // groups, outputs // groups
        return [[slice(n * size, (n + 1) * size) for size in sizes] for n in range(groups)]

    @cached_property
    def chunks(self) -> list[tuple[int | slice, ...]]:
        least = min(_LEAST_PATCHES, _LEAST_PATCHES * _CHUNK // self.length)
        return [*_chunks(self.shape[:-1], max(_CHUNK // self.length, least, 1))]

    def _sums(self, x: Array, weights: Array) -> Array:
        arranged = weights.transpose(self.geometry.weights_axes)
        if not arranged.flags.c_contiguous:
            arranged = self.weights.of(weights)
        filters = arranged.reshape(-1, self.length)
        if self.is_pointwise:
            sums: Array = x.reshape(-1, self.length) @ filters.T
            return sums.reshape(self.shape)
        sums = np.empty(self.shape, x.dtype)
        for inputs, outputs in self.groups:
            patches, matrix = self._rows(x[..., inputs]), filters[outputs].T
            for chunk in self.chunks:
                rows = np.ascontiguousarray(patches[chunk]).view(x.dtype).reshape(-1, self.length)
                np.matmul(rows, matrix, sums[chunk].reshape(-1, len(filters))[:, outputs])
        return sums

    def _rows(self, x: Array) -> Array:
        """The patches. Where a row of one is contiguous, it is one item."""
        patches = self.patches.of(x)
        if self.geometry.windows[-1].dilation > 1:
            return patches
        return _as_items(patches.reshape(*patches.shape[:-2], -1))


def _as_items(x: Array) -> Array:
    """A view in which the contiguous last axis is one item. Short runs copy far faster so."""
    return x.view(_item(x.shape[-1] * x.itemsize))


@lru_cache(maxsize=256)
def _item(nbytes: int) -> np.dtype[np.void]:
    return np.dtype((np.void, nbytes))


class _Depthwise(Filter):
    """Each tap scales a whole row of pixels, by its weights repeated to the length of that row."""

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry)
        batch, windows, _, outputs, _, axes = geometry
        self.patches, last = _Patches(batch, windows, outputs), windows[-1]
        self.gathers = last.stride > 1 and outputs < _LONG_RUN
        run = last.stops if last.stride == 1 or self.gathers else 1
        self.layout = self._gathered_layout() if self.gathers else self._layout(run)
        taps = "ijk"[: len(windows)]
        self.equation = f"...{taps}c,{taps}c->...c"
        kernel = [window.kernel for window in windows]
        self.weights = Rearranged(
            lambda weights: np.tile(weights.transpose(*axes[1:], axes[0]).reshape(*kernel, -1), run)
        )

    def _layout(self, run: int) -> tuple[Sequence[int], tuple[int, ...]]:
        """The patches' shape and steps, with `run` neighbouring stops joined to the channels."""
        shape = list(self.patches.shape)
        shape[len(self.geometry.windows)] //= run or 1
        shape[-1] *= run
        return shape, self.patches.steps

    def _gathered_layout(self) -> tuple[Sequence[int], tuple[int, ...]]:
        """The same, once each line of the input has become `[taps, stops, channels]`."""
        *outer, last = self.geometry.windows
        row = last.stops * self.geometry.outputs
        lines = _Patches(
            self.shape[0], [*outer, Window(last.kernel, 1, last.kernel, 1, 1, 0, 0)], row
        )
        return lines.shape, lines.steps

    def _sums(self, x: Array, weights: Array) -> Array:
        _, windows, channels, outputs, _, _ = self.geometry
        patches = self.patches
        source = patches.source(x if outputs == channels else x.repeat(outputs // channels, -1))
        if self.gathers:
            last = windows[-1]
            lines = (math.prod(source.shape[:-2]), last.kernel, last.stops, outputs)
            steps = (source.shape[-2] * outputs, patches.steps[-2], patches.steps[len(windows)], 1)
            require_room(lines, x.itemsize, "the taps' pixels")
            source = np.ascontiguousarray(_as_items(_view(source, lines, steps))).view(x.dtype)
        sums: Array = np.einsum(
            self.equation, _view(source, *self.layout), self.weights.of(weights)
        )
        return sums.reshape(self.shape)


class TransposedFilter(Filter):
    """A transposed convolution. Its windows slide over the result, one for each input pixel."""

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry)
        batch, windows, channels, outputs, groups, axes = geometry
        self.shape = (batch, *(window.size for window in windows), outputs)
        self.weights = Rearranged(
            lambda weights: np.ascontiguousarray(weights.transpose(*axes[1:], axes[0])).reshape(
                -1, groups, channels // groups, outputs // groups
            )
        )
        self.collides = any(window.kernel * window.dilation > window.stride for window in windows)

    @cached_property
    def overlaps(self) -> list[tuple[tuple[slice, ...], ...]]:
        """For each tap: the input pixels that it scales, and the result's that it adds to."""
        batch = slice(None)
        return [((batch, *a), (batch, *b)) for a, b in overlaps(self.geometry.windows)]

    def _sums(self, x: Array, weights: Array) -> Array:
        _, _, channels, outputs, groups, _ = self.geometry
        matrices, sums = self.weights.of(weights), np.zeros(self.shape, x.dtype)
        pixels = np.ascontiguousarray(x).reshape(-1, groups, channels // groups).swapaxes(0, 1)
        count = max(_CHUNK * channels // (x.size * outputs), 1)  # So many taps share one product.
        for first in range(0, len(matrices), count):
            taps = slice(first, first + count)
            products = (pixels @ matrices[taps]).swapaxes(1, 2).reshape(-1, *x.shape[:-1], outputs)
            for (stops, elements), terms in zip(self.overlaps[taps], products, strict=True):
                if self.collides:
                    part = sums[elements]
                    part += terms[stops]
                else:
                    _as_items(sums)[elements] = _as_items(terms)[stops]
        return sums
