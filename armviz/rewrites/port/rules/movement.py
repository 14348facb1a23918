"""Layers that move elements, in the types, ranks and forms that Arm NN's own do not take."""

import math

import numpy as np

from armviz import layers as L
from armviz.analysis.tracing.moved import FILLED, origins
from armviz.core.errors import RunError
from armviz.core.inference.workload import results_of
from armviz.core.layer.base import Layer
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import encode
from armviz.core.tensors.tensor import Tensor
from armviz.formats.exporter.plainer import plain_pad
from armviz.formats.exporter.refusals import Inexpressible
from armviz.layers.movement._base import Moving
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.rules.logic import greater, select
from armviz.rewrites.port.rules.native import as_it_is, copies_stored_values
from armviz.rewrites.port.values import SIGNED32, Value, concat, constant, stack

_RESHAPING = (L.Reshape, L.Squeeze, L.ExpandDims, L.Flatten, L.Identity, L.EnsureShape)


def _moved(at: Original, slot: str, index: int = 0) -> Value:
    """An input, in the encoding in which it arrives at an output."""
    x = at.stored(slot)
    return x if copies_stored_values(at, at.site.layer) else x.converted(_own(at).type(index))


def _own(at: Original) -> Original:
    """In the layer's own types, even on the attempt in Float32: moving needs no arithmetic."""
    return Original(at.site, at.tensors)


def _filled(at: Original, real: Array, index: int = 0) -> Value:
    info = _own(at).type(index).with_shape(real.shape)
    return constant(at.builder, Tensor(info, encode(real, info)))


def _reshape(at: Original, layer: Layer) -> Result:
    return at.stored("input")


def _dropout(at: Original, layer: L.Dropout) -> Result:
    x = at.stored("input")
    return [x, _filled(at, np.ones(x.shape), 1)] if layer.with_mask else x


def _zeros(at: Original, layer: L.ZerosLike) -> Result:
    stored = np.zeros(at.shape, _own(at).type().dtype.numpy)
    return constant(at.builder, Tensor(_own(at).type().with_shape(at.shape), stored))


def _transpose(at: Original, layer: L.Transpose) -> Result:
    x = at.stored("input")
    order = range(x.rank)[::-1] if layer.dim_mappings is None else layer.dim_mappings
    return x.transpose([axis % x.rank for axis in order])


def _broadcast(at: Original, layer: L.BroadcastTo) -> Result:
    return _moved(at, "input").broadcast(at.shape)


def _stack(at: Original, layer: L.Stack) -> Result:
    """Arm NN's own layer takes neither scalars nor 5 axes."""
    if 1 <= at.site.input().rank <= 4:
        return None
    return stack([_moved(at, x.slot) for x in at.site.inputs], layer.axis % len(at.shape))


def _concat(at: Original, layer: L.Concat) -> Result:
    """Without the empty inputs, and at any rank."""
    if layer.view_origins:
        return None
    parts = [_moved(at, x.slot) for x in at.site.inputs if x.info.size]
    return concat(parts, layer.concat_axis % len(at.shape))


def _plain_pad(at: Original, layer: L.PadOrCrop) -> Result:
    pad = plain_pad(at.site, layer)
    return as_it_is(at, pad) if pad else None


def _from_start(indices: Value, sizes: Array) -> Value:
    """With the negative ones counted from the end."""
    return indices - indices.clip(-1, 0) * sizes


def _strides(shape: tuple[int, ...]) -> Array:
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], int)


def _gather(at: Original, layer: L.Gather) -> Result:
    x, indices = _moved(at, "params"), at.real("indices")
    axis = layer.axis % x.rank
    indices = indices.cast(SIGNED32)
    if at.site.dialect.negative_positions:
        indices = _from_start(indices, np.array(x.shape[axis]))
    batches = layer.batch_dims + indices.rank * (layer.batch_dims < 0)
    if not batches:
        return x.take(indices, axis)
    starts = np.arange(math.prod(x.shape[:axis])) * x.shape[axis]
    count = math.prod(x.shape[:batches])
    picks = indices.reshape([count, 1, indices.size // count]) + starts.reshape(count, -1, 1)
    return x.reshape([starts.size * x.shape[axis], math.prod(x.shape[axis + 1 :])]).take(picks)


def _gather_nd(at: Original, layer: L.GatherNd) -> Result:
    x, indices = _moved(at, "params"), at.real("indices")
    batches, end = layer.batch_dims, layer.batch_dims + indices.shape[-1]
    sizes, count = x.shape[batches:end], math.prod(x.shape[:batches])
    rows = indices.cast(SIGNED32)
    rows = rows.reshape([count, indices.size // count // len(sizes), len(sizes)])
    if at.site.dialect.negative_positions:
        rows = _from_start(rows, np.array(sizes))
    picks = (rows * _strides(sizes)).reduce("Sum", [2])
    if batches:
        picks = picks + np.arange(count).reshape(-1, 1, 1) * math.prod(sizes)
    return x.reshape([count * math.prod(sizes), math.prod(x.shape[end:])]).take(picks)


def _gather_elements(at: Original, layer: L.GatherElements) -> Result:
    x, indices = _moved(at, "params"), at.real("indices")
    axis, strides = layer.axis % x.rank, _strides(x.shape)
    others = np.tensordot(np.where(np.arange(x.rank) == axis, 0, strides), np.indices(at.shape), 1)
    return x.flat().take(_from_start(indices, np.array(x.shape[axis])) * strides[axis] + others)


def _lookup(at: Original, layer: L.EmbeddingLookup) -> Result:
    return at.real("table").take(at.real("indices"))


def _one_hot(at: Original, layer: L.OneHot) -> Result:
    if at.site.output.is_quantized:
        return None
    indices, axis = at.x.cast(SIGNED32), layer.axis % len(at.shape)
    if layer.counts_from_end:
        indices = _from_start(indices, np.array(layer.depth))
    classes = np.arange(layer.depth).reshape(-1, *[1] * (indices.rank - axis))
    gaps = abs(indices.reshape((*at.shape[:axis], 1, *at.shape[axis + 1 :])) - classes)
    off, on = (_filled(at, np.array(value)) for value in (layer.off_value, layer.on_value))
    return select(greater(gaps, gaps.like(0)), off, on)


def _gathered_by_position(at: Original, layer: Moving) -> Result:
    """Any layer that only copies elements to places that constants decide."""
    site = at.site
    pickers = {x.slot: at.array(x.slot) for x in site.inputs if not x.is_data}
    known = {slot: array for slot, array in pickers.items() if array is not None}
    if len(known) < len(pickers) or vars(layer).get("function", "Update") != "Update":
        return None
    try:
        positions = origins(site, known)
    except RunError as error:
        raise Inexpressible(str(error)) from None
    results = []
    for index, picks in enumerate(positions):
        parts = [_moved(at, x.slot, index).flat() for x in site.data_inputs if x.info.size]
        if (is_filled := picks == FILLED).any():
            filler = _filler(at, known, index, is_filled)
            picks = np.where(is_filled, sum(part.size for part in parts), picks)
            parts.append(filler.cast(parts[0].type) if parts else filler)
        results.append(_picked(concat(parts, 0), picks))
    return results


def _filler(at: Original, pickers: dict[str, Array], index: int, is_filled: Array) -> Value:
    """The one stored value that comes from no input."""
    zeros = {x.slot: np.zeros(x.known_shape, x.dtype.numpy) for x in at.site.data_inputs}
    result = results_of(at.site, map((pickers | zeros).get, at.site.operands))[index]
    info = _own(at).type(index).with_shape((1,))
    value = result.reshape(is_filled.shape)[is_filled][:1].astype(info.dtype.numpy)
    return constant(at.builder, Tensor(info, value))


def _picked(row: Value, picks: Array) -> Value:
    """Neighbours that stay together go as one, which keeps the table of positions small."""
    picks = picks.ravel()
    starts = np.flatnonzero(np.diff(picks, prepend=-2) != 1)
    if len(starts) == 1:
        return row.sliced(0, int(picks[0]), len(picks))
    block = int(np.gcd.reduce([row.size, len(picks), *starts, *picks[starts]]))
    return row.reshape([row.size // block, block]).take(picks[::block] // block)


RULES = [
    Rule((*_RESHAPING, L.NextState), _reshape),
    Rule(L.Dropout, _dropout),
    Rule(L.ZerosLike, _zeros),
    Rule(L.Transpose, _transpose),
    Rule(L.BroadcastTo, _broadcast),
    Rule(L.Stack, _stack),
    Rule(L.PadOrCrop, _plain_pad),
    Rule(L.Gather, _gather),
    Rule(L.GatherNd, _gather_nd),
    Rule(L.GatherElements, _gather_elements),
    Rule(L.EmbeddingLookup, _lookup),
    Rule(L.OneHot, _one_hot),
]
LAST_RESORTS = [Rule(L.Concat, _concat), Rule(Moving, _gathered_by_position)]
