"""Seeds for convolutions, matrix products, pools, resizes, detectors and control flow."""

from typing import Any

import numpy as np

from scripts.sweeps.tflite.seeds.drawing import QUANTIZED, Draw, integers, moved, seed
from scripts.sweeps.tflite.specimen import Specimen, Tensor
from tests.support.tflite_models import options


def weights_for(d: Draw, shape: list[int], channel_axis: int | None = None) -> Tensor:
    """A float operator has int8 weights now and then, as dynamic-range quantization leaves it."""
    is_hybrid = d.kind == "float32" and channel_axis is not None and d.flag(0.2)
    if d.kind not in ("qint8", "qint16") and not is_hybrid:
        return d.tensor(shape, "constant")
    weights = d.tensor(shape, "constant", "qint8")
    weights.array = np.maximum(weights.array, -127)
    if channel_axis is not None and (is_hybrid or d.flag()):
        factors = d.rng.uniform(0.5, 1, shape[channel_axis]).astype(np.float32)
        weights.scales, weights.axis = (factors * weights.scales[0]).tolist(), channel_axis
    weights.zero_points = [0] * len(weights.scales)
    return weights


def _bias(d: Draw, x: Tensor, weights: Tensor, count: int) -> Tensor:
    if not d.is_quantized:
        return d.tensor([count], "constant")
    bias = integers(d.rng.integers(-999, 999, count), "int64" if d.kind == "qint16" else "int32")
    bias.scales = [x.scales[0] * scale for scale in weights.scales]
    bias.zero_points = [0] * len(bias.scales)
    return bias


def _window(d: Draw, table: str, axes: str = "hw", *, dilated: bool = False, **fields: Any) -> Any:
    for axis in axes:
        fields[f"stride_{axis}"] = d.whole(1, 2)
        if dilated:
            fields[f"dilation_{axis}_factor"] = d.pick(1, 1, 2)
    padding = d.pick("SAME", "VALID")
    return options(table, padding=padding, fused_activation_function=d.activation(), **fields)


def _image(d: Draw, channels: int, axes: int = 2) -> Tensor:
    return d.tensor([d.whole(1, 2), *(d.whole(5, 7) for _ in range(axes)), channels])


def _kernel(d: Draw, axes: int = 2) -> list[int]:
    return [d.whole(1, 3) for _ in range(axes)]


@seed("CONV_2D", f"float32 float32 qint8 {QUANTIZED}")
def conv_2d(d: Draw) -> Specimen:
    groups, channels = d.pick(1, 1, 1, 2), d.whole(1, 3)
    filters = groups * d.whole(1, 3)
    x, weights = _image(d, groups * channels), weights_for(d, [filters, *_kernel(d), channels], 0)
    inputs = [x, weights, _bias(d, x, weights, filters)]
    return Specimen(inputs, [d.output(widen=8)], _window(d, "Conv2D", dilated=True))


@seed("DEPTHWISE_CONV_2D", f"float32 float32 qint8 {QUANTIZED}")
def depthwise_conv_2d(d: Draw) -> Specimen:
    channels, multiplier = d.whole(1, 3), d.whole(1, 2)
    x, weights = _image(d, channels), weights_for(d, [1, *_kernel(d), channels * multiplier], 3)
    settings = _window(d, "DepthwiseConv2D", dilated=True, depth_multiplier=multiplier)
    inputs = [x, weights, _bias(d, x, weights, channels * multiplier)]
    return Specimen(inputs, [d.output(widen=4)], settings)


@seed("CONV_3D", "float32")
def conv_3d(d: Draw) -> Specimen:
    channels, filters = d.whole(1, 3), d.whole(1, 3)
    x, weights = _image(d, channels, 3), weights_for(d, [*_kernel(d, 3), channels, filters])
    inputs = [x, weights, _bias(d, x, weights, filters)]
    return Specimen(inputs, [d.output()], _window(d, "Conv3D", "dhw", dilated=True))


@seed("TRANSPOSE_CONV", f"float32 float32 {QUANTIZED}")
@seed("CONV_3D_TRANSPOSE", "float32")
def transpose_conv(d: Draw) -> Specimen:
    table, axes = ("Conv3D", "dhw") if "3D" in d.operator else ("TransposeConv", "hw")
    x, kernel = d.tensor(d.shape(len(axes) + 2, len(axes) + 2)), _kernel(d, len(axes))
    (batch, *sizes, channels), filters = x.array.shape, d.whole(1, 3)
    if len(axes) == 3:
        weights = weights_for(d, [*kernel, filters, channels])
    else:
        weights = weights_for(d, [filters, *kernel, channels], 0 if d.is_quantized else None)
    settings = _window(d, table, axes)
    strides = np.array([getattr(settings, f"stride{axis.upper()}") for axis in axes])
    sizes = strides * sizes + (kernel - strides if settings.padding else 0)
    bias = [_bias(d, x, weights, filters)] if d.flag() else []
    inputs = [integers([batch, *sizes, filters]), weights, x, *bias]
    return Specimen(inputs, [d.output(widen=8)], settings)


@seed("FULLY_CONNECTED", f"float32 float32 qint8 {QUANTIZED}")
def fully_connected(d: Draw) -> Specimen:
    x, units = d.tensor(d.shape(2)), d.whole(1, 4)
    weights = weights_for(d, [units, x.array.shape[-1]], 0)
    settings = options(
        "FullyConnected", fused_activation_function=d.activation(), keep_num_dims=d.flag()
    )
    bias = _bias(d, x, weights, units) if d.flag(0.8) else None
    return Specimen([x, weights, bias], [d.output(widen=4)], settings, version=6)


@seed("BATCH_MATMUL", "float32 qint8 qint16")
def batch_matmul(d: Draw) -> Specimen:
    batch, (rows, inner, columns) = d.shape(0, 2), d.shape(3, 3)
    adj_x, adj_y = d.flag(), d.flag()
    x = d.tensor([*batch, *([inner, rows] if adj_x else [rows, inner])])
    y = d.operand([*d.broadcastable(batch), *([columns, inner] if adj_y else [inner, columns])])
    return Specimen([x, y], [d.output(widen=4)], options("BatchMatMul", adj_x=adj_x, adj_y=adj_y))


@seed("MAX_POOL_2D AVERAGE_POOL_2D", f"float32 {QUANTIZED}")
@seed("L2_POOL_2D", "float32")
def pool_2d(d: Draw) -> Specimen:
    height, width = _kernel(d)
    settings = _window(d, "Pool2D", filter_height=height, filter_width=width)
    return moved(_image(d, d.whole(1, 3)), options=settings)


@seed("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", f"float32 {QUANTIZED}")
def resize(d: Draw) -> Specimen:
    flags = d.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
    settings = options(d.operator.title().replace("_", ""), **flags)
    size = integers([d.whole(1, 8), d.whole(1, 8)])
    return moved(d.tensor(d.shape(4, 4)), size, options=settings)


@seed("LOCAL_RESPONSE_NORMALIZATION", "float32")
def local_response_normalization(d: Draw) -> Specimen:
    fields = {"radius": d.whole(1, 2), "bias": d.pick(1, 2), "alpha": 0.25, "beta": 0.75}
    return moved(d.tensor(d.shape(4, 4)), options=options("LocalResponseNormalization", **fields))


@seed("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", "float32")
def non_max_suppression(d: Draw) -> Specimen:
    count, gives_scores = d.whole(2, 8), d.operator.endswith("5")
    limits = [d.tensor(()).like(x, "constant") for x in (0.5, -1, 0)[: 2 + gives_scores]]
    inputs = [d.tensor([count, 4]), d.tensor([count]), integers(d.whole(1, 5)), *limits]
    return Specimen(inputs, [d.output("int32"), *[d.output()] * gives_scores, d.output("int32")])


@seed("TFLite_Detection_PostProcess", "float32 quint8")
def detection_post_process(d: Draw) -> Specimen:
    boxes, classes = d.whole(4, 8), d.whole(1, 3)
    settings = {"max_detections": d.whole(1, 3), "max_classes_per_detection": 1}
    settings |= {"num_classes": classes, "nms_score_threshold": -9.0, "nms_iou_threshold": 0.99}
    settings |= {f"{axis}_scale": 10.0 for axis in "yxhw"}
    anchors = d.tensor([boxes, 4], "constant", positive=True)
    inputs = [d.tensor([1, boxes, 4]), d.tensor([1, boxes, classes + 1]), anchors]
    return Specimen(inputs, [d.output("float32") for _ in range(4)], settings)


def _subgraph(operator: str, x: Tensor, other: Tensor, y: Tensor) -> Specimen:
    return Specimen([x.like(x.array), other], [y], operator=operator)


@seed("IF", "float32 int32")
def if_(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    y = x.like(x.array, "output")
    branches = [_subgraph(name, x, d.alike(x, (), "constant"), y) for name in ("ADD", "MUL")]
    settings = options("If", then_subgraph_index=1, else_subgraph_index=2)
    return Specimen([d.tensor([1], kind="bool"), x], [x.as_output()], settings, subgraphs=branches)


@seed("WHILE", "float32 int32")
def while_(d: Draw) -> Specimen:
    x = d.tensor([1]).like([d.whole(0, 4)])
    goes_on = Tensor(np.zeros(1, bool), "output")
    condition = _subgraph("LESS", x, x.like([9], "constant"), goes_on)
    body = _subgraph("ADD", x, x.like([2], "constant"), x.like(x.array, "output"))
    settings = options("While", cond_subgraph_index=1, body_subgraph_index=2)
    return Specimen([x], [x.as_output()], settings, subgraphs=[condition, body])
