"""Folding a Pad into the padding of the window that reads it."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from armviz import layers as L
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import stored_range
from armviz.layers._rules.windows import Padding, Sliding
from armviz.layers.pooling import Pooling
from armviz.rewrites.rules import Exactness, Match, rule

Widths: TypeAlias = Sequence[tuple[int, int]]

_CONVOLUTIONS = (L.Convolution1d, L.Convolution2d, L.Convolution3d, L.DepthwiseConvolution2d)


@rule(*_CONVOLUTIONS, Pooling, exactness=Exactness.Rounding)
def fold_pad(at: Match) -> str | None:
    pad, layer = at.producer(at.x), at.layer
    if not isinstance(pad.layer, L.Pad | L.PadOrCrop) or not at.only_reader_of(at.x):
        return None
    if at.x in [x.source for x in at.site.inputs[1:]] or at.site.feeds:
        return None
    if (added := _spatial_widths(pad, layer)) is None or (own := _own_widths(at.site)) is None:
        return None
    widths = [(a + c, b + d) for (a, b), (c, d) in zip(added, own, strict=True)]
    if isinstance(layer, Pooling):
        if not _pool_reads_alike(at.site, layer, pad, own, widths):
            return None
        if layer.pool_type is L.PoolingAlgorithm.Average:
            layer = layer.replace(padding_method=L.PaddingMethod.IgnoreValue)
    elif not _holds_zeros(pad):
        return None
    at.edit(_padded(layer, at.site, pad, widths), input=pad.input().source)
    return f"Fold the Pad before this {layer.title} into its own padding"


def _spatial_widths(pad: Site, window: Sliding) -> Widths | None:
    """What a Pad adds, if that is only a border of one value around the window's axes."""
    layer: Any = pad.layer
    is_plain = isinstance(layer, L.Pad)
    if any(x.value is None for x in pad.feeds.values()):
        return None
    if (layer.padding_mode if is_plain else layer.mode) != "Constant":
        return None
    if not pad.input().info.same_encoding(pad.output) or (not is_plain and min(layer.pads) < 0):
        return None
    widths = dict(layer.margins(pad).widths)
    spatial = [widths.pop(axis, (0, 0)) for axis in window.data_layout.spatial_axes(window.rank)]
    return None if any(map(any, widths.values())) else spatial


def _own_widths(site: Site) -> Widths | None:
    layer: Any = site.layer
    if layer.padding.is_same:
        return _same_widths(layer, site, site.input())
    pads = (layer.pads(along) for along in layer.directions)
    return [(pair[0].value, pair[1].value) if pair else (0, 0) for pair in pads]


def _holds_zeros(pad: Site) -> bool:
    layer: Any = pad.layer
    return layer.pad_value in (None, pad.output.offset if pad.output.is_quantized else 0)


def _holds_least(pad: Site) -> bool:
    """Whether no element can be less than the border, so that it wins no maximum."""
    layer: Any = pad.layer
    if not pad.output.is_quantized:
        return bool(layer.pad_value == -np.inf)
    stored = pad.output.offset if layer.pad_value is None else layer.pad_value
    return bool(stored == stored_range(pad.output.dtype)[0])


def _pool_reads_alike(site: Site, pool: Pooling, pad: Site, own: Widths, widths: Widths) -> bool:
    """A pool never reads its own padding, and drops or refuses a window that lies wholly there."""
    steps = [(getattr(pool, x.stride), getattr(pool, x.dilation, 1)) for x in pool.directions]
    if not all(stride > 0 and dilation == 1 for stride, dilation in steps):
        return False
    if pool.output_shape_rounding is L.OutputShapeRounding.Ceiling or pool.output_count() > 1:
        return False
    if any(max(pair) >= size for pair, size in zip(widths, pool.kernel_shape(site), strict=True)):
        return False
    if pool.pool_type is L.PoolingAlgorithm.Max:
        return _holds_least(pad)
    counts_own = pool.padding_method is L.PaddingMethod.IgnoreValue or not any(map(any, own))
    return pool.pool_type is L.PoolingAlgorithm.Average and counts_own and _holds_zeros(pad)


def _padded(layer: Sliding, site: Site, pad: Site, widths: Widths) -> Sliding:
    """The layer with this padding: as Same where that pads alike, since TFLite has no other."""
    sides = [side for along in layer.directions for side in (along.before, along.after)]
    same = layer.replace(padding=Padding.Same, **dict.fromkeys(sides, 0))
    if layer.padding is not Padding.Explicit and _same_widths(same, site, pad.input()) == widths:
        return same
    pads = zip(sides, (width for pair in widths for width in pair), strict=True)
    return layer.replace(padding=Padding.Explicit, **dict(pads))


def _same_widths(layer: Sliding, site: Site, x: Operand) -> Widths | None:
    """What Same padding adds around a tensor."""
    axes, widths = layer.data_layout.spatial_axes(layer.rank), []
    for along, axis, kernel in zip(layer.directions, axes, layer.kernel_shape(site), strict=True):
        size, stride = x.shape[axis], getattr(layer, along.stride) or 1
        if size is None and stride > 1:  # With a stride of 1, the size makes no difference.
            return None
        size = size or 1
        window = layer.window(along, size, -(-size // stride), kernel)
        widths.append((window.before, window.after))
    return widths
