"""Reductions and normalizations."""

from functools import partial

from armviz import layers as L
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.litert.kernel import Scales
from armviz.formats.tflite.operators import TfliteOperator, Use, kernel, operator

_NUMBERS = "f32 i8 u8 i16 i32 i64"
_reduction = partial(kernel, inputs="input v_axis:i32", symmetric=True)
_reduction("REDUCE_ALL", L.MathReduce, "bool", reduce_operation="All")
_reduction("REDUCE_ANY", L.MathReduce, "bool", reduce_operation="Any")
_reduction("REDUCE_MAX", L.Reduce, _NUMBERS, scales=Scales.REFUSES, reduce_operation="Max")
_reduction("REDUCE_MIN", L.Reduce, _NUMBERS, scales=Scales.REFUSES, reduce_operation="Min")
_reduction("REDUCE_PROD", L.Reduce, "f32 i8 plain_u8 i16 i32 i64", reduce_operation="Prod")
_reduction("SUM", L.Reduce, _NUMBERS, checks=[checks.assumes_scales], reduce_operation="Sum")
_reduction("MEAN", L.Mean, _NUMBERS, inputs="input axis:i32", checks=[checks.assumes_scales])

_position = partial(
    kernel,
    inputs="input axis:i32|i64/single",
    outputs="output:i32|i64",
    file_checks=[file_checks.names_type("output_type")],
)
_position("ARG_MAX", L.ArgMinMax, "f32 bool i8 u8 i32", function="Max")
_position("ARG_MIN", L.ArgMinMax, "f32 bool i8 u8 i32", function="Min")

kernel(
    "TOPK_V2",
    L.TopK,
    _NUMBERS,
    "input k:i16|i32/single",
    outputs="values indices:i16|i32",
    scales=Scales.COPIES,
)
kernel("CUMSUM", L.Cumulative, "f32 i32 i64", "input axis:i32/single", operation="Sum")
kernel(
    "SOFTMAX",
    L.Softmax,
    {"f32 f16 q16": "", "q8": "output:q8|q16", "qu8": "output:qu8|q16"},
    checks=[checks.has_axes, checks.positive_beta],
    symmetric=True,
    fixed={"q8": (1 / 256, -128), "q16": (1 / 32768, 0)},
    assumed={"qu8": (1 / 256, 0), "q16": (1 / 65536, -32768)},
)
kernel("LOG_SOFTMAX", L.LogSoftmax, "f32 q8 qu8", fixed={"q8": (1 / 16, 127), "qu8": (1 / 16, 255)})
kernel(
    "L2_NORMALIZATION",
    L.L2Normalization,
    "f32 q8 qu8",
    checks=[checks.has_axes],
    file_checks=[file_checks.no_activation("Drop the activation")],
    fixed={"q8": (1 / 128, 0), "qu8": (1 / 128, 128)},
)
kernel("LOCAL_RESPONSE_NORMALIZATION", L.Normalization, "f32", "input/4")


def _reduction_fields(op: TfliteOperator) -> dict[str, bool]:
    axes = op[1].value
    return {"keep_dims": op.option("keep_dims"), "empty_means_none": axes is None or not axes.size}


@operator("REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM")
def reduce(op: TfliteOperator) -> Use:
    kind, fields = op.kernel.layer, {**op.kernel.fields, **_reduction_fields(op)}
    assert kind is not None
    return op.layer(kind, op[0], v_axis=op[1], **fields)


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
    op.option("fused_activation_function")  # Its row refuses any.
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
