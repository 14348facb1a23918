"""What Arm NN's TFLite and ONNX parsers cannot read, or read wrongly."""

import math
from collections.abc import Iterator

import numpy as np

from armviz import layers as L
from armviz.analysis.armnn.findings import mistake, refusal
from armviz.core.inference.declarations import declared_shape
from armviz.core.inference.diagnostics import Fault
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.dialect import ARMNN
from armviz.core.tensors.shapes import format_shape

_TFLITE = """
    ABS ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CAST CEIL CONCATENATION
    CONV_2D DEPTH_TO_SPACE DEPTHWISE_CONV_2D DEQUANTIZE DIV ELU EQUAL EXP EXPAND_DIMS FLOOR_DIV
    FULLY_CONNECTED GATHER GATHER_ND GREATER GREATER_EQUAL HARD_SWISH L2_NORMALIZATION LEAKY_RELU
    LESS LESS_EQUAL LOCAL_RESPONSE_NORMALIZATION LOG LOG_SOFTMAX LOGICAL_NOT LOGISTIC MAX_POOL_2D
    MAXIMUM MEAN MINIMUM MIRROR_PAD MUL NEG NOT_EQUAL PACK PAD PADV2 POW PRELU QUANTIZE REDUCE_MAX
    REDUCE_MIN REDUCE_PROD RELU RELU6 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2
    RSQRT SHAPE SIN SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARE
    SQUARED_DIFFERENCE SQUEEZE STRIDED_SLICE SUB SUM TANH TILE TRANSPOSE TRANSPOSE_CONV
    UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK TFLite_Detection_PostProcess
"""
_ONNX = """
    Add AveragePool BatchNormalization Clip Concat Constant Conv Flatten Gather Gemm
    GlobalAveragePool LeakyRelu MatMul MaxPool Relu Reshape Shape Sigmoid Tanh Unsqueeze
"""
_OPERATORS = {"TFLite": frozenset(_TFLITE.split()), "ONNX": frozenset(_ONNX.split())}


def needs_parser(site: Site) -> bool:
    """Whether the graph reaches Arm NN through a parser, rather than being its own."""
    return site.options.dialect is not ARMNN


def is_tflite(site: Site) -> bool:
    return site.options.dialect.name == "TFLite"


def is_parsed(site: Site) -> bool:
    """Whether the layer stands for an operator that a parser turns into Arm NN's own layers."""
    origin = site.node.origin
    return origin is not None and origin.operator in _OPERATORS.get(site.options.dialect.name, ())


def second_subgraph(site: Site) -> Iterator[Fault]:
    if is_tflite(site) and (origin := site.node.origin) and (count := origin.subgraph_count) > 1:
        yield refusal(f"Arm NN's TFLite parser takes one subgraph, but the file has {count}")


def unknown_operator(site: Site) -> Iterator[Fault]:
    origin, dialect = site.node.origin, site.options.dialect.name
    if origin and dialect in _OPERATORS and not is_parsed(site):
        yield refusal(f"Arm NN's {dialect} parser has no {origin.operator} operator")


def computed_fields(network: Network, site: Site) -> Iterator[Fault]:
    for slot, feed in site.feeds.items():
        if feed.source is None or isinstance(network[feed.source.layer].layer, L.Constant):
            continue
        declared = declared_shape(site)
        if declared is None or not (is_tflite(site) and isinstance(site.layer, L.Reshape)):
            text = f"Arm NN needs {slot} to be constant, but {feed.name} computes it"
            yield refusal(text, slot=slot, suggest=[_as_constants(site)])
            continue
        stored = [size or 1 for size in declared]  # A file stores 1 for an open size.
        if math.prod(stored) != math.prod(site.input().known_shape):
            yield refusal(
                f"Arm NN never computes a Reshape's sizes and takes those stored in the file, "
                f"{format_shape(stored)}, but {site.input()}",
                slot=slot,
                suggest=[_as_constants(site)],
            )


def _as_constants(site: Site) -> dict[str, object]:
    own = vars(site.node.layer)
    return {name: value for name, value in vars(site.layer).items() if value != own[name]}


def tflite_options(site: Site) -> Iterator[Fault]:
    if not is_tflite(site):
        return
    if (fused := getattr(site.layer, "fused_activation", None)) is L.FusedActivation.ReLuN1To1:
        yield refusal(f"Arm NN's TFLite parser cannot fuse {fused}", field="fused_activation")
    match layer := site.layer:
        case L.Stack() | L.Splitter():
            yield from _packing(site, layer)
        case L.StridedSlice():
            yield from _strided_slice(layer)
        case L.Resize():
            yield from _resize(site, layer)
        case L.Gather() if (indices := site.input("indices")).rank == 0:
            text = f"Arm NN has no rank 0, so it expects {indices.name} to leave an axis behind"
            yield refusal(text, clashes=[indices.at()])
        case L.Pad(pad_value=float(stored)) if site.output.is_quantized:
            yield from _pad_value(site, stored)
        case L.UnidirectionalSequenceLstm() if is_parsed(site):
            yield mistake("Arm NN does not start a TFLite LSTM's state variables at zero")


def _packing(site: Site, layer: L.Stack | L.Splitter) -> Iterator[Fault]:
    stacks, x = isinstance(layer, L.Stack), site.input()
    if layer.axis < 0 and (isinstance(layer, L.Stack) or layer.drop_axis):
        text = f"Arm NN's TFLite parser needs this axis counted from 0, but it is {layer.axis}"
        yield refusal(text, field="axis", suggest=[{"axis": layer.axis + x.rank + stacks}])
    elif stacks and x.rank == 0:
        yield refusal("Arm NN has no rank 0, so it would stack these scalars into a matrix")


def _strided_slice(layer: L.StridedSlice) -> Iterator[Fault]:
    for mask in ("ellipsis_mask", "new_axis_mask"):
        if getattr(layer, mask):
            yield refusal(f"Arm NN ignores {mask}, and so infers another shape", field=mask)
    for axis, (begin, end) in enumerate(zip(layer.begin, layer.end, strict=False)):
        if begin is None or end is None:
            continue
        if layer.shrink_axis_mask >> axis & 1 and abs(end - begin) > 1:
            yield refusal(
                f"Arm NN shrinks an axis only if begin and end are at most 1 apart, but on axis "
                f"{axis} they are {begin} and {end}",
                field="end",
                suggest=[{"end": (*layer.end[:axis], begin + 1, *layer.end[axis + 1 :])}],
            )


def _resize(site: Site, layer: L.Resize) -> Iterator[Fault]:
    flag = "half_pixel_centers" if layer.half_pixel_centers else "align_corners"
    is_read = flag == "align_corners" and layer.method is L.ResizeMethod.Bilinear
    if is_read or not getattr(layer, flag):
        return
    plain = layer.replace(**{flag: False})
    for axis in layer.data_layout.spatial_axes(4):
        source, target = site.input().known_shape[axis], site.known_output_shape()[axis]
        if source > 1 and (target > 2**16 or _samples_differ(layer, plain, source, target)):
            text = f"Arm NN's TFLite parser drops {flag}, so it samples at other points"
            yield mistake(text, field=flag, suggest=[{flag: False}])
            return


def _samples_differ(a: L.Resize, b: L.Resize, source: int, target: int) -> bool:
    first, second = (
        s.lower + s.weight * (s.upper - s.lower)
        for s in (a.sampling(source, target), b.sampling(source, target))
    )
    return not np.allclose(first, second)


def _pad_value(site: Site, stored: float) -> Iterator[Fault]:
    output = site.output
    if isinstance(output.scale, tuple) or isinstance(output.offset, tuple):
        return
    real = output.scale * (stored - output.offset)
    if round(real) != stored and not site.layer.idle_fields():
        yield mistake(
            f"Arm NN's TFLite parser dequantizes the pad value {stored:g} to {real:g}, and then "
            "stores that",
            field="pad_value",
            suggest=[{"pad_value": None}],
        )
