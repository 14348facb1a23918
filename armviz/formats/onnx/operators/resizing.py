"""Resize, and Upsample before it."""

import re
from typing import TypeVar

from armviz.core.choice import Choice
from armviz.formats.onnx.choices import choice
from armviz.formats.onnx.operators import OnnxOperator, Use, operator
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


@operator("Upsample")
def upsample(op: OnnxOperator) -> Use:
    use = op.layer(
        Interpolate,
        op[0],
        mode=_choice(op, "mode", InterpolationMode),
        scales=op.input_or_attribute(1, "scales"),
        coordinates=Coordinates.Asymmetric,
        nearest_mode=NearestMode.CeilIfShrinking,
    )
    return as_armnn_resize(use)


@operator("Resize")
def resize(op: OnnxOperator) -> Use:
    if op.opset < 11:
        return upsample(op)
    coordinates = _choice(op, "coordinate_transformation_mode", Coordinates)
    roi = op.optional(1)
    use = op.layer(
        Interpolate,
        op[0],
        mode=_choice(op, "mode", InterpolationMode),
        roi=roi if coordinates is Coordinates.TfCropAndResize else None,
        scales=op.optional(2),
        sizes=op.optional(3),
        coordinates=coordinates,
        nearest_mode=_choice(op, "nearest_mode", NearestMode),
        keep_aspect_ratio_policy=_choice(op, "keep_aspect_ratio_policy", AspectRatio),
        antialias=bool(op.attribute("antialias")),
        exclude_outside=bool(op.attribute("exclude_outside")),
        **{name: op.attribute(name) for name in ("axes", "cubic_coeff_a", "extrapolation_value")},
    )
    return as_armnn_resize(use)


@operator("GridSample")
def grid_sample(op: OnnxOperator) -> Use:
    prefix = "bi" if op.opset < 20 else ""
    modes = ("nearest", f"{prefix}linear", f"{prefix}cubic")
    mode = choice(op, "mode", modes, modes[1]).removeprefix(prefix)
    padding = _choice(op, "padding_mode", GridPadding)
    fields = {"padding_mode": padding, "align_corners": bool(op.attribute("align_corners"))}
    return op.layer(GridSample, op[0], op[1], mode=mode, **fields)
