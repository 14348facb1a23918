"""Elementwise operators and changes of type."""

import math
from collections.abc import Callable

import numpy as np

from armviz import layers as L
from armviz.core.tensors.dtypes import INTEGERS, NARROW_FLOATS, DataType
from armviz.formats.onnx.layer_writer import LayerWriter, Results, Value, export
from armviz.formats.onnx.operators import (
    Invalid,
    OnnxOperator,
    Unsupported,
    Use,
    both_ways,
    operator,
)

_SAME_NAME = {
    L.Comparison: "Equal Greater GreaterOrEqual Less LessOrEqual",
    L.ElementwiseBinary: "Add Div Mul Sub",
    L.ElementwiseUnary: "Abs Ceil Exp Log Neg Sin Sqrt",
    L.MathBinary: "BitwiseAnd BitwiseOr BitwiseXor",
    L.MathUnary: (
        "Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cos Cosh Erf Expm1 IsNaN Log1p Reciprocal "
        "Round Sign Sinh Tan"
    ),
}
_OPERATIONS = {
    **{name: (kind, name) for kind, names in _SAME_NAME.items() for name in names.split()},
    "And": (L.LogicalBinary, "LogicalAnd"),
    "Not": (L.ElementwiseUnary, "LogicalNot"),
    "Or": (L.LogicalBinary, "LogicalOr"),
    "Pow": (L.ElementwiseBinary, "Power"),
    "Xor": (L.MathBinary, "LogicalXor"),
}
_OF_TWO = {"Max": L.Maximum, "Min": L.Minimum, "Sum": L.Addition}
_INFINITIES = {(True, True): "IsInf", (True, False): "IsNegInf", (False, True): "IsPosInf"}


@operator(*_OPERATIONS)
def operation(op: OnnxOperator) -> Use:
    kind, name = _OPERATIONS[op.type]
    return op.layer(kind, *op.inputs, operation=name)


@operator("Max", "Mean", "Min", "Sum")
def variadic(op: OnnxOperator) -> Use:
    inputs = op.inputs
    if len(inputs) == 2 and op.type in _OF_TWO:
        return op.layer(_OF_TWO[op.type], *inputs)
    return op.layer(L.ElementwiseVariadic, *inputs, operation=op.type)


@operator("Mod")
def mod(op: OnnxOperator) -> Use:
    if (fmod := op.attribute("fmod")) not in (0, 1):
        raise Invalid(f"fmod must be 0 or 1, but is {fmod}")
    name = "TruncateMod" if fmod else "FloorMod"
    return op.layer(L.MathBinary, op[0], op[1], operation=name)


@operator("BitShift")
def bit_shift(op: OnnxOperator) -> Use:
    direction = op.choice("direction", ("LEFT", "RIGHT"), "")
    return op.layer(L.MathBinary, op[0], op[1], operation=f"{direction}Shift")


@operator("IsInf")
def is_inf(op: OnnxOperator) -> Use:
    signs = bool(op.attribute("detect_negative")), bool(op.attribute("detect_positive"))
    if signs not in _INFINITIES:
        raise Unsupported("detecting neither infinity is not implemented")
    return op.layer(L.MathUnary, op[0], operation=_INFINITIES[signs])


both_ways("Floor", L.Floor)


@operator("PRelu")
def prelu(op: OnnxOperator) -> Use:
    if op.opset < 7:
        raise Unsupported("before opset 7 its slope does not broadcast, which is not implemented")
    return op.layer(L.Prelu, op[0], op[1])


@operator("Where")
def where(op: OnnxOperator) -> Use:
    return op.layer(L.Select, op[0], op[1], op[2])


@operator("Cast")
def cast(op: OnnxOperator) -> Use:
    return op.layer(L.Cast, op[0], to=op.type_attribute("to"), **_narrowing(op))


@operator("CastLike")
def cast_like(op: OnnxOperator) -> Use:
    return op.layer(L.CastLike, op[0], op[1], **_narrowing(op))


def _narrowing(op: OnnxOperator) -> dict[str, object]:
    return {
        "saturate": bool(op.attribute("saturate", 1)),
        "round_mode": op.attribute("round_mode", None),
    }


@operator("BitCast")
def bit_cast(op: OnnxOperator) -> Use:
    return op.layer(L.BitCast, op[0], to=op.type_attribute("to"))


@operator("QuantizeLinear", "com.microsoft.QuantizeLinear")
@operator("DequantizeLinear", "com.microsoft.DequantizeLinear")
def linear_quantization(op: OnnxOperator) -> Use:
    return op.layer(
        L.DequantizeLinear if op.type.endswith("DequantizeLinear") else L.QuantizeLinear,
        *op.inputs,
        axis=op.attribute("axis"),
        block_size=op.attribute("block_size"),
        to=op.type_attribute("output_dtype"),
        saturate=None if op.attribute("saturate", 1) else False,
    )


both_ways("DynamicQuantizeLinear", L.DynamicQuantizeLinear)


# Writing


_OPERATORS = {name: operator for operator, (_, name) in _OPERATIONS.items()} | {
    "Maximum": "Max",
    "Minimum": "Min",
}
_ONLY_OF_FLOATS = {"Ceil", "Exp", "Log", "Rsqrt", "Sin", "Sqrt"}


def _floor_divide(w: LayerWriter, x: Value, y: Value) -> Value:
    if x.dtype in INTEGERS:
        return w.op("Div", w.op("Sub", x, w.op("Mod", x, y)), y)
    return w.op("Floor", w.op("Div", x, y))


def _floor_mod(w: LayerWriter, x: Value, y: Value) -> Value:
    if x.dtype in INTEGERS:
        return w.op("Mod", x, y)
    rest = w.op("Mod", x, y, fmod=1)
    differs = w.op("Less", w.op("Mul", rest, w.op("Sign", y)), 0)
    return w.op("Where", differs, w.op("Add", rest, y), rest)


def _atan2(w: LayerWriter, y: Value, x: Value) -> Value:
    is_origin = w.op("And", w.op("Equal", x, 0), w.op("Equal", y, 0))
    angle = w.op("Atan", w.op("Where", is_origin, 0, w.op("Div", y, x)))
    turn = w.op("Where", w.op("Less", y, 0), w.constant(-math.pi, y.dtype), math.pi)
    return w.op("Where", w.op("Less", x, 0), w.op("Add", angle, turn), angle)


def _or_equal(kind: str) -> Callable[..., Value]:
    return lambda w, *xs: w.op("Or", w.op(kind, *xs), w.op("Equal", *xs))


def _infinite(negative: bool, positive: bool) -> Callable[..., Value]:
    return lambda w, x: w.op("IsInf", x, detect_negative=negative, detect_positive=positive)


def _square(w: LayerWriter, x: Value) -> Value:
    return w.op("Mul", x, x)


# The operations that ONNX spells otherwise, or that its older opsets lack.
_FORMULAS: dict[str, Callable[..., Value]] = {
    "Atan2": _atan2,
    "Expm1": lambda w, x: w.op("Sub", w.op("Exp", x), 1),
    "FloorDiv": _floor_divide,
    "FloorMod": _floor_mod,
    "GreaterOrEqual": _or_equal("Greater"),
    "LeftShift": lambda w, x, y: w.op("BitShift", x, y, direction="LEFT"),
    "LessOrEqual": _or_equal("Less"),
    "Log1p": lambda w, x: w.op("Log", w.op("Add", x, 1)),
    "NotEqual": lambda w, x, y: w.op("Not", w.op("Equal", x, y)),
    "RightShift": lambda w, x, y: w.op("BitShift", x, y, direction="RIGHT"),
    "Rsqrt": lambda w, x: w.op("Reciprocal", w.op("Sqrt", x)),
    "SqDiff": lambda w, x, y: _square(w, w.op("Sub", x, y)),
    "Square": _square,
    "TruncateMod": lambda w, x, y: w.op("Mod", x, y, fmod=1),
    **{name: _infinite(*signs) for signs, name in _INFINITIES.items()},
}


@export(*_SAME_NAME, L.LogicalBinary, L.ElementwiseVariadic)
def write_operation(w: LayerWriter) -> Results:
    name, inputs = str(w.layer.operation), w.inputs
    kind = _OPERATORS.get(name, name)
    if kind in ("Max", "Mean", "Min", "Sum") and len({x.fact.info for x in w.site.inputs}) > 1:
        w.require(8)  # Until then, they do not broadcast.
    if isinstance(w.layer, L.Comparison) and w.x.dtype is DataType.Boolean and kind != "Equal":
        inputs = [x and w.cast(x, DataType.Signed32) for x in inputs]
    if name in _ONLY_OF_FLOATS and w.x.dtype in INTEGERS:
        inputs = [w.cast(w.x, DataType.Float64)]
    if name in _FORMULAS and not (name in _OPERATORS and w.has(kind)):
        return _FORMULAS[name](w, *inputs)
    return w.op(kind, *inputs)


@export(L.Prelu)
def write_prelu(w: LayerWriter) -> Results:
    """ONNX's slope may not stretch the input."""
    if w.site.output.sizes == w.site.input().fact.info.sizes:
        return w.op("PRelu", *w.inputs)
    return w.op("Where", w.op("Less", w.x, 0), w.op("Mul", *w.inputs), w.x)


@export(L.Select)
def write_where(w: LayerWriter) -> Results:
    condition, *choices = w.inputs
    if w.layer.by_row and w.rank == 1 and (rank := len(w.site.output.shape or ())) > 1:
        condition = w.op("Unsqueeze", condition, axes=range(1, rank))
    return w.op("Where", condition, *choices)


@export(L.Cast, L.CastLike, L.Dequantize)
def write_cast(w: LayerWriter) -> Results:
    dtype, settings = w.site.output.dtype, {}
    if dtype in NARROW_FLOATS:
        rounding = w.layer.round_mode.lower() if dtype is DataType.Float8E8M0 else None
        settings = {"saturate": w.layer.saturate, "round_mode": rounding}
    if isinstance(w.layer, L.CastLike) and w.has("CastLike"):
        return w.op("CastLike", *w.inputs, **settings)
    return w.op("Cast", w.x, to=dtype, **settings)._replace(dtype=dtype)


@export(L.BitCast)
def write_bit_cast(w: LayerWriter) -> Results:
    return w.op("BitCast", w.x, to=w.layer.to)


@export(L.QuantizeLinear, L.DequantizeLinear)
def write_linear_quantization(w: LayerWriter) -> Results:
    x, scale, zero_point = w.inputs
    layer, dtype, encoding = w.layer, w.site.output.dtype, w.site.input("scale").fact.info
    settings: dict[str, object] = {}
    if encoding.size != 1 or (encoding.rank or 0) > 1:
        settings |= {"axis": layer.axis, "block_size": layer.block_size or None}
        w.require(13)
    if isinstance(layer, L.DequantizeLinear):
        settings["output_dtype"] = None if dtype is encoding.dtype else dtype
    else:
        settings["saturate"] = None if layer.saturate else False
        if zero_point is None and dtype is not DataType.Unsigned8:
            if w.opset < 21 and encoding.size:
                zero_point = w.constant(np.zeros(encoding.shape, dtype.numpy), dtype)
            else:
                settings["output_dtype"] = dtype
    return w.op(layer.kind, x, scale, zero_point, **settings)._replace(dtype=dtype)
