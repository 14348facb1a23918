"""How two paired layers differ in their fields, types, weights and connections."""

from collections.abc import Iterator, Mapping

import numpy as np

from armviz.analysis.causes.narration import encoding, spelled
from armviz.analysis.compare.matching.pairing import Pairs
from armviz.analysis.compare.matching.units import Unit
from armviz.analysis.compare.measuring.sides import Side
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node


class Changes:
    def __init__(self, a: Network, first: Side, b: Network, second: Side, pairs: Pairs) -> None:
        """The networks are those of the two sides before any data was put in."""
        self._unfed = a, b
        self._a, self._b, self._pairs = first, second, pairs
        self._same_weights: dict[tuple[str, str], bool] = {}

    def of(self, unit: Unit) -> list[str]:
        """A phrase for each difference."""
        return list(dict.fromkeys(self._phrases(unit, self._pairs[unit])))

    def of_outputs(self, matched: Mapping[str, str]) -> Iterator[str]:
        """The layers of the first graph that give an output in one graph and not in the other."""
        ours, theirs = self._a.network.outputs, self._b.network.outputs
        for name, handle in ours.items():
            if name not in matched or not self._correspond(handle, theirs[matched[name]]):
                yield self._a.units.owners[handle.layer].name
        extra = {self._b.units.owners[theirs[n].layer] for n in theirs.keys() - matched.values()}
        yield from (unit.name for unit, twin in self._pairs.items() if twin in extra)

    def _phrases(self, unit: Unit, twin: Unit) -> Iterator[str]:
        a, b = self._a, self._b
        if unit.core.layer.kind != twin.core.layer.kind:
            yield f"{unit.core.layer.title} → {twin.core.layer.title}"
            return
        nodes = [self._unfed[0][name] for name in unit.members]
        others = [self._unfed[1][name] for name in twin.members]
        cores = self._unfed[0][unit.core.name], self._unfed[1][twin.core.name]
        is_alike = [node.layer.kind for node in nodes] == [node.layer.kind for node in others]
        steps = [*zip(nodes, others, strict=True)] if is_alike else [cores]
        is_inherited = is_alike and unit.producers and not unit.conversions
        if not is_inherited or any(first.declared != second.declared for first, second in steps):
            for forms in zip(unit.exits.values(), twin.exits.values(), strict=False):
                old, new = a.encoding(forms[0][0]), b.encoding(forms[1][0])
                if not old.same_encoding(new):
                    yield f"{encoding(old)} → {encoding(new)}"
                    if old.dtype is not new.dtype:
                        return  # Its weights and sources differ as a matter of course.
        for first, second in steps:
            is_own = first.name == unit.core.name
            for phrase in self._of_step(first, second, unit):
                yield phrase if is_own else f"{first.layer.title}: {phrase}"

    def _of_step(self, first: Node, second: Node, unit: Unit) -> Iterator[str]:
        for field, before in vars(first.layer).items() if first.layer != second.layer else ():
            if before != (after := getattr(second.layer, field, None)):
                yield f"{field} {spelled(before)} → {spelled(after)}"
        if first.name in self._a.units.constants and not _holds_the_same(first, second):
            yield "other values"
        if first.name != unit.core.name and first.declared_types() != second.declared_types():
            yield "another encoding"
        for slot in {**first.inputs, **second.inputs}:
            source, twin = first.inputs.get(slot), second.inputs.get(slot)
            if source and twin:
                if source.layer in self._a.units.weights and twin.layer in self._b.units.weights:
                    if not self._are_same_weights(source.layer, twin.layer):
                        yield f"other values in {slot}"
                    continue
                if self._correspond(source, twin):
                    continue
            if source or twin:
                yield f"{slot} from {twin or 'nothing'}"

    def _correspond(self, ours: Handle, theirs: Handle) -> bool:
        """Whether two tensors come from paired layers, conversions apart."""
        unit, index = self._a.units.origin(ours)
        twin, other_index = self._b.units.origin(theirs)
        return unit is not None and self._pairs.get(unit) is twin and index == other_index

    def _are_same_weights(self, name: str, other: str) -> bool:
        if (name, other) not in self._same_weights:
            a, b = self._a.network, self._b.network
            first, second = a[name], b[other]
            self._same_weights[name, other] = (
                first.layer == second.layer
                and first.inputs.keys() == second.inputs.keys()
                and _holds_the_same(first, second)
                and a.info(Handle(name)).same_encoding(b.info(Handle(other)))
                and all(
                    self._are_same_weights(x.layer, y.layer)
                    for slot, x in first.inputs.items()
                    if x and (y := second.inputs[slot])
                )
            )
        return self._same_weights[name, other]


def _holds_the_same(first: Node, second: Node) -> bool:
    if first.data is None or second.data is None or first.data is second.data:
        return first.data is second.data
    (info, array), (other_info, other_array) = first.data, second.data
    if not info.same_encoding(other_info):
        return False
    return np.array_equal(array, other_array) or np.array_equal(array, other_array, equal_nan=True)
