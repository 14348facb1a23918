"""Opening a model: where its bytes come from, and which reader they go to."""

import importlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from armviz.core.boundary import Input
from armviz.core.collector import collector_paused
from armviz.core.errors import FormatError, NotFoundError, UsageError
from armviz.core.network import Network
from armviz.core.shapes import ShapeLike, as_shape, format_shape
from armviz.core.text import byte_size, shorten, suggestion
from armviz.formats.files import as_path
from armviz.formats.limits import MAX_FILE_SIZE

_ZIP = b"PK\x03\x04"
_GIT_LFS = b"version https://git-lfs"
_ONNX_STARTS = b"\x08\x12\x3a\x42"  # The tags of ir_version, producer_name, graph and opset_import.
_READERS = {
    "tflite": "armviz.formats.tflite.reader",
    "armnn": "armviz.formats.armnn.reader",
    "armviz": "armviz.formats.native",
}


def load_network(source: object, input_shapes: Mapping[str, ShapeLike] | None = None) -> Network:
    """The network in a file, in bytes or in an ONNX ModelProto, with these input sizes set."""
    with collector_paused():
        network = _read(source)
        network.diagnostics()  # A file's claims rest on its own input sizes.
        if input_shapes is not None:
            _resize_inputs(network, input_shapes)
    return network


def format_of(data: bytes) -> str:
    """Which format the bytes are in: tflite, onnx, armnn or armviz."""
    if not data:
        raise FormatError("The file is empty.")
    if data[4:8] == b"TFL3":
        return "tflite"
    if data.startswith(_ZIP):
        return "armviz"
    if data[4:8] == b"ARMN" or _is_flatbuffer(data):
        return "armnn"  # Its serializer writes no identifier.
    if data[0] in _ONNX_STARTS:
        return "onnx"
    if data.startswith(_GIT_LFS):
        raise FormatError("The file is a Git LFS pointer, not the model. Run `git lfs pull`.")
    raise FormatError(
        f"The file is not a .tflite, .onnx, .armnn or .armviz model: it starts with {data[:12]!r}."
    )


def _is_flatbuffer(data: bytes) -> bool:
    """Whether it starts with a small, aligned offset to a root table."""
    root = int.from_bytes(data[:4], "little")
    return len(data) >= 4 and 4 <= root <= 256 and root % 4 == 0


def _read(source: object) -> Network:
    if isinstance(source, bytes | bytearray | memoryview):
        return _parse(bytes(source), None)
    if isinstance(source, str | os.PathLike):
        path = as_path(source)
        try:
            return _parse(_contents(path), path.parent)
        except FormatError as error:
            raise FormatError(f"{shorten(str(path), 200)}: {error}") from None
    if type(source).__name__ == "ModelProto":
        from armviz.formats.onnx.reader import read_model

        return read_model(source)  # type: ignore[arg-type]
    raise UsageError(
        f"load takes a path, bytes or an ONNX ModelProto, not {type(source).__name__}."
    )


def _contents(path: Path) -> bytes:
    """A private copy, which weights then view. A mapping would crash if the file were cut short."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise FormatError(f"This is {'a folder' if path.is_dir() else 'a device'}, not a file.")
        if size > MAX_FILE_SIZE:
            limit = byte_size(MAX_FILE_SIZE)
            raise FormatError(f"The file takes {byte_size(size)}, and the limit is {limit}.")
        return path.read_bytes()
    except OSError as error:
        raise FormatError(f"{error.strerror}.") from None
    except MemoryError:
        raise FormatError("There is not enough memory to read the file.") from None


def _parse(data: bytes, folder: Path | None) -> Network:
    if (name := format_of(data)) != "onnx":
        network: Network = importlib.import_module(_READERS[name]).read_network(data)
        return network
    from armviz.formats.onnx.reader import parse, read_model

    model = parse(data)
    del data  # The model holds a copy, and its weights will be a second one.
    return read_model(model, folder)


def _resize_inputs(network: Network, shapes: Mapping[str, ShapeLike]) -> None:
    inputs = {node.name: node.layer for node in network if isinstance(node.layer, Input)}
    if not isinstance(shapes, Mapping):
        example = f"{{{next(iter(inputs), 'x')!r}: (1, 224, 224, 3)}}"
        raise UsageError(f"input_shapes takes shapes by input name, as in {example}.")
    for name, given in shapes.items():
        if name not in inputs:
            raise NotFoundError(f"The model has no input {name!r}. {suggestion(str(name), inputs)}")
        old, new = inputs[name].shape, as_shape(given)
        if old and new is not None and len(new) != len(old):
            raise UsageError(
                f"{name} is {format_shape(old)}, so it needs {len(old)} sizes, "
                f"but input_shapes gives {format_shape(new)}."
            )
        network.update(replace(network[name], layer=inputs[name].replace(shape=new)))
