"""From the bytes of an .armnn file to a network."""

from collections.abc import Hashable
from dataclasses import replace
from typing import TypeAlias

from armviz.core.errors import FormatError
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.layer.dialect import ARMNN
from armviz.core.layer.node import Origin
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.armnn.header import Header, checksum
from armviz.formats.armnn.layers import convert
from armviz.formats.armnn.schema import SCHEMA
from armviz.formats.armnn.tensors import read_info, read_tensor
from armviz.formats.importer.builder import NetworkBuilder, in_order
from armviz.formats.importer.entries import Operator
from armviz.formats.importer.flatbuffer import Table

Key: TypeAlias = tuple[int, int]
"""A layer's index, and one of its outputs."""


def read_network(data: bytes) -> Network:
    return ArmnnBuilder(SCHEMA.root("Graph", data)).build()


class SerializedLayer(Operator):
    builder: "ArmnnBuilder"

    def __init__(self, builder: "ArmnnBuilder", table: Table | None, position: int) -> None:
        binding = getattr(table, "binding", None)
        base = getattr(binding or table, "base", None)
        if table is None or base is None:
            raise FormatError(
                f"The file is damaged, or no Arm NN model: layer {position} is empty."
            )
        self.table, self.index = table, base.index
        self.binding_id: int = binding.id if binding else 0
        self.slots: list[Table] = sorted(base.inputs, key=lambda slot: slot.index)
        self.output_slots: list[Table] = sorted(base.outputs, key=lambda slot: slot.index)
        kind = f"LayerType{base.type}" if table.table_name == "Unknown" else table.table_name
        name = base.name or f"{kind.lower()}_{self.binding_id if binding else self.index}"
        inputs = [None if s.source < 0 else divmod(s.source, 2**32)[::-1] for s in self.slots]
        outputs = [(self.index, number) for number in range(len(self.output_slots))]
        super().__init__(builder, name, Origin(kind, position), inputs, outputs)


class ArmnnBuilder(NetworkBuilder):
    def __init__(self, graph: Table) -> None:
        super().__init__(ARMNN, depth=0)
        self.has_old_weights = not (graph.versions and graph.versions.weights_layout)
        layers = [SerializedLayer(self, each.layer, n) for n, each in enumerate(graph.layers)]
        self._layers = {layer.index: layer for layer in layers}
        if not layers:
            raise FormatError("The file is damaged, or no Arm NN model: it has no layers.")
        if len(self._layers) < len(layers):
            raise FormatError("The file is damaged: two layers have one index.")

    def build(self) -> Network:
        layers = list(self._layers.values())
        self.needed.update(key for layer in layers for key in layer.input_keys if key)
        input_ids, output_ids = {}, {}
        for layer in self._bound("Input"):
            self.add_input((layer.index, 0), lambda key: Input.of(self.declared(key)))
            input_ids[self.handles[layer.index, 0].layer] = layer.binding_id
        operators = [op for op in layers if op.type not in ("Input", "Output", "Constant")]
        self.name_operators(operators)
        for op in in_order(operators):
            self.add_operator(op, convert)
        for layer in self._bound("Output"):
            name = layer.name
            while name in self.network.outputs:
                name = f"{name}_{layer.binding_id}"
            source = self.source(self._only_source(layer))
            self.network.set_output(name, source)
            output_ids[name] = layer.binding_id
        header = Header(input_ids, output_ids, checksum(self.network))
        # No rule reads the header, so nothing needs to be inferred again.
        self.network.options = replace(self.network.options, header=header.encoded())
        return self.network

    def _bound(self, kind: str) -> list[SerializedLayer]:
        return [layer for layer in self._layers.values() if layer.type == kind]

    def _only_source(self, layer: SerializedLayer) -> object:
        if len(layer.input_keys) != 1 or layer.input_keys[0] is None:
            raise FormatError(f"The file is damaged: the output {layer.name} has no source.")
        return layer.input_keys[0]

    def _producer(self, key: Key) -> SerializedLayer:
        layer = self._layers.get(key[0])
        if layer is None or key[1] >= layer.output_count:
            raise FormatError(
                f"The file is damaged: it refers to output {key[1]} of layer {key[0]}, "
                "which does not exist."
            )
        return layer

    def tensor_name(self, key: Key) -> str:
        return self._producer(key).name

    def declared(self, key: Key) -> TensorInfo:
        return read_info(self._producer(key).output_slots[key[1]].info)

    def read_constant(self, key: Key) -> Tensor | None:
        layer = self._producer(key)
        held = layer.table.layer_output if layer.type == "Constant" else None
        if held is None:
            return None
        tensor, stated = read_tensor(held), self.declared(key)
        fits = (stated.shape, stated.dtype) == (tensor.info.shape, tensor.info.dtype)
        return Tensor(stated, tensor.array) if fits else tensor  # Consumers see the slot's scale.

    def constant_identity(self, key: Hashable) -> tuple[str, Origin | None]:
        name, _ = super().constant_identity(key)
        return name, self._producer(key).origin if isinstance(key, tuple) else None
