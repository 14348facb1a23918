"""How two paired layers differ in their fields, types, weights and connections."""

from collections.abc import Iterator, Mapping

import numpy as np

from armviz.analysis.causes.narration import encoding, spelled
from armviz.analysis.compare.pairing import (
    counterpart,
    is_only_converted,
    pair_outputs,
    unconverted,
)
from armviz.core.ir.boundary import Constant
from armviz.core.ir.network import Network
from armviz.core.layer.node import Node


def changes(a: Network, b: Network, name: str, pairs: Mapping[str, str]) -> Iterator[str]:
    """A phrase for each difference."""
    first, second = a[name], b[pairs[name]]
    if first.layer.kind != second.layer.kind:
        yield f"{first.layer.title} → {second.layer.title}"
        return
    outputs = a.sites[first.name].outputs, b.sites[second.name].outputs
    if not first.inputs or first.declared != second.declared:
        for old, new in zip(*outputs, strict=False):
            if not old.same_encoding(new):
                yield f"{encoding(old)} → {encoding(new)}"
                if old.dtype is not new.dtype:
                    return  # Its weights and sources differ as a matter of course.
    for field, before in vars(first.layer).items():
        if before != (after := getattr(second.layer, field, None)):
            yield f"{field} {spelled(before)} → {spelled(after)}"
    if isinstance(first.layer, Constant) and not _holds_the_same(first, second):
        yield "other values"
    yield from _rewiring(a, b, first, second, pairs)


def changed_outputs(a: Network, b: Network, pairs: Mapping[str, str]) -> Iterator[str]:
    """The layers of `a` that give an output in one graph and not in the other."""
    matched, names = pair_outputs(a, b, pairs), {other: name for name, other in pairs.items()}
    for name, handle in a.outputs.items():
        twin = b.outputs[matched[name]] if name in matched else None
        if twin is None or not (
            twin == counterpart(handle, pairs) or is_only_converted(a, handle, b, twin, pairs)
        ):
            yield handle.layer
    for name in b.outputs.keys() - matched.values():
        if (layer := b.outputs[name].layer) in names:
            yield names[layer]


def _rewiring(
    a: Network, b: Network, first: Node, second: Node, pairs: Mapping[str, str]
) -> Iterator[str]:
    for slot in {**first.inputs, **second.inputs}:
        source, twin = first.inputs.get(slot), second.inputs.get(slot)
        if source and twin:
            roots = unconverted(a, source.layer), unconverted(b, twin.layer)
            if all(isinstance(root.layer, Constant) for root in roots):
                if not _holds_the_same(*roots):
                    yield f"other values in {slot}"
                continue
            if (pairs.get(source.layer), source.index) == (twin.layer, twin.index):
                continue
        if source or twin:
            yield f"{slot} from {twin or 'nothing'}"


def _holds_the_same(first: Node, second: Node) -> bool:
    if first.data is None or second.data is None or first.data is second.data:
        return first.data is second.data
    (info, array), (other_info, other_array) = first.data, second.data
    return info.same_encoding(other_info) and np.array_equal(array, other_array, equal_nan=True)
