"""Operators that move elements without changing them."""

from functools import partial

import numpy as np

from armviz import layers as L
from armviz.formats.importer.scalars import number_or_feed
from armviz.formats.tflite.fusion import fused
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.litert.kernel import Scales
from armviz.formats.tflite.operators import TfliteOperator, Use, kernel, operator
from armviz.layers._rules.fused_activation import activate

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")

_NUMBERS = "f32 i8 u8 i16 i32 i64"
_USUAL = f"{_NUMBERS} f16 bf16 bool"
_exact = partial(kernel, scales=Scales.REFUSES, symmetric=True)

_pad = partial(kernel, checks=[checks.fed_value], max_rank=5, padding_mode="Constant")
_PADDING = "input pad_list:i8|i16|i32|i64/pairs pad_value?/single"
_pad("PAD", L.Pad, _USUAL, _PADDING)
_pad("PADV2", L.Pad, _USUAL, _PADDING)
_exact(
    "MIRROR_PAD",
    L.Pad,
    "any",
    "input pad_list:i32|i64/pairs",
    file_checks=[file_checks.has_options],
    padding_mode=("Reflect", "Symmetric"),
)

_UNFUSED = [file_checks.no_activation("Keep the activation as a layer of its own")]
kernel(
    "CONCATENATION",
    L.Concat,
    f"{_USUAL} u32",
    "input*",
    file_checks=_UNFUSED,
    scales={"q8": Scales.REFUSES, "qu8": Scales.RESCALES},
    symmetric=True,
)
kernel(
    "PACK",
    L.Stack,
    f"{_NUMBERS} u32",
    "input*",
    file_checks=[file_checks.counts("values_count", "inputs")],
    scales=Scales.REFUSES,
)
kernel(
    "UNPACK",
    L.Splitter,
    "f32 f16 bf16 bool i8 u8 i16 i32",
    outputs="output*",
    file_checks=[file_checks.counts("num", "outputs")],
    scales=Scales.REFUSES,
    drop_axis=True,
)
_split = partial(
    kernel, outputs="output*", file_checks=[file_checks.counts("num_splits", "outputs")]
)
_split("SPLIT_V", L.Splitter, _NUMBERS, "input split_sizes:i32|i64/1 axis:i32|i64/single")
_split("SPLIT", L.Splitter, _NUMBERS, "axis:i32|i64/single input")

kernel("TRANSPOSE", L.Transpose, "any", "input dim_mappings:i32/1", max_rank=8)
kernel("REVERSE_V2", L.ReverseV2, _USUAL, "input axes:i32/1", max_rank=8)
kernel(
    "REVERSE_SEQUENCE",
    L.ReverseSequence,
    "f32 u8 i16 i32 i64",
    "input lengths:i32|i64/1",
    checks=[checks.axes_from_start],
)
kernel(
    "SLICE",
    L.Slice,
    "any",
    "input begin:i32|i64/1 size:i32|i64/1",
    file_checks=[file_checks.one_index_type],
)
kernel("STRIDED_SLICE", L.StridedSlice, "any", "input begin:i32/1 end:i32/1 stride:i32/1")
kernel("TILE", L.Tile, "any", "input multiples:i32|i64/1")
kernel("BROADCAST_TO", L.BroadcastTo, "any", "input broadcast_to_shape:i32|i64/1")

kernel("GATHER", L.Gather, _USUAL, "params indices:i16|i32|i64")
kernel("GATHER_ND", L.GatherNd, _USUAL, "params indices:i16|i32|i64")
kernel(
    "EMBEDDING_LOOKUP",
    L.EmbeddingLookup,
    {"any": "", "q8 qu8": "output:f32|q8|qu8"},
    "indices:i32/1 table",
    checks=[checks.lookup_table],
)
kernel(
    "SCATTER_ND",
    L.ScatterNd,
    "f32 bool i8 u8 i32 i64",
    "indices:i32 updates input:i32/1",
    scales=Scales.IGNORES,
    input_enabled=False,
    function="Add",
)
kernel(
    "DYNAMIC_UPDATE_SLICE", L.DynamicUpdateSlice, "any", "input update indices:i32|i64", max_rank=8
)

kernel("SPACE_TO_DEPTH", L.SpaceToDepth, "f32 i8 u8 i32 i64")
kernel("DEPTH_TO_SPACE", L.DepthToSpace, "f32 i8 u8 i32 i64")
_exact("SPACE_TO_BATCH_ND", L.SpaceToBatchNd, "any", "input block_shape:i32/1 pad_list:i32/pairs")
_exact("BATCH_TO_SPACE_ND", L.BatchToSpaceNd, "any", "input block_shape:i32/1 crops:i32/pairs")


@operator("PAD", "PADV2")
def pad(op: TfliteOperator) -> Use:
    return op.layer(L.Pad, op[0], pad_list=op[1], pad_value=number_or_feed(op.optional(2)))


@operator("MIRROR_PAD")
def mirror_pad(op: TfliteOperator) -> Use:
    return op.layer(L.Pad, op[0], pad_list=op[1], padding_mode=op.option("mode"))


@operator("CONCATENATION")
def concatenation(op: TfliteOperator) -> Use:
    """Arm NN's parser takes a fused activation here, though LiteRT does not."""
    axis, facts = op.option("axis"), map(op.builder.fact, filter(None, op.input_keys))
    if axis == 0 and all(fact.info.shape == () and fact.value is not None for fact in facts):
        joined = op.layer(L.Stack, *op.inputs)  # LiteRT joins scalars, if it knows them in advance.
    else:
        joined = op.layer(L.Concat, *op.inputs, concat_axis=axis)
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
    order = op[1].value
    if order is not None and order.ndim == 1 and -len(order) <= order.min(initial=0) < 0:
        return op.layer(L.Transpose, op[0], dim_mappings=order + len(order) * (order < 0))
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
