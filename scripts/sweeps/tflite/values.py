"""How close armviz's results must come to LiteRT's."""

import numpy as np

from scripts.sweeps.tflite.specimen import Specimen
from tests.support.tflite_models import COARSE_STEPS

_FLOAT_TOLERANCE = {"float16": 1e-2, "bfloat16": 5e-2}
_LARGEST = float(np.finfo(np.float32).max)
_HYBRID_TOLERANCE = 5e-2
"""LiteRT quantizes the input of a float operator with int8 weights, and armviz does not."""
_FAULTY = {
    *(
        (name, f"q{dtype}")
        for name in ("DIV", "REDUCE_PROD")
        for dtype in ("int8", "uint8", "int16")
    ),
    *(("LOG", "qint16"), ("EQUAL", "int16"), ("NOT_EQUAL", "int16")),
}
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")


def _is_faulty_in_litert(model: Specimen) -> bool:
    """Where its arithmetic overflows or is too coarse to tell right values from wrong ones."""
    inputs = [x for x in model.inputs if x]
    rescales = inputs[0].kind != "qint16" or model.operator in ("EQUAL", "NOT_EQUAL")
    if model.operator in _COMPARISONS and rescales and all(x.scales for x in inputs):
        a, b = ((x.array.astype(float) - x.zero_points[0]) * x.scales[0] for x in inputs)
        is_close = ((a != b) & (np.abs(a - b) < 1 / 128)).any()
        return is_close or max(x.scales[0] for x in inputs) >= 1
    if (model.operator, inputs[0].kind) in _FAULTY:
        return True
    if model.operator == "TFLite_Detection_PostProcess":  # It leaves unused rows unwritten.
        return model.options["max_classes_per_detection"] > 1
    return model.operator == "RFFT2D" and inputs[1].array[1] == 1


@np.errstate(all="ignore")
def value_difference(
    model: Specimen, name: str, actual: np.ndarray, wanted: np.ndarray
) -> str | None:
    if model.operator.startswith("SELECT") and wanted.size == actual.size == 1:
        wanted = wanted.reshape(actual.shape)  # LiteRT keeps whatever shape the file declares.
    if (actual.dtype, actual.shape) != (wanted.dtype, wanted.shape):
        return f"{name} is {actual.dtype} {actual.shape}, not {wanted.dtype} {wanted.shape}"
    ours, theirs = actual.astype(float), wanted.astype(float)
    if _is_faulty_in_litert(model):
        return None
    if model.operator == "DIV":  # Its clamp turns an infinity into the largest float.
        ours, theirs = (each.clip(-_LARGEST, _LARGEST) for each in (ours, theirs))
    if "float" in wanted.dtype.name:
        is_hybrid = any(x and x.scales for x in model.inputs[1:])
        relative = _HYBRID_TOLERANCE if is_hybrid else _FLOAT_TOLERANCE.get(wanted.dtype.name, 1e-4)
        allowed = relative * np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
    else:
        is_quantized = any(t.scales for t, n in model.named_tensors().items() if n == name)
        allowed = COARSE_STEPS.get((model.operator, wanted.dtype.name), 1) if is_quantized else 0
    if np.allclose(ours, theirs, rtol=0, atol=allowed, equal_nan=True):
        return None
    return f"{name} is off by {np.abs(ours - theirs).max():.4g}, and may be by {allowed:.4g}"
