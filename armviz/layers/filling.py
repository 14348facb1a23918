"""Layers that make a tensor from sizes."""

import numpy as np

from armviz.core.diagnostics import Code, Fault
from armviz.core.dtypes import INDICES, Array, DataType
from armviz.core.encoding import encode
from armviz.core.fields import Card, param
from armviz.core.layer import Example, Family, Layer, Slot, Values
from armviz.core.registry import register
from armviz.core.site import Site
from armviz.core.sizes import Sizes

__all__ = ["Fill"]


@register
class Fill(Layer):
    """Makes a tensor that holds one value everywhere. Its input is not data but a list of sizes:
    the length of that list is the output's rank, and its values are the output's sizes. The
    output is Float32 unless another type is declared."""

    family = Family.Shape
    slots = (Slot("shape", data=False),)
    values = Values.STORED
    keeps_axes = False

    value: float = param(0.0, "The real value of every element.", span=(-1, 1), card=Card.ALWAYS)

    def output_type(self, site: Site) -> DataType:
        site.input().require_type(INDICES)
        return site.declared_type(DataType.Float32)

    def output_shape(self, site: Site) -> Sizes:
        shape = site.input()
        sizes = shape.entries()
        if any(size.is_below(0) for size in sizes):
            held = ", ".join(map(str, sizes))
            text = f"the sizes in shape cannot be negative, but {shape.name} holds [{held}]"
            raise Fault(Code.FIELD_VALUE, text, clashes=[shape.at()])
        return sizes

    def compute(self, site: Site, shape: Array) -> Array:
        value = np.float32(self.value) if site.is_armnn else self.value  # Arm NN's field is a float
        return np.full(site.known_output_shape(), encode(value, site.output))

    @classmethod
    def example(cls) -> Example:
        return Example(cls(value=0.5), {"shape": np.array([3, 4], np.int32)})
