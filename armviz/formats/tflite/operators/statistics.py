"""Reductions and normalizations."""

import math
from functools import partial

from armviz import layers as L
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.tflite.export import LayerWriter, both_ways, export
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.litert.kernel import Scales
from armviz.formats.tflite.operators import TfliteOperator, Use, kernel, operator
from armviz.formats.tflite.tensors import type_name

_L2_EPS = 1e-12
"""The least sum of squares that the kernel divides by."""
_NUMBERS = "f32 i8 u8 i16 i32 i64"
_reduction = partial(kernel, inputs="input v_axis:i32", symmetric=True)
_reduction("REDUCE_ALL", L.MathReduce, "bool", reduce_operation="All")
_reduction("REDUCE_ANY", L.MathReduce, "bool", reduce_operation="Any")
_reduction("REDUCE_MAX", L.Reduce, _NUMBERS, scales=Scales.REFUSES, reduce_operation="Max")
_reduction("REDUCE_MIN", L.Reduce, _NUMBERS, scales=Scales.REFUSES, reduce_operation="Min")
_reduction("REDUCE_PROD", L.Reduce, "f32 i8 plain_u8 i16 i32 i64", reduce_operation="Prod")
_reduction(
    "SUM", L.Reduce, f"{_NUMBERS} f16", checks=[checks.assumes_scales], reduce_operation="Sum"
)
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


@export(L.Mean, L.Reduce)
@export(L.MathReduce, reduce_operation={"All", "Any"})
def write_reduction(op: LayerWriter) -> None:
    layer, field = op.layer, op.layer.axes_field
    is_mean = layer.reduction == "Mean"
    if field not in op.inputs:
        axes = getattr(layer, field) or layer.reduced_axes(op.site)
    elif layer.empty_means_none or op[field].info.size:
        axes = op[field]
    elif op[field].info.size is None:
        raise Inexpressible("its list of axes may be empty, which means none in TFLite and not all")
    else:
        axes = layer.reduced_axes(op.site)
    op.plain("MEAN" if is_mean else None, {"axis": axes, "v_axis": axes}, keep_dims=layer.keep_dims)


@operator("ARG_MAX", "ARG_MIN")
def arg_min_max(op: TfliteOperator) -> Use:
    function, output = op.type.removeprefix("ARG_"), op.declared()
    dtype = output and output.dtype
    use = op.layer(L.ArgMinMax, op[0], axis=op[1], function=function, output_type=dtype)
    return use.declaring(dtype)  # Positions are plain, even where a converter left them a scale.


@export(L.ArgMinMax)
def write_arg_min_max(op: LayerWriter) -> None:
    op.lacks("last_wins")
    if op.layer.keep_dims:
        op.become(L.ExpandDims(axes=[op.layer.axis]), op.before(keep_dims=False))
    else:
        op.plain(output_type=type_name(op.output.info))


@operator("TOPK_V2")
def top_k(op: TfliteOperator) -> Use:
    positions = op.declared(1)
    return op.layer(L.TopK, op[0], k=op[1], index_type=positions and positions.dtype)


@export(L.TopK)
def write_top_k(op: LayerWriter) -> None:
    op.lacks("largest")
    if op.layer.axis != -1 and op.layer.axis != op.rank - 1:
        raise Inexpressible("TFLite's TopK works only along the last axis")
    op.plain()


both_ways("CUMSUM", exclusive="exclusive", reverse="reverse")


@operator("SOFTMAX")
def softmax(op: TfliteOperator) -> Use:
    return op.layer(L.Softmax, op[0], beta=op.option("beta"))


@operator("LOG_SOFTMAX")
def log_softmax(op: TfliteOperator) -> Use:
    return op.layer(L.LogSoftmax, op[0])


@export(L.Softmax, L.LogSoftmax)
def write_softmax(op: LayerWriter) -> None:
    layer = op.layer
    is_last = layer.axis == -1 or layer.axis == op.rank - 1
    if layer.flatten and not is_last:
        length = math.prod(op.site.input().known_shape[layer.axis :])
        op.finish(op.before(input=op.reshaped(op.x, (None, length)), flatten=False, axis=-1))
    elif not is_last:
        _along_last_axis(op, layer.axis, axis=-1)
    elif isinstance(layer, L.Softmax):
        op.plain(beta=layer.beta)
    elif layer.beta == 1:
        op.plain()
    elif not op.in_floats():
        scores = op.add(L.Activation(function="Linear", a=layer.beta, b=0), op.x)
        op.again(input=scores, beta=1)


def _along_last_axis(op: LayerWriter, swapped: int, /, **changes: object) -> None:
    order = [*range(op.rank)]
    order[swapped], order[-1] = order[-1], order[swapped]
    result = op.before(input=op.transposed(op.x, order), **changes)
    op.become(L.Transpose(dim_mappings=order), result)


@operator("L2_NORMALIZATION")
def l2_normalization(op: TfliteOperator) -> Use:
    op.option("fused_activation_function")  # Its row refuses any.
    return op.layer(L.L2Normalization, op[0], data_layout="NHWC")


@export(L.L2Normalization)
def write_l2_normalization(op: LayerWriter) -> None:
    layer = op.layer
    axes = layer.summed_axes(op.rank)
    if axes and math.isclose(layer.eps, _L2_EPS, rel_tol=1e-6):
        if axes == [op.rank - 1]:
            op.plain()
        else:
            _along_last_axis(op, axes[0], data_layout="NHWC")
    elif not op.in_floats():
        total = L.Reduce(v_axis=axes, keep_dims=True, empty_means_none=True)
        squares = op.add(total, op.add(L.MathUnary(operation="Square"), op.x))
        least = op.filled(layer.eps, op.x.info)
        squares = op.add(L.ElementwiseBinary(operation="Maximum"), squares, least)
        factor = op.add(L.ElementwiseUnary(operation="Rsqrt"), squares)
        op.become(L.ElementwiseBinary(operation="Mul"), op.x, factor)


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


@export(L.Normalization)
def write_local_response_normalization(op: LayerWriter) -> None:
    layer = op.layer
    op.lacks("norm_method_type")
    if layer.norm_size % 2 == 0:
        op.lacks("averaged")  # Its window would not be centred.
    alpha, radius = layer.alpha / (layer.norm_size if layer.averaged else 1), layer.norm_size // 2
    if op.moves_channels_last():
        return
    if layer.norm_channel_type == "Across":
        op.plain(radius=radius, bias=layer.k, alpha=alpha, beta=layer.beta)
        return
    side, padding = 2 * radius + 1, [(0, 0), (radius, radius), (radius, radius), (0, 0)]
    squares = op.add(L.Pad(pad_list=padding), op.add(L.MathUnary(operation="Square"), op.x))
    mean = L.Pooling2d(pool_type="Average", pool_height=side, pool_width=side, data_layout="NHWC")
    base = op.add(
        L.Activation(function="Linear", a=alpha * side**2, b=layer.k), op.add(mean, squares)
    )
    divisor = op.add(L.ElementwiseBinary(operation="Power"), base, op.filled(layer.beta, base.info))
    op.become(L.ElementwiseBinary(operation="Div"), op.x, divisor)
