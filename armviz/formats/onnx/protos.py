"""The one place that imports `onnx`, which is an extra."""

from collections.abc import Iterable, Iterator
from typing import Any

from armviz.core.errors import FormatError

try:
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    from onnx import (
        IR_VERSION,
        AttributeProto,
        FunctionProto,
        GraphProto,
        ModelProto,
        NodeProto,
        SparseTensorProto,
        TensorProto,
        TypeProto,
        ValueInfoProto,
        __version__,
        checker,
        defs,
        helper,
        numpy_helper,
        shape_inference,
    )
except ImportError:
    raise FormatError(
        'Reading ONNX models needs the onnx package: pip install "armviz[onnx]"'
    ) from None

ONNX_RELEASE: str = __version__

__all__ = [
    "IR_VERSION",
    "ONNX_RELEASE",
    "AttributeProto",
    "DecodeError",
    "FunctionProto",
    "GraphProto",
    "ModelProto",
    "NodeProto",
    "SparseTensorProto",
    "TensorProto",
    "TypeProto",
    "ValueInfoProto",
    "checker",
    "defs",
    "graphs_in",
    "helper",
    "numpy_helper",
    "opsets_of",
    "shape_inference",
    "tensors_in",
    "text",
]


def text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")


def opsets_of(imports: Iterable[Any]) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else text(each.domain): each.version for each in imports}


def graphs_in(graph: GraphProto) -> Iterator[GraphProto]:
    """This graph and all within it."""
    yield graph
    for attribute in (each for node in graph.node for each in node.attribute):
        if attribute.HasField("g"):
            yield from graphs_in(attribute.g)


def tensors_in(model: ModelProto) -> Iterator[TensorProto]:
    """The main graph's initializers come first."""
    yield from _in_graph(model.graph)
    for function in model.functions:
        yield from _in_attributes(function.attribute_proto)
        yield from _in_attributes(each for node in function.node for each in node.attribute)
    for training in model.training_info:
        yield from (*_in_graph(training.initialization), *_in_graph(training.algorithm))


def _in_graph(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    yield from _in_attributes(each for node in graph.node for each in node.attribute)


def _in_attributes(attributes: Iterable[AttributeProto]) -> Iterator[TensorProto]:
    for each in attributes:
        if each.HasField("t"):
            yield each.t
        elif each.HasField("sparse_tensor"):
            yield from (each.sparse_tensor.values, each.sparse_tensor.indices)
        elif each.HasField("g"):
            yield from _in_graph(each.g)
        elif each.type == AttributeProto.TENSORS:
            yield from each.tensors
