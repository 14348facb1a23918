"""Resize, and Upsample before it."""

from typing import TypeVar

from armviz.core.choice import Choice
from armviz.formats.onnx.operators import OnnxOperator, Unsupported, Use, operator
from armviz.formats.onnx.resizes import as_armnn_resize
from armviz.kernels.sampling import InterpolationMode
from armviz.layers.resize.grid_sample import GridSample
from armviz.layers.resize.interpolate import AspectRatio, Coordinates, Interpolate, NearestMode

Member = TypeVar("Member", bound=Choice)


def _choice(op: OnnxOperator, attribute: str, choices: type[Member]) -> Member | None:
    """The member that spells an attribute's value in CamelCase."""
    members = {member.lower(): member for member in choices}
    if (value := op.attribute(attribute)) is None:
        return None
    if (member := members.get(value.replace("_", "").lower())) is None:
        raise Unsupported(f"{attribute} = {value} is not implemented")
    return member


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
    mode = op.attribute("mode").removeprefix("bi")
    fields = {name: op.attribute(name) for name in ("padding_mode", "align_corners")}
    return op.layer(GridSample, op[0], op[1], mode=mode, **fields)
