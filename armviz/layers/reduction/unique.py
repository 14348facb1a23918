"""Unique."""

import math
from collections.abc import Sequence

import numpy as np

from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Family
from armviz.core.registry import register
from armviz.core.tensors.dtypes import ANY, Array, DataType
from armviz.core.tensors.sizes import Sizes, product
from armviz.core.tensors.tensor import TensorInfo

__all__ = ["Unique"]


@register
class Unique(Layer):
    """Gives each distinct element once, or with an axis each distinct slice. The other outputs say
    where each first stands, which of them each of the input's is, and how often each occurs. How
    many there are depends on the data, so that size is unknown until the run."""

    family = Family.Reduction
    accepts = ANY
    keeps_axes = False
    keeps_values = True
    in_armnn = False

    axis: int | None = param(
        None, "The axis whose slices are compared. Left out, the input is flattened.", is_axis=True
    )
    sorted: bool = param(True, "In rising order, not in that of their first places.")

    def output_names(self) -> Sequence[str]:
        return "output", "first_positions", "inverse", "counts"

    def output_types(self, site: Site) -> Sequence[TensorInfo | DataType]:
        return [self.output_type(site), *[DataType.Signed64] * 3]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        x = site.input()
        if self.axis is None:
            return [[None], [None], [product(x.sizes) if x.has_rank else None], [None]]
        axis = site.axis("axis", x)
        return [[*x.sizes[:axis], None, *x.sizes[axis + 1 :]], [None], [x.sizes[axis]], [None]]

    def compute(self, site: Site, x: Array) -> list[Array]:
        keys = x.ravel() if self.axis is None else _ranks(np.moveaxis(x, self.axis, 0))
        _, first, inverse, counts = np.unique(keys, True, True, True)
        if not self.sorted:
            order = np.argsort(first)
            first, inverse, counts = first[order], np.argsort(order)[inverse], counts[order]
        return [x.take(first, self.axis), first, inverse, counts]

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input": np.array([2, 1, 1, 3, 4, 3], np.float32)})


def _ranks(slices: Array) -> Array:
    """A number for each slice that compares as the slice does, element by element."""
    rows = slices.reshape(len(slices), math.prod(slices.shape[1:]))
    if not rows.size:
        return np.zeros(len(rows), np.intp)
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()
