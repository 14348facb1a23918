"""Activations."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from armviz.core.tensors.dtypes import INTEGERS, DataType
from armviz.formats.onnx.layer_writer import LayerWriter, Results, Value, export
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
    return op.layer(Activation, op[0], function=_GELUS[op.choice("approximate", _GELUS, "none")])


@operator("Clip")
def clip(op: OnnxOperator) -> Use:
    bottom = op.input_or_attribute(1, "min", -math.inf)
    top = op.input_or_attribute(2, "max", math.inf)
    return op.layer(Activation, op[0], function="BoundedReLu", a=top, b=bottom)


# Writing


_OPERATORS = {function: name for name, (function, *_) in FUNCTIONS.items()}


def _scaled(w: LayerWriter, x: Value, factor: float) -> Value:
    return x if factor == 1 else w.op("Mul", x, factor)


def _linear(w: LayerWriter, x: Value, a: float, b: float) -> Value:
    return w.op("Add", _scaled(w, x, a), b) if b else _scaled(w, x, a)


def _gelu(w: LayerWriter, x: Value, curve: Value) -> Value:
    return w.op("Mul", w.op("Mul", x, 0.5), w.op("Add", curve, 1))


def _gelu_tanh(w: LayerWriter, x: Value) -> Value:
    cubic = w.op("Add", x, w.op("Mul", w.op("Mul", w.op("Mul", x, x), x), 0.044715))
    return _gelu(w, x, w.op("Tanh", w.op("Mul", cubic, math.sqrt(2 / math.pi))))


def _above(w: LayerWriter, x: Value, bound: float) -> Value:
    return w.op("Mul", x, w.cast(w.op("Greater", x, bound), x.dtype or DataType.Float32))


def _by_sign(w: LayerWriter, x: Value, if_negative: Value) -> Value:
    return w.op("Where", w.op("Less", x, 0), if_negative, x)


# The functions that ONNX lacks, or that its older opsets do, from the input and a and b.
_FORMULAS: dict[str, Callable[..., Value]] = {
    "Abs": lambda w, x: w.op("Abs", x),
    "Sqrt": lambda w, x: w.op("Sqrt", x),
    "Square": lambda w, x: w.op("Mul", x, x),
    "Linear": _linear,
    "TanH": lambda w, x, a, b: _scaled(w, w.op("Tanh", _scaled(w, x, b)), a),
    "Gelu": lambda w, x: _gelu(w, x, w.op("Erf", w.op("Mul", x, math.sqrt(0.5)))),
    "GeluTanh": _gelu_tanh,
    "HardSwish": lambda w, x: w.op("Mul", x, w.op("HardSigmoid", x, alpha=1 / 6, beta=0.5)),
    "Mish": lambda w, x: w.op("Mul", x, w.op("Tanh", w.op("Softplus", x))),
    "Swish": lambda w, x, a: w.op("Mul", x, w.op("Sigmoid", _scaled(w, x, a))),
    "Celu": lambda w, x, a: _scaled(w, w.op("Elu", w.op("Div", x, a)), a),
    "ThresholdedReLu": _above,
}
# Integers are computed as Float64, for which ONNX Runtime lacks these.
_IN_FLOAT64: dict[str, Callable[..., Value]] = {
    "LeakyReLu": lambda w, x, a: _by_sign(w, x, w.op("Mul", x, a)),
    "Elu": lambda w, x, a: _by_sign(w, x, w.op("Mul", w.op("Sub", w.op("Exp", x), 1), a)),
    "HardSwish": lambda w, x: w.op("Div", w.op("Mul", x, w.clip(w.op("Add", x, 3), 0, 6)), 6),
    "ThresholdedReLu": _above,
}


@export(Activation)
def write_activation(w: LayerWriter) -> Results:
    function, given = w.layer.function, zip("ab", w.layer.arguments, strict=False)
    arguments = [w.field(name) if name in w.site.feeds else value for name, value in given]
    if function == "BoundedReLu":
        is_whole = w.x.dtype in INTEGERS
        top, bottom = (np.trunc(n) if is_whole and isinstance(n, float) else n for n in arguments)
        return w.clip(w.x, bottom, top)
    if w.x.dtype in INTEGERS and function not in ("Abs", "Square"):
        if function == "ReLu":
            return w.op("Max", w.x, 0)
        if function in _IN_FLOAT64:
            return _IN_FLOAT64[function](w, w.cast(w.x, DataType.Float64), *arguments)
        return _applied(w, w.cast(w.x, DataType.Float64), arguments)
    return _applied(w, w.x, arguments)


def _applied(w: LayerWriter, x: Value, arguments: list[Any]) -> Value:
    function = w.layer.function
    name = _OPERATORS.get(function)
    if function in _GELUS.values() and w.has("Gelu"):
        return w.op("Gelu", x, approximate="tanh" if function == "GeluTanh" else None)
    if function in _FORMULAS and not (name and w.has(name) and function != "TanH"):
        return _FORMULAS[function](w, x, *arguments)
    assert name is not None
    return w.op(name, x, **dict(zip(FUNCTIONS[name][1:], arguments, strict=True)))
