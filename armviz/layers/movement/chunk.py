"""Chunk."""

from collections.abc import Sequence

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, OpenInts, param
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Size, Sizes, total
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers.movement._base import Moving

__all__ = ["Chunk"]


@register
class Chunk(Moving):
    """Cuts a tensor into parts along one axis, and gives the part at `position`. The parts have
    one `size`, but for a last one that may be smaller, or else the `split_sizes` given. Unlike a
    Splitter's outputs, their number may follow the input's shape."""

    in_armnn = False

    axis: int = param(0, "The axis to cut along.", is_axis=True, card=OnCard.ALWAYS)
    position: int = param(0, "Which part to give. The last is -1.", card=OnCard.ALWAYS)
    size: int = param(1, "The size of each part.", low=1, is_size=True)
    split_sizes: OpenInts = param((), "Each part's own size, in place of one for all.", low=0)
    drop_axis: bool = param(False, "Give a part of size 1 without that axis.")

    def idle_fields(self) -> set[str]:
        return {"size"} if self.split_sizes else set()

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        x = site.input()
        if "axis" in site.feeds:
            return [[None] * (x.rank - self.drop_axis)]
        return [self._with_part(site, Size(None))]

    def output_shape(self, site: Site) -> Sizes:
        _, length = self._span(site)
        if self.drop_axis and length.differs_from(1):
            text = f"drop_axis needs a part of size 1, but it is {length.working} ({site.input()})"
            raise Fault(Code.FIELD_CONFLICT, text, field="drop_axis", suggest=[{"size": 1}])
        return self._with_part(site, length)

    def _with_part(self, site: Site, length: Size) -> list[Size]:
        sizes, axis = site.input().sizes, site.axis("axis", site.input())
        return [*sizes[:axis], *([] if self.drop_axis else [length]), *sizes[axis + 1 :]]

    def _span(self, site: Site) -> tuple[Size, Size]:
        """Where the part starts, and its size."""
        x, size = site.input(), self.term("size")
        whole = x.sizes[axis := site.axis("axis", x)]
        if not self.split_sizes:
            start = self._index(site, whole.ceil_div(size)) * size
            return start, size if self.size == 1 else size.at_most(whole - start)
        parts: list[Size] = [self.term("split_sizes", n) for n in range(len(self.split_sizes))]
        if total(parts).differs_from(whole):
            raise Fault(
                Code.SHAPE_MISMATCH,
                f"split_sizes must add up to the size of axis {axis}, {whole}, "
                f"but give {total(parts).working} ({x})",
                field="split_sizes",
                clashes=[x.at(axis)],
            )
        self._index(site, Size(len(parts)))
        return total(parts[: self.position]), parts[self.position]

    def _index(self, site: Site, count: Size) -> Size:
        """The position, counted from 0."""
        if count.is_below(max(self.position + 1, -self.position)):
            x = site.input()
            raise Fault(
                Code.OUT_OF_BOUNDS,
                f"position must name one of the {count.working} parts ({x}), "
                f"but is {self.position}",
                field="position",
                clashes=[x.at(site.axis("axis", x))],
                suggest=[{"position": 0 if self.position < 0 else -1}],
            )
        return count + self.term("position") if self.position < 0 else self.term("position")

    def compute(self, site: Site, x: Array) -> Array:
        start, length = (size.value or 0 for size in self._span(site))
        before = (slice(None),) * (self.axis % x.ndim)
        return x[(*before, start if self.drop_axis else slice(start, start + length), ...)]

    @classmethod
    def example(cls) -> Example:
        return Example(cls(axis=1, size=2, position=1), {"input": TensorInfo((3, 5))})
