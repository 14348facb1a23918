"""Layers that find the greatest or least entries along an axis: ArgMinMax and TopK."""

from collections.abc import Sequence
from enum import auto

import numpy as np

from armviz.core.choice import Choice
from armviz.core.formulas import call
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, param
from armviz.core.reading import Element, Formula, Patch, Readings, aligned, reduced
from armviz.core.registry import register
from armviz.core.tensors.dtypes import ANY, INDICES, INTEGERS, Array, DataType
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers.reduction._base import AlongAxis

__all__ = ["ArgMinMax", "ArgMinMaxFunction", "TopK"]


class ArgMinMaxFunction(Choice):
    Min = auto()
    Max = auto()


@register
class ArgMinMax(AlongAxis):
    """Finds where along an axis the least or the greatest element is, and gives that position
    rather than the value. The axis disappears: Max turns 1×1000 class scores into the number of
    the winning class. Of equal elements, the first wins."""

    accepts = ANY

    function: ArgMinMaxFunction = param(
        ArgMinMaxFunction.Min, "Which element to find.", card=OnCard.ALWAYS
    )
    # Arm NN's name for this field hides a method, which `output_types` below does without.
    output_type: DataType = param(  # type: ignore[assignment]
        DataType.Signed32,
        "The positions' type, unless the output declares one.",
        choices=(DataType.Signed32, DataType.Signed64),
        card=OnCard.NEVER,
    )
    keep_dims: bool = param(False, "Keep the axis, with size 1.", extra=True)
    last_wins: bool = param(False, "Of equal elements, take the last.", extra=True, advanced=True)

    def output_types(self, site: Site) -> list[DataType]:
        default = self.output_type if self.output_type in INDICES else DataType.Signed32
        return [site.declared_type(default, INDICES)]

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        axis = site.axis("axis", x)
        if x.sizes[axis].is_below(1):
            text = f"axis {axis} must have an element to choose, but {x}"
            site.report(Code.AXIS, text, field="axis", clashes=[x.at(axis)])
        kept = [Size(1)] if self.keep_dims else []
        return site.scalar_if_empty([*x.sizes[:axis], *kept, *x.sizes[axis + 1 :]])

    def open_shapes(self, site: Site) -> list[Sizes]:
        return [site.scalar_if_empty([None] * (site.input().rank - (not self.keep_dims)))]

    def compute(self, site: Site, x: Array) -> Array:
        find = np.argmax if self.function is ArgMinMaxFunction.Max else np.argmin
        if self.last_wins:
            from_end = find(np.flip(x, self.axis), self.axis, keepdims=self.keep_dims)
            return np.asarray(x.shape[self.axis] - 1 - from_end)
        return np.asarray(find(x, self.axis, keepdims=self.keep_dims))

    def reading(self, site: Site, output: int) -> Readings:
        x = site.input()
        return {"input": reduced(x.rank, [site.axis("axis", x)], self.keep_dims)}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        return Formula(f"the position of {call(self.function.lower(), x.values)}")

    @classmethod
    def example(cls) -> Example:
        return Example(cls(function=ArgMinMaxFunction.Max), {"input": TensorInfo((3, 4))})


@register
class TopK(AlongAxis):
    """Keeps the `k` greatest elements along an axis, greatest first, so that axis gets size `k`.
    The first output holds their values and the second their positions. Of equal elements, the
    earlier comes first."""

    in_armnn = False

    k: int = param(1, "How many elements to keep.", low=0, is_size=True, card=OnCard.ALWAYS)
    largest: bool = param(True, "Keep the greatest elements; otherwise, the least.")
    index_type: DataType = param(
        DataType.Signed32,
        "The positions' type.",
        choices=(DataType.Signed16, DataType.Signed32, DataType.Signed64),
        card=OnCard.NEVER,
    )

    def output_names(self) -> Sequence[str]:
        return "values", "positions"

    def output_types(self, site: Site) -> list[TensorInfo | DataType]:
        index_type = self.index_type if self.index_type in INTEGERS else DataType.Signed32
        return [self.output_type(site), index_type]

    def output_shapes(self, site: Site) -> list[Sizes]:
        x, k = site.input(), self.term("k")
        axis = site.axis("axis", x)
        if not x.sizes[axis].is_below(k):
            return self._with_length(site, k)
        site.report(
            Code.OUT_OF_BOUNDS,
            f"k must be at most the size of axis {axis}, but is {k} and {x}",
            field="k",
            clashes=[x.at(axis)],
            suggest=[{"k": x.shape[axis]}],
        )
        return self._with_length(site, Size(None))

    def open_shapes(self, site: Site) -> list[Sizes]:
        if "axis" in site.feeds:
            return [*super().open_shapes(site)]
        return self._with_length(site, Size(None))

    def _with_length(self, site: Site, length: Size) -> list[Sizes]:
        sizes = site.input().sizes
        sizes[site.axis("axis", site.input())] = length
        return [sizes, sizes]

    def compute(self, site: Site, x: Array) -> tuple[Array, Array]:
        keys = x
        if self.largest:  # `~` reverses the order of integers, with no overflow.
            keys = -x if x.dtype.kind == "f" else ~x
        positions = np.argsort(keys, self.axis, kind="stable").take(np.arange(self.k), self.axis)
        return np.take_along_axis(x, positions, self.axis), positions

    def reading(self, site: Site, output: int) -> Readings:
        x = site.input()
        return {"input": aligned(x.rank, whole=[site.axis("axis", x)])}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        ranking = call("descending" if self.largest else "ascending", x.values)
        text = f"{ranking}[{at.position[self.axis]}]"
        return Formula(f"the position of {text}" if at.output else text)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(k=2), {"input": TensorInfo((3, 4))})
