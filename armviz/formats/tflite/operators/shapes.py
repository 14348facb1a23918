"""Operators that change, measure or fill a shape."""

from armviz import layers as L
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.quantization import decode
from armviz.formats.importer.scalars import number_or_feed, single_number
from armviz.formats.tflite.operators import TfliteOperator, Use, operator


@operator("RESHAPE")
def reshape(op: TfliteOperator) -> Use:
    shape = op.optional(1)
    if shape is not None and (shape.shape is None or shape.rank == 1):
        return op.layer(L.Reshape, op[0], target_shape=shape)
    sizes = op.option("new_shape")
    is_scalar = sizes == [0]  # Old files could not store an empty list.
    return op.layer(L.Reshape, op[0], target_shape=[] if is_scalar else sizes)


@operator("SQUEEZE")
def squeeze(op: TfliteOperator) -> Use:
    return op.layer(L.Squeeze, op[0], axes=[*dict.fromkeys(op.option("squeeze_dims"))] or None)


@operator("EXPAND_DIMS")
def expand_dims(op: TfliteOperator) -> Use:
    return op.layer(L.ExpandDims, op[0], axes=op[1])


@operator("SHAPE")
def shape(op: TfliteOperator) -> Use:
    return op.layer(L.Shape, op[0])


@operator("RANK")
def rank(op: TfliteOperator) -> Use:
    return op.layer(L.Rank, op[0])


@operator("BROADCAST_ARGS")
def broadcast_args(op: TfliteOperator) -> Use:
    return op.layer(L.BroadcastShape, op[0], op[1])


@operator("FILL")
def fill(op: TfliteOperator) -> Use:
    held = op[1].tensor
    value = op[1] if held is None else single_number(decode(held.array, held.info))
    return op.layer(L.Fill, op[0], value=value)


@operator("ZEROS_LIKE")
def zeros_like(op: TfliteOperator) -> Use:
    return op.layer(L.ZerosLike, op[0])


@operator("RANGE")
def range_(op: TfliteOperator) -> Use:
    return op.layer(L.Range, op[0], op[1], op[2])


@operator("ONE_HOT")
def one_hot(op: TfliteOperator) -> Use:
    on, off = number_or_feed(op[2]), number_or_feed(op[3])
    axis = op.option("axis")
    return op.layer(L.OneHot, op[0], depth=op[1], axis=axis, on_value=on, off_value=off)


@operator("WHERE")
def where(op: TfliteOperator) -> Use:
    return op.layer(L.NonZero, op[0]).declaring(DataType.Signed64)
