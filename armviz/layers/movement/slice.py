"""Layers that cut one part out of a tensor."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, OnCard, OpenInts, param, with_entry
from armviz.core.layer.traits import Values
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.shapes import format_list
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.boxes import box
from armviz.layers._rules.data_layout import DataLayout
from armviz.layers.movement._base import Moving

__all__ = ["Slice", "StridedSlice"]

_THE_END = 10**9
"""Exporters write a number from here up for "to the end"."""


@register
class Slice(Moving):
    """Cuts a box out of a tensor. On each axis it starts at `begin` and takes `size` elements,
    so the output's shape is `size`, and the box must lie inside the input."""

    values = Values.COPIED

    begin: OpenInts = param(doc="Where the box starts on each axis.", low=0, per_axis=True)
    size: OpenInts = param(
        doc="The box's size on each axis. -1 takes all that is left.", low=-1, per_axis=True
    )

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        site.one_per_axis("begin", x, neutral=0)
        site.one_per_axis("size", x, neutral=1)
        return [self._size(site, x, axis) for axis in range(x.rank)]

    def _size(self, site: Site, x: Operand, axis: int) -> Size:
        whole, begin, size = x.sizes[axis], self.term("begin", axis), self.term("size", axis)
        room, takes_rest = whole - begin, size.value == -1
        end = begin if takes_rest else begin + size
        if not whole.is_below(end):
            return room if takes_rest else size
        site.report(
            Code.OUT_OF_BOUNDS,
            f"begin + size must not pass the input's size, but on axis {axis} it is "
            f"{end.working} and the size is {whole} ({x})",
            field="begin" if room.is_below(1) else "size",
            clashes=[x.at(axis)],
            suggest=[
                {field: with_entry(getattr(self, field), [axis], fitting.value)}
                for field, fitting in (("size", room), ("begin", whole - size.at_least(1)))
                if not fitting.is_below(int(field == "size"))
            ],
        )
        return Size(None)

    def compute(self, site: Site, x: Array) -> Array:
        return x[box((at or 0 for at in self.begin), site.known_output_shape())]

    @classmethod
    def example(cls) -> Example:
        return Example(cls(begin=(1, 2), size=(2, 3)), {"input": TensorInfo((4, 6))})


class _Cut(NamedTuple):
    """What one entry of a StridedSlice does: its NumPy index, and the size that it leaves."""

    subscript: slice | int | None
    size: Size | None
    """None if the axis is dropped."""


def _mask(doc: str) -> Any:
    return param(0, f"Bit i set: {doc}", low=0, span=(0, 15))


@register
class StridedSlice(Moving):
    """Python's slicing, `x[begin:end:stride]`, on every axis at once. Negative positions count
    from the end, positions past an edge stop at it, and a negative stride walks backwards. Bit
    `i` of a mask changes entry `i`: it can leave a bound open (`x[:3]`), take a single position
    and drop its axis (`x[2]`), skip axes (`x[..., 1:]`) or insert one (`x[None]`)."""

    values = Values.COPIED

    begin: OpenInts = param(doc="The first position on each axis.", per_axis=True)
    end: OpenInts = param(doc="The position before which each axis stops.", per_axis=True)
    stride: Ints | None = param(None, "The step on each axis. Left out, 1.", per_axis=True)
    begin_mask: int = _mask("start at the edge, whatever begin[i] is.")
    end_mask: int = _mask("go on to the edge, whatever end[i] is.")
    shrink_axis_mask: int = _mask("take the position begin[i] and drop the axis.")
    ellipsis_mask: int = _mask("entry i stands for all the axes that the others leave.")
    new_axis_mask: int = _mask("entry i inserts an axis of size 1.")
    axes: Ints | None = param(
        None,
        "The axis that each entry cuts; the others stay whole. Left out, they go in order.",
        is_axis=True,
        extra=True,
        advanced=True,
    )
    end_is_offset: bool = param(False, "end counts from begin.", extra=True, advanced=True)
    data_layout: DataLayout | None = param(None, "Has no effect.", card=OnCard.NEVER)

    def idle_fields(self) -> set[str]:
        masks = set() if self.axes is None else {"ellipsis_mask", "new_axis_mask"}
        return {"data_layout", *masks}

    def output_type(self, site: Site) -> TensorInfo | DataType:
        own, declared = site.input().info, site.node.declaration(0)
        rescales = declared and declared.dtype is own.dtype and not declared.same_encoding(own)
        if site.dialect.fixed_encodings and declared and rescales:
            site.report(
                Code.QUANTIZATION,
                f"the output must keep the input's scale and offset, but {site.input().name} is "
                f"{own.formula} and the output is declared {declared.formula}",
            )
        return own

    def output_shape(self, site: Site) -> Sizes:
        sizes = [cut.size for cut in self._cuts(site) if cut.size is not None]
        return site.scalar_if_empty(sizes) if site.input().rank else sizes

    def open_shapes(self, site: Site) -> list[Sizes]:
        x = site.input()
        if any(getattr(self, m) or m in site.feeds for m in ("shrink_axis_mask", "new_axis_mask")):
            return [None]
        if self.axes is None or "axes" in site.feeds:
            return [[None] * x.rank]
        axes = site.axes("axes", x)
        return [[None if axis in axes else size for axis, size in enumerate(x.sizes)]]

    def _cuts(self, site: Site) -> Iterator[_Cut]:
        self._check_entries()
        x = site.input()
        for entry, axis in self.pairing(site, x):
            if axis is None:
                yield _Cut(None, Size(1))
            elif entry is None:
                yield _Cut(slice(None), x.sizes[axis])
            elif self.shrink_axis_mask >> entry & 1:
                yield _Cut(self._position(site, x, entry, axis), None)
            else:
                yield self._range(site, entry, x.sizes[axis])

    def _check_entries(self) -> None:
        count = len(self.begin)
        for field, neutral in (("end", 1), ("stride", 1), ("axes", 0)):
            if (given := getattr(self, field)) is not None and len(given) != count:
                raise Fault(
                    Code.FIELD_LENGTH,
                    f"{field} must be as long as begin, {count}, but has {len(given)} entries",
                    field=field,
                    suggest=[
                        {field: (*given, *[neutral] * count)[:count]},
                        {"begin": (*self.begin, *[0] * len(given))[: len(given)]},
                    ],
                )
        if self.stride and 0 in self.stride:
            text = f"a stride cannot be 0, but stride is {format_list(self.stride)}"
            repair = {"stride": [step or 1 for step in self.stride]}
            raise Fault(Code.FIELD_VALUE, text, field="stride", suggest=[repair])

    def pairing(self, site: Site, x: Operand) -> list[tuple[int | None, int | None]]:
        """(entry, input axis) in order. A whole axis has no entry; a new axis, no input axis."""
        if self.axes is not None:
            entry_of = {axis: entry for entry, axis in enumerate(site.axes("axes", x))}
            return [(entry_of.get(axis), axis) for axis in range(x.rank)]
        count = len(self.begin)
        ellipsis = self._ellipsis()
        entries: list[int | None] = [entry for entry in range(count) if entry != ellipsis]
        new = {entry for entry in range(count) if self.new_axis_mask >> entry & 1} - {ellipsis}
        spare = x.rank - len(entries) + len(new)
        if spare < 0 or (spare and site.dialect.exact_fit and ellipsis == count and not new):
            self._refuse_length(x, spare)
        entries[ellipsis:ellipsis] = [None] * spare
        axes = iter(range(x.rank))
        return [(entry, None if entry in new else next(axes)) for entry in entries]

    def _ellipsis(self) -> int:
        """The entry that stands for the spare axes. Without one, they come last."""
        count = len(self.begin)
        first, *others = [n for n in range(count) if self.ellipsis_mask >> n & 1] or [count]
        if others:
            text = f"ellipsis_mask may have only one bit set, but is {self.ellipsis_mask:#b}"
            repair = {"ellipsis_mask": 1 << first}
            raise Fault(Code.FIELD_VALUE, text, field="ellipsis_mask", suggest=[repair])
        return first

    def _refuse_length(self, x: Operand, spare: int) -> None:
        count = len(self.begin)
        whole = {"begin": [0] * x.rank, "end": x.shape, "stride": [1] * x.rank}
        repair = {
            field: (*given, *filler[count:])[: count + spare]
            for field, filler in whole.items()
            if (given := getattr(self, field)) is not None
        }
        raise Fault(
            Code.FIELD_LENGTH,
            f"begin, end and stride need one entry for each axis, but cut {x.rank - spare} "
            f"and {x}, which has {x.rank}",
            field="begin",
            suggest=[repair],
        )

    def _position(self, site: Site, x: Operand, entry: int, axis: int) -> int:
        """The one position that a shrunk axis keeps."""
        begin, end, size = self.begin[entry], self.end[entry], x.sizes[axis]
        step = self.stride[entry] if self.stride else 1
        if begin is None:
            return 0
        span = Size(end) - begin
        if step < 0 or (site.dialect.exact_fit and span.differs_from(-1, 0, 1)):
            narrow = {"end": with_entry(self.end, [entry], begin + 1)}
            forward = {"stride": self.stride and with_entry(self.stride, [entry], 1)}
            site.report(
                Code.FIELD_CONFLICT,
                f"a shrunk axis must select one element with a positive stride, "
                f"but entry {entry} is {begin}:{end}:{step}",
                field="shrink_axis_mask",
                suggest=[narrow, narrow | forward],
            )
        position = 0 if self.begin_mask >> entry & 1 else begin
        if (size - 1).is_below(position) or Size(position).is_below(0 - size):
            nearest = Size(position).at_least(0 - size).at_most(size - 1).value or 0
            moved = {"begin": with_entry(self.begin, [entry], nearest)}
            site.report(
                Code.OUT_OF_BOUNDS,
                f"a shrunk axis must select a position inside it, but begin[{entry}] is "
                f"{position} and axis {axis} has size {size} ({x})",
                field="begin",
                clashes=[x.at(axis)],
                suggest=[moved | {"end": with_entry(self.end, [entry], nearest + 1)}],
            )
        return position

    def _range(self, site: Site, entry: int, size: Size) -> _Cut:
        stride = self.term("stride", entry) if self.stride else Size(1)
        step = stride.value or 1
        begin, end = self.term("begin", entry), self.term("end", entry)
        first, last = (Size(0), size) if step > 0 else (size - 1, Size(-1))
        low, high = (first, last) if step > 0 else (last, first)
        least_start = Size(0) if site.dialect.clamps_slice_start else low
        start = first if self.begin_mask >> entry & 1 else _inside(begin, size, least_start, high)
        bound = begin + end if self.end_is_offset else end
        stop = last if self.end_mask >> entry & 1 else _inside(bound, size, low, high)
        count = stop if start.value == 0 and start is first else stop - start
        count = count if step == 1 else count.ceil_div(stride)
        subscript = slice(start.value, None if stop.value == -1 else stop.value, step)
        if count.is_surely_at_least(1) or count.dim is None:
            return _Cut(subscript, count)
        return _Cut(slice(0), count if count.is_surely_at_least(0) else count.at_least(0))

    def compute(self, site: Site, x: Array) -> Array:
        return np.asarray(x[self.subscripts(site)])

    @cached_on_site
    def subscripts(self, site: Site) -> tuple[Any, ...]:
        return (*(cut.subscript for cut in self._cuts(site)), ...)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(begin=(0, 1), end=(4, 6), stride=(1, 2)), {"input": TensorInfo((4, 6))})


def _inside(position: Size, size: Size, low: Size, high: Size) -> Size:
    """A position from the start, clamped. A bound enters the working only if it may be reached."""
    if size.value is None and abs(position.value or 0) >= _THE_END:
        return high if (position.value or 0) > 0 else low
    if position.is_below(0):
        position = size + position
    if not position.is_surely_at_least(low):
        position = position.at_least(low)
    if size.dim is None and position.value == low.value == 0:
        return position  # Only a start of 0 is sure to be inside an axis of unknown size.
    return position if high.is_surely_at_least(position) else position.at_most(high)
