"""Convolutions, pools and resizes."""

from typing import Any

import numpy as np

from armviz.formats.tflite.fusion import fused
from armviz.formats.tflite.operators import TfliteOperator, Use, operator
from armviz.layers.convolution.convolution import (
    Convolution2d,
    Convolution3d,
    DepthwiseConvolution2d,
)
from armviz.layers.convolution.transpose_convolution import (
    TransposeConvolution2d,
    TransposeConvolution3d,
)
from armviz.layers.pooling import Pooling2d, Pooling3d
from armviz.layers.resize.resize import Resize

_AXES = {"D": "z", "H": "y", "W": "x"}
_C_PADDINGS = {1: "Same", 2: "Valid"}
_POOLS = {"MAX_POOL_2D": "Max", "AVERAGE_POOL_2D": "Average", "L2_POOL_2D": "L2"}
_RESIZES = {"RESIZE_BILINEAR": "Bilinear", "RESIZE_NEAREST_NEIGHBOR": "NearestNeighbor"}


def _window(op: TfliteOperator, axes: str = "HW", *, dilated: bool = True) -> dict[str, Any]:
    fields = {
        "data_layout": f"N{axes}C",
        "padding": op.option("padding"),
        "fused_activation": fused(op),
    }
    for axis in axes:
        fields[f"stride_{_AXES[axis]}"] = op.option(f"stride_{axis.lower()}")
        if dilated:
            fields[f"dilation_{_AXES[axis]}"] = op.option(f"dilation_{axis.lower()}_factor")
    return fields


def _groups(op: TfliteOperator) -> dict[str, Any]:
    """TFLite has no option for groups: there are as many as the weights' channels go into."""
    channels, each = ((op[index].shape or (None,))[-1] for index in (0, 1))
    if channels is None or each is None:
        return {"auto_groups": True}
    return {"groups": channels // each if channels and each and channels % each == 0 else 1}


@operator("CONV_2D")
def conv_2d(op: TfliteOperator) -> Use:
    return op.layer(Convolution2d, *op.inputs, **_groups(op), **_window(op))


@operator("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(op: TfliteOperator) -> Use:
    return op.layer(DepthwiseConvolution2d, *op.inputs, **_window(op))


@operator("CONV_3D")
def conv_3d(op: TfliteOperator) -> Use:
    return op.layer(Convolution3d, *op.inputs, **_window(op, "DHW"))


@operator("TRANSPOSE_CONV")
def transpose_conv(op: TfliteOperator) -> Use:
    inputs, fields = (op[2], op[1], op.optional(3)), _window(op, dilated=False)
    return op.layer(TransposeConvolution2d, *inputs, output_shape=op[0], **fields)


@operator("CONV_3D_TRANSPOSE")
def conv_3d_transpose(op: TfliteOperator) -> Use:
    inputs, fields = (op[2], op[1], op.optional(3)), _window(op, "DHW")
    return op.layer(
        TransposeConvolution3d, *inputs, output_shape=op[0], weights_layout="KOI", **fields
    )


@operator("Convolution2DTransposeBias")
def mediapipe_transpose_conv(op: TfliteOperator) -> Use:
    """Its options are a C struct, which starts with the padding and the strides."""
    padding, stride_x, stride_y = np.frombuffer(op.custom_bytes(), "<i4", 3).tolist()
    fields = {"stride_x": stride_x, "stride_y": stride_y, "padding": _C_PADDINGS[padding]}
    return op.layer(TransposeConvolution2d, *op.inputs, data_layout="NHWC", **fields)


@operator("AveragePool3D", "MaxPool3D")
def pool_3d(op: TfliteOperator) -> Use:
    """TensorFlow's own operators, which converters keep as custom ones."""
    options = op.custom_options()
    layout = options.get("data_format", "NDHWC")
    fields = {"pool_type": op.type.removesuffix("Pool3D"), "padding": options["padding"]}
    for letter, along in zip("DHW", Pooling3d.directions, strict=True):
        fields[f"pool_{along.name}"] = options["ksize"][layout.index(letter)]
        fields[along.stride] = options["strides"][layout.index(letter)]
    return op.layer(Pooling3d, op[0], data_layout=layout, **fields)


@operator(*_POOLS)
def pool_2d(op: TfliteOperator) -> Use:
    return op.layer(
        Pooling2d,
        op[0],
        pool_type=_POOLS[op.type],
        pool_height=op.option("filter_height"),
        pool_width=op.option("filter_width"),
        **_window(op, dilated=False),
    )


@operator(*_RESIZES)
def resize(op: TfliteOperator) -> Use:
    size = op[1].value
    is_fed = size is None or size.size != 2
    height, width = (1, 1) if size is None or is_fed else size.ravel().tolist()
    return op.layer(
        Resize,
        op[0],
        size=op[1] if is_fed else None,
        target_height=height,
        target_width=width,
        method=_RESIZES[op.type],
        data_layout="NHWC",
        align_corners=op.option("align_corners"),
        half_pixel_centers=op.option("half_pixel_centers"),
    )
