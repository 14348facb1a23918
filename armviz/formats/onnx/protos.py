"""The one place that imports `onnx`, which is an extra."""

from collections.abc import Iterable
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
    "checker",
    "defs",
    "helper",
    "numpy_helper",
    "opsets_of",
    "shape_inference",
    "text",
]


def text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")


def opsets_of(imports: Iterable[Any]) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else text(each.domain): each.version for each in imports}
