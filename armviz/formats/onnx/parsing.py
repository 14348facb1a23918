"""Getting a ModelProto of our own, without copying the large initializers' data into it."""

import math
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from armviz.core.errors import FormatError, UsageError
from armviz.core.tensors.deferred import LARGEST_READ_AT_ONCE, Held
from armviz.formats.importer.large_files import LargeFile
from armviz.formats.importer.protobuf import fields, heading
from armviz.formats.onnx.external import ExternalData
from armviz.formats.onnx.protos import DecodeError, ModelProto, TensorProto, tensors_in
from armviz.formats.onnx.tensors import embed

_TO_WEIGHTS = (7, 5, 9)
"""The numbers of the fields `graph`, `initializer` and `raw_data`."""
_SMALLEST_SEARCHED = 4 * 2**20
"""In bytes. Copying a smaller file's weights takes less time than finding them."""
_MOST_IN_A_PROTOBUF = 2 * 10**9


def parse(data: bytes) -> ModelProto:
    try:
        model: ModelProto = ModelProto.FromString(data)
    except DecodeError:
        raise FormatError(
            "The file starts like an ONNX model, but is truncated, damaged or of another format."
        ) from None
    return model


def parse_apart(file: BinaryIO, content: bytes | LargeFile) -> tuple[ModelProto, dict[int, Held]]:
    """The model in a file, and by position the raw data that its initializers were left without."""
    data: dict[int, Held] = {}
    whole = np.frombuffer(content, np.uint8) if isinstance(content, bytes) else content
    position = -1

    def between(start: int, stop: int) -> bytes:
        file.seek(start)
        return file.read(stop - start)

    def without_weights(start: int, stop: int, path: tuple[int, ...]) -> bytes:
        nonlocal position
        if not path:
            data[position] = whole[start:stop]
            return b""
        pieces, done = list[bytes](), start
        for number, begin, inside, end in fields(file, start, stop):
            if number != path[0]:
                continue
            if len(path) == 2:
                position += 1
            if end - inside > LARGEST_READ_AT_ONCE or len(path) != 2:
                inner = without_weights(inside, end, path[1:])
                pieces += between(done, begin), heading(number, len(inner)), inner
                done = end
        return b"".join([*pieces, between(done, stop)])

    if len(content) < _SMALLEST_SEARCHED:
        return parse(between(0, len(content))), data
    skeleton = without_weights(0, len(content), _TO_WEIGHTS)
    whole[:0]  # A large file raises if it has changed meanwhile.
    return parse(skeleton), data


def copy_apart(source: ModelProto) -> tuple[ModelProto, dict[int, Held]]:
    """The same for a caller's model, which may be edited later. Its weights are copied once."""
    graph, data = _fields_but(source.graph, "initializer"), dict[int, Held]()
    graph["initializer"] = tensors = source.graph.initializer[:]
    for position, tensor in enumerate(tensors):
        if math.prod(tensor.dims[:]) > LARGEST_READ_AT_ONCE and tensor.HasField("raw_data"):
            given = _fields_but(tensor)
            data[position] = np.frombuffer(given["raw_data"], np.uint8)
            tensors[position] = given | {"raw_data": b""}
    if data:
        with suppress(UnicodeDecodeError):  # Only a copy keeps a name that is not UTF-8.
            return ModelProto(**_fields_but(source, "graph"), graph=graph), data
    return deepcopy(source), {}


def _fields_but(message: Any, left_out: str = "") -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields() if field.name != left_out}


def self_contained(data: bytes, path: Path | None) -> bytes:
    """The model with all of its external data inside it."""
    model, size = parse(data), len(data)
    external = ExternalData(path, model)
    for tensor in tensors_in(model):
        if tensor.data_location == TensorProto.EXTERNAL:
            embed(tensor, external)
            if (size := size + tensor.ByteSize()) > _MOST_IN_A_PROTOBUF:
                raise UsageError("A comparison with ONNX Runtime takes models of up to 2 GB.")
    return bytes(model.SerializeToString())
