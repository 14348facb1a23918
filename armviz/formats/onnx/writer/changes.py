"""What edits have left as it was read, and so which nodes can be copied."""

from collections.abc import Hashable, Iterator

from armviz import layers as L
from armviz.core.execution.subgraph import subgraphs_of
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import FLOATS
from armviz.formats.exporter.nodes import same_bytes
from armviz.formats.onnx.writer.source import SourceGraph, Unit

_BOUND_TO_SIZES = (L.Resize, L.Splitter, L.If, L.Loop, L.Scan)
"""Their nodes may state sizes that the layers do not, or mean the same only at these sizes."""
_LONGEST_SETTING = 16


class Changes:
    """`old` is the network of the source, as inferred where it stands."""

    def __init__(self, source: SourceGraph, old: Network, new: Network) -> None:
        self.source, self.old, self.new = source, old, new
        self.now = dict(self._counterparts())
        """The layers' new names, by their old ones."""
        self.was = {name: before for before, name in self.now.items()}

    def _counterparts(self) -> Iterator[tuple[str, str]]:
        renamed = {
            _identity(node): node.name
            for node in self.new
            if node.origin and any(node.origin.tensors) and node.name not in self.old
        }
        for node in self.old:
            if node.name in self.new and _identity(self.new[node.name]) == _identity(node):
                yield node.name, node.name
            elif name := renamed.pop(_identity(node), None):
                yield node.name, name

    def moved(self, handle: Handle | None) -> Handle | None:
        name = handle and self.now.get(handle.layer)
        return Handle(name, handle.index) if handle and name else None

    def is_empty(self) -> bool:
        old, new = self.old, self.new
        if len(old) != len(new) or [*old.outputs.items()] != [*new.outputs.items()]:
            return False
        return all(
            node.name in new
            and _same_node(node, new[node.name])
            and node.wiring() == new[node.name].wiring()
            and old.site(node.name).outputs == new.site(node.name).outputs
            and len(old.site(node.name).errors) == len(new.site(node.name).errors)
            for node in old
        )

    def same_constant(self, old: Handle | None, new: Handle | None) -> bool:
        if old is None or new is None:
            return False
        was, now = self.old[old.layer], self.new[new.layer]
        return isinstance(was.layer, L.Constant) and not now.inputs and _same_node(was, now)

    def is_as_stored(self, key: Hashable) -> bool:
        """Whether a layer still holds the source's constant."""
        handle = self.source.handle(key)
        return self.same_constant(handle, self.moved(handle))

    def inputs_of(self, unit: Unit) -> dict[Hashable, Handle | None] | None:
        """What gives each tensor that a unit reads, if it can be copied.

        None stands for a constant that is read as the file has it, or a tensor that the file lacks.
        """
        source, read = self.source, unit.read
        if any(key in source.sequences for key in read) or self._is_entered(unit):
            return None
        given = {source.handle(key) for key in read}
        bound: dict[Handle | None, Handle] = {}
        for name in unit.layers:
            if name not in self.now or not _same_site(
                self.old.site(name), self.new.site(self.now[name])
            ):
                return None
            before, after = self.old[name].wiring(), self.new[self.now[name]].wiring()
            if before.keys() != after.keys():
                return None
            for slot, old in before.items():
                if old.layer in unit.layers:
                    holds = self.moved(old) == after[slot]
                elif old in given:
                    holds = bound.setdefault(old, after[slot]) == after[slot]
                    holds = holds and self._may_replace(unit, old, after[slot])
                else:
                    holds = self.same_constant(old, after[slot])
                if not holds:
                    return None
        inputs: dict[Hashable, Handle | None] = {}
        for key in read:
            old_handle = source.handle(key)
            inputs[key] = bound.get(old_handle)
            if old_handle and not (inputs[key] or source.is_stored(key) or source.captured(key)):
                inputs[key] = self.moved(old_handle)  # It is passed, but no layer reads it.
                if inputs[key] is None:
                    return None
        return inputs

    def _may_replace(self, unit: Unit, old: Handle, new: Handle) -> bool:
        """Not a constant that the reader has also folded into a field or a subgraph."""
        if (data := self.old[old.layer].data) is None or self.same_constant(old, new):
            return True
        uses = sum(self.source.handle(key) == old for key in unit.read)
        if uses > 1 or len(unit.operators) > 1 or unit.operators[0].graphs:
            return False
        if [self.source.operators[name] for name in unit.layers] == unit.operators:
            return True
        is_setting = data.info.dtype not in FLOATS or data.array.size <= _LONGEST_SETTING
        return not is_setting and self.new.info(new) == data.info

    def _is_entered(self, unit: Unit) -> bool:
        """Whether something else reads a tensor that only exists inside the unit's nodes."""
        source, names = self.source, {self.now.get(name) for name in unit.layers}
        handles = {key: self.moved(source.handle(key)) for key in unit.written}
        given = {
            handle
            for key, handle in handles.items()
            if handle and (key not in source.sequences or _is_stand_in(self.new[handle.layer]))
        }
        others = {other for name in names if name for other in self.new.consumers(name)} - names
        read = [handle for other in others for handle in self.new[other].sources()]
        read += self.new.outputs.values()
        return any(handle.layer in names and handle not in given for handle in read)


def has_new_flaws(old: Node, new: Node) -> bool:
    """Whether the file's node, read again, has a flaw that the layer's record lacks."""
    return not {*(old.record.flaws if old.record else ())} <= {
        *(new.record.flaws if new.record else ())
    }


def _is_stand_in(node: Node) -> bool:
    return isinstance(node.layer, L.StandIn)


def _identity(node: Node) -> object:
    origin = node.origin
    return origin and (origin.operator, origin.index, origin.tensors)


def _is_mended(node: Node) -> bool:
    if node.record and node.record.is_mended:
        return True
    held = subgraphs_of(node.layer).values() if node.layer.runs_subgraphs else ()
    return any(_is_mended(inner) for each in held for inner in each.network)


def _same_node(old: Node, new: Node) -> bool:
    if _is_mended(new) or has_new_flaws(old, new) or type(old.layer) is not type(new.layer):
        return False
    if old.record and new.record and old.record.flaws and old.record.version < new.record.version:
        return False  # The layer was judged by a later opset, which may forgive them.
    if isinstance(new.layer, L.Input):
        return True  # Its sample is no part of the model, and its type and sizes are facts.
    infos = [node.data and node.data.info for node in (old, new)]
    return old.layer == new.layer and infos[0] == infos[1] and same_bytes(old, new)


def _same_site(old: Site, new: Site) -> bool:
    """Whether the node that made one layer would also make the other."""
    return _same_node(old.node, new.node) and _premises(old) == _premises(new)


def _premises(site: Site) -> list[object]:
    """The types, ranks and sizes that the reader relied on when it chose this layer."""
    is_bound = isinstance(site.layer, _BOUND_TO_SIZES)
    inputs = [
        (x.fact.info if is_bound or x.slot == "weights" else x.fact.info.rank, x.fact.info.dtype)
        for x in site.inputs
    ]
    return [inputs, [info.dtype for info in site.outputs]]
