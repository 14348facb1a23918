"""Which operators of the source file still say just what their layers do, and can be copied."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.declarations import declarations_in_force
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.exporter.nodes import same_bytes
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.tflite.tensors import is_complex
from armviz.formats.tflite.writer.source import Reading, Unit
from armviz.layers.standin import StandIn

_Uses = dict[Handle, set[tuple[str, str] | None]]
"""By output, the layers and slots that read it. None stands for the graph's outputs."""


def reading_of(network: Network, readings: Sequence[Reading], hint: int | None) -> Reading | None:
    """The subgraph that most of the layers came from."""
    votes = Counter(node.origin.subgraph for node in network if node.origin)
    likely = [each for each in readings if votes[each.index] or each.index == hint]
    return max(likely, key=lambda each: (votes[each.index], each.index == hint), default=None)


class Match:
    """A network beside the one that its file gives. Old names and handles are the file's."""

    def __init__(self, network: Network, reading: Reading | None) -> None:
        self.network, self.reading = network, reading
        self.old = reading.network if reading else Network()
        self.units = reading.units if reading else []
        self.old_names: dict[str, str] = {}
        self.new_names: dict[str, str] = {}
        self._pair_layers()
        self._unit_of = {name: unit for unit in self.units for name in unit.layers}
        self._uses, self._old_uses = _uses(network), _uses(self.old)
        self.copied = {unit for unit in self.units if self._is_intact(unit)}
        self._variables = [
            n.name for n in self.old if n.layer.is_state and n.name not in self._unit_of
        ]
        self.keeps_entangled = True
        """Whether variables and complex tensors keep the file's form. All of them do, or none."""
        entangled = {unit for unit in self.units if unit.is_entangled}
        if not (entangled <= self.copied and self._keeps_variables() and self._keeps_complex()):
            self.untangle()
        self.is_exact = self._is_exact()

    def untangle(self) -> None:
        self.keeps_entangled = self.is_exact = False
        self.copied = {unit for unit in self.copied if not unit.is_entangled}

    def unit(self, name: str) -> Unit | None:
        """The operator that a layer came from."""
        return self._unit_of.get(self.old_names.get(name, ""))

    def layers(self, step: Unit | str) -> list[str]:
        """The present names of an operator's layers, or the one that is named."""
        return [step] if isinstance(step, str) else [self.new_names[name] for name in step.layers]

    def is_kept_variable(self, name: str) -> bool:
        return self.keeps_entangled and self.old_names.get(name) in self._variables

    def old_handle(self, handle: Handle | None) -> Handle | None:
        name = handle and self.old_names.get(handle.layer)
        return Handle(name, handle.index) if handle and name else None

    def new_handle(self, old: Handle | None) -> Handle | None:
        name = old and self.new_names.get(old.layer)
        return Handle(name, old.index) if old and name else None

    def tensor_index(self, handle: Handle) -> int | None:
        """The tensor of the file that an output was, unless its form cannot be kept."""
        old = self.old_handle(handle)
        index = self.reading.tensor_of.get(old) if self.reading and old else None
        if index is None or self.keeps_entangled:
            return index
        table = self._tensor(index)
        return None if table.is_variable or is_complex(table) else index

    def has_new_readers(self, handle: Handle) -> bool:
        """Whether another kind of operator reads it than in the file."""
        if not (old := self.old_handle(handle)) or not self._has_old_uses(old):
            return True
        readers = (self.network[use[0]] for use in self._uses[handle] if use)
        return any(not node.operator for node in readers)

    def sources(self, unit: Unit, old: Handle) -> set[Handle | None]:
        """What a unit's layers now read where they read this."""
        return {
            self.network[self.new_names[name]].inputs.get(slot)
            for name in unit.layers
            for slot, source in self.old[name].inputs.items()
            if source == old
        }

    def _pair_layers(self) -> None:
        """By name. A renamed layer is known by its operator, or else by a layer that reads it."""
        for node in self.network:
            if node.name in self.old and _place(node) == _place(self.old[node.name]):
                self._pair(node, self.old[node.name])
        spare = defaultdict(list)
        for old in self.old:
            if old.origin and old.name not in self.new_names:
                spare[_place(old)].append(old)
        for node in self.network:
            if node.name not in self.old_names and (among := spare.get(_place(node))):
                among.remove(old := max(among, key=lambda each: each.layer == node.layer))
                self._pair(node, old)
        for name, old_name in [*self.old_names.items()]:
            for slot, old_source in self.old[old_name].inputs.items():
                if old_source and (source := self.network[name].inputs.get(slot)):
                    node, old = self.network[source.layer], self.old[old_source.layer]
                    if _place(node) == _place(old):
                        self._pair(node, old)

    def _pair(self, node: Node, old: Node) -> None:
        if node.name not in self.old_names and old.name not in self.new_names:
            self.old_names[node.name], self.new_names[old.name] = old.name, node.name

    def _is_intact(self, unit: Unit) -> bool:
        if not all(self._is_as_read(name, unit.inputs) for name in unit.layers):
            return False
        for old in filter(None, unit.inputs):
            sources = self.sources(unit, old)
            is_lost = not sources and not self.old[old.layer].data and not self.new_handle(old)
            if len(sources) > 1 or None in sources or is_lost:
                return False
        assert self.reading is not None
        sites = [self.old.site(name) for name in unit.layers]
        outputs = (Handle(s.node.name, n) for s in sites for n in range(len(s.facts)))
        if not all(self._has_old_uses(old) for old in outputs if old not in self.reading.tensor_of):
            return False
        # Its depth_multiplier follows from the shapes.
        is_depthwise = unit.operator == "DEPTHWISE_CONV_2D"
        return not is_depthwise or all(_channels(s) == _channels(self._site(s)) for s in sites)

    def _is_as_read(self, old_name: str, free: Sequence[Handle | None] = ()) -> bool:
        """The layer may read other tensors in place of the `free` ones, if of the same types."""
        if old_name not in self.new_names:
            return False
        old = self.old.site(old_name)
        new = self._site(old)
        wired, old_wired = new.node.wiring(), old.node.wiring()
        return (
            _settings(new.node) == _settings(old.node)
            and not (new.node.record and new.node.record.is_mended)
            and wired.keys() == old_wired.keys()
            and all(was in free or was == self.old_handle(wired[s]) for s, was in old_wired.items())
            and all(map(TensorInfo.same_encoding, _infos(new), _infos(old)))
            and same_bytes(new.node, old.node)
        )

    def _site(self, old: Site) -> Site:
        return self.network.site(self.new_names[old.node.name])

    def _tensor(self, index: int) -> Table:
        assert self.reading is not None
        return self.reading.file.tensors(self.reading.index)[index]

    def _has_old_uses(self, old: Handle) -> bool:
        uses = self._uses.get(self.new_handle(old) or Handle(""), ())
        renamed = {use and (self.old_names.get(use[0], ""), use[1]) for use in uses}
        return renamed <= self._old_uses[old]

    def _keeps_variables(self) -> bool:
        states = (node.name for node in self.network if node.layer.is_state)
        return all(name in self.old_names for name in states) and all(
            self._is_as_read(name) and self._has_old_uses(Handle(name)) for name in self._variables
        )

    def _keeps_complex(self) -> bool:
        """Whether each complex or variable tensor has just the readers that it had."""
        for old, index in self.reading.tensor_of.items() if self.reading else ():
            if (table := self._tensor(index)).is_variable or is_complex(table):
                new = self.new_handle(old)
                readers = {use for use in self._old_uses[old] if use}
                if not new or not self._has_old_uses(old):
                    return False
                if any(self.network[self.new_names[n]].inputs.get(s) != new for n, s in readers):
                    return False
                names = [*self.network.outputs.values()].count(new)
                if is_complex(table) and names > [*self.old.outputs.values()].count(old):
                    return False
        return True

    def _is_exact(self) -> bool:
        """Whether nothing has changed but names and the values of constants."""
        if not self.reading or len(self.copied) < len(self.units):
            return False
        if not len(self.network) == len(self.old) == len(self.old_names):
            return False
        for old in self.old.sites.values():
            new = self._site(old)
            wiring = {slot: self.old_handle(source) for slot, source in new.node.wiring().items()}
            if wiring != old.node.wiring() or _claims(new) != _claims(old):
                return False
        # A signature may give one tensor under several names.
        outputs = dict.fromkeys(map(self.old_handle, self.network.outputs.values()))
        return [*outputs] == [*dict.fromkeys(self.old.outputs.values())]


def _place(node: Node) -> object:
    """What a layer shares with the one that it was read as."""
    if node.origin is None:
        return node.layer.title
    return node.origin.subgraph, node.origin.index, node.origin.tensors


def _settings(node: Node) -> object:
    """Subgraphs are matched by themselves. A StandIn's reason is no part of its operator."""
    layer = node.layer
    if isinstance(layer, StandIn):
        return layer.operator, layer.num_outputs
    return type(layer), {k: v for k, v in vars(layer).items() if not isinstance(v, Subgraph)}


def _infos(site: Site) -> list[TensorInfo]:
    feeds = (site.feeds[slot] for slot in sorted(site.feeds))
    return [*(x.fact.info for x in (*site.inputs, *feeds)), *site.outputs]


def _claims(site: Site) -> object:
    free = getattr(site.layer, "resizable", None), getattr(site.layer, "size_names", None)
    return [info.shape for info in site.outputs], declarations_in_force(site), free


def _channels(site: Site) -> object:
    return [(info.shape or ())[-1:] for info in _infos(site)]


def _uses(network: Network) -> _Uses:
    uses: _Uses = defaultdict(set)
    for node in network:
        for slot, source in node.wiring().items():
            uses[source].add((node.name, slot))
    for source in network.outputs.values():
        uses[source].add(None)
    return uses
