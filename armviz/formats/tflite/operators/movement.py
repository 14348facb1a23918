"""Operators that move elements without changing them."""

import numpy as np

from armviz import layers as L
from armviz.formats.importer.scalars import number_or_feed
from armviz.formats.tflite.fusion import fused
from armviz.formats.tflite.operators import TfliteOperator, Use, operator
from armviz.layers._rules.fused_activation import activate

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@operator("PAD", "PADV2")
def pad(op: TfliteOperator) -> Use:
    return op.layer(L.Pad, op[0], pad_list=op[1], pad_value=number_or_feed(op.optional(2)))


@operator("MIRROR_PAD")
def mirror_pad(op: TfliteOperator) -> Use:
    return op.layer(L.Pad, op[0], pad_list=op[1], padding_mode=op.option("mode"))


@operator("CONCATENATION")
def concatenation(op: TfliteOperator) -> Use:
    """Arm NN's parser takes a fused activation here, though LiteRT does not."""
    joined = op.layer(L.Concat, *op.inputs, concat_axis=op.option("axis"))
    if (activation := fused(op)) is None:
        return joined
    bottom, top = activate(np.array([-np.inf, np.inf]), activation)
    x = op.step("joined", joined.declaring(op.declared()))
    return op.layer(L.Activation, x, function="BoundedReLu", a=top, b=bottom)


@operator("PACK")
def pack(op: TfliteOperator) -> Use:
    return op.layer(L.Stack, *op.inputs, axis=op.option("axis"))


@operator("UNPACK")
def unpack(op: TfliteOperator) -> Use:
    axis = op.option("axis")
    return op.layer(L.Splitter, op[0], axis=axis, num_views=op.output_count, drop_axis=True)


@operator("SPLIT")
def split(op: TfliteOperator) -> Use:
    return op.layer(L.Splitter, op[1], axis=op[0], num_views=op.output_count)


@operator("SPLIT_V")
def split_v(op: TfliteOperator) -> Use:
    return op.layer(L.Splitter, op[0], split_sizes=op[1], axis=op[2], num_views=op.output_count)


@operator("TRANSPOSE")
def transpose(op: TfliteOperator) -> Use:
    return op.layer(L.Transpose, op[0], dim_mappings=op[1])


@operator("REVERSE_V2")
def reverse(op: TfliteOperator) -> Use:
    return op.layer(L.ReverseV2, op[0], op[1])


@operator("REVERSE_SEQUENCE")
def reverse_sequence(op: TfliteOperator) -> Use:
    time, batch = op.option("seq_dim"), op.option("batch_dim")
    return op.layer(L.ReverseSequence, op[0], op[1], time_axis=time, batch_axis=batch)


@operator("SLICE")
def slice_(op: TfliteOperator) -> Use:
    return op.layer(L.Slice, op[0], begin=op[1], size=op[2])


@operator("STRIDED_SLICE")
def strided_slice(op: TfliteOperator) -> Use:
    bounds = {"begin": op[1], "end": op[2], "stride": op[3], "end_is_offset": op.option("offset")}
    masks = {mask: op.option(mask) % 2**32 for mask in _MASKS}  # The file's are signed.
    return op.layer(L.StridedSlice, op[0], **bounds, **masks)


@operator("GATHER")
def gather(op: TfliteOperator) -> Use:
    axis, batch_dims = op.option("axis"), op.option("batch_dims")
    return op.layer(L.Gather, op[0], op[1], axis=axis, batch_dims=batch_dims)


@operator("GATHER_ND")
def gather_nd(op: TfliteOperator) -> Use:
    return op.layer(L.GatherNd, op[0], op[1])


@operator("EMBEDDING_LOOKUP")
def embedding_lookup(op: TfliteOperator) -> Use:
    return op.layer(L.EmbeddingLookup, op[0], op[1])


@operator("SCATTER_ND")
def scatter_nd(op: TfliteOperator) -> Use:
    return op.layer(L.ScatterNd, op[2], op[0], op[1], function="Add", input_enabled=False)


@operator("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(op: TfliteOperator) -> Use:
    return op.layer(L.DynamicUpdateSlice, op[0], op[1], op[2])


@operator("TILE")
def tile(op: TfliteOperator) -> Use:
    return op.layer(L.Tile, op[0], multiples=op[1])


@operator("BROADCAST_TO")
def broadcast_to(op: TfliteOperator) -> Use:
    return op.layer(L.BroadcastTo, op[0], broadcast_to_shape=op[1])


@operator("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def depth_blocks(op: TfliteOperator) -> Use:
    kind = L.SpaceToDepth if op.type == "SPACE_TO_DEPTH" else L.DepthToSpace
    return op.layer(kind, op[0], block_size=op.option("block_size"), data_layout="NHWC")


@operator("SPACE_TO_BATCH_ND")
def space_to_batch(op: TfliteOperator) -> Use:
    return op.layer(L.SpaceToBatchNd, op[0], block_shape=op[1], pad_list=op[2], data_layout="NHWC")


@operator("BATCH_TO_SPACE_ND")
def batch_to_space(op: TfliteOperator) -> Use:
    return op.layer(L.BatchToSpaceNd, op[0], block_shape=op[1], crops=op[2], data_layout="NHWC")
