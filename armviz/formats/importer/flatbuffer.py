"""A bounds-checked FlatBuffers reader, driven by compact field tables.

A table is described by its fields in the order of their ids, as `name:type` or
`name:type=default`, with `_` for an id to skip:

    SCHEMA = Schema(
        tables={"Model": "version:I=3 _ layers:[Layer]", "Layer": "name:s pads:[i] mode:Mode"},
        enums={"Mode": "Same Valid"},
    )
    SCHEMA.root("Model", data).layers[0].mode  # "Same"

| Type | Reads as | If absent |
| --- | --- | --- |
| `b B h H i I q Q f d ?` | a number, as in `struct` | the default, or 0 |
| `s` | text | `""` |
| `[i]` and so on | a read-only array that views the file's bytes | an empty array |
| an enum | its member's name; the number, as text, if it has none | the default, or member 0 |
| a table | a `Table` | None |
| `[a table]` | a list of them | `[]` |
| a union (it takes two ids) | a `Table`, whose `table_name` says which; None if not listed | None |
"""

import struct
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from armviz.core.errors import FormatError

_Read = Callable[[bytes, int], Any]

_U16, _U32, _I32 = (struct.Struct(f"<{code}").unpack_from for code in "HIi")
_NUMBERS = frozenset("bBhHiIqQfd?")


class FieldSpec(NamedTuple):
    name: str
    id: int
    kind: str
    default: str


class Table:
    """One table in a file. Its fields are attributes, read each time they are asked for."""

    __slots__ = ("_data", "_offsets", "_start")

    table_name: ClassVar[str]
    defaults: ClassVar[dict[str, Any]]
    """Each field's value when it is absent."""
    _ids: ClassVar[dict[str, int]]
    _vtables: ClassVar[list[struct.Struct]]

    def __init__(self, data: bytes, start: int) -> None:
        vtable = start - _I32(data, start)[0]
        if vtable < 0 or (count := _U16(data, vtable)[0] // 2 - 2) < 0:
            raise struct.error
        self._data, self._start = data, start
        known = len(self._vtables) - 1
        offsets = self._vtables[min(count, known)].unpack_from(data, vtable + 4)
        self._offsets = offsets + (0,) * (known - count)

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.defaults}

    def stated(self) -> dict[str, Any]:
        """The fields that are not absent."""
        return {name: getattr(self, name) for name, at in self._ids.items() if self._offsets[at]}

    def union_number(self, field: str) -> int:
        """Which member a union holds, even one that the schema does not list. 0 is none."""
        offset = self._offsets[self._ids[field] - 1]
        return self._data[self._start + offset] if offset else 0

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class Schema:
    """The tables of one format. Enums and unions list their members; a union's start at 1."""

    def __init__(
        self,
        tables: Mapping[str, str],
        enums: Mapping[str, str] | None = None,
        unions: Mapping[str, str | Mapping[int, str]] | None = None,
    ) -> None:
        self._specs = tables
        self.enums = {name: members.split() for name, members in (enums or {}).items()}
        self.unions = {
            name: dict(enumerate(members.split(), 1)) if isinstance(members, str) else members
            for name, members in (unions or {}).items()
        }
        self._fields: dict[str, dict[str, FieldSpec]] = {}
        self._classes: dict[str, type[Table]] = {}

    def root(self, name: str, data: bytes) -> Table:
        try:
            return self.table(name)(data, _target(data, 0))
        except struct.error:
            raise _damaged(data, name) from None

    def table(self, name: str) -> type[Table]:
        if name not in self._classes:
            self._classes[name] = self._compile(name)
        return self._classes[name]

    def fields(self, name: str) -> dict[str, FieldSpec]:
        if name not in self._fields:
            fields, field_id = {}, 0
            for spec in self._specs[name].split():
                field, _, kind = spec.partition(":")
                kind, _, default = kind.partition("=")
                if kind:
                    fields[field] = FieldSpec(field, field_id, kind, default)
                field_id += 2 if kind in self.unions else 1
            self._fields[name] = fields
        return self._fields[name]

    def _compile(self, name: str) -> type[Table]:
        members: dict[str, Any] = {"__slots__": (), "table_name": name, "defaults": {}, "_ids": {}}
        for field, field_id, kind, default in self.fields(name).values():
            if kind in self.unions:
                members[field] = self._union(field_id, self.unions[kind], f"{name}.{field}")
                members["defaults"][field], members["_ids"][field] = None, field_id + 1
            else:
                read, absent = self._reader(kind, default)
                members[field] = _field(field_id, read, absent, f"{name}.{field}")
                members["defaults"][field], members["_ids"][field] = absent, field_id
        known = max(members["_ids"].values(), default=-1) + 1
        members["_vtables"] = [struct.Struct(f"<{count}H") for count in range(known + 1)]
        return type(name, (Table,), members)

    def _reader(self, kind: str, default: str) -> tuple[_Read, Any]:
        """How to read a field of this type, and its value when absent."""
        if kind in _NUMBERS:
            unpack = struct.Struct(f"<{kind}").unpack_from
            convert = float if kind in "fd" else bool if kind == "?" else int
            return (lambda data, at: unpack(data, at)[0]), convert(float(default or 0))
        if kind == "s":
            return _text, ""
        if kind in self.enums:
            names = self.enums[kind]
            by_byte = [*names, *map(str, range(len(names), 256))]
            return (lambda data, at: by_byte[data[at]]), default or names[0]
        if not kind.startswith("["):
            return (lambda data, at: self.table(kind)(data, _target(data, at))), None
        if (item := kind[1:-1]) in _NUMBERS:
            dtype = np.dtype(f"<{item}")
            return (lambda data, at: _array(data, at, dtype)), np.frombuffer(b"", dtype)
        return (lambda data, at: _tables(data, at, self.table(item))), []

    def _union(self, field_id: int, members: Mapping[int, str], label: str) -> property:
        tag = _field(field_id, lambda data, at: data[at], 0, label)
        values = {
            number: _field(field_id + 1, self._reader(name, "")[0], None, label)
            for number, name in members.items()
            if name in self._specs
        }

        def get(table: Table) -> Any:
            value = values.get(tag.__get__(table))
            return value and value.__get__(table)

        return property(get)


def _field(field_id: int, read: _Read, absent: Any, label: str) -> property:
    def get(table: Table) -> Any:
        offset = table._offsets[field_id]
        try:
            return read(table._data, table._start + offset) if offset else absent
        except (struct.error, IndexError):
            raise _damaged(table._data, label) from None

    return property(get)


def _damaged(data: bytes, label: str) -> FormatError:
    return FormatError(
        f"The file is truncated or damaged: {label} lies outside its {len(data):,} bytes."
    )


def _target(data: bytes, at: int) -> int:
    offset: int = _U32(data, at)[0]
    return at + offset


def _vector(data: bytes, at: int, item_size: int) -> tuple[int, int]:
    """Where a vector's items start, and how many there are."""
    start = at + _U32(data, at)[0] + 4
    (count,) = _U32(data, start - 4)
    if start + count * item_size > len(data):
        raise struct.error
    return start, count


def _text(data: bytes, at: int) -> str:
    start, count = _vector(data, at, 1)
    return data[start : start + count].decode(errors="replace")


def _array(data: bytes, at: int, dtype: np.dtype[Any]) -> Any:
    start, count = _vector(data, at, dtype.itemsize)
    return np.frombuffer(data, dtype, count, start)


def _tables(data: bytes, at: int, table: type[Table]) -> list[Table]:
    start, count = _vector(data, at, 4)
    return [table(data, at + _U32(data, at)[0]) for at in range(start, start + 4 * count, 4)]
