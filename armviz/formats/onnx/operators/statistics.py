"""Reductions and normalizations."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.tensors.dtypes import INTEGERS, DataType
from armviz.core.tensors.shapes import compatible, format_shape
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.importer.entries import FileTensor
from armviz.formats.onnx.layer_writer import FAR, LayerWriter, Results, Value, export
from armviz.formats.onnx.operators import (
    Invalid,
    OnnxOperator,
    Unsupported,
    Use,
    both_ways,
    operator,
)

_REDUCTIONS = {
    **{f"Reduce{name}": L.Reduce for name in L.ReduceOperation},
    **{f"Reduce{name}": L.MathReduce for name in ("L1", "L2", "LogSum", "LogSumExp", "SumSquare")},
}
_SCORES = {"Softmax": L.Softmax, "LogSoftmax": L.LogSoftmax, "Hardmax": L.Hardmax}


@operator(*_REDUCTIONS)
def reduce(op: OnnxOperator) -> Use:
    return op.layer(
        _REDUCTIONS[op.type],
        op[0],
        v_axis=op.input_or_attribute(1, "axes"),
        reduce_operation=op.type.removeprefix("Reduce"),
        keep_dims=op.attribute("keepdims") == 1,
        empty_means_none=op.attribute("noop_with_empty_axes") == 1,
    )


@operator("ArgMax", "ArgMin")
def arg_min_max(op: OnnxOperator) -> Use:
    return op.layer(
        L.ArgMinMax,
        op[0],
        function=op.type.removeprefix("Arg"),
        axis=op.attribute("axis"),
        output_type="Signed64",
        keep_dims=op.attribute("keepdims") == 1,
        last_wins=bool(op.attribute("select_last_index")),
    )


@operator("TopK")
def top_k(op: OnnxOperator) -> Use:
    op.ignore("sorted")  # Unsorted results may come in any order, so sorted ones will do.
    return op.layer(
        L.TopK,
        op[0],
        k=op.input_or_attribute(1, "k"),
        axis=op.attribute("axis"),
        largest=op.attribute("largest", 1) == 1,
        index_type="Signed64",
    )


@operator("Unique")
def unique(op: OnnxOperator) -> Use:
    return op.layer(L.Unique, op[0], axis=op.attribute("axis"), sorted=op.attribute("sorted") == 1)


both_ways("Det", L.Determinant)


@operator("CumSum", "CumProd")
def cumulative(op: OnnxOperator) -> Use:
    return op.layer(
        L.Cumulative,
        op[0],
        axis=op[1],
        operation=op.type.removeprefix("Cum"),
        exclusive=op.attribute("exclusive"),
        reverse=op.attribute("reverse"),
    )


@operator("LogCumSumExp")
def log_cum_sum_exp(op: OnnxOperator) -> Use:
    return op.layer(L.Cumulative, op[0], axis=op.attribute("axis"), operation="LogSumExp")


@operator(*_SCORES)
def scores(op: OnnxOperator) -> Use:
    axis = op.attribute("axis")
    is_last = axis in (-1, len(op[0].shape or ()) - 1)
    return op.layer(_SCORES[op.type], op[0], axis=axis, flatten=op.opset < 13 and not is_last)


@operator("BatchNormalization")
def batch_normalization(op: OnnxOperator) -> Use:
    counts = (1, 3) if op.opset >= 14 else (1, 5)
    if (count := len(op.node.output)) not in counts:
        text = f"it gives 1 output, or {counts[1]} in training, but the node has {count}"
        raise Invalid(text, Code.OUTPUT_COUNT)
    if count == 5 and op.output_count > 1:
        raise Unsupported("training mode is not implemented before opset 14")
    is_training = count == 3 and op.attribute("training_mode") == 1
    if op.output_count > 1 and not is_training:
        raise Invalid(f"it gives {count} outputs only if training_mode is 1", Code.OUTPUT_COUNT)
    op.ignore("momentum", "is_test")
    mean, variance = _batch_statistics(op) if is_training else (op[3], op[4])
    return op.layer(
        L.BatchNormalization,
        op[0],
        gamma=op[1],
        beta=op[2],
        mean=mean,
        variance=variance,
        eps=op.attribute("epsilon"),
        data_layout="NCHW",
    )


def _batch_statistics(op: OnnxOperator) -> tuple[FileTensor, FileTensor]:
    """Each channel's own mean and variance. PyTorch standardizes a convolution's weights so."""
    x, momentum = op[0], op.attribute("momentum")
    if any(each.dtype is not x.dtype for each in (op[3], op[4])):
        raise Unsupported("training mode is not implemented for statistics of another type")
    if x.rank < 2:
        raise Unsupported("training mode is not implemented for a vector")

    def averaged(role: str, terms: FileTensor, keep_dims: bool = False) -> FileTensor:
        axes = [0, *range(2, x.rank)]
        use = op.layer(L.Reduce, terms, v_axis=axes, reduce_operation="Mean", keep_dims=keep_dims)
        return op.step(role, use)

    def binary(operation: str, a: FileTensor, b: FileTensor) -> Use:
        return op.layer(L.ElementwiseBinary, a, b, operation=operation)

    def blend(role: str, old: FileTensor, new: FileTensor, output: int) -> FileTensor:
        if not compatible(old.shape, new.shape):
            shapes = f"{format_shape(new.shape)}, but is {format_shape(old.shape)}"
            raise Invalid(f"its {role} must be {shapes}", Code.CHANNELS)
        share = op.constant(f"{role}_momentum", np.array(momentum, x.dtype.numpy))
        gap = op.step(f"{role}_gap", binary("Sub", old, new))
        kept = op.step(f"{role}_kept", binary("Mul", gap, share))
        return op.step(f"running_{role}", binary("Add", new, kept), output)

    centred = op.step("centred", binary("Sub", x, averaged("centre", x, keep_dims=True)))
    mean = averaged("mean", x)
    variance = averaged("variance", op.step("squares", binary("Mul", centred, centred)))
    blend("mean", op[3], mean, 1)
    blend("variance", op[4], variance, 2)
    return mean, variance


@operator("InstanceNormalization")
def instance_normalization(op: OnnxOperator) -> Use:
    eps = op.attribute("epsilon")
    return op.layer(L.InstanceNormalization, op[0], op[1], op[2], eps=eps, data_layout="NCHW")


@operator("LayerNormalization")
def layer_normalization(op: OnnxOperator) -> Use:
    _check_stash_type(op)
    return op.layer(
        L.LayerNormalization,
        *op.inputs,
        axis=op.attribute("axis"),
        eps=op.attribute("epsilon"),
        with_statistics=op.output_count > 1,
    )


@operator("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(op: OnnxOperator) -> Use:
    _check_stash_type(op)
    axis, eps = op.attribute("axis"), op.attribute("epsilon")
    return op.layer(L.RMSNormalization, op[0], op[1], axis=axis, eps=eps)


@operator("GroupNormalization")
def group_normalization(op: OnnxOperator) -> Use:
    _check_stash_type(op)
    return op.layer(
        L.GroupNormalization,
        *op.inputs,
        num_groups=op.attribute("num_groups"),
        eps=op.attribute("epsilon"),
        scale_per_group=op.opset < 21,
    )


def _check_stash_type(op: OnnxOperator) -> None:
    """ONNX Runtime's models state the default, float32, in opsets that have no schema for it."""
    if (stash_type := op.attribute("stash_type", 1)) != 1:
        raise Unsupported(f"the attribute stash_type = {stash_type} is not implemented")


@operator("MeanVarianceNormalization")
def mean_variance_normalization(op: OnnxOperator) -> Use:
    axes, eps = op.attribute("axes"), op.attribute("epsilon")
    return op.layer(L.MeanVarianceNormalization, op[0], axes=axes, eps=eps)


@operator("LpNormalization")
def lp_normalization(op: OnnxOperator) -> Use:
    return op.layer(L.LpNormalization, op[0], axis=op.attribute("axis"), p=op.attribute("p"))


@operator("LRN")
def local_response_normalization(op: OnnxOperator) -> Use:
    return op.layer(
        L.Normalization,
        op[0],
        norm_size=op.attribute("size"),
        alpha=op.attribute("alpha"),
        beta=op.attribute("beta"),
        k=op.attribute("bias"),
        averaged=True,
        data_layout="NCHW",
    )


# Writing


@export(L.Reduce, L.MathReduce, L.Mean)
def write_reduce(w: LayerWriter) -> Results:
    layer, x, name = w.layer, w.x, str(w.layer.reduction)
    axes = w.field(layer.axes_field)
    if axes and not isinstance(axes, Value) and w.site.input().has_rank:
        axes = layer.reduced_axes(w.site)
    elif isinstance(axes, Value) and w.site.feeds[layer.axes_field].fact.info.rank == 0:
        axes = w.reshape(axes, [1])
    reduces_none = layer.empty_means_none and not getattr(layer, layer.axes_field)
    if reduces_none and not isinstance(axes, Value) and not isinstance(layer, L.MathReduce):
        return x
    if isinstance(axes, Value) and axes.array is None:
        reduces_none = layer.empty_means_none
    if name in ("All", "Any"):
        name, x = "Min" if name == "All" else "Max", w.cast(x, DataType.Signed32)
    elif name == "Mean" and x.dtype in INTEGERS:  # The sums would overflow a narrow type.
        x = w.cast(x, DataType.Signed64)
    settings = {"keepdims": layer.keep_dims, "noop_with_empty_axes": reduces_none or None}
    return w.op(f"Reduce{name}", x, axes=axes or None, **settings)


@export(L.ArgMinMax)
def write_arg_min_max(w: LayerWriter) -> Results:
    settings = w.fields("axis", keepdims="keep_dims", select_last_index="last_wins")
    return w.op(f"Arg{w.layer.function}", w.x, **settings)


@export(L.TopK)
def write_top_k(w: LayerWriter) -> Results:
    k = w.field("k")
    if isinstance(k, Value) and w.site.feeds["k"].fact.info.rank == 0:
        k = w.reshape(k, [1]) if k.array is None else w.layer.k
    return w.ops(
        "TopK", 2, w.x, k=k if isinstance(k, Value) else [k], **w.fields("axis", "largest")
    )


@export(L.Unique)
def write_unique(w: LayerWriter) -> Results:
    return w.ops("Unique", w.wanted, w.x, **w.fields("axis", "sorted"))


@export(L.Cumulative)
def write_cumulative(w: LayerWriter) -> Results:
    name, settings = w.layer.operation, w.fields("axis", "exclusive", "reverse")
    settings = {key: value for key, value in settings.items() if value is not False}
    return w.op("LogCumSumExp" if name == "LogSumExp" else f"Cum{name}", w.x, **settings)


@export(*_SCORES.values())
def write_scores(w: LayerWriter) -> Results:
    """Before opset 13, the operators take the axis and all later ones as one."""
    layer, axis = w.layer, w.layer.axis
    x = w.x if getattr(layer, "beta", 1) == 1 else w.op("Mul", w.x, layer.beta)
    if axis == -1 or layer.flatten == (w.opset < 13) or axis == w.rank - 1:
        return w.op(layer.kind, x, axis=axis)
    if layer.flatten:
        return w.reshape(w.op(layer.kind, w.op("Flatten", x, axis=axis)), w.op("Shape", x))
    order = [*range(w.rank)]
    order[axis], order[-1] = order[-1], order[axis]
    return w.transpose(w.op(layer.kind, w.transpose(x, order), axis=-1), order)


@export(L.BatchNormalization)
def write_batch_normalization(w: LayerWriter) -> Results:
    inputs = w.channels_first(w.x), w["gamma"], w["beta"], w["mean"], w["variance"]
    return w.in_layout(w.op("BatchNormalization", *inputs, epsilon=w.layer.eps))


@export(L.InstanceNormalization)
def write_instance_normalization(w: LayerWriter) -> Results:
    layer, scale, bias = w.layer, w.optional("scale"), w.optional("bias")

    def filled(value: float) -> Any:
        return np.full(w.size(layer.data_layout.channel_axis(w.rank)), value)

    if scale and layer.gamma != 1:
        scale = w.op("Mul", scale, layer.gamma)
    if bias and layer.beta:
        bias = w.op("Add", bias, layer.beta)
    inputs = w.channels_first(w.x), scale or filled(layer.gamma), bias or filled(layer.beta)
    return w.in_layout(w.op("InstanceNormalization", *inputs, epsilon=layer.eps))


def _over_root_mean_square(w: LayerWriter, x: Value, axes: Sequence[int]) -> Value:
    mean_square = w.op("ReduceMean", w.op("Mul", x, x), axes=axes)
    return w.op("Div", x, w.op("Sqrt", w.op("Add", mean_square, w.layer.eps)))


def _standardized(w: LayerWriter, x: Value, axes: Sequence[int]) -> Value:
    return _over_root_mean_square(w, w.op("Sub", x, w.op("ReduceMean", x, axes=axes)), axes)


@export(L.LayerNormalization, L.RMSNormalization)
def write_layer_normalization(w: LayerWriter) -> Results:
    layer, is_centred = w.layer, isinstance(w.layer, L.LayerNormalization)
    if w.has(layer.kind) or w.wanted > 1:
        return w.ops(layer.kind, w.wanted, *w.inputs, **w.fields("axis", epsilon="eps"))
    axes = range(layer.axis, 0 if layer.axis < 0 else w.rank)
    x = w.x if w.x.dtype is DataType.Float64 else w.cast(w.x, DataType.Float32)
    normal = (_standardized if is_centred else _over_root_mean_square)(w, x, axes)
    scaled = w.op("Mul", w.cast(normal, w.site.output.dtype), w["scale"])
    return w.op("Add", scaled, bias) if (bias := w.optional("bias")) else scaled


@export(L.GroupNormalization)
def write_group_normalization(w: LayerWriter) -> Results:
    layer, scale, bias = w.layer, w["scale"], w.optional("bias")
    if w.opset >= 21 and bias and not layer.scale_per_group:
        return w.op("GroupNormalization", *w.inputs, **w.fields("num_groups", epsilon="eps"))

    def scaled(x: Value, rank: int) -> Value:
        column = [-1, *[1] * (rank - 2)]
        product = w.op("Mul", x, w.reshape(scale, column))
        return w.op("Add", product, w.reshape(bias, column)) if bias else product

    groups = _standardized(w, w.reshape(w.x, [0, layer.num_groups, -1]), [2])
    if layer.scale_per_group:
        return w.reshape(scaled(groups, 3), w.op("Shape", w.x))
    return scaled(w.reshape(groups, w.op("Shape", w.x)), w.rank)


@export(L.MeanVarianceNormalization)
def write_mean_variance_normalization(w: LayerWriter) -> Results:
    eps = None if np.float32(w.layer.eps) == np.float32(1e-9) else w.layer.eps
    return w.op("MeanVarianceNormalization", w.x, axes=w.layer.axes, epsilon=eps)


@export(L.LpNormalization)
def write_lp_normalization(w: LayerWriter) -> Results:
    if w.layer.p > 2:
        raise Inexpressible(f"ONNX's LpNormalization takes a p of 1 or 2, not {w.layer.p}")
    return w.op("LpNormalization", w.x, **w.fields("axis", "p"))


@export(L.L2Normalization)
def write_l2_normalization(w: LayerWriter) -> Results:
    squares, axes = w.op("Mul", w.x, w.x), w.layer.summed_axes(w.rank)
    sums = w.op("ReduceSum", squares, axes=axes) if axes else squares
    return w.op("Div", w.x, w.op("Sqrt", w.clip(sums, w.layer.eps, math.inf)))


@export(L.Normalization, norm_method_type="LocalBrightness")
def write_local_response_normalization(w: LayerWriter) -> Results:
    """ONNX Runtime's LRN takes only images, odd windows and positive factors."""
    layer, x = w.layer, w.channels_first(w.x)
    before, after = (layer.norm_size - layer.averaged) // 2, layer.norm_size // 2
    width, is_across = before + 1 + after, layer.norm_channel_type == "Across"
    gain = layer.alpha / layer.norm_size if layer.averaged else layer.alpha
    if is_across and w.rank == 4 and width % 2 and min(gain, layer.beta) > 0:
        alpha = layer.alpha if layer.averaged else gain * width
        return w.in_layout(w.op("LRN", x, size=width, alpha=alpha, beta=layer.beta, bias=layer.k))
    sums = w.op("Mul", x, x)
    for axis in [1] if is_across else range(2, w.rank):
        pads = [0] * (2 * w.rank)
        pads[axis], pads[w.rank + axis] = before, after
        padded = w.pad(sums, pads)
        sums = w.op("Sum", *(w.cut(padded, axis, n, n + 1 - width or FAR) for n in range(width)))
    divisor = w.op("Pow", w.op("Add", w.op("Mul", sums, gain), layer.k), layer.beta)
    return w.in_layout(w.op("Div", x, divisor))
