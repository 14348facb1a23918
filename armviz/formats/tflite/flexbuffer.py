"""The options of custom operators: a FlexBuffer map."""

import struct
from typing import Any

from flatbuffers import flexbuffers

from armviz.formats.importer.entries import Unsupported

_MAX_OPTIONS = 256


def read_map(data: bytes) -> dict[str, Any]:
    """The numbers, flags, texts and short lists in a map. Deeper values can loop: they are None."""
    if not data:
        return {}
    try:
        options = flexbuffers.GetRoot(data).AsMap
        if len(options) > _MAX_OPTIONS:
            raise ValueError
        keys, values = options.Keys, options.Values
        return {keys[n].AsKey: _option(values[n]) for n in range(len(options))}
    except (struct.error, AssertionError, LookupError, OverflowError, TypeError, ValueError):
        raise Unsupported("its custom options are not a FlexBuffer map") from None


def _option(value: Any) -> Any:
    if value.IsMap or (not value.IsVector and not value.IsTypedVector):
        return _plain(value)
    entries = value.AsVector if value.IsVector else value.AsTypedVector
    return [_plain(entries[n]) for n in range(min(len(entries), _MAX_OPTIONS))]


def _plain(value: Any) -> Any:
    return value.Value if value.IsNumeric or value.IsBool or value.IsString else None
