"""What an .armviz file keeps of a .tflite file: all but the weights that its layers hold."""

import json
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.execution.subgraph import subgraphs_of
from armviz.core.ir.constants import holder_of
from armviz.core.ir.network import Network
from armviz.core.tensors.dtypes import Array
from armviz.formats.limits import MAX_FILE_SIZE
from armviz.formats.tflite.writer.source import Source
from armviz.formats.tflite.writer.tensors import stored_bytes

_MARK = b"armviz: TFLite without weights\n"
_MOST_KEPT = 256
"""Elements. Inference reads the values of smaller tensors, so the reader must find them again."""


class Gap(NamedTuple):
    """A buffer whose bytes are left out."""

    start: int
    size: int
    buffer: int
    checksum: int


def without_weights(header: bytes) -> bytes:
    if header.startswith(_MARK):
        return header
    source, whole = Source(header), np.frombuffer(header, np.uint8)
    gaps, pieces, end = [], [], 0
    spans = (_gap(whole, index, source.buffer(index)) for index in _held_buffers(source))
    for gap in sorted(spans):
        if gap.start >= end:
            gaps.append(gap)
            pieces.append(header[end : gap.start])
            end = gap.start + gap.size
    return _MARK + zlib.compress(
        b"".join([json.dumps(gaps).encode(), b"\n", *pieces, header[end:]])
    )


def restored(header: bytes) -> tuple[bytes, dict[int, int]]:
    """The file with zeros for the missing weights, and their checksums by buffer."""
    if not header.startswith(_MARK):
        return header, {}
    try:
        content = zlib.decompressobj().decompress(header[len(_MARK) :], MAX_FILE_SIZE)
        listed, _, rest = content.partition(b"\n")
        gaps = [Gap(*map(int, entry)) for entry in json.loads(listed)]
        if len(rest) + sum(abs(gap.size) for gap in gaps) > MAX_FILE_SIZE:
            raise ValueError
        pieces, taken, end = [], 0, 0
        for gap in gaps:
            pieces += [rest[taken : (taken := taken + gap.start - end)], bytes(gap.size)]
            end = gap.start + gap.size
    except (zlib.error, TypeError, ValueError):
        raise FormatError("The graph's record of its .tflite file is damaged.") from None
    return b"".join([*pieces, rest[taken:]]), {gap.buffer: gap.checksum for gap in gaps}


def _gap(whole: Array, buffer: int, data: Array) -> Gap:
    return Gap(data.ctypes.data - whole.ctypes.data, len(data), buffer, zlib.crc32(data.data))


def _held_buffers(source: Source) -> set[int]:
    """Those that can be made again from Constant layers, for every tensor that has them."""
    tops = (source.network, *source.network.other_signatures.values())
    in_graph = {id(node.data) for top in tops for each in _nested(top) for node in each}
    held = set()
    for reading in source.readings:
        for handle, index in reading.tensor_of.items():
            holder = holder_of(reading.network, handle)
            if holder and id(holder.data) in in_graph and holder.data.array.size > _MOST_KEPT:
                table = source.tensors(reading.index)[index]
                stored, raw = stored_bytes(holder.data, table), source.buffer(table.buffer)
                if stored is not None and len(raw) and np.array_equal(stored, raw):
                    held.add((reading.index, index))
    buffers = {
        (subgraph, index): table.buffer
        for subgraph in range(len(source.subgraphs))
        for index, table in enumerate(source.tensors(subgraph))
    }
    needed = {buffer for tensor, buffer in buffers.items() if tensor not in held}
    return {buffers[tensor] for tensor in held} - needed


def _nested(network: Network) -> Iterator[Network]:
    pending, seen = [network], set()
    while pending:
        yield (each := pending.pop())
        for held in (inner for node in each for inner in subgraphs_of(node.layer).values()):
            if id(held) not in seen:
                seen.add(id(held))
                pending.append(held.network)
