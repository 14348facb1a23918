"""What a learner may change in a graph, so that a way around the problem is no solution."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from armviz.core.errors import UsageError
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Constant, Input
from armviz.core.ir.network import Network, reachable
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node, slot_name
from armviz.core.registry import Alias
from armviz.core.text import listing
from armviz.graph import Graph, Ref

Editable: TypeAlias = str | Iterable[str] | Mapping[str, str | Iterable[str]] | None
"""Layers by name, or for each layer some of its fields and slots."""
Addable: TypeAlias = bool | type[Layer] | Alias | Iterable[type[Layer] | Alias]

SAMPLE_FIELDS = ("sample", "seed", "pixel_range", "mean", "std")


def snapshot_of(graph: Graph) -> Network:
    if not isinstance(graph, Graph):
        raise UsageError(f"An exercise needs a graph, not {graph!r}.")
    return graph.snapshot()


def handle_in(network: Network, layer: Ref) -> Handle:
    handle = layer if isinstance(layer, Handle) else Handle(layer)
    return network[handle.layer].output(handle.index)


class Rules:
    """Layers, connections, outputs and pinned shapes stay. Inputs stay unless `edit` names them."""

    def __init__(self, start: Network, edit: Editable, add: Addable) -> None:
        self._start = start
        self._named = None if edit is None else _named(start, edit)
        self._kinds = None if add is True else [*map(_class_of, _listed(add or ()))]
        if self._named == {} and self._kinds == []:
            raise UsageError("edit and add allow no change, so nobody can solve this exercise.")

    @property
    def first_editable(self) -> str | None:
        return next(iter(self._named or ()), None)

    def __str__(self) -> str:
        changes = [
            f"`{name}.{field}`" if field else f"`{name}`"
            for name, fields in (self._named or {}).items()
            for field in fields or [""]
        ]
        rights = [f"change {listing(changes)}"] if changes else []
        if self._named is None:
            rights = ["change any layer but the inputs"]
        if self._kinds is None or self._kinds:
            kinds = listing((kind.__name__ for kind in self._kinds or ()), "or")
            rights.append(f"add {kinds} layers" if self._kinds else "add layers")
        return f"You may {', and '.join(rights)}."

    def breaches(self, now: Network) -> Iterator[str]:
        """A sentence for each change that is not allowed."""
        start = self._start
        if now.options != start.options:
            yield "The graph's options must stay as they were."
        if lost := [f"`{node.name}`" for node in start if not _is_kept(node, now)]:
            yield f"{listing(lost)} must stay in the graph, by the same name."
            return
        for node in now:
            yield from self._changes(node, now) if node.name in start else self._addition(node)
            if self._changes_pins(now.site(node.name)) and not self._needs_pin(node.name):
                yield f"A declaration changes no size, so leave that of `{node.name}` as it was."
        for name, source in start.outputs.items():
            if source not in self._behind([now.outputs.get(name)], now):
                yield f"The output `{name}` must still come from `{source}`."

    def _addition(self, node: Node) -> Iterator[str]:
        if isinstance(node.layer, Input):
            yield f"The graph may have no new input, but has `{node.name}`."
        elif self._kinds == []:
            yield f"No layer may be added here, so remove `{node.name}`."
        elif self._kinds and not isinstance(node.layer, (Constant, *self._kinds)):
            yield f"A {node.layer.title} may not be added here, so remove `{node.name}`."

    def _changes(self, node: Node, now: Network) -> Iterator[str]:
        before = self._start[node.name]
        changed = list(_changed(before, node))
        named = (self._named or {}).get(node.name)
        if named:
            if others := [what for what in changed if what not in named]:
                yield f"The {listing(others)} of `{node.name}` must stay as before."
        elif changed and named is None and self._is_input(before):
            yield f"`{node.name}` is an input, and must stay as it was."
        elif changed and named is None and self._named is not None:
            yield f"`{node.name}` must stay as it was."
        yield from self._rewiring(before, node, now, named or [])

    def _rewiring(self, before: Node, node: Node, now: Network, free: list[str]) -> Iterator[str]:
        sources = {source.layer for source in self._behind(node.sources(), now)}
        may_reorder = self._named is None or self._named.get(node.name) == []
        for slot, source in before.inputs.items():
            if not source or slot in free:
                continue
            if source.layer not in sources:
                yield f"`{source}` must still feed `{node.name}`."
            elif not may_reorder and source not in self._behind([node.inputs.get(slot)], now):
                yield f"`{source}` must still feed `{node.name}`, as its {slot}."
        new = [s for s, h in node.inputs.items() if h and not before.inputs.get(s)]
        lacked_one = self._had(node.name, Code.UNCONNECTED, Code.INPUT_COUNT)
        if set(new) - set(free) and not lacked_one:
            yield f"`{node.name}` may have no more inputs than it had."

    def _behind(self, sources: Iterable[Handle | None], now: Network) -> set[Handle]:
        """These tensors, and those that they come from through added layers."""
        given = {source for source in sources if source}
        added = self._added(source.layer for source in given)
        names = reachable(added, lambda name: self._added(now.producers(name)))
        return given.union(*(now[name].sources() for name in names))

    def _added(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name not in self._start]

    def _is_input(self, node: Node) -> bool:
        """A constant that a layer takes as data is an input too. Weights and sizes are settings."""
        if not isinstance(node.layer, Constant):
            return isinstance(node.layer, Input)
        sites = map(self._start.site, self._start.consumers(node.name))
        return any(x.source == Handle(node.name) for site in sites for x in site.data_inputs)

    def _changes_pins(self, site: Site) -> bool:
        """A new pin that only repeats the inferred shape is no change."""
        name = site.node.name
        old = self._start[name].pinned_shapes() if name in self._start else {}
        pins = site.node.pinned_shapes().items()
        return old != {n: shape for n, shape in pins if n in old or shape != site.inferred_shape(n)}

    def _needs_pin(self, name: str) -> bool:
        """Whether the fault is a missing declaration, or a wrong one that came with a file."""
        if name not in self._start:
            return False
        is_claimed = self._start[name].claim is not None
        return self._had(name, Code.DECLARED_SHAPE if is_claimed else Code.UNDECLARED_SHAPE)

    def _had(self, name: str, *codes: Code) -> bool:
        return any(error.code in codes for error in self._start.site(name).errors)


def _named(network: Network, edit: Editable) -> dict[str, list[str]]:
    """For each layer that may change, its free fields and slots; none if it is free as a whole."""
    if not isinstance(edit, Mapping):
        return {network[name].name: [] for name in _listed(edit or ())}
    return {
        name: [slot_name(network[name].layer, field) for field in _listed(fields)]
        for name, fields in edit.items()
    }


def _listed(given: Any) -> Iterable[Any]:
    """One name or layer type stands for a list of it."""
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _class_of(kind: type[Layer] | Alias) -> type[Layer]:
    found = kind.target if isinstance(kind, Alias) else kind
    if not (isinstance(found, type) and issubclass(found, Layer)):
        raise UsageError(f"add takes True, False or a list such as [L.Transpose], not {kind!r}.")
    return found


def _is_kept(node: Node, now: Network) -> bool:
    return node.name in now and type(now[node.name].layer) is type(node.layer)


def _changed(before: Node, after: Node) -> Iterator[str]:
    """What differs. Looking at other sample data is no change."""
    is_input = isinstance(before.layer, Input)
    for field in before.layer.fields():
        is_sample = is_input and field in (*SAMPLE_FIELDS, "resizable")
        if not is_sample and getattr(before.layer, field) != getattr(after.layer, field):
            yield field
    if before.declared_types() != after.declared_types():
        yield "output type"
    old, new = before.data, after.data
    if not is_input and old and new and old is not new:
        is_same = old.info == new.info and np.array_equal(old.array, new.array, equal_nan=True)
        if not is_same:
            yield "data"
