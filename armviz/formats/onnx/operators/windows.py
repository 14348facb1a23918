"""Convolutions and pools."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any, cast

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.layer.fields import Ints
from armviz.core.layer.record import Flaw
from armviz.core.tensors.shapes import is_known
from armviz.formats.onnx.choices import choice
from armviz.formats.onnx.operators import (
    FileTensor,
    Invalid,
    OnnxOperator,
    Unsupported,
    Use,
    operator,
)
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
    auto_pad, axes = choice(op, "auto_pad", _PADDINGS, "NOTSET"), kind.directions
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
    op.flaws.append(Flaw(Code.RUNTIME_DEPARTS, text, is_error=False, in_settings=True))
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
    ceiling, counts_padding = (
        op.attribute("ceil_mode", 0) == 1,
        op.attribute("count_include_pad", 0),
    )
    if ceiling and counts_padding and max(op.attribute("dilations") or [1]) > 1:
        raise Unsupported(
            "with dilations, ceil_mode and count_include_pad together, ONNX's test suite and "
            "ONNX Runtime divide by different counts"
        )
    if (storage := op.attribute("storage_order", 0)) not in (0, 1):
        raise Invalid(f"storage_order must be 0 or 1, but is {storage}")
    order = "ColumnMajor" if storage else "RowMajor"
    return op.layer(
        kind,
        x,
        pool_type=pool_type,
        p=op.attribute("p"),
        output_shape_rounding="Ceiling" if ceiling else "Floor",
        padding_method="IgnoreValue" if counts_padding else "Exclude",
        indices=order if op.output_count > 1 else None,
        **sizes,
        **_window(op, kind),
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
