"""Convolutions and pools along one axis, in groups, or with dilation."""

from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.tensors.dtypes import Array
from armviz.formats.exporter.formulas import IN_TWO_AXES, with_height
from armviz.formats.exporter.refusals import Inexpressible
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.values import Value, concat

_TRANSPOSED = (L.TransposeConvolution1d, L.TransposeConvolution2d)


def _with_height(x: Value, axis: int) -> Value:
    return x.reshape(x.resized(axis, 1, x.shape[axis]))


def _in_two_axes(at: Original, layer: Any) -> tuple[Any, Value]:
    """The layer and its input, with a height of 1 if they have only a width."""
    x = at.input("input")
    if type(layer) not in IN_TWO_AXES:
        return layer, x
    return with_height(layer), _with_height(x, layer.data_layout.index("W"))


def _convolution(at: Original, original: Any) -> Result:
    groups = original.group_count(at.site)
    if groups == 1 and type(original) not in IN_TWO_AXES:
        return None
    (layer, x), weights = _in_two_axes(at, original), at.input("weights")
    if type(original) in IN_TWO_AXES:
        weights = _with_height(weights, original.weights_axes[1])
    bias = [at.input("bias").flat()] if at.has("bias") else []
    outputs, *kernel, inputs = layer.weights_axes
    if isinstance(layer, L.Convolution2d) and groups > 1 and weights.shape[inputs] == 1:
        shared = {name: getattr(layer, name) for name in L.DepthwiseConvolution2d.fields()}
        filters = weights.transpose([inputs, *kernel, outputs])
        return x.through(L.DepthwiseConvolution2d(**shared), filters, *bias, to=at.type())
    single = layer.replace(groups=1)
    if vars(layer).get("auto_groups"):
        single = single.replace(auto_groups=False)
    if isinstance(layer, _TRANSPOSED) and layer.output_shape:
        sizes = [layer.output_shape[axis] for axis in layer.data_layout.spatial_axes(4)]
        single = single.replace(output_shape=(), output_shape_enabled=None, output_size=sizes)
    channels = layer.data_layout.channel_axis(x.rank)
    parts = zip(
        x.split(channels, groups),
        weights.split(inputs if isinstance(layer, _TRANSPOSED) else outputs, groups),
        *(each.split(0, groups) for each in bias),
        strict=True,
    )
    return concat([part.through(single, *held, to=at.type()) for part, *held in parts], channels)


def _pool_along_one_axis(at: Original, original: L.Pooling1d) -> Result:
    if original.indices:
        return None
    layer, x = _in_two_axes(at, original)
    return x.through(layer, to=at.type())


def _pool_by_taps(at: Original, layer: L.Pooling1d | L.Pooling2d | L.Pooling3d) -> Result:
    """With dilation, or of any power: one axis at a time, one Gather for each tap."""
    if layer.indices or layer.fused_activation:
        raise Inexpressible("Arm NN has no such pool, and none that gives indices")
    is_max, power = layer.pool_type == "Max", {"L2": 2, "Lp": layer.p}.get(layer.pool_type, 1)
    x = at.x if layer.pool_type in ("Max", "Average") else abs(at.x).binary("Power", power)
    for axis, taps in layer.taps(at.site).items():
        size = x.shape[axis]
        blank = x.like(np.full(x.resized(axis, 1), -np.inf if is_max else 0))
        padded, picks = concat([x, blank], axis), np.where((taps < 0) | (taps >= size), size, taps)
        x = padded.take(picks, axis).reduce("Max" if is_max else "Sum", [axis + 1])
        x = x.reshape(padded.resized(axis, len(taps)))
    if layer.pool_type in ("Average", "L2"):
        x = x / _window_sizes(at, layer)
    return x if power == 1 else x.binary("Power", 1 / power)


def _window_sizes(at: Original, layer: Any) -> Array:
    """What each window's sum is divided by. Over ones, that is the sum over the mean."""
    ones = np.ones(at.site.input().known_shape, np.float32)
    totals, means = (
        np.reshape(layer.replace(pool_type=kind, p=1).compute(at.site, ones), at.shape)
        for kind in ("Lp", "Average")
    )
    return np.divide(totals, means, out=np.ones_like(means), where=means != 0)


RULES = [
    Rule((L.Convolution1d, L.Convolution2d, L.Convolution3d, *_TRANSPOSED), _convolution),
    Rule(L.Pooling1d, _pool_along_one_axis),
]
LAST_RESORTS = [Rule((L.Pooling1d, L.Pooling2d, L.Pooling3d), _pool_by_taps)]
