"""Export entries for the layers that no ONNX operator is read as. Each takes several nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.tensors.dtypes import DataType
from armviz.formats.exporter.refusals import unrolled
from armviz.formats.onnx.layer_writer import FAR, LayerWriter, Results, Value, export
from armviz.kernels.recurrent import LAYER_NORM_EPS
from armviz.layers.recurrent._base import bias_slot

_CELL_FUNCTIONS: dict[int, Callable[[LayerWriter, Value], Value]] = {
    0: lambda w, x: x,
    1: lambda w, x: w.op("Relu", x),
    3: lambda w, x: w.clip(x, 0, 6),
    4: lambda w, x: w.op("Tanh", x),
    6: lambda w, x: w.op("Sigmoid", x),
}


@export(L.ChannelShuffle)
def write_channel_shuffle(w: LayerWriter) -> Results:
    order = np.arange(w.size(w.layer.axis)).reshape(w.layer.num_groups, -1).T.ravel()
    return w.op("Gather", w.x, order, axis=w.layer.axis)


@export(L.ReverseV2)
def write_reverse(w: LayerWriter) -> Results:
    x, axes = w.x, w["axes"]
    if axes.array is None:
        ones = np.ones(w.site.input("axes").known_shape, np.int64).ravel()
        return w.op("Slice", x, -ones, -FAR * ones, w.joined(axes), -ones)
    for axis in axes.array.ravel().tolist():
        x = w.stepped(x, axis, -1, -FAR, -1)
    return x


@export(L.FakeQuantization)
def write_fake_quantization(w: LayerWriter) -> Results:
    """ONNX's Round takes ties to even, and the layer takes them up."""
    step, low, high = w.layer.grid()
    steps = w.op("Mul", w.op("Sub", w.clip(w.x, low, high), low), 1 / step)
    whole = w.op("Floor", w.op("Add", steps, np.nextafter(np.float32(0.5), np.float32(0))))
    return w.op("Add", w.op("Mul", whole, step), low)


@export(L.EmbeddingLookup)
def write_embedding_lookup(w: LayerWriter) -> Results:
    return w.op("Gather", w["table"], w["indices"])


@export(L.BroadcastShape)
def write_broadcast_shape(w: LayerWriter) -> Results:
    return w.op("Shape", w.op("Expand", w.op("ConstantOfShape", w["first"]), w["second"]))


@export(L.Constant)
def write_passed_on(w: LayerWriter) -> Results:
    """One that is connected gives what it is given."""
    return w.x


@export(L.DynamicUpdateSlice)
def write_dynamic_update_slice(w: LayerWriter) -> Results:
    part = w.site.input("update").known_shape
    room = w.op("Sub", w.op("Shape", w.x), part)
    corner = w.op("Max", w.op("Min", w.cast(w["indices"], DataType.Signed64), room), 0)
    places = w.op("Add", corner, np.moveaxis(np.indices(part), 0, -1))
    return w.op("ScatterND", w.x, places, w["update"])


def _blocks(w: LayerWriter) -> tuple[list[int], list[int]]:
    """The block's sizes, and the order that moves them from the spatial axes to the batch."""
    block = [*w.layer.block_shape]
    last = 2 * len(block) + 2
    return block, [*range(3, last, 2), 0, 1, *range(2, last, 2)]


def _first(w: LayerWriter, shape: Any) -> list[Any]:
    layout = w.layer.data_layout
    return [shape[axis] for axis in (0, layout.channel_axis(w.rank), *layout.spatial_axes(w.rank))]


def _interleaved(sizes: list[int], block: list[int]) -> list[int]:
    return [size for pair in zip(sizes, block, strict=True) for size in pair]


@export(L.SpaceToBatchNd)
def write_space_to_batch(w: LayerWriter) -> Results:
    x, (block, order) = w.channels_first(w.x), _blocks(w)
    if w.layer.pad_list:
        x = w.pad(x, np.transpose([(0, 0), (0, 0), *w.layer.pad_list]).ravel())
    _, channels, *counts = _first(w, w.site.output.shape or w.site.known_output_shape())
    blocks = w.shaped(x, [None, channels, *_interleaved(counts, block)])
    return w.in_layout(w.shaped(w.transpose(blocks, order), [None, channels, *counts]))


@export(L.BatchToSpaceNd)
def write_batch_to_space(w: LayerWriter) -> Results:
    x, (block, order) = w.channels_first(w.x), _blocks(w)
    _, channels, *counts = _first(w, w.site.input().shape)
    blocks = w.transpose(w.shaped(x, [*block, None, channels, *counts]), np.argsort(order).tolist())
    x = w.shaped(blocks, [None, channels, *np.multiply(counts, block).tolist()])
    for axis, (before, after) in enumerate(w.layer.crops or (), 2):
        x = w.cut(x, axis, before, -after or FAR) if before or after else x
    return w.in_layout(x)


def _clipped(w: LayerWriter, x: Value, limit: float) -> Value:
    return w.clip(x, -limit, limit) if limit else x


def _weighted(w: LayerWriter, x: Value, slot: str) -> Value:
    return w.op("Gemm", x, w[slot], w.constant([0], x.dtype), transB=1)


def _gate(w: LayerWriter, gate: str, x: Value, hidden: Value, cell: Value) -> Value:
    layer = w.layer
    fed = _weighted(w, x, f"input_to_{gate}_weights")
    sums = w.op("Add", fed, _weighted(w, hidden, f"recurrent_to_{gate}_weights"))
    if layer.peephole_enabled and gate != "cell":
        sums = w.op("Add", sums, w.op("Mul", cell, w[f"cell_to_{gate}_weights"]))
    if layer.layer_norm_enabled:
        centred = w.op("Sub", sums, w.op("ReduceMean", sums, axes=[1]))
        variance = w.op("ReduceMean", w.op("Mul", centred, centred), axes=[1])
        variance = w.op("Where", w.op("Greater", variance, 0), variance, LAYER_NORM_EPS)
        normal = w.op("Div", centred, w.op("Sqrt", variance))
        sums = w.op("Mul", normal, w[f"{gate}_layer_norm_weights"])
    sums = w.op("Add", sums, w[bias_slot(gate)])
    return (
        _CELL_FUNCTIONS[layer.activation_func](w, sums) if gate == "cell" else w.op("Sigmoid", sums)
    )


def _lstm_step(
    w: LayerWriter, x: Value, hidden: Value, cell: Value
) -> tuple[Value, Value, list[Value]]:
    layer = w.layer
    *opened, candidate = (_gate(w, gate, x, hidden, cell) for gate in layer.gates[:-1])
    admit = w.op("Sub", 1, opened[0]) if layer.cifg_enabled else opened[0]
    cell = w.op("Add", w.op("Mul", opened[-1], cell), w.op("Mul", admit, candidate))
    cell = _clipped(w, cell, layer.clipping_thres_cell)
    emit = _gate(w, "output", x, hidden, cell)
    hidden = w.op("Mul", emit, _CELL_FUNCTIONS[layer.activation_func](w, cell))
    if layer.projection_enabled:
        hidden = _weighted(w, hidden, "projection_weights")
        if bias := w.optional("projection_bias"):
            hidden = w.op("Add", hidden, bias)
        hidden = _clipped(w, hidden, layer.clipping_thres_proj)
    return hidden, cell, [*opened, candidate, emit]


def _first_states(w: LayerWriter) -> list[Value]:
    """Zeros for one batch entry stretch to any number."""
    return [
        w.optional(slot)
        or w.constant(np.zeros((1, w.size(axis, "recurrent_to_cell_weights"))), w.x.dtype)
        for slot, axis in (("output_state_in", 1), ("cell_state_in", 0))
    ]


@export(L.Lstm)
def write_lstm(w: LayerWriter) -> Results:
    hidden, cell, gates = _lstm_step(w, w.x, *_first_states(w))
    scratch = None if w.layer.output_only else w.op("Concat", *gates, axis=1)
    results: Results = w.layer.given([scratch, hidden, cell, hidden])
    return results


@export(L.UnidirectionalSequenceLstm)
def write_sequence_lstm(w: LayerWriter) -> Results:
    """One step after another: ONNX's LSTM has no projection, normalization or clipped state."""
    axis, (hidden, cell), outputs = int(not w.layer.time_major), _first_states(w), []
    for time in unrolled(w.size(axis)):
        hidden, cell, _ = _lstm_step(w, w.op("Gather", w.x, time, axis=axis), hidden, cell)
        outputs.append(w.op("Unsqueeze", hidden, axes=[axis]))
    results: Results = w.layer.given([hidden, cell, w.op("Concat", *outputs, axis=axis)])
    return results
