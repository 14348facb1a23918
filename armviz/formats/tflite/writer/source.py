"""The file that a network came from, read once more to learn which layers each operator became.

So opening a model records nothing but the file's bytes.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.tflite.operator import TfliteOperator
from armviz.formats.tflite.reader import TfliteBuilder, TfliteFile
from armviz.formats.tflite.signature_defs import with_signatures
from armviz.formats.tflite.writer.tables import WHOLE_SCHEMA

_ON_RESOURCES = ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")


@dataclass(eq=False)
class Unit:
    """An operator of the file, and the layers that the reader made of it."""

    index: int
    operator: str
    layers: list[str]
    inputs: list[Handle | None] = field(default_factory=list)
    """For each of the operator's inputs, the output that stood for it, if any did."""
    outputs: list[Handle | None] = field(default_factory=list)
    is_entangled: bool = False
    """It has variables or complex tensors, which the layers show in another form."""


class Reading(TfliteBuilder):
    """One subgraph, as the reader makes it."""

    def __init__(self, file: TfliteFile, depth: int) -> None:
        super().__init__(file, depth)
        self.index = 0
        self.units: list[Unit] = []
        self.tensor_of: dict[Handle, int] = {}
        """The outputs that are tensors of this subgraph, with their numbers."""
        self._first: dict[Hashable, Handle] = {}
        self._holders: set[str] = set()
        """The layers that stand for a tensor, and for no operator."""

    def build(self, subgraph: int) -> Network:
        self.index = subgraph
        network = super().build(subgraph)
        self.tensor_of |= {Handle(name): index for index, name in self.inputs.items()}
        return network

    def bind(self, key: Hashable, handle: Handle) -> None:
        super().bind(key, handle)
        self._note(key, handle, is_held=not any(self.network[handle.layer].sources()))

    def source(self, key: Hashable, flaws: Any = ()) -> Handle:
        is_new = key not in self.handles
        handle = super().source(key, flaws)
        self._note(key, handle, is_held=is_new)
        return handle

    def _note(self, key: Hashable, handle: Handle, is_held: bool) -> None:
        if isinstance(key, tuple) and key[0] == self.index:
            self.tensor_of.setdefault(handle, key[1])
            self._first.setdefault(key, handle)
            node = self.network[handle.layer]
            if is_held and (node.origin is None or node.data):
                self._holders.add(handle.layer)

    def _translate(self, op: TfliteOperator) -> None:
        if self.calls:
            super()._translate(op)
            return
        count, before = len(self.network), [self.handles.get(key) for key in op.input_keys]
        was_lost = self.resources.are_assigned
        super()._translate(op)
        added = islice(self.network, count, None)
        keys = [*op.input_keys, *op.output_keys]
        is_entangled = (
            op.type in _ON_RESOURCES
            or was_lost != self.resources.are_assigned
            or not self.variables.keys.isdisjoint(keys)
            or any(map(self.is_complex, keys))
        )
        unit = Unit(
            op.origin.index,
            op.type,
            [node.name for node in added if node.name not in self._holders],
            [old or self._first.get(key) for old, key in zip(before, op.input_keys, strict=False)],
            [self.handles.get(key) for key in op.output_keys],
            is_entangled,
        )
        self.units.append(unit)


class Source(TfliteFile):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.data = data
        self.model: Table = WHOLE_SCHEMA.root("Model", data)
        self.readings: list[Reading] = []
        self.network = with_signatures(self)
        inner = (unit for reading in self.readings if reading.depth for unit in reading.units)
        self.has_inner_variables = any(unit.operator == "VAR_HANDLE" for unit in inner)

    def new_builder(self, depth: int = 0) -> Reading:
        self.readings.append(reading := Reading(self, depth))
        return reading
