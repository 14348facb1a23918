"""Elementwise operators and changes of type."""

from functools import partial

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.tensors.shapes import format_shape
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.fusion import fused_clamp, fused_option
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.litert.kernel import KERNELS, Scales
from armviz.formats.tflite.operators import TfliteOperator, Unsupported, Use, kernel, operator
from armviz.formats.tflite.rules import kernel_of
from armviz.formats.tflite.tensors import type_name
from armviz.layers._rules.fused_activation import BOUNDS

_unary = partial(kernel, layer=L.ElementwiseUnary)
_unary("ABS", types="f32 q8 i16 i32", symmetric=True, operation="Abs")
_unary("CEIL", types="f32", operation="Ceil")
_unary("EXP", types="f32 q8 q16", symmetric=True, operation="Exp")
_unary("LOG", types="f32 q8 q16", symmetric=True, operation="Log")
_unary("LOGICAL_NOT", types="bool", operation="LogicalNot")
_unary("NEG", types="f32 f16 bf16 i8 i16 i32 i64", scales=Scales.IGNORES, operation="Neg")
_unary("RSQRT", types="f32 q8 q16", checks=[checks.has_roots], symmetric=True, operation="Rsqrt")
_unary("SIN", types="f32 f16", operation="Sin")
_unary("SQRT", types="f32 q8 q16", checks=[checks.has_roots], symmetric=True, operation="Sqrt")
kernel("COS", L.MathUnary, "f32 f16", operation="Cos")
kernel("ROUND", L.MathUnary, "f32 f16 bf16", operation="Round")
kernel("SIGN", L.MathUnary, "f32 f64 i32", operation="Sign")
kernel("SQUARE", L.MathUnary, "f32", operation="Square")
kernel("FLOOR", L.Floor, "f32 f16 bf16")

_binary = partial(kernel, inputs="input0 input1", checks=[checks.broadcast_rank])
_fusing = partial(_binary, layer=L.ElementwiseBinary, symmetric=True)
_adding = partial(_fusing, file_checks=[file_checks.shifts_only])
_adding("ADD", types="f32 f16 q8 qu8 i16 i32 i64", operation="Add")
_adding("SUB", types="f32 q8 qu8 q16 i32 i64", operation="Sub")
_fusing("MUL", types="f32 f16 q8 qu8 i16 i32 i64 u32", operation="Mul")

_extreme = partial(_binary, layer=L.ElementwiseBinary, scales=Scales.TOLERATES)
_extreme("MAXIMUM", types="f32 f16 bf16 i8 u8 i16 i32 i64", operation="Maximum")
_extreme("MINIMUM", types="f32 f16 bf16 i8 u8 i16 i32 i64", operation="Minimum")

_dividing = partial(_binary, checks=[checks.broadcast_rank, checks.divisor])
_dividing("DIV", L.ElementwiseBinary, "f32 q8 qu8 q16 i32", operation="Div")
_flooring = partial(_dividing, scales=Scales.IGNORES)
_flooring("FLOOR_DIV", L.ElementwiseBinary, "f32 i8 i16 i32", operation="FloorDiv")
_flooring("FLOOR_MOD", L.MathBinary, "f32 i8 i16 i32 i64", operation="FloorMod")

_POWERS = [checks.broadcast_rank, checks.exponent]
_binary("POW", L.ElementwiseBinary, "f32 i32", checks=_POWERS, operation="Power")
_binary("SQUARED_DIFFERENCE", L.ElementwiseBinary, "f32 q8 i32", operation="SqDiff")
_binary("ATAN2", L.MathBinary, "f32 f16 bf16 f64", checks=[checks.same_shapes], operation="Atan2")
_binary("BITWISE_XOR", L.MathBinary, "i8 u8 i16 u16 i32 u32", operation="BitwiseXor")
_binary("RIGHT_SHIFT", L.MathBinary, "i8 u8 i16 u16 i32 u32", operation="RightShift")
_binary("LOGICAL_AND", L.LogicalBinary, "bool", operation="LogicalAnd")
_binary("LOGICAL_OR", L.LogicalBinary, "bool", operation="LogicalOr")

_ORDERED = "f32 f16 q8 qu8 i16 i32 i64"
_COMPARING = [checks.broadcast_rank, checks.comparable_scales]
_comparison = partial(_binary, layer=L.Comparison, outputs="output:bool", checks=_COMPARING)
_comparison("GREATER", types=f"{_ORDERED} bf16", operation="Greater")
_comparison("GREATER_EQUAL", types=_ORDERED, operation="GreaterOrEqual")
_comparison("LESS", types=f"{_ORDERED} bf16", operation="Less")
_comparison("LESS_EQUAL", types=_ORDERED, operation="LessOrEqual")
_equality = partial(_comparison, types=f"{_ORDERED} bool")
_equality("EQUAL", operation="Equal")
_equality("NOT_EQUAL", operation="NotEqual")

_SUMS = [checks.several_inputs, checks.same_shapes]
kernel("ADD_N", L.ElementwiseVariadic, "f32 i32", "input*", checks=_SUMS, operation="Sum")

_CHOICE = "condition:bool if_true if_false"
kernel("SELECT", L.Select, "any", _CHOICE, checks=[checks.unbroadcast_choice], by_row=True)
kernel("SELECT_V2", L.Select, "any", _CHOICE, checks=[checks.broadcast_rank])

_SLOPES = {"f32": "", "q8": "", "qu8": "", "q16": "alpha:q8"}
kernel("PRELU", L.Prelu, _SLOPES, "input alpha", checks=[checks.broadcast_rank, checks.slopes_fit])

_REQUANTIZED = {
    "f32 f16 q8 qu8": "output:q8|qu8|q16",
    "q16": "output:q8|q16|i32",
    "i32": "output:q8|q16",
}
kernel("QUANTIZE", L.Quantize, _REQUANTIZED, checks=[checks.requantization], per_channel="output")
kernel(
    "DEQUANTIZE",
    L.Dequantize,
    "f16 q8 qu8 q16",
    outputs="output:f32",
    symmetric=True,
    per_channel="input",
)

_CAST = "f32|f16|bf16|f64|bool|i8|u8|i16|u16|i32|u32|i64"
kernel("CAST", L.Cast, "any", f"input:{_CAST}", outputs=f"output:{_CAST}")
kernel("BITCAST", L.BitCast, "any", outputs="output:any")
kernel("FAKE_QUANT", L.FakeQuantization, "f32")

_FUSING = ("ADD", "SUB", "MUL", "DIV")
_WITHOUT_OPTIONS = """
ABS ADD_N ATAN2 BITWISE_XOR CEIL COS DEQUANTIZE EQUAL EXP FLOOR FLOOR_DIV FLOOR_MOD GREATER
GREATER_EQUAL LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR MAXIMUM MINIMUM NEG NOT_EQUAL
POW PRELU QUANTIZE RIGHT_SHIFT ROUND RSQRT SELECT SELECT_V2 SIGN SIN SQRT SQUARE SQUARED_DIFFERENCE
"""


@operator(*_WITHOUT_OPTIONS.split())
def without_options(op: TfliteOperator) -> Use:
    assert op.kernel.layer is not None
    return op.layer(op.kernel.layer, *op.inputs, **op.kernel.fields)


def write_without_options(op: LayerWriter) -> None:
    op.plain()


for _row in (KERNELS[name] for name in _WITHOUT_OPTIONS.split()):
    assert _row.layer is not None
    if _row.layer is not L.ElementwiseBinary:
        export(_row.layer, **_row.fields)(write_without_options)


@operator(*_FUSING)
def fusing(op: TfliteOperator) -> Use:
    fields = {**op.kernel.fields, "fused_activation": fused_clamp(op)}
    return op.layer(L.ElementwiseBinary, *op.inputs, **fields)


@export(L.ElementwiseBinary)
def write_binary(op: LayerWriter) -> None:
    row, fused = kernel_of(op.layer), op.layer.fused_activation
    assert row is not None
    if row.operator in _FUSING:
        shifting = {"pot_scale_int16": False} if row.operator in ("ADD", "SUB") else {}
        op.plain(**fused_option(fused), **shifting)
    elif fused is None:
        op.plain()
    else:
        bottom, top = BOUNDS[fused]
        clamp = L.Activation(function="BoundedReLu", a=top, b=bottom)
        op.become(clamp, op.before(fused_activation=None))


@operator("FlexErf")
def erf(op: TfliteOperator) -> Use:
    """TensorFlow's own, as converters leave it in a Gelu."""
    return op.layer(L.MathUnary, *op.inputs, operation="Erf")


@operator("FAKE_QUANT")
def fake_quant(op: TfliteOperator) -> Use:
    if op.option("narrow_range"):
        op.refuse(Code.ATTRIBUTE, "must not set narrow_range, but does", "Clear narrow_range")
    fields = {name: op.option(name) for name in ("min", "max", "num_bits")}
    return op.layer(L.FakeQuantization, *op.inputs, **fields)


@export(L.FakeQuantization)
def write_fake_quant(op: LayerWriter) -> None:
    op.plain(min=op.layer.min, max=op.layer.max, num_bits=op.layer.num_bits)


@operator("CAST")
def cast(op: TfliteOperator) -> Use:
    output = op.declared()
    return op.layer(L.Cast, *op.inputs, to=output and output.dtype)


@export(L.Cast)
def write_cast(op: LayerWriter) -> None:
    op.plain(in_data_type=type_name(op.x.info), out_data_type=type_name(op.output.info))


export(L.BitCast)(write_without_options)


@operator("BITCAST")
def bitcast(op: TfliteOperator) -> Use:
    if (output := op.declared()) is None:
        raise Unsupported("the file gives its output no type")
    width, new_width = op[0].dtype.numpy.itemsize, output.dtype.numpy.itemsize
    parts, shape = new_width // width, op[0].shape
    if parts > 1 and shape is not None and shape[-1:] not in ((parts,), (None,)):
        text = f"to {output.dtype} needs a last axis of {parts}, but reads {format_shape(shape)}"
        op.refuse(Code.SHAPE_MISMATCH, text)
    if new_width != width:
        raise Unsupported("a change of width is not implemented")
    return op.layer(L.BitCast, op[0], to=output.dtype)
