"""Constant weights, rearranged for a format that wants another layout or a plainer window."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armviz.core.tensors.tensor import Tensor, TensorInfo, frozen
from armviz.kernels.windows import Window


def transposed(weights: Tensor, order: Sequence[int]) -> Tensor:
    """Scales for each channel follow their axis."""
    info, array = weights.info, weights.array.transpose(order)
    axis = info.quantization_dim
    moved = None if axis is None else [*order].index(axis % len(order))
    return Tensor(TensorInfo(array.shape, info.dtype, info.scale, info.offset, moved), array)


def order_between(layer: Any, other: Any) -> list[int]:
    """The order of axes that takes one convolution's weights to another's layout."""
    return [old for _, old in sorted(zip(other.weights_axes, layer.weights_axes, strict=True))]


def spread_kernel(weights: Tensor, axes: Sequence[int], windows: Sequence[Window]) -> Tensor:
    """A transposed convolution's, with zeros that stand for its dilation and a larger output."""
    info, array = weights
    shape, taps = [*array.shape], [slice(None)] * array.ndim
    for axis, window in zip(axes, windows, strict=True):
        extent = (window.kernel - 1) * window.dilation + 1
        shape[axis] = extent + max(-window.past_end, 0)
        taps[axis] = slice(0, extent, window.dilation)
    spread = np.full(shape, np.ravel(info.offset)[0], array.dtype)
    spread[*taps] = array
    return Tensor(info.with_shape(spread.shape), frozen(spread))


def needs_spreading(windows: Sequence[Window]) -> bool:
    return any(each.past_end < 0 or min(each.kernel, each.dilation) > 1 for each in windows)


def plain_crops(layer: Any, windows: Sequence[Window]) -> dict[str, Any]:
    """The fields that go with the spread kernel: no dilation or output size, and only crops."""
    fields: dict[str, Any] = dict.fromkeys(("output_shape", "output_padding", "output_size"), ())
    for along, window in zip(layer.directions, windows, strict=True):
        after = max(window.past_end, 0)
        fields |= {along.dilation: 1, along.before: window.before, along.after: after}
    return fields | {"padding": "Explicit", "output_shape_enabled": None}
