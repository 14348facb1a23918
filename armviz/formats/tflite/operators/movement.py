"""Operators that move elements without changing them."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from armviz import layers as L
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.exporter.views import joined_views
from armviz.formats.importer.scalars import number_or_feed
from armviz.formats.tflite.export import LayerWriter, both_ways, export
from armviz.formats.tflite.fusion import fused
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.litert.kernel import Scales
from armviz.formats.tflite.operators import TfliteOperator, Use, kernel, operator
from armviz.layers._rules.fused_activation import activate

if TYPE_CHECKING:
    from armviz.formats.tflite.writer.drafts import Value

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
    {"any": "", "q8": "output:f32|q8", "qu8": "output:f32|qu8"},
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


both_ways("DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP", "SLICE", "TILE")
both_ways("GATHER", axis="axis", batch_dims="batch_dims")
both_ways("GATHER_ND", lacks="batch_dims")
both_ways("REVERSE_SEQUENCE", seq_dim="time_axis", batch_dim="batch_axis")
both_ways("BROADCAST_TO")


@operator("PAD", "PADV2")
def pad(op: TfliteOperator) -> Use:
    return op.layer(L.Pad, op[0], pad_list=op[1], pad_value=number_or_feed(op.optional(2)))


@operator("MIRROR_PAD")
def mirror_pad(op: TfliteOperator) -> Use:
    return op.layer(L.Pad, op[0], pad_list=op[1], padding_mode=op.option("mode"))


@export(L.Pad)
def write_pad(op: LayerWriter) -> None:
    layer, info = op.layer, op.output.info
    if layer.padding_mode != "Constant":
        op.plain(mode=layer.padding_mode.upper())
    elif "pad_value" in op.inputs:
        op.plain("PADV2")
    elif layer.pad_value == (info.offset if info.is_quantized else 0) or layer.pad_value is None:
        op.plain("PAD", {"pad_value": None})
    else:
        op.plain("PADV2", {"pad_value": op.constant(layer.stored_value(info), info, "pad_value")})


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


@export(L.Concat)
def write_concatenation(op: LayerWriter) -> None:
    if (origins := op.layer.view_origins) is None:
        op.plain(axis=op.layer.concat_axis)
        return

    def join(axis: int, parts: list["Value"]) -> "Value":
        return op.add(L.Concat(concat_axis=axis), *parts, like=op.output.info)

    op.give_last(joined_views(op.site, origins, [op[x.slot] for x in op.site.inputs], join))


@operator("PACK")
def pack(op: TfliteOperator) -> Use:
    return op.layer(L.Stack, *op.inputs, axis=op.option("axis"))


@export(L.Stack)
def write_pack(op: LayerWriter) -> None:
    op.plain(values_count=len(op.site.inputs), axis=op.layer.axis)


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


@export(L.Splitter)
def write_splitter(op: LayerWriter) -> None:
    layer, count = op.layer, len(op.outputs)
    if layer.view_origins is not None:
        for *box, result in zip(layer.view_origins, layer.view_sizes, op.outputs, strict=True):
            op.become(L.Slice(begin=box[0], size=box[1]), op.x, results=[result])
    elif layer.drop_axis:
        op.plain("UNPACK", num=count, axis=layer.axis)
    elif layer.split_sizes is not None or "split_sizes" in op.inputs:
        op.plain("SPLIT_V", num_splits=count)
    elif layer.last_may_be_smaller:
        op.again(split_sizes=[op.site.known_output_shape(n)[layer.axis] for n in range(count)])
    else:
        op.plain("SPLIT", num_splits=count)


@operator("TRANSPOSE")
def transpose(op: TfliteOperator) -> Use:
    order = op[1].value
    if order is not None and order.ndim == 1 and -len(order) <= order.min(initial=0) < 0:
        return op.layer(L.Transpose, op[0], dim_mappings=order + len(order) * (order < 0))
    return op.layer(L.Transpose, op[0], dim_mappings=op[1])


@export(L.Transpose, L.Permute)
def write_transpose(op: LayerWriter) -> None:
    is_fed = isinstance(op.layer, L.Transpose) and "dim_mappings" in op.inputs
    op.plain("TRANSPOSE", {} if is_fed else {"dim_mappings": op.layer.source_axes(op.site)})


@operator("REVERSE_V2")
def reverse(op: TfliteOperator) -> Use:
    return op.by_row({})


@export(L.ReverseV2)
def write_reverse(op: LayerWriter) -> None:
    """LiteRT reverses only neighbouring axes at once."""
    given = op["axes"].data
    *others, last = sorted(given.array.ravel() % op.rank) if given and given.array.size else [0]
    if others and last - others[0] != len(others):
        op.again(input=op.before(axes=op.indices(others)), axes=op.indices([last]))
    else:
        op.plain()


@operator("STRIDED_SLICE")
def strided_slice(op: TfliteOperator) -> Use:
    bounds = {"begin": op[1], "end": op[2], "stride": op[3], "end_is_offset": op.option("offset")}
    masks = {mask: op.option(mask) % 2**32 for mask in _MASKS}  # The file's are signed.
    return op.layer(L.StridedSlice, op[0], **bounds, **masks)


@export(L.StridedSlice)
def write_strided_slice(op: LayerWriter) -> None:
    layer = op.layer
    if layer.axes is not None:
        _slice_every_axis(op)
        return
    masks = {mask: np.uint32(getattr(layer, mask) % 2**32).view(np.int32) for mask in _MASKS}
    has_stride = layer.stride is not None or "stride" in op.inputs
    given = {} if has_stride else {"stride": [1] * len(layer.begin)}
    op.plain(None, given, offset=layer.end_is_offset, **masks)


def _slice_every_axis(op: LayerWriter) -> None:
    layer, entries = op.layer, [entry for entry, _ in op.layer.pairing(op.site, op.site.input())]

    def spread(given: Sequence[int], filler: int) -> list[int]:
        return [filler if entry is None else given[entry] for entry in entries]

    def mask(bits: int, filler: int) -> int:
        flags = spread([bits >> entry & 1 for entry in range(len(layer.begin))], filler)
        return sum(flag << axis for axis, flag in enumerate(flags))

    whole = L.StridedSlice(
        begin=spread(layer.begin, 0),
        end=spread(layer.end, 0),
        stride=spread(layer.stride or [1] * len(layer.begin), 1),
        begin_mask=mask(layer.begin_mask, 1),
        end_mask=mask(layer.end_mask, 1),
        shrink_axis_mask=mask(layer.shrink_axis_mask, 0),
        end_is_offset=layer.end_is_offset,
    )
    op.become(whole, op.x)


@operator("SCATTER_ND")
def scatter_nd(op: TfliteOperator) -> Use:
    return op.layer(L.ScatterNd, op[2], op[0], op[1], function="Add", input_enabled=False)


@export(L.ScatterNd)
def write_scatter_nd(op: LayerWriter) -> None:
    """TFLite's starts from zeros, and adds."""
    layer = op.layer
    if layer.function not in ("Add", "Sub"):
        raise Inexpressible(f"TFLite has no ScatterNd with function = {layer.function}")
    if layer.input_enabled:
        sums = op.before(input=op.add(L.Shape(), op.x), input_enabled=False, function="Add")
        op.become(L.ElementwiseBinary(operation=layer.function.name), op.x, sums)
    elif layer.function == "Sub":
        op.become(L.ElementwiseUnary(operation="Neg"), op.before(function="Add"))
    else:
        op.plain()


@operator("SPACE_TO_DEPTH", "DEPTH_TO_SPACE")
def depth_blocks(op: TfliteOperator) -> Use:
    kind = L.SpaceToDepth if op.type == "SPACE_TO_DEPTH" else L.DepthToSpace
    return op.layer(kind, op[0], block_size=op.option("block_size"), data_layout="NHWC")


@export(L.SpaceToDepth, L.DepthToSpace)
def write_depth_blocks(op: LayerWriter) -> None:
    op.lacks("order")
    if not op.moves_channels_last():
        op.plain(block_size=op.layer.block_size)


@operator("SPACE_TO_BATCH_ND")
def space_to_batch(op: TfliteOperator) -> Use:
    return op.layer(L.SpaceToBatchNd, op[0], block_shape=op[1], pad_list=op[2], data_layout="NHWC")


@operator("BATCH_TO_SPACE_ND")
def batch_to_space(op: TfliteOperator) -> Use:
    return op.layer(L.BatchToSpaceNd, op[0], block_shape=op[1], crops=op[2], data_layout="NHWC")


@export(L.SpaceToBatchNd, L.BatchToSpaceNd)
def write_batch_blocks(op: LayerWriter) -> None:
    borders = "crops" if isinstance(op.layer, L.BatchToSpaceNd) else "pad_list"
    has_borders = getattr(op.layer, borders) is not None or borders in op.inputs
    if not op.moves_channels_last():
        op.plain(None, {} if has_borders else {borders: [(0, 0)] * len(op.layer.block_shape)})


@export(L.BroadcastTo, two_way=True)
def write_two_way_broadcast(op: LayerWriter) -> None:
    given = op.inputs.get("broadcast_to_shape") and op["broadcast_to_shape"]
    target = given or op.indices(op.layer.broadcast_to_shape)
    own = op.add(L.Shape(), op.x, like=target.info)
    op.again(two_way=False, broadcast_to_shape=op.add(L.BroadcastShape(), own, target))
