"""From a network to the bytes of an .armnn file."""

from collections.abc import Iterable
from typing import Any

from armviz import layers as L
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.constants import holder_of
from armviz.core.ir.network import Network, reachable
from armviz.core.layer.base import Layer
from armviz.core.layer.dialect import ARMNN
from armviz.core.layer.node import Handle
from armviz.formats.armnn.descriptors import descriptor_of, held_slots, serialized_kind
from armviz.formats.armnn.header import Header, binding_ids, checksum, header_of
from armviz.formats.armnn.lowering.whole import Lowering
from armviz.formats.armnn.schema import LAYER_TYPES, SCHEMA
from armviz.formats.armnn.tensors import info_fields, tensor_fields
from armviz.formats.exporter.destination import Destination
from armviz.formats.exporter.dialects import in_dialect
from armviz.formats.exporter.flatbuffer import Encoder, Written
from armviz.formats.exporter.refusals import Inexpressible, Refusals

_ADVICE = (
    'av.port(g, "armnn") or --port rewrites a model into layers that Arm NN runs, '
    "where that is exact."
)
_VERSIONS = {"binding_ids": 1, "weights_layout": 1, "constants_as_inputs": 1}
_LEFT_TO_THE_USER = (L.Input, L.Merge, L.QuantizedLstm, L.StandIn, L.Switch)
"""An input may go unused, and the others are meant for a backend other than CpuRef."""


def write_network(network: Network, to: Destination) -> None:
    """An unedited model stays as it is, even where Arm NN's bugs would spoil its values."""
    header, refusals = header_of(network), Refusals(".armnn", _ADVICE)
    is_unedited = header.checksum is not None and header.checksum == checksum(network)
    owners: dict[str, str] = {}
    if not is_unedited:
        lowered = Lowering(in_dialect(network, ARMNN, refusals), refusals, to.force)
        network, owners = lowered.network, lowered.owners
    if not (is_unedited or to.force):
        for found in to.validate(network, "armnn").errors:
            if not _is_left_to_the_user(network[found.layer].layer):
                refusals.add(owners[found.layer], found.text)
    file = _File(network, header, refusals, owners)
    refusals.raise_any()
    to.file.write(file.finish())


def _is_left_to_the_user(layer: Layer) -> bool:
    """A StandIn with a reason is no one's choice: it marks what could not be read or ported."""
    is_marker = isinstance(layer, L.StandIn) and layer.reason
    return isinstance(layer, _LEFT_TO_THE_USER) and not is_marker


class _File:
    """A layer's index is its position, since Arm NN's deserializer uses one for the other."""

    def __init__(
        self, network: Network, header: Header, refusals: Refusals, owners: dict[str, str]
    ) -> None:
        self._network = network
        names = network.in_order(_serialized_layers(network))
        self._index = {name: index for index, name in enumerate(names)}
        self._input_ids = binding_ids(inputs_of(network), header.inputs)
        self._output_ids = binding_ids(network.outputs, header.outputs)
        weights = sum(node.data.array.nbytes for node in network if node.data)
        self._encoder = Encoder(SCHEMA, weights + 1024 * len(network))
        self._layers: list[Written] = []
        for name in names:
            with refusals.at(owners.get(name, name)):
                self._layers.append(self._layer(network.site(name)))
        for index, (name, source) in enumerate(network.outputs.items(), len(names)):
            base = self._base(index, name, "Output", [source], [])
            binding = {"base": base, "id": self._output_ids[name]}
            self._layers.append(self._encoder.table("Output", {"binding": binding}))

    def finish(self) -> memoryview:
        graph = {
            "layers": [{"layer": layer} for layer in self._layers],
            "input_ids": [*self._input_ids.values()],
            "output_ids": [*self._output_ids.values()],
            "versions": _VERSIONS,
        }
        return self._encoder.finish("Graph", graph, b"ARMN")

    def _layer(self, site: Site) -> Written:
        name, kind = site.node.name, serialized_kind(site.node)
        outputs = [info_fields(info, kind == "Constant", kind == "Rank") for info in site.outputs]
        base = self._base(self._index[name], name, kind, _connections(site), outputs)
        if kind == "Input":
            binding = {"base": base, "id": self._input_ids[name]}
            return self._encoder.table(kind, {"binding": binding})
        fields = {"base": base, "descriptor": descriptor_of(site, kind), **self._held(site, kind)}
        return self._encoder.table(kind, {k: v for k, v in fields.items() if v is not None})

    def _held(self, site: Site, kind: str) -> dict[str, Any]:
        """The tensors that lie inside the layer."""
        sources = {slot: site.node.inputs.get(slot) for slot in held_slots(site.layer)}
        if kind == "Constant":
            sources = {"layer_output": Handle(site.node.name)}
        tensors = {}
        for slot, source in sources.items():
            if source and (holder := holder_of(self._network, source)):
                tensor = holder.data._replace(info=self._network.info(source))
                tensors[slot] = tensor_fields(self._encoder, tensor)
            elif source:
                raise Inexpressible(f"Arm NN needs its {slot} to be constant, but {source} is not")
        if kind == "Lstm" and "input_gate_bias" in tensors:  # Demanded even without a peephole.
            tensors.setdefault("cell_to_input_weights", tensors["input_gate_bias"])
        return {"gates": tensors} if "gates" in SCHEMA.fields(kind) else tensors

    def _base(
        self, index: int, name: str, kind: str, sources: Iterable[Handle | None], infos: list[Any]
    ) -> dict[str, Any]:
        return {
            "index": index,
            "name": name,
            "type": LAYER_TYPES[kind],
            "inputs": [
                {"index": slot, "source": source and self._index[source.layer] | source.index << 32}
                for slot, source in enumerate(sources)
            ],
            "outputs": [{"index": slot, "info": info} for slot, info in enumerate(infos)],
        }


def _connections(site: Site) -> list[Handle | None]:
    held = held_slots(site.layer)
    return [x.source for x in site.inputs if x.slot not in held]


def _serialized_layers(network: Network) -> set[str]:
    """All but the constants that only lie inside other layers."""
    sites = network.sites
    ends = [name for name in sites if not network.consumers(name)]
    ends += [*inputs_of(network), *(source.layer for source in network.outputs.values())]
    return reachable(ends, lambda name: [x.layer for x in _connections(sites[name]) if x])
