"""A TFLite tensor's type, quantization, shape and data."""

import math

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.tensors.deferred import Held, from_stored
from armviz.core.tensors.dtypes import FLOATS, Array, DataType
from armviz.core.tensors.packing import unpack_bits
from armviz.core.tensors.shapes import Shape, format_shape
from armviz.core.tensors.tensor import TensorInfo, frozen
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.importer.entries import Unsupported, check_unpacked_size
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.limits import check_constant_shape, check_rank
from armviz.formats.tflite.sparsity import densify

TYPES = {
    "FLOAT32": DataType.Float32,
    "FLOAT16": DataType.Float16,
    "BFLOAT16": DataType.BFloat16,
    "FLOAT64": DataType.Float64,
    "COMPLEX64": DataType.Float32,
    "BOOL": DataType.Boolean,
    "INT2": DataType.Signed8,
    "INT4": DataType.Signed8,
    "INT8": DataType.Signed8,
    "INT16": DataType.Signed16,
    "INT32": DataType.Signed32,
    "INT64": DataType.Signed64,
    "UINT4": DataType.Unsigned8,
    "UINT8": DataType.Unsigned8,
    "UINT16": DataType.Unsigned16,
    "UINT32": DataType.Unsigned32,
    "UINT64": DataType.Unsigned64,
}
PACKED_BITS = {"INT2": 2, "INT4": 4, "UINT4": 4}
_QUANTIZED = {
    DataType.Unsigned8: DataType.QAsymmU8,
    DataType.Signed8: DataType.QAsymmS8,
    DataType.Signed16: DataType.QSymmS16,
}
_PLAIN = {name: TensorInfo(None, dtype) for name, dtype in TYPES.items()}


def encoding(tensor: Table) -> TensorInfo:
    """The type and quantization, with no shape."""
    if (plain := _PLAIN.get(tensor.type)) is None:
        raise Unsupported(f"tensors of type {tensor.type} are not implemented")
    parameters = tensor.quantization
    if parameters is None or plain.dtype in FLOATS or plain.dtype is DataType.Boolean:
        return plain
    if parameters.details_type:
        raise Unsupported("blockwise, multi-axis and custom quantization are not implemented")
    scales, offsets = parameters.scale, parameters.zero_point.tolist()
    if len(scales) == 0 or (len(scales) == 1 and scales[0] == 0):
        return plain
    dtype = _QUANTIZED.get(plain.dtype, plain.dtype)
    offset = offsets if len(set(offsets)) > 1 else offsets[0] if offsets else 0
    if len(scales) == 1 and not isinstance(offset, list):
        return TensorInfo(None, dtype, scales.item(), offset)
    if dtype is DataType.QAsymmS8 and offset == 0:
        dtype = DataType.QSymmS8
    # Old converters give a depthwise bias the axis of its weights.
    axis = 0 if len(tensor.shape) == 1 else parameters.quantized_dimension
    return TensorInfo(None, dtype, scales, offset, axis)


def type_name(info: TensorInfo) -> str:
    """The schema's name for a type."""
    if (name := info.dtype.numpy.name.upper()) not in TYPES:
        raise Inexpressible(f"TFLite has no {info.dtype} tensors")
    return name


def element_bits(tensor: Table) -> int | None:
    """None for a type that armviz lacks."""
    dtype = TYPES.get(tensor.type)
    return None if dtype is None else PACKED_BITS.get(tensor.type, 8 * dtype.numpy.itemsize)


def stored_shape(tensor: Table) -> tuple[int, ...]:
    shape = tensor.shape
    check_rank(len(shape))
    return (*shape.tolist(), 2) if is_complex(tensor) else tuple(shape.tolist())


def is_complex(tensor: Table) -> bool:
    """Such a tensor gets a last axis for its real and imaginary parts."""
    return bool(tensor.type == "COMPLEX64")


def resizable_axes(tensor: Table) -> list[int]:
    signature = tensor.shape_signature[: len(tensor.shape)].tolist()
    return [axis for axis, size in enumerate(signature) if size < 0]


def claimed_shape(tensor: Table) -> Shape:
    """What the file claims. Where the signature has -1, the stored size is only a placeholder."""
    shape = stored_shape(tensor)
    if len(shape) == is_complex(tensor):
        return shape if tensor.has_rank else None
    free = resizable_axes(tensor)
    return tuple([None if size < 0 or axis in free else size for axis, size in enumerate(shape)])


def values(tensor: Table, raw: Held, dtype: DataType) -> Held:
    """A constant's values. They view `raw`, unless they are packed, sparse or misaligned."""
    shape, storage, bits = _data_shape(tensor), dtype.numpy, PACKED_BITS.get(tensor.type)
    stored, count = len(raw) * 8 // (bits or 8 * storage.itemsize), math.prod(shape)

    def flat(raw: Array) -> Array:
        if bits:
            return unpack_bits(raw, bits, storage)
        return raw[: stored * storage.itemsize].view(storage)

    if (sparsity := tensor.sparsity) is not None:
        check_unpacked_size(shape, dtype.numpy.itemsize)
        return frozen(densify(flat(np.asarray(raw)), shape, sparsity, tensor.name))
    if stored < count:
        raise FormatError(
            f"The file is damaged: {tensor.name} is {format_shape(shape)}, which takes "
            f"{count:,} values, but its buffer holds {stored:,}."
        )
    return from_stored(raw, shape, storage, lambda raw: flat(raw)[:count].reshape(shape))


def initial_state(tensor: Table, info: TensorInfo) -> Array:
    """What a variable or empty tensor holds before the first run: real zeros."""
    check_unpacked_size(_data_shape(tensor), info.dtype.numpy.itemsize)
    zero = np.asarray(0 if isinstance(info.offset, tuple) else info.offset)
    return np.broadcast_to(zero.astype(info.dtype.numpy), _data_shape(tensor))


def _data_shape(tensor: Table) -> tuple[int, ...]:
    shape = stored_shape(tensor)
    check_constant_shape(tensor.name, shape)
    return shape
