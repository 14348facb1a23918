"""Operators on boxes."""

import numpy as np

from armviz import layers as L
from armviz.core.tensors.dtypes import DataType
from armviz.formats.importer.entries import Use
from armviz.formats.onnx.layer_writer import LayerWriter, Results, Value, export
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
    coordinates = op.choice("coordinate_transformation_mode", _COORDINATES, usual)
    fields = ("output_height", "output_width", "sampling_ratio", "spatial_scale")
    return op.layer(
        L.RoiAlign,
        *op.inputs,
        mode=_POOLINGS[op.choice("mode", _POOLINGS, "avg")],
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


def _decoded_boxes(w: LayerWriter, codes: Value, anchors: Value) -> Value:
    layer = w.layer
    codes = w.op(
        "Div", w.cut(codes, 2, 0, 4), [layer.scale_y, layer.scale_x, layer.scale_h, layer.scale_w]
    )
    sizes = w.cut(anchors, 1, 2)
    centres = w.op("Add", w.op("Mul", w.cut(codes, 2, 0, 2), sizes), w.cut(anchors, 1, 0, 2))
    halves = w.op("Mul", w.op("Mul", w.op("Exp", w.cut(codes, 2, 2)), sizes), 0.5)
    return w.op("Concat", w.op("Sub", centres, halves), w.op("Add", centres, halves), axis=2)


def _suppressed(w: LayerWriter, boxes: Value, scores: Value, most: int) -> Value:
    """Rows of an image, a class and a box. ONNX drops a score that only equals its threshold."""
    least = np.nextafter(np.float32(w.layer.nms_score_threshold), np.float32(-np.inf))
    by_class = w.transpose(scores, [0, 2, 1])
    return w.op("NonMaxSuppression", boxes, by_class, [most], [w.layer.nms_iou_threshold], [least])


def _best_by_box(w: LayerWriter, boxes: Value, scores: Value) -> list[Value]:
    """The kept boxes' positions, and a row of scores and of classes for each."""
    layer = w.layer
    kept = _suppressed(w, boxes, w.op("ReduceMax", scores, axes=[2]), layer.max_detections)
    positions = w.op("Gather", kept, 2, axis=1)
    count = min(layer.max_classes_per_detection, layer.num_classes)
    best = w.ops("TopK", 2, w.op("Gather", scores, 0), k=[count])
    return [positions, *(w.op("Gather", each, positions) for each in best)]


def _best_by_class(w: LayerWriter, boxes: Value, scores: Value) -> list[Value]:
    layer = w.layer
    kept = _suppressed(w, boxes, scores, min(layer.detections_per_class, layer.max_detections))
    found = w.op("GatherND", w.transpose(scores, [0, 2, 1]), kept)
    count = w.op("Min", w.op("Shape", found), layer.max_detections)
    best, order = w.ops("TopK", 2, found, k=count)
    kept = w.op("Gather", kept, order)
    return [
        w.op("Gather", kept, 2, axis=1),
        w.op("Unsqueeze", best, axes=[1]),
        w.cut(kept, 1, 1, 2),
    ]


@export(L.DetectionPostProcess)
def write_detection_post_process(w: LayerWriter) -> Results:
    layer, rows = w.layer, w.site.known_output_shape()[1]
    codes, scores, anchors = (w.cast(w[slot], DataType.Float32) for slot in w.site.operands)
    boxes, scores = _decoded_boxes(w, codes, anchors), w.cut(scores, 2, -layer.num_classes)
    select = _best_by_class if layer.use_regular_nms else _best_by_box
    positions, best, classes = select(w, boxes, scores)
    stride = 1 if layer.use_regular_nms else layer.max_classes_per_detection
    filled = min(stride, layer.num_classes)

    def in_rows(x: Value, *entry: int) -> Value:
        """Each box has `stride` rows, and the unused ones are zero."""
        x = w.pad(x, [0, 0, *(0 for _ in entry), 0, stride - filled, *(0 for _ in entry)])
        zeros = w.constant(np.zeros((rows, *entry), np.float32))
        padded = w.op("Concat", w.reshape(x, [-1, *entry]), zeros, axis=0)
        return w.reshape(w.cut(padded, 0, 0, rows), [1, rows, *entry])

    repeated = w.op("Add", w.op("Unsqueeze", positions, axes=[1]), [0] * filled)
    corners = w.op("Gather", w.op("Gather", boxes, 0), repeated)
    classes = w.cast(classes, DataType.Float32)
    return [in_rows(corners, 4), in_rows(classes), in_rows(best), w.op("Shape", positions)]
