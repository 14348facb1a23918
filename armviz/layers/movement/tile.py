"""Layers that repeat a tensor."""

import numpy as np

from armviz.core.inference.corners import corner_shape
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, OpenInts, param, with_entry
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.broadcasting import can_broadcast, stretched
from armviz.layers.movement._base import Moving

__all__ = ["BroadcastTo", "Tile"]


@register
class Tile(Moving):
    """Repeats the whole tensor along each axis, like tiles on a floor. Each size is multiplied
    by its entry in `multiples`: `a b` tiled twice is `a b a b`."""

    multiples: OpenInts = param(doc="How many copies go along each axis.", low=0, per_axis=True)

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        if x.has_rank:
            site.one_per_axis("multiples", x, neutral=1)
        sizes = x.require_rank(len(self.multiples))
        return [size * self.term("multiples", axis) for axis, size in enumerate(sizes)]

    def infer_corners(self, site: Site, x: Array) -> Array | None:
        """A long axis starts and ends as the input's does."""
        sizes = site.output.sizes or ()
        axes = zip(sizes, corner_shape(sizes) or (), x.shape, strict=True)
        picks = [np.arange(kept) % held if n == kept else [0, held - 1] for n, kept, held in axes]
        return np.asarray(x[np.ix_(*picks)], object)

    def compute(self, site: Site, x: Array) -> Array:
        return np.tile(x, [count or 0 for count in self.multiples])

    @classmethod
    def example(cls) -> Example:
        return Example(cls(multiples=(2, 3)), {"input": TensorInfo((2, 2))})


@register
class BroadcastTo(Moving):
    """Stretches a tensor to a larger shape by repeating it along its axes of size 1, and along
    new leading axes. Shapes line up at their last axis: 3×1 can become 2×3×4, but 3×2 cannot."""

    broadcast_to_shape: OpenInts = param(doc="The output's sizes.", low=0)
    two_way: bool = param(
        False,
        "A 1 in the shape, or a missing leading size, keeps the input's, as in ONNX's Expand.",
        card=OnCard.NEVER,
        extra=True,
        advanced=True,
    )

    def output_shape(self, site: Site) -> Sizes:
        x, target = site.input(), self.broadcast_to_shape
        sizes: list[Size] = [self.term("broadcast_to_shape", n) for n in range(len(target))]
        if not (x.has_rank or self.two_way):
            return sizes
        added = len(target) - x.rank
        if added < 0 and not self.two_way:
            raise Fault(
                Code.RANK,
                f"broadcast_to_shape needs at least the input's {x.rank} axes, "
                f"but is {format_shape(target)} and {x}",
                field="broadcast_to_shape",
                suggest=[{"broadcast_to_shape": (*x.shape[:-added], *target)}],
            )
        stretched = [self._stretch(site, x, axis, axis + added) for axis in range(x.rank)]
        return [*sizes[: max(added, 0)], *stretched]

    def open_shapes(self, site: Site) -> list[Sizes]:
        return [None]

    def infer_corners(self, site: Site, x: Array) -> Array | None:
        shape = corner_shape(site.output.sizes) or ()
        fits = all(n in (1, m) for n, m in zip(x.shape[::-1], shape[::-1], strict=False))
        return np.broadcast_to(x, shape) if fits else None

    def _stretch(self, site: Site, x: Operand, axis: int, entry: int) -> Size:
        own = x.sizes[axis]
        if entry < 0:
            return own
        wanted = self.term("broadcast_to_shape", entry)
        if self.two_way and can_broadcast(own, wanted):
            return own if wanted.dim == 1 else stretched(wanted, own)
        if not (self.two_way or own.differs_from(1, wanted)):
            return own if wanted.dim is None and own.is_surely_at_least(2) else wanted
        target = self.broadcast_to_shape
        site.report(
            Code.BROADCAST,
            f"only a size of 1 can stretch, but axis {axis} would go from {own} to {wanted} "
            f"({x}, and broadcast_to_shape is {format_shape(target)})",
            field="broadcast_to_shape",
            clashes=[x.at(axis)],
            suggest=[{"broadcast_to_shape": with_entry(target, [entry], own.value)}],
        )
        return Size(None)

    def compute(self, site: Site, x: Array) -> Array:
        return np.asarray(np.broadcast_to(x, site.known_output_shape()), order="C")

    @classmethod
    def example(cls) -> Example:
        return Example(cls(broadcast_to_shape=(3, 4)), {"input": TensorInfo((3, 1))})
