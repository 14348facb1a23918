"""The bytes of whatever a graph was loaded from."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from armviz.core.errors import UsageError
from armviz.formats.files import read_file
from armviz.formats.importing import Unsupported
from armviz.formats.loading import format_of

_MOST_IN_A_PROTOBUF = 2 * 10**9


def bytes_of(source: Any) -> bytes:
    """The whole model, with any weights that it keeps in other files."""
    if hasattr(source, "SerializeToString"):
        return bytes(source.SerializeToString())
    data = read_file(source) if isinstance(source, Path) else bytes(source)
    if (name := format_of(data)) == "armviz":
        raise UsageError("No runtime reads an .armviz file. Load the .tflite or .onnx instead.")
    has_folder = name == "onnx" and isinstance(source, Path)
    return _with_weights(data, source.parent) if has_folder else data


def _with_weights(data: bytes, folder: Path) -> bytes:
    from armviz.formats.onnx.reader import parse
    from armviz.formats.onnx.tensors import read_tensor

    model, size = parse(data), len(data)
    for tensor in (each for each in model.graph.initializer if each.external_data):
        with suppress(Unsupported):
            weights = read_tensor(tensor, folder).array
            if (size := size + weights.nbytes) < _MOST_IN_A_PROTOBUF:
                tensor.raw_data, tensor.data_location = weights.tobytes(), tensor.DEFAULT
                del tensor.external_data[:]
    return bytes(model.SerializeToString())
