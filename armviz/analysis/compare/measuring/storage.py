"""Whether a quantized tensor's scale suits the values that it is to hold."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from armviz.analysis.compare.measuring.differences import (
    Difference,
    as_floats,
    rms,
)
from armviz.analysis.compare.measuring.encodings import Grid
from armviz.core.tensors.dtypes import Array

FEW_STEPS = 7
"""Values that span fewer have lost over five of their eight bits."""
_COARSE = {FEW_STEPS: 0.03, 2 * FEW_STEPS: 0.15}
"""For values that span fewer steps than this, the share of the signal that they may lose."""
_CLIPPED = {3.5: 0.03, 1: 0.5}
"""The same for values that reach so many times as far as the range. Data that calibration has not
seen goes some way outside."""
_FEW_VALUES = 8
_NEARLY_ALL = 0.9
_LOSS_OF_FEW = 0.3
"""A few values may be small by chance, so they may lose this share."""
_FAR_SMALLER = 32
_LEAST_MASKED = 1 / 64


def storage_fault(
    values: Array, grid: Grid, is_bounded: bool, next_layer: Callable[[Array], Array]
) -> str:
    """Why a scale does not suit the values that it is to hold. Empty if it does.

    With `is_bounded`, the layer is one like Sigmoid, whose range is set whatever the data.
    Clipping that the next layer would do anyway, as a ReLU does, loses nothing.
    """
    low, high = float(values.min(initial=0)), float(values.max(initial=0))
    if not math.isfinite(high - low):  # A mask of -inf is meant to be clipped.
        finite = np.nan_to_num(values, posinf=0, neginf=0)
        return storage_fault(finite, grid, is_bounded, next_layer)
    if _is_clipped(values, low, high, grid, next_layer):
        return f"clips {low:.3g}..{high:.3g} to {grid.low:.3g}..{grid.high:.3g}"
    if is_bounded and grid.high < 1.01:
        return ""
    if high < max(_COARSE) * grid.step and low < 0:
        positive = values.clip(min=0)
        if np.array_equal(next_layer(values), next_layer(positive)):
            values, low = positive, 0
    steps = (high - low) / grid.step
    if any(steps < few and _loses(values, grid.step, share) for few, share in _COARSE.items()):
        return f"a step of {grid.step:.3g} is too coarse for {low:.3g}..{high:.3g}"
    if FEW_STEPS * grid.step > 1 and (size := _crowded_out(values, grid.step)):
        return f"a step of {grid.step:.3g} wipes out the values up to {size:.3g}"
    return ""


def _is_clipped(
    values: Array, low: float, high: float, grid: Grid, next_layer: Callable[[Array], Array]
) -> bool:
    if grid.low - grid.step <= low and high <= grid.high + grid.step:
        return False
    lost = Difference.between(next_layer(values), next_layer(values.clip(grid.low, grid.high)))
    reach = 1 + lost.largest / max(grid.high, -grid.low)
    return any(reach > far and lost.rms > share * lost.signal for far, share in _CLIPPED.items())


def _loses(values: Array, step: float, share: float) -> bool:
    """Whether rounding changes values by more than a share of them."""
    lost = rms(values - np.rint(values / step) * step)
    return lost > (_LOSS_OF_FEW if values.size < _FEW_VALUES else share) * rms(values)


def _crowded_out(values: Array, step: float) -> float:
    """The size of the small values that share a scale with far larger ones, and are lost.

    Most activations have many small values that do not matter. These matter, as they fill
    channels of their own or lie beside a mask.
    """
    sizes = np.abs(as_floats(values))
    peak = float(sizes.max())
    large = sizes > min(FEW_STEPS * step / 2, peak / _FAR_SMALLER)
    small = ~large & (sizes > 0)
    if not small.any() or not _loses(values[small], step, _COARSE[FEW_STEPS]):
        return 0.0
    is_mask = np.count_nonzero(sizes > peak * _NEARLY_ALL) > _NEARLY_ALL * np.count_nonzero(large)
    is_mask &= np.count_nonzero(large) >= _LEAST_MASKED * values.size
    if is_mask or any(share > _NEARLY_ALL for share in _shares_in_own_slices(small, large)):
        return float(sizes[small].max())
    return 0.0


def _shares_in_own_slices(small: Array, large: Array) -> Iterator[float]:
    """For each axis, the share of small values that lie in a run of slices with no large one."""
    for axis, size in enumerate(small.shape):
        others = tuple(n for n in range(small.ndim) if n != axis)
        is_free = ~large.any(others)
        if small.size > size and np.count_nonzero(np.diff(is_free)) <= 2:
            yield float(small.sum(others)[is_free].sum() / small.sum())
