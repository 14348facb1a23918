"""Tensor infos and constant tensors, as an .armnn file stores them."""

from typing import Any

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.tensors.dtypes import QUANTIZED, DataType
from armviz.core.tensors.shapes import MAX_RANK, Shape, format_shape, is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo, frozen
from armviz.formats.armnn.schema import SCHEMA
from armviz.formats.exporter.flatbuffer import Encoder
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.importer.entries import Unsupported
from armviz.formats.importer.flatbuffer import Table

_NOT_SPECIFIED, _SCALAR = 0, 2
_PAYLOADS = {1: "Bytes", 2: "Shorts", 4: "Ints", 8: "Longs"}


def read_info(table: Table | None) -> TensorInfo:
    if table is None:
        raise FormatError("The file is damaged: a tensor has no shape and type.")
    if table.type.isdecimal():
        raise Unsupported(f"data type {table.type} is not implemented")
    shape, dtype = _shape(table), DataType(table.type)
    if dtype not in QUANTIZED and dtype is not DataType.Signed32:
        return TensorInfo(shape, dtype)
    if len(scales := table.scales):
        return TensorInfo(shape, dtype, scales, 0, table.axis)
    if dtype is DataType.Signed32 and table.scale == 0:  # Older versions' default: no scale.
        return TensorInfo(shape, dtype)
    return TensorInfo(shape, dtype, table.scale, table.offset)


def _shape(table: Table) -> Shape:
    if table.kind == _NOT_SPECIFIED:
        return None
    if len(sizes := table.sizes) > MAX_RANK:
        raise FormatError(f"The file is damaged: a tensor has {len(sizes):,} axes.")
    if table.kind == _SCALAR or not len(sizes):
        return (1,)
    unknown = np.flatnonzero(table.specified[: len(sizes)] == 0).tolist()
    return tuple(None if axis in unknown else size for axis, size in enumerate(sizes.tolist()))


def read_tensor(table: Table) -> Tensor:
    """A constant, as a view of the file. Its payload's own type only gives the width."""
    info, payload = read_info(table.info), table.payload
    raw = payload.data if payload else np.empty(0, np.int8)
    if not is_known(info.shape) or raw.nbytes != info.nbytes or not raw.size:
        raise FormatError(
            f"The file is damaged: a {info.dtype} constant of shape {format_shape(info.shape)} "
            f"has {raw.nbytes:,} bytes."
        )
    is_boolean = info.dtype is DataType.Boolean
    array = raw.view(np.uint8) != 0 if is_boolean else raw.view(info.dtype.numpy)
    return Tensor(info, frozen(array.reshape(info.shape)))


def with_channels_last(weights: Tensor) -> Tensor:
    """Depthwise weights from the older [M, I, H, W] to [1, H, W, I·M]."""
    info, array = weights
    multiplier, channels, height, width = array.shape
    moved = array.transpose(2, 3, 1, 0).reshape(1, height, width, channels * multiplier)
    axis = 3 if info.is_per_axis else None
    return Tensor(TensorInfo(moved.shape, info.dtype, info.scale, info.offset, axis), frozen(moved))


def info_fields(info: TensorInfo, is_constant: bool, is_scalar: bool = False) -> dict[str, Any]:
    if info.dtype not in SCHEMA.enums["Type"]:
        raise Inexpressible(f"an .armnn file has no {info.dtype} tensors")
    if info.is_per_axis and np.any(info.offset):
        raise Inexpressible("with a scale for each channel, an .armnn file keeps no offset")
    fields: dict[str, Any] = {"type": info.dtype, "is_constant": is_constant}
    if info.shape is None:
        fields |= {"kind": _NOT_SPECIFIED, "sizes": ()}
    elif is_scalar:
        fields |= {"kind": _SCALAR, "sizes": (1,)}
    else:
        shape = info.shape or (1,)
        fields["sizes"] = [size or 0 for size in shape]
        fields["specified"] = [size is not None for size in shape]
    if info.quantization_dim is None:
        return fields | {"scale": info.scale, "offset": info.offset}
    scales, axis = np.ravel(info.scale), info.quantization_dim % (info.rank or 1)
    return fields | {"scale": scales[0], "scales": scales, "axis": axis}


def tensor_fields(encoder: Encoder, tensor: Tensor) -> dict[str, Any]:
    info, width = info_fields(tensor.info, is_constant=True), tensor.array.itemsize
    data = np.ascontiguousarray(tensor.array).view(f"i{width}")
    return {"info": info, "payload": encoder.table(_PAYLOADS[width], {"data": data})}
