"""What stands in for the data types that Arm NN lacks, or cannot compute with."""

import numpy as np

from armviz.core.tensors.dtypes import NARROW_INTEGERS, QUANTIZED, DataType
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.exporter.refusals import Inexpressible
from armviz.rewrites.port.values import FLOAT32, SIGNED32

_SAME_BYTES = {
    DataType.Boolean: DataType.QAsymmU8,
    DataType.Unsigned8: DataType.QAsymmU8,
    DataType.Signed8: DataType.QAsymmS8,
    DataType.Signed16: DataType.QSymmS16,
}
SMALL_INTEGERS = NARROW_INTEGERS | {*_SAME_BYTES, DataType.Unsigned16} - {DataType.Boolean}
_OWN = QUANTIZED | {DataType.Float32, DataType.Float16, DataType.Signed32}


def inner_type(info: TensorInfo) -> TensorInfo:
    """Between layers. Float32 holds every small integer, and Arm NN can do most with it."""
    if info.dtype in _OWN:
        return info.with_shape(None)
    if info.dtype is DataType.Signed64 and not info.is_quantized:
        return SIGNED32
    if info.dtype is DataType.Boolean or info.dtype in SMALL_INTEGERS:
        return FLOAT32
    raise Inexpressible(f"Arm NN has no {info.dtype} data")


def outer_type(info: TensorInfo) -> TensorInfo:
    """Of an input or output. Where a quantized type has the same bytes, it is that, of scale 1."""
    if info.dtype in _SAME_BYTES:
        return TensorInfo(None, _SAME_BYTES[info.dtype])
    return SIGNED32 if info.dtype in SMALL_INTEGERS else inner_type(info)


def unscaled(info: TensorInfo) -> TensorInfo:
    """The encoding in which the same stored values stand for their steps."""
    return TensorInfo(info.shape, info.dtype, 1.0, info.offset, info.quantization_dim)


def retyped(tensor: Tensor, to: TensorInfo) -> Tensor:
    """With the same stored numbers."""
    array = tensor.array
    if tensor.info.dtype is not to.dtype:
        array = decode(array, TensorInfo(None, array.dtype)).astype(to.dtype.numpy)
        if to.dtype is DataType.Signed32 and not np.array_equal(array, tensor.array):
            largest = np.abs(tensor.array, dtype=float).max()
            raise Inexpressible(f"Arm NN's integers have 32 bits, too few for {largest:.0f}")
    return Tensor(to.with_shape(array.shape), array)
