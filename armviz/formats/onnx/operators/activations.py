"""Activations."""

import math

from armviz.formats.onnx.choices import choice
from armviz.formats.onnx.operators import OnnxOperator, Use, operator
from armviz.layers.activation.activation import Activation

# Each operator's function, then the attributes that become its fields a and b.
FUNCTIONS = {
    "Relu": ("ReLu",),
    "Sigmoid": ("Sigmoid",),
    "Tanh": ("TanH",),
    "Softplus": ("SoftReLu",),
    "Softsign": ("Softsign",),
    "HardSwish": ("HardSwish",),
    "Mish": ("Mish",),
    "LeakyRelu": ("LeakyReLu", "alpha"),
    "Elu": ("Elu", "alpha"),
    "Celu": ("Celu", "alpha"),
    "Swish": ("Swish", "alpha"),
    "ThresholdedRelu": ("ThresholdedReLu", "alpha"),
    "HardSigmoid": ("HardSigmoid", "alpha", "beta"),
    "Selu": ("Selu", "alpha", "gamma"),
    "Shrink": ("Shrink", "lambd", "bias"),
}
_GELUS = {"none": "Gelu", "tanh": "GeluTanh"}


@operator(*FUNCTIONS)
def activation(op: OnnxOperator) -> Use:
    function, *attributes = FUNCTIONS[op.type]
    fields = dict(zip("ab", map(op.attribute, attributes), strict=False))
    return op.layer(Activation, op[0], function=function, **fields)


@operator("Gelu")
def gelu(op: OnnxOperator) -> Use:
    return op.layer(Activation, op[0], function=_GELUS[choice(op, "approximate", _GELUS, "none")])


@operator("Clip")
def clip(op: OnnxOperator) -> Use:
    bottom = op.input_or_attribute(1, "min", -math.inf)
    top = op.input_or_attribute(2, "max", math.inf)
    return op.layer(Activation, op[0], function="BoundedReLu", a=top, b=bottom)
