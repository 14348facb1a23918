"""Resize, and Upsample before it."""

import math
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from armviz import layers as L
from armviz.core.choice import Choice
from armviz.core.tensors.dtypes import FLOATS
from armviz.core.tensors.shapes import MAX_RANK, is_known
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.onnx.layer_writer import LayerWriter, Results, Value, export
from armviz.formats.onnx.operators import (
    FileTensor,
    Invalid,
    OnnxOperator,
    Use,
    operator,
)
from armviz.kernels.sampling import InterpolationMode
from armviz.layers.resize.grid_sample import GridPadding, GridSample
from armviz.layers.resize.interpolate import AspectRatio, Coordinates, Interpolate, NearestMode

Member = TypeVar("Member", bound=Choice)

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


def _spelt(member: str) -> str:
    return re.sub("(?<=.)([A-Z])", r"_\1", member).lower()


def _choice(op: OnnxOperator, attribute: str, choices: type[Member]) -> Member | None:
    """The member that spells an attribute's value in CamelCase."""
    members = {_spelt(member): member for member in choices}
    members.pop("ceil_if_shrinking", None)  # It stands for the old opsets, which have no choice.
    if (value := op.attribute(attribute)) is None:
        return None
    return members[op.choice(attribute, members, value)]


def _listed(given: FileTensor | None) -> FileTensor | list[float] | None:
    """ONNX Runtime counts only the elements of scales and a region, whatever their shape."""
    value = None if given is None else given.value
    return given if value is None or value.size > MAX_RANK else value.ravel().tolist()


@operator("Upsample")
def upsample(op: OnnxOperator) -> Use:
    scales = _listed(op.optional(1)) or op.attribute("scales")
    if op.type == "Upsample" and isinstance(scales, list) and min(scales, default=1) < 1:
        raise Invalid(f"Upsample's scales must be at least 1, but one is {min(scales):g}")
    use = op.layer(
        Interpolate,
        op[0],
        mode=_choice(op, "mode", InterpolationMode),
        scales=scales,
        coordinates=Coordinates.Asymmetric,
        nearest_mode=NearestMode.CeilIfShrinking,
    )
    return _as_armnn_resize(use)


@operator("Resize")
def resize(op: OnnxOperator) -> Use:
    if op.opset < 11:
        return upsample(op)
    coordinates = _choice(op, "coordinate_transformation_mode", Coordinates)
    mode = _choice(op, "mode", InterpolationMode)
    op.ignore("nearest_mode", 1)
    is_nearest = mode is InterpolationMode.Nearest
    use = op.layer(
        Interpolate,
        op[0],
        mode=mode,
        roi=_region(op) if coordinates is Coordinates.TfCropAndResize else None,
        scales=_listed(op.optional(2)),
        sizes=op.optional(3),
        coordinates=coordinates,
        nearest_mode=_choice(op, "nearest_mode", NearestMode) if is_nearest else None,
        keep_aspect_ratio_policy=_choice(op, "keep_aspect_ratio_policy", AspectRatio),
        antialias=bool(op.attribute("antialias")),
        exclude_outside=bool(op.attribute("exclude_outside")),
        **{name: op.attribute(name) for name in ("axes", "cubic_coeff_a", "extrapolation_value")},
    )
    return _as_armnn_resize(use)


def _region(op: OnnxOperator) -> FileTensor | list[float]:
    """Left out, it is the whole input."""
    if roi := _listed(op.optional(1)):
        return roi
    count = len(op.attribute("axes") or range(op[0].rank))
    return [0.0] * count + [1.0] * count


def _as_armnn_resize(use: Use) -> Use:
    """Arm NN's Resize in place of an Interpolate, where it gives the same values."""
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
    return Use(L.Resize(method=method, data_layout="NCHW", **fields, **flags), {"input": x})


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


@operator("GridSample")
def grid_sample(op: OnnxOperator) -> Use:
    prefix = "bi" if op.opset < 20 else ""
    modes = ("nearest", f"{prefix}linear", f"{prefix}cubic")
    mode = op.choice("mode", modes, modes[1]).removeprefix(prefix)
    padding = _choice(op, "padding_mode", GridPadding)
    fields = {"padding_mode": padding, "align_corners": bool(op.attribute("align_corners"))}
    return op.layer(GridSample, op[0], op[1], mode=mode, **fields)


# Writing


def _resized(
    w: LayerWriter, x: Value, scales: Any, sizes: Any, roi: Any = None, **settings: Any
) -> Value:
    """Before opset 11, there are only scales and one kind of coordinates."""
    rounding = settings.pop("nearest_mode", None)
    factors = scales.array if isinstance(scales, Value) else scales
    grows = factors is not None and min(factors, default=1) >= 1
    is_simple = {name for name, value in settings.items() if value} == {"mode", "coordinates"}
    is_simple &= settings["coordinates"] == "asymmetric" and settings["mode"] != "cubic"
    is_simple &= rounding in (None, "ceil_if_shrinking") or (rounding == "floor" and grows)
    if w.opset < 11 and is_simple and scales is not None:
        kind = "Upsample" if w.opset < 10 and (grows or factors is None) else "Resize"
        return w.op(kind, x, scales=scales, mode=settings["mode"])
    w.require(11)
    if rounding == "ceil_if_shrinking" and not grows:
        if factors is None:
            raise Inexpressible("from opset 11, no rounding of ONNX's depends on the scale")
        x = _resized(w, x, np.minimum(factors, 1), None, nearest_mode="ceil", **settings)
        scales = np.maximum(factors, 1)
    settings["nearest_mode"] = "floor" if rounding == "ceil_if_shrinking" else rounding
    settings["coordinate_transformation_mode"] = settings.pop("coordinates")
    if w.opset < 13:
        roi, scales = (np.zeros(0, np.float32) if each is None else each for each in (roi, scales))
    if roi is not None and not isinstance(roi, Value):
        roi = np.array(roi, np.float32)
    return w.op("Resize", x, roi, scales, sizes, **settings)


@export(Interpolate)
def write_interpolate(w: LayerWriter) -> Results:
    layer, settings = w.layer, dict[str, Any]()
    scales, sizes, roi = (
        None if name in w.site.feeds and w.site.feeds[name].fact.info.size == 0 else value or None
        for name, value in w.fields("scales", "sizes", "roi").items()
    )
    if layer.mode is InterpolationMode.Nearest:
        settings["nearest_mode"] = _spelt(layer.nearest_mode)
    if layer.mode is InterpolationMode.Cubic:
        settings |= w.fields("cubic_coeff_a", "exclude_outside")
    if layer.coordinates is Coordinates.HalfPixelSymmetric:
        w.require(19)
    if layer.coordinates is Coordinates.TfCropAndResize:
        settings |= {"roi": roi, **w.fields("extrapolation_value")}
    if sizes and layer.keep_aspect_ratio_policy is not AspectRatio.Stretch:
        settings["keep_aspect_ratio_policy"] = _spelt(layer.keep_aspect_ratio_policy)
    if layer.antialias and layer.mode is not InterpolationMode.Nearest:
        settings |= w.fields("antialias", "exclude_outside")
    settings["axes"] = layer.axes or None
    mode, coordinates = _spelt(layer.mode), _spelt(layer.coordinates)
    return _resized(w, w.x, scales, sizes, mode=mode, coordinates=coordinates, **settings)


@export(L.Resize)
def write_resize(w: LayerWriter) -> Results:
    layer, shape = w.layer, w.site.input().fact.info.shape or (None,) * 4
    axes, is_nearest = layer.data_layout.spatial_axes(4), layer.method == "NearestNeighbor"
    pairs = [(shape[axis], (w.site.output.shape or (None,) * 4)[axis]) for axis in axes]
    is_fed = any(feed.value is None for feed in w.site.feeds.values())
    targets = [layer.target_height, layer.target_width]
    if is_known(sum(pairs, ())) and not is_fed:
        factors = [target / source for source, target in pairs]
        is_exact = all(math.log2(factor).is_integer() and factor >= 1 for factor in factors)
        has_flags = layer.align_corners or layer.half_pixel_centers
        if (is_nearest and (layer.align_corners or not is_exact)) or (
            w.opset < 11 and (has_flags or not is_exact)
        ):
            return _sampled(w, dict(zip(axes, pairs, strict=True)))
    else:
        factors = [layer.scale_height, layer.scale_width]
    coordinates = "half_pixel" if layer.half_pixel_centers else "asymmetric"
    coordinates = "align_corners" if layer.align_corners else coordinates
    settings = {"mode": "nearest" if is_nearest else "linear", "coordinates": coordinates}
    if is_nearest:
        settings["nearest_mode"] = "floor" if coordinates == "asymmetric" else "round_prefer_ceil"
    x = w.channels_first(w.x)
    is_scaled = targets == [None, None] or (w.opset < 11 and is_known(sum(pairs, ())))
    if is_scaled and not is_fed:
        return w.in_layout(_resized(w, x, np.array([1, 1, *factors], np.float32), None, **settings))
    return w.in_layout(_resized(w, x, None, _target_sizes(w, x), **settings))


def _target_sizes(w: LayerWriter, x: Value) -> Any:
    shape, layer = w.site.output.shape, w.layer
    if is_known(shape):
        return [
            shape[0],
            shape[layer.data_layout.channel_axis(4)],
            *(shape[n] for n in layer.data_layout.spatial_axes(4)),
        ]
    if size := w.field("size"):
        return w.joined(w.shape_of(x, 0, 2), size)
    sides = [
        w.field(f"target_{side}")
        or w.op("Mul", w.shape_of(x, axis, axis + 1), getattr(layer, f"scale_{side}"))
        for axis, side in enumerate(("height", "width"), 2)
    ]
    return w.joined(w.shape_of(x, 0, 2), *sides)


def _sampled(w: LayerWriter, sizes: Mapping[int, Any]) -> Value:
    """The layer's own pixels, where ONNX's arithmetic might round to their neighbours."""
    x = w.x
    for axis, (source, target) in sizes.items():
        sampling = w.layer.sampling(source, target)
        lower = w.op("Gather", x, sampling.lower, axis=axis)
        if sampling.weight.any():
            weight = sampling.weight.reshape(-1, *[1] * (3 - axis))
            upper = w.op("Mul", w.op("Gather", x, sampling.upper, axis=axis), weight)
            lower = w.op("Add", w.op("Mul", lower, 1 - weight), upper)
        x = lower
    return x


@export(GridSample)
def write_grid_sample(w: LayerWriter) -> Results:
    layer = w.layer
    w.require(16 if w.site.input().fact.info.rank in (4, None) else 20)
    prefix = "bi" if w.opset < 20 and layer.mode is not InterpolationMode.Nearest else ""
    settings = {"mode": prefix + _spelt(layer.mode), "padding_mode": _spelt(layer.padding_mode)}
    return w.op("GridSample", *w.inputs, align_corners=layer.align_corners, **settings)
