"""The custom operator that ends an SSD detector."""

from armviz import layers as L
from armviz.formats.importing import Use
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
