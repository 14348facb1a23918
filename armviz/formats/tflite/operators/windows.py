"""Convolutions, pools and resizes."""

from functools import partial
from typing import Any

import numpy as np

from armviz.formats.tflite.fusion import fused_clamp
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.litert.kernel import Scales
from armviz.formats.tflite.operators import TfliteOperator, Use, kernel, operator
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

_FILTERS = {
    "f32": "weights:f32|q8 bias:f32",
    "q8": "weights:q8 bias:i32",
    "qu8": "weights:qu8 bias:i32",
    "q16": "weights:q8 bias:i32|i64",
}
_FORWARD, _BACKWARD = "input weights bias?", "output_shape:i32/1 weights input bias?"
_filter = partial(kernel, checks=[checks.symmetric_weights, checks.one_uint8_scale], symmetric=True)
_filter(
    "CONV_2D",
    Convolution2d,
    _FILTERS,
    _FORWARD,
    file_checks=[file_checks.has_bias, file_checks.bias_type(2)],
)
_filter(
    "DEPTHWISE_CONV_2D",
    DepthwiseConvolution2d,
    _FILTERS | {"q16": "weights:q8 bias:i64"},
    f"{_FORWARD}/1",
)
_filter(
    "TRANSPOSE_CONV",
    TransposeConvolution2d,
    _FILTERS,
    _BACKWARD,
    file_checks=[file_checks.bias_type(3)],
)
kernel("CONV_3D", Convolution3d, "f32", _FORWARD)
kernel("CONV_3D_TRANSPOSE", TransposeConvolution3d, "f32", _BACKWARD)

_pool = partial(kernel, layer=Pooling2d, types="f32 q8 qu8 q16", scales=Scales.COPIES)
_pool("MAX_POOL_2D", pool_type="Max")
_pool("AVERAGE_POOL_2D", pool_type="Average")
_pool("L2_POOL_2D", types="f32", pool_type="L2")

_resize = partial(kernel, layer=Resize, inputs="input size:i32/1", scales=Scales.COPIES)
_resize("RESIZE_BILINEAR", types="f32 i8 u8 i16", method="Bilinear")
_resize(
    "RESIZE_NEAREST_NEIGHBOR", types="f32 f16 bf16 i8 u8 i16 u16 i32 u32", method="NearestNeighbor"
)


def _window(op: TfliteOperator, axes: str = "HW", *, dilated: bool = True) -> dict[str, Any]:
    fields = {
        "data_layout": f"N{axes}C",
        "padding": op.option("padding"),
        "fused_activation": fused_clamp(op),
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


@operator("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
def pool_2d(op: TfliteOperator) -> Use:
    return op.layer(
        Pooling2d,
        op[0],
        pool_type=op.kernel.fields["pool_type"],
        pool_height=op.option("filter_height"),
        pool_width=op.option("filter_width"),
        **_window(op, dilated=False),
    )


@operator("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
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
        method=op.kernel.fields["method"],
        data_layout="NHWC",
        align_corners=op.option("align_corners"),
        half_pixel_centers=op.option("half_pixel_centers"),
    )
