"""Resize, and Upsample before it."""

import re
from typing import TypeVar

from armviz.core.choice import Choice
from armviz.core.tensors.shapes import MAX_RANK
from armviz.formats.onnx.choices import choice
from armviz.formats.onnx.operators import FileTensor, Invalid, OnnxOperator, Use, operator
from armviz.formats.onnx.resizes import as_armnn_resize
from armviz.kernels.sampling import InterpolationMode
from armviz.layers.resize.grid_sample import GridPadding, GridSample
from armviz.layers.resize.interpolate import AspectRatio, Coordinates, Interpolate, NearestMode

Member = TypeVar("Member", bound=Choice)


def _choice(op: OnnxOperator, attribute: str, choices: type[Member]) -> Member | None:
    """The member that spells an attribute's value in CamelCase."""
    members = {re.sub("(?<=.)([A-Z])", r"_\1", member).lower(): member for member in choices}
    members.pop("ceil_if_shrinking", None)  # It stands for the old opsets, which have no choice.
    if (value := op.attribute(attribute)) is None:
        return None
    return members[choice(op, attribute, members, value)]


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
    return as_armnn_resize(use)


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
    return as_armnn_resize(use)


def _region(op: OnnxOperator) -> FileTensor | list[float]:
    """Left out, it is the whole input."""
    if roi := _listed(op.optional(1)):
        return roi
    count = len(op.attribute("axes") or range(op[0].rank))
    return [0.0] * count + [1.0] * count


@operator("GridSample")
def grid_sample(op: OnnxOperator) -> Use:
    prefix = "bi" if op.opset < 20 else ""
    modes = ("nearest", f"{prefix}linear", f"{prefix}cubic")
    mode = choice(op, "mode", modes, modes[1]).removeprefix(prefix)
    padding = _choice(op, "padding_mode", GridPadding)
    fields = {"padding_mode": padding, "align_corners": bool(op.attribute("align_corners"))}
    return op.layer(GridSample, op[0], op[1], mode=mode, **fields)
