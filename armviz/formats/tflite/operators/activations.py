"""Activations."""

from armviz.formats.tflite.operators import TfliteOperator, Use, operator
from armviz.layers.activation.activation import Activation

_FUNCTIONS = {
    "LOGISTIC": "Sigmoid",
    "TANH": "TanH",
    "RELU": "ReLu",
    "ELU": "Elu",
    "HARD_SWISH": "HardSwish",
}
_BOUNDS = {"RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


@operator(*_FUNCTIONS)
def activation(op: TfliteOperator) -> Use:
    return op.layer(Activation, op[0], function=_FUNCTIONS[op.type])


@operator(*_BOUNDS)
def bounded_relu(op: TfliteOperator) -> Use:
    bottom, top = _BOUNDS[op.type]
    return op.layer(Activation, op[0], function="BoundedReLu", a=top, b=bottom)


@operator("LEAKY_RELU")
def leaky_relu(op: TfliteOperator) -> Use:
    return op.layer(Activation, op[0], function="LeakyReLu", a=op.option("alpha"))


@operator("GELU")
def gelu(op: TfliteOperator) -> Use:
    return op.layer(Activation, op[0], function="GeluTanh" if op.option("approximate") else "Gelu")
