"""Moving an ONNX model's external data into it, so that a runtime can be given its bytes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from armviz.core.errors import UsageError
from armviz.formats.onnx.external import ExternalData
from armviz.formats.onnx.protos import AttributeProto, GraphProto, ModelProto, TensorProto
from armviz.formats.onnx.reader import parse
from armviz.formats.onnx.tensors import embed

_MOST_IN_A_PROTOBUF = 2 * 10**9


def self_contained(data: bytes, path: Path | None) -> bytes:
    """The model with all of its external data inside it."""
    model, external, size = parse(data), ExternalData(path), len(data)
    for tensor in _in_model(model):
        if tensor.data_location == TensorProto.EXTERNAL:
            embed(tensor, external)
            if (size := size + tensor.ByteSize()) > _MOST_IN_A_PROTOBUF:
                raise UsageError("A comparison with ONNX Runtime takes models of up to 2 GB.")
    return bytes(model.SerializeToString())


def _in_model(model: ModelProto) -> Iterator[TensorProto]:
    yield from _in_graph(model.graph)
    for function in model.functions:
        yield from _in_attributes(function.attribute_proto)
        yield from _in_attributes(each for node in function.node for each in node.attribute)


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
