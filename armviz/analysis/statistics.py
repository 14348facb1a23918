"""A tensor's range, mean and histogram."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from armviz.core.tensors.dtypes import ALL_FLOATS, Array, stored_range
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import counted

BINS = 48
_CHUNK = 2**16


@dataclass(frozen=True, repr=False)
class Statistics:
    """Of all of a tensor's elements. The range, moments and histogram are of real, finite ones."""

    count: int
    zeros: float
    """The share that is real zero."""
    nans: int
    infinities: int
    saturated: float | None
    """The share stored at an end of a quantized type's range, unless that end is real zero."""
    minimum: float | None = None
    maximum: float | None = None
    mean: float | None = None
    std: float | None = None
    histogram: tuple[int, ...] = ()
    edges: tuple[float, ...] = ()
    """One more than there are bins, if there are any."""

    def __str__(self) -> str:
        if not self.count:
            return "empty"
        parts = []
        if self.minimum is not None:
            parts += [f"{self.minimum:.4g} to {self.maximum:.4g}", f"mean {self.mean:.4g}"]
            parts += [f"std {self.std:.4g}"]
        shares = {"zeros": self.zeros, "saturated": self.saturated}
        parts += [f"{100 * share:.3g}% {what}" for what, share in shares.items() if share]
        counts = ((self.nans, "NaN"), (self.infinities, "infinity", "infinities"))
        parts += [counted(*count) for count in counts if count[0]]
        return ", ".join(parts)

    def __repr__(self) -> str:
        return f"<Statistics of {counted(self.count, 'value')}: {self}>"


def statistics(tensor: Tensor) -> Statistics:
    """Two passes over every element, a chunk at a time."""
    count = tensor.array.size
    ends = stored_range(tensor.info.dtype) if tensor.info.is_quantized else ()
    nans = finite_count = zeros = saturated = 0
    low, high, mean = math.inf, -math.inf, 0.0
    for stored, real, finite in _chunks(tensor):
        nans += _count(np.isnan(real)) if finite.size < real.size else 0
        zeros += _count(real == 0)
        saturated += sum(_count((stored == end) & (real != 0)) for end in ends)
        if finite.size:
            finite_count += finite.size
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
            mean += float((finite / count).sum())
    tally = Statistics(
        count,
        zeros=zeros / max(count, 1),
        nans=nans,
        infinities=count - finite_count - nans,
        saturated=saturated / max(count, 1) if ends else None,
    )
    if not finite_count:
        return tally
    mean = min(max(mean * (count / finite_count), low), high)
    edges = _edges(tensor.info, low, high)
    std, histogram = _distribution(tensor, mean, edges)
    return replace(
        tally, minimum=low, maximum=high, mean=mean, std=std, histogram=histogram, edges=edges
    )


def _count(mask: Array) -> int:
    return int(np.count_nonzero(mask))


def _chunks(tensor: Tensor) -> Iterator[tuple[Array, Array, Array]]:
    """Runs of stored values, their real values, and the finite ones among those, as float64."""
    info, array = tensor
    encoding = [np.asarray(part, np.float32) for part in (info.scale, info.offset)]
    if info.quantization_dim is not None:
        array = np.moveaxis(array, info.quantization_dim, -1)
    runs: Any = np.nditer(
        [array, *encoding],
        ["external_loop", "buffered", "zerosize_ok"],
        op_dtypes=[np.float64] * 3,
        casting="unsafe",
        buffersize=_CHUNK,
    )
    for stored, scale, offset in runs:
        real = (stored - offset) * scale if info.is_quantized else stored
        is_finite = np.isfinite(real)
        yield stored, real, real if is_finite.all() else real[is_finite]


def _edges(info: TensorInfo, low: float, high: float) -> tuple[float, ...]:
    """Equal bins. For integers, each spans a whole number of steps, so that none is a gap."""
    if low == high:
        margin = abs(low) / 2 or 0.5
        return low - margin, high + margin
    if info.dtype in ALL_FLOATS or isinstance(info.scale, tuple) or high - low > 2**24 * info.scale:
        return tuple(low * (1 - n / BINS) + high * (n / BINS) for n in range(BINS + 1))
    levels = round((high - low) / info.scale) + 1
    per_bin = math.ceil(levels / BINS)
    return tuple(low + (n - 0.5) * info.scale for n in range(0, levels + per_bin, per_bin))


def _distribution(
    tensor: Tensor, mean: float, edges: tuple[float, ...]
) -> tuple[float, tuple[int, ...]]:
    """The standard deviation and the histogram, in units that keep float64's largest finite."""
    bins, unit = len(edges) - 1, min(max(abs(edges[0]), abs(edges[-1])), 1e308)
    start, stop = edges[0] / unit, edges[-1] / unit
    counts, squares = np.zeros(bins, np.int64), 0.0
    for _, _, finite in _chunks(tensor):
        scaled = finite / unit
        positions = (scaled - start) * (bins / (stop - start or 1))
        counts += np.bincount(positions.astype(np.intp).clip(0, bins - 1), minlength=bins)
        squares += float(np.square(scaled - mean / unit).sum())
    return math.sqrt(squares / counts.sum()) * unit, tuple(counts.tolist())
