"""Operators on boxes."""

from armviz import layers as L
from armviz.formats.importer.entries import Use
from armviz.formats.onnx.choices import choice
from armviz.formats.onnx.layer_writer import LayerWriter, Results, export
from armviz.formats.onnx.operator import OnnxOperator, operator

_COORDINATES = ("output_half_pixel", "half_pixel")
_POOLINGS = {"avg": L.RoiPooling.Average, "max": L.RoiPooling.Max}


@operator("NonMaxSuppression")
def non_max_suppression(op: OnnxOperator) -> Use:
    return op.layer(
        L.NonMaxSuppression,
        op[0],
        op[1],
        max_output_boxes_per_class=op.optional(2) or 0,
        iou_threshold=op.optional(3),
        score_threshold=op.optional(4),
        center_point_box=op.attribute("center_point_box"),
    )


@operator("RoiAlign")
def roi_align(op: OnnxOperator) -> Use:
    """Before opset 16 there is no choice of coordinates, and no shift by half a pixel."""
    usual = _COORDINATES[op.opset >= 16]
    coordinates = choice(op, "coordinate_transformation_mode", _COORDINATES, usual)
    fields = ("output_height", "output_width", "sampling_ratio", "spatial_scale")
    return op.layer(
        L.RoiAlign,
        *op.inputs,
        mode=_POOLINGS[choice(op, "mode", _POOLINGS, "avg")],
        half_pixel=coordinates == "half_pixel",
        **{name: op.attribute(name) for name in fields},
    )


# Writing


@export(L.NonMaxSuppression)
def write_non_max_suppression(w: LayerWriter) -> Results:
    fields = ("max_output_boxes_per_class", "iou_threshold", "score_threshold", "center_point_box")
    return w.op("NonMaxSuppression", *w.inputs, **w.fields(*fields))


@export(L.RoiAlign)
def write_roi_align(w: LayerWriter) -> Results:
    settings = w.fields("output_height", "output_width", "sampling_ratio", "spatial_scale")
    if w.layer.half_pixel:
        w.require(16)
    if w.opset >= 16:
        settings["coordinate_transformation_mode"] = _COORDINATES[w.layer.half_pixel]
    mode = next(name for name, pooling in _POOLINGS.items() if pooling is w.layer.mode)
    return w.op("RoiAlign", *w.inputs, mode=mode, **settings)
