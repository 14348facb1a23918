"""`av.resize_inputs`."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from functools import partial

from armviz.core.collector import collector_paused
from armviz.core.dims.dim import Dim
from armviz.core.execution.run import Progress
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import ShapeLike
from armviz.rewrites.resizing.batches import first_mixing
from armviz.rewrites.resizing.building import built
from armviz.rewrites.resizing.obstacles import hold, hold_aspect_ratio
from armviz.rewrites.resizing.symbols import Change, error_count
from armviz.rewrites.resizing.walk import Walk


@collector_paused()
def resized(
    network: Network,
    shapes: Mapping[str, ShapeLike],
    batches: Set[Dim] = frozenset(),
    progress: Progress | None = None,
) -> Network:
    """A copy with these input shapes. What could not follow is left as a fault or a condition."""
    change = Change(network, shapes, batches)
    walk = Walk(change, partial(resized, progress=progress), progress)
    result = built(walk, network, {name: symbol.new for name, symbol in change.symbols.items()})
    for name in sorted(change.batches):
        if obstacle := first_mixing(walk, network, name):
            hold(result, walk.steps[obstacle.layer].site, change, obstacle.reason, {name})
    if error_count(result) > error_count(change.before):
        return result
    for step in walk.steps.values():
        if hold_aspect_ratio(result, step.site, change):
            break
        if step.unguarded:
            hold(result, step.site, change, *step.unguarded)
    if error_count(result) <= error_count(change.before):
        _remember_shapes(result)
    return result


def _remember_shapes(network: Network) -> None:
    """The model is now made for them, so the next edit starts from there."""
    for name, layer in inputs_of(network).items():
        if old := network[name].made_for:
            made_for = old.replace(shape=layer.shape, size_names=layer.size_names)
            network.update(replace(network[name], made_for=made_for))


@dataclass(frozen=True)
class ResizeInputs:
    """The same as an edit, for a fix."""

    shapes: Mapping[str, ShapeLike]
    progress: Progress | None = None

    def apply(self, network: Network) -> None:
        network.restore(resized(network, self.shapes, progress=self.progress))
