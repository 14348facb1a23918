"""The model that a network came from, read again with a note of which nodes made which layers."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Origin
from armviz.core.layer.record import Flaw
from armviz.formats.importer.entries import FileTensor, Use
from armviz.formats.onnx.operator import Namespace, OnnxOperator
from armviz.formats.onnx.protos import GraphProto, ModelProto, opsets_of
from armviz.formats.onnx.reader import OnnxBuilder, OnnxFile
from armviz.formats.onnx.skeleton import Weights


@dataclass(eq=False)
class Unit:
    """Nodes that are copied together or not at all, and the layers that were made of them.

    It is one node, unless a sequence joins several. A call's unit holds all of its body's layers.
    """

    operators: list[OnnxOperator]
    layers: dict[str, None] = field(default_factory=dict)

    @property
    def written(self) -> list[Hashable]:
        return [key for op in self.operators for key in op.output_keys if key]

    @property
    def read(self) -> list[Hashable]:
        """The tensors that come from outside it, once for each use."""
        own = {None, *self.written}
        return [key for op in self.operators for key in op.reads if key not in own]


class SourceGraph(OnnxBuilder):
    def __init__(
        self, file: OnnxFile, depth: int = 0, outer: Mapping[str, FileTensor] | None = None
    ) -> None:
        super().__init__(file, depth, outer)
        self.proto = GraphProto()
        self.units: list[Unit] = []
        """Each call comes before the nodes of its body."""
        self.operators: dict[str, OnnxOperator] = {}
        """By layer, the innermost node that it was made of."""
        self._open: list[Unit] = []

    @classmethod
    def of(cls, skeleton: ModelProto, weights: Weights, edited: Network) -> "SourceGraph":
        file = OnnxFile(skeleton, weights)
        source = cls(file)
        source.network.reuse_rules(edited)
        source.build(skeleton.graph, Namespace(opsets_of(skeleton.opset_import)))
        return source

    def build(self, graph: GraphProto, namespace: Namespace, flaws: Sequence[Flaw] = ()) -> Network:
        self.proto = graph
        network = super().build(graph, namespace, flaws)
        for unit in self.units:
            unit.layers = {name: None for name in unit.layers if name in network}
        for key in self.sequences:
            self._join(key)
        return network

    def add_node(self, op: OnnxOperator) -> None:
        self.units.append(unit := Unit([op]))
        self._open.append(unit)
        super().add_node(op)
        self._open.pop()

    def _add_layer(
        self, name: str, use: Use, declared: Any, origin: Origin | None, *rest: Any
    ) -> None:
        super()._add_layer(name, use, declared, origin, *rest)
        for unit in self._open:
            unit.layers[name] = None
            self.operators[name] = unit.operators[0]

    def _join(self, sequence: Hashable) -> None:
        joined = [each for each in self.units if sequence in (*each.read, *each.written)]
        for other in joined[1:]:
            if {*other.layers}.isdisjoint(joined[0].layers):
                joined[0].operators += other.operators
                joined[0].layers |= other.layers
            self.units.remove(other)

    def captured(self, key: Any) -> Hashable | None:
        """The enclosing graph's key for a constant that this one takes from it."""
        is_outer = key in self._outer and not self.is_stored(key)
        return self._outer[key].key if is_outer and self._outer[key].tensor else None

    def holder(self, key: Any) -> Any:
        """The initializer or Constant node of the graph itself that gives a tensor, if one does."""
        op = self._constant_nodes.get(key) if isinstance(key, str) else None
        return op.node if op else self._initializers.get(key)

    def stored_keys(self) -> list[str]:
        return [key for key in (*self._initializers, *self._constant_nodes) if isinstance(key, str)]

    def handle(self, key: Hashable) -> Handle | None:
        handle = self.handles.get(key)
        return handle if handle and handle.layer in self.network else None
