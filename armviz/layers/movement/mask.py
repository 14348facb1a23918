"""Layers that find, keep or zero some elements: NonZero, Compress and Trilu."""

import numpy as np

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.inference.workload import encoding_read
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import WHOLE, Element, Formula, Reading, Readings
from armviz.core.registry import register
from armviz.core.tensors.dtypes import BOOLEAN, INDICES, Array, DataType
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.sizes import Sizes, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers.movement._base import Moving

__all__ = ["Compress", "NonZero", "Trilu"]


@register
class NonZero(Layer):
    """Lists the coordinates of the elements that are not zero, in row-major order. How many
    there are depends on the data, so one size of the output is unknown until the run. TFLite
    calls it WHERE."""

    family = Family.Shape
    keeps_axes = False
    in_armnn = False

    by_axis: bool = param(False, "One row for each axis, as in ONNX, not for each element.")

    def output_type(self, site: Site) -> DataType:
        return site.declared_type(DataType.Signed64, INDICES)

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        real = None if x.value is None else decode(x.value, encoding_read(site, x))
        count = None if real is None else int(np.count_nonzero(real))
        rank = x.rank if x.has_rank else None
        return [rank, count] if self.by_axis else [count, rank]

    def compute(self, site: Site, x: Array) -> Array:
        found = np.argwhere(x)
        return found.T if self.by_axis else found

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input": np.array([[0, 3, 0], [1, 0, 2]], np.float32)})


@register
class Compress(Moving):
    """Keeps the slices along an axis for which `condition` is true. How many there are depends
    on the data, so that size is unknown until the run unless the condition is constant."""

    slots = (Slot("input"), Slot("condition", data=False))
    in_armnn = False

    axis: int | None = param(
        None, "The axis to select along. Left out, the input is flattened.", is_axis=True
    )

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input("condition").require_type(BOOLEAN)
        return super().output_type(site)

    def output_shape(self, site: Site) -> Sizes:
        x, condition = site.inputs
        condition.require_rank(1)
        sizes = [product(x.sizes)] if self.axis is None else x.sizes
        axis = 0 if self.axis is None else site.axis("axis", x)
        kept = None if condition.value is None else np.flatnonzero(condition.value)
        if kept is not None and kept.size and sizes[axis].is_below(int(kept[-1]) + 1):
            raise Fault(
                Code.OUT_OF_BOUNDS,
                f"condition can only select from {sizes[axis]} positions, since {x}, "
                f"but is true at position {kept[-1]}",
                clashes=[condition.at(0), x.at(self.axis and axis)],
            )
        return [*sizes[:axis], None if kept is None else kept.size, *sizes[axis + 1 :]]

    def compute(self, site: Site, x: Array, condition: Array) -> Array:
        return x.take(np.flatnonzero(condition), self.axis)

    def reading(self, site: Site, output: int) -> Readings:
        return {"condition": Reading([WHOLE])}

    @classmethod
    def example(cls) -> Example:
        condition = np.array([True, False, True])
        return Example(cls(axis=0), {"input": TensorInfo((3, 4)), "condition": condition})


@register
class Trilu(Moving):
    """Keeps one triangle of each matrix, the last two axes, and zeroes the other. Transformers
    use it to build the mask that stops a token from attending to later ones."""

    in_armnn = False

    upper: bool = param(True, "Keep the upper triangle, not the lower.", card=OnCard.ALWAYS)
    diagonal: int = param(0, "The last diagonal kept: 0 is the main one, 1 the one above it.")

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        if x.rank < 2:
            raise Fault(Code.RANK, f"input needs at least 2 axes, but {x}", clashes=[x.at()])
        return x.sizes

    def open_shapes(self, site: Site) -> list[Sizes]:
        return [self.output_shape(site)]

    def compute(self, site: Site, x: Array) -> Array:
        rows, columns = x.shape[-2:]
        diagonal = min(max(self.diagonal, -rows - 1), columns + 1)
        below = np.tri(rows, columns, diagonal - self.upper, bool)
        return np.where(below != self.upper, x, encode(0.0, site.output).astype(x.dtype))

    def arithmetic(self, site: Site, at: Element) -> Formula:
        return Formula(f"outside the {'upper' if self.upper else 'lower'} triangle")
