"""The option `fused_activation_function`."""

from armviz.formats.importer.entries import Unsupported
from armviz.formats.tflite.operator import TfliteOperator
from armviz.layers._rules.fused_activation import FusedActivation

_ACTIVATIONS = {
    "NONE": None,
    "RELU": FusedActivation.ReLu,
    "RELU6": FusedActivation.ReLu6,
    "RELU_N1_TO_1": FusedActivation.ReLuN1To1,
}


def fused(op: TfliteOperator) -> FusedActivation | None:
    name = op.option("fused_activation_function")
    if name not in _ACTIVATIONS:
        raise Unsupported(f"the fused activation {name} is not implemented")
    return _ACTIVATIONS[name]
