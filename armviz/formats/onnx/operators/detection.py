"""NonMaxSuppression."""

from armviz import layers as L
from armviz.formats.importer.entries import Use
from armviz.formats.onnx.operator import OnnxOperator, operator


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
