"""The fields of a tensor's table, and the bytes of its data."""

from typing import Any

import numpy as np

from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.packing import pack_bits, to_bytes
from armviz.core.tensors.shapes import Shape
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.tflite.sparsity import sparse_positions
from armviz.formats.tflite.tensors import PACKED_BITS, TYPES, stored_shape, type_name


def encoding_fields(info: TensorInfo) -> dict[str, Any]:
    if not info.is_quantized:
        return {"type": type_name(info), "quantization": None}
    scales, offsets = np.broadcast_arrays(np.ravel(info.scale), np.ravel(info.offset))
    axis = (info.quantization_dim or 0) % (info.rank or 1)
    quantization = {"scale": scales, "zero_point": offsets, "quantized_dimension": axis}
    return {"type": type_name(info), "quantization": quantization}


def shape_fields(shape: Shape, open_shape: Shape, old: Table | None = None) -> dict[str, Any]:
    """`open_shape` has None for each size that follows a free size of the model's inputs."""
    if shape is None:
        return {} if old else {"shape": ()}
    if open_shape is None or len(open_shape) != len(shape):
        open_shape = shape
    placeholders = old.shape.tolist() if old and len(old.shape) == len(shape) else [1] * len(shape)
    stored = [spare if n is None else n for n, spare in zip(shape, placeholders, strict=True)]
    signature = [
        n if n == free is not None else -1 for n, free in zip(shape, open_shape, strict=True)
    ]
    return {
        "shape": tuple(stored),
        "shape_signature": tuple(signature) if -1 in signature else None,
        "has_rank": True,
    }


def stored_bytes(data: Tensor, like: Table) -> Array | None:
    """The values, as packed or sparse as those of a tensor in the file. None if they cannot be."""
    array, dtype = data.array, data.info.dtype
    if like.type not in TYPES or TYPES[like.type].numpy.itemsize != array.itemsize:
        return None
    if like.sparsity is not None:
        if array.shape != stored_shape(like):
            return None
        kept = array.ravel()[sparse_positions(array.shape, like.sparsity, array.size)]
        if np.count_nonzero(kept) != np.count_nonzero(array):
            return None
        array = kept
    if (bits := PACKED_BITS.get(like.type)) is None:
        return to_bytes(array, dtype)
    fits = np.array_equal(array << (8 - bits) >> (8 - bits), array)
    return pack_bits(to_bytes(array, dtype), bits) if fits else None
