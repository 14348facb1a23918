"""The activation that TFLite folds into the operator before it."""

import math
from enum import auto
from typing import Any

import numpy as np

from armviz.core.choice import Choice
from armviz.core.layer.fields import OnCard, param
from armviz.core.tensors.dtypes import QUANTIZED, Array, stored_range
from armviz.core.tensors.quantization import encode
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.activations import clamp


class FusedActivation(Choice):
    ReLu = auto()
    ReLu6 = auto()
    ReLuN1To1 = auto()


BOUNDS = {
    FusedActivation.ReLu: (0, math.inf),
    FusedActivation.ReLu6: (0, 6),
    FusedActivation.ReLuN1To1: (-1, 1),
}


def fused_activation_param() -> Any:
    """The field `fused_activation: FusedActivation | None`."""
    doc = "Clamps the result: to 0 and above, to 0..6, or to -1..1."
    return param(None, doc, card=OnCard.BAND, extra=True)


def is_implied(activation: FusedActivation | None, output: TensorInfo) -> bool:
    """Whether quantizing the output already clamps it as tightly. Converters often arrange so."""
    if activation is None or output.dtype not in QUANTIZED or output.is_per_axis:
        return False
    return tuple(encode(BOUNDS[activation], output).tolist()) == stored_range(output.dtype)


def activate(values: Array, activation: FusedActivation | None) -> Array:
    """Apply a fused activation to real values, in place unless they are read-only."""
    if activation is None:
        return values
    values = np.asarray(values)
    return clamp(values, *BOUNDS[activation], out=values if values.flags.writeable else None)
