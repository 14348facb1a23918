"""What a network keeps of its .armnn file: the binding ids, and a checksum that tells of edits."""

import json
import zlib
from collections.abc import Iterable, Mapping
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.layer.dialect import ARMNN


class Header(NamedTuple):
    inputs: Mapping[str, int] = {}
    outputs: Mapping[str, int] = {}
    checksum: int | None = None
    """Of the network as it was read."""

    def encoded(self) -> bytes:
        return json.dumps(self._asdict()).encode()


def header_of(network: Network) -> Header:
    match network.options.dialect is ARMNN and _decoded(bytes(network.options.header)):
        case {"inputs": dict(inputs), "outputs": dict(outputs), "checksum": int(stated)}:
            return Header(inputs, outputs, stated)
    return Header()


def _decoded(data: bytes) -> object:
    try:
        return json.loads(data)
    except ValueError:
        return None


def binding_ids(names: Iterable[str], known: Mapping[str, int]) -> dict[str, int]:
    """A new name takes the id of one that has gone, as after renaming, or else the next one."""
    names = dict.fromkeys(names)
    freed = (number for name, number in known.items() if name not in names)
    spare = chain(freed, count(max(known.values(), default=-1) + 1))
    return {name: known[name] if name in known else next(spare) for name in names}


def checksum(network: Network) -> int:
    """Of all that a file would hold."""
    total = zlib.crc32(ascii(network.outputs).encode())
    for node in network:
        is_input = isinstance(node.layer, Input)  # Its sample data is no part of the model.
        sources = sorted((slot, str(source)) for slot, source in node.inputs.items())
        total = zlib.crc32(ascii((node.name, is_input or node.layer, sources)).encode(), total)
        for info in network.sites[node.name].outputs:
            total = zlib.crc32(ascii((info.shape, info.dtype, info.offset)).encode(), total)
            total = zlib.crc32(np.asarray(info.scale, np.float32).tobytes(), total)
        if node.data and not is_input:
            total = zlib.crc32(np.ascontiguousarray(node.data.array).view(np.uint8).data, total)
    return total
