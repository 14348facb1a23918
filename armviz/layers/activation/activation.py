"""Activation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.formulas import filled
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.reading import Element, Formula, Patch, Readings, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import INTEGERS, NUMBERS, Array
from armviz.core.tensors.quantization import saturate
from armviz.core.tensors.sizes import Sizes
from armviz.kernels.activations import ACTIVATIONS, ActivationFunction
from armviz.layers._rules.size_arithmetic import reduced_entries

__all__ = ["Activation", "ActivationFunction"]


_F = ActivationFunction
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
        pairs = zip((self.a, self.b), ACTIVATIONS[self.function].defaults, strict=False)
        return [float(default) if given is None else given for given, default in pairs]

    def idle_fields(self) -> set[str]:
        return set(("a", "b")[len(self.arguments) :])

    def changes_range(self) -> bool:
        return self.function not in (_F.ReLu, _F.BoundedReLu, _F.LeakyReLu, _F.ThresholdedReLu)

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        return self.output_shapes(site)

    def infer_entry(self, site: Site, x: Any) -> Any:
        """Exporters clamp a padding or a length with Clip."""
        if self.function not in (_F.ReLu, _F.BoundedReLu):
            return None
        top, bottom = self.arguments or (math.inf, 0.0)
        for reduction, limit in (("Max", bottom), ("Min", top)):
            x = (
                reduced_entries(reduction, site.output.dtype, [x, limit])
                if abs(limit) < 2**31
                else x
            )
        return x

    def compute(self, site: Site, x: Array) -> Array:
        if x.dtype.kind != "f" and self.function not in _EXACT_ON_INTEGERS:
            x = x.astype(np.float64)
        return ACTIVATIONS[self.function].apply(x, *self._arguments_for(site))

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
        return Formula(filled(ACTIVATIONS[self.function].formula, x=x.value, **fields))

    @classmethod
    def example(cls) -> Example:
        line = np.linspace(-4, 7, 12, dtype=np.float32).reshape(3, 4)
        return Example(cls(function="ReLu"), {"input": line})
