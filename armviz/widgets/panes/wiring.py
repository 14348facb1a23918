"""Building a graph by hand: the palette, connections, declarations and removal."""

from dataclasses import replace
from typing import Any

from armviz.core.choice import Choice
from armviz.core.errors import UsageError
from armviz.core.inference.declarations import declarations_in_force
from armviz.core.ir.edits import Connect, Declare, Update
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import outputs_of
from armviz.core.layer.fields import OnCard
from armviz.core.layer.node import Handle, Node, slot_name
from armviz.core.registry import ALIASES, LAYERS, Alias
from armviz.core.tensors.dtypes import QUANTIZED
from armviz.core.tensors.shapes import as_dims, as_literal
from armviz.core.tensors.tensor import TensorInfo
from armviz.graph import Graph
from armviz.rewrites.fitting import add_example, remove_from_chain
from armviz.view.colours import FAMILY_COLOURS
from armviz.widgets.form.parsing import parse_list
from armviz.widgets.session import Pane, Session, action, local_action

HandleData = dict[str, str | int]


class WiringPane(Pane):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._encodings: dict[Handle, TensorInfo] = {}
        """Each output's last declared scale and offset, for a switch away and back to restore."""
        self.open_palette()

    @local_action
    def open_palette(self) -> None:
        """Sent again when asked for, since a cell may have registered a layer meanwhile."""
        offers = sorted(
            _offers().items(), key=lambda offer: (not offer[1].target.in_armnn, offer[0])
        )
        entries = [
            {
                "name": name,
                "family": offer.target.family,
                "colour": FAMILY_COLOURS[offer.target.family],
                "explanation": offer.target.explanation(),
            }
            for name, offer in offers
        ]
        self.session.surface.show(palette=entries)

    @action
    def add_layer(
        self,
        kind: str,
        before: str | None = None,
        slot: str = "",
        output: str | None = None,
        branch: bool = False,
    ) -> None:
        """Put a layer on the edge that ends in a slot or an output, or else after the selection.

        On a `branch`, it takes nothing over from its source.
        """
        session = self.session

        def add(network: Network) -> str:
            source = None if session.selected is None else Handle(session.selected)
            if before:
                source = network[before].inputs.get(slot)
            elif output:
                source = network.outputs.get(output)
            added = Handle(add_example(network, _offers()[kind].example(), source))
            follows = source is not None and source in network[added.layer].sources()
            free = _unconnected(network[source.layer]) if source else []
            if before and not branch:
                network.connect(added, before, slot)
            elif output and not branch:
                network.set_output(output, added)
            elif source and follows and not branch:
                network.replace_uses(source, added)
            elif source and free and not follows:
                network.connect(added, source.layer, free[0])  # An input for what lacked one.
            if not network.outputs:
                network.set_output("output", added)
            return added.layer

        session.select((*session.within, session.edit(add)))

    @action
    def connect(self, layer: str, slot: str | None, source: HandleData | None) -> None:
        """With no slot, the first that is free. A slot at the end of a list goes when emptied."""
        session, node = self.session, self.session.here[layer]
        handle = Handle(str(source["layer"]), int(source["index"])) if source else None
        if not handle and slot and self._is_spare(layer, slot):
            inputs = {name: x for name, x in node.inputs.items() if name != slot}
            session.edit(Update(replace(node, inputs=inputs)).apply)
        else:
            slot = slot_name(node.layer, slot or self._free_slot(layer))
            session.edit(Connect(layer, slot, handle).apply)
        session.select((*session.within, layer), reveal=False)

    def _is_spare(self, layer: str, slot: str) -> bool:
        node = self.session.here[layer]
        slots = node.slots()
        return len(slots) > len(node.layer.slots) and slots[-1].name == slot

    def _free_slot(self, layer: str) -> str | int:
        node = self.session.here[layer]
        slots = node.slots()
        if not slots:
            raise UsageError(f"{layer} takes no input.")
        if free := _unconnected(node):
            return free[0]
        if node.layer.slots[-1].many:
            return len(slots)
        return next((slot for slot in reversed(slots) if slot.data), slots[0]).name

    @action
    def remove(self, layer: str | None = None) -> None:
        """Remove a layer, or else the selected one. A chain closes over the gap."""
        session = self.session
        if layer is None and session.group:
            raise UsageError("A group cannot be deleted. Open it, and delete its layers.")
        if name := layer or session.selected:
            heir = session.edit(lambda network: remove_from_chain(network, name))
            session.select((*session.within, heir) if heir else ())
        session.renamed = {}

    @action
    def rename(self, layer: str, name: str) -> None:
        if not (name := name.strip()):
            raise UsageError("A layer needs a name.")
        self.session.graph.rename((*self.session.within, layer), name)
        self.session.renamed |= {layer: name, name: layer}

    @action
    def move_output(self, name: str, layer: str, index: int) -> None:
        self.session.edit(lambda network: network.set_output(name, Handle(layer, index)))

    @action
    def remove_output(self, name: str) -> None:
        self.session.edit(lambda network: network.set_output(name, None))

    @action
    def mark_output(self, layer: str, index: int, on: bool) -> None:
        def mark(network: Network) -> None:
            if on:
                Graph.of(network).output(handle)
            else:
                network.set_outputs({k: x for k, x in network.outputs.items() if x != handle})

        handle = Handle(layer, index)
        self.session.edit(mark)

    @action
    def pin(self, layer: str, index: int, on: bool) -> None:
        handle = Handle(layer, index)
        info = outputs_of(self.session.here, layer)[index]
        info = info.with_shape(as_dims(as_literal(info.dims)))  # Not the number of the moment.
        if (last := self._last_encoding(handle)) and info.is_quantized:
            info = last.with_shape(info.sizes)
        self.session.edit(Declare(layer, info if on else None, index).apply)

    def _last_encoding(self, handle: Handle) -> TensorInfo | None:
        declared = self.session.here[handle.layer].declaration(handle.index)
        if declared and declared.is_quantized:
            self._encodings[handle] = declared
        return self._encodings.get(handle)

    @action
    def declare(self, layer: str, index: int, **typed: str) -> None:
        """Change the `shape`, `dtype`, `scale` or `offset` that is declared, and keep the rest."""
        handle, site = Handle(layer, index), self.session.here.site(layer)
        old = declarations_in_force(site)[index] or site.outputs[index]
        shape = (typed["shape"].strip() or None) if "shape" in typed else old.sizes
        info = TensorInfo(shape, typed.get("dtype", old.dtype))
        old = self._last_encoding(handle) or old
        if info.dtype in QUANTIZED or (old.is_quantized and old.dtype == info.dtype):
            scale = _numbers(typed, "scale", float) or old.scale
            offset = _numbers(typed, "offset", int) or old.offset
            info = TensorInfo(info.sizes, info.dtype, scale, offset, old.quantization_dim)
        self.session.edit(Declare(layer, info, index).apply)


def _numbers(typed: dict[str, str], key: str, base: type) -> list[Any]:
    numbers = parse_list(typed[key], base) if key in typed else []
    if key in typed and (not numbers or None in numbers):
        raise UsageError(f"A quantized tensor needs a number for its {key}.")
    return numbers


def _unconnected(node: Node) -> list[str]:
    return [s.name for s in node.slots() if not node.inputs.get(s.name) and not s.optional]


def _offers() -> dict[str, Alias]:
    """Every layer by each name that a card can give it: ReLu as well as Activation."""
    titled = {
        str(choice): Alias(str(choice), layer, {name: choice})
        for layer in reversed(LAYERS.values())
        for name, field in layer.fields().items()
        if field.param.card is OnCard.TITLE and issubclass(field.base, Choice)
        for choice in field.base
    }
    return titled | ALIASES | {name: Alias(name, layer, {}) for name, layer in LAYERS.items()}
