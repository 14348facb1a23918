"""Operators that change, measure or fill a shape."""

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.tensors.dtypes import DataType, data_type
from armviz.formats.importer.scalars import single_number
from armviz.formats.onnx.operators import Invalid, OnnxOperator, Unsupported, Use, operator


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


@operator("Flatten")
def flatten(op: OnnxOperator) -> Use:
    return op.layer(L.Flatten, op[0], axis=op.attribute("axis"))


@operator("Identity")
def identity(op: OnnxOperator) -> Use:
    return op.layer(L.Identity, op[0])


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
