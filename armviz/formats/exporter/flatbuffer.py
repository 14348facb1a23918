"""A FlatBuffers writer, driven by the reader's field tables (see `importer/flatbuffer.py`).

    encoder = Encoder(SCHEMA)
    layer = encoder.table("Layer", {"name": "pad", "pads": [1, 2], "mode": "Valid"})
    data = encoder.finish("Model", {"version": 3, "layers": [layer]}, b"TFL3")

A field takes what the reader gives for it. One that is left out, or None, is absent from the file.

| Type | Also takes |
| --- | --- |
| `s` | bytes |
| `[i]` and so on | nested lists; for `[b]` and `[B]`, bytes |
| a table | a dict of its fields; what `Encoder.table` returned |
| a union | what `Encoder.table` returned |

A `Table` that was read from a file is copied, as far as the schema describes it.
"""

import struct
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import flatbuffers
import numpy as np
from flatbuffers import number_types

from armviz.core.errors import FormatError
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.importer.flatbuffer import FieldSpec, Schema, Table

_FLAGS = {
    "b": number_types.Int8Flags,
    "B": number_types.Uint8Flags,
    "h": number_types.Int16Flags,
    "H": number_types.Uint16Flags,
    "i": number_types.Int32Flags,
    "I": number_types.Uint32Flags,
    "q": number_types.Int64Flags,
    "Q": number_types.Uint64Flags,
    "f": number_types.Float32Flags,
    "d": number_types.Float64Flags,
    "?": number_types.BoolFlags,
}
_OFFSET = "offset"
_ALIGNMENT = 16
"""Of vectors that may hold weights, which runtimes read in place with SIMD loads."""
_LARGE = 256


class Written(NamedTuple):
    """A table that is in the file. Any number of fields may refer to it."""

    table_name: str
    offset: int


TableLike: TypeAlias = Mapping[str, Any] | Table | Written


class Encoder:
    """One file. It stays usable after `Inexpressible`, which a value out of range raises."""

    def __init__(self, schema: Schema, size_hint: int = 0) -> None:
        """With a hint of the file's size, large weights are not copied again as it grows."""
        self._schema = schema
        self._builder = flatbuffers.Builder(min(size_hint, flatbuffers.Builder.MAX_BUFFER_SIZE))

    def finish(self, name: str, root: TableLike, identifier: bytes | None = None) -> memoryview:
        self._builder.Finish(self.table(name, root).offset, identifier)
        return memoryview(self._builder.Bytes)[self._builder.Head() :]

    def table(self, name: str, values: TableLike) -> Written:
        if isinstance(values, Written):
            return values
        given = values.stated() if isinstance(values, Table) else values
        specs, builder = self._schema.fields(name), self._builder
        slots = [
            slot
            for field, value in given.items()
            if value is not None
            for slot in self._slots(specs[field], value)
        ]
        builder.StartObject(max((number + 1 for number, _, _ in slots), default=0))
        for number, kind, value in slots:
            if kind == _OFFSET:
                builder.PrependUOffsetTRelative(value)
            else:
                builder.Prepend(_FLAGS[kind], value)
            builder.Slot(number)
        return Written(name, builder.EndObject())

    def _slots(self, spec: FieldSpec, value: Any) -> list[tuple[int, str, Any]]:
        """The field's id, type and value, once all that it refers to has been written."""
        kind, schema = spec.kind, self._schema
        if kind in schema.unions:
            tag = next(n for n, name in schema.unions[kind].items() if name == value.table_name)
            member = self.table(value.table_name, value)
            return [(spec.id, "B", tag), (spec.id + 1, _OFFSET, member.offset)]
        if kind in schema.enums:
            return [(spec.id, "B", _member(spec, schema.enums[kind], str(value)))]
        if kind in _FLAGS:
            return [(spec.id, kind, _number(spec, value))]
        return [(spec.id, _OFFSET, self._offset(spec, value))]

    def _offset(self, spec: FieldSpec, value: Any) -> int:
        builder, item = self._builder, spec.kind[1:-1]
        if spec.kind == "s":
            return int(builder.CreateString(value, errors="replace"))
        if not spec.kind.startswith("["):
            return self.table(spec.kind, value).offset
        if item in _FLAGS:
            return self._numbers(_array(spec, value, np.dtype(f"<{item}")))
        offsets = [self.table(item, each).offset for each in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())

    def _numbers(self, array: Any) -> int:
        builder = self._builder
        if builder.Offset() + array.nbytes + _LARGE >= builder.MAX_BUFFER_SIZE:
            raise FormatError("The model is too large: a FlatBuffer holds at most 2 GB.")
        if array.itemsize == 1 or array.nbytes >= _LARGE:
            builder.Prep(_ALIGNMENT, array.nbytes)
        return int(builder.CreateNumpyVector(array))


def _member(spec: FieldSpec, members: list[str], name: str) -> int:
    if name in members:
        return len(members) - 1 - members[::-1].index(name)  # An earlier number is a retired one.
    if name.isdecimal():
        return int(name)
    raise Inexpressible(f"the file's {spec.name} cannot be {name}")


def _number(spec: FieldSpec, value: Any) -> Any:
    if spec.kind == "f":
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    try:
        return struct.unpack(f"<{spec.kind}", struct.pack(f"<{spec.kind}", value))[0]
    except struct.error:
        raise Inexpressible(f"the file's {spec.name} cannot hold {value}") from None


@cache
def _limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _array(spec: FieldSpec, value: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(value, bytes | bytearray | memoryview):
        return np.frombuffer(value, dtype)
    given = np.asarray(value).reshape(-1)
    if given.dtype != dtype and dtype.kind in "iu" and given.size:
        numbers, limits = given.tolist(), _limits(dtype)  # Most are short, where NumPy is slow.
        for extreme in (min(numbers), max(numbers)):
            if not limits[0] <= extreme <= limits[1]:
                raise Inexpressible(f"the file's {spec.name} cannot hold {extreme}")
    return given.astype(dtype, copy=False)
