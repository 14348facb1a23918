"""Concat."""

from functools import reduce
from itertools import combinations

import numpy as np

from armviz.core.inference.diagnostics import Clash, Code, Fault
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, Rows, param
from armviz.core.layer.traits import Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import format_list, format_shape
from armviz.core.tensors.sizes import Size, Sizes, product, total
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.boxes import box
from armviz.layers._rules.agreement import shared_sizes
from armviz.layers.movement._base import Moving

__all__ = ["Concat"]


@register
class Concat(Moving):
    """Joins tensors end to end along an axis that they already have. Their sizes on that axis
    add up, and all their other sizes must be equal: 2×3 and 2×4 join on axis 1 to give 2×7.
    With `view_origins`, each input is placed at a corner of your choice instead, as in Arm NN."""

    slots = (Slot("input", many=True),)

    concat_axis: int = param(0, "The axis to join along.", is_axis=True, card=OnCard.ALWAYS)
    view_origins: Rows | None = param(
        None,
        "Where each input starts in the output. Left out, they follow each other in order.",
        low=0,
        card=OnCard.NEVER,
        advanced=True,
    )
    num_views: int | None = param(
        None, "Checked against the connected inputs, if given.", card=OnCard.NEVER, advanced=True
    )
    num_dimensions: int | None = param(
        None, "Checked against the inputs' rank, if given.", card=OnCard.NEVER, advanced=True
    )

    def idle_fields(self) -> set[str]:
        return set() if self.view_origins is None else {"concat_axis"}

    def output_shape(self, site: Site) -> Sizes:
        inputs = site.inputs
        site.repeats("num_views", len(inputs), "the number of connected inputs")
        first = next((x for x in inputs if x.has_rank), None)
        if first is None:
            raise NotKnown
        site.repeats("num_dimensions", first.rank, f"the rank of {first.name}", Code.RANK)
        if self.view_origins is not None:
            return self._bounding_box(site, self.view_origins, first.rank)
        axis = site.axis("concat_axis", first, signed=False)
        rule = f"inputs must have one shape apart from axis {axis}"
        sizes = shared_sizes(site, inputs, rule, free=[axis], suggest=self._other_axes(inputs))
        if not site.errors:  # After a clash, the axis itself may be the mistake.
            sizes[axis] = total(x.size_at(axis) if x.has_rank else Size(None) for x in inputs)
        return sizes

    def infer_corners(self, site: Site, *inputs: Array) -> Array | None:
        """For coordinates, which are joined along a short last axis."""
        axis = self.concat_axis % inputs[0].ndim
        is_whole = [x.shape[axis] for x in inputs] == [x.dims[axis] for x in site.inputs]
        others = {(*x.shape[:axis], *x.shape[axis + 1 :]) for x in inputs}
        is_joinable = is_whole and len(others) == 1 and self.view_origins is None
        return np.concatenate(inputs, axis) if is_joinable else None

    def _other_axes(self, inputs: list[Operand]) -> list[dict[str, int]]:
        """The axis to join along instead, if the inputs differ on just one."""
        columns = zip(*(x.dims for x in inputs if x.has_rank), strict=False)
        differing = [axis for axis, sizes in enumerate(columns) if len({*sizes} - {None}) > 1]
        return [{"concat_axis": differing[0]}] if len(differing) == 1 else []

    def _bounding_box(self, site: Site, origins: Rows, rank: int) -> list[Size]:
        inputs = site.inputs
        shapes = [x.require_rank(rank) for x in inputs]
        if len(origins) != len(inputs) or any(len(origin) != rank for origin in origins):
            wanted = f"one origin of {rank} numbers for each of the {len(inputs)} inputs"
            text = f"view_origins needs {wanted}, but is {format_list(map(format_list, origins))}"
            raise _misplaced(Code.FIELD_LENGTH, text)
        if any(size.dim is None for shape in shapes for size in shape):
            return [Size(None)] * rank
        ends = [
            [self.term("view_origins", n, axis) + size for axis, size in enumerate(shape)]
            for n, shape in enumerate(shapes)
        ]
        sizes = [reduce(_greater, column) for column in zip(*ends, strict=True)]
        _check_tiling(inputs, origins, sizes)
        return sizes

    def compute(self, site: Site, *inputs: Array) -> Array:
        if self.view_origins is None:
            return np.concatenate(inputs, self.concat_axis)
        joined = np.empty(site.known_output_shape(), inputs[0].dtype)
        for origin, x in zip(self.view_origins, inputs, strict=True):
            joined[box(origin, x.shape)] = x
        return joined

    @classmethod
    def example(cls) -> Example:
        inputs = {"input0": TensorInfo((3, 2)), "input1": TensorInfo((3, 4))}
        return Example(cls(concat_axis=1), inputs)


def _greater(a: Size, b: Size) -> Size:
    """One of the two, with its working, unless that depends on named sizes."""
    return a if a.is_surely_at_least(b) else b if b.is_surely_at_least(a) else a.at_least(b)


def _check_tiling(inputs: list[Operand], origins: Rows, shape: list[Size]) -> None:
    """Check that the views cover each element of the output once."""
    for (a, a_at), (b, b_at) in combinations(zip(inputs, origins, strict=True), 2):
        spans = zip(a_at, a.sizes, b_at, b.sizes, strict=True)
        if all(Size(max(p, q)).is_below((m + p).at_most(n + q)) for p, m, q, n in spans):
            places = f"{a} at {format_list(a_at)} and {b} at {format_list(b_at)}"
            raise _misplaced(Code.VIEWS, f"views must not overlap, but {places}", a.at(), b.at())
    covered = total(product(x.sizes) for x in inputs)
    if covered.differs_from(product(shape)):
        raise _misplaced(
            Code.VIEWS,
            f"views must fill the output, but they cover {covered} of the {product(shape)} "
            f"elements of their bounding box, {format_shape(size.dim for size in shape)}",
            *(x.at() for x in inputs),
        )


def _misplaced(code: Code, text: str, *clashes: Clash) -> Fault:
    repair = {"view_origins": None}
    return Fault(code, text, field="view_origins", clashes=clashes, suggest=[repair])
