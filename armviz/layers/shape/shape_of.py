"""Layers that measure a tensor's shape. Inference knows their values without a run."""

from typing import Any

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.formulas import call, product_of
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Family, Slot, Values
from armviz.core.reading import Element, Formula, Patch, Reading, Readings, Taps
from armviz.core.registry import register
from armviz.core.tensors.dtypes import INDICES, Array, DataType
from armviz.core.tensors.sizes import Size, Sizes, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.broadcasting import broadcast

__all__ = ["BroadcastShape", "ElementCount", "Rank", "Shape"]


class _Measure(Layer):
    family = Family.Shape
    values = Values.STORED
    keeps_axes = False

    def output_type(self, site: Site) -> TensorInfo | DataType:
        return site.declared_type(DataType.Signed32, INDICES)

    def output_shape(self, site: Site) -> Sizes:
        return site.scalar_if_empty([])

    def compute(self, site: Site, *inputs: Array) -> Array:
        return self._measured(site)

    @cached_on_site
    def _measured(self, site: Site) -> Array:
        return np.asarray(self.infer_values(site), site.output.dtype.numpy)

    def reading(self, site: Site, output: int) -> Readings:
        return {}

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input": TensorInfo((2, 3, 4))})


@register
class Shape(_Measure):
    """Gives its input's sizes as a list of integers, and never looks at the values. Models that
    take any input size pick from that list and build a Reshape's target or a Fill's sizes."""

    start: int = param(0, "The first axis to list.", extra=True, advanced=True)
    end: int | None = param(None, "The axis to stop before.", extra=True, advanced=True)

    def output_shape(self, site: Site) -> Sizes:
        return [len(self.infer_values(site)) if site.input().has_rank else None]

    def infer_values(self, site: Site) -> Any:
        return list(site.input().dims[self.start : self.end])

    def arithmetic(self, site: Site, at: Element, x: None) -> Formula:
        axes = range(site.input().rank)[self.start : self.end]
        return Formula(f"the size of axis {axes[at.position[0]]}")


@register
class Rank(_Measure):
    """Gives the number of its input's axes: 3 for a 2×3×4 tensor."""

    def infer_values(self, site: Site) -> Any:
        return site.input().rank

    def arithmetic(self, site: Site, at: Element, x: None) -> Formula:
        return Formula("the number of axes")


@register
class ElementCount(_Measure):
    """Gives the number of its input's elements: 24 for a 2×3×4 tensor. ONNX calls it Size."""

    in_armnn = False

    def infer_values(self, site: Site) -> Any:
        return product(site.input().sizes).dim

    def arithmetic(self, site: Site, at: Element, x: None) -> Formula:
        return Formula(product_of(site.input().known_shape))


@register
class BroadcastShape(_Measure):
    """Takes two lists of sizes and gives the shape that tensors of those shapes broadcast to:
    `[3, 1]` and `[4]` give `[3, 4]`. TFLite calls it BROADCAST_ARGS."""

    slots = (Slot("first"), Slot("second"))
    in_armnn = False

    def output_type(self, site: Site) -> TensorInfo | DataType:
        return site.common_type(site.inputs, INDICES)

    def _sizes(self, site: Site) -> list[Size]:
        return broadcast(site, [(x.name, x.listed_sizes()) for x in site.inputs])

    def output_shape(self, site: Site) -> Sizes:
        sizes = self._sizes(site)
        site.provisional |= any(size.dim is None for x in site.inputs for size in x.entries())
        return [len(sizes)]

    def infer_values(self, site: Site) -> Any:
        return [size.dim for size in self._sizes(site)]

    def reading(self, site: Site, output: int) -> Readings:
        (length,) = site.known_output_shape()
        places = np.arange(-length, 0)[:, None]
        return {x.slot: Reading([Taps(0, places + x.known_shape[0])]) for x in site.inputs}

    def arithmetic(self, site: Site, at: Element, first: Patch, second: Patch) -> Formula:
        return Formula(call("broadcast", [*first.elements, *second.elements]))

    @classmethod
    def example(cls) -> Example:
        first, second = np.array([3, 1], np.int32), np.array([2, 1, 4], np.int32)
        return Example(cls(), {"first": first, "second": second})
