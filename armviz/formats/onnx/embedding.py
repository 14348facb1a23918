"""Moving an ONNX model's external data into it, so that a runtime can be given its bytes."""

from pathlib import Path

from armviz.core.errors import UsageError
from armviz.formats.onnx.external import ExternalData
from armviz.formats.onnx.protos import TensorProto, tensors_in
from armviz.formats.onnx.reader import parse
from armviz.formats.onnx.tensors import embed

_MOST_IN_A_PROTOBUF = 2 * 10**9


def self_contained(data: bytes, path: Path | None) -> bytes:
    """The model with all of its external data inside it."""
    model, external, size = parse(data), ExternalData(path), len(data)
    for tensor in tensors_in(model):
        if tensor.data_location == TensorProto.EXTERNAL:
            embed(tensor, external)
            if (size := size + tensor.ByteSize()) > _MOST_IN_A_PROTOBUF:
                raise UsageError("A comparison with ONNX Runtime takes models of up to 2 GB.")
    return bytes(model.SerializeToString())
