"""The detector, which in Arm NN sorts equal scores into no particular order."""

import numpy as np

from armviz import layers as L
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.tensor import TensorInfo
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.types import unscaled
from armviz.rewrites.port.values import FLOAT32, Value, added

_FRACTIONS = 2**16
"""So many fit between two 8-bit numbers in a Float32."""


def _quantized_scores(at: Original) -> Value | None:
    scores = at.stored("scores")
    producer = at.builder.network[scores.source.layer]
    if isinstance(producer.layer, L.Dequantize):
        scores = Value(at.builder, next(producer.sources()), scores.shape)
    is_bytes = scores.type.dtype.bits == 8 and not scores.type.is_per_axis
    return scores if is_bytes else None


def _least_passing(info: TensorInfo, threshold: float) -> float:
    """In steps."""
    stored = np.arange(256).astype(info.dtype.numpy)
    passing = decode(stored, unscaled(info))[decode(stored, info) >= threshold]
    return float(passing.min(initial=256))


def _first_of_equal_scores(at: Original, layer: L.DetectionPostProcess) -> Result:
    """Each score gets a fraction of a step, which is larger for an earlier class and box."""
    if not at.bit_exact or (scores := _quantized_scores(at)) is None:
        return None
    _, boxes, columns = scores.shape
    if boxes > _FRACTIONS:
        return None
    classes = columns if layer.use_regular_nms and boxes * columns <= _FRACTIONS else 1
    places = np.arange(boxes)[:, None] + np.arange(classes) * boxes
    info = scores.type
    ranked = scores.cast(unscaled(info)).converted(FLOAT32) + (places[::-1, ::-1] / _FRACTIONS)
    inputs = {slot: at.real(slot).placed() for slot in ("box_encodings", "anchors")}
    results = added(
        at.builder,
        layer.replace(nms_score_threshold=_least_passing(info, layer.nms_score_threshold)),
        {**inputs, "scores": ranked.placed()},
        [FLOAT32] * 4,
    )
    results[2] = results[2].map(L.Floor()) * info.scale
    return results


RULES = [Rule(L.DetectionPostProcess, _first_of_equal_scores)]
