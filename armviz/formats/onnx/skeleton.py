"""A model without its weights: what a network keeps of its ONNX file, in `Options.header`.

A hollow tensor has a note in place of its data. It names the layer that holds the values or, if no
layer does, their place in `Options.spare_data`. So no weights are kept twice.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.execution.subgraph import subgraphs_of
from armviz.core.ir.network import Network
from armviz.core.tensors.deferred import Held
from armviz.core.tensors.packing import to_bytes
from armviz.core.tensors.tensor import Tensor
from armviz.formats.onnx.external import ExternalData
from armviz.formats.onnx.protos import ModelProto, TensorProto, tensors_in
from armviz.formats.onnx.tensors import TYPE_NUMBERS, list_field, size_of

EXTERNAL = "external_data"
LARGEST_KEPT = 1024
"""In bytes. Smaller tensors stay in the skeleton."""
_NOTE = "armviz.hollow"
_LOCATION = b"\n\x08location"
"""How an external tensor's first key is encoded."""
_AS_READ = object()


class Note(NamedTuple):
    holder: int | Sequence[str]
    """A place in the spare data, or a layer's path."""
    field: str = "raw_data"
    """The one that held the data."""
    states_location: bool = False
    """The file spelt out that the data is inside it."""

    @classmethod
    def on(cls, proto: TensorProto) -> "Note | None":
        if proto.data_location != TensorProto.EXTERNAL:
            return None
        notes = (entry.value for entry in proto.external_data if entry.key == _NOTE)
        try:
            return next((cls(*json.loads(note)) for note in notes), None)
        except (TypeError, ValueError):
            raise FormatError(f"The file is damaged: {proto.name} names no data.") from None


def keep_skeleton(
    model: ModelProto,
    network: Network,
    read: Iterable[tuple[TensorProto, Tensor]],
    external: ExternalData,
    file: bytes = b"",
) -> None:
    """Hollow out the model that a network was just read from, and make it the header.

    A `file` is kept until the first edit: for a small one, filling the skeleton takes far longer
    than writing.
    """
    paths, spare = dict(_paths(network)), list[Held]()
    for proto, tensor in read:
        held = tensor.held
        is_large = held.size * held.dtype.itemsize > LARGEST_KEPT or external.holds(proto)
        if is_large and id(held) in paths and not Note.on(proto):
            _hollow(proto, paths[id(held)])

    def set_aside(proto: TensorProto) -> None:
        if not external.holds(proto):
            if len(inline := proto.raw_data) <= LARGEST_KEPT:
                return
            spare.append(np.frombuffer(inline, np.uint8))
        elif any(entry.key == _NOTE for entry in proto.external_data):
            return
        else:
            try:
                spare.append(external.read(proto, size_of(proto)))
            except FormatError:  # No layer needs it, so only saving will miss it.
                return
        _hollow(proto, len(spare) - 1)

    for proto in model.graph.initializer:
        set_aside(proto)
    if _LOCATION in (header := model.SerializeToString()):  # Spares most models the walk.
        for proto in tensors_in(model):
            set_aside(proto)
        header = model.SerializeToString()
    network.options = replace(network.options, header=header, spare_data=tuple(spare))
    is_whole = EXTERNAL.encode() not in header and _LOCATION not in header
    network.memo[_AS_READ] = network.outputs, file if is_whole else b""


def unedited_file(network: Network) -> bytes | None:
    """None if the network may have been edited. Empty if only the skeleton of its file was kept."""
    outputs, file = network.memo.get(_AS_READ, (None, None))
    return file if outputs is network.outputs else None


def external_tensors(model: ModelProto) -> list[TensorProto]:
    """The hollow ones, and any whose files could not be read."""
    data = model.SerializeToString()
    most = data.count(_NOTE.encode()) + data.count(_LOCATION)
    found = (each for each in tensors_in(model) if each.data_location == TensorProto.EXTERNAL)
    return [*islice(found, most)]


def _paths(network: Network, outer: tuple[str, ...] = ()) -> Iterator[tuple[int, tuple[str, ...]]]:
    for node in network:
        if node.data:
            yield id(node.data.held), (*outer, node.name)
        elif node.layer.runs_subgraphs:
            for field, held in subgraphs_of(node.layer).items():
                yield from _paths(held.network, (*outer, node.name, field))


def _field_of(proto: TensorProto) -> str:
    if proto.data_location == TensorProto.EXTERNAL:
        return note.field if (note := Note.on(proto)) else EXTERNAL
    return "raw_data" if proto.HasField("raw_data") else list_field(proto.data_type)


def _hollow(proto: TensorProto, holder: int | Sequence[str]) -> None:
    note = Note(holder, _field_of(proto), proto.HasField("data_location"))
    proto.ClearField(note.field)
    proto.data_location = TensorProto.EXTERNAL
    proto.external_data.add(key=_NOTE, value=json.dumps(note))


class Weights(ExternalData):
    """The data of hollow tensors, as a network has it now."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._network, self._spare = network, [*network.options.spare_data]

    def read(self, proto: TensorProto, size: int | None) -> Held:
        """Zeros if the layer has gone or changed its shape: whatever read it has changed too."""
        if (note := Note.on(proto)) is None:
            name = next((e.value for e in proto.external_data if e.key == "location"), "")
            raise FormatError(f"{proto.name} keeps its data in {name!r}, which could not be read.")
        if isinstance(note.holder, int):
            if not 0 <= note.holder < len(self._spare):
                raise FormatError(f"The graph has lost the data of {proto.name}.")
            return self._spare[note.holder]
        if tensor := self._held_at(note.holder):
            number = TYPE_NUMBERS.get(tensor.info.dtype)
            if (number, tensor.held.shape) == (proto.data_type, (*proto.dims,)):
                return to_bytes(tensor.array, tensor.info.dtype)
        return np.zeros(size_of(proto) or 0, np.uint8)

    def proto_for(self, tensor: Tensor, like: TensorProto | None = None) -> TensorProto:
        """`like` is the tensor that it replaces, whose description and storage it takes."""
        proto = TensorProto(dims=tensor.array.shape, data_type=TYPE_NUMBERS[tensor.info.dtype])
        raw = to_bytes(tensor.array, tensor.info.dtype)
        if like is not None:
            proto.metadata_props.extend(like.metadata_props)
            if like.doc_string:
                proto.doc_string = like.doc_string
        if raw.size <= LARGEST_KEPT:
            proto.raw_data = raw.tobytes()
            return proto
        proto.raw_data = b""
        if like is not None and _field_of(like) == EXTERNAL:
            proto.ClearField("raw_data")
            proto.data_location = TensorProto.EXTERNAL
        _hollow(proto, len(self._spare))
        self._spare.append(raw)
        return proto

    def _held_at(self, path: Sequence[str]) -> Tensor | None:
        network = self._network
        for name, field in zip(path[:-1:2], path[1::2], strict=True):
            held = subgraphs_of(network[name].layer).get(field) if name in network else None
            if held is None:
                return None
            network = held.network
        return network[path[-1]].data if path[-1] in network else None
