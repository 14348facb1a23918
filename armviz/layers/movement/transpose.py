"""Layers that put a tensor's axes, or the elements along one, in another order."""

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.errors import DataError
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, OnCard, param
from armviz.core.layer.traits import Slot, Values
from armviz.core.reading import WHOLE, Reading, Readings
from armviz.core.registry import register
from armviz.core.tensors.dtypes import INDICES, Array, DataType
from armviz.core.tensors.shapes import format_list
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.divisibility import divided, nearest_divisors
from armviz.layers.movement._base import Moving

__all__ = ["ChannelShuffle", "Permute", "ReverseSequence", "ReverseV2", "Transpose"]


class _AxisOrder(Moving):
    values = Values.COPIED
    keeps_axes = False

    dim_mappings: Ints | None

    @cached_on_site
    def source_axes(self, site: Site) -> list[int]:
        """For each output axis, the input axis that it was."""
        x, given = site.input(), self.dim_mappings
        if given is None:
            return [*reversed(range(x.rank))]
        rank = x.rank if x.has_rank else len(given)
        signed = site.dialect.negative_indices
        axes = [axis + rank if axis < 0 and signed else axis for axis in given]
        if sorted(axes) == [*range(rank)]:
            return axes
        nearest = [*dict.fromkeys([*(axis for axis in axes if 0 <= axis < rank), *range(rank)])]
        raise Fault(
            Code.AXIS if len(given) == rank else Code.FIELD_LENGTH,
            f"dim_mappings must name each of the input's {rank} axes once, "
            f"but is {format_list(given)} and {x}",
            field="dim_mappings",
            suggest=[{"dim_mappings": nearest}],
        )

    def output_shape(self, site: Site) -> Sizes:
        order = self.source_axes(site)
        sizes = site.input().require_rank(len(order))
        return [sizes[axis] for axis in order]

    def open_shapes(self, site: Site) -> list[Sizes]:
        return [[None] * site.input().rank]

    def infer_corners(self, site: Site, x: Array) -> Array:
        return x.transpose(self.source_axes(site))

    def compute(self, site: Site, x: Array) -> Array:
        # BLAS reads a matrix either way round, so transposed weights need no copy.
        return np.asarray(x.transpose(self.source_axes(site)), order="K" if x.ndim == 2 else "C")

    @classmethod
    def example(cls) -> Example:
        return Example(cls(dim_mappings=(1, 2, 0)), {"input": TensorInfo((2, 3, 4))})


@register
class Transpose(_AxisOrder):
    """Reorders the axes, saying where each one comes from: output axis `i` is input axis
    `dim_mappings[i]`. So `[0, 3, 1, 2]` turns NHWC into NCHW, and `[1, 2, 0]` turns 2×3×4 into
    3×4×2. Permute reads the same list the other way round."""

    dim_mappings: Ints | None = param(
        None,
        "For each output axis, the input axis that it comes from. Left out, the axes are reversed.",
        per_axis=True,
    )


@register
class Permute(_AxisOrder):
    """Reorders the axes, saying where each one goes: input axis `i` becomes output axis
    `dim_mappings[i]`. So `[0, 2, 3, 1]` turns NHWC into NCHW, and `[1, 2, 0]` turns 2×3×4 into
    4×2×3. Transpose reads the same list the other way round."""

    dim_mappings: Ints = param(
        doc="For each input axis, the output axis that it goes to.", per_axis=True
    )

    def source_axes(self, site: Site) -> list[int]:
        targets = super().source_axes(site)
        return [targets.index(axis) for axis in range(len(targets))]


@register
class ChannelShuffle(Moving):
    """Cuts an axis into groups and deals them out like cards: with two groups, `a b c d e f`
    becomes `a d b e c f`. ShuffleNet uses it to mix channels between grouped convolutions."""

    num_groups: int = param(doc="How many groups to cut the axis into.", low=1)
    axis: int = param(0, "The axis to shuffle.", is_axis=True, card=OnCard.ALWAYS)

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        axis = site.axis("axis", x, signed=False)
        divided(
            site,
            x.sizes[axis],
            self.term("num_groups"),
            rule="num_groups must divide the size that is shuffled",
            field="num_groups",
            axis=axis,
            suggest=[{"num_groups": n} for n in nearest_divisors(x.shape[axis], self.num_groups)],
        )
        return x.sizes

    def compute(self, site: Site, x: Array) -> Array:
        if not x.size:
            return x
        order = np.arange(x.shape[self.axis]).reshape(self.num_groups, -1).T
        return x.take(order.ravel(), self.axis)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(num_groups=2, axis=1), {"input": TensorInfo((2, 6))})


@register
class ReverseV2(Moving):
    """Reverses the order of the elements along each axis that its second input lists. Reversing
    an image's width mirrors it; the shape does not change."""

    slots = (Slot("input"), Slot("axes", data=False))

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input("axes").require_type(INDICES)
        return super().output_type(site)

    def output_shape(self, site: Site) -> Sizes:
        x, axes = site.input(), site.input("axes")
        if axes.has_rank and axes.rank > 1:
            site.report(Code.RANK, f"axes must be a list, but {axes}", clashes=[axes.at()])
        elif not site.errors and axes.value is not None and (text := _bad_axes(axes.value, x.rank)):
            site.report(Code.AXIS, f"{text} and {x}", clashes=[axes.at()])
        return x.sizes

    def compute(self, site: Site, x: Array, axes: Array) -> Array:
        if problem := _bad_axes(axes, x.ndim):
            raise DataError(f"{problem}.")
        return np.flip(x, tuple(axes.ravel().tolist()))

    def reading(self, site: Site, output: int) -> Readings:
        return {"axes": Reading([WHOLE] * site.input("axes").rank)}

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input": TensorInfo((3, 4)), "axes": np.array([1], np.int32)})


def _bad_axes(given: Array, rank: int) -> str | None:
    axes = given.ravel().tolist()
    if len({axis % rank for axis in axes if -rank <= axis < rank}) == len(axes):
        return None
    return f"axes must be distinct and from {-rank} to {rank - 1}, but are {format_list(axes[:32])}"


@register
class ReverseSequence(Moving):
    """Reverses the first few steps of each sequence in a batch and leaves the rest, its padding,
    in place. The second input holds each sequence's length. Bidirectional networks use it."""

    slots = (Slot("input"), Slot("lengths", data=False))
    in_armnn = False

    time_axis: int = param(1, "The axis along which a sequence runs.", is_axis=True)
    batch_axis: int = param(0, "The axis that tells the sequences apart.", is_axis=True)

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input("lengths").require_type(INDICES)
        return super().output_type(site)

    def output_shape(self, site: Site) -> Sizes:
        x, lengths = site.input(), site.input("lengths")
        batch = site.axis("batch_axis", x)
        if site.axis("time_axis", x) == batch:
            text = f"time_axis and batch_axis must differ, but both name axis {batch}"
            repairs = [{"time_axis": int(batch == 0)}]
            site.report(Code.FIELD_CONFLICT, text, field="time_axis", suggest=repairs)
        elif lengths.require_rank(1)[0].differs_from(x.sizes[batch]):
            text = f"lengths needs one entry for each position on axis {batch}, but {x} and"
            clashes = [lengths.at(0), x.at(batch)]
            site.report(Code.SHAPE_MISMATCH, f"{text} {lengths}", clashes=clashes)
        return x.sizes

    def compute(self, site: Site, x: Array, lengths: Array) -> Array:
        axes = (self.time_axis, self.batch_axis)
        count = x.shape[self.time_axis]
        if (bad := lengths[(lengths < 0) | (lengths > count)]).size:
            raise DataError(f"lengths must be from 0 to {count}, but one is {bad[0]}.")
        steps = np.arange(count)[:, None]
        sources = np.where(steps < lengths, lengths - 1 - steps, steps)
        reordered = np.moveaxis(x, axes, (0, 1))[sources, np.arange(len(lengths))]
        return np.moveaxis(reordered, (0, 1), axes)

    def reading(self, site: Site, output: int) -> Readings:
        return {"lengths": Reading([site.axis("batch_axis", site.input())])}

    @classmethod
    def example(cls) -> Example:
        lengths = np.array([4, 2, 3], np.int32)
        return Example(cls(), {"input": TensorInfo((3, 4)), "lengths": lengths})
