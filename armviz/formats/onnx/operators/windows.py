"""Convolutions and pools."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import repeat
from typing import Any, cast

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import NotKnown
from armviz.core.layer.fields import Ints
from armviz.core.layer.record import Flaw
from armviz.core.tensors.dtypes import INTEGERS, DataType
from armviz.core.tensors.shapes import Shape, is_known
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.onnx.layer_writer import LayerWriter, Results, Value, export
from armviz.formats.onnx.operators import (
    FileTensor,
    Invalid,
    OnnxOperator,
    Unsupported,
    Use,
    operator,
)
from armviz.kernels.windows import Window
from armviz.layers._rules.windows import Padding, Sliding

_CONVOLUTIONS = (L.Convolution1d, L.Convolution2d, L.Convolution3d)
_TRANSPOSED = (L.TransposeConvolution1d, L.TransposeConvolution2d, L.TransposeConvolution3d)
_INTEGER = (L.IntegerConvolution1d, L.IntegerConvolution2d)
_POOLS = (L.Pooling1d, L.Pooling2d, L.Pooling3d)
_PADDINGS = {
    "NOTSET": Padding.Explicit,
    "": Padding.Explicit,
    "SAME_UPPER": Padding.Same,
    "SAME_LOWER": Padding.SameLower,
    "VALID": Padding.Valid,
}


def _of_rank(kinds: Sequence[type[Sliding]], spatial: int) -> type[Sliding]:
    if spatial < 1:
        raise Invalid("a window needs an axis to slide along, but there is none", Code.RANK)
    if spatial > len(kinds):
        raise Unsupported(f"a window over {spatial} axes is not implemented")
    return kinds[spatial - 1]


def _window(op: OnnxOperator, kind: type[Sliding]) -> dict[str, Any]:
    auto_pad, axes = op.choice("auto_pad", _PADDINGS, "NOTSET"), kind.directions
    fields = {"data_layout": f"NC{'DHW'[-len(axes) :]}", "padding": _PADDINGS[auto_pad]}
    if _PADDINGS[auto_pad] is not Padding.Explicit and (pads := op.attribute("pads", None)):
        text = f"auto_pad and pads exclude each other, but are {auto_pad} and {pads}"
        is_refused = "Conv" in op.type  # ONNX Runtime's pools pass over the pads.
        if is_refused or any(pads):
            op.flaws.append(Flaw(Code.ATTRIBUTE, text, "Drop pads", is_refused, in_settings=True))
    for attribute, names in (
        ("strides", [along.stride for along in axes]),
        ("dilations", [along.dilation for along in axes]),
        ("pads", [*(along.before for along in axes), *(along.after for along in axes)]),
    ):
        if values := op.attribute(attribute, None):
            if len(values) != len(names):
                raise Invalid(f"{attribute} needs {len(names)} entries, but has {len(values)}")
            fields.update(zip(names, values, strict=True))
    return fields


def _convolution(
    op: OnnxOperator, kinds: Sequence[type[Sliding]], weights: FileTensor, **named: Any
) -> Use:
    kernel = op.attribute("kernel_shape", None)
    actual = (weights.shape or ())[2:]
    if kernel and actual and None not in actual and tuple(kernel) != actual:
        text = f"kernel_shape must be that of the weights, {list(actual)}, but is {kernel}"
        remedy = f"Set kernel_shape to {list(actual)}"
        op.flaws.append(Flaw(Code.ATTRIBUTE, text, remedy, slot="weights", shape=weights.shape))
    kind = _of_rank(kinds, len((op[0].shape or ())[2:] or actual or kernel or ()) or op[0].rank - 2)
    groups = op.attribute("group", 1)
    return op.layer(kind, op[0], weights, groups=groups, **_window(op, kind), **named)


@operator("Conv")
def conv(op: OnnxOperator) -> Use:
    order = "OIK" if len(op[1].shape or ()) not in (3, 4) else None  # Arm NN's differs in 3-D.
    return _convolution(op, _CONVOLUTIONS, op[1], bias=op.optional(2), weights_layout=order)


@operator("ConvTranspose")
def conv_transpose(op: OnnxOperator) -> Use:
    added, size = op.attribute("output_padding", ()), op.attribute("output_shape", ())
    if added and op[1].shape and len(added) != (count := op[1].rank - 2):
        raise Invalid(f"output_padding needs {count} entries, but has {len(added)}")
    use = _convolution(
        op,
        _TRANSPOSED,
        op[1],
        bias=op.optional(2),
        weights_layout="IOK",
        output_padding=added if any(added) else (),
        output_size=size[2:] if size and len(size) == op[1].rank else size,
    )
    kernel = (op[1].shape or ())[2:]
    is_same = cast(Sliding, use.layer).padding.is_same and not size
    return _never_widened(op, use, kernel, added) if is_same and is_known(kernel) else use


def _never_widened(op: OnnxOperator, use: Use, kernel: Ints, added: Sequence[int]) -> Use:
    """SAME needs a negative pad where the stride is longer than the kernel."""
    layer, pads = cast(Sliding, use.layer), {}
    totals = [
        (size - 1) * getattr(layer, along.dilation) + 1 + extra - getattr(layer, along.stride)
        for along, size, extra in zip(layer.directions, kernel, added or repeat(0), strict=False)
    ]
    if min(totals, default=0) >= 0:
        return use
    for along, total in zip(layer.directions, totals, strict=False):
        pads[along.before], pads[along.after] = layer.padding.shares(total)
    text = "with a stride longer than the kernel, ONNX Runtime gives less than SAME asks for"
    op.note_departure(text)
    return replace(use, layer=layer.replace(padding="Explicit", **pads))


@operator("DeformConv")
def deform_conv(op: OnnxOperator) -> Use:
    ranks = {len(x.shape) for x in (op[0], op[1]) if x.shape is not None}
    if len(ranks) > 1:
        text = (
            f"the input has {op[0].rank} axes, so the weights need as many, but have {op[1].rank}"
        )
        raise Invalid(text, Code.RANK)
    if ranks - {4}:
        raise Unsupported(f"a deformable window over {ranks.pop() - 2} axes is not implemented")
    return _convolution(
        op,
        [L.DeformableConvolution2d] * 2,
        op[1],
        offsets=op[2],
        bias=op.optional(3),
        mask=op.optional(4),
        offset_groups=op.attribute("offset_group"),
    )


@operator("ConvInteger")
def conv_integer(op: OnnxOperator) -> Use:
    zero_points = {"input_zero_point": op.optional(2), "weights_zero_point": op.optional(3)}
    return _convolution(op, _INTEGER, op[1], **zero_points)


def linear_encodings(op: OnnxOperator) -> dict[str, FileTensor]:
    """The scales and zero points of a QLinear operator, by slot."""
    return {
        f"{owner}_{part}": op[index + offset]
        for owner, index in (("input", 1), ("weights", 4), ("output", 6))
        for offset, part in enumerate(("scale", "zero_point"))
    }


@operator("QLinearConv")
def qlinear_conv(op: OnnxOperator) -> Use:
    return _convolution(op, _INTEGER, op[3], bias=op.optional(8), **linear_encodings(op))


@operator("MaxPool", "AveragePool", "LpPool")
def pool(op: OnnxOperator) -> Use:
    return window_pool(op, op[0], op.type.removesuffix("Pool"))


def window_pool(op: OnnxOperator, x: FileTensor, pool_type: str) -> Use:
    kernel = op.attribute("kernel_shape") or ()
    kind = _of_rank(_POOLS, len(kernel))
    sizes = {f"pool_{along.name}": n for along, n in zip(kind.directions, kernel, strict=True)}
    ceiling = op.attribute("ceil_mode", 0) == 1
    counts_padding = op.attribute("count_include_pad", 0)
    is_dilated = max(op.attribute("dilations") or [1]) > 1
    if ceiling and counts_padding and is_dilated:
        raise Unsupported(
            "with dilations, ceil_mode and count_include_pad together, ONNX's test suite and "
            "ONNX Runtime divide by different counts"
        )
    if (storage := op.attribute("storage_order", 0)) not in (0, 1):
        raise Invalid(f"storage_order must be 0 or 1, but is {storage}")
    order, window = "ColumnMajor" if storage else "RowMajor", _window(op, kind)
    if window["padding"].is_same and is_dilated:
        op.note_departure("ONNX Runtime pads for SAME as if the window were not dilated")
    return op.layer(
        kind,
        x,
        pool_type=pool_type,
        p=op.attribute("p"),
        output_shape_rounding="Ceiling" if ceiling else "Floor",
        padding_method="IgnoreValue" if counts_padding else "Exclude",
        indices=order if op.output_count > 1 else None,
        **sizes,
        **window,
    )


@operator("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool")
def global_pool(op: OnnxOperator) -> Use:
    pool_type = op.type.removeprefix("Global").removesuffix("Pool")
    return op.layer(L.GlobalPooling, op[0], pool_type=pool_type, p=op.attribute("p"))


@operator("MaxUnpool")
def max_unpool(op: OnnxOperator) -> Use:
    window = {name: op.attribute(name) for name in ("kernel_shape", "strides", "pads")}
    return op.layer(L.MaxUnpool, op[0], op[1], target_shape=op.optional(2), **window)


@operator("Col2Im")
def col2im(op: OnnxOperator) -> Use:
    window = {name: op.attribute(name) for name in ("strides", "pads", "dilations")}
    return op.layer(L.Col2Im, op[0], image_shape=op[1], kernel_shape=op[2], **window)


# Writing


_AUTO_PADS = {Padding.Same: "SAME_UPPER", Padding.SameLower: "SAME_LOWER"}


def _each(w: LayerWriter, part: str) -> list[int]:
    return [getattr(w.layer, getattr(along, part)) for along in w.layer.directions]


def _spatial(w: LayerWriter, shape: Shape) -> list[int | None]:
    axes = w.layer.data_layout.spatial_axes(w.layer.rank)
    return [shape[axis] if shape else None for axis in axes]


def _steps(w: LayerWriter) -> dict[str, Any]:
    dilations = _each(w, "dilation")
    return {"strides": _each(w, "stride"), "dilations": dilations if max(dilations) > 1 else None}


def _pads(windows: Sequence[Window]) -> list[int]:
    return [*(each.before for each in windows), *(each.after for each in windows)]


def _padding(w: LayerWriter, kernel: Sequence[int | None]) -> dict[str, Any]:
    """ONNX Runtime's SAME goes wrong with dilations, or strides that skip elements."""
    layer, strides = w.layer, _each(w, "stride")
    if not layer.padding.is_same:
        is_explicit = layer.padding is Padding.Explicit
        return {"pads": _each(w, "before") + _each(w, "after") if is_explicit else None}
    skips = any(size and stride > size for stride, size in zip(strides, kernel, strict=True))
    if max(_each(w, "dilation")) == 1 and not skips:
        return {"auto_pad": _AUTO_PADS[layer.padding]}
    sizes, windows = _spatial(w, w.site.input().fact.info.shape), []
    for along, size, stride, taps in zip(layer.directions, sizes, strides, kernel, strict=True):
        if taps is None or (size is None and stride > 1 and taps > 1):
            raise NotKnown
        windows.append(layer.window(along, size or 1, -(-(size or 1) // stride), taps))
    return {"pads": _pads(windows)}


def _kernel(w: LayerWriter) -> list[int | None]:
    shape = w.site.input("weights").fact.info.shape
    return [shape[axis] if shape else None for axis in w.layer.weights_axes[1:-1]]


def _filters(w: LayerWriter, *, inputs_first: bool = False) -> Value:
    outputs, *kernel, inputs = w.layer.weights_axes
    channels = (inputs, outputs) if inputs_first else (outputs, inputs)
    return w.transpose(w["weights"], [*channels, *kernel])


def bias_of(w: LayerWriter) -> Value | None:
    bias = w.optional("bias")
    return w.reshape(bias, [-1]) if bias and w.site.input("bias").fact.info.rank != 1 else bias


def _convolution_settings(w: LayerWriter) -> dict[str, Any]:
    layer, kernel = w.layer, _kernel(w)
    if isinstance(layer, L.DepthwiseConvolution2d) or getattr(layer, "auto_groups", False):
        channels = w.size(layer.data_layout.channel_axis(layer.rank))
        groups = channels // w.size(layer.weights_axes[-1], "weights")
    else:
        groups = layer.groups
    return {"group": groups, "kernel_shape": None if None in kernel else kernel, **_steps(w)}


@export(*_CONVOLUTIONS, L.DepthwiseConvolution2d)
def write_conv(w: LayerWriter) -> Results:
    settings = _convolution_settings(w) | _padding(w, _kernel(w))
    return w.in_layout(w.op("Conv", w.channels_first(w.x), _filters(w), bias_of(w), **settings))


@export(L.DeformableConvolution2d)
def write_deform_conv(w: LayerWriter) -> Results:
    x, offsets, mask = (
        x and w.channels_first(x) for x in map(w.optional, ("input", "offsets", "mask"))
    )
    pads = _pads(w.layer.windows(w.site)) if w.layer.padding.is_same else _padding(w, ())["pads"]
    settings = _convolution_settings(w) | {"pads": pads, "offset_group": w.layer.offset_groups}
    return w.in_layout(w.op("DeformConv", x, _filters(w), offsets, bias_of(w), mask, **settings))


def linear_inputs(w: LayerWriter, x: Value, weights: Value) -> list[Value]:
    """Those of a QLinear operator, in its order."""

    def encoding(owner: str, dtype: DataType | None) -> list[Value]:
        return [w[f"{owner}_scale"], w.optional(f"{owner}_zero_point") or w.constant(0, dtype)]

    inputs = [x, *encoding("input", x.dtype), weights, *encoding("weights", weights.dtype)]
    return inputs + encoding("output", w.site.output.dtype)


@export(*_INTEGER)
def write_integer_conv(w: LayerWriter) -> Results:
    x, weights, bias = w.channels_first(w.x), _filters(w), bias_of(w)
    settings = _convolution_settings(w) | _padding(w, _kernel(w))
    if w.optional("output_scale"):
        return w.in_layout(w.op("QLinearConv", *linear_inputs(w, x, weights), bias, **settings))
    zero_points = map(w.optional, ("input_zero_point", "weights_zero_point"))
    return w.in_layout(
        _plus_bias(w, w.op("ConvInteger", x, weights, *zero_points, **settings), bias)
    )


def _plus_bias(w: LayerWriter, sums: Value, bias: Value | None) -> Value:
    ones = [1] * len(w.layer.directions)
    return w.op("Add", sums, w.reshape(bias, [-1, *ones])) if bias else sums


def _crops(w: LayerWriter) -> tuple[list[int], list[int]]:
    """What to cut from the start and the end of all that the kernel reaches. Below 0, to add."""
    layer, before, after = w.layer, [], []
    shapes = (_spatial(w, info.shape) for info in (w.site.input().fact.info, w.site.output))
    is_sized = layer.output_size or layer.has_output_shape
    for n, (along, taps, size, result) in enumerate(
        zip(layer.directions, _kernel(w), *shapes, strict=True)
    ):
        if not (is_sized or layer.padding.is_same):
            pads = [pad.value for pad in layer.pads(along)] or [0, 0]
            before.append(pads[0])
            after.append(pads[1] - (layer.output_padding[n] if layer.output_padding else 0))
            continue
        if not is_sized:  # The crops are then the same at any size.
            size, result = 1, getattr(layer, along.stride)
        if None in (taps, size, result):
            raise NotKnown
        window = layer.window(along, size, result, taps)
        before.append(window.before)
        after.append(window.reach - window.before - result)
    return before, after


@export(*_TRANSPOSED)
def write_conv_transpose(w: LayerWriter) -> Results:
    inputs, bias = (w.channels_first(w.x), _filters(w, inputs_first=True)), bias_of(w)
    before, after = _crops(w)
    added = [max(-crop, 0) for crop in after]
    settings = _convolution_settings(w) | {"pads": before + [max(crop, 0) for crop in after]}
    if all(extra < stride for extra, stride in zip(added, settings["strides"], strict=True)):
        settings["output_padding"] = added if any(added) else None
        return w.in_layout(w.op("ConvTranspose", *inputs, bias, **settings))
    sums = w.pad(w.op("ConvTranspose", *inputs, **settings), [0] * (w.layer.rank + 2) + added)
    return w.in_layout(_plus_bias(w, sums, bias))


def _pooled(w: LayerWriter, pool: Callable[..., Value], x: Value) -> Value:
    if w.layer.pool_type == "L2":
        return w.op("Sqrt", pool("Average", w.op("Mul", x, x)))
    return pool(w.layer.pool_type, x)


def _pool_settings(w: LayerWriter, kind: str) -> dict[str, Any]:
    is_padded = kind == "Average" and getattr(w.layer, "padding_method", None) == "IgnoreValue"
    return {"p": w.layer.p if kind == "Lp" else None, "count_include_pad": is_padded or None}


@export(L.GlobalPooling)
def write_global_pool(w: LayerWriter) -> Results:
    return _pooled(w, lambda kind, x: w.op(f"Global{kind}Pool", x, **_pool_settings(w, kind)), w.x)


@export(*_POOLS)
def write_pool(w: LayerWriter) -> Results:
    layer, x = w.layer, w.channels_first(w.x)
    if layer.pool_type == "Max" and x.dtype in INTEGERS and x.dtype.bits > 8:
        x = w.cast(x, DataType.Float64)  # MaxPool takes no wider integers.
    kernel = layer.kernel_shape(w.site)
    ceiling = layer.output_shape_rounding == "Ceiling" and not layer.padding.is_same
    is_plain = any(_each(w, "stride")) and not layer.counts_overhang
    window = {"kernel_shape": kernel, "ceil_mode": ceiling or None, **_steps(w)}
    if is_plain:
        window |= _padding(w, kernel)
        is_plain = all(
            pad < size for pad, size in zip(window.get("pads") or (), kernel * 2, strict=False)
        )
    if w.wanted > 1:
        if layer.data_layout.channels_last:
            raise Inexpressible("ONNX counts the positions of maxima only with channels first")
        return w.ops("MaxPool", 2, x, storage_order=layer.indices == "ColumnMajor", **window)
    if not is_plain or (ceiling and _lacks_ceiling(w)):
        return w.in_layout(_pooled(w, partial(_pool_after_pad, w), x))
    return w.in_layout(
        _pooled(w, lambda kind, x: w.op(f"{kind}Pool", x, **window, **_pool_settings(w, kind)), x)
    )


def _lacks_ceiling(w: LayerWriter) -> bool:
    """It came in opset 10. Until 22, inference counts a last window that starts in the padding."""
    if w.opset >= 22 or not is_known(w.site.input().fact.info.shape):
        return False
    windows = w.layer.windows(w.site)
    return w.opset < 10 or any(each.past_end < each.after for each in windows)


def _pool_after_pad(w: LayerWriter, kind: str, x: Value) -> Value:
    """For windows that ONNX's pools cannot place, such as those that hold only padding."""
    windows = w.layer.windows(w.site)
    pads = [0, 0, *(each.before for each in windows), 0, 0, *(each.past_end for each in windows)]
    steps = _steps(w) | {"strides": [each.stride for each in windows]}
    power = w.layer.p if kind == "Lp" else None
    padded = w.pad(x, pads, -math.inf if kind == "Max" else None)
    y = w.op(
        f"{kind}Pool", padded, kernel_shape=[each.kernel for each in windows], p=power, **steps
    )
    with_padding = kind == "Average" and w.layer.padding_method == "IgnoreValue"
    counts = reduce(np.multiply.outer, [each.counts(with_padding) for each in windows])
    if kind == "Average":
        return w.op("Mul", y, math.prod(each.kernel for each in windows) / np.maximum(counts, 1))
    return y if counts.all() or kind == "Lp" else w.op("Where", counts > 0, y, 0)


def _lists(w: LayerWriter, *names: str) -> dict[str, Any]:
    return {name: value or None for name, value in w.fields(*names).items()}


@export(L.MaxUnpool)
def write_max_unpool(w: LayerWriter) -> Results:
    window = _lists(w, "kernel_shape", "strides", "pads")
    return w.op("MaxUnpool", *w.inputs, w.field("target_shape") or None, **window)


@export(L.Col2Im)
def write_col2im(w: LayerWriter) -> Results:
    window = _lists(w, "strides", "pads", "dilations")
    return w.op("Col2Im", w.x, w.field("image_shape"), w.field("kernel_shape"), **window)
