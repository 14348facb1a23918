"""What a comparison takes as one layer: a layer with the conversions that belong to it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from armviz.core.inference.site import Site
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.constants import constant_layers, weight_layers
from armviz.core.ir.network import Network
from armviz.core.ir.scopes import next_step
from armviz.core.layer.node import Handle, Node
from armviz.core.layer.traits import PRODUCTS, Values
from armviz.core.tensors.dtypes import FLOATS


@dataclass(eq=False, slots=True)
class Unit:
    """A layer with its Quantize and Dequantize, or the steps of one quantized operator."""

    name: str
    core: Node
    """The layer that does the work."""
    result: str
    """The layer that gives the result, before any conversion."""
    members: list[str]
    conversions: list[str] = field(default_factory=list)
    """The members that only store the result in another type, or widen it again."""
    exits: dict[int, list[Handle]] = field(default_factory=dict)
    """For each output of `result`, the forms in which other units read it."""
    producers: list["Unit"] = field(default_factory=list)
    """Those that give it data. Constants and sizes do not count."""
    consumers: list["Unit"] = field(default_factory=list)


class Units:
    """A network's units in order. Weights have none, nor has a DynamicQuantizeLinear: they count
    as part of each layer that reads them."""

    def __init__(self, network: Network, other: Network) -> None:
        """A conversion that `other` has too stands alone, unless it is half of a pair."""
        self.network, self._other = network, other
        self.weights, self.constants = weight_layers(network), constant_layers(network)
        self._outputs = output_layers(network)
        self.owners: dict[str, Unit] = {}
        self._shared: set[str] = set()
        self._converted: dict[str, Handle] = {}
        """For each conversion in a unit, the output of the unit's result that it converts."""
        for unit in (*self._stepped_operators(), *self._dynamic_products()):
            self.owners |= dict.fromkeys(unit.members, unit)
        for node in network:
            if node.name not in self.owners and node.name not in self.weights:
                self._place(node)
        self._units = [u for n in network if (u := self.owners.get(n.name)) and u.result == n.name]
        for unit in self._units:
            self._connect(unit)

    def __iter__(self) -> Iterator[Unit]:
        return iter(self._units)

    def origin(self, handle: Handle) -> tuple[Unit | None, int]:
        """The unit that a tensor's values come from, and as which of its outputs."""
        while handle.layer in self._shared:
            handle = next(self.network[handle.layer].sources())
        return self.owners.get(handle.layer), self._converted.get(handle.layer, handle).index

    def _stepped_operators(self) -> Iterator[Unit]:
        """The quantized operators that a reader has split, such as QLinearAdd."""
        network, heads, groups = self.network, dict[str, str](), defaultdict(list)
        for node in reversed([*network]):
            if reader := next_step(network, node):
                heads[node.name] = heads.get(reader, reader)
                groups[heads[node.name]].append(node.name)
        for head, steps in groups.items():
            nodes = [network[name] for name in (*reversed(steps), head)]
            if any(_reads_scales(network.sites[node.name]) for node in nodes):
                workers = [node for node in reversed(nodes) if not node.layer.converts_type]
                core = min(workers or nodes, key=lambda node: node.layer.family not in PRODUCTS)
                yield Unit(head, core, head, [node.name for node in nodes])

    def _dynamic_products(self) -> Iterator[Unit]:
        """A product of integers, with the Cast and Mul that make its sums real."""
        network = self.network
        for name, site in network.sites.items():
            if "weights_zero_point" not in site.operands or site.operands.get("output_scale"):
                continue
            cast = self._only_reader(name)
            scaled = cast and cast.layer.converts_type and self._only_reader(cast.name)
            is_whole = site.node.origin is None or site.node.origin.tensors
            if cast and scaled and scaled.layer.title == "Mul" and is_whole:
                scales = [
                    each
                    for each in network.producers(scaled.name)
                    if each != cast.name and self._only_reader(each) and network[each].inputs
                ]
                yield Unit(name, site.node, scaled.name, [name, cast.name, *scales, scaled.name])

    def _only_reader(self, name: str) -> Node | None:
        readers = self.network.consumers(name)
        return self.network[readers[0]] if len(readers) == 1 and name not in self._outputs else None

    def _place(self, node: Node) -> None:
        name = node.name
        source = next(node.sources(), None) if node.layer.converts_type else None
        if self._is_shared(node):
            self._shared.add(name)
        elif source and (unit := self.owners.get(source.layer)) and self._wraps(node, source):
            self.owners[name] = unit
            unit.members.append(name)
            unit.conversions.append(name)
            self._converted[name] = self._converted.get(source.layer, source)
        else:
            self.owners[name] = Unit(name, node, name, [name])

    def _is_shared(self, node: Node) -> bool:
        """A dynamic quantization, or what converts or moves the values that one stores."""
        layer, source = node.layer, next(node.sources(), None)
        if source and source.layer in self._shared:
            is_dynamic = layer.converts_type or layer.moves_data()
        else:
            is_dynamic = bool(source) and layer.converts_type and layer.output_count() > 1
        if not is_dynamic:
            return False
        is_internal = self.network.consumers(node.name) and node.name not in self._outputs
        return bool(is_internal) and not self.network.sites[node.name].errors

    def _wraps(self, node: Node, source: Handle) -> bool:
        """Whether a conversion belongs to the layer before it."""
        if not _keeps_real_values(self.network.sites[node.name]):
            return False
        if node.name not in self._other or not self._other[node.name].layer.converts_type:
            return True
        return self._starts_pair(node.name) or self._starts_pair(source.layer)

    def _starts_pair(self, name: str) -> bool:
        """Whether a layer quantizes floats only for others to dequantize them."""
        sites, readers = self.network.sites, self.network.consumers(name)
        site = sites[name]
        if not (site.layer.converts_type and site.inputs and readers):
            return False
        quantizes = site.inputs[0].fact.info.dtype in FLOATS and site.output.dtype not in FLOATS
        return quantizes and all(
            sites[each].layer.converts_type
            and sites[each].output.dtype in FLOATS
            and (each not in self.owners or self.owners[each] is self.owners.get(name))
            for each in readers
        )

    def _connect(self, unit: Unit) -> None:
        network, count = self.network, len(self.network.sites[unit.result].facts)
        unit.exits = {index: [Handle(unit.result, index)] for index in range(count)}
        if unit.conversions:
            for name in unit.conversions:
                unit.exits.setdefault(self._converted[name].index, []).append(Handle(name))
            for forms in unit.exits.values():
                forms[:] = [each for each in reversed(forms) if self._leaves(each, unit)] or forms
        sources = [
            x.source.layer for n in unit.members for x in network.sites[n].inputs if x.source
        ]
        for name in sources:  # The list grows as the walk goes on.
            if name in self._shared:
                sources += [n for n in network.producers(name) if n not in sources]
            elif name not in self.constants:
                producer = self.owners[name]
                if producer is not unit and unit not in producer.consumers[-1:]:
                    unit.producers.append(producer)
                    producer.consumers.append(unit)

    def _leaves(self, handle: Handle, unit: Unit) -> bool:
        network = self.network
        readers = [n for n in network.consumers(handle.layer) if handle in network[n].sources()]
        is_read = any(self.owners.get(name) is not unit for name in readers)
        return is_read or not readers or handle in network.outputs.values()

    def gives_one_tensor(self, unit: Unit) -> bool:
        """Whether others read a unit's first output, and its further ones are of no use."""
        network, name = self.network, unit.result
        read = [x for reader in network.consumers(name) for x in network[reader].sources()]
        return {x.index for x in (*read, *network.outputs.values()) if x.layer == name} == {0}

    def gives_output(self, unit: Unit) -> bool:
        return not self._outputs.isdisjoint(unit.members)


def _reads_scales(site: Site) -> bool:
    return any(slot.endswith("zero_point") for slot in site.operands)


def _keeps_real_values(site: Site) -> bool:
    """A Cast ignores scales and may drop fractions, so it can change what a tensor means."""
    if site.errors or not site.inputs or len(site.facts) != 1:
        return False
    if site.layer.values is not Values.STORED:
        return True
    before, after = site.inputs[0].fact.info, site.output
    if before.is_quantized or after.is_quantized or not site.layer.keeps_values:
        return False
    return after.dtype in FLOATS or before.dtype.numpy.kind == after.dtype.numpy.kind
