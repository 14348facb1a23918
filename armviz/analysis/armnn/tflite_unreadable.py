"""What stops Arm NN's TFLite parser."""

from collections.abc import Iterator

import numpy as np

from armviz import layers as L
from armviz.analysis.armnn.findings import Finding, Rule, refusal
from armviz.analysis.armnn.neighbours import Neighbours
from armviz.analysis.armnn.parsers import (
    computed_feeds,
    computed_field,
    field_tensors,
    is_tflite,
    names,
    negative_axes,
    operator_of,
)
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.tensor import TensorInfo

_KEEP_INPUT_SCALE = names("""
    AVERAGE_POOL_2D BATCH_TO_SPACE_ND EXPAND_DIMS MAX_POOL_2D MAXIMUM MINIMUM POW PRELU RESHAPE
    RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SLICE SPACE_TO_BATCH_ND SQUARE SQUARED_DIFFERENCE
    STRIDED_SLICE TRANSPOSE
""")
_EQUAL_INPUT_SCALES = names(
    "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MINIMUM NOT_EQUAL POW SQUARED_DIFFERENCE"
)
_NEED_OPTIONS = names("""
    AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION CONV_2D DEPTH_TO_SPACE DEPTHWISE_CONV_2D
    FULLY_CONNECTED GATHER LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION MAX_POOL_2D MIRROR_PAD PACK
    REDUCE_MAX REDUCE_MIN REDUCE_PROD RESIZE_BILINEAR SOFTMAX SPACE_TO_DEPTH SPLIT SQUEEZE
    STRIDED_SLICE SUM TRANSPOSE_CONV UNPACK
""")
_HOLD_WEIGHTS = (L.DetectionPostProcess, L.TransposeConvolution2d, L.UnidirectionalSequenceLstm)
_INT32_FIELDS = names("MIRROR_PAD RESHAPE SLICE SPLIT_V STRIDED_SLICE TILE")
"""The parser copies these operators' constants as if they were 32-bit, whatever their type."""


def second_subgraph(site: Site) -> Iterator[Finding]:
    if is_tflite(site) and (origin := site.node.origin) and (count := origin.subgraph_count) > 1:
        text = f"Arm NN's TFLite parser takes one subgraph, but the file has {count}"
        yield refusal(Rule.SUBGRAPHS, text)


def spelling(around: Neighbours, site: Site) -> Iterator[Finding]:
    """What LiteRT lets a file leave out, and the parser does not."""
    operator, origin = operator_of(site), site.node.origin
    if origin and operator in _NEED_OPTIONS and not origin.has_options:
        text = f"Arm NN's TFLite parser crashes on a {operator} that has no table of options"
        yield refusal(Rule.OPTIONS, text)
    is_bare_pad = vars(site.layer).get("pad_value") is None and not site.feeds
    if is_bare_pad and operator == "PADV2":
        yield refusal(Rule.PAD_VALUE, "Arm NN's TFLite parser needs PADV2's third input")


def fused_activation(around: Neighbours, site: Site) -> Iterator[Finding]:
    rule, fused = Rule.FUSED_ACTIVATION, getattr(site.layer, "fused_activation", None)
    if isinstance(site.layer, L.TransposeConvolution2d):  # The parser never reads the option.
        return
    if fused is L.FusedActivation.ReLuN1To1:
        yield refusal(rule, f"Arm NN's TFLite parser cannot fuse {fused}", field="fused_activation")
    elif litert_skips(site, "SIGN_BIT"):
        yield refusal(rule, "Arm NN's TFLite parser cannot fuse SIGN_BIT")


def litert_skips(site: Site, activation: str) -> bool:
    """Such an activation is in no field. Only the reader's warning tells of it."""
    flaws = site.node.record.flaws if site.node.record else ()
    return any(f"fused activation {activation} " in flaw.text for flaw in flaws)


def constants(around: Neighbours, site: Site) -> Iterator[Finding]:
    """The parser stops if a tensor that it needs the data of is computed, or of another type."""
    for feed in computed_feeds(around, site):
        if not _is_passed_over(site):
            yield computed_field(site, feed)
    yield from _field_types(site)
    if isinstance(site.layer, _HOLD_WEIGHTS):
        for held in site.inputs:
            if not (held.is_data or around.is_constant(held)):
                text = f"Arm NN needs {held.slot} to be constant, but {held.name} computes it"
                yield refusal(Rule.COMPUTED_WEIGHTS, text, slot=held.slot)


def forms(around: Neighbours, site: Site) -> Iterator[Finding]:
    """The forms of an operator that stop the parser."""
    yield from _equal_scales(site)
    match layer := site.layer:
        case L.Splitter(drop_axis=True) if layer.axis < 0:
            yield negative_axes(site, "axis", site.input().rank)
        case L.Reshape() | L.Squeeze() | L.Splitter() if site.output.shape == ():
            text = f"Arm NN has no rank 0, but the output is a scalar, since {site.input()}"
            yield refusal(Rule.SCALAR, text)
        case L.Squeeze():
            yield from _squeeze(site, layer)
        case L.SpaceToDepth() | L.DepthToSpace() if layer.block_size < 2:
            text = f"Arm NN's TFLite parser needs a block_size of 2 or more, not {layer.block_size}"
            yield refusal(Rule.BLOCK_SIZE, text, field="block_size")
        case L.Gather() if layer.batch_dims:
            text = f"Arm NN's Gather has no batch_dims, which is {layer.batch_dims}"
            yield refusal(Rule.SETTING, text, field="batch_dims")
        case L.Gather() if (indices := site.input("indices")).rank == 0 and site.input().rank > 1:
            text = f"Arm NN has no rank 0, so it expects {indices.name} to leave an axis behind"
            yield refusal(Rule.SCALAR, text, clashes=[indices.at()])


def _field_types(site: Site) -> Iterator[Finding]:
    for field, dtype in field_tensors(site).items():
        text = f"Arm NN's TFLite parser reads {field} as Signed32, but the file has {dtype}"
        if dtype not in (DataType.Signed32, DataType.Signed64):
            yield refusal(Rule.TENSOR_TYPE, text, field=field)
        elif dtype == DataType.Signed64 and operator_of(site) in _INT32_FIELDS:
            values = np.ravel(getattr(site.layer, field, None) or ()).astype("<i8")
            if (read := values.view("<i4")[: values.size].tolist()) != values.tolist():
                text += f", so {values.tolist()} becomes {read}"
                yield refusal(Rule.INT64_FIELD, text, field=field)


def _is_passed_over(site: Site) -> bool:
    """Whether the parser goes on without a tensor that it cannot read."""
    is_lenient = isinstance(site.layer, L.Reshape | L.Pad | L.TransposeConvolution2d)
    return is_lenient and operator_of(site) != "MIRROR_PAD"


def _equal_scales(site: Site) -> Iterator[Finding]:
    operator, others = operator_of(site), dict[str, TensorInfo]()
    if operator in _EQUAL_INPUT_SCALES:
        others |= {x.name: x.info for x in site.inputs[1:]}
    if operator in _KEEP_INPUT_SCALE:
        others["the output"] = site.output
    for name, info in others.items():
        x = site.input()
        if x.dtype.numpy.itemsize <= 2 and not info.same_encoding(x.info):
            yield refusal(
                Rule.EQUAL_SCALES,
                f"Arm NN's TFLite parser needs one scale and offset here, but {x.name} is "
                f"{x.info.formula} and {name} is {info.formula}",
                clashes=[x.at()],
            )


def _squeeze(site: Site, layer: L.Squeeze) -> Iterator[Finding]:
    x, axes = site.input(), layer.axes or ()
    if x.rank > 4:
        text = f"Arm NN's TFLite parser squeezes at most 4 axes, but {x}"
        yield refusal(Rule.PARSED_RANK, text, clashes=[x.at()])
    elif len(axes) > 1 and min(axes) < 0:
        yield negative_axes(site, "axes", x.rank)
