"""`av.resize_inputs`."""

from collections.abc import Mapping
from dataclasses import dataclass

from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tensors.shapes import ShapeLike
from armviz.rewrites.resizing.batches import Mixing, first_mixing
from armviz.rewrites.resizing.building import built
from armviz.rewrites.resizing.symbols import Change
from armviz.rewrites.resizing.walk import Walk, guard


def resized(network: Network, shapes: Mapping[str, ShapeLike]) -> Network:
    """A copy with these input shapes. What could not follow is left as a fault or a condition."""
    change = Change(network, shapes)
    walk = Walk(change)
    result = built(walk, network, {name: symbol.new for name, symbol in change.symbols.items()})
    if _error_count(result) > _error_count(change.before):
        return result
    for name, symbol in change.symbols.items():
        if symbol.is_batch and (mixing := first_mixing(walk, network, name)):
            _hold_at_old_size(result, walk, mixing)
    return result


@dataclass(frozen=True)
class ResizeInputs:
    """The same as an edit, for a fix."""

    shapes: Mapping[str, ShapeLike]

    def apply(self, network: Network) -> None:
        network.restore(resized(network, self.shapes))


def _error_count(network: Network) -> int:
    return sum(found.is_error for found in network.diagnostics())


def _hold_at_old_size(network: Network, walk: Walk, mixing: Mixing) -> None:
    site = walk.steps[mixing.layer].site
    x = next((x for x in site.inputs if x.fact.info.has_formulas), None)
    if x is None:
        return
    shape = tuple(map(walk.change.old, x.dims))
    reason = f"{mixing.layer} comes next, and {mixing.reason}"
    node = guard(network.fresh_name(f"{mixing.layer}_size"), x.source, shape, reason)
    network.add(node)
    network.connect(Handle(node.name), mixing.layer, x.slot)
