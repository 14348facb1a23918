"""Layers that write into a copy of a tensor at the positions that another one lists."""

from enum import auto
from typing import Any

import numpy as np

from armviz.core.choice import Choice
from armviz.core.errors import DataError
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Slot, Values
from armviz.core.reading import WHOLE, Reading, Readings
from armviz.core.registry import register
from armviz.core.tensors.dtypes import INDICES, INTEGERS, Array, DataType
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.boxes import box
from armviz.layers._rules.agreement import may_have, shared_sizes
from armviz.layers._rules.indices import (
    check_indices,
    coordinate_depth,
    coordinates,
    element_axis,
    element_index,
    extremes,
    known_indices,
    report_bad_indices,
    signed_coordinates,
)
from armviz.layers.movement._base import Indexing, Moving

__all__ = ["DynamicUpdateSlice", "ScatterElements", "ScatterFunction", "ScatterNd", "TensorScatter"]


class ScatterFunction(Choice):
    Update = auto()
    Add = auto()
    Sub = auto()
    Max = auto()
    Min = auto()
    Mul = auto()
    Mean = auto()


_COMBINE: dict[ScatterFunction, np.ufunc] = {
    ScatterFunction.Add: np.add,
    ScatterFunction.Sub: np.subtract,
    ScatterFunction.Max: np.maximum,
    ScatterFunction.Min: np.minimum,
    ScatterFunction.Mul: np.multiply,
}


def _mean_with(target: Array, index: Any, updates: Array) -> Array:
    """Integers are summed exactly, and their mean is rounded down."""
    is_whole = target.dtype.kind in "iu"
    sums, counts = target.astype(object if is_whole else np.float64), np.ones(target.shape, int)
    np.add.at(sums, index, updates.astype(sums.dtype))
    np.add.at(counts, index, 1)
    return np.asarray(sums // counts if is_whole else sums / counts).astype(target.dtype)


class _Scatter(Indexing):
    slots = (Slot("input"), Slot("indices", data=False), Slot("updates"))
    values = Values.REAL
    keeps_values = True

    function: ScatterFunction = param(
        ScatterFunction.Update,
        "How an update meets the value in its place. Where an index repeats, Update keeps the "
        "last and the others apply them all. Mean counts the old value too.",
    )

    def changes_range(self) -> bool:
        return self.function in (ScatterFunction.Add, ScatterFunction.Sub, ScatterFunction.Mul)

    def _check_function(self, site: Site) -> None:
        if self.function in (ScatterFunction.Sub, ScatterFunction.Mean):
            site.input("updates").require_type(self.accepts - {DataType.Boolean})

    def _write(self, target: Array, index: Any, updates: Array) -> Array:
        if self.function is ScatterFunction.Update:
            target[index] = updates
        elif self.function is ScatterFunction.Mean:
            return _mean_with(target, index, updates)
        else:
            _COMBINE[self.function].at(target, index, updates)
        return target


@register
class ScatterNd(_Scatter):
    """Writes `updates` into a copy of the input, at the coordinates that the rows of `indices`
    give: the reverse of GatherNd. Without `input_enabled`, the first input is only a list of
    sizes, and the updates land in a tensor of zeros."""

    input_enabled: bool = param(True, "The first input is the tensor itself, not its shape.")
    axis: int = param(0, "Has no effect.", card=OnCard.NEVER)
    axis_enabled: bool = param(False, "Must be off, as in Arm NN.", advanced=True)

    def idle_fields(self) -> set[str]:
        return {"axis"}

    def output_type(self, site: Site) -> TensorInfo | DataType:
        self._check_function(site)
        if self.input_enabled:
            return super().output_type(site)
        site.input().require_type(INDICES)
        site.input("indices").require_type(INTEGERS)
        return site.input("updates").info

    def output_shape(self, site: Site) -> Sizes:
        x, indices, _ = site.inputs
        if self.axis_enabled:
            text = "axis_enabled must be off, but is set; ScatterElements scatters along an axis"
            site.report(
                Code.UNSUPPORTED, text, field="axis_enabled", suggest=[{"axis_enabled": False}]
            )
        sizes = x.sizes if self.input_enabled else x.listed_sizes()
        if indices.has_rank:
            self._check_updates(site, sizes)
        return sizes

    def _check_updates(self, site: Site, sizes: list[Size]) -> None:
        _, indices, updates = site.inputs
        shape = tuple(size.dim for size in sizes)
        depth = coordinate_depth(site, len(sizes), f"the output is {format_shape(shape)}")
        if depth is None:
            return
        wanted = (*indices.dims[:-1], *shape[depth:])
        if not may_have(updates, wanted):
            site.report(
                Code.SHAPE_MISMATCH,
                f"updates must be {format_shape(wanted)}, one slice of {format_shape(shape)} "
                f"for each row of indices, but {updates} and {indices}",
                clashes=[updates.at(), indices.at()],
            )
        report_bad_indices(site, sizes[:depth], 0, signed=signed_coordinates(site))

    def compute(self, site: Site, x: Array, indices: Array, updates: Array) -> Array:
        shape = site.known_output_shape()
        check_indices(indices, shape[: indices.shape[-1]], 0, signed=signed_coordinates(site))
        target = x.copy() if self.input_enabled else np.zeros(shape, updates.dtype)
        # A leading axis of 1 gives even an empty coordinate something to address.
        whole = np.zeros(indices.shape[:-1], np.intp)
        return self._write(target[None], (whole, *coordinates(indices)), updates).reshape(shape)

    @classmethod
    def example(cls) -> Example:
        indices, updates = np.array([[3], [0]], np.int32), np.full((2, 3), -5, np.float32)
        return Example(cls(), {"input": TensorInfo((4, 3)), "indices": indices, "updates": updates})


@register
class ScatterElements(_Scatter):
    """Writes each element of `updates` into a copy of the input: the reverse of GatherElements.
    Its entry in `indices` gives its position along `axis`; on the other axes it keeps its own."""

    keeps_axes = True
    in_armnn = False

    axis: int = param(0, "The axis that the indices run along.", is_axis=True, card=OnCard.ALWAYS)

    def output_type(self, site: Site) -> TensorInfo | DataType:
        self._check_function(site)
        return super().output_type(site)

    def output_shape(self, site: Site) -> Sizes:
        element_axis(site)
        shared_sizes(site, site.inputs[1:], "indices and updates must have one shape")
        return site.input().sizes

    def compute(self, site: Site, x: Array, indices: Array, updates: Array) -> Array:
        return self._write(x.copy(), element_index(x, indices, self.axis), updates)

    @classmethod
    def example(cls) -> Example:
        indices, updates = np.array([[2, 0, 1]], np.int32), np.full((1, 3), -5, np.float32)
        return Example(cls(), {"input": TensorInfo((3, 3)), "indices": indices, "updates": updates})


@register
class DynamicUpdateSlice(Indexing):
    """Pastes `update` over a copy of the input, with its corner at `indices`. A corner that would
    push it over an edge is moved back in. Language models use it to extend their caches."""

    slots = (Slot("input"), Slot("update"), Slot("indices", data=False))
    keeps_axes = True
    in_armnn = False

    def output_shape(self, site: Site) -> Sizes:
        x, update, indices = site.inputs
        if indices.require_rank(1)[0].differs_from(x.rank):
            text = f"indices needs one entry for each axis, but {indices} and {x}"
            raise Fault(Code.SHAPE_MISMATCH, text, clashes=[indices.at(0), x.at()])
        for axis, size in enumerate(update.require_rank(x.rank)):
            if x.sizes[axis].is_below(size):
                text = f"update must fit inside the input on axis {axis}, but {update} and {x}"
                site.report(Code.OUT_OF_BOUNDS, text, clashes=[update.at(axis), x.at(axis)])
        return x.sizes

    def compute(self, site: Site, x: Array, update: Array, indices: Array) -> Array:
        limits = zip(indices.tolist(), x.shape, update.shape, strict=True)
        corner = [min(max(at, 0), whole - part) for at, whole, part in limits]
        pasted = x.copy()
        pasted[box(corner, update.shape)] = update
        return pasted

    def reading(self, site: Site, output: int) -> Readings:
        return {"indices": Reading([WHOLE])}

    @classmethod
    def example(cls) -> Example:
        update, corner = np.full((2, 2), -5, np.float32), np.array([1, 2], np.int32)
        return Example(cls(), {"input": TensorInfo((4, 5)), "update": update, "indices": corner})


@register
class TensorScatter(Moving):
    """Writes new tokens into a copy of a key or value cache of fixed size. Along `axis`, each
    entry of the batch takes its `update` at its own position in `indices`, or else at 0."""

    slots = (Slot("input"), Slot("update"), Slot("indices", optional=True, data=False))
    in_armnn = False

    axis: int = param(-2, "The axis of the sequence.", is_axis=True, card=OnCard.ALWAYS)
    circular: bool = param(False, "What passes the end of the cache goes on at its start.")

    def output_type(self, site: Site) -> TensorInfo | DataType:
        if indices := site.optional("indices"):
            indices.require_type(INTEGERS)
        return super().output_type(site)

    def output_shape(self, site: Site) -> Sizes:
        (x, update), indices = site.data_inputs, site.optional("indices")
        if not (axis := site.axis("axis", x)):
            text = f"axis cannot be the batch's, but is {self.axis} and {x}"
            raise Fault(Code.AXIS, text, field="axis", suggest=[{"axis": 1}])
        rule = f"the cache and the update may differ only on axis {axis}"
        shared_sizes(site, site.data_inputs, rule, free=[axis])
        if x.sizes[axis].is_below(update.require_rank(x.rank)[axis]):
            text = f"update must fit inside the cache on axis {axis}, but {update} and {x}"
            site.report(Code.OUT_OF_BOUNDS, text, clashes=[update.at(axis), x.at(axis)])
        if indices and indices.require_rank(1)[0].differs_from(x.sizes[0]):
            text = f"indices needs one position for each entry of the batch, but {indices} and {x}"
            site.report(Code.SHAPE_MISMATCH, text, clashes=[indices.at(0), x.at(0)])
        starts = known_indices(indices) if indices else None
        if indices and starts is not None and (misfit := self._misfit(site, starts)):
            site.report(Code.OUT_OF_BOUNDS, misfit, clashes=[indices.at(), x.at(axis)])
        return x.sizes

    def _misfit(self, site: Site, starts: Array) -> str | None:
        room, tokens = (x.sizes[self.axis] for x in site.data_inputs)
        for start in extremes(starts):
            if start.is_below(0):
                return f"indices cannot be negative, but one is {start}"
            if not self.circular and room.is_below(end := start + tokens):
                return (
                    f"the update must fit in the cache's {room} places, but ends at {end.working}"
                )
        return None

    def compute(self, site: Site, x: Array, update: Array, starts: Array | None) -> Array:
        starts = np.zeros(len(x), np.intp) if starts is None else starts
        if text := self._misfit(site, starts):
            raise DataError(f"{text}.")
        cache, tokens = x.copy(), np.moveaxis(update, self.axis, 1)
        places = np.add.outer(starts.astype(np.intp), np.arange(tokens.shape[1]))
        places %= x.shape[self.axis] or 1
        np.moveaxis(cache, self.axis, 1)[np.arange(len(x))[:, None], places] = tokens
        return cache

    def reading(self, site: Site, output: int) -> Readings:
        return {"indices": Reading([0])}

    @classmethod
    def example(cls) -> Example:
        update, starts = np.full((2, 1, 3), -5, np.float32), np.array([1, 3], np.int64)
        return Example(cls(), {"input": TensorInfo((2, 4, 3)), "update": update, "indices": starts})
