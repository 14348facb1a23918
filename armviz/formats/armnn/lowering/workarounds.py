"""Exact ways round what Arm NN 23.08's deserializer, optimizer or CpuRef gets wrong."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.armnn.descriptors import views_of
from armviz.formats.armnn.lowering.builder import Outputs, Rule, Step
from armviz.formats.exporter.refusals import Inexpressible
from armviz.layers._rules.windows import Sliding

_FLOAT32, _SIGNED32 = TensorInfo(None), TensorInfo(None, DataType.Signed32)
_EXACT_IN_FLOAT32 = 2**24
_THROUGH_FLOAT32 = (L.Concat, L.Gather, L.GatherNd, L.ReverseV2, L.Stack, L.Tile)


def _symmetric_bytes(step: Step, layer: Layer) -> Outputs:
    """CpuRef has QSymmS8 mostly as weights. QAsymmS8 with offset 0 holds the same values."""
    if layer.converts_type or layer.is_boundary:
        return None
    if not any(_is_symmetric(step.info(step.inputs[x.slot])) for x in step.site.data_inputs):
        return None
    inputs = {
        slot: _retyped(step, source, _asymmetric(step.info(source)))
        for slot, source in step.inputs.items()
    }
    results = step.again(None, [*map(_asymmetric, step.site.outputs)], **inputs)
    return [_retyped(step, *pair) for pair in zip(results, step.site.outputs, strict=True)]


def _is_symmetric(info: TensorInfo) -> bool:
    return info.dtype is DataType.QSymmS8 and not info.is_per_axis


def _asymmetric(info: TensorInfo) -> TensorInfo:
    return TensorInfo(info.shape, DataType.QAsymmS8, info.scale) if _is_symmetric(info) else info


def _retyped(step: Step, source: Handle, info: TensorInfo) -> Handle:
    """The same stored values in another type."""
    if step.info(source).dtype is info.dtype:
        return source
    if held := step.builder.value(source):
        return step.constant(Tensor(info.with_shape(held.array.shape), held.array))
    return step.add(L.Cast(), source, like=info)


def _later_outputs(step: Step, layer: L.Reshape | L.Stack) -> Outputs:
    """The deserializer takes an input's info from its producer's first output, whichever it is."""
    copies = {}
    for slot, source in step.inputs.items():
        own, first = step.info(source), step.info(Handle(source.layer))
        if not own.same_encoding(first) or (isinstance(layer, L.Stack) and own != first):
            copies[slot] = step.add(L.Concat(), source)
    return step.again(None, None, **copies) if copies else None


def _reshape_with_new_scale(step: Step, layer: L.Reshape) -> Outputs:
    """The deserializer gives a Reshape its input's scale. A Cast keeps the stored values."""
    if step.site.output.same_encoding(own := step.info(step.x)):
        return None
    return [step.add(L.Cast(), *step.again(types=[own]), like=step.site.output)]


def _scalar_rank(step: Step, layer: Layer) -> Outputs:
    """Rank gives a scalar, which most layers take for another shape than one of size 1."""
    ranks = {
        slot: step.add(L.Reshape(target_shape=(1,)), source)
        for slot, source in step.inputs.items()
        if isinstance(step.producer(source).layer, L.Rank) and not isinstance(layer, L.Reshape)
    }
    return step.again(None, None, **ranks) if ranks else None


def _boolean_constant(step: Step, layer: L.Constant) -> Outputs:
    """CpuRef's Constant holds no Booleans."""
    if step.site.output.dtype is not DataType.Boolean or (held := step.site.node.data) is None:
        return None
    numbers, zero = step.filled(held.array, _SIGNED32), step.filled(0, _SIGNED32)
    return step.instead(L.Comparison(operation="NotEqual"), numbers, zero)


def _dequantized_constant(step: Step, layer: L.Dequantize) -> Outputs:
    """The optimizer folds these itself, and makes zeros of some types."""
    if (held := step.builder.value(step.x)) is None:
        return None
    return [step.filled(decode(held.array, held.info), step.site.output)]


def _equal_ranks(step: Step, layer: Layer) -> Outputs:
    shapes = {slot: step.shape(source) for slot, source in step.inputs.items()}
    rank = max(map(len, shapes.values()))
    widened = {
        slot: step.reshaped(step.inputs[slot], (1,) * (rank - len(shape)) + shape)
        for slot, shape in shapes.items()
        if len(shape) < rank
    }
    return step.again(None, None, **widened) if widened else None


def _pad_of_rank_5(step: Step, layer: L.Pad) -> Outputs:
    """CpuRef never copies such an input, so one axis is padded at a time, in three axes."""
    shape, result = [*step.shape(step.x)], step.x
    if len(shape) != 5 or layer.padding_mode is not L.PaddingMode.Constant:
        return None
    for axis in [axis for axis, pair in enumerate(layer.pad_list) if any(pair)] or [0]:
        pair = layer.pad_list[axis]
        flat = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
        pad = layer.replace(pad_list=[(0, 0), pair, (0, 0)])
        (result,) = step.again(pad, input=step.reshaped(result, flat))
        shape[axis] += sum(pair)
    return [result]


def _window_after_pad(step: Step, layer: Sliding) -> Outputs:
    """The optimizer folds a Pad into the window's own, whatever its mode. A Reshape stops that."""
    pad = step.producer(step.x).layer
    if not isinstance(pad, L.Pad):
        return None
    if pad.padding_mode is L.PaddingMode.Constant and not isinstance(layer, L.Pooling2d):
        return None
    return step.again(input=_copy(step, step.x))


def _overlapping_views(step: Step, layer: L.Splitter) -> Outputs:
    """CpuRef gives a shared element only to the first view, so each gets a Splitter."""
    if not layer.has_overlap:
        return None
    return [
        step.again(L.Splitter(view_origins=[origin], view_sizes=[size]), [info])[0]
        for origin, size, info in zip(*views_of(step.site, layer), step.site.outputs, strict=True)
    ]


def _normalization(step: Step, layer: L.Normalization) -> Outputs:
    """CpuRef reads Within's input as NCHW, and stores any result with the input's scale."""
    if layer.norm_channel_type == "Within" and layer.data_layout.channels_last:
        first = step.add(L.Transpose(dim_mappings=(0, 3, 1, 2)), step.x)
        results = step.again(layer.replace(data_layout="NCHW"), input=first)
        return [step.add(L.Transpose(dim_mappings=(0, 2, 3, 1)), *results)]
    if step.site.output.same_encoding(step.info(step.x)):
        return None
    return [_as_output(step, *step.again(None, [_FLOAT32], input=_as_float32(step)))]


def _soft_relu(step: Step, layer: L.Activation) -> Outputs:
    """The deserializer reads it as Sigmoid. It is max(x, 0) + log(1 + exp(−|x|))."""
    if layer.function != "SoftReLu":
        return None
    x = rest = _as_float32(step)
    for operation in ("Abs", "Neg", "Exp"):
        rest = step.add(L.ElementwiseUnary(operation=operation), rest)
    rest = step.add(L.Activation(function="Linear", a=1, b=1), rest)
    rest = step.add(L.ElementwiseUnary(operation="Log"), rest)
    return [
        _as_output(step, step.add(L.Addition(), step.add(L.Activation(function="ReLu"), x), rest))
    ]


def _as_float32(step: Step) -> Handle:
    info = step.info(step.x)
    if info.dtype is DataType.Float32:
        return step.x
    return step.add(L.Dequantize() if info.is_quantized else L.Cast(), step.x, like=_FLOAT32)


def _as_output(step: Step, real: Handle) -> Handle:
    info = step.site.output
    if info.dtype is DataType.Float32:
        return real
    return step.add(L.Quantize() if info.is_quantized else L.Cast(), real, like=info)


def _projection_bias(step: Step, layer: Any) -> Outputs:
    """The deserializer demands one, though the layer does not."""
    if not layer.projection_enabled or "projection_bias" in step.inputs:
        return None
    zeros = np.zeros(step.shape(step.inputs["projection_weights"])[0], np.float32)
    return step.again(projection_bias=step.filled(zeros, step.info(step.inputs["cell_bias"])))


def _sequence_lstm(step: Step, layer: L.UnidirectionalSequenceLstm) -> Outputs:
    """CpuRef works in place on its inputs, so it gets copies."""
    if step.is_read(0) or step.is_read(1):
        raise Inexpressible(
            "Arm NN never writes this LSTM's final states, but the graph reads them"
        )
    copies = {x.slot: _copy(step, step.inputs[x.slot]) for x in step.site.data_inputs}
    return step.onward(**copies)


def _copy(step: Step, source: Handle) -> Handle:
    return step.add(L.Reshape(target_shape=step.shape(source)), source)


def _unread_views(step: Step, layer: L.Splitter) -> Outputs:
    """An output that nothing reads shares its memory with the next, so such views go last."""
    order = sorted(range(layer.output_count()), key=lambda index: not step.is_read(index))
    if order == sorted(order):
        return None
    origins, sizes = ([rows[n] for n in order] for rows in views_of(step.site, layer))
    node = replace(step.site.node, layer=L.Splitter(view_origins=origins, view_sizes=sizes))
    views = step.builder.add(node, [step.site.outputs[n] for n in order], step.later_rules)
    return [views[order.index(index)] for index in range(len(order))]


def _unread_outputs(step: Step, layer: Layer) -> Outputs:
    """Where they cannot go last, they are joined to the last that is read, and cut off again."""
    last = max(filter(step.is_read, range(layer.output_count())), default=0)
    if not (unread := [index for index in range(last) if not step.is_read(index)]):
        return None
    results = step.onward()
    flat = [step.reshaped(results[n], [math.prod(step.shape(results[n]))]) for n in (last, *unread)]
    results[last] = step.add(
        L.Slice(begin=[0], size=step.shape(flat[0])), step.add(L.Concat(), *flat)
    )
    return results


def large_integers(step: Step, layer: Layer) -> Outputs:
    """CpuRef moves integers through float32, so large ones go as a high and a low half."""
    data = {x.slot: step.inputs[x.slot] for x in step.site.data_inputs}
    output = step.site.output
    if output.dtype is not DataType.Signed32 or output.is_quantized:
        return None
    if all(_is_small(step, source) for source in data.values()):
        return None
    unit = step.filled([2**16], _SIGNED32)
    high = {slot: step.add(L.Division(), source, unit) for slot, source in data.items()}
    low = {
        slot: step.add(L.Subtraction(), source, step.add(L.Multiplication(), high[slot], unit))
        for slot, source in data.items()
    }
    (highs,), (lows,) = step.onward(**high), step.onward(**low)
    return [step.add(L.Addition(), step.add(L.Multiplication(), highs, unit), lows)]


def _is_small(step: Step, source: Handle) -> bool:
    producer = step.producer(source)
    if isinstance(producer.layer, L.ArgMinMax):
        return True
    held: Tensor | None = step.builder.value(source)
    values = producer.facts[source.index].array if held is None else held.array
    if values is None or values.dtype == object:  # Such as sizes of which only some are known.
        return False
    return bool(np.abs(values, dtype=float).max() <= _EXACT_IN_FLOAT32)


RULES: list[Rule] = [
    (Layer, _symmetric_bytes),
    ((L.Reshape, L.Stack), _later_outputs),
    (L.Reshape, _reshape_with_new_scale),
    (Layer, _scalar_rank),
    (L.Constant, _boolean_constant),
    (L.Dequantize, _dequantized_constant),
    ((L.BatchMatMul, L.Comparison, L.LogicalBinary), _equal_ranks),
    (L.Pad, _pad_of_rank_5),
    ((L.Convolution2d, L.DepthwiseConvolution2d, L.Pooling2d), _window_after_pad),
    (L.Splitter, _overlapping_views),
    (L.Normalization, _normalization),
    (L.Activation, _soft_relu),
    ((L.Lstm, L.QLstm, L.UnidirectionalSequenceLstm), _projection_bias),
    (L.UnidirectionalSequenceLstm, _sequence_lstm),
    (L.Splitter, _unread_views),
    ((L.DetectionPostProcess, L.Lstm, L.QLstm), _unread_outputs),
    (_THROUGH_FLOAT32, large_integers),
]
