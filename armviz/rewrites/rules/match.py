"""What a rule sees of one layer, and the edits that it plans there."""

from dataclasses import replace
from typing import Any

from armviz.core.inference.operand import Fact
from armviz.core.inference.rules import infer
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Constant, output_layers
from armviz.core.ir.constants import holder_of
from armviz.core.ir.edits import Add, Edit, Prune, ReplaceUses, Update
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.tensors.tensor import Tensor, TensorInfo


class Match:
    """A layer that a rule is tried on. The network is only read, so a rule may give up at any time.

    Planned layers are inferred at once: `info` answers for them too.
    """

    def __init__(self, network: Network, site: Site) -> None:
        self.network, self.site, self.node = network, site, site.node
        self.layer: Any = site.layer
        """The descriptor, with the fields that tensors feed filled in."""
        self._edits: list[Edit] = []
        self._planned: dict[str, Site] = {}

    # Reading

    @property
    def x(self) -> Handle:
        """The source of the first slot."""
        source = self.site.input().source
        assert source is not None
        return source

    def source(self, slot: str) -> Handle | None:
        return self.node.inputs.get(slot)

    def producer(self, handle: Handle) -> Site:
        return self._planned.get(handle.layer) or self.network.site(handle.layer)

    def info(self, handle: Handle) -> TensorInfo:
        return self._fact(handle).info

    def held(self, handle: Handle | None) -> Tensor | None:
        """A tensor's data, if a Constant holds it."""
        holder = holder_of(self.network, handle)
        return None if holder is None else Tensor(self.info(Handle(holder.name)), holder.data.array)

    def only_reader_of(self, handle: Handle) -> bool:
        """Whether nothing but this layer needs a tensor's producer."""
        is_alone = self.network.consumers(handle.layer) == (self.node.name,)
        return is_alone and handle.layer not in output_layers(self.network)

    # Planning

    def add(
        self, layer: Layer, *sources: Handle | None, like: TensorInfo | None = None, **slots: Handle
    ) -> Handle:
        """A new layer, named after this one. `like` declares its output's type and scale."""
        declared = () if like is None else (like.with_shape(None),)
        inputs = by_slot(layer, sources, slots)
        return self._add(Node(self._name(layer.title.lower()), layer, inputs, declared))

    def constant(self, tensor: Tensor, role: str = "constant") -> Handle:
        return self._add(Node(self._name(role), Constant(), data=tensor))

    def adopt(self, node: Node) -> Handle:
        """A node from another network, under a name that is free here."""
        return self._add(replace(node, name=self._name(node.name)))

    def edit(self, layer: Layer | None = None, **slots: Handle | None) -> None:
        """Give this layer another descriptor, or other sources. None frees a slot.

        Start a descriptor from `self.layer`: it takes the place of the tensors that feed fields.
        """
        unfed = () if layer is None else self.site.feeds
        inputs = {slot: x for slot, x in self.node.inputs.items() if slot not in unfed} | slots
        connected = {slot: source for slot, source in inputs.items() if source}
        self.update(replace(self.node, layer=layer or self.node.layer, inputs=connected))

    def become(self, layer: Layer, *sources: Handle | None, **slots: Handle) -> None:
        """Another layer under this one's name, with its output types and scales."""
        types = tuple(info.with_shape(None) for info in self.site.outputs[: layer.output_count()])
        self.update(Node(self.node.name, layer, by_slot(layer, sources, slots), types))

    def update(self, node: Node) -> None:
        """Replace the node of that name, which may be a neighbour."""
        self._plan(Update(node), node)

    def replace_with(self, *outputs: Handle | None) -> None:
        """Let other tensors stand for this layer's outputs. None leaves one as it is."""
        pairs = ((Handle(self.node.name, n), new) for n, new in enumerate(outputs) if new)
        self._edits += [ReplaceUses(old, new) for old, new in pairs]
        self._edits.append(Prune((self.node.name,)))

    # The result

    @property
    def is_valid(self) -> bool:
        """Whether the graph's dialect takes every planned layer."""
        return not any(site.errors for site in self._planned.values())

    @property
    def edits(self) -> tuple[Edit, ...]:
        """As planned. They end by removing what they leave unread."""
        old = [self.network[name] for name in self._planned if name in self.network]
        sources = [source.layer for node in old for source in node.sources()]
        added = [name for name in self._planned if name not in self.network]
        return (*self._edits, Prune((*sources, *added)))

    def _fact(self, handle: Handle) -> Fact:
        return self.producer(handle).facts[handle.index]

    def _add(self, node: Node) -> Handle:
        self._plan(Add(node), node)
        return Handle(node.name)

    def _plan(self, edit: Edit, node: Node) -> None:
        given = {slot: self._fact(source) for slot, source in node.inputs.items() if source}
        self._planned[node.name] = infer(node, given, self.network.options)
        self._edits.append(edit)

    def _name(self, role: str) -> str:
        name = stem = f"{self.node.name}_{role}"
        number = 1
        while name in self.network or name in self._planned or name in self.network.outputs:
            number += 1
            name = f"{stem}_{number}"
        return name
