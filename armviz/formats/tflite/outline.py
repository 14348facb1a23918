"""A large .tflite file's tables, read without the weights that lie among them."""

import mmap
import struct
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from armviz.core.tensors.deferred import LARGEST_READ_AT_ONCE, Held
from armviz.formats.importer.large_files import LargeFile
from armviz.formats.limits import MAX_LAYERS
from armviz.formats.tflite.schema import SCHEMA

_PAGE = 1024


def outline_of(file: LargeFile) -> tuple[Any, dict[int, Held]]:
    """The file with zeros, which take no memory, for its large buffers; and those, by number."""
    spans: dict[int, slice] = {}
    with suppress(struct.error):  # The reader names the damage.
        spans = _large_buffers(file)
    outline, done = mmap.mmap(-1, len(file)), 0
    for span in (*sorted(spans.values(), key=lambda span: span.start), slice(len(file), len(file))):
        file.read_into(memoryview(outline)[done : span.start], done)
        done = max(done, span.stop)
    return outline, {index: file[span] for index, span in spans.items()}


def _large_buffers(file: LargeFile) -> dict[int, slice]:
    @cache
    def page(index: int) -> bytes:
        """With the end of any number that starts in it."""
        return np.asarray(file[index * _PAGE : (index + 1) * _PAGE + 8]).tobytes()

    def number(code: str, at: int) -> int:
        return int(struct.unpack_from(code, page(at // _PAGE) if at >= 0 else b"", at % _PAGE)[0])

    def target(at: int) -> int:
        return at + number("<I", at)

    def field(kind: str, table: int, name: str) -> int:
        """Where it is, or 0 if it is absent."""
        vtable, entry = table - number("<i", table), 4 + 2 * SCHEMA.fields(kind)[name].id
        offset = number("<H", vtable + entry) if entry < number("<H", vtable) else 0
        return offset and table + offset

    def extent(buffer: int) -> tuple[int, int]:
        if (at := field("Buffer", buffer, "offset")) and (start := number("<Q", at)) > 1:
            return start, (at := field("Buffer", buffer, "size")) and number("<Q", at)
        if at := field("Buffer", buffer, "data"):
            return (vector := target(at)) + 4, number("<I", vector)
        return 0, 0

    spans = {}
    if at := field("Model", target(0), "buffers"):
        buffers = target(at)
        for index in range(min(number("<I", buffers), MAX_LAYERS)):
            start, size = extent(target(buffers + 4 + 4 * index))
            if LARGEST_READ_AT_ONCE < size <= len(file) - start:
                spans[index] = slice(start, start + size)
    return spans
