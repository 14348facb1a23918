"""Activations."""

from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.litert import checks
from armviz.formats.tflite.operators import TfliteOperator, Use, kernel, operator
from armviz.layers.activation.activation import Activation

_BYTES = "f32 q8 qu8"
_ALL = "f32 f16 bf16 q8 qu8 q16"
_PROBABILITIES = {"q8 qu8": (1 / 256, None), "q16": (1 / 32768, 0)}

kernel("LOGISTIC", Activation, _ALL, symmetric=True, fixed=_PROBABILITIES, function="Sigmoid")
kernel("TANH", Activation, _ALL, symmetric=True, fixed={"q16": (1 / 32768, 0)}, function="TanH")
kernel("ELU", Activation, "f32 q8", function="Elu")
kernel("HARD_SWISH", Activation, _BYTES, checks=[checks.hard_swish_scales], function="HardSwish")
kernel("RELU", Activation, f"{_BYTES} q16", symmetric=True, function="ReLu")
kernel("RELU6", Activation, f"{_BYTES} q16", symmetric=True, function="BoundedReLu", a=6, b=0)
kernel("RELU_N1_TO_1", Activation, _BYTES, function="BoundedReLu", a=1, b=-1)
kernel("RELU_0_TO_1", Activation, _BYTES, function="BoundedReLu", a=1, b=0)
kernel("LEAKY_RELU", Activation, f"{_BYTES} q16", symmetric=True, function="LeakyReLu")
kernel("GELU", Activation, f"{_BYTES} f16 q16", function=("Gelu", "GeluTanh"))


@operator("LOGISTIC", "TANH", "ELU", "HARD_SWISH", "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1")
def activation(op: TfliteOperator) -> Use:
    return op.layer(Activation, *op.inputs, **op.kernel.fields)


@operator("LEAKY_RELU")
def leaky_relu(op: TfliteOperator) -> Use:
    return op.layer(Activation, *op.inputs, function="LeakyReLu", a=op.option("alpha"))


@operator("GELU")
def gelu(op: TfliteOperator) -> Use:
    function = "GeluTanh" if op.option("approximate") else "Gelu"
    return op.layer(Activation, *op.inputs, function=function)


@export(Activation, function={"Sigmoid", "HardSwish", "ReLu"})
def write_activation(op: LayerWriter) -> None:
    op.plain()


@export(Activation, function="LeakyReLu")
def write_leaky_relu(op: LayerWriter) -> None:
    op.plain(alpha=op.layer.arguments[0])


@export(Activation, function={"Gelu", "GeluTanh"})
def write_gelu(op: LayerWriter) -> None:
    op.plain(approximate=op.layer.function == "GeluTanh")
