"""The one place that imports `onnx`, which is an extra."""

from armviz.core.errors import FormatError

try:
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    from onnx import (
        AttributeProto,
        FunctionProto,
        GraphProto,
        ModelProto,
        NodeProto,
        SparseTensorProto,
        TensorProto,
        TypeProto,
        checker,
        defs,
        shape_inference,
    )
except ImportError:
    raise FormatError(
        'Reading ONNX models needs the onnx package: pip install "armviz[onnx]"'
    ) from None

__all__ = [
    "AttributeProto",
    "DecodeError",
    "FunctionProto",
    "GraphProto",
    "ModelProto",
    "NodeProto",
    "SparseTensorProto",
    "TensorProto",
    "TypeProto",
    "checker",
    "defs",
    "shape_inference",
    "text",
]


def text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")
