"""Convolutions, pools and resizes."""

import math
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from armviz import layers as L
from armviz.core.tensors.dtypes import FLOATS, stored_range
from armviz.core.tensors.shapes import Shape, is_known
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.exporter.weights import (
    needs_spreading,
    order_between,
    plain_crops,
    spread_kernel,
)
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.fusion import fused_clamp, fused_option
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.litert.kernel import Scales
from armviz.formats.tflite.operators import TfliteOperator, Use, kernel, operator
from armviz.kernels.pooling import averaged
from armviz.kernels.windows import Window
from armviz.layers._rules.windows import Sliding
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

if TYPE_CHECKING:
    from armviz.formats.tflite.writer.drafts import Value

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
    return fields | {field: op.option(name) for name, field in _steps(axes, dilated).items()}


@cache
def _steps(axes: str, dilated: bool) -> dict[str, str]:
    """The options for strides and dilations, each with its field."""
    strides = {f"stride_{axis.lower()}": f"stride_{_AXES[axis]}" for axis in axes}
    dilations = {f"dilation_{axis.lower()}_factor": f"dilation_{_AXES[axis]}" for axis in axes}
    return strides | dilations if dilated else strides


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


# Writing

_WEIGHTS_LAYOUTS = {
    Convolution2d: "OKI",
    Convolution3d: "KIO",
    TransposeConvolution2d: "OKI",
    TransposeConvolution3d: "KOI",
}
_NO_PADS = {"padding": "Valid"}


def _window_options(layer: Any, padding: str, *, dilated: bool = True) -> dict[str, Any]:
    steps = _steps(layer.data_layout[1:-1], dilated)
    options = {name: getattr(layer, field) for name, field in steps.items()}
    return {"padding": padding.upper(), **options, **fused_option(layer.fused_activation)}


def _pads(op: LayerWriter) -> list[tuple[int, int]]:
    layer = op.layer
    if not layer.padding.is_same:
        terms = ([term.value for term in layer.pads(along)] or (0, 0) for along in layer.directions)
        given = [(before, after) for before, after in terms]
        if not isinstance(layer, Pooling2d):
            return given
        # A pool drops a last window that starts past its input. After a Pad, it would keep that.
        may_drop = np.any(np.transpose(given)[1] >= layer.kernel_shape(op.site))
        if layer.output_shape_rounding == "Floor" and not may_drop:
            return given
    return [(w.before, max(w.past_end, 0)) for w in op.windows]


def _named_padding(op: LayerWriter) -> str | None:
    """Same or Valid, if one of them pads as the layer does, at every size that it may meet."""
    layer = op.layer
    if layer.padding == "Same":
        return "Same"
    if not np.any(pads := _pads(op)):
        return "Valid"
    if not op.has_fixed_sizes:
        return None
    for pad, window in zip(pads, op.windows, strict=True):
        same = L.Padding.Same.shares(window.reach - window.size)
        if (pad[0], window.stops) != (same[0], -(-window.size // window.stride)):
            return None
    return "Same"


def _padded(op: LayerWriter, x: "Value", value: float | None = None) -> "Value":
    return op.add(L.Pad(pad_list=[(0, 0), *_pads(op), (0, 0)], pad_value=value), x)


def _rearranges(op: LayerWriter) -> bool:
    """If its data or its weights are not in TFLite's layout, write it with them transposed."""
    layer = op.layer
    if (wanted := _WEIGHTS_LAYOUTS.get(type(layer))) in (None, layer.weights_order()):
        return op.moves_channels_last(**({"weights_layout": wanted} if wanted else {}))
    weights = op.transposed(
        op["weights"], order_between(layer, layer.replace(weights_layout=wanted))
    )
    op.again(weights=weights, weights_layout=wanted)
    return True


def _zero_bias(op: LayerWriter) -> "Value":
    x, weights = op.x.info, op["weights"].info
    count = op.site.input("weights").known_shape[op.layer.weights_axes[0]]
    if x.dtype in FLOATS:
        return op.filled(np.zeros(count), x, "bias")
    dtype = "Signed64" if x.dtype.bits == 16 else "Signed32"
    scale = np.multiply(weights.scale, x.scale).astype(np.float32).tolist()  # As it is stored.
    info = TensorInfo(None, dtype, scale, 0, 0 if weights.is_per_axis else None)
    return op.filled(np.zeros(count), info.with_shape((count,)), "bias")


@export(Convolution2d, Convolution3d, DepthwiseConvolution2d)
def write_convolution(op: LayerWriter) -> None:
    layer = op.layer
    if isinstance(layer, Convolution3d):
        op.lacks("groups")
    if _rearranges(op):
        return
    if (padding := _named_padding(op)) is None:
        op.again(input=_padded(op, op.x), **_NO_PADS)
        return
    if (bias := op.bias()) is None and layer.rank == 4:
        op.again(bias=_zero_bias(op), bias_enabled=True)
        return
    options = _window_options(layer, padding)
    if isinstance(layer, DepthwiseConvolution2d):
        options |= layer.filter_count(op.site)
    op.plain(None, {"bias": bias}, **options)


@export(TransposeConvolution2d, TransposeConvolution3d)
def write_transposed_convolution(op: LayerWriter) -> None:
    layer, is_flat = op.layer, isinstance(op.layer, TransposeConvolution2d)
    op.lacks("groups")
    is_dilated = is_flat and (layer.dilation_y, layer.dilation_x) != (1, 1)
    is_first = not layer.data_layout.channels_last
    if is_dilated or layer.padding == "SameLower" or layer.output_size or layer.output_padding:
        _write_with_wider_kernel(op)
    elif layer.padding == "Explicit":
        _write_cropped(op)
    elif is_first and layer.has_output_shape:
        batch, channels, *spatial = op.site.known_output_shape()
        shape: Any = (batch, *spatial, channels)
        op.moves_channels_last(output_shape=shape, weights_layout=layer.weights_order())
    elif not _rearranges(op):
        is_fed = "output_shape" in op.inputs and layer.output_shape_enabled is not False
        shape = op["output_shape"] if is_fed else _transposed_shape(op)
        options = _window_options(layer, layer.padding, dilated=not is_flat)
        op.plain(None, {"output_shape": shape, "bias": op.bias()}, **options)


def _transposed_shape(op: LayerWriter) -> "Value | Shape":
    layer, shape = op.layer, op.output.open_fact.info.shape
    if layer.has_output_shape or is_known(shape):
        return op.site.known_output_shape()
    kernels = zip(layer.directions, layer.kernel_shape(op.site), strict=True)
    windows = [Sliding.window(layer, along, 1, 1, kernel) for along, kernel in kernels]
    extras = [0 if layer.padding.is_same else w.reach - w.stride for w in windows]
    channels = op.site.input("weights").known_shape[layer.weights_axes[0]]
    return _resized(op, [1, *(w.stride for w in windows), 0], [0, *extras, channels])


def _resized(op: LayerWriter, factors: list[int], terms: list[int]) -> "Value":
    """The input's last sizes at run time, each times a factor and plus a term."""
    sizes = op.add(L.Shape(start=int(len(factors) < op.rank), end=len(factors) + 1), op.x)
    scaled = op.add(L.ElementwiseBinary(operation="Mul"), sizes, op.indices(factors))
    return op.add(L.ElementwiseBinary(), scaled, op.indices(terms))


def _write_cropped(op: LayerWriter) -> None:
    layer, crops = op.layer, [(0, 0)] * op.layer.rank
    whole = {**_NO_PADS, "output_shape": (), "output_shape_enabled": None}
    for axis, pair in zip(layer.data_layout.spatial_axes(layer.rank), _pads(op), strict=True):
        crops[axis] = pair
    if not np.any(crops):
        op.again(**whole)
        return
    begin, end = [before for before, _ in crops], [-after for _, after in crops]
    to_the_end = sum(1 << axis for axis, stop in enumerate(end) if not stop)
    op.become(L.StridedSlice(begin=begin, end=end, end_mask=to_the_end), op.before(**whole))


def _write_with_wider_kernel(op: LayerWriter) -> None:
    """Zeros in the kernel dilate it, or enlarge the output."""
    layer, weights = op.layer, op["weights"]
    if needs_spreading(op.windows):
        if weights.data is None:
            raise Inexpressible("TFLite can give it this geometry only with constant weights")
        info, array = spread_kernel(weights.data, layer.weights_axes[1:-1], op.windows)
        weights = op.constant(array, info, "weights")
    op.again(weights=weights, **plain_crops(layer, op.windows))


@export(Pooling2d)
def write_pool(op: LayerWriter) -> None:
    layer = op.layer
    op.lacks("indices", "dilation_y", "dilation_x")
    if layer.pool_type == "Lp":
        raise Inexpressible("TFLite has no Lp pool")
    if op.moves_channels_last():
        return
    if not layer.stride_y:
        op.again(**one_window(op))
        return
    padding, is_max = _named_padding(op), layer.pool_type == "Max"
    counts_padding = not is_max and layer.padding_method == "IgnoreValue"
    unpadded = {**_NO_PADS, "output_shape_rounding": "Floor", "counts_overhang": False}
    if padding == "Valid" or (padding and not counts_padding):
        options = _window_options(layer, padding, dilated=False)
        op.plain(filter_height=layer.pool_height, filter_width=layer.pool_width, **options)
    elif is_max:
        is_wide = np.any(np.transpose(_pads(op)) >= layer.kernel_shape(op.site))
        if is_wide and any(w.counts().min() == 0 for w in op.windows):
            raise Inexpressible("TFLite has no pool with a window that lies wholly in the padding")
        dtype = op.x.info.dtype
        least = -math.inf if dtype in FLOATS else stored_range(dtype)[0]
        op.again(input=_padded(op, op.x, least), **unpadded)
    elif (shares := _shares(op.windows, counts_padding)) is None:
        op.again(input=_padded(op, op.x), **unpadded)
    elif not op.in_floats():
        means = op.before(input=_padded(op, op.x), fused_activation=None, **unpadded)
        factors = op.filled(np.sqrt(shares) if layer.pool_type == "L2" else shares, means.info)
        product = L.ElementwiseBinary(operation="Mul", fused_activation=layer.fused_activation)
        op.become(product, means, factors)


def one_window(op: LayerWriter) -> dict[str, Any]:
    """The fields of a pool whose strides of 0 ask for one window, with positive ones."""
    fields: dict[str, Any] = {"padding": "Explicit", "output_shape_rounding": "Floor"}
    for along, w in zip(op.layer.directions, op.windows, strict=True):
        fields |= {along.stride: w.before + w.size + w.after + w.kernel, along.before: w.before}
        fields[along.after] = max(w.after, w.past_end)
    return fields


def _shares(windows: list[Window], counts_padding: bool) -> Any:
    """For each window, its area over the count that its mean divides by. None if all are 1."""
    areas = np.full(
        (1, *(w.stops for w in windows), 1), math.prod(w.kernel for w in windows), float
    )
    shares = averaged(areas, windows, counts_padding)
    return None if (shares == 1).all() else shares


@export(Resize)
def write_resize(op: LayerWriter) -> None:
    layer = op.layer
    if op.moves_channels_last():
        return
    targets = layer.target_height, layer.target_width
    if "size" in op.inputs:
        size: Any = op["size"]
    elif None not in targets or op.has_fixed_sizes:
        size = (op.output.info.shape or ())[1:3]
    else:
        scales = zip(targets, (layer.scale_height, layer.scale_width), strict=True)
        factors = [scale if target is None else 0 for target, scale in scales]
        size = _resized(op, factors, [target or 0 for target in targets])
    flags = {name: getattr(layer, name) for name in ("align_corners", "half_pixel_centers")}
    op.plain(None, {"size": size}, **flags)
