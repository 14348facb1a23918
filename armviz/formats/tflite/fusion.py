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


def fused_option(activation: FusedActivation | None) -> dict[str, str]:
    name = next(name for name, each in _ACTIVATIONS.items() if each is activation)
    return {"fused_activation_function": name}


def fused(op: TfliteOperator) -> FusedActivation | None:
    name = op.option("fused_activation_function")
    if name not in _ACTIVATIONS:
        raise Unsupported(f"the fused activation {name} is not implemented")
    return _ACTIVATIONS[name]


def fused_clamp(op: TfliteOperator) -> FusedActivation | None:
    """For the kernels that can only clamp their results, and skip any other activation."""
    name = op.option("fused_activation_function")
    if name not in _ACTIVATIONS:
        text = f"LiteRT skips the fused activation {name} of {op.type}, so armviz does too"
        op.warn(text, "Drop the activation")
    return _ACTIVATIONS.get(name)
