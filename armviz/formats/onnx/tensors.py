"""ONNX's types and tensors: inline, sparse, or in files beside the model."""

from functools import lru_cache

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.tensors.deferred import from_stored
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.packing import from_bytes
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import Tensor, TensorInfo, frozen, tensor_holding
from armviz.formats.importer.entries import Invalid, Unsupported, check_unpacked_size
from armviz.formats.limits import check_constant_shape, check_rank
from armviz.formats.onnx.external import ExternalData
from armviz.formats.onnx.protos import DecodeError, SparseTensorProto, TensorProto, TypeProto, text

TYPES: dict[int, DataType] = {
    TensorProto.FLOAT: DataType.Float32,
    TensorProto.FLOAT16: DataType.Float16,
    TensorProto.BFLOAT16: DataType.BFloat16,
    TensorProto.DOUBLE: DataType.Float64,
    TensorProto.BOOL: DataType.Boolean,
    TensorProto.INT8: DataType.Signed8,
    TensorProto.INT16: DataType.Signed16,
    TensorProto.INT32: DataType.Signed32,
    TensorProto.INT64: DataType.Signed64,
    TensorProto.UINT8: DataType.Unsigned8,
    TensorProto.UINT16: DataType.Unsigned16,
    TensorProto.UINT32: DataType.Unsigned32,
    TensorProto.UINT64: DataType.Unsigned64,
    TensorProto.FLOAT8E4M3FN: DataType.Float8E4M3FN,
    TensorProto.FLOAT8E4M3FNUZ: DataType.Float8E4M3FNUZ,
    TensorProto.FLOAT8E5M2: DataType.Float8E5M2,
    TensorProto.FLOAT8E5M2FNUZ: DataType.Float8E5M2FNUZ,
    TensorProto.UINT4: DataType.Unsigned4,
    TensorProto.INT4: DataType.Signed4,
    # By number, since older releases of onnx have no names for these.
    23: DataType.Float4E2M1,
    24: DataType.Float8E8M0,
    25: DataType.Unsigned2,
    26: DataType.Signed2,
}
TYPE_NUMBERS = {dtype: number for number, dtype in TYPES.items()}
TYPE_NAMES = {
    TYPES[number]: name.lower() for name, number in TensorProto.DataType.items() if number in TYPES
}
"""As schemas spell them."""
_LISTS = {
    DataType.Float32: "float_data",
    DataType.Float64: "double_data",
    DataType.Signed64: "int64_data",
    DataType.Unsigned32: "uint64_data",
    DataType.Unsigned64: "uint64_data",
}


def element_type(number: int) -> DataType:
    """The type that a `TensorProto.DataType` number stands for."""
    if number not in TYPES:
        if not number or number not in TensorProto.DataType.values():
            raise Invalid(f"a data type must be one of ONNX's, but has the number {number}")
        name = TensorProto.DataType.Name(number)
        raise Unsupported(f"tensors of type {name} are not implemented")
    return TYPES[number]


def described(proto: TypeProto) -> TensorInfo | None:
    """What a type says of a tensor. A symbolic size is unknown."""
    return _described(proto.SerializeToString())


@lru_cache(maxsize=1024)
def _described(serialized: bytes) -> TensorInfo | None:
    proto = TypeProto.FromString(serialized)
    kind = proto.WhichOneof("value")
    if kind not in (None, "tensor_type"):
        raise Unsupported(f"values of {str(kind).replace('_', ' ')} are not implemented")
    tensor = proto.tensor_type
    if not tensor.elem_type:
        return None
    info = TensorInfo(None, element_type(tensor.elem_type))
    if not tensor.HasField("shape"):
        return info
    dims = tensor.shape.dim
    check_rank(len(dims))
    sizes = [dim.dim_value or (0 if dim.HasField("dim_value") else -1) for dim in dims]
    return info.with_shape(tuple([None if size < 0 else size for size in sizes]))


def tensor_of(array: Array, dtype: DataType) -> Tensor:
    return Tensor(_plain_info(array.shape, dtype), frozen(array))


_plain_info = lru_cache(maxsize=1024)(TensorInfo)


def read_tensor(proto: TensorProto | SparseTensorProto, external: ExternalData) -> Tensor:
    if isinstance(proto, SparseTensorProto):
        return _densified(proto, external)
    dtype, shape = element_type(proto.data_type), _shape(proto, proto.name)
    info = _plain_info(shape, dtype)
    size = info.nbytes
    if external.holds(proto):
        raw = external.read(proto, size)
    else:
        raw = np.frombuffer(proto.raw_data or _listed_bytes(proto, dtype), np.uint8)
    if len(raw) != size:
        raise FormatError(
            f"The file is damaged: {text(proto.name)} is {format_shape(shape)}, which takes "
            f"{size:,} bytes, but it has {len(raw):,}."
        )
    held = from_stored(raw, shape, dtype.numpy, lambda raw: from_bytes(raw, dtype, shape))
    return tensor_holding(info, held)


def parse_tensor(data: bytes) -> tuple[str, Array]:
    """The name and values in a .pb file, as ONNX's test data sets have."""
    try:
        proto = TensorProto.FromString(data)
    except DecodeError:
        raise FormatError("The file is truncated or damaged.") from None
    return text(proto.name), read_tensor(proto, ExternalData()).array


def _shape(proto: TensorProto | SparseTensorProto, name: str) -> tuple[int, ...]:
    shape = tuple(proto.dims[:])
    check_constant_shape(text(name), shape)
    return shape


def _listed_bytes(proto: TensorProto, dtype: DataType) -> bytes:
    if dtype in _LISTS:
        wide = np.uint64 if dtype is DataType.Unsigned32 else dtype.numpy
        return np.array(getattr(proto, _LISTS[dtype]), wide).astype(dtype.numpy).tobytes()
    # Every narrower type is listed as int32: floats by their bits, and packed ones by the byte.
    return np.array(proto.int32_data, np.int32).astype(f"u{dtype.numpy.itemsize}").tobytes()


def list_field(number: int) -> str:
    """Where a tensor of this type has its values, if not as raw data."""
    return _LISTS.get(TYPES[number], "int32_data")


def size_of(proto: TensorProto) -> int | None:
    """In bytes. None if armviz lacks its type."""
    dtype = TYPES.get(proto.data_type)
    return TensorInfo(_shape(proto, proto.name), dtype).nbytes if dtype else None


def embed(proto: TensorProto, external: ExternalData) -> None:
    """Move a tensor's data from its file into the proto, even if armviz lacks its type."""
    proto.raw_data = np.asarray(external.read(proto, size_of(proto))).tobytes()
    proto.data_location = TensorProto.DEFAULT
    del proto.external_data[:]


def _densified(proto: SparseTensorProto, external: ExternalData) -> Tensor:
    name = text(proto.values.name)
    shape = _shape(proto, name)
    stored = read_tensor(proto.values, external)
    values = stored.array
    indices = read_tensor(proto.indices, external).array
    check_unpacked_size(shape, values.itemsize)
    dense = np.zeros(shape, values.dtype)
    try:
        flat = indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), shape)
        dense.reshape(-1)[flat] = values
    except (IndexError, TypeError, ValueError):
        raise FormatError(f"The file is damaged: {name} has invalid sparse indices.") from None
    return tensor_of(dense, stored.info.dtype)
