"""Folding a scale and a shift for each channel into the weights and bias before them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from armviz import layers as L
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import output_layers
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.tensor import Tensor, frozen
from armviz.layers.convolution.transpose_convolution import Transposed
from armviz.rewrites.rules import Exactness, Match, rule

_CONVOLUTIONS = (
    L.Convolution1d,
    L.Convolution2d,
    L.Convolution3d,
    L.DepthwiseConvolution2d,
    Transposed,
)
_WIDE_FLOATS = (DataType.Float32, DataType.Float64)
"""In a narrower type, the new weights would lose digits or overflow."""


class _Product(NamedTuple):
    """A layer that multiplies by weights and adds a bias."""

    site: Site
    weights: str
    bias: str
    """The slots."""
    weights_axis: int
    channel_axis: int
    """Where the output's channels are in the weights, and in the output."""


@rule(L.BatchNormalization, exactness=Exactness.Rounding)
def fold_batch_norm(at: Match) -> str | None:
    product = _product_giving(at, at.x)
    held = [_floats(at, at.source(slot)) for slot in ("mean", "variance", "beta", "gamma")]
    axis = at.layer.data_layout.channel_axis(at.site.input().rank)
    if product is None or product.channel_axis != axis or at.site.feeds:
        return None
    if len(vectors := [each.ravel() for each in held if each is not None]) < len(held):
        return None
    mean, variance, beta, gamma = (each.astype(np.float64) for each in vectors)
    with np.errstate(all="ignore"):
        gain = gamma / np.sqrt(variance + at.layer.eps)
        if not _fold(at, product, gain, beta - mean * gain):
            return None
    return f"Fold this batch normalization into the {product.site.layer.title} before it"


@rule(L.ElementwiseBinary, exactness=Exactness.Rounding)
def fold_scale_or_shift(at: Match) -> str | None:
    """A Mul or an Add by channel, which is how TFLite spells a batch normalization."""
    if at.layer.operation not in ("Mul", "Add"):
        return None
    a, b = at.node.inputs["input0"], at.node.inputs["input1"]
    x, held = (b, _floats(at, a)) if at.held(a) else (a, _floats(at, b))
    if x is None or held is None or (product := _product_giving(at, x)) is None:
        return None
    shape = at.info(x).shape or ()
    sizes = [1] * (len(shape) - held.ndim) + [*held.shape]
    if len(sizes) > len(shape) or sizes[product.channel_axis] != held.size:
        return None
    if held.size not in (1, shape[product.channel_axis]):
        return None
    vector = held.ravel().astype(np.float64)
    gain, shift = (vector, np.zeros(1)) if at.layer.operation == "Mul" else (np.ones(1), vector)
    with np.errstate(all="ignore"):
        if not _fold(at, product, gain, shift):
            return None
    return f"Fold this {at.layer.title} into the {product.site.layer.title} before it"


def _floats(at: Match, source: Handle | None) -> Array | None:
    held = at.held(source)
    return held.array if held and held.info.dtype in _WIDE_FLOATS else None


def _product_giving(at: Match, x: Handle) -> _Product | None:
    site = at.producer(x)
    layer: Any = site.layer
    if not at.only_reader_of(x) or getattr(layer, "fused_activation", None) or site.feeds:
        return None
    if site.output.dtype not in _WIDE_FLOATS or site.output.rank is None:
        return None
    if isinstance(layer, _CONVOLUTIONS):
        channel_axis = layer.data_layout.channel_axis(layer.rank)
        return _Product(site, "weights", "bias", layer.weights_axes[0], channel_axis)
    last = site.output.rank - 1
    if isinstance(layer, L.FullyConnected):
        return _Product(site, "weights", "bias", int(not layer.transpose_weight_matrix), last)
    if type(layer) is L.Gemm and layer.beta == 1:
        return _Product(site, "b", "c", int(not layer.transpose_b), last)
    return None


def _fold(at: Match, product: _Product, gain: Array, shift: Array) -> bool:
    """Plan it, if the weights are plain constants and the new ones are finite."""
    node, activation = product.site.node, getattr(at.layer, "fused_activation", None)
    source, bias_source = node.inputs[product.weights], node.inputs.get(product.bias)
    weights, bias = _floats(at, source), _floats(at, bias_source) if bias_source else np.zeros(1)
    if source is None or weights is None or bias is None or bias.size != (bias.shape or [1])[-1]:
        return False
    if activation and "fused_activation" not in node.layer.fields():
        return False
    channels, arrays = (product.site.output.shape or ())[product.channel_axis] or 1, {}
    if (gain != 1).any():
        if not _is_own(at, source, product):  # A copy of shared weights would grow the model.
            return False
        gains = np.broadcast_to(gain, channels).astype(weights.dtype)
        arrays[product.weights] = weights * _lined_up(gains, product, weights)
    if bias_source or shift.any():
        new_bias = np.broadcast_to(bias.ravel() * gain + shift, channels)
        arrays[product.bias] = new_bias.astype(product.site.output.dtype.numpy)
    if not all(np.isfinite(array).all() for array in arrays.values()):
        return False

    inputs = {slot: _held_as(at, product, slot, array) for slot, array in arrays.items()}
    fields: dict[str, Any] = {"fused_activation": activation} if activation else {}
    if product.bias in arrays and getattr(node.layer, "bias_enabled", None) is False:
        fields["bias_enabled"] = True
    origin = node.origin
    if origin and at.node.origin:  # The layer now gives the later tensor.
        origin = replace(origin, tensors=at.node.origin.tensors)
    layer = node.layer.replace(**fields)
    at.update(replace(node, layer=layer, inputs={**node.inputs, **inputs}, origin=origin))
    at.replace_with(Handle(node.name))
    return True


def _lined_up(gains: Array, product: _Product, weights: Array) -> Array:
    """One gain for each output channel, in a shape that multiplies the weights."""
    layer, rest = product.site.layer, [1] * (weights.ndim - 2)
    if not isinstance(layer, Transposed):
        return np.moveaxis(gains.reshape(-1, 1, *rest), 0, product.weights_axis)
    inputs_axis = layer.weights_axes[-1]  # An input channel's group picks its output channels.
    by_input = gains.reshape(layer.groups, -1, *rest)
    by_input = by_input.repeat(weights.shape[inputs_axis] // layer.groups, axis=0)
    return np.moveaxis(by_input, (0, 1), (inputs_axis, product.weights_axis))


def _is_own(at: Match, constant: Handle, product: _Product) -> bool:
    node = product.site.node
    is_read_once = [*node.sources()].count(constant) == 1
    is_private = at.network.consumers(constant.layer) == (node.name,)
    return is_read_once and is_private and constant.layer not in output_layers(at.network)


def _held_as(at: Match, product: _Product, slot: str, array: Array) -> Handle:
    """The constant in a slot with new values, or a new one if others read that too."""
    tensor = Tensor(product.site.output.with_shape(array.shape), frozen(array))
    source = product.site.node.inputs.get(slot)
    if source is None or not _is_own(at, source, product):
        return at.constant(tensor, slot)
    at.update(replace(at.network[source.layer].holding(tensor), made_up=False))
    return source
