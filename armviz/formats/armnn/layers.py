"""From a serialized layer to ours, and back. Most need nothing but their descriptor's fields."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from armviz import layers as L
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Node
from armviz.core.registry import lookup
from armviz.formats.armnn.schema import LAYER_TYPES, SCHEMA
from armviz.formats.armnn.tensors import read_info, read_tensor, with_channels_last
from armviz.formats.exporter.entries import ExportEntries
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.importer.entries import FileTensor, Unsupported, Use
from armviz.formats.importer.flatbuffer import Table

if TYPE_CHECKING:
    from armviz.formats.armnn.reader import SerializedLayer

_RETIRED: dict[str, tuple[str, dict[str, str]]] = {
    "Abs": ("ElementwiseUnary", {"operation": "Abs"}),
    "Rsqrt": ("ElementwiseUnary", {"operation": "Rsqrt"}),
    "Equal": ("Comparison", {"operation": "Equal"}),
    "Greater": ("Comparison", {"operation": "Greater"}),
    "Merger": ("Concat", {}),
    "ResizeBilinear": ("Resize", {"method": "Bilinear"}),
}


def convert(op: "SerializedLayer") -> Use:
    if op.table.table_name == "Unknown":
        raise Unsupported("this layer type is newer than the reader")
    kind, preset = _RETIRED.get(op.type, (op.type, {}))
    parts = op.table.as_dict()
    del parts["base"]
    fields = _fields(parts.pop("descriptor", None)) | preset
    inputs = [_as_seen(op, index, slot) for index, slot in enumerate(op.slots)]
    fields = _adapted(kind, fields, op, inputs)
    if gates := parts.pop("gates", None):
        parts = gates.as_dict()
    if not fields.get("bias_enabled"):
        parts.pop("bias", None)
    if kind == "Lstm" and not fields["peephole_enabled"]:  # The deserializer demands it even so.
        parts.pop("cell_to_input_weights", None)
    held = {slot: _held(op, slot, table) for slot, table in parts.items() if table}
    return op.layer(lookup(kind), *inputs, **fields, **held)


def _fields(descriptor: Table | None) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in descriptor.as_dict().items() if descriptor else ():
        if isinstance(value, Table):
            fields |= _fields(value)
        elif isinstance(value, list):
            fields[name] = [row.data.tolist() for row in value]
        elif isinstance(value, np.ndarray):
            is_pairs = name in ("pad_list", "crops")
            fields[name] = (value.reshape(-1, 2) if is_pairs else value).tolist()
        elif isinstance(value, float):
            fields[name] = float(str(np.float32(value)))  # 0.1, not 0.10000000149
        else:
            fields[name] = value
    return fields


def _adapted(
    kind: str, fields: dict[str, Any], op: "SerializedLayer", inputs: list[FileTensor | None]
) -> dict[str, Any]:
    """Fields that only repeat the inputs' shapes are left out, so that the layer follows edits."""
    shapes = [operand and operand.shape for operand in inputs]
    match kind:
        case "Concat" if _joins_in_order(fields, shapes):
            return {"concat_axis": fields["concat_axis"]}
        case "Stack" if shapes == [tuple(fields["input_shape"])] * len(shapes):
            return fields | {"input_shape": None}
        case "Splitter":
            return fields | {"concat_axis": None}
        case "ArgMinMax" if declared := op.declared():
            return fields | {"output_type": declared.dtype}
        case "UnidirectionalSequenceLstm":  # Older versions give no states.
            return fields | {"output_only": op.output_count == 1}
    return fields


def _joins_in_order(fields: dict[str, Any], shapes: list[Any]) -> bool:
    axis, rank = fields["concat_axis"], fields["num_dimensions"]
    if axis >= rank or not all(s and len(s) == rank and s[axis] is not None for s in shapes):
        return False
    origins = _in_a_row([shape[axis] for shape in shapes], axis, rank)
    others = {(*shape[:axis], *shape[axis + 1 :]) for shape in shapes}
    is_in_order = fields["view_origins"] == origins and fields["num_views"] == len(shapes)
    return len(others) == 1 and is_in_order


def _in_a_row(sizes: Sequence[int], axis: int, rank: int) -> list[list[int]]:
    """The origins of parts that follow each other along an axis."""
    return [[at * (a == axis) for a in range(rank)] for at in accumulate(sizes[:-1], initial=0)]


def _held(op: "SerializedLayer", slot: str, table: Table) -> FileTensor:
    tensor = read_tensor(table)
    if (op.type, slot) == ("DepthwiseConvolution2d", "weights") and op.builder.has_old_weights:
        tensor = with_channels_last(tensor)
    return op.constant(slot, tensor.array, tensor.info)


def _as_seen(op: "SerializedLayer", index: int, slot: Table) -> FileTensor | None:
    """An input slot may override its source's shape, which becomes a Reshape."""
    operand = op.optional(index)
    if operand is None or not slot.is_overridden:
        return operand
    seen = read_info(slot.overriding_info)
    if not seen.same_encoding(operand.info):
        raise Unsupported(f"input {index} is read as {seen}, but is {operand.info}")
    if seen.shape == operand.shape:
        return operand
    return op.step(f"input{index}", op.layer(L.Reshape, operand, target_shape=seen.shape))


# Writing

_Rows: TypeAlias = Sequence[Sequence[int]]

_OLDER_FORMS = ("Addition", "Division", "Maximum", "Minimum", "Multiplication", "Subtraction")
_TAKE_WEIGHTS_AS_INPUTS = ("Convolution2d", "DepthwiseConvolution2d", "FullyConnected")
_UNWRITTEN = {
    "operator",
    "output_only",
    "to",
    "saturate",
    "round_mode",
    "scale_height",
    "scale_width",
}
"""Extra fields that are a mere label, or that the outputs' infos tell all about."""

_describes = ExportEntries[Callable[[Site, Any], dict[str, Any]]]("Arm NN")
"""Each entry gives the fields that a layer may leave out, or that the file spells another way."""


def serialized_kind(node: Node) -> str:
    """An ElementwiseBinary that was read from an older form, such as Addition, keeps that form."""
    layer, kind = node.layer, node.origin.operator if node.origin else ""
    if kind in _OLDER_FORMS and layer == lookup(kind)():
        return kind
    if not (layer.is_built_in() and layer.kind in LAYER_TYPES):
        raise Inexpressible(f"Arm NN has no {layer.title} layer")
    if isinstance(layer, L.StandIn) and layer.reason:
        raise Inexpressible(f"armviz does not know {layer.title} well enough to write it")
    return layer.kind


def held_slots(layer: Layer) -> list[str]:
    """The slots whose tensors the file puts inside the layer."""
    if layer.kind not in LAYER_TYPES or layer.kind in _TAKE_WEIGHTS_AS_INPUTS:
        return []
    fields = SCHEMA.fields(layer.kind)
    fields = SCHEMA.fields(fields["gates"].kind) if "gates" in fields else fields
    return [name for name, spec in fields.items() if spec.kind == "Tensor"]


def descriptor_of(site: Site, kind: str) -> dict[str, Any] | None:
    layer, table = site.layer, SCHEMA.fields(kind).get("descriptor")
    specs = SCHEMA.fields(table.kind) if table else {}
    if not isinstance(layer, L.Splitter):  # Its entry turns every way to split into views.
        _check_extras(site, {*specs, *_UNWRITTEN, *layer.idle_fields()})
    if table is None:
        return None
    fields = {name: getattr(layer, name, None) for name in specs}
    return fields | (_describes.find(layer)(site, layer) if layer in _describes else {})


def _check_extras(site: Site, allowed: set[str]) -> None:
    layer = site.layer
    for name, value in layer.settings().items():
        if layer.fields()[name].param.extra and name not in allowed:
            raise Inexpressible(f"Arm NN's {layer.kind} has no {name}, which is {value}")
    if isinstance(layer, L.InstanceNormalization) and len(site.inputs) > 1:
        raise Inexpressible(
            "Arm NN's InstanceNormalization has one gamma and beta for all channels"
        )


@_describes(L.Activation)
def _activation(site: Site, layer: L.Activation) -> dict[str, Any]:
    return dict(zip("ab", layer.arguments, strict=False))


@_describes(L.FullyConnected)
@_describes(L.Convolution2d, L.Convolution3d, L.DepthwiseConvolution2d, L.TransposeConvolution2d)
def _bias(site: Site, layer: Layer) -> dict[str, Any]:
    return {"bias_enabled": site.optional("bias") is not None}


@_describes(L.BatchToSpaceNd, L.SpaceToBatchNd)
def _borders(site: Site, layer: L.BatchToSpaceNd | L.SpaceToBatchNd) -> dict[str, Any]:
    name = "crops" if isinstance(layer, L.BatchToSpaceNd) else "pad_list"
    return {name: getattr(layer, name) or [(0, 0)] * len(layer.block_shape)}


@_describes(L.Concat)
def _concat(site: Site, layer: L.Concat) -> dict[str, Any]:
    axis, rank = layer.concat_axis, site.input().rank
    sizes = [x.known_shape[axis] if 0 <= axis < x.rank else 0 for x in site.inputs]
    return _origins(layer.view_origins or _in_a_row(sizes, axis, rank), axis, rank)


@_describes(L.Splitter)
def _splitter(site: Site, layer: L.Splitter) -> dict[str, Any]:
    (origins, shapes), rank = views_of(site, layer), site.input().rank
    unused_axis = 1  # Arm NN's default
    return {"origins": _origins(origins, unused_axis, rank), "view_sizes": _rows(shapes)}


def views_of(site: Site, layer: L.Splitter) -> tuple[_Rows, _Rows]:
    """Each output's origin and shape."""
    rank = site.input().rank
    axis = layer.axis % rank
    shapes = layer.view_sizes or [*map(site.known_output_shape, range(layer.output_count()))]
    return layer.view_origins or _in_a_row([shape[axis] for shape in shapes], axis, rank), shapes


def _origins(origins: _Rows, axis: int, rank: int) -> dict[str, Any]:
    counts = {"num_views": len(origins), "num_dimensions": rank}
    return {"concat_axis": axis, "view_origins": _rows(origins), **counts}


def _rows(rows: _Rows) -> list[dict[str, Any]]:
    return [{"data": row} for row in rows]


@_describes(L.Pad)
def _pad(site: Site, layer: L.Pad) -> dict[str, Any]:
    real_zero = site.output.offset if site.output.is_quantized else 0
    return {"pad_value": real_zero if layer.pad_value is None else layer.pad_value}


@_describes(L.Resize)
def _resize(site: Site, layer: L.Resize) -> dict[str, Any]:
    height, width = (site.known_output_shape()[a] for a in layer.data_layout.spatial_axes(4))
    return {"target_height": height, "target_width": width}


@_describes(L.Slice)
def _slice(site: Site, layer: L.Slice) -> dict[str, Any]:
    return {"size": site.known_output_shape()} if -1 in layer.size else {}


@_describes(L.Stack)
def _stack(site: Site, layer: L.Stack) -> dict[str, Any]:
    shape = layer.input_shape or site.input().known_shape
    return {"num_inputs": len(site.inputs), "input_shape": shape}


@_describes(L.StandIn)
def _stand_in(site: Site, layer: L.StandIn) -> dict[str, Any]:
    return {"num_inputs": len(site.inputs)}


@_describes(L.StridedSlice)
def _strided_slice(site: Site, layer: L.StridedSlice) -> dict[str, Any]:
    return {"stride": layer.stride or [1] * len(layer.begin)}


@_describes(L.Transpose)
def _transpose(site: Site, layer: L.Transpose) -> dict[str, Any]:
    return {"dim_mappings": layer.dim_mappings or layer.source_axes(site)}
