"""Operators that change, measure or fill a shape."""

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.tensors.dtypes import DataType, data_type
from armviz.core.tensors.quantization import encode
from armviz.formats.importer.scalars import single_number
from armviz.formats.onnx.layer_writer import FAR, LayerWriter, Results, Value, export
from armviz.formats.onnx.operators import (
    Invalid,
    OnnxOperator,
    Unsupported,
    Use,
    both_ways,
    operator,
)
from armviz.formats.onnx.protos import numpy_helper


@operator("Reshape")
def reshape(op: OnnxOperator) -> Use:
    target = op.input_or_attribute(1, "shape")
    return op.layer(
        L.Reshape, op[0], target_shape=target, zero_copies=not op.attribute("allowzero")
    )


@operator("Squeeze")
def squeeze(op: OnnxOperator) -> Use:
    given = op.optional(1)
    names_none = given is not None and given.shape == (0,)  # ONNX Runtime then removes all.
    axes = None if names_none else given or op.attribute("axes") or None
    return op.layer(L.Squeeze, op[0], axes=axes)


@operator("Unsqueeze")
def unsqueeze(op: OnnxOperator) -> Use:
    return op.layer(L.ExpandDims, op[0], axes=op.input_or_attribute(1, "axes"))


both_ways("Flatten", L.Flatten, "axis")


both_ways("Identity", L.Identity)


@operator("Dropout")
def dropout(op: OnnxOperator) -> Use:
    op.ignore("ratio", "seed", "is_test")
    training, ratio = op.optional(2), op.optional(1)
    if ratio and ratio.value is not None and not 0 <= single_number(ratio.value) < 1:
        text = f"ratio must be at least 0 and below 1, but is {ratio.value}"
        raise Invalid(text, Code.FIELD_VALUE)
    if training is not None and training.constant("training_mode").any():
        raise Unsupported("training_mode is on, and only inference is implemented")
    has_boolean_mask = op.opset >= 10 and op.output_count > 1
    return op.layer(L.Dropout, op[0], with_mask=has_boolean_mask)


@operator("Shape")
def shape(op: OnnxOperator) -> Use:
    use = op.layer(L.Shape, op[0], start=op.attribute("start"), end=op.attribute("end"))
    return use.declaring(DataType.Signed64)


@operator("Size")
def size(op: OnnxOperator) -> Use:
    return op.layer(L.ElementCount, op[0]).declaring(DataType.Signed64)


@operator("ConstantOfShape")
def constant_of_shape(op: OnnxOperator) -> Use:
    value = op.attribute("value", np.zeros(1, np.float32))
    return op.layer(L.Fill, op[0], value=single_number(value)).declaring(data_type(value.dtype))


@operator("EyeLike")
def eye_like(op: OnnxOperator) -> Use:
    use = op.layer(L.EyeLike, op[0], diagonal=op.attribute("k"))
    return use.declaring(op.type_attribute("dtype") or (op[0].dtype if op.declared() else None))


@operator("Range")
def range_(op: OnnxOperator) -> Use:
    return op.layer(L.Range, op[0], op[1], op[2])


@operator("OneHot")
def one_hot(op: OnnxOperator) -> Use:
    depth = op[1] if op[1].value is None else int(single_number(op[1].value))
    fields = {"depth": depth, "axis": op.attribute("axis"), "counts_from_end": True}
    pair = op[2].value
    if pair is None or pair.size != 2:
        return op.layer(L.OneHot, op[0], off_and_on=op[2], **fields)
    off, on = map(single_number, pair.reshape(2, 1))
    return op.layer(L.OneHot, op[0], off_value=off, on_value=on, **fields).declaring(op[2].dtype)


@operator("NonZero")
def non_zero(op: OnnxOperator) -> Use:
    return op.layer(L.NonZero, op[0], by_axis=True)


# Writing


@export(L.Reshape)
def write_reshape(w: LayerWriter) -> Results:
    layer, target = w.layer, w.field("target_shape")
    is_computed = isinstance(target, Value) and target.array is None
    keeps_zeros = not layer.zero_copies and (
        w.opset >= 14 if is_computed else 0 in layer.target_shape
    )
    if not isinstance(target, Value):
        target = np.array([-1 if size is None else size for size in target], np.int64)
    return w.op("Reshape", w.x, target, allowzero=keeps_zeros or None)


@export(L.EnsureShape)
def write_ensure_shape(w: LayerWriter) -> Results:
    """A Split into one part fails unless that is the whole axis. A Reshape might not."""
    x, known = w.x, w.site.input().fact.info.shape
    for axis, size in enumerate(w.layer.shape):
        if size >= 0 and not (known and known[axis] == size):
            x = w.op("Split", x, axis=axis, split=[size])
    return x


@export(L.Squeeze)
def write_squeeze(w: LayerWriter) -> Results:
    axes = w.field("axes")
    return w.x if axes == () else w.op("Squeeze", w.x, axes=axes)


@export(L.ExpandDims)
def write_unsqueeze(w: LayerWriter) -> Results:
    axes = w.field("axes")
    return w.op("Unsqueeze", w.x, axes=axes) if axes else w.x


@export(L.Dropout)
def write_dropout(w: LayerWriter) -> Results:
    if w.wanted > 1:
        w.require(12)
    return w.ops("Dropout", w.wanted, w.x)


@export(L.Shape)
def write_shape(w: LayerWriter) -> Results:
    start, end = w.layer.start, w.layer.end
    if w.opset < 15 and (start or end is not None):
        return w.shape_of(w.x, start, FAR if end is None else end)
    return w.op("Shape", w.x, start=start or None, end=end)


@export(L.ElementCount, L.Rank)
def write_size(w: LayerWriter) -> Results:
    return w.op("Size", w.op("Shape", w.x) if isinstance(w.layer, L.Rank) else w.x)


@export(L.Fill, L.ZerosLike)
def write_constant_of_shape(w: LayerWriter) -> Results:
    shape = w.x if isinstance(w.layer, L.Fill) else w.op("Shape", w.x)
    value, dtype = w.field("value") if isinstance(w.layer, L.Fill) else 0, w.site.output.dtype
    if isinstance(value, Value):
        return w.op("Expand", w.scalar(value), shape)
    if w.opset < 9:
        return w.op("Expand", w.constant(value, dtype), shape)
    filler = numpy_helper.from_array(encode([value], w.site.output))
    return w.op("ConstantOfShape", shape, value=filler)


@export(L.EyeLike)
def write_eye_like(w: LayerWriter) -> Results:
    return w.op("EyeLike", w.x, k=w.layer.diagonal, dtype=w.site.output.dtype)


@export(L.Range)
def write_range(w: LayerWriter) -> Results:
    bounds = (w[x.slot] if x.fact.info.rank == 0 else w.scalar(w[x.slot]) for x in w.site.inputs)
    return w.op("Range", *bounds)


@export(L.OneHot)
def write_one_hot(w: LayerWriter) -> Results:
    layer, depth, indices = w.layer, w.field("depth"), w.x
    pair = w.field("off_and_on") or w.constant(
        [layer.off_value, layer.on_value], w.site.output.dtype
    )
    if not layer.counts_from_end:
        beyond = w.cast(depth, w.site.input().dtype) if isinstance(depth, Value) else depth
        indices = w.op("Where", w.op("Less", indices, 0), beyond, indices)
        indices = w.cast(indices, DataType.Signed64)
    return w.op("OneHot", indices, depth, pair, axis=layer.axis)


@export(L.NonZero)
def write_non_zero(w: LayerWriter) -> Results:
    found = w.op("NonZero", w.x)
    return found if w.layer.by_axis else w.transpose(found, [1, 0])
