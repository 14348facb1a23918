"""State, written from its layers.

A recurrent operator keeps its state in a variable tensor. Any other state is a resource variable,
which is read at the start of a call and assigned at its end.
"""

from typing import TYPE_CHECKING

import numpy as np

from armviz import layers as L
from armviz.core.execution.run import Run
from armviz.core.inference.operand import Fact
from armviz.core.ir.constants import constant_layers
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.writer.drafts import Draft, Value

if TYPE_CHECKING:
    from armviz.formats.tflite.writer.subgraph import SubgraphWriter

_UPDATED = {"output_state_in": "output state", "cell_state_in": "cell state"}
"""By an LSTM's slot, the output that is its next value."""


class Variables:
    def __init__(self, subgraph: "SubgraphWriter") -> None:
        self._subgraph, self._network = subgraph, subgraph.network
        self._handles: dict[str, Value] = {}
        self._in_tensors: set[str] = set()
        self._unclaimed: set[Draft] = set()
        """The variable tensors whose one operator is still to come."""
        self._is_initialized = False

    def in_place(
        self, op: LayerWriter, slot: str, result: Value | None, like: TensorInfo | None = None
    ) -> Value:
        """The variable tensor that an operator reads in a slot, and overwrites with `result`.

        Unless it is a State that nothing else touches, it is set before each call. With no input
        in the slot, it starts from zeros that are `like` this.
        """
        given = op.inputs.get(slot)
        info = given.info if given else like
        if info is None or not is_known(info.shape):
            raise Inexpressible(f"TFLite needs every size of its {slot}")
        if given and given.draft in self._unclaimed:
            self._unclaimed.remove((variable := given).draft)
        else:
            given = given or op.filled(np.zeros(info.shape), info)
            variable = self._subgraph.tensors.new(f"{op.name}_{slot}", Fact(info))
            variable.draft.fields["is_variable"] = True
            # A RESHAPE would not copy, but let the variable share the memory of its input.
            self._subgraph.emit(
                "TRANSPOSE", [given, op.indices(range(len(info.shape)))], [variable]
            )
        if result is not None:
            op.afterwards.append((variable, result))
        return variable

    def read(self, op: LayerWriter) -> None:
        node, name = op.site.node, op.layer.variable
        if self._is_own_tensor(node, name):
            self._in_tensors.add(name)
            self._unclaimed.add(op.output.draft)
            op.output.draft.fields.update(is_variable=True, shape_signature=None)
            return
        if (initial := self._initial(node)) is not None:
            self._initialize(name, initial)
        self._subgraph.emit("READ_VARIABLE", [self.handle(name)], op.outputs)

    def assign(self, op: LayerWriter) -> None:
        source = op.site.node.inputs["input"]
        is_unknown = source is not None and not op.x.fact.typed  # A StandIn has set it itself.
        if op.layer.variable not in self._in_tensors and not is_unknown:
            self._subgraph.emit("ASSIGN_VARIABLE", [self.handle(op.layer.variable), op.x], [])
        op.give(op.x)

    def handle(self, name: str) -> Value:
        if name not in self._handles:
            no_data = self._subgraph.shared.copier.no_data
            fields = {"name": name, "type": "RESOURCE", "shape": (), "buffer": no_data}
            self._handles[name] = Value(Draft("Tensor", fields))
            container, shared_name = self._identity(name)
            options = {"container": container, "shared_name": shared_name}
            self._subgraph.emit("VAR_HANDLE", [], [self._handles[name]], options)
        return self._handles[name]

    def _identity(self, name: str) -> tuple[str, str]:
        """The file's names for a variable, by which its other subgraphs know it."""
        source = self._subgraph.shared.copier.source
        known = source.variable_names.items() if source else ()
        found = (key for key, each in known if each == name and isinstance(key[0], str))
        return next(found, ("", name))

    def _is_own_tensor(self, state: Node, variable: str) -> bool:
        """Whether it starts at zero, one operator reads it, and that one gives its next value."""
        network, handle = self._network, Handle(state.name)
        uses = [
            (network[reader], slot)
            for reader in dict.fromkeys(network.consumers(state.name))
            for slot, source in network[reader].inputs.items()
            if source == handle
        ]
        same = [n for n in network if n.layer.is_state and vars(n.layer)["variable"] == variable]
        updates = [n.inputs.get("input") for n in same if n is not state]
        if len(uses) != 1 or state.data is None or handle in network.outputs.values():
            return False
        is_zero = np.all(state.data.array == np.ravel(state.data.info.offset)[0])
        (reader, slot), layer = uses[0], uses[0][0].layer
        if isinstance(layer, L.StandIn):
            return bool(is_zero and updates and updates[0] and updates[0].layer == reader.name)
        names = layer.output_names()
        if isinstance(layer, L.Svdf) and slot == "state":
            return bool(is_zero) and updates == [Handle(reader.name, 1)]
        if isinstance(layer, L.Lstm | L.UnidirectionalSequenceLstm) and _UPDATED.get(slot) in names:
            return bool(is_zero) and updates == [Handle(reader.name, names.index(_UPDATED[slot]))]
        return False

    def _initial(self, state: Node) -> Tensor | None:
        if state.data or not (source := state.inputs.get("initial")):
            return state.data
        if source.layer not in constant_layers(self._network):
            raise Inexpressible(
                f"in TFLite a variable starts from a constant, but {source} is none"
            )
        return Run(self._network).tensor(source)

    def _initialize(self, name: str, initial: Tensor) -> None:
        """One subgraph sets all variables, so that no signature resets what another has left."""
        shared = self._subgraph.shared
        if shared.initializer is None:
            shared.initializer = self._subgraph.fresh_subgraph()
        first = shared.initializer
        if name not in first.variables._handles:
            value = first.tensors.constant(f"{name}_initial", initial)
            first.emit("ASSIGN_VARIABLE", [first.variables.handle(name), value], [])
        if not self._is_initialized:
            self._is_initialized = True
            self._subgraph.emit("CALL_ONCE", [], [], {"init_subgraph_index": first.draft})
            self._subgraph.operators.insert(0, self._subgraph.operators.pop())


@export(L.State)
def write_state(op: LayerWriter) -> None:
    op.subgraph.variables.read(op)


@export(L.NextState)
def write_next_state(op: LayerWriter) -> None:
    op.subgraph.variables.assign(op)
