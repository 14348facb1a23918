"""Edits as data, so that a repair can be tried, shown, and applied later."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from armviz.core.errors import UsageError
from armviz.core.ir.boundary import is_port, output_layers
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.tensors.tensor import Tensor, TensorInfo


class Edit(Protocol):
    def apply(self, network: Network) -> None: ...


@dataclass(frozen=True)
class SetFields:
    layer: str
    fields: Mapping[str, Any]

    def apply(self, network: Network) -> None:
        node = network[self.layer]
        if fed := [name for name in self.fields if node.inputs.get(name)]:
            raise UsageError(
                f"{node.name}.{fed[0]} is fed by {node.inputs[fed[0]]}. Disconnect it to set it."
            )
        network.update(replace(node, layer=node.layer.replace(**self.fields)))


@dataclass(frozen=True)
class Redeclare:
    """Correct an output's info. A file's claim stays one, and goes on following edits."""

    layer: str
    info: TensorInfo | None
    index: int = 0

    def apply(self, network: Network) -> None:
        network.update(self._declaring(network[self.layer]))

    def _declaring(self, node: Node) -> Node:
        index, count = node.output(self.index).index, node.layer.output_count()
        declared = (self.info if n == index else node.declaration(n) for n in range(count))
        return replace(node, declared=tuple(declared))


class Declare(Redeclare):
    """Pin an output's info; or with None, release it."""

    def apply(self, network: Network) -> None:
        node = network[self.layer]  # The file's other shapes must not become the user's pins.
        network.update(self._declaring(node.without_shapes() if node.claim else node))


@dataclass(frozen=True)
class SetData:
    """Replace a Constant's tensor, or an Input's sample data."""

    layer: str
    data: Tensor

    def apply(self, network: Network) -> None:
        network.update(network[self.layer].holding(self.data))


@dataclass(frozen=True)
class Connect:
    layer: str
    slot: str
    source: Handle | None

    def apply(self, network: Network) -> None:
        network.connect(self.source, self.layer, self.slot)


@dataclass(frozen=True)
class SetOutput:
    name: str
    source: Handle | None

    def apply(self, network: Network) -> None:
        network.set_output(self.name, self.source)


@dataclass(frozen=True)
class Add:
    node: Node

    def apply(self, network: Network) -> None:
        network.add(self.node)


@dataclass(frozen=True)
class Update:
    """Replace the layer that has this node's name."""

    node: Node

    def apply(self, network: Network) -> None:
        network.update(self.node)


@dataclass(frozen=True)
class Prune:
    """Remove these layers if nothing reads them, and then all that only they read."""

    layers: tuple[str, ...]

    def apply(self, network: Network) -> None:
        outputs, waiting = output_layers(network), list(self.layers)
        while waiting:
            name = waiting.pop()
            if name not in network or name in outputs or network.consumers(name):
                continue
            if not is_port(network[name]):
                waiting += network.producers(name)
                network.remove(name)


@dataclass(frozen=True)
class Remove:
    """Remove layers and the outputs that they give. Their consumers are left unconnected."""

    layers: tuple[str, ...]

    def apply(self, network: Network) -> None:
        network.remove(*self.layers)


@dataclass(frozen=True)
class ReplaceUses:
    """Feed from `new` all that `old` feeds, outputs too, except the layer that gives `new`."""

    old: Handle
    new: Handle

    def apply(self, network: Network) -> None:
        network.replace_uses(self.old, self.new)


@dataclass(frozen=True)
class Insert:
    """Put a new layer on the edge that ends in a slot."""

    layer: str
    slot: str
    inserted: Layer
    name: str
    declared: TensorInfo | None = None

    def apply(self, network: Network) -> None:
        inputs = by_slot(self.inserted, [network[self.layer].inputs.get(self.slot)], {})
        name = network.fresh_name(self.name)
        network.add(Node(name, self.inserted, inputs, (self.declared,)))
        network.connect(Handle(name), self.layer, self.slot)


@dataclass(frozen=True)
class Fix:
    """A repair: what to do in words, and the edits that do it."""

    title: str
    edits: tuple[Edit, ...]
    changes_results: bool = True

    def apply(self, network: Network) -> None:
        for edit in self.edits:
            edit.apply(network)

    def then(self, other: "Fix", link: str = ", then ") -> "Fix":
        title = f"{self.title}{link}{other.title[0].lower()}{other.title[1:]}"
        return Fix(title, self.edits + other.edits, self.changes_results or other.changes_results)

    def __repr__(self) -> str:
        return f"<Fix: {self.title}{' (changes results)' if self.changes_results else ''}>"
