"""Rules for what Arm NN's descriptors have no field for."""

import math
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.errors import RunError
from armviz.core.inference.workload import run_workload
from armviz.core.ir.constants import holder_of
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.tensor import Tensor
from armviz.formats.armnn.descriptors import held_slots
from armviz.formats.armnn.lowering.builder import Outputs, Rule, Step, shape_of
from armviz.formats.armnn.schema import LAYER_TYPES
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.exporter.weights import (
    needs_spreading,
    order_between,
    plain_crops,
    spread_kernel,
    transposed,
)
from armviz.layers._rules.fused_activation import BOUNDS, is_implied
from armviz.layers._rules.windows import Sliding

_RESHAPING = (L.Reshape, L.EnsureShape, L.ExpandDims, L.Flatten, L.Identity, L.Squeeze)
_ALONG_EVERY_AXIS = (L.Pad, L.Permute, L.Slice, L.StridedSlice, L.Tile, L.Transpose)
_INT32 = range(-(2**31), 2**31)


def _connected_constant(step: Step, layer: L.Constant) -> Outputs:
    """It gives what it is given."""
    if not step.inputs:
        return None
    if held := step.builder.value(step.x):
        return [step.constant(held._replace(info=step.site.output))]
    return step.instead(L.Reshape(target_shape=step.shape(step.x)), step.x)


def folded(step: Step, layer: Layer) -> Outputs:
    """Its results as Constants, if constants decide its inputs."""
    values = {x.slot: (step.builder.value(step.inputs[x.slot]), x) for x in step.site.inputs}
    stored = {slot: held.array.reshape(x.known_shape) for slot, (held, x) in values.items() if held}
    if not stored or len(stored) < len(values):
        return None
    try:
        results = run_workload(step.site, stored)
    except RunError as error:
        raise Inexpressible(str(error)) from None
    return [*map(step.constant, map(Tensor, step.site.outputs, results))]


def _foreign_constant(step: Step, layer: Layer) -> Outputs:
    is_foreign = layer.is_built_in() and layer.kind not in LAYER_TYPES
    varies = layer.is_state or isinstance(layer, L.RandomNormal)
    return folded(step, layer) if is_foreign and not varies else None


def _broadcast(step: Step, layer: L.BroadcastTo) -> Outputs:
    source, target = step.shape(step.x), shape_of(step.site.output)
    source = (1,) * (len(target) - len(source)) + source
    multiples = [wide // max(narrow, 1) for wide, narrow in zip(target, source, strict=True)]
    return step.instead(L.Tile(multiples=multiples), step.reshaped(step.x, source))


def _computed_weights(step: Step, layer: Layer) -> Outputs:
    """A layer that holds its weights needs their values."""
    held = {
        slot: step.constant(value)
        for slot in held_slots(layer)
        if (source := step.inputs.get(slot)) and not holder_of(step.builder.network, source)
        if (value := step.builder.value(source))
    }
    return step.again(None, None, **held) if held else None


def _reshaping(step: Step, layer: Layer) -> Outputs:
    plain = L.Reshape(target_shape=shape_of(step.site.output))
    return None if layer == plain else step.instead(plain, step.x)


def _moved_scalar(step: Step, layer: Layer) -> Outputs:
    """A scalar has no axis to move along. A Concat of one input copies it, and requantizes."""
    return None if step.site.input().rank else step.instead(L.Concat(), step.x)


def _rank_of_scalar(step: Step, layer: L.Rank) -> Outputs:
    return None if step.site.input().rank else [step.filled([0], step.site.output)]


def unfused(step: Step, layer: Any) -> Outputs:
    """Rounding keeps the order of values, so it may as well come before the clamp."""
    if (fused := getattr(layer, "fused_activation", None)) is None:
        return None
    result, *others = step.again(layer.replace(fused_activation=None))
    (low, high), info = BOUNDS[fused], step.site.output
    if info.dtype is DataType.Signed32:  # An Activation does not take integers.
        for operation, bound in (("Maximum", low), ("Minimum", min(high, _INT32[-1]))):
            limit = step.filled([bound], info)
            result = step.add(L.ElementwiseBinary(operation=operation), result, limit)
    elif math.isinf(high) and not is_implied(fused, info):
        result = step.add(L.Activation(function="ReLu"), result)
    elif not is_implied(fused, info):
        result = step.add(L.Activation(function="BoundedReLu", a=high, b=low), result)
    return [result, *others]


def _weights_layout(step: Step, layer: Any) -> Outputs:
    if layer.weights_layout is None:
        return None
    usual = layer.replace(weights_layout=None)
    order = order_between(layer, usual)
    if (held := step.builder.value(step.inputs["weights"])) is None:
        moved = step.add(L.Transpose(dim_mappings=order), step.inputs["weights"])
        return step.again(usual, weights=moved)
    return step.again(usual, weights=step.constant(transposed(held, order)))


def _transposed_geometry(step: Step, layer: L.TransposeConvolution2d) -> Outputs:
    """Arm NN can only crop. Zeros in the kernel make up for dilation and for a larger output."""
    windows = layer.windows(step.site)
    plain = layer.replace(**plain_crops(layer, windows))
    if plain == layer or (held := step.builder.value(step.inputs["weights"])) is None:
        return None
    if not needs_spreading(windows):
        return step.again(plain)
    spread = spread_kernel(held, layer.weights_axes[1:3], windows)
    return step.again(plain, weights=step.constant(spread))


def _padding(step: Step, layer: Sliding) -> Outputs:
    overhangs = getattr(layer, "counts_overhang", False)
    if layer.padding is L.Padding.Explicit and not overhangs:
        return None
    fields: dict[str, Any] = {"padding": L.Padding.Explicit}
    for along, window in zip(layer.directions, layer.windows(step.site), strict=True):
        fields |= {along.before: window.before, along.after: window.after}
    if isinstance(layer, L.Pooling2d | L.Pooling3d) and (overhangs or layer.padding.is_same):
        fields |= {"counts_overhang": False, "output_shape_rounding": "Floor"}
    return step.again(layer.replace(**fields))


def _automatic_groups(step: Step, layer: L.Convolution2d) -> Outputs:
    if not layer.auto_groups:
        return None
    return step.again(layer.replace(auto_groups=False, groups=layer.group_count(step.site)))


def _dense_rows(step: Step, layer: L.FullyConnected) -> Outputs:
    if not layer.keep_num_dims and step.site.input().rank in (2, 4):
        return None
    length = step.shape(step.inputs["weights"])[layer.transpose_weight_matrix]
    rows = step.reshaped(step.x, (math.prod(step.shape(step.x)) // length, length))
    return step.again(layer.replace(keep_num_dims=False), input=rows)


def _kept_axis(step: Step, layer: L.ArgMinMax) -> Outputs:
    return step.again(layer.replace(keep_dims=False)) if layer.keep_dims else None


def _empty_reduction(step: Step, layer: Any) -> Outputs:
    if not layer.empty_means_none:
        return None
    if layer.reduced_axes(step.site):
        return step.again(layer.replace(empty_means_none=False))
    return step.instead(L.Concat(), step.x)


def _flattened_softmax(step: Step, layer: Any) -> Outputs:
    if not layer.flatten:
        return None
    shape = step.shape(step.x)
    rows = step.reshaped(step.x, (math.prod(shape[: layer.axis]), math.prod(shape[layer.axis :])))
    return step.again(layer.replace(flatten=False, axis=-1), input=rows)


def _averaged_window(step: Step, layer: L.Normalization) -> Outputs:
    if not (layer.averaged and layer.norm_size % 2):  # Arm NN's window is centred.
        return None
    return step.again(layer.replace(averaged=False, alpha=layer.alpha / layer.norm_size))


def _part_of_shape(step: Step, layer: L.Shape) -> Outputs:
    if not layer.settings():
        return None
    axes = range(step.site.input().rank)[layer.start : layer.end]
    return [step.add(L.Slice(begin=[axes.start], size=[len(axes)]), *step.again(L.Shape()))]


def _dropped_axis(step: Step, layer: L.Splitter) -> Outputs:
    if not layer.drop_axis or "drop_axis" in layer.idle_fields():
        return None
    return step.again(L.Splitter(axis=layer.axis, num_views=layer.output_count()))


def _slice_masks(step: Step, layer: L.StridedSlice) -> Outputs:
    """Arm NN takes one entry for each axis, and ignores the masks that say otherwise."""
    has_extras = layer.axes is not None or layer.end_is_offset
    fits = all(n in _INT32 for n in (*layer.begin, *layer.end, *(layer.stride or ())))
    if fits and not (has_extras or layer.ellipsis_mask or layer.new_axis_mask):
        return None
    cuts = [cut for cut in layer.subscripts(step.site)[:-1] if cut is not None]
    spans = [
        range(size)[cut if isinstance(cut, slice) else slice(cut, cut + 1 or None)]
        for cut, size in zip(cuts, step.shape(step.x), strict=True)
    ]
    plain = L.StridedSlice(
        begin=[span.start for span in spans],
        end=[max(span.stop, 0) for span in spans],
        stride=[span.step for span in spans],
        end_mask=sum(1 << axis for axis, span in enumerate(spans) if span.stop < 0),
    )
    return step.again(plain)


def _lstm_states(step: Step, layer: Any) -> Outputs:
    """Arm NN's LSTMs take both states and give all their outputs."""
    x, shape = step.info(step.x), step.shape(step.x)
    batch = shape[layer.time_major and len(shape) == 3]
    units, width = step.shape(step.inputs["recurrent_to_cell_weights"])
    zeros: dict[str, Handle] = {
        slot: step.filled(np.zeros((batch, size), np.float32), x)
        for slot, size in (("output_state_in", width), ("cell_state_in", units))
        if slot not in step.inputs
    }
    if not layer.output_only:
        return step.again(None, None, **zeros) if zeros else None
    whole = layer.replace(output_only=False, with_states=False)
    types = dict(zip(layer.output_names(), step.site.outputs, strict=True))
    types.setdefault("cell state", step.info((step.inputs | zeros)["cell_state_in"]))
    results = step.again(
        whole, [types.get(n, types["output"]) for n in whole.output_names()], **zeros
    )
    return [results[whole.output_names().index(name)] for name in layer.output_names()]


RULES: list[Rule] = [
    (L.Constant, _connected_constant),
    (Layer, _foreign_constant),
    (L.BroadcastTo, _broadcast),
    (Layer, _computed_weights),
    (_RESHAPING, _reshaping),
    (_ALONG_EVERY_AXIS, _moved_scalar),
    (L.Rank, _rank_of_scalar),
    (Layer, unfused),
    ((L.Convolution2d, L.Convolution3d, L.TransposeConvolution2d), _weights_layout),
    (L.TransposeConvolution2d, _transposed_geometry),
    ((L.Convolution2d, L.Convolution3d, L.DepthwiseConvolution2d), _padding),
    ((L.Pooling2d, L.Pooling3d), _padding),
    (L.Convolution2d, _automatic_groups),
    (L.FullyConnected, _dense_rows),
    (L.ArgMinMax, _kept_axis),
    ((L.Mean, L.Reduce), _empty_reduction),
    ((L.Softmax, L.LogSoftmax), _flattened_softmax),
    (L.Normalization, _averaged_window),
    (L.Shape, _part_of_shape),
    (L.Splitter, _dropped_axis),
    (L.StridedSlice, _slice_masks),
    ((L.Lstm, L.UnidirectionalSequenceLstm), _lstm_states),
]
