"""Layers that keep the elements in their order and change only the shape."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from armviz.core.inference.corners import corner_shape
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import Ints, OnCard, OpenInts, param, with_entry
from armviz.core.layer.traits import Family, Values
from armviz.core.reading import Element, Formula
from armviz.core.registry import register
from armviz.core.tensors.dtypes import ANY, Array, DataType
from armviz.core.tensors.shapes import MAX_RANK, format_list, format_shape, is_known
from armviz.core.tensors.sizes import Size, Sizes, plainest, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.divisibility import nearest_divisors

__all__ = ["Dropout", "EnsureShape", "ExpandDims", "Flatten", "Identity", "Reshape", "Squeeze"]


class _Reshaping(Layer):
    family = Family.Shape
    accepts = ANY
    values = Values.COPIED
    keeps_axes: ClassVar[bool] = False

    def compute(self, site: Site, x: Array) -> Array | Sequence[Array]:
        return x.reshape(site.known_output_shape())

    def infer_corners(self, site: Site, x: Array) -> Array | None:
        old, new = (
            [n for n in each.sizes or () if n != 1] for each in (site.input().info, site.output)
        )
        shape = corner_shape(site.output.sizes) or ()
        if old == new:
            return x.reshape(shape)
        return x.ravel()[[0, -1]].reshape(shape) if math.prod(shape) == 2 else None


@register
class Reshape(_Reshaping):
    """Gives a tensor another shape. The elements keep their row-major order, so their number
    cannot change: 3×4 can become 2×6 or 12, but not 5×2. One size may be -1, which stands for
    whatever is left. Reshape never swaps axes; Transpose does that."""

    target_shape: OpenInts = param(doc="The output's sizes. One may be -1.", low=-1)
    zero_copies: bool = param(
        False,
        "A 0 stands for the input's size on that axis.",
        card=OnCard.NEVER,
        extra=True,
        advanced=True,
    )

    def output_shape(self, site: Site) -> Sizes:
        x, target = site.input(), self.target_shape
        if target.count(-1) > 1:
            first = target.index(-1)
            raise Fault(
                Code.FIELD_VALUE,
                f"only one size in target_shape may be -1, but it is {format_list(target)}",
                field="target_shape",
                suggest=[{"target_shape": with_entry(target, [first], 1)}],
            )
        sizes: list[Size] = [self.term("target_shape", axis) for axis in range(len(target))]
        copied = [axis for axis, size in enumerate(target) if size == 0 and self.zero_copies]
        if not x.has_rank:
            return [None if s.value == -1 or a in copied else s for a, s in enumerate(sizes)]
        for axis in copied:
            sizes[axis] = self._copied_size(x, axis)

        # A copied size is on both sides, so it cancels, even if it is unknown.
        held = product(size for axis, size in enumerate(x.sizes) if axis not in copied)
        placed = [s for axis, s in enumerate(sizes) if axis not in copied and s.value != -1]
        if not self._fits(held, placed):
            self._report_count(site, x, sizes)
            return [None] * len(sizes)
        rest = held // product(placed) if placed else held
        return [rest if size.value == -1 else size for size in sizes]

    def _copied_size(self, x: Operand, axis: int) -> Size:
        if axis >= x.rank:
            text = f"the 0 in target_shape copies axis {axis}, but {x}, which has no such axis"
            raise Fault(Code.AXIS, text, field="target_shape", clashes=[x.at()])
        return x.sizes[axis]

    def _fits(self, count: Size, placed: list[Size]) -> bool:
        known = product(size for size in placed if size.dim is not None)
        if -1 in self.target_shape and known.equals(0):
            return False
        if -1 in self.target_shape or None in self.target_shape:
            return not count.is_indivisible_by(known)
        return not count.differs_from(known)

    def _report_count(self, site: Site, x: Operand, sizes: list[Size]) -> None:
        held = product(x.sizes)
        fixed = product(size for size in sizes if size.dim not in (-1, None))
        multiple = "a multiple of " if {-1, None} & {size.dim for size in sizes} else ""
        site.report(
            Code.ELEMENT_COUNT,
            f"a reshape must keep the number of elements, but {x} ({held} elements) and "
            f"target_shape {format_list(self.target_shape)} holds {multiple}{fixed}",
            field="target_shape",
            clashes=[x.at()],
            suggest=self._repairs(x, sizes),
        )

    def _repairs(self, x: Operand, sizes: list[Size]) -> list[dict[str, Any]]:
        """Targets that differ in one size, the smallest change first."""
        count = product(x.sizes).value
        if count is None or len(sizes) > MAX_RANK:
            return []
        given = {axis: s.value for axis, s in enumerate(sizes) if s.value not in (-1, None)}
        options = []
        for axis, size in given.items():
            others = math.prod(value or 0 for other, value in given.items() if other != axis)
            if others and count % others == 0:
                fitting = count // others
                if len(given) < len(sizes):  # An open size takes up the rest.
                    fitting = nearest_divisors(fitting, size or 1)[0]
                change = abs(fitting - (size or 0))
                options.append((size == 1, change, with_entry(self.target_shape, [axis], fitting)))
        if given.get(0) == 1 and x.rank > 2 and len(sizes) > 1:
            # A batch that has grown goes to the batch axis. On another it would mix the entries.
            batched = with_entry(self.target_shape, [0], x.shape[0])
            options = [option for option in options if option[2] == batched] or options
        options.sort(key=lambda option: option[:2])
        return [{"target_shape": fitting} for *_, fitting in options] or [{"target_shape": [count]}]

    def suited_to(self, shape: tuple[int | None, ...]) -> Self:
        """A flatten, which keeps the batch."""
        batch, *others = shape
        if batch is None and is_known(row := tuple(others)):
            return self.replace(target_shape=(-1, math.prod(row)))
        return self.replace(target_shape=(batch or 1, -1))

    @classmethod
    def example(cls) -> Example:
        return Example(cls(target_shape=(2, 6)), {"input": TensorInfo((3, 4))})


@register
class Squeeze(_Reshaping):
    """Removes axes of size 1, so 1×3×1×4 becomes 3×4. The elements do not change."""

    in_armnn = False

    axes: Ints | None = param(
        None, "The axes to remove. Left out, every axis of size 1.", is_axis=True
    )

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        if self.axes is None:
            if not all(size.value is not None or size.is_surely_at_least(2) for size in x.sizes):
                return None
            return [size for size in x.sizes if size.value != 1]
        axes = site.axes("axes", x)
        if wide := [axis for axis in axes if x.sizes[axis].differs_from(1)]:
            raise Fault(
                Code.SHAPE_MISMATCH,
                f"only an axis of size 1 can be removed, but axis {wide[0]} has size "
                f"{x.dims[wide[0]]} ({x})",
                field="axes",
                clashes=[x.at(axis) for axis in wide],
                suggest=[{"axes": [axis for axis in axes if axis not in wide]}, {"axes": None}],
            )
        return [size for axis, size in enumerate(x.sizes) if axis not in axes]

    @classmethod
    def example(cls) -> Example:
        return Example(cls(axes=[0]), {"input": TensorInfo((1, 3, 1, 4))})


@register
class ExpandDims(_Reshaping):
    """Inserts axes of size 1, so 3×4 becomes 1×3×4 or 3×1×4. The elements do not change. ONNX
    calls it Unsqueeze."""

    in_armnn = False

    axes: Ints = param((0,), "Where the new axes are in the output.", card=OnCard.ALWAYS)

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        sizes = x.sizes
        for axis in sorted(site.axes("axes", x, added=len(self.axes))):
            sizes.insert(axis, Size(1))
        return sizes


@register
class Flatten(_Reshaping):
    """Makes a matrix: the axes before `axis` merge into its rows and the others into its columns.
    With axis 1, a batch of feature maps becomes a batch of vectors for a FullyConnected."""

    in_armnn = False

    axis: int = param(1, "The first axis that goes into the columns.", is_axis=True)

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        if not x.has_rank:
            return [None, None]
        axis = x.rank if self.axis == x.rank else site.axis("axis", x)
        return [product(x.sizes[:axis]), product(x.sizes[axis:])]

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input": TensorInfo((2, 3, 4))})


@register
class Identity(_Reshaping):
    """Passes its input on unchanged. Exporters use it to give a tensor a second name."""

    keeps_axes = True
    in_armnn = False


@register
class EnsureShape(_Reshaping):
    """Passes its input on, and is a fault unless that has the given shape. `resize_inputs` puts
    one where the layers after it would run at another size, but give wrong values."""

    keeps_axes = True
    in_armnn = False

    shape: Ints = param(doc="The sizes that the input must have; -1 for any.", low=-1)
    reason: str = param("", "Why no other shape will do.", card=OnCard.NEVER)

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        sizes = x.require_rank(len(self.shape))
        wanted = [
            size if n < 0 else self.term("shape", a)
            for a, (n, size) in enumerate(zip(self.shape, sizes, strict=True))
        ]
        if odd := [axis for axis, size in enumerate(sizes) if size.differs_from(wanted[axis])]:
            text = f"input must be {format_shape(wanted)}, but {x}"
            text += f": {self.reason}" if self.reason else ""
            site.report(Code.SHAPE_MISMATCH, text, field="shape", clashes=[*map(x.at, odd)])
            return [None if axis in odd else size for axis, size in enumerate(sizes)]
        return [*map(plainest, zip(sizes, wanted, strict=True))]

    @classmethod
    def example(cls) -> Example:
        return Example(cls(shape=(3, -1)), {"input": TensorInfo((3, 4))})


@register
class Dropout(_Reshaping):
    """Zeroes random elements during training. In inference, which is all that armviz runs, it
    passes its input on unchanged, and its mask of kept elements is true everywhere."""

    keeps_axes = True
    in_armnn = False

    with_mask: bool = param(False, "Give the mask as a second output.")

    def output_count(self) -> int:
        return 1 + self.with_mask

    def output_names(self) -> Sequence[str]:
        return "output", "mask"

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        return [site.input().sizes] * self.output_count()

    def output_types(self, site: Site) -> Sequence[TensorInfo | DataType]:
        return [self.output_type(site), DataType.Boolean][: self.output_count()]

    def compute(self, site: Site, x: Array) -> Array | Sequence[Array]:
        return (x, np.ones(x.shape, bool)) if self.with_mask else x

    def arithmetic(self, site: Site, at: Element) -> Formula:
        return Formula("every element is kept")
