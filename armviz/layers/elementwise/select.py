"""Select."""

from typing import Any

import numpy as np

from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Slot, Values
from armviz.core.reading import Reading, Readings
from armviz.core.registry import register
from armviz.core.tensors.dtypes import ANY, BOOLEAN, Array, DataType
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.broadcasting import broadcast
from armviz.layers.elementwise._base import Pointwise

__all__ = ["Select"]


@register
class Select(Pointwise):
    """Takes each element from `if_true` where the Boolean `condition` holds, and from `if_false`
    elsewhere. All three shapes broadcast together. ONNX calls it Where."""

    slots = (Slot("condition", data=False), Slot("if_true"), Slot("if_false"))
    accepts = ANY
    values = Values.REQUANTIZED
    in_armnn = False

    by_row: bool = param(
        False, "A 1-D condition runs along the first axis, not the last.", advanced=True
    )

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input().require_type(BOOLEAN)
        return super().output_type(site)

    def output_shape(self, site: Site) -> Sizes:
        condition, *choices = site.inputs
        if not (self.by_row and condition.rank == 1):
            return super().output_shape(site)
        stretch = [Size(1)] * (max(x.rank for x in choices) - 1)
        rows = (condition, [*condition.sizes, *stretch])
        return broadcast(site, [rows, *((x, x.sizes) for x in choices)])

    def infer_values(self, site: Site) -> Any:
        # With a known condition, the engine moves partly known entries itself, and loses none.
        return None if self.by_row or site.input().value is not None else super().infer_values(site)

    def compute(self, site: Site, condition: Array, if_true: Array, if_false: Array) -> Array:
        if self.by_row and condition.ndim == 1:
            condition = condition.reshape(
                len(condition), *[1] * (max(if_true.ndim, if_false.ndim) - 1)
            )
        shape = np.broadcast(condition, if_true, if_false).shape
        if shape == if_false.shape and not condition.any():
            return if_false  # As in exporters' guards against NaN, where `np.where` is slow.
        return np.where(condition, if_true, if_false)

    def reading(self, site: Site, output: int) -> Readings:
        if self.by_row and site.input().rank == 1:
            return {"condition": Reading([0])}
        return super().reading(site, output)

    @classmethod
    def example(cls) -> Example:
        condition, zero = np.array([True, False, True, False]), np.zeros(1, np.float32)
        return Example(
            cls(), {"condition": condition, "if_true": TensorInfo((3, 4)), "if_false": zero}
        )
