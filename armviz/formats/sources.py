"""What a model may be loaded from, and its bytes for a runtime."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from armviz.core.errors import UsageError
from armviz.formats import signatures
from armviz.formats.files import as_path, read_file

if TYPE_CHECKING:
    from armviz.formats.onnx.protos import ModelProto

ModelSource: TypeAlias = "Path | bytes | ModelProto"

_ADVICE = {
    "torch": signatures.EXPORT_FROM_TORCH,
    "keras": signatures.EXPORT_FROM_KERAS,
    "tf_keras": signatures.EXPORT_FROM_TENSORFLOW,
    "tensorflow": signatures.EXPORT_FROM_TENSORFLOW,
    "onnx_ir": "Convert it with onnx_ir.to_proto.",
}
"""By the package of an object's class, or of a base class."""


def as_source(source: object) -> ModelSource:
    """Objects are told by their classes' names, so that no framework is imported."""
    if isinstance(source, str | os.PathLike):
        return as_path(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, io.BytesIO):
        return source.getvalue()
    kind = type(source)
    model = getattr(source, "model_proto", source)  # What torch.onnx.export returns has one.
    if type(model).__name__ == "ModelProto":
        return cast("ModelProto", model)
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    advice = next((_ADVICE[package] for package in packages if package in _ADVICE), "")
    raise UsageError(
        f"load takes the path or bytes of {signatures.READABLE}, an ONNX ModelProto or an "
        f"ONNXProgram, not {kind.__name__}. {advice}".rstrip()
    )


def bytes_of(loaded_from: object) -> bytes:
    """The whole model, with any weights that it keeps in other files."""
    source = as_source(loaded_from)
    path = source if isinstance(source, Path) else None
    if isinstance(source, Path | bytes):
        data = read_file(source) if isinstance(source, Path) else source
    else:
        data = source.SerializeToString()
    kind = signatures.likely_type(io.BytesIO(data))
    if kind is signatures.ARMVIZ:
        raise UsageError("No runtime reads an .armviz file. Load the .tflite or .onnx instead.")
    if kind is not signatures.ONNX:
        return data
    from armviz.formats.onnx.parsing import self_contained

    return self_contained(data, path)
