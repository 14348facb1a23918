"""Telling a fault from what rounding explains."""

import math
from typing import NamedTuple

import numpy as np

from armviz.analysis.compare.measuring.differences import (
    Measurement,
    as_floats,
    measure,
    rms,
)
from armviz.analysis.compare.measuring.encodings import Grid, step_of
from armviz.core.tensors.dtypes import FLOATS, Array
from armviz.core.tensors.tensor import TensorInfo

# Shares of a tensor's range.
REORDERED_SUMS = 1e-5
OTHER_FORMULAS = 2e-4
_OTHER_KERNELS = 1e-3
_OTHER_KERNELS_IN_FEW_BITS = 2e-2
# Shares of its root mean square.
HALF_FLOAT_NOISE = 1e-2
QUANTIZATION_NOISE = 0.1

_PART_LEEWAY = 2.5
"""A channel or a part of a tensor may be so many times as far off as the whole."""
_SWAMPED = 3
"""No rounding makes an error so many times the signal."""
_CORRELATED = 0.99
_NEGLIGIBLE = 1e-6
"""Fast approximations, as of Sigmoid, are this far off however small their result is."""


class Results(NamedTuple):
    """What two layers give for the same inputs, in real values and in one layout."""

    ours: Array
    theirs: Array
    encodings: tuple[TensorInfo, TensorInfo]
    error: Measurement

    @property
    def rounding(self) -> float:
        """How far apart the two encodings may put one value."""
        return 0.51 * sum(map(step_of, self.encodings))

    def within_both_ranges(self) -> "Results":
        """Without what either encoding clips, which `storage_fault` judges."""
        x, y = self.ours, self.theirs
        first, second = map(Grid.of, self.encodings)
        whole = self.error.whole
        is_inside = second and second.low <= whole.low and whole.high <= second.high
        if second and not (is_inside and math.isfinite(whole.largest)):
            x = x.clip(second.low, second.high)
        if first:
            y = y.clip(first.low, first.high)
        is_same = x is self.ours and y is self.theirs
        return self if is_same else Results(x, y, self.encodings, measure(x, y))


def differ(error: Measurement, share: float, allowed: float = 0.0) -> bool:
    """Whether any value is off by more than `allowed` and a share of the range."""
    return any(part.largest > allowed and part.relative > share for part in error.parts)


def differ_from_runtime(results: Results, has_few_bits: bool) -> bool:
    """Whether values differ by more than two correct kernels may, given the same inputs."""
    encoding = results.encodings[0]
    share = _OTHER_KERNELS if encoding.dtype in FLOATS else 0.0
    allowed = 1.01 * step_of(encoding) + _NEGLIGIBLE
    return differ(results.error, _OTHER_KERNELS_IN_FEW_BITS if has_few_bits else share, allowed)


def exceeds_noise(
    results: Results, share: float, channel_axis: int | None = None, noise: Array | None = None
) -> bool:
    """Whether the error passes the rounding of the results, a share of the signal, and `noise`:
    how far rounding the weights moves each value."""
    spread, (whole, parts, _) = 0.0 if noise is None else rms(noise), results.error
    floor, leeway = results.rounding + spread, _PART_LEEWAY * share
    if not whole.rms <= floor + share * whole.signal:
        return True
    if any(part.rms > floor + spread + leeway * part.signal for part in parts):
        return True
    if channel_axis is None or results.ours.ndim < 2 or whole.largest <= floor:
        return False
    ours = _by_channel(results.ours, channel_axis)
    allowed = floor + spread + leeway * ours
    if noise is not None:  # A scale that is far too large also enlarges the noise.
        least = np.minimum(ours, _by_channel(results.theirs, channel_axis))
        most = results.rounding + _SWAMPED * (least + rms(least))
        allowed = np.minimum(allowed + 2 * _by_channel(noise, channel_axis), most)
    return bool((_by_channel(results.ours - results.theirs, channel_axis) > allowed).any())


def _by_channel(values: Array, axis: int) -> Array:
    """The root mean square of each channel."""
    axes, floats = list(range(values.ndim)), as_floats(values)
    squares = np.einsum(floats, axes, floats, axes, [axes[axis]])
    return np.asarray(np.sqrt(squares * (values.shape[axis] / values.size)))


@np.errstate(all="ignore")
def described(results: Results) -> str:
    """What is wrong with values that differ, where that is plain."""
    x, y = as_floats(results.ours), as_floats(results.theirs)
    for test, what in ((np.isinf, "overflows"), (np.isnan, "gives NaN")):
        for side, other, encoding in zip((x, y), (y, x), results.encodings, strict=True):
            if (test(side) & np.isfinite(other)).any():
                return f"{what} in {encoding.dtype}"
    if not y.any():
        return "gives only zeros"
    gain = gain_between(x, y)
    is_plain = (
        gain and not 0.99 < gain < 1.01 and abs(gain - 1) * rms(x) > results.error.whole.rms / 2
    )
    return f"values are {gain:.3g} times as large" if is_plain else ""


@np.errstate(all="ignore")
def gain_between(ours: Array, theirs: Array) -> float | None:
    """The factor that makes the one into the other, if there nearly is one."""
    xx, xy, yy = (np.vdot(*pair) for pair in ((ours, ours), (ours, theirs), (theirs, theirs)))
    return float(xy / xx) if xy > _CORRELATED * np.sqrt(xx) * np.sqrt(yy) > 0 else None
