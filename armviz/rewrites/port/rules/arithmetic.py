"""Functions of each element that Arm NN lacks, from those that it has."""

import math
from collections.abc import Callable

import numpy as np

from armviz import layers as L
from armviz.formats.exporter.formulas import ACTIVATIONS, erf
from armviz.formats.exporter.refusals import Inexpressible
from armviz.layers._rules.fused_activation import BOUNDS
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.rules.logic import greater, is_nan, select
from armviz.rewrites.port.values import FLOAT32, Value

_WHOLE = float(2**23)
"""From here on, a Float32 has no fraction."""
_INT32 = np.iinfo(np.int32)


def rounded_to_even(x: Value) -> Value:
    """Adding 2^23 rounds a fraction away, with ties to even."""
    above, below = x.clip(0, _WHOLE), x.clip(-_WHOLE, 0)
    return x + ((above + _WHOLE - _WHOLE) - above) + ((below - _WHOLE + _WHOLE) - below)


def floor_divided(x: Value, y: Value) -> Value:
    quotient = x / y
    if not x.is_integer:
        return quotient.map(L.Floor())
    return quotient + ((x - quotient * y) * y.clip(-1, 1)).clip(-1, 0)


def clamped(x: Value, low: float, high: float) -> Value:
    if x.is_integer:
        return x.clip(*np.trunc(np.clip([low, high], _INT32.min, _INT32.max)))
    return x.clip(low, high)


def _tanh(x: Value) -> Value:
    return x.activation("TanH", 1, 1)


def _cos(x: Value) -> Value:
    """A shift by π/2 would round a large angle. Halving it does not."""
    return (x * 0.5).unary("Sin").activation("Square").linear(-2, 1)


def _sign(x: Value) -> Value:
    return (
        x.clip(-1, 1) if x.is_integer else x.clip(0, 1).unary("Ceil") + x.clip(-1, 0).map(L.Floor())
    )


def _gelu_tanh(x: Value) -> Value:
    inner = x * x.activation("Square").linear(0.044715, 1)
    return x * inner.activation("TanH", 0.5, math.sqrt(2 / math.pi)).linear(1, 0.5)


def _shrink(x: Value, limit: float, bias: float) -> Value:
    upper = select(greater(x, x.like(limit)), x - bias, x.like(0))
    return select(greater(x.like(-limit), x), x + bias, upper)


def _cosh(x: Value) -> Value:
    half = (abs(x) * 0.5).unary("Exp")  # The whole exponential would overflow too soon.
    return half * (half * 0.5) + (abs(x) * -1).unary("Exp") * 0.5


_ACTIVATIONS: dict[str, Callable[..., Value]] = {
    **ACTIVATIONS,
    "Gelu": lambda x: x * erf(x * math.sqrt(0.5)).linear(0.5, 0.5),
    "GeluTanh": _gelu_tanh,
    "ThresholdedReLu": lambda x, a: select(greater(x, x.like(a)), x, x.like(0)),
    "Shrink": _shrink,
}
_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "Cos": _cos,
    "Cosh": _cosh,
    "Erf": erf,
    "IsInf": lambda x: greater(abs(x), x.like(np.finfo(np.float32).max)),
    "IsNaN": is_nan,
    "IsNegInf": lambda x: greater(x.like(np.finfo(np.float32).min), x),
    "IsPosInf": lambda x: greater(x, x.like(np.finfo(np.float32).max)),
    "Reciprocal": lambda x: x.like(1) / x,
    "Round": rounded_to_even,
    "Sign": _sign,
    "Sinh": lambda x: _tanh(x) * _cosh(x),
    "Square": lambda x: x * x,
}
_OF_INTEGERS: dict[str, Callable[..., Value]] = {
    "Abs": abs,
    "BitwiseNot": lambda x: -1 - x,
    "BoundedReLu": lambda x, high, low: clamped(x, low, high),
    "Neg": lambda x: 0 - x,
    "ReLu": lambda x: x.binary("Maximum", 0),
    "Sign": _sign,
    "Square": lambda x: x * x,
}


def activated(x: Value, function: str, *arguments: float) -> Value:
    if function in _ACTIVATIONS:
        return _ACTIVATIONS[function](x, *arguments)
    return x.activation(function, *arguments)


def _integer_function(at: Original, layer: L.Activation | L.ElementwiseUnary) -> Result:
    """CpuRef would take these through float32, or not at all."""
    if not at.x.is_integer:
        return None
    name: str = layer.function if isinstance(layer, L.Activation) else layer.operation
    arguments = layer.arguments if isinstance(layer, L.Activation) else []
    if name not in _OF_INTEGERS:
        raise Inexpressible(f"Arm NN has no {name} of integers")
    return _OF_INTEGERS[name](at.x, *arguments)


def _composed_activation(at: Original, layer: L.Activation) -> Result:
    if layer.function not in _ACTIVATIONS:
        return None
    return activated(at.x, layer.function, *layer.arguments)


def _composed_function(at: Original, layer: L.MathUnary) -> Result:
    return _FUNCTIONS[layer.operation](at.x) if layer.operation in _FUNCTIONS else None


def _remainder(at: Original, layer: L.MathBinary) -> Result:
    """Only of integers: a rounded quotient would put a float on the wrong side of a multiple."""
    x, y = at.x, at.real("input1")
    if not x.is_integer or layer.operation not in ("FloorMod", "TruncateMod"):
        return None
    return x - (floor_divided(x, y) if layer.operation == "FloorMod" else x / y) * y


def _binary(at: Original, layer: L.ElementwiseBinary) -> Result:
    """A floor division, an exponent of another type, or more axes than Arm NN has."""
    x, y = at.x, at.real("input1")
    if x.is_integer and not y.is_integer:
        x = x.cast(FLOAT32)
    y = y.cast(x.type)
    result = floor_divided(x, y) if layer.operation == "FloorDiv" else x.binary(layer.operation, y)
    return clamped(result, *BOUNDS[layer.fused_activation]) if layer.fused_activation else result


def _prelu(at: Original, layer: L.Prelu) -> Result:
    return at.x.binary("Maximum", 0) + at.x.binary("Minimum", 0) * at.real("alpha")


def _of_each_element(at: Original, layer: L.Activation | L.ElementwiseUnary | L.Floor) -> Result:
    """At any rank."""
    return at.x.map(layer)


RULES = [
    Rule((L.Activation, L.ElementwiseUnary, L.MathUnary), _integer_function),
    Rule(L.Activation, _composed_activation),
    Rule(L.MathUnary, _composed_function),
    Rule(L.MathBinary, _remainder),
]
LAST_RESORTS = [
    Rule(L.ElementwiseBinary, _binary),
    Rule(L.Prelu, _prelu),
    Rule((L.Activation, L.ElementwiseUnary, L.Floor), _of_each_element),
]
