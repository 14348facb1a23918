"""The operators that end a detector."""

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.text import listing
from armviz.formats.importer.entries import Invalid, Unsupported, Use
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.litert.kernel import kernel
from armviz.formats.tflite.operator import TfliteOperator, operator

kernel(
    "TFLite_Detection_PostProcess",
    L.DetectionPostProcess,
    "any",
    "box_encodings:f32|qu8 scores:f32|qu8 anchors:f32|qu8",
    outputs="boxes:f32 classes:f32 scores:f32 count:f32",
)
_LIMITS = "boxes scores max_output_size:i32/0 iou_threshold:f32/0 score_threshold:f32/0"
kernel(
    "NON_MAX_SUPPRESSION_V5",
    L.PaddedNonMaxSuppression,
    "f32",
    f"{_LIMITS} soft_nms_sigma:f32/0",
    outputs="indices:i32 scores:f32 count:i32",
)
kernel(
    "NON_MAX_SUPPRESSION_V4",
    L.PaddedNonMaxSuppression,
    "f32",
    _LIMITS,
    outputs="indices:i32 count:i32",
)

_REQUIRED = (
    *("max_detections", "max_classes_per_detection", "num_classes"),
    *("nms_score_threshold", "nms_iou_threshold"),
)
_SCALES = {f"scale_{axis}": f"{axis}_scale" for axis in "yxhw"}
"""By field, the names of the other options that it needs."""


@operator("TFLite_Detection_PostProcess")
def detection_post_process(op: TfliteOperator) -> Use:
    options = op.custom_options()  # Converters add others, which TFLite's kernel does not read.
    if missing := [name for name in (*_REQUIRED, *_SCALES.values()) if name not in options]:
        raise Invalid(f"{op.type} needs the options {listing(missing)}, but lacks them")
    return op.layer(
        L.DetectionPostProcess,
        *op.inputs,
        use_regular_nms=options.get("use_regular_nms", False),
        detections_per_class=options.get("detections_per_class", 100),
        **{name: options[name] for name in _REQUIRED},
        **{field: options[name] for field, name in _SCALES.items()},
    )


@export(L.DetectionPostProcess)
def write_detection_post_process(op: LayerWriter) -> None:
    from flatbuffers import flexbuffers

    options = {_SCALES.get(field, field): value for field, value in vars(op.layer).items()}
    op.plain().fields["custom_options"] = bytes(flexbuffers.Dumps(options))


@operator("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def non_max_suppression(op: TfliteOperator) -> Use:
    gives_scores = op.type.endswith("V5")
    sigma = op[5].constant("soft_nms_sigma") if gives_scores else np.zeros(1)
    if (sigma < 0).any():
        op.refuse(Code.FIELD_VALUE, f"needs a soft_nms_sigma of at least 0, but has {sigma.min()}")
    if sigma.any():
        raise Unsupported("soft suppression is not implemented")
    limits = {"max_output_size": op[2], "iou_threshold": op[3], "score_threshold": op[4]}
    use = op.layer(L.PaddedNonMaxSuppression, op[0], op[1], **limits)
    return use if gives_scores else use.giving(0, 2)


@export(L.PaddedNonMaxSuppression)
def write_non_max_suppression(op: LayerWriter) -> None:
    op.plain("NON_MAX_SUPPRESSION_V5", {"soft_nms_sigma": 0})
