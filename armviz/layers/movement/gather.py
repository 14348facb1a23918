"""Layers that read a tensor at the positions that another one lists."""

import numpy as np

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Slot, Values
from armviz.core.reading import WHOLE, Reading, Readings, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, INTEGERS, Array, DataType
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.indices import (
    check_indices,
    coordinate_depth,
    coordinates,
    element_axis,
    element_index,
    report_bad_indices,
    signed_coordinates,
)
from armviz.layers.movement._base import Indexing

__all__ = ["EmbeddingLookup", "Gather", "GatherElements", "GatherNd"]


_SLOTS = (Slot("params"), Slot("indices", data=False))
_BATCH_DOC = "How many leading axes params and indices share. Each batch has its own indices."


def _check_batch(site: Site, count: int, most: int) -> None:
    params, indices = site.inputs
    if not 0 <= count <= most:
        text = f"batch_dims must be from 0 to {most}, since {params} and {indices}, but is {count}"
        raise Fault(Code.FIELD_VALUE, text, field="batch_dims", suggest=[{"batch_dims": 0}])
    for axis in range(count):
        if params.sizes[axis].differs_from(indices.sizes[axis]):
            text = f"params and indices must agree on batch axis {axis}, but {params} and {indices}"
            raise Fault(Code.SHAPE_MISMATCH, text, clashes=[indices.at(axis), params.at(axis)])


def _batch_index(shape: tuple[int, ...], count: int) -> tuple[Array, ...]:
    """The index that sends each position of `shape` to its own batch."""
    return np.indices((*shape[:count], *[1] * (len(shape) - count)), sparse=True)[:count]


@register
class Gather(Indexing):
    """Picks whole slices of `params` along one axis, in the order that `indices` lists them. The
    shape of `indices` takes that axis's place: 5 word numbers gathered from a 1000×64 table give
    5×64. A negative index counts from the end."""

    slots = _SLOTS

    axis: int = param(0, "The axis to pick along.", is_axis=True, card=OnCard.ALWAYS)
    batch_dims: int = param(0, _BATCH_DOC, extra=True, advanced=True)

    def _batches(self, index_rank: int) -> int:
        return self.batch_dims + index_rank if self.batch_dims < 0 else self.batch_dims

    def output_shape(self, site: Site) -> Sizes:
        params, indices = site.inputs
        axis, sizes = site.axis("axis", params), params.sizes
        batches = self._batches(indices.rank)
        _check_batch(site, batches, min(axis, indices.rank))
        report_bad_indices(site, [sizes[axis]], axis, signed=site.dialect.negative_positions)
        return [*sizes[:axis], *indices.sizes[batches:], *sizes[axis + 1 :]]

    def compute(self, site: Site, params: Array, indices: Array) -> Array:
        axis, batches = self.axis % params.ndim, self._batches(indices.ndim)
        check_indices(indices, [params.shape[axis]], axis, signed=site.dialect.negative_positions)
        if not batches:
            return np.asarray(params.take(indices.astype(np.intp), axis), params.dtype)
        picked: Array = np.moveaxis(params, axis, batches)[
            (*_batch_index(indices.shape, batches), indices)
        ]
        skipped = range(indices.ndim, indices.ndim + axis - batches)
        return np.moveaxis(picked, skipped, range(batches, axis))

    def reading(self, site: Site, output: int) -> Readings:
        params, indices = site.inputs
        axis, batches = site.axis("axis", params), self._batches(indices.rank)
        return {"indices": Reading([*range(batches), *range(axis, axis + indices.rank - batches)])}

    @classmethod
    def example(cls) -> Example:
        indices = np.array([3, 0, 0], np.int32)
        return Example(cls(), {"params": TensorInfo((4, 5)), "indices": indices})


@register
class GatherNd(Indexing):
    """Picks elements or slices of `params` by their coordinates. Each row of `indices` is one
    coordinate: a full one picks an element, and a shorter one picks the slice of all the axes
    that it leaves out."""

    slots = _SLOTS

    batch_dims: int = param(0, _BATCH_DOC, low=0, extra=True, advanced=True)

    def output_shape(self, site: Site) -> Sizes:
        (params, indices), batches = site.inputs, self.batch_dims
        _check_batch(site, batches, max(min(params.rank, indices.rank - 1), 0))
        depth = coordinate_depth(site, params.rank - batches, str(params))
        if depth is None:
            return None
        addressed = params.sizes[batches : batches + depth]
        report_bad_indices(site, addressed, batches, signed=signed_coordinates(site))
        return [*indices.sizes[:-1], *params.sizes[batches + depth :]]

    def compute(self, site: Site, params: Array, indices: Array) -> Array:
        batches = self.batch_dims
        addressed = params.shape[batches : batches + indices.shape[-1]]
        check_indices(indices, addressed, batches, signed=signed_coordinates(site))
        index = (*_batch_index(indices.shape[:-1], batches), *coordinates(indices))
        picked = np.asarray(params[index], params.dtype)
        return picked if addressed else np.broadcast_to(picked, site.known_output_shape())

    def reading(self, site: Site, output: int) -> Readings:
        last = site.input("indices").rank - 1
        return {"indices": Reading([*range(last), WHOLE])}

    @classmethod
    def example(cls) -> Example:
        indices = np.array([[0, 1], [2, 3], [1, 0]], np.int32)
        return Example(cls(), {"params": TensorInfo((3, 4)), "indices": indices})


@register
class GatherElements(Indexing):
    """Picks one element of `params` for each entry of `indices`, whose shape the output has. The
    entry gives the element's position along `axis`; on the other axes, it is the entry's own."""

    slots = _SLOTS
    keeps_axes = True
    in_armnn = False

    axis: int = param(0, "The axis that the indices run along.", is_axis=True, card=OnCard.ALWAYS)

    def output_shape(self, site: Site) -> Sizes:
        element_axis(site)
        return site.input("indices").sizes

    def compute(self, site: Site, params: Array, indices: Array) -> Array:
        return params[element_index(params, indices, self.axis)]

    def reading(self, site: Site, output: int) -> Readings:
        return {"indices": aligned(site.input("indices").rank)}

    @classmethod
    def example(cls) -> Example:
        indices = np.array([[3, 0], [1, 1], [0, 2]], np.int32)
        return Example(cls(axis=1), {"params": TensorInfo((3, 4)), "indices": indices})


@register
class EmbeddingLookup(Indexing):
    """Replaces each index by that row of a table: how a language model turns token numbers into
    vectors. If the table is quantized and the output is declared as a float type, only the rows
    that are picked are dequantized."""

    slots = (Slot("indices", data=False), Slot("table"))
    values = Values.STORED
    keeps_values = True
    in_armnn = False

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input().require_type(INTEGERS)
        table = site.input("table").info
        wanted = site.declared_type(table.dtype)
        return wanted if wanted in FLOATS and table.dtype not in FLOATS else table

    def output_shape(self, site: Site) -> Sizes:
        indices, table = site.inputs
        if not table.rank:
            raise Fault(
                Code.RANK, f"table needs an axis of rows, but {table}", clashes=[table.at()]
            )
        report_bad_indices(site, table.sizes[:1], 0, signed=False)
        return [*indices.sizes, *table.sizes[1:]]

    def compute(self, site: Site, indices: Array, table: Array) -> Array:
        check_indices(indices, table.shape[:1], 0, signed=False)
        info, picks = site.input("table").info, indices.ravel()
        rows = table[picks]
        # Tracing and inference pass positions or sizes, which have another type and no scale.
        if table.dtype == info.dtype.numpy and not info.same_encoding(site.output):
            rows = encode(decode(rows, _of_rows(info, picks, table.ndim)), site.output)
        return rows.reshape(site.known_output_shape())

    def reading(self, site: Site, output: int) -> Readings:
        return {"indices": aligned(site.input("indices").rank)}

    @classmethod
    def moves_data(cls) -> bool:
        return True

    @classmethod
    def example(cls) -> Example:
        indices = np.array([2, 0, 2], np.int32)
        return Example(cls(), {"indices": indices, "table": TensorInfo((5, 4))})


def _of_rows(table: TensorInfo, picks: Array, rank: int) -> TensorInfo:
    """The quantization of some rows of a table, which may have a scale for each row."""
    if table.quantization_dim is None or table.quantization_dim % rank or not picks.size:
        return table if picks.size else TensorInfo(None, table.dtype)
    scale, offset = (np.take(v, picks) if np.ndim(v) else v for v in (table.scale, table.offset))
    return TensorInfo(None, table.dtype, scale, offset, 0)
