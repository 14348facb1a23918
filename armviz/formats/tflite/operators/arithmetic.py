"""Elementwise operators and changes of type."""

from armviz import layers as L
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.quantization import round_away, saturate
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.tflite.fusion import fused
from armviz.formats.tflite.operators import TfliteOperator, Unsupported, Use, operator

_FUSING = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div"}
_OPERATIONS = {
    "ABS": (L.ElementwiseUnary, "Abs"),
    "ADD_N": (L.ElementwiseVariadic, "Sum"),
    "ATAN2": (L.MathBinary, "Atan2"),
    "BITWISE_XOR": (L.MathBinary, "BitwiseXor"),
    "CEIL": (L.ElementwiseUnary, "Ceil"),
    "COS": (L.MathUnary, "Cos"),
    "EQUAL": (L.Comparison, "Equal"),
    "EXP": (L.ElementwiseUnary, "Exp"),
    "FlexErf": (L.MathUnary, "Erf"),  # TensorFlow's own, as converters leave it in a Gelu
    "FLOOR_DIV": (L.ElementwiseBinary, "FloorDiv"),
    "FLOOR_MOD": (L.MathBinary, "FloorMod"),
    "GREATER": (L.Comparison, "Greater"),
    "GREATER_EQUAL": (L.Comparison, "GreaterOrEqual"),
    "LESS": (L.Comparison, "Less"),
    "LESS_EQUAL": (L.Comparison, "LessOrEqual"),
    "LOG": (L.ElementwiseUnary, "Log"),
    "LOGICAL_AND": (L.LogicalBinary, "LogicalAnd"),
    "LOGICAL_NOT": (L.ElementwiseUnary, "LogicalNot"),
    "LOGICAL_OR": (L.LogicalBinary, "LogicalOr"),
    "MAXIMUM": (L.ElementwiseBinary, "Maximum"),
    "MINIMUM": (L.ElementwiseBinary, "Minimum"),
    "NEG": (L.ElementwiseUnary, "Neg"),
    "NOT_EQUAL": (L.Comparison, "NotEqual"),
    "POW": (L.ElementwiseBinary, "Power"),
    "RIGHT_SHIFT": (L.MathBinary, "RightShift"),
    "ROUND": (L.MathUnary, "Round"),
    "RSQRT": (L.ElementwiseUnary, "Rsqrt"),
    "SIGN": (L.MathUnary, "Sign"),
    "SIN": (L.ElementwiseUnary, "Sin"),
    "SQRT": (L.ElementwiseUnary, "Sqrt"),
    "SQUARE": (L.MathUnary, "Square"),
    "SQUARED_DIFFERENCE": (L.ElementwiseBinary, "SqDiff"),
}
_WITHOUT_FIELDS = {
    "DEQUANTIZE": L.Dequantize,
    "FLOOR": L.Floor,
    "PRELU": L.Prelu,
    "QUANTIZE": L.Quantize,
    "SELECT_V2": L.Select,
}


@operator(*_FUSING)
def fusing(op: TfliteOperator) -> Use:
    return op.layer(
        L.ElementwiseBinary, op[0], op[1], operation=_FUSING[op.type], fused_activation=fused(op)
    )


@operator(*_OPERATIONS)
def operation(op: TfliteOperator) -> Use:
    kind, name = _OPERATIONS[op.type]
    if op.type in ("FLOOR_DIV", "FLOOR_MOD") and (output := op.declared()) and output.is_quantized:
        raise Unsupported("its quantized form, which ignores the scales, is not implemented")
    return op.layer(kind, *op.inputs, operation=name)


@operator(*_WITHOUT_FIELDS)
def without_fields(op: TfliteOperator) -> Use:
    return op.layer(_WITHOUT_FIELDS[op.type], *op.inputs)


@operator("FAKE_QUANT")
def fake_quant(op: TfliteOperator) -> Use:
    """What quantization-aware training leaves in a float model."""
    low, high, bits = map(op.option, ("min", "max", "num_bits"))
    if bits != 8 or not low < high:
        raise Unsupported(f"{bits} bits from {low} to {high} are not implemented")
    scale = (high - low) / 255
    offset = int(saturate(round_away(-low / scale), DataType.QAsymmU8))
    steps = op.layer(L.Quantize, op[0]).declaring(TensorInfo(None, "QAsymmU8", scale, offset))
    return op.layer(L.Dequantize, op.step("steps", steps))


@operator("SELECT")
def select(op: TfliteOperator) -> Use:
    return op.layer(L.Select, *op.inputs, by_row=len(op[0].shape or ()) == 1)


@operator("CAST")
def cast(op: TfliteOperator) -> Use:
    output = op.declared()
    return op.layer(L.Cast, op[0], to=output and output.dtype)


@operator("BITCAST")
def bitcast(op: TfliteOperator) -> Use:
    output = op.declared()
    if output is None or output.dtype.numpy.itemsize != op[0].dtype.numpy.itemsize:
        raise Unsupported("a change of width is not implemented")
    return op.layer(L.BitCast, op[0], to=output.dtype)
