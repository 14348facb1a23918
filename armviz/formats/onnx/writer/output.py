"""A model with hollow tensors as a file. The weights go straight from their arrays to the disk."""

import io
import secrets
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from armviz.core.errors import FormatError
from armviz.formats.exporter.destination import Destination
from armviz.formats.importer.protobuf import fields, heading
from armviz.formats.onnx.protos import ModelProto, TensorProto
from armviz.formats.onnx.skeleton import EXTERNAL, LARGEST_KEPT, Note, Weights, external_tensors
from armviz.formats.onnx.tensors import TYPES

MOST_IN_ONE_FILE = 2**31 - 2**20
"""Protobuf reads no more than 2 GB."""
_ALIGNMENT = 2**16
"""Of large external tensors, so that a runtime can map them on any system."""
_LARGE = 2**20
_FIXED_WIDTH = {"raw_data": 9, "float_data": 4, "double_data": 10}
"""The numbers of the fields whose encoding is the values' own bytes."""


def write_model(model: ModelProto, weights: Weights, to: Destination) -> None:
    tensors = [
        (each, np.asarray(weights.read(each, None)).data, Note.on(each))
        for each in external_tensors(model)
    ]
    fits = model.ByteSize() + sum(len(raw) for _, raw, _ in tensors) <= MOST_IN_ONE_FILE
    beside = None
    if not fits or any(note and note.field == EXTERNAL for _, _, note in tensors):
        try:
            beside = to.beside(".data")
        except FormatError:  # A download is one file.
            if not fits:
                raise
    marker, blocks = secrets.token_hex(12).encode(), list[memoryview]()
    for proto, raw, note in tensors:
        assert note is not None
        proto.ClearField("external_data")
        if beside and (note.field == EXTERNAL or (not fits and len(raw) > LARGEST_KEPT)):
            _write_beside(proto, raw, *beside)
            continue
        proto.ClearField("data_location")
        if note.states_location:
            proto.data_location = TensorProto.DEFAULT
        if (field := "raw_data" if note.field == EXTERNAL else note.field) in _FIXED_WIDTH:
            mark = marker + b"%08d" % len(blocks)
            proto.MergeFromString(heading(_FIXED_WIDTH[field], len(mark)) + mark)
            blocks.append(raw)
        else:
            getattr(proto, field).extend(_listed(proto, raw))
    to.file.writelines(_spliced(model.SerializeToString(), marker, blocks))


def _write_beside(proto: TensorProto, raw: memoryview, name: str, file: BinaryIO) -> None:
    file.write(bytes(-file.tell() % (_ALIGNMENT if len(raw) >= _LARGE else 64)))
    for key, value in {"location": name, "offset": file.tell(), "length": len(raw)}.items():
        proto.external_data.add(key=key, value=str(value))
    file.write(raw)


def _listed(proto: TensorProto, raw: memoryview) -> list[int]:
    """Floats are listed by their bits, and packed values by the byte."""
    own = TYPES[proto.data_type].numpy
    numbers: list[int] = np.frombuffer(
        raw, f"{'i' if own.kind == 'i' else 'u'}{own.itemsize}"
    ).tolist()
    return numbers


def _spliced(data: bytes, marker: bytes, blocks: Sequence[memoryview]) -> list[bytes | memoryview]:
    """A message in pieces, with a block for each mark and the lengths around it set right."""
    if data.startswith(marker):
        return [blocks[int(data[len(marker) :])]]
    pieces: list[bytes | memoryview] = []
    done, found = 0, data.find(marker)
    for number, start, content, end in fields(io.BytesIO(data), 0, len(data)):
        if found < 0:
            break
        if found < end:
            inner = _spliced(data[content:end], marker, blocks)
            pieces += [data[done:start] + heading(number, sum(map(len, inner))), *inner]
            done, found = end, data.find(marker, end)
    return [*pieces, data[done:]]
