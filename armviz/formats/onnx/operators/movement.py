"""Operators that move elements without changing them."""

from dataclasses import replace

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.layer.record import Flaw
from armviz.core.tensors.shapes import MAX_RANK, is_known
from armviz.formats.importer.scalars import number_or_feed
from armviz.formats.onnx.choices import choice
from armviz.formats.onnx.operators import FileTensor, Invalid, OnnxOperator, Use, operator

_FAR = 2**62
"""Exporters write an open end of a slice as the largest or smallest 64-bit integer, or near it."""
_REDUCTIONS = {"none": "Update"} | {
    name.lower(): name for name in ("Add", "Mul", "Max", "Min", "Mean")
}


@operator("Pad")
def pad(op: OnnxOperator) -> Use:
    """Arm NN's own Pad wherever that can say the same."""
    mode = choice(op, "mode", ("constant", "reflect", "edge", "wrap"), "constant")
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
    is_open = [(distance or 0) >= _FAR for distance in reach]
    ends = [0 if flag else end for end, flag in zip(layer.end, is_open, strict=True)]
    return layer.replace(end=ends, end_mask=sum(flag << n for n, flag in enumerate(is_open)))


@operator("Gather", "GatherElements")
def gather(op: OnnxOperator) -> Use:
    kind = L.Gather if op.type == "Gather" else L.GatherElements
    return op.layer(kind, op[0], op[1], axis=op.attribute("axis"))


@operator("GatherND")
def gather_nd(op: OnnxOperator) -> Use:
    return op.layer(L.GatherNd, op[0], op[1], batch_dims=op.attribute("batch_dims"))


def _reduction(op: OnnxOperator) -> str:
    return _REDUCTIONS[choice(op, "reduction", _REDUCTIONS, "none")]


@operator("ScatterND")
def scatter_nd(op: OnnxOperator) -> Use:
    return op.layer(L.ScatterNd, op[0], op[1], op[2], function=_reduction(op))


@operator("Scatter", "ScatterElements")
def scatter_elements(op: OnnxOperator) -> Use:
    axis = op.attribute("axis", 0)
    return op.layer(L.ScatterElements, op[0], op[1], op[2], axis=axis, function=_reduction(op))


@operator("TensorScatter")
def tensor_scatter(op: OnnxOperator) -> Use:
    circular = choice(op, "mode", ("linear", "circular"), "linear") == "circular"
    return op.layer(L.TensorScatter, *op.inputs, axis=op.attribute("axis"), circular=circular)


@operator("Compress")
def compress(op: OnnxOperator) -> Use:
    return op.layer(L.Compress, op[0], op[1], axis=op.attribute("axis"))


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
    block, order = op.attribute("blocksize"), choice(op, "mode", ("DCR", "CRD"), "DCR")
    return op.layer(kind, op[0], block_size=block, order=order, data_layout="NCHW")
