"""From a serialized layer to ours. Most need nothing but their descriptor's fields."""

from typing import TYPE_CHECKING, Any

import numpy as np

from armviz import layers as L
from armviz.core.registry import lookup
from armviz.formats.armnn.descriptors import in_a_row
from armviz.formats.armnn.tensors import read_info, read_tensor, with_channels_last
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
    origins = in_a_row([shape[axis] for shape in shapes], axis, rank)
    others = {(*shape[:axis], *shape[axis + 1 :]) for shape in shapes}
    is_in_order = fields["view_origins"] == origins and fields["num_views"] == len(shapes)
    return len(others) == 1 and is_in_order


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
