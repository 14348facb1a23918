"""FakeQuantization."""

import numpy as np

from armviz.core.formulas import filled
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.reading import Element, Formula, Patch
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, Array
from armviz.core.tensors.quantization import round_away
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers.elementwise._base import Pointwise

__all__ = ["FakeQuantization"]

_MOST_BITS = 30


@register
class FakeQuantization(Pointwise):
    """Rounds floats to the values that a quantized tensor could hold, and keeps them as floats.
    Quantization-aware training leaves it in a model. The range from `min` to `max` is first
    shifted a little, so that 0 is one of those values."""

    family = Family.Conversion
    accepts = FLOATS
    keeps_values = True
    in_armnn = False

    min: float = param(-6.0, "The least value.", span=(-8, 0), card=OnCard.ALWAYS)
    max: float = param(6.0, "The greatest value.", span=(0, 8), card=OnCard.ALWAYS)
    num_bits: int = param(8, "How many bits a value takes.", low=1, span=(2, 16))

    def output_shape(self, site: Site) -> Sizes:
        if not self.min < self.max:
            text = f"min must be below max, but they are {self.min:g} and {self.max:g}"
            repairs = [{"min": self.max, "max": self.min}, {"max": self.min + 1}]
            site.report(Code.FIELD_CONFLICT, text, field="max", suggest=repairs)
        if self.num_bits > _MOST_BITS:
            text = f"num_bits must be at most {_MOST_BITS}, but is {self.num_bits}"
            site.report(Code.FIELD_VALUE, text, field="num_bits", suggest=[{"num_bits": 8}])
        return super().output_shape(site)

    @np.errstate(all="ignore")
    def grid(self) -> tuple[Array, Array, Array]:
        """The step and both ends. In float32, like LiteRT: float64 breaks ties the other way."""
        low, high, steps = np.array([self.min, self.max, 2**self.num_bits - 1], np.float32)
        step = (high - low) / steps
        zero = round_away(-low / step).clip(0, steps)
        return step, -zero * step, (steps - zero) * step

    def compute(self, site: Site, x: Array) -> Array:
        step, low, high = self.grid()
        return np.asarray(round_away((x.clip(low, high) - low) * (1 / step)) * step + low)

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        step, low, high = self.grid()
        template = "round((min(max({x}, {low}), {high}) − {low}) / {step})·{step} + {low}"
        return Formula(filled(template, x=x.value, low=low, high=high, step=step))

    @classmethod
    def example(cls) -> Example:
        return Example(cls(min=-1, max=1, num_bits=3), {"input": TensorInfo((3, 4))})
