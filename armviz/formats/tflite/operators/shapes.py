"""Operators that change, measure or fill a shape."""

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.quantization import decode
from armviz.formats.importer.scalars import single_number
from armviz.formats.tflite.export import FLOAT, LayerWriter, both_ways, export
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.litert.kernel import KERNELS, Scales
from armviz.formats.tflite.operators import FileTensor, TfliteOperator, Use, kernel, operator
from armviz.formats.tflite.tensors import type_name

kernel("RESHAPE", L.Reshape, "any", "input target_shape?:any", checks=[checks.fed_target])
kernel("SQUEEZE", L.Squeeze, "any", max_rank=8)
kernel(
    "EXPAND_DIMS",
    L.ExpandDims,
    "any",
    "input axes:i32|i64/single",
    scales=Scales.REFUSES,
    symmetric=True,
)
kernel(
    "SHAPE",
    L.Shape,
    "any",
    outputs="output:i32|i64",
    file_checks=[file_checks.names_type("out_type")],
    per_channel="input",
)
kernel("RANK", L.Rank, "any", outputs="output:i32", per_channel="input")
kernel("BROADCAST_ARGS", L.BroadcastShape, "i32 i64", "first second")
kernel("FILL", L.Fill, "any", "shape:i32|i64/1 value/0", checks=[checks.fed_value], symmetric=True)
kernel("ZEROS_LIKE", L.ZerosLike, "f32 i32 i64")
kernel("RANGE", L.Range, "f32 i32 i64", "start/0 limit/0 delta/0", checks=[checks.reaches_limit])
kernel(
    "ONE_HOT",
    L.OneHot,
    "any",
    "indices:i32|i64 depth:i32/single on_value/single off_value/single",
    outputs="output:f32|bool|i8|u8|i32|i64",
    checks=[checks.last_or_from_start],
    scales=Scales.TOLERATES,
)
kernel(
    "WHERE",
    L.NonZero,
    "f32 bool i8 u8 i32 u32 i64",
    outputs="output:i64",
    checks=[checks.has_axes],
    scales=Scales.IGNORES,
)


both_ways("BROADCAST_ARGS", "RANGE", "RANK", "ZEROS_LIKE")


@operator("RESHAPE")
def reshape(op: TfliteOperator) -> Use:
    """LiteRT takes the sizes from a vector of int32 if it has one, and else from the option."""
    shape, sizes = op.optional(1), op.option("new_shape")
    if shape is not None and (shape.shape is None or shape.rank == 1):
        held = op.builder.fact(shape.key)
        is_passed_over = held.typed and held.info.dtype is not DataType.Signed32
        if is_passed_over and not sizes and shape.tensor:
            text = f"needs its target_shape as Signed32, but the file has {shape.dtype}"
            op.refuse(Code.INPUT_TYPE, text, "Store target_shape as Signed32")
        if not (is_passed_over and sizes):
            return op.layer(L.Reshape, op[0], target_shape=shape)
    is_scalar = sizes == [0]  # Old files could not store an empty list.
    return op.layer(L.Reshape, op[0], target_shape=[] if is_scalar else sizes)


@export(L.Reshape)
def write_reshape(op: LayerWriter) -> None:
    """Arm NN's parser reads the option, so it repeats a constant target."""
    target = op.layer.target_shape
    if op.layer.zero_copies and 0 in target:
        op.finish(op.x)
    elif "target_shape" in op.inputs:
        op.plain()
    else:
        op.plain(new_shape=np.array(target))


@export(L.EnsureShape)
def write_ensure_shape(op: LayerWriter) -> None:
    """A split into one part fails at any other size, so the runtime too refuses that."""
    x, free = op.x, op.x.open_fact.info.shape or [None] * len(op.layer.shape)
    axes = [axis for axis, size in enumerate(op.layer.shape) if size >= 0 and free[axis] is None]
    is_cast = axes and x.info.dtype not in KERNELS["SPLIT_V"].types
    x = op.add(L.Cast(), x, like=FLOAT) if is_cast else x
    for axis in axes:
        x = op.add(L.Splitter(axis=axis, split_sizes=[op.layer.shape[axis]]), x)
    op.give_last(op.add(L.Cast(), x, like=op.output.info) if is_cast else x)


@export(L.Flatten)
def write_flatten(op: LayerWriter) -> None:
    op.finish(op.x)


@export(L.Identity, L.Constant)
def write_identity(op: LayerWriter) -> None:
    op.give(op.x)


@operator("SQUEEZE")
def squeeze(op: TfliteOperator) -> Use:
    """The option may name an axis twice, even once from each end."""
    axes, rank = op.option("squeeze_dims"), len(op[0].shape or ())
    twins = {axis - rank for axis in axes if 0 <= axis < rank}
    distinct = [axis for axis in dict.fromkeys(axes) if axis not in twins]
    return op.layer(L.Squeeze, op[0], axes=distinct or None)


@export(L.Squeeze)
def write_squeeze(op: LayerWriter) -> None:
    if op.layer.axes == ():
        op.finish(op.x)
    else:
        op.plain(squeeze_dims=np.array(op.layer.axes or (), int))


@operator("EXPAND_DIMS")
def expand_dims(op: TfliteOperator) -> Use:
    return op.layer(L.ExpandDims, op[0], axes=op[1])


@export(L.ExpandDims)
def write_expand_dims(op: LayerWriter) -> None:
    axes = op.layer.axes
    if "axes" in op.inputs:
        op.plain()
    elif len(axes) == 1:
        op.plain(None, {"axes": axes[0]})
    elif not axes:
        op.give(op.x)
    else:
        *others, last = sorted(axis % (op.rank + len(axes)) for axis in axes)
        op.again(input=op.before(axes=others), axes=[last])


@operator("SHAPE")
def shape(op: TfliteOperator) -> Use:
    return op.layer(L.Shape, op[0])


@export(L.Shape)
def write_shape(op: LayerWriter) -> None:
    if not op.layer.settings():
        op.plain(out_type=type_name(op.output.info))
        return
    axes = range(op.rank)[op.layer.start : op.layer.end]
    op.become(L.Slice(begin=[axes.start], size=[len(axes)]), op.before(start=0, end=None))


@operator("FILL")
def fill(op: TfliteOperator) -> Use:
    held = op[1].tensor
    value = op[1] if held is None else single_number(decode(held.array, held.info))
    return op.layer(L.Fill, op[0], value=value)


@export(L.Fill)
def write_fill(op: LayerWriter) -> None:
    op.plain()


@operator("ONE_HOT")
def one_hot(op: TfliteOperator) -> Use:
    """The kernel copies the stored on and off values, so they mean what the output's do."""
    on, off = (_as_output(op, op[index]) for index in (2, 3))
    axis = op.option("axis")
    return op.layer(L.OneHot, op[0], depth=op[1], axis=axis, on_value=on, off_value=off)


@export(L.OneHot)
def write_one_hot(op: LayerWriter) -> None:
    op.lacks("counts_from_end")
    op.plain(axis=op.layer.axis)


def _as_output(op: TfliteOperator, value: FileTensor) -> float | FileTensor:
    if (stored := value.value) is None:
        return value
    output = op.declared()
    return single_number(decode(stored, output) if output and not output.is_per_axis else stored)


@operator("WHERE")
def where(op: TfliteOperator) -> Use:
    return op.layer(L.NonZero, op[0]).declaring(DataType.Signed64)


@export(L.NonZero)
def write_where(op: LayerWriter) -> None:
    if op.layer.by_axis:
        op.become(L.Transpose(dim_mappings=(1, 0)), op.before(by_axis=False))
    else:
        op.plain()
