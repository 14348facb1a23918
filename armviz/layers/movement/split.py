"""Splitter."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, combinations, pairwise
from typing import Any, Self

from armviz.core.cache import cached_on_site
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, OnCard, Rows, param, with_entry
from armviz.core.layer.node import MAX_SLOTS
from armviz.core.layer.traits import Values
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import requantize
from armviz.core.tensors.shapes import format_list
from armviz.core.tensors.sizes import Size, Sizes, total
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.boxes import box
from armviz.layers._rules.divisibility import divided, nearest_divisors
from armviz.layers.movement._base import Moving

__all__ = ["Splitter"]


@register
class Splitter(Moving):
    """Cuts a tensor into several outputs along one axis: into `num_views` equal parts, or into
    parts of `split_sizes`. It undoes a Concat or, with `drop_axis`, a Stack. With `view_origins`
    and `view_sizes`, each output is instead any box inside the input, as in Arm NN."""

    values = Values.COPIED  # Each output has a scale of its own, so the workload requantizes.

    axis: int = param(0, "The axis to cut along.", is_axis=True, card=OnCard.ALWAYS)
    num_views: int | None = param(
        None, "The number of outputs. Left out, one for each size given, or else 2.", low=1
    )
    split_sizes: Ints | None = param(
        None,
        "Each output's size on the axis; one may be -1. Left out, equal.",
        low=-1,
        extra=True,
        is_size=True,
    )
    drop_axis: bool = param(
        False, "Give one output for each position on the axis, without that axis.", extra=True
    )
    last_may_be_smaller: bool = param(
        False,
        "Round equal parts up, and give the last what is left.",
        card=OnCard.NEVER,
        extra=True,
        advanced=True,
    )
    view_origins: Rows | None = param(
        None, "Where each output starts in the input.", low=0, card=OnCard.NEVER, advanced=True
    )
    view_sizes: Rows | None = param(
        None, "Each output's shape.", low=0, card=OnCard.NEVER, advanced=True
    )
    num_dimensions: int | None = param(
        None, "Checked against the input's rank, if given.", card=OnCard.NEVER, advanced=True
    )

    @property
    def _has_views(self) -> bool:
        return self.view_origins is not None or self.view_sizes is not None

    @property
    def has_overlap(self) -> bool:
        """Whether two views share an element."""
        boxes = zip(self.view_origins or (), self.view_sizes or (), strict=False)
        return any(
            all(max(p, q) < min(p + m, q + n) for p, m, q, n in zip(*a, *b, strict=True))
            for a, b in combinations(boxes, 2)
        )

    def idle_fields(self) -> set[str]:
        if self._has_views:
            return {"axis", "split_sizes", "drop_axis", "last_may_be_smaller"}
        if self.drop_axis:
            return {"split_sizes", "last_may_be_smaller"}
        return set() if self.split_sizes is None else {"last_may_be_smaller"}

    def output_count(self) -> int:
        listed = self.view_sizes or self.split_sizes
        count = self.num_views or (len(listed) if listed else 2)
        return count if 0 < count <= MAX_SLOTS else 1

    def feed(self, fed: Mapping[str, Any], site: Site) -> Self:
        return super().feed({**fed, "num_views": self.output_count()}, site)

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        x, count = site.input(), self.output_count()
        if self._has_views or "axis" in site.feeds:
            return [[None] * (x.rank - (self.drop_axis and not self._has_views))] * count
        return self._with_parts(x, site.axis("axis", x), [Size(None)] * count)

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        if (self.num_views or 0) > MAX_SLOTS:
            text = f"num_views must be at most {MAX_SLOTS}, but is {self.num_views}"
            raise Fault(Code.FIELD_VALUE, text, field="num_views", suggest=[{"num_views": None}])
        x = site.input()
        site.repeats("num_dimensions", x.rank, f"the rank of {x.name}", Code.RANK)
        if self._has_views:
            return self._views(site, x)
        axis = site.axis("axis", x)
        if self.drop_axis:
            self._check_one_each(site, x, axis)
            return self._with_parts(x, axis, [Size(1)] * self.output_count())
        if self.split_sizes is None:
            return self._with_parts(x, axis, self._equal_parts(site, x, axis))
        return self._with_parts(x, axis, self._given_parts(site, x, axis, self.split_sizes))

    def _with_parts(self, x: Operand, axis: int, parts: list[Size]) -> list[Sizes]:
        before, after = x.sizes[:axis], x.sizes[axis + 1 :]
        return [[*before, *([] if self.drop_axis else [part]), *after] for part in parts]

    def _check_one_each(self, site: Site, x: Operand, axis: int) -> None:
        if x.sizes[axis].differs_from(self.output_count()):
            site.report(
                Code.SHAPE_MISMATCH,
                f"drop_axis needs one output for each position on axis {axis}, but there are "
                f"{self.output_count()} outputs and {x.dims[axis]} positions ({x})",
                field="num_views",
                clashes=[x.at(axis)],
                suggest=[{"num_views": x.shape[axis]}],
            )

    def _equal_parts(self, site: Site, x: Operand, axis: int) -> list[Size]:
        size, count = x.sizes[axis], self.output_count()
        views = Size(count) if self.num_views is None else self.term("num_views")
        if self.last_may_be_smaller:
            part = size.ceil_div(views)
            if not (last := size - part * (count - 1)).is_below(0):
                return [*[part] * (count - 1), last]
        repairs = [{"num_views": n} for n in nearest_divisors(size.value, count)]
        rule = "num_views must divide the size that is split"
        part = divided(site, size, views, rule=rule, field="num_views", axis=axis, suggest=repairs)
        return [part] * count

    def _given_parts(self, site: Site, x: Operand, axis: int, given: Ints) -> list[Size]:
        self._check_count("split_sizes", given)
        if given.count(-1) > 1:
            text = f"only one of split_sizes may be -1, but it is {format_list(given)}"
            raise Fault(Code.FIELD_VALUE, text, field="split_sizes")
        parts: list[Size] = [self.term("split_sizes", n) for n in range(len(given))]
        placed = total(part for part in parts if part.value != -1)
        rest = x.sizes[axis] - placed
        if rest.is_below(0) or (-1 not in given and rest.differs_from(0)):
            last = (parts[-1] + rest).value
            site.report(
                Code.SHAPE_MISMATCH,
                f"split_sizes must add up to the size of axis {axis}, {x.dims[axis]}, "
                f"but give {placed.working} ({x})",
                field="split_sizes",
                clashes=[x.at(axis)],
                suggest=[{"split_sizes": (*given[:-1], last)}, {"split_sizes": None}],
            )
            return [Size(None)] * len(given)
        return [rest if part.value == -1 else part for part in parts]

    def _check_count(self, field: str, given: Sequence[object]) -> None:
        if len(given) != (count := self.output_count()):
            raise Fault(
                Code.FIELD_LENGTH,
                f"{field} needs one entry for each of the {count} outputs, but has {len(given)}",
                field=field,
                suggest=[{"num_views": None}, {field: None}],
            )

    def _views(self, site: Site, x: Operand) -> list[Sizes]:
        for field in ("view_sizes", "view_origins"):
            rows = getattr(self, field) or ()
            self._check_count(field, rows)
            if odd := [row for row in rows if len(row) != x.rank]:
                text = f"{field} needs one number for each axis, but has {format_list(odd[0])}"
                raise Fault(Code.FIELD_LENGTH, f"{text} and {x}", field=field, clashes=[x.at()])
        return [
            [self._view_size(site, x, view, axis) for axis in range(x.rank)]
            for view in range(self.output_count())
        ]

    def _view_size(self, site: Site, x: Operand, view: int, axis: int) -> Size:
        origin, size = self.term("view_origins", view, axis), self.term("view_sizes", view, axis)
        if not x.sizes[axis].is_below(end := origin + size):
            return size
        room = (x.sizes[axis] - origin).at_least(0).value
        site.report(
            Code.OUT_OF_BOUNDS,
            f"a view must lie inside the input, but view {view} ends at {end.working} "
            f"on axis {axis}, whose size is {x.dims[axis]} ({x})",
            field="view_sizes",
            clashes=[x.at(axis)],
            suggest=[{"view_sizes": with_entry(self.view_sizes, [view, axis], room)}],
        )
        return Size(None)

    def compute(self, site: Site, x: Array) -> list[Array]:
        parts, source = [x[index] for index in self._indices(site)], site.input().info
        # Tracing and inference pass positions or sizes, which have another type and no scale.
        if not self._requantizes(site) or x.dtype != source.dtype.numpy:
            return parts
        return [requantize(p, source, info) for p, info in zip(parts, site.outputs, strict=True)]

    @cached_on_site
    def _indices(self, site: Site) -> list[tuple[Any, ...]]:
        shapes = [site.known_output_shape(n) for n in range(self.output_count())]
        if self.view_origins is not None:
            return [box(*view) for view in zip(self.view_origins, shapes, strict=True)]
        before = (slice(None),) * (self.axis % site.input().rank)
        if self.drop_axis:
            return [(*before, position, ...) for position in range(len(shapes))]
        edges = accumulate((shape[self.axis] for shape in shapes), initial=0)
        return [(*before, slice(*pair)) for pair in pairwise(edges)]

    @cached_on_site
    def _requantizes(self, site: Site) -> bool:
        is_kept = all(map(site.input().info.same_encoding, site.outputs))
        return site.dialect.rescales_parts and not is_kept

    @classmethod
    def example(cls) -> Example:
        return Example(cls(axis=1, split_sizes=(2, 4)), {"input": TensorInfo((3, 6))})
