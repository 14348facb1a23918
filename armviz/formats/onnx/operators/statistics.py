"""Reductions and normalizations."""

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.formats.onnx.operators import Invalid, OnnxOperator, Unsupported, Use, operator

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


@operator("Det")
def determinant(op: OnnxOperator) -> Use:
    return op.layer(L.Determinant, op[0])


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
    if op.output_count > 1:
        raise Unsupported("training mode is not implemented")
    op.ignore("momentum", "is_test")
    return op.layer(
        L.BatchNormalization,
        op[0],
        gamma=op[1],
        beta=op[2],
        mean=op[3],
        variance=op[4],
        eps=op.attribute("epsilon"),
        data_layout="NCHW",
    )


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
