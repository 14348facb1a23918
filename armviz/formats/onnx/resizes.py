"""An ONNX resize beside its runtimes: where it is Arm NN's Resize, and what ONNX Runtime lacks."""

import math
from typing import Any

from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import FLOATS
from armviz.formats.importer.entries import FileTensor, Use
from armviz.kernels.sampling import InterpolationMode
from armviz.layers.resize.interpolate import Interpolate
from armviz.layers.resize.resize import Resize

_HALF, _CORNERS = {"half_pixel_centers": True}, {"align_corners": True}
_FLAGS: dict[tuple[str, str], dict[str, bool]] = {
    ("Linear", "Asymmetric"): {},
    ("Linear", "HalfPixel"): _HALF,
    ("Linear", "PytorchHalfPixel"): _HALF,
    ("Linear", "AlignCorners"): _CORNERS,
    ("Floor", "Asymmetric"): {},
    ("CeilIfShrinking", "Asymmetric"): {},
    ("Floor", "TfHalfPixelForNn"): _HALF,
    ("RoundPreferFloor", "HalfPixel"): _HALF,
    ("RoundPreferCeil", "HalfPixel"): _HALF,
}
"""By the mode, or the rounding of Nearest, and the coordinates."""
_CUBIC_AXES = {2: [{0, 1}], 4: [{2, 3}, {1, 2}]}
_LINEAR_AXES = {**_CUBIC_AXES, 3: [{0, 1, 2}], 5: [{2, 3, 4}]}
"""By rank, the sets of axes that ONNX Runtime can resize."""


def as_armnn_resize(use: Use) -> Use:
    layer, x = use.layer, use.inputs["input"]
    assert isinstance(layer, Interpolate)
    is_nearest = layer.mode is InterpolationMode.Nearest
    flags = _FLAGS.get((layer.nearest_mode if is_nearest else layer.mode, layer.coordinates))
    is_plain = not (layer.antialias or layer.axes) and layer.keep_aspect_ratio_policy == "Stretch"
    is_fed = any(operand.shape != (0,) for operand in use.inputs.values() if operand is not x)
    if flags is None or not is_plain or is_fed or len(x.shape or ()) != 4 or x.dtype not in FLOATS:
        return use
    fields = _by_scales(layer) if layer.scales else _by_sizes(layer, x)
    if fields is None:
        return use
    method = "NearestNeighbor" if is_nearest else "Bilinear"
    return Use(Resize(method=method, data_layout="NCHW", **fields, **flags), {"input": x})


def _by_scales(layer: Interpolate) -> dict[str, Any] | None:
    factors = layer.scales[2:]
    if layer.sizes or layer.scales[:2] != (1, 1) or len(factors) != 2:
        return None
    if not all(factor.is_integer() and _samples_alike(layer, factor) for factor in factors):
        return None
    unset = dict.fromkeys(("target_height", "target_width"))
    return {"scale_height": factors[0], "scale_width": factors[1], **unset}


def _by_sizes(layer: Interpolate, x: FileTensor) -> dict[str, Any] | None:
    shape, targets = x.shape or (), layer.sizes[2:]
    if layer.sizes[:2] != shape[:2] or len(targets) != 2:
        return None
    if layer.mode is InterpolationMode.Nearest and layer.nearest_mode == "RoundPreferFloor":
        return None  # At another input size, points would fall on ties, which Arm NN rounds up.
    for source, target in zip(shape[2:], targets, strict=True):
        if not (source and target and target > 1 and _samples_alike(layer, target / source)):
            return None
    return {"target_height": targets[0], "target_width": targets[1]}


def _samples_alike(layer: Interpolate, factor: float) -> bool:
    """ONNX divides by the factor and Arm NN multiplies by its inverse. Unless both are exact, a
    point on the edge between two pixels may fall either way, which only Nearest shows."""
    is_doubling = 1 <= factor < 2**20 and math.log2(factor).is_integer()
    return is_doubling if layer.mode is InterpolationMode.Nearest else 0 < factor < 2**20


def runtime_limit(site: Site) -> str | None:
    """Why ONNX Runtime's kernel refuses a resize that ONNX allows, if it does."""
    layer, x = site.layer, site.input().fact.info
    if not isinstance(layer, Interpolate):
        return None
    mode, is_cubic = layer.mode, layer.mode is InterpolationMode.Cubic
    if layer.antialias and mode is InterpolationMode.Nearest:
        return "ONNX Runtime takes antialias only with Linear and Cubic"
    if layer.exclude_outside and not (is_cubic or layer.antialias):
        return "ONNX Runtime takes exclude_outside only with Cubic or antialias"
    if 0 in layer.sizes and 0 not in (x.shape or (0,)):
        return "ONNX Runtime cannot resize an axis to 0"
    if mode is InterpolationMode.Nearest or x.shape is None or site.output.shape is None:
        return None
    pairs = enumerate(zip(x.shape, site.output.shape, strict=False))
    changed = {axis for axis, (old, new) in pairs if None not in (old, new) and old != new}
    rank, choices = len(x.shape), _CUBIC_AXES if is_cubic else _LINEAR_AXES
    if not any(changed <= axes for axes in choices.get(rank, ())):
        return f"ONNX Runtime has no {mode} resize of axes {sorted(changed)} among {rank}"
    if is_cubic and x.dtype not in FLOATS and not (layer.antialias or (rank == 4 and 1 in changed)):
        return f"ONNX Runtime has no Cubic resize of {x.dtype} without antialias"
    return None
