"""Building a graph by hand: the palette, connections, declarations and removal."""

from dataclasses import replace

from armviz.analysis.fitting import add_example, remove_from_chain
from armviz.core.choice import Choice
from armviz.core.dtypes import QUANTIZED, data_type
from armviz.core.errors import UsageError
from armviz.core.fields import Card
from armviz.core.node import Handle, Node
from armviz.core.registry import ALIASES, LAYERS, Alias
from armviz.core.tensor import TensorInfo
from armviz.view.colours import FAMILY_COLOURS
from armviz.widgets.session import Pane, action, local_action
from armviz.widgets.typing_in import parse_list

Source = dict[str, str | int]


class Builder(Pane):
    @local_action
    def open_palette(self) -> None:
        """Sent when asked for, since a cell may have registered a layer meanwhile."""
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
    def add_layer(self, kind: str, before: str | None = None, slot: str | None = None) -> None:
        """Add a layer after the selected one, or on the edge that ends in a slot or an output."""
        session = self.session
        with session.graph.editing() as network:
            if before is None:
                source = None if session.selected is None else Handle(session.selected)
            else:
                source = network[before].inputs.get(slot) if slot else Handle(before)
            name = add_example(network, _offers()[kind].example(), source)
            added = Handle(name)
            follows = source is not None and source in network[name].sources()
            if before and slot:
                network.connect(added, before, slot)
            elif (
                source
                and not network[name].slots()
                and (free := _unconnected(network[source.layer]))
            ):
                network.connect(added, source.layer, free[0])  # An input for what lacked one.
            elif follows or not network.outputs:
                self._move_outputs(source, added)
            session.select(name)

    def _move_outputs(self, old: Handle | None, new: Handle) -> None:
        """An output stays at the end of the chain that is being built."""
        with self.session.graph.editing() as network:
            moved = [name for name, source in network.outputs.items() if source == old]
            for name in moved or ([] if network.outputs else ["output"]):
                network.set_output(name, new)

    @action
    def connect(self, layer: str, slot: str | None, source: Source | None) -> None:
        """With no slot, the first that is free. A slot at the end of a list goes when emptied."""
        handle = source and Handle(str(source["layer"]), int(source["index"]))
        with self.session.graph.editing() as network:
            node = network[layer]
            if not handle and slot and self._is_spare(layer, slot):
                network.update(
                    replace(node, inputs={k: v for k, v in node.inputs.items() if k != slot})
                )
            else:
                self.session.graph.connect(handle or None, layer, slot or self._free_slot(layer))
        self.session.selected = layer

    def _is_spare(self, layer: str, slot: str) -> bool:
        node = self.session.network[layer]
        slots = node.slots()
        return len(slots) > len(node.layer.slots) and slots[-1].name == slot

    def _free_slot(self, layer: str) -> str | int:
        node = self.session.network[layer]
        slots = node.slots()
        if not slots:
            raise UsageError(f"{layer} takes no input.")
        if free := _unconnected(node):
            return free[0]
        if node.layer.slots[-1].many:
            return len(slots)
        return next((slot for slot in reversed(slots) if slot.data), slots[0]).name

    @action
    def remove(self, layer: str) -> None:
        """Remove a layer with the constants that only it used. A chain closes over the gap."""
        with self.session.graph.editing() as network:
            self.session.select(remove_from_chain(network, layer))

    @action
    def rename(self, layer: str, name: str) -> None:
        self.session.graph.rename(layer, name.strip())
        self.session.select(name.strip())

    @action
    def mark_output(self, layer: str, index: int, on: bool) -> None:
        graph, handle = self.session.graph, Handle(layer, index)
        with graph.editing():
            if on:
                graph.output(handle)
            for name, source in () if on else graph.outputs.items():
                if source == handle:
                    graph.remove_output(name)

    @action
    def pin(self, layer: str, index: int, on: bool) -> None:
        handle = Handle(layer, index)
        self.session.graph.declare(handle, self.session.network.info(handle) if on else None)

    @action
    def declare(
        self, layer: str, index: int, shape: str, dtype: str, scale: str, offset: str
    ) -> None:
        handle = Handle(layer, index)
        old = self.session.network.info(handle)
        info = TensorInfo(shape.strip() or None, dtype)
        if data_type(dtype) in QUANTIZED or (old.is_quantized and old.dtype == dtype):
            scales, offsets = parse_list(scale, float), parse_list(offset, int)
            info = TensorInfo(info.shape, dtype, scales, offsets, old.quantization_dim)
        self.session.graph.declare(handle, info)


def _unconnected(node: Node) -> list[str]:
    return [s.name for s in node.slots() if not node.inputs.get(s.name) and not s.optional]


def _offers() -> dict[str, Alias]:
    """Every layer by each name that a card can give it: ReLu as well as Activation."""
    titled = {
        str(choice): Alias(str(choice), layer, {name: choice})
        for layer in reversed(LAYERS.values())
        for name, field in layer.fields().items()
        if field.param.card is Card.TITLE and issubclass(field.base, Choice)
        for choice in field.base
    }
    return titled | ALIASES | {name: Alias(name, layer, {}) for name, layer in LAYERS.items()}
