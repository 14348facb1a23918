"""The operators that end a detector."""

from armviz import layers as L
from armviz.formats.importer.entries import Unsupported, Use
from armviz.formats.tflite.operator import TfliteOperator, operator

_REQUIRED = (
    *("max_detections", "max_classes_per_detection", "num_classes"),
    *("nms_score_threshold", "nms_iou_threshold"),
)


@operator("TFLite_Detection_PostProcess")
def detection_post_process(op: TfliteOperator) -> Use:
    options = op.custom_options()  # Converters add others, which TFLite's kernel does not read.
    return op.layer(
        L.DetectionPostProcess,
        *op.inputs,
        use_regular_nms=options.get("use_regular_nms", False),
        detections_per_class=options.get("detections_per_class", 100),
        **{name: options[name] for name in _REQUIRED},
        **{f"scale_{axis}": options[f"{axis}_scale"] for axis in "yxhw"},
    )


@operator("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def non_max_suppression(op: TfliteOperator) -> Use:
    gives_scores = op.type.endswith("V5")
    if gives_scores and op[5].constant("soft_nms_sigma").any():
        raise Unsupported("soft suppression is not implemented")
    limits = {"max_output_size": op[2], "iou_threshold": op[3], "score_threshold": op[4]}
    use = op.layer(L.PaddedNonMaxSuppression, op[0], op[1], **limits)
    return use if gives_scores else use.giving(0, 2)
