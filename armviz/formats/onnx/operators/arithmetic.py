"""Elementwise operators and changes of type."""

from armviz import layers as L
from armviz.formats.onnx.choices import choice
from armviz.formats.onnx.operators import Invalid, OnnxOperator, Unsupported, Use, operator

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
    direction = choice(op, "direction", ("LEFT", "RIGHT"), "")
    return op.layer(L.MathBinary, op[0], op[1], operation=f"{direction}Shift")


@operator("IsInf")
def is_inf(op: OnnxOperator) -> Use:
    signs = bool(op.attribute("detect_negative")), bool(op.attribute("detect_positive"))
    if signs not in _INFINITIES:
        raise Unsupported("detecting neither infinity is not implemented")
    return op.layer(L.MathUnary, op[0], operation=_INFINITIES[signs])


@operator("Floor")
def floor(op: OnnxOperator) -> Use:
    return op.layer(L.Floor, op[0])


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


@operator("DynamicQuantizeLinear")
def dynamic_quantize_linear(op: OnnxOperator) -> Use:
    return op.layer(L.DynamicQuantizeLinear, op[0])
