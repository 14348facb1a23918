"""Reductions and normalizations."""

from armviz import layers as L
from armviz.formats.tflite.operators import TfliteOperator, Use, operator

_REDUCTIONS = {
    "REDUCE_ALL": (L.MathReduce, "All"),
    "REDUCE_ANY": (L.MathReduce, "Any"),
    "REDUCE_MAX": (L.Reduce, "Max"),
    "REDUCE_MIN": (L.Reduce, "Min"),
    "REDUCE_PROD": (L.Reduce, "Prod"),
    "SUM": (L.Reduce, "Sum"),
}


def _reduction_fields(op: TfliteOperator) -> dict[str, bool]:
    axes = op[1].value
    return {"keep_dims": op.option("keep_dims"), "empty_means_none": axes is None or not axes.size}


@operator(*_REDUCTIONS)
def reduce(op: TfliteOperator) -> Use:
    kind, name = _REDUCTIONS[op.type]
    return op.layer(kind, op[0], v_axis=op[1], reduce_operation=name, **_reduction_fields(op))


@operator("MEAN")
def mean(op: TfliteOperator) -> Use:
    return op.layer(L.Mean, op[0], axis=op[1], **_reduction_fields(op))


@operator("ARG_MAX", "ARG_MIN")
def arg_min_max(op: TfliteOperator) -> Use:
    function, output = op.type.removeprefix("ARG_"), op.declared()
    dtype = output and output.dtype
    use = op.layer(L.ArgMinMax, op[0], axis=op[1], function=function, output_type=dtype)
    return use.declaring(dtype)  # Positions are plain, even where a converter left them a scale.


@operator("TOPK_V2")
def top_k(op: TfliteOperator) -> Use:
    positions = op.declared(1)
    return op.layer(L.TopK, op[0], k=op[1], index_type=positions and positions.dtype)


@operator("CUMSUM")
def cumsum(op: TfliteOperator) -> Use:
    exclusive, reverse = op.option("exclusive"), op.option("reverse")
    return op.layer(L.CumSum, op[0], axis=op[1], exclusive=exclusive, reverse=reverse)


@operator("SOFTMAX")
def softmax(op: TfliteOperator) -> Use:
    return op.layer(L.Softmax, op[0], beta=op.option("beta"))


@operator("LOG_SOFTMAX")
def log_softmax(op: TfliteOperator) -> Use:
    return op.layer(L.LogSoftmax, op[0])


@operator("L2_NORMALIZATION")
def l2_normalization(op: TfliteOperator) -> Use:
    return op.layer(L.L2Normalization, op[0], data_layout="NHWC")


@operator("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(op: TfliteOperator) -> Use:
    return op.layer(
        L.Normalization,
        op[0],
        norm_size=2 * op.option("radius") + 1,
        alpha=op.option("alpha"),
        beta=op.option("beta"),
        k=op.option("bias"),
        data_layout="NHWC",
    )
