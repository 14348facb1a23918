"""Activation."""

import math
from collections.abc import Callable, Mapping, Sequence
from enum import auto
from typing import Any, NamedTuple, Self

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.choice import Choice
from armviz.core.formulas import filled
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, entries, param
from armviz.core.layer.traits import Family
from armviz.core.reading import Element, Formula, Patch, Readings, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import INTEGERS, NUMBERS, Array
from armviz.core.tensors.quantization import saturate
from armviz.core.tensors.sizes import Sizes
from armviz.kernels.curves import erf, ramp, sigmoid, softplus

__all__ = ["Activation", "ActivationFunction"]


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
    """A function of `x` and then of as many of the fields `a` and `b` as it has defaults."""

    apply: Callable[..., Array]
    defaults: tuple[float, ...] = ()


def _scaled(x: Array, factor: float) -> Array:
    return x if factor == 1 else x * factor


def _leaky(x: Array, slope: float) -> Array:
    return (np.maximum if slope <= 1 else np.minimum)(x, x * slope) if slope else ramp(x)


def _elu(x: Array, a: float, width: float = 1) -> Array:
    return np.asarray(ramp(x) + _scaled(np.expm1(_scaled(ramp(x, downward=True), 1 / width)), a))


def _hard_swish(x: Array) -> Array:
    gate = np.asarray(x + 3)
    gate.clip(0, 6, out=gate)
    gate *= x
    gate /= 6
    return gate


def _gelu(x: Array, gate: Array) -> Array:
    """`x` times the normal distribution, given that as a curve from -1 to 1."""
    gate += 1
    gate *= 0.5
    gate *= x
    return gate


_F = ActivationFunction
_CURVES = {
    _F.Sigmoid: Curve(sigmoid),
    _F.TanH: Curve(lambda x, a, b: _scaled(np.tanh(_scaled(x, b)), a), (1, 1)),
    _F.Linear: Curve(lambda x, a, b: a * x + b, (1, 0)),
    _F.ReLu: Curve(ramp),
    _F.BoundedReLu: Curve(lambda x, a, b: x.clip(b, a), (6, 0)),
    _F.SoftReLu: Curve(softplus),
    _F.LeakyReLu: Curve(_leaky, (0.01,)),
    _F.Abs: Curve(np.abs),
    _F.Sqrt: Curve(np.sqrt),
    _F.Square: Curve(np.square),
    _F.Elu: Curve(_elu, (1,)),
    _F.HardSwish: Curve(_hard_swish),
    _F.Gelu: Curve(lambda x: _gelu(x, erf(x * math.sqrt(0.5)))),
    _F.GeluTanh: Curve(
        lambda x: _gelu(x, np.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)))
    ),
    _F.HardSigmoid: Curve(lambda x, a, b: (a * x + b).clip(0, 1), (0.2, 0.5)),
    _F.Selu: Curve(lambda x, a, b: b * _elu(x, a), (1.6732632423543772, 1.0507009873554805)),
    _F.Celu: Curve(lambda x, a: _elu(x, a, a or math.nan), (1,)),
    _F.Softsign: Curve(lambda x: x / (1 + abs(x))),
    _F.Mish: Curve(lambda x: x * np.tanh(softplus(x))),
    _F.Swish: Curve(lambda x, a: x * sigmoid(_scaled(x, a)), (1,)),
    _F.ThresholdedReLu: Curve(lambda x, a: np.where(x > a, x, 0), (1,)),
    _F.Shrink: Curve(lambda x, a, b: np.where(x < -a, x + b, np.where(x > a, x - b, 0)), (0.5, 0)),
}
_FORMULAS = {
    _F.Sigmoid: "1 / (1 + exp(−{x}))",
    _F.TanH: "{a}·tanh({b}·{x})",
    _F.Linear: "{a}·{x} + {b}",
    _F.ReLu: "max(0, {x})",
    _F.BoundedReLu: "min({a}, max({b}, {x}))",
    _F.SoftReLu: "log(1 + exp({x}))",
    _F.LeakyReLu: "max(0, {x}) + {a}·min(0, {x})",
    _F.Abs: "|{x}|",
    _F.Sqrt: "√{x}",
    _F.Square: "{x}²",
    _F.Elu: "max(0, {x}) + {a}·(exp(min(0, {x})) − 1)",
    _F.HardSwish: "{x}·min(6, max(0, {x} + 3)) / 6",
    _F.Gelu: "{x}·(1 + erf({x} / √2)) / 2",
    _F.GeluTanh: "{x}·(1 + tanh(√(2/π)·({x} + 0.044715·{x}³))) / 2",
    _F.HardSigmoid: "min(1, max(0, {a}·{x} + {b}))",
    _F.Selu: "{b}·(max(0, {x}) + {a}·(exp(min(0, {x})) − 1))",
    _F.Celu: "max(0, {x}) + {a}·(exp(min(0, {x}) / {a}) − 1)",
    _F.Softsign: "{x} / (1 + |{x}|)",
    _F.Mish: "{x}·tanh(log(1 + exp({x})))",
    _F.Swish: "{x} / (1 + exp(−{a}·{x}))",
    _F.ThresholdedReLu: "({x} if {x} > {a} else 0)",
    _F.Shrink: "({x} − sign({x})·{b} if |{x}| > {a} else 0)",
}
_EXACT_ON_INTEGERS = (_F.ReLu, _F.BoundedReLu, _F.Abs, _F.Square)


@register
class Activation(Layer):
    """Applies one function to each element by itself, so the shape stays the same. These bends
    are what let a network be more than one big matrix product: ReLu zeroes negative values,
    BoundedReLu also caps them at `a`, and Sigmoid and TanH squash them into 0..1 and -1..1."""

    family = Family.Activation
    accepts = NUMBERS
    maps_values = True

    function: ActivationFunction = param(
        ActivationFunction.Sigmoid, "The function. Arm NN has those up to Gelu.", card=OnCard.TITLE
    )
    a: float | None = param(
        None,
        "BoundedReLu's top (6 if left out), LeakyReLu's slope (0.01), or the factor in TanH's "
        "a·tanh(b·x), Linear's a·x + b and Elu (1).",
        span=(-2, 8),
    )
    b: float | None = param(
        None,
        "BoundedReLu's bottom and Linear's offset (0 if left out), or TanH's inner factor (1).",
        span=(-4, 4),
    )

    @property
    def arguments(self) -> list[float]:
        """Those of `a` and `b` that the function reads, with its defaults filled in."""
        pairs = zip((self.a, self.b), _CURVES[self.function].defaults, strict=False)
        return [float(default) if given is None else given for given, default in pairs]

    def idle_fields(self) -> set[str]:
        return set(("a", "b")[len(self.arguments) :])

    def changes_range(self) -> bool:
        return self.function not in (_F.ReLu, _F.BoundedReLu, _F.LeakyReLu, _F.ThresholdedReLu)

    def feed(self, fed: Mapping[str, Any], site: Site) -> Self:
        """A tensor of one element serves as a number, whatever its rank."""
        listed = {name: [entry for _, entry in entries(value)] for name, value in fed.items()}
        return self.replace(**{k: v[0] if len(v) == 1 else v for k, v in listed.items()})

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        return self.output_shapes(site)

    def compute(self, site: Site, x: Array) -> Array:
        if x.dtype.kind != "f" and self.function not in _EXACT_ON_INTEGERS:
            x = x.astype(np.float64)
        return _CURVES[self.function].apply(x, *self._arguments_for(site))

    @cached_on_site
    def _arguments_for(self, site: Site) -> Sequence[Any]:
        output = site.output
        if (
            self.function is _F.BoundedReLu
            and output.dtype in INTEGERS
            and not site.input().info.is_quantized
        ):
            return list(saturate(np.trunc(self.arguments), output.dtype))
        return self.arguments

    def reading(self, site: Site, output: int) -> Readings:
        return {"input": aligned(site.input().rank)}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        fields = dict(zip("ab", self.arguments, strict=False))
        return Formula(filled(_FORMULAS[self.function], x=x.value, **fields))

    @classmethod
    def example(cls) -> Example:
        line = np.linspace(-4, 7, 12, dtype=np.float32).reshape(3, 4)
        return Example(cls(function="ReLu"), {"input": line})
