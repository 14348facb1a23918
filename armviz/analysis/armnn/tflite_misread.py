"""What Arm NN's TFLite parser makes other layers of than the file means."""

import math
from collections.abc import Iterator

import numpy as np

from armviz import layers as L
from armviz.analysis.armnn.findings import Finding, Rule, mistake, refusal
from armviz.analysis.armnn.neighbours import Neighbours
from armviz.analysis.armnn.parsers import (
    as_constants,
    computed_feeds,
    computed_field,
    names,
    negative_axes,
    open_axes,
    operator_of,
)
from armviz.analysis.armnn.tflite_unreadable import litert_skips
from armviz.core.inference.declarations import declared_shape
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import FLOATS, DataType
from armviz.core.tensors.shapes import format_shape
from armviz.layers._rules.weights import Weighted

_COPY_STORED_VALUES = names(
    "GATHER GATHER_ND MIRROR_PAD PAD REVERSE_V2 SPACE_TO_DEPTH SPLIT SPLIT_V TILE"
)
"""LiteRT ignores their outputs' scales, but Arm NN's layers do not."""
_KEEP_SIGNS = (L.ExpandDims, L.Gather, L.Reshape, L.Slice, L.Squeeze, L.StridedSlice)


def settings(site: Site) -> Iterator[Finding]:
    match layer := site.layer:
        case L.Stack() if layer.axis < 0:
            yield negative_axes(site, "axis", site.input().rank + 1)
        case L.Stack() if site.input().rank == 0:
            text = "Arm NN has no rank 0, so it would stack these scalars into a matrix"
            yield refusal(Rule.SCALAR, text)
        case L.ExpandDims() if site.input().rank == 0:
            text = f"Arm NN has no rank 0, so it makes 1×1 of the scalar {site.input().name}, not 1"
            yield mistake(Rule.SCALAR, text)
        case L.StridedSlice():
            yield from _strided_slice(site, layer)
        case L.Resize():
            yield from _resize(site, layer)
        case L.Pad(pad_value=float(stored)) if site.output.dtype not in FLOATS:
            yield from _pad_value(site, stored)
        case L.TransposeConvolution2d() if layer.fused_activation:
            text = f"Arm NN's TFLite parser drops this layer's fused {layer.fused_activation}"
            yield mistake(Rule.FUSED_ACTIVATION, text, field="fused_activation")
        case _ if litert_skips(site, "TANH") and not isinstance(layer, L.TransposeConvolution2d):
            text = "Arm NN applies the fused TANH that LiteRT skips"
            if site.output.dtype is DataType.Signed32:
                yield refusal(Rule.FUSED_INTEGERS, f"{text}, and that does not take Signed32")
            else:
                yield mistake(Rule.FUSED_ACTIVATION, text)
        case L.UnidirectionalSequenceLstm():
            text = "Arm NN does not start a TFLite LSTM's state variables at zero"
            yield mistake(Rule.LSTM_STATE, text)


def open_sizes(site: Site) -> Iterator[Finding]:
    """Where the file has -1 for one of an output's sizes, the parser must infer it."""
    if not (axes := open_axes(site)):
        return
    has = f"the file has -1 for axis {axes[-1]}"
    if isinstance(site.layer, L.Splitter) and axes[-1] > 0:
        text = f"Arm NN's TFLite parser infers only a split's batch, but {has}"
        yield refusal(Rule.OPEN_SIZE, text)
    elif isinstance(site.layer, L.FullyConnected) and (site.output.rank or 0) > 2:
        text = f"Arm NN's TFLite parser ignores keep_num_dims, since {has}, and gives 2 axes"
        yield mistake(Rule.OPEN_SIZE, f"{text} for {site.output.rank}", field="keep_num_dims")


def scales(site: Site) -> Iterator[Finding]:
    if operator_of(site) in _COPY_STORED_VALUES:
        yield from _requantized(site)
    if isinstance(site.layer, Weighted):
        yield from _unscaled_bias(site)


def _requantized(site: Site) -> Iterator[Finding]:
    x = site.input()
    for info in site.outputs:
        if info.is_quantized and not info.same_encoding(x.info):
            text = f"LiteRT copies {x.name}'s stored values, but Arm NN converts them"
            yield mistake(Rule.REQUANTIZED, f"{text} from {x.info.formula} to {info.formula}")
            return


def _unscaled_bias(site: Site) -> Iterator[Finding]:
    bias = site.optional("bias")
    if bias and site.input().info.is_quantized and not bias.info.is_quantized:
        text = f"Arm NN reads {bias.name} with a scale of 1, since it has none"
        yield mistake(
            Rule.BIAS_SCALE, f"{text}, but LiteRT multiplies the input's and the weights'"
        )


def _strided_slice(site: Site, layer: L.StridedSlice) -> Iterator[Finding]:
    for field in ("ellipsis_mask", "new_axis_mask", "end_is_offset"):
        if getattr(layer, field):
            text = f"Arm NN ignores {field}, which is {getattr(layer, field)}"
            yield refusal(Rule.SLICE_MASKS, f"{text}, and so infers another shape", field=field)
    if len(layer.begin) != (x := site.input()).rank:
        text = f"Arm NN needs a begin for each axis, but there are {len(layer.begin)} and {x}"
        yield refusal(Rule.SLICE_MASKS, text, field="begin")


def _resize(site: Site, layer: L.Resize) -> Iterator[Finding]:
    flags = ["half_pixel_centers"]
    flags += [] if layer.method is L.ResizeMethod.Bilinear else ["align_corners"]
    if (flag := next((name for name in flags if getattr(layer, name)), None)) is None:
        return
    plain, result = layer.replace(**dict.fromkeys(flags, False)), site.output.shape or (None,) * 4
    for axis in layer.data_layout.spatial_axes(4):
        source, target = site.input().shape[axis], result[axis]
        if source is None or target is None or _samples_differ(layer, plain, source, target):
            sizes = f"from {source or '?'} to {target or '?'}"
            text = f"Arm NN's TFLite parser drops {flag}, so {sizes} it samples at other points"
            yield mistake(Rule.RESIZE_FLAG, text, field=flag)
            return


def _samples_differ(a: L.Resize, b: L.Resize, source: int, target: int) -> bool:
    if source == 1 or target > 2**16:  # Too many points would take long to compare.
        return source > 1
    first, second = (
        s.lower + s.weight * (s.upper - s.lower)
        for s in (a.sampling(source, target), b.sampling(source, target))
    )
    return not np.allclose(first, second)


def _pad_value(site: Site, stored: float) -> Iterator[Finding]:
    output = site.output
    if isinstance(output.scale, tuple) or isinstance(output.offset, tuple):
        return
    real = output.scale * (stored - output.offset)
    if output.dtype.bits == 16:
        text = f"Arm NN's TFLite parser cannot read a {output.dtype} pad value"
        yield refusal(Rule.PAD_VALUE, text, field="pad_value")
    elif round(real) != stored and site.output.shape != site.input().shape:
        yield mistake(
            Rule.PAD_VALUE,
            f"Arm NN's TFLite parser dequantizes the pad value {stored:g} to {real:g}, and then "
            "stores that",
            field="pad_value",
        )


def unread_inputs(around: Neighbours, site: Site) -> Iterator[Finding]:
    """The computed fields that the parser goes on without."""
    for feed in computed_feeds(around, site):
        if isinstance(site.layer, L.Reshape):
            yield from _stored_sizes(site, feed)
        elif feed.slot == "pad_value":
            text = f"Arm NN's TFLite parser pads with zeros, since {feed.name} is not a constant"
            yield mistake(Rule.COMPUTED_FIELD, text, slot=feed.slot, suggest=as_constants(site))
        elif getattr(site.layer, "padding", None) is not L.Padding.Valid:  # That size is inferred.
            yield computed_field(site, feed)


def _stored_sizes(site: Site, feed: Operand) -> Iterator[Finding]:
    if (declared := declared_shape(site)) is None:
        yield computed_field(site, feed)
        return
    stored = [size or 1 for size in declared]  # A file stores 1 for an open size.
    if math.prod(stored) != math.prod(site.input().known_shape):
        yield refusal(
            Rule.COMPUTED_FIELD,
            f"Arm NN never computes a Reshape's sizes and takes those stored in the file, "
            f"{format_shape(stored)}, but {site.input()}",
            slot=feed.slot,
            suggest=as_constants(site),
        )


def floor_div(around: Neighbours, site: Site) -> Iterator[Finding]:
    if operator_of(site) != "FLOOR_DIV" or (dtype := site.output.dtype) in FLOATS:
        return
    if dtype is not DataType.Signed32:
        text = f"Arm NN's TFLite parser puts a Floor after a Div, and Floor does not take {dtype}"
        yield refusal(Rule.FLOOR_DIV, text)
    elif signed := [x for x in site.inputs if _may_be_negative(around, x)]:
        text = "Arm NN's TFLite parser makes a plain Div of this, so -7 // 2 is -3 and not -4"
        yield mistake(Rule.FLOOR_DIV, f"{text}, and {signed[0].name} may be negative")


def _may_be_negative(around: Neighbours, x: Operand) -> bool:
    while x.value is None:
        site = around.producer(x)
        if site.errors or not isinstance(site.layer, _KEEP_SIGNS):
            return not isinstance(site.layer, L.ArgMinMax | L.Shape)
        x = site.input()
    return bool((x.value < 0).any())
