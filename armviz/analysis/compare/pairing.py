"""Which layer of one graph is which layer of another."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice

import numpy as np

from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.quantization import decode

_REACH = 3
"""How many layers without a counterpart may lie between two that have one."""
_MOST_CANDIDATES, _MOST_CONVERSIONS = 64, 16


def pair_layers(a: Network, b: Network) -> dict[str, str]:
    """Pair layers by name, and the rest by their kinds and their paired neighbours."""
    pairing = _Pairing(a, b)
    pairing.pair_inputs()
    for node in a:
        if node.name not in pairing.pairs:
            pairing.pair_with_consumer(node)
    for node in reversed(list(a)):
        if node.name in pairing.pairs:
            pairing.pair_producers(node)
    return pairing.pairs


def pair_inputs(a: Network, b: Network) -> dict[str, str]:
    pairing = _Pairing(a, b)
    pairing.pair_inputs()
    return {name: pairing.pairs[name] for name in inputs_of(a) if name in pairing.pairs}


def pair_outputs(a: Network, b: Network, pairs: Mapping[str, str]) -> dict[str, str]:
    """Outputs by name; then those that are the same tensor; and the rest in their order."""
    matched = {name: name for name in a.outputs if name in b.outputs}
    free = {name: original(b, handle) for name, handle in b.outputs.items() if name not in matched}
    for name, handle in a.outputs.items():
        twin = counterpart(original(a, handle), pairs)
        if name not in matched and (found := [n for n, each in free.items() if each == twin]):
            matched[name] = found[0]
            del free[found[0]]
    return matched | dict(zip([n for n in a.outputs if n not in matched], free, strict=False))


def counterpart(handle: Handle, pairs: Mapping[str, str]) -> Handle | None:
    return Handle(pairs[handle.layer], handle.index) if handle.layer in pairs else None


def is_only_converted(
    a: Network, handle: Handle, b: Network, twin: Handle, pairs: Mapping[str, str]
) -> bool:
    """Whether two tensors are counterparts but for conversions that only one graph has."""
    has_extra = handle.layer not in pairs or twin.layer not in pairs.values()
    return has_extra and counterpart(original(a, handle), pairs) == original(b, twin)


def original(network: Network, handle: Handle) -> Handle:
    """The tensor whose values these are, before they were quantized, widened or cast."""
    for _ in range(_MOST_CONVERSIONS):  # They may form a cycle.
        node = network[handle.layer]
        if not (node.layer.converts_type and (source := next(node.sources(), None))):
            break
        handle = source
    return handle


def unconverted(network: Network, name: str) -> Node:
    """The layer that gives the original of a layer's output."""
    return network[original(network, Handle(name)).layer]


class _Pairing:
    def __init__(self, a: Network, b: Network) -> None:
        self._a, self._b = a, b
        self.pairs = {node.name: node.name for node in a if node.name in b}
        self._taken = set(self.pairs)

    def _pair(self, name: str, other: str) -> None:
        if name not in self.pairs and other not in self._taken:
            self.pairs[name] = other
            self._taken.add(other)

    def pair_inputs(self) -> None:
        free = [name for name in inputs_of(self._b) if name not in self._taken]
        for name in inputs_of(self._a):
            if free and name not in self.pairs:
                other = min(free, key=lambda other: not self._has_same_shapes(name, other))
                self._pair(name, other)
                free.remove(other)

    def pair_with_consumer(self, node: Node) -> None:
        """Look among the consumers of the counterparts of this layer's producers."""
        behind = _nearby([node.name], self._a.producers, lambda name: name not in self.pairs)
        anchors = {self.pairs[name] for name in behind if name in self.pairs}
        starts = self._b.in_order(anchors)
        ahead = _nearby(starts, self._b.consumers, lambda name: name not in self._taken)
        title = node.layer.title
        alike = (n for n in ahead if n not in self._taken and self._b[n].layer.title == title)
        if candidates := list(islice(alike, _MOST_CANDIDATES)):
            self._pair(node.name, min(candidates, key=lambda n: self._distance(node, n, anchors)))

    def pair_producers(self, node: Node) -> None:
        other = self._b[self.pairs[node.name]]
        for slot, source in node.inputs.items():
            if source and (twin := other.inputs.get(slot)):
                direct = self._a[source.layer], self._b[twin.layer]
                roots = unconverted(self._a, source.layer), unconverted(self._b, twin.layer)
                for first, second in (direct, roots):
                    if first.layer.title == second.layer.title:
                        self._pair(first.name, second.name)

    def _has_same_shapes(self, name: str, other: str) -> bool:
        outputs = self._a.sites[name].outputs, self._b.sites[other].outputs
        return [info.shape for info in outputs[0]] == [info.shape for info in outputs[1]]

    def _distance(self, node: Node, name: str, anchors: set[str]) -> tuple[float, ...]:
        """Less for a better match. Like branches, as in attention, differ only in their weights."""
        other = self._b[name]
        sources = ({s.layer, unconverted(self._b, s.layer).name} for s in other.sources())
        weights = sum(
            _weights_distance(unconverted(self._a, source.layer), unconverted(self._b, twin.layer))
            for slot, source in node.inputs.items()
            if source and (twin := other.inputs.get(slot))
        )
        outputs = [[source.index for source in each.sources()] for each in (node, other)]
        return (
            -sum(not anchors.isdisjoint(names) for names in sources),
            not self._has_same_shapes(node.name, name),
            node.layer != other.layer,
            outputs[0] != outputs[1],
            weights,
        )


def _nearby(
    starts: Iterable[str], neighbours: Callable[[str], Iterable[str]], passes: Callable[[str], bool]
) -> list[str]:
    """The neighbours, and those beyond each that `passes`; nearest first."""
    found: dict[str, None] = {}
    for _ in range(_REACH + 1):
        fresh = {n: None for name in starts for n in neighbours(name) if n not in found}
        found |= fresh
        starts = [name for name in fresh if passes(name)]
    return list(found)


def _weights_distance(first: Node, second: Node) -> float:
    if first.data is None or second.data is None:
        return float(first.data is not second.data)
    if first.data.array.shape != second.data.array.shape:
        return 1.0
    x, y = (decode(array, info).astype(np.float32) for info, array in (first.data, second.data))
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(np.abs(x - y).sum() / (np.abs(x) + np.abs(y)).sum()))
