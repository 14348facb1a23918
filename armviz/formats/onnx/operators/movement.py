"""Operators that move elements without changing them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import NotKnown
from armviz.core.layer.record import Flaw
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import MAX_RANK, is_known
from armviz.formats.exporter.views import joined_views
from armviz.formats.importer.scalars import number_or_feed
from armviz.formats.onnx.layer_writer import FAR, LayerWriter, Results, Value, export
from armviz.formats.onnx.operators import (
    FileTensor,
    Invalid,
    OnnxOperator,
    Use,
    both_ways,
    operator,
)

_OPEN_END = 2**62
"""Exporters write an open end of a slice as the largest or smallest 64-bit integer, or near it."""
_REDUCTIONS = {"none": "Update"} | {
    name.lower(): name for name in ("Add", "Mul", "Max", "Min", "Mean")
}


@operator("Pad")
def pad(op: OnnxOperator) -> Use:
    """Arm NN's own Pad wherever that can say the same."""
    mode = op.choice("mode", ("constant", "reflect", "edge", "wrap"), "constant")
    pads, axes = op.input_or_attribute(1, "pads"), op.optional(3)
    value = number_or_feed(op.optional(2)) or op.attribute("value") or None
    use = op.layer(L.PadOrCrop, op[0], pads=pads, axes=axes, mode=mode, pad_value=value)
    assert isinstance(use.layer, L.PadOrCrop)
    widths = [width for width in use.layer.pads if width is not None and width >= 0]
    is_plain = "pads" not in use.inputs and axes is None and len(widths) == len(use.layer.pads)
    if not is_plain or len(widths) % 2 or mode not in ("constant", "reflect"):
        return use
    pairs = [*zip(widths[: len(widths) // 2], widths[len(widths) // 2 :], strict=True)]
    return op.layer(L.Pad, op[0], pad_list=pairs, padding_mode=mode, pad_value=value)


@operator("Concat")
def concat(op: OnnxOperator) -> Use:
    return op.layer(L.Concat, *op.inputs, concat_axis=op.attribute("axis"))


@operator("Split")
def split(op: OnnxOperator) -> Use:
    sizes: FileTensor | list[int] | None = op.input_or_attribute(1, "split")
    if op.opset >= 18 and bool(sizes) == ("num_outputs" in op.attributes):
        given = "both" if sizes else "neither"
        text = f"from opset 18, Split needs either sizes or num_outputs, but has {given}"
        remedy = "Drop num_outputs" if sizes else f"Set num_outputs to {len(op.node.output)}"
        # ONNX Runtime notices only if it can infer the size that is split.
        is_error = bool(sizes) or is_known(op[0].shape)
        op.flaws.append(Flaw(Code.ATTRIBUTE, text, remedy, is_error, in_settings=True))
    if (count := op.attribute("num_outputs")) not in (None, len(op.node.output)):
        text = f"num_outputs is {count}, but the node has {len(op.node.output)} outputs"
        raise Invalid(text, Code.OUTPUT_COUNT)
    return op.layer(
        L.Splitter,
        op[0],
        axis=op.attribute("axis"),
        num_views=op.attribute("num_outputs") or len(op.node.output),
        split_sizes=sizes or None,
        last_may_be_smaller=op.opset >= 18 and not sizes,
    )


@operator("Transpose")
def transpose(op: OnnxOperator) -> Use:
    return op.layer(L.Transpose, op[0], dim_mappings=op.attribute("perm") or None)


@operator("ReverseSequence")
def reverse_sequence(op: OnnxOperator) -> Use:
    time, batch = op.attribute("time_axis"), op.attribute("batch_axis")
    return op.layer(L.ReverseSequence, op[0], op[1], time_axis=time, batch_axis=batch)


@operator("Slice")
def slice_(op: OnnxOperator) -> Use:
    use = op.layer(
        L.StridedSlice,
        op[0],
        begin=op.input_or_attribute(1, "starts"),
        end=op.input_or_attribute(2, "ends"),
        axes=op.input_or_attribute(3, "axes"),
        stride=op.optional(4),
    )
    assert isinstance(use.layer, L.StridedSlice)
    return use if "stride" in use.inputs else replace(use, layer=_with_open_ends(use.layer))


def _with_open_ends(layer: L.StridedSlice) -> L.StridedSlice:
    """A mask in place of each 19-digit end, which a form could neither show nor edit."""
    steps = layer.stride or (1,) * len(layer.end)
    if len(steps) != len(layer.end) or len(steps) > MAX_RANK:
        return layer
    reach = (end if step > 0 else -(end or 0) for end, step in zip(layer.end, steps, strict=True))
    is_open = [(distance or 0) >= _OPEN_END for distance in reach]
    ends = [0 if flag else end for end, flag in zip(layer.end, is_open, strict=True)]
    return layer.replace(end=ends, end_mask=sum(flag << n for n, flag in enumerate(is_open)))


@operator("Gather", "GatherElements")
def gather(op: OnnxOperator) -> Use:
    kind = L.Gather if op.type == "Gather" else L.GatherElements
    return op.layer(kind, op[0], op[1], axis=op.attribute("axis"))


both_ways("GatherND", L.GatherNd, "batch_dims")


def _reduction(op: OnnxOperator) -> str:
    return _REDUCTIONS[op.choice("reduction", _REDUCTIONS, "none")]


@operator("ScatterND")
def scatter_nd(op: OnnxOperator) -> Use:
    return op.layer(L.ScatterNd, op[0], op[1], op[2], function=_reduction(op))


@operator("Scatter", "ScatterElements")
def scatter_elements(op: OnnxOperator) -> Use:
    axis = op.attribute("axis", 0)
    return op.layer(L.ScatterElements, op[0], op[1], op[2], axis=axis, function=_reduction(op))


@operator("TensorScatter")
def tensor_scatter(op: OnnxOperator) -> Use:
    circular = op.choice("mode", ("linear", "circular"), "linear") == "circular"
    return op.layer(L.TensorScatter, *op.inputs, axis=op.attribute("axis"), circular=circular)


both_ways("Compress", L.Compress, "axis")


@operator("Trilu")
def trilu(op: OnnxOperator) -> Use:
    return op.layer(L.Trilu, op[0], diagonal=op.optional(1), upper=bool(op.attribute("upper")))


@operator("Tile")
def tile(op: OnnxOperator) -> Use:
    return op.layer(L.Tile, op[0], multiples=op[1])


@operator("Expand")
def expand(op: OnnxOperator) -> Use:
    return op.layer(L.BroadcastTo, op[0], broadcast_to_shape=op[1], two_way=True)


@operator("SpaceToDepth", "DepthToSpace")
def depth_blocks(op: OnnxOperator) -> Use:
    kind = L.SpaceToDepth if op.type == "SpaceToDepth" else L.DepthToSpace
    block, order = op.attribute("blocksize"), op.choice("mode", ("DCR", "CRD"), "DCR")
    return op.layer(kind, op[0], block_size=block, order=order, data_layout="NCHW")


# Writing


@export(L.PadOrCrop)
def write_pad_or_crop(w: LayerWriter) -> Results:
    layer, pads, axes = w.layer, w.field("pads"), w.field("axes")
    if layer.mode == "Wrap":
        w.require(19)
    if axes is not None and w.opset < 18 and not isinstance(pads, Value) and layer.axes:
        widths = np.zeros((2, w.rank), np.int64)
        widths[:, layer.axes] = np.reshape(pads, (2, -1))
        pads, axes = widths.ravel(), None
    return w.pad(w.x, pads, w.field("pad_value"), mode=layer.mode.lower(), axes=axes)


@export(L.Pad)
def write_pad(w: LayerWriter) -> Results:
    pairs, value = w.field("pad_list"), w.field("pad_value")
    if isinstance(pairs, Value):
        pads: Any = w.reshape(w.transpose(pairs, [1, 0]), [-1])
    elif not pairs:
        return w.x
    else:
        pads = np.array(pairs, np.int64).T.ravel()
    return w.pad(w.x, pads, value, mode=w.layer.padding_mode.lower())


@export(L.Pad, padding_mode="Symmetric")
def write_symmetric_pad(w: LayerWriter) -> Results:
    x = w.x
    for axis, (before, after) in enumerate(w.layer.pad_list):
        head = [w.stepped(x, axis, before - 1, -FAR, -1)] if before else []
        tail = [w.stepped(x, axis, -1, -after - 1, -1)] if after else []
        x = w.op("Concat", *head, x, *tail, axis=axis) if head or tail else x
    return x


@export(L.Concat)
def write_concat(w: LayerWriter) -> Results:
    if (origins := w.layer.view_origins) is None:
        return w.op("Concat", *w.inputs, axis=w.layer.concat_axis)
    parts = [w[x.slot] for x in w.site.inputs]
    return joined_views(w.site, origins, parts, lambda axis, x: w.op("Concat", *x, axis=axis))


@export(L.Stack)
def write_stack(w: LayerWriter) -> Results:
    axis = w.layer.axis if w.opset >= 11 else w.layer.axis % (w.rank + 1)
    return w.op("Concat", *(w.op("Unsqueeze", x, axes=[axis]) for x in w.inputs), axis=axis)


@export(L.Splitter)
def write_split(w: LayerWriter) -> Results:
    layer, count = w.layer, w.layer.output_count()
    if layer.view_origins is not None:
        views = zip(layer.view_origins, layer.view_sizes, strict=True)
        axes = range(w.rank)
        return [
            w.op("Slice", w.x, starts=at, ends=np.add(at, size), axes=axes) for at, size in views
        ]
    sizes = None if layer.drop_axis else w.field("split_sizes")
    if -1 in (layer.split_sizes or ()):
        sizes = _with_rest(w, layer.split_sizes)
    elif not (sizes or layer.drop_axis) and layer.last_may_be_smaller and w.opset < 18:
        sizes = _with_rest(w, [-(-w.size(layer.axis) // count)] * (count - 1) + [-1])
    number = count if w.opset >= 18 and not sizes else None
    parts = w.ops("Split", count, w.x, axis=layer.axis, split=sizes, num_outputs=number)
    return [w.op("Squeeze", x, axes=[layer.axis]) for x in parts] if layer.drop_axis else parts


def _with_rest(w: LayerWriter, sizes: Sequence[int]) -> Any:
    """With what the others leave in place of the -1."""
    at, taken = sizes.index(-1), sum(sizes) + 1
    if (whole := w.site.input().shape[w.layer.axis]) is not None:
        return [*sizes[:at], whole - taken, *sizes[at + 1 :]]
    rest = w.op("Sub", w.op("Gather", w.op("Shape", w.x), [w.layer.axis]), taken)
    return w.joined(sizes[:at], rest, sizes[at + 1 :])


@export(L.Chunk)
def write_chunk(w: LayerWriter) -> Results:
    layer, sizes = w.layer, w.field("split_sizes") or w.field("size")
    parts = w.op("SplitToSequence", w.x, sizes, axis=layer.axis)
    part = w.op("SequenceAt", parts, w.field("position"))._replace(dtype=w.x.dtype)
    return w.op("Squeeze", part, axes=[layer.axis]) if layer.drop_axis else part


@export(L.Transpose, L.Permute)
def write_transpose(w: LayerWriter) -> Results:
    if w.layer.dim_mappings is None:
        return w.op("Transpose", w.x)
    return w.op("Transpose", w.x, perm=w.layer.source_axes(w.site) or None)


@export(L.ReverseSequence)
def write_reverse_sequence(w: LayerWriter) -> Results:
    axes = [w.layer.batch_axis, w.layer.time_axis]
    if {*axes} == {0, 1}:
        return w.op("ReverseSequence", *w.inputs, **w.fields("batch_axis", "time_axis"))
    order = [*dict.fromkeys([*(axis % w.rank for axis in axes), *range(w.rank)])]
    y = w.op("ReverseSequence", w.transpose(w.x, order), w["lengths"], batch_axis=0, time_axis=1)
    return w.transpose(y, np.argsort(order).tolist())


@export(L.Slice)
def write_slice(w: LayerWriter) -> Results:
    begin, size = w.field("begin"), w.field("size")
    if not any(isinstance(each, Value) and each.array is None for each in (begin, size)):
        begin, size = w.layer.begin, w.layer.size
        ends = [FAR if length < 0 else at + length for at, length in zip(begin, size, strict=True)]
        return w.op("Slice", w.x, starts=begin, ends=ends) if begin else w.x
    begin, size = w.joined(begin), w.joined(size)
    return w.op(
        "Slice", w.x, begin, w.op("Where", w.op("Less", size, 0), FAR, w.op("Add", begin, size))
    )


@export(L.StridedSlice)
def write_strided_slice(w: LayerWriter) -> Results:
    layer = w.layer
    is_plain = not (layer.shrink_axis_mask or layer.ellipsis_mask or layer.new_axis_mask)
    is_stepped = w.opset < 10 and any(step != 1 for step in layer.stride or ())
    if is_plain and not (is_stepped or layer.end_is_offset):
        steps = w.field("stride")
        starts, ends = _bounds(w, "begin", 0, FAR), _bounds(w, "end", FAR, -FAR)
        if starts == ():
            return w.x
        return w.op(
            "Slice",
            w.x,
            starts=starts,
            ends=ends,
            axes=w.field("axes"),
            steps=steps if w.opset >= 10 else None,
        )
    x, dropped, added = w.x, list[int](), list[int]()
    for place, (entry, axis) in enumerate(layer.pairing(w.site, w.site.input())):
        if axis is None:
            added.append(place - len(dropped))
        elif entry is not None:
            start, end, step = _range(layer, entry)
            x = w.cut(x, axis, start, end) if step == 1 else w.stepped(x, axis, start, end, step)
            dropped += [axis] * (layer.shrink_axis_mask >> entry & 1)
    x = w.op("Squeeze", x, axes=dropped) if dropped else x
    return w.op("Unsqueeze", x, axes=added) if added else x


def _bounds(w: LayerWriter, field: str, forward: int, backward: int) -> Any:
    """The edge takes the place of each entry that the field's mask names."""
    given, mask = w.field(field), getattr(w.layer, f"{field}_mask")
    if not mask:
        return given
    count = w.site.feeds[field].known_shape[0] if isinstance(given, Value) else len(given)
    if "stride" in w.site.feeds and w.site.feeds["stride"].value is None:
        raise NotKnown
    edges = [forward if step > 0 else backward for step in w.layer.stride or [1] * count]
    is_masked = np.array([mask >> n & 1 for n in range(count)], bool)
    if isinstance(given, Value):
        return w.op("Where", is_masked, edges, w.cast(given, DataType.Signed64))
    return np.where(is_masked, edges, given).tolist()


def _range(layer: Any, entry: int) -> tuple[int, int, int]:
    begin, end = layer.begin[entry], layer.end[entry]
    step = layer.stride[entry] if layer.stride else 1
    start = (0 if step > 0 else FAR) if layer.begin_mask >> entry & 1 else begin
    if layer.shrink_axis_mask >> entry & 1:
        return start, start + 1 or FAR, 1
    if layer.end_mask >> entry & 1:
        return start, FAR if step > 0 else -FAR, step
    return start, begin + end if layer.end_is_offset else end, step


@export(L.Gather, batch_dims=0)
@export(L.GatherElements)
def write_gather(w: LayerWriter) -> Results:
    return w.op(w.layer.kind, *w.inputs, axis=w.layer.axis)


@export(L.Gather)
def write_batched_gather(w: LayerWriter) -> Results:
    depth, axis = w.site.input("indices").rank, w.layer.axis % w.rank
    batches = w.layer.batch_dims + depth * (w.layer.batch_dims < 0)
    skipped = range(batches, axis)
    params = w.transpose(w.x, [*range(batches), axis, *skipped, *range(axis + 1, w.rank)])
    picked = w.op(
        "GatherND", params, w.op("Unsqueeze", w["indices"], axes=[depth]), batch_dims=batches
    )
    moved, rank = range(depth, depth + len(skipped)), len(w.site.output.shape or ())
    return w.transpose(
        picked, [*range(batches), *moved, *range(batches, depth), *range(moved.stop, rank)]
    )


@export(L.ScatterNd, L.ScatterElements)
def write_scatter(w: LayerWriter) -> Results:
    layer, x, updates, function = w.layer, w.x, w["updates"], str(w.layer.function)
    if function == "Sub":
        function, updates = "Add", w.op("Neg", updates)
    w.require({"Max": 18, "Min": 18, "Mean": 29}.get(function, 0))
    reduction = None if function == "Update" else function.lower()
    if isinstance(layer, L.ScatterElements):
        kind = "Scatter" if w.opset < 11 and not reduction else "ScatterElements"
        return w.op(kind, x, w["indices"], updates, axis=layer.axis, reduction=reduction)
    x = x if layer.input_enabled else w.op("Expand", w.constant(0, updates.dtype), x)
    return w.op("ScatterND", x, w["indices"], updates, reduction=reduction)


@export(L.TensorScatter)
def write_tensor_scatter(w: LayerWriter) -> Results:
    mode = "circular" if w.layer.circular else "linear"
    return w.op("TensorScatter", *w.inputs, axis=w.layer.axis, mode=mode)


@export(L.Trilu)
def write_trilu(w: LayerWriter) -> Results:
    return w.op("Trilu", w.x, **w.fields("upper", k="diagonal"))


@export(L.Tile)
def write_tile(w: LayerWriter) -> Results:
    return w.op("Tile", w.x, w.field("multiples"))


@export(L.BroadcastTo)
def write_expand(w: LayerWriter) -> Results:
    return w.op("Expand", w.x, w.field("broadcast_to_shape"))


@export(L.SpaceToDepth, L.DepthToSpace)
def write_depth_blocks(w: LayerWriter) -> Results:
    layer, x, block = w.layer, w.channels_first(w.x), w.layer.block_size
    if layer.order == "DCR":
        return w.in_layout(w.op(layer.kind, x, blocksize=block))
    if isinstance(layer, L.DepthToSpace):
        return w.in_layout(w.op(layer.kind, x, blocksize=block, mode="CRD"))
    channels = w.size(layer.data_layout.channel_axis(4))
    order = np.arange(block * block * channels).reshape(-1, channels).T.ravel()
    return w.in_layout(w.op("Gather", w.op(layer.kind, x, blocksize=block), order, axis=1))
