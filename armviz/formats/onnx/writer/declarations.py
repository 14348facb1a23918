"""What a graph declares of its tensors: the file's own words, as far as they still hold."""

from copy import deepcopy

from armviz.core.inference.operand import Fact
from armviz.core.tensors.shapes import as_literal, compatible
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.importer.entries import Unsupported
from armviz.formats.onnx.protos import ValueInfoProto
from armviz.formats.onnx.tensors import TYPE_NUMBERS, described


def declaration(
    name: str, fact: Fact, stated: ValueInfoProto | None = None, was: Fact | None = None
) -> ValueInfoProto:
    """`stated` is what the file declares, and `was` what was then known of the tensor."""
    entry = ValueInfoProto() if stated is None else deepcopy(stated)
    entry.name, info = name, fact.info
    if not fact.typed or info.dtype not in TYPE_NUMBERS:
        return entry
    if stated is not None and was and was.info == info and _agrees(stated, info):
        return entry
    tensor = entry.type.tensor_type
    tensor.elem_type = TYPE_NUMBERS[info.dtype]
    if info.sizes is None:  # The checker wants an output's rank, so the file's stays.
        for dim in tensor.shape.dim:
            dim.ClearField("value")
        return entry
    before = was.info.sizes if was else None
    if len(tensor.shape.dim) != len(info.sizes):
        del tensor.shape.dim[:]
        tensor.shape.dim.extend(type(tensor.shape).Dimension() for _ in info.sizes)
        before = None
    tensor.shape.SetInParent()
    for axis, (dim, size) in enumerate(
        zip(tensor.shape.dim, as_literal(info.sizes) or (), strict=True)
    ):
        is_same = before and len(before) == len(info.sizes) and before[axis] == info.sizes[axis]
        if isinstance(size, int):
            dim.dim_value = size
        elif size is None:
            dim.ClearField("value")
        elif not is_same or dim.dim_value > 0:
            dim.dim_param = size
    return entry


def lacks_shape(entry: ValueInfoProto) -> bool:
    is_tensor = entry.type.WhichOneof("value") in (None, "tensor_type")
    return is_tensor and not entry.type.tensor_type.HasField("shape")


def _agrees(stated: ValueInfoProto, info: TensorInfo) -> bool:
    try:
        declared = described(stated.type)
    except Unsupported:
        return True
    if declared is None:
        return True
    sizes = declared.shape and tuple(size or None for size in declared.shape)
    return declared.dtype is info.dtype and compatible(sizes, info.shape)
