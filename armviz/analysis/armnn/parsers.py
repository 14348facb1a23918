"""What Arm NN's TFLite and ONNX parsers share: their operators, and their need for constants."""

from collections.abc import Iterator

import numpy as np

from armviz import layers as L
from armviz.analysis.armnn.findings import Finding, Rule, refusal
from armviz.analysis.armnn.neighbours import Neighbours
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.dialect import ARMNN
from armviz.core.tensors.dtypes import DataType


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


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
OPERATORS = {"TFLite": names(_TFLITE), "ONNX": names(_ONNX)}
_ONNX_NAMES = {
    "BatchMatMul": "MatMul",
    "BoundedReLu": "Clip",
    "Convolution1d": "Conv",
    "Convolution2d": "Conv",
    "Convolution3d": "Conv",
    "DepthwiseConvolution2d": "Conv",
    "ExpandDims": "Unsqueeze",
    "FullyConnected": "Gemm",
    "LeakyReLu": "LeakyRelu",
    "ReLu": "Relu",
    "TanH": "Tanh",
}
_PARSED_TYPES = {
    "TFLite": {
        DataType.Unsigned8: DataType.QAsymmU8,
        DataType.Signed8: DataType.QSymmS8,
        DataType.Signed16: DataType.QSymmS16,
    },
    "ONNX": {DataType.Signed64: DataType.Signed32},
}


def needs_parser(site: Site) -> bool:
    """Whether the graph reaches Arm NN through a parser, rather than being its own."""
    return site.dialect is not ARMNN


def is_tflite(site: Site) -> bool:
    return site.dialect.name == "TFLite"


def operator_of(site: Site) -> str:
    """The file's name for a layer or, if an edit added or retyped it, the one that it would get."""
    node, dialect = site.node, site.dialect
    if node.operator or not site.inputs:
        return node.operator
    if dialect.operator_of:
        return dialect.operator_of(site.layer)
    return _onnx_operator(site.layer) if needs_parser(site) else ""


def _onnx_operator(layer: Layer) -> str:
    """Right for what the parser has. Any other layer goes by its own title."""
    if isinstance(layer, L.Pooling2d) and layer.pool_type in ("Max", "Average"):
        return f"{layer.pool_type}Pool"
    if isinstance(layer, L.GlobalPooling):
        return f"Global{layer.pool_type}Pool"
    return _ONNX_NAMES.get(layer.title, layer.title)


def is_parsed(site: Site) -> bool:
    """Whether the layer stands for an operator that a parser turns into Arm NN's own layers."""
    return operator_of(site) in OPERATORS.get(site.dialect.name, ())


def as_parsed(site: Site, dtype: DataType) -> DataType:
    """The type that Arm NN's layers get for one of the file's."""
    return _PARSED_TYPES.get(site.dialect.name, {}).get(dtype, dtype)


def field_tensors(site: Site) -> dict[str, str]:
    """The fields that the file gives as constant tensors, with their types."""
    return dict(site.node.origin.field_tensors) if site.node.origin else {}


def open_axes(site: Site) -> tuple[int, ...] | None:
    """The output's axes whose sizes the file leaves open. None if it states no shape."""
    return site.node.origin.open_axes if site.node.origin else None


def unknown_operator(site: Site) -> Iterator[Finding]:
    operator, dialect = operator_of(site), site.dialect.name
    if operator and dialect in OPERATORS and not is_parsed(site):
        yield refusal(Rule.OPERATOR, f"Arm NN's {dialect} parser has no {operator} operator")


def negative_axes(site: Site, field: str, rank: int) -> Finding:
    given = np.array(getattr(site.layer, field))
    text = f"Arm NN's {site.dialect.name} parser needs {field} counted from 0, not {given.tolist()}"
    return refusal(
        Rule.NEGATIVE_AXIS, text, field=field, suggest=[{field: (given % rank).tolist()}]
    )


def computed_feeds(around: Neighbours, site: Site) -> list[Operand]:
    return [feed for feed in site.feeds.values() if not around.is_constant(feed)]


def computed_field(site: Site, feed: Operand, rule: Rule = Rule.COMPUTED_FIELD) -> Finding:
    text = f"Arm NN needs {feed.slot} to be constant, but {feed.name} computes it"
    return refusal(rule, text, slot=feed.slot, suggest=as_constants(site))


def as_constants(site: Site) -> list[dict[str, object]]:
    """The fields' values in place of their feeds, if no data can change them."""
    if any(feed.value is None for feed in site.feeds.values()):
        return []
    own = vars(site.node.layer)
    return [{name: value for name, value in vars(site.layer).items() if value != own[name]}]


def fed_fields(around: Neighbours, site: Site) -> Iterator[Finding]:
    """Where no parser stands between: Arm NN's layers take no tensor for a field."""
    for feed in computed_feeds(around, site):
        yield computed_field(site, feed, Rule.FED_FIELD)
