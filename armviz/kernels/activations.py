"""The activation functions, for Activation, fused activations and the gates of recurrent cells."""

import math
from collections.abc import Callable
from enum import auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from armviz.core.choice import Choice
from armviz.core.tensors.dtypes import Array
from armviz.kernels.elementwise import atanh_of_erf, erf

Function: TypeAlias = Callable[[Array], Array]

_ONE = np.array(1, np.float32)
"""NumPy takes an array in half the time of a Python number."""
_FEW = 1000
"""With fewer elements, `np.maximum` is faster than `clip`. With many, it is far slower."""


class ActivationFunction(Choice):
    Sigmoid = auto()
    TanH = auto()
    Linear = auto()
    ReLu = auto()
    BoundedReLu = auto()
    SoftReLu = auto()
    LeakyReLu = auto()
    Abs = auto()
    Sqrt = auto()
    Square = auto()
    Elu = auto()
    HardSwish = auto()
    Gelu = auto()
    GeluTanh = auto()
    HardSigmoid = auto()
    Selu = auto()
    Celu = auto()
    Softsign = auto()
    Mish = auto()
    Swish = auto()
    ThresholdedReLu = auto()
    Shrink = auto()

    @property
    def in_armnn(self) -> bool:
        members = list(ActivationFunction)
        return members.index(self) <= members.index(ActivationFunction.Gelu)


class Curve(NamedTuple):
    """A function of `x`, and then of as many of the arguments `a` and `b` as it has defaults."""

    apply: Callable[..., Array]
    formula: str
    defaults: tuple[float, ...] = ()


def clamp(x: Array, low: Any = -math.inf, high: Any = math.inf, out: Array | None = None) -> Array:
    """Floats are clipped at both ends, which is fastest. An infinite end would widen integers."""
    if x.dtype.kind != "f":
        low, high = None if low == -math.inf else low, None if high == math.inf else high
    return np.asarray(x.clip(low, high, out))


def relu(x: Array) -> Array:
    return np.asarray(np.maximum(0, x)) if x.size < _FEW else clamp(x, low=0)


def negative_part(x: Array) -> Array:
    return np.asarray(np.minimum(0, x)) if x.size < _FEW else clamp(x, high=0)


def sigmoid(x: Array) -> Array:
    return _gated(_ONE, -x)


def softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-abs(x))))


def _scaled(x: Array, factor: float) -> Array:
    return x if factor == 1 else x * factor


def _leaky(x: Array, slope: float) -> Array:
    return (np.maximum if slope <= 1 else np.minimum)(x, x * slope) if slope else relu(x)


def _elu(x: Array, a: float, width: float = 1) -> Array:
    return np.asarray(relu(x) + _scaled(np.expm1(_scaled(negative_part(x), 1 / width)), a))


def _hard_swish(x: Array) -> Array:
    gate = np.asarray(x + 3)
    gate.clip(0, 6, out=gate)
    gate *= x
    gate /= 6
    return gate


def _gated(x: Array, exponent: Array) -> Array:
    """`x / (1 + exp(exponent))`, which overwrites `exponent`.

    For an exponent of `−2·t` that is `x·(1 + tanh(t)) / 2`, at half the cost of `np.tanh`.
    """
    divisor = np.asarray(exponent)
    np.exp(divisor, divisor)
    divisor += _ONE
    return np.asarray(np.divide(x, divisor, divisor))


def _gelu(x: Array) -> Array:
    if x.dtype == np.float64:
        return np.asarray(x * (1 + erf(x * math.sqrt(0.5))) / 2)
    return _gated(x, atanh_of_erf(x, math.sqrt(0.5), gain=-2))


def _gelu_tanh(x: Array) -> Array:
    gain = -2 * math.sqrt(2 / math.pi)
    return _gated(x, (x * x * (0.044715 * gain) + gain) * x)


_F = ActivationFunction
ACTIVATIONS = {
    _F.Sigmoid: Curve(sigmoid, "1 / (1 + exp(−{x}))"),
    _F.TanH: Curve(lambda x, a, b: _scaled(np.tanh(_scaled(x, b)), a), "{a}·tanh({b}·{x})", (1, 1)),
    _F.Linear: Curve(lambda x, a, b: a * x + b, "{a}·{x} + {b}", (1, 0)),
    _F.ReLu: Curve(relu, "max(0, {x})"),
    _F.BoundedReLu: Curve(lambda x, a, b: x.clip(b, a), "min({a}, max({b}, {x}))", (6, 0)),
    _F.SoftReLu: Curve(softplus, "log(1 + exp({x}))"),
    _F.LeakyReLu: Curve(_leaky, "max(0, {x}) + {a}·min(0, {x})", (0.01,)),
    _F.Abs: Curve(np.abs, "|{x}|"),
    _F.Sqrt: Curve(np.sqrt, "√{x}"),
    _F.Square: Curve(np.square, "{x}²"),
    _F.Elu: Curve(_elu, "max(0, {x}) + {a}·(exp(min(0, {x})) − 1)", (1,)),
    _F.HardSwish: Curve(_hard_swish, "{x}·min(6, max(0, {x} + 3)) / 6"),
    _F.Gelu: Curve(_gelu, "{x}·(1 + erf({x} / √2)) / 2"),
    _F.GeluTanh: Curve(_gelu_tanh, "{x}·(1 + tanh(√(2/π)·({x} + 0.044715·{x}³))) / 2"),
    _F.HardSigmoid: Curve(
        lambda x, a, b: (a * x + b).clip(0, 1), "min(1, max(0, {a}·{x} + {b}))", (0.2, 0.5)
    ),
    _F.Selu: Curve(
        lambda x, a, b: b * _elu(x, a),
        "{b}·(max(0, {x}) + {a}·(exp(min(0, {x})) − 1))",
        (1.6732632423543772, 1.0507009873554805),
    ),
    _F.Celu: Curve(
        lambda x, a: _elu(x, a, a or math.nan),
        "max(0, {x}) + {a}·(exp(min(0, {x}) / {a}) − 1)",
        (1,),
    ),
    _F.Softsign: Curve(lambda x: x / (1 + abs(x)), "{x} / (1 + |{x}|)"),
    _F.Mish: Curve(lambda x: x * np.tanh(softplus(x)), "{x}·tanh(log(1 + exp({x})))"),
    _F.Swish: Curve(lambda x, a: _gated(x, x * -a), "{x} / (1 + exp(−{a}·{x}))", (1,)),
    _F.ThresholdedReLu: Curve(
        lambda x, a: np.where(x > a, x, 0), "({x} if {x} > {a} else 0)", (1,)
    ),
    _F.Shrink: Curve(
        lambda x, a, b: np.where(x < -a, x + b, np.where(x > a, x - b, 0)),
        "({x} − sign({x})·{b} if |{x}| > {a} else 0)",
        (0.5, 0),
    ),
}


def activation(function: ActivationFunction, *arguments: float) -> Function:
    """The function of `x` alone. Without arguments, it takes its defaults."""
    apply, _, defaults = ACTIVATIONS[function]
    arguments = arguments or defaults
    if function is _F.TanH and arguments == (1, 1):  # Cells call it at each step of a sequence.
        return np.tanh
    return (lambda x: apply(x, *arguments)) if arguments else apply
