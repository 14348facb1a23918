"""Rules that work out now what every run would work out alike."""

from collections.abc import Sequence

from armviz import layers as L
from armviz.core.errors import RunError
from armviz.core.execution.step import check_runnable
from armviz.core.inference.site import Site
from armviz.core.inference.workload import run_workload
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import INTEGERS, Array, DataType
from armviz.core.tensors.shapes import format_list
from armviz.core.tensors.tensor import Tensor
from armviz.core.text import listing
from armviz.rewrites.rules import Exactness, Match, rule

_MOST_GROWTH = 256
"""The bytes that one fold may add to a model. A Fill, or a broadcast, may stand for millions."""
_UNPREDICTABLE = (L.RandomNormal, L.StandIn)
_MEASURES = (L.Shape, L.Rank, L.ElementCount)
_DEQUANTIZERS = (L.Dequantize, L.DequantizeLinear)


@rule(Layer, exactness=Exactness.Exact)
def fold_constant(at: Match) -> str | None:
    sources = list(at.node.sources())
    if not (sources and all(map(at.held, sources)) and _may_fold(at.site)):
        return None
    sizes = [info.nbytes for info in at.site.outputs]
    if None in sizes or sum(filter(None, sizes)) > _bytes_freed(at, sources) + _MOST_GROWTH:
        return None
    try:
        check_runnable(at.site, at.node.name)
        values = run_workload(at.site, {x.slot: x.value for x in at.site.inputs})
    except RunError:
        return None
    _hold(at, values)
    return f"Compute this {at.layer.title} of constants once"


def _may_fold(site: Site) -> bool:
    layer = site.layer
    if layer.is_state or layer.runs_subgraphs or not layer.is_built_in():
        return False
    if isinstance(layer, _UNPREDICTABLE + _DEQUANTIZERS) or not site.inputs or site.provisional:
        return False
    x = site.inputs[0].info
    if layer.converts_type:  # Weights that are stored narrow stay so.
        return x.dtype is DataType.Boolean or not x.dtype.bits < min(site.output.dtype.bits, 32)
    # A runtime's integer kernels round in their own way.
    return layer.moves_data() or not any(each.info.is_quantized for each in site.inputs)


def _bytes_freed(at: Match, sources: Sequence[Handle]) -> float:
    """This layer's share of the constants that it reads."""
    return sum((at.info(x).nbytes or 0) / len(at.network.consumers(x.layer)) for x in set(sources))


def _hold(at: Match, values: Sequence[Array]) -> None:
    tensors = [*map(Tensor, at.site.outputs, values)]
    if len(tensors) == 1:
        at.update(Node(at.node.name, L.Constant(), data=tensors[0]))
    else:
        at.replace_with(*(at.constant(tensor, str(n)) for n, tensor in enumerate(tensors)))


@rule(Layer, exactness=Exactness.Exact)
def fold_shape(at: Match) -> str | None:
    """Sizes that are numbers, also where they are picked out of a shape that has free ones."""
    facts = at.site.facts
    if len(facts) != 1 or (value := facts[0].array) is None or value.dtype == object:
        return None
    picks_sizes = at.layer.moves_data() and any(x.value is None for x in at.site.inputs)
    if not (picks_sizes or isinstance(at.layer, _MEASURES)):
        return None
    _hold(at, [value])
    return f"Replace this {at.layer.title} by its value, {format_list(value.ravel().tolist())}"


@rule(Layer, exactness=Exactness.Exact)
def settle_fields(at: Match) -> str | None:
    """Sizes and axes that constants feed become the layer's own, as when a file is read."""
    feeds, fields = at.site.feeds, at.layer.fields()
    if not feeds or not all(slot in fields and fields[slot].base is int for slot in feeds):
        return None
    if not all(at.held(x.source) and x.dtype in INTEGERS for x in feeds.values()):
        return None
    at.edit(at.layer)
    return f"Set {listing(feeds)} to the constant that feeds it" if _is_unchanged(at) else None


@rule(L.Reshape, exactness=Exactness.Exact)
def settle_reshape(at: Match) -> str | None:
    """A target that is computed from free sizes, where -1 and 0 can say the same."""
    sizes, own = at.site.output.sizes, at.site.input().dims
    if not at.site.feeds or at.site.conditions or sizes is None or None in sizes or 0 in sizes:
        return None
    target = [size if isinstance(size, int) else -1 for size in sizes]
    if target.count(-1) > 1 and at.layer.zero_copies:
        kept = [a for a, size in enumerate(sizes[: len(own)]) if size == own[a] and target[a] < 0]
        target = [0 if axis in kept else size for axis, size in enumerate(target)]
    if target.count(-1) > 1:
        return None
    at.edit(at.layer.replace(target_shape=target))
    return f"Reshape to {format_list(target)} at every size" if _is_unchanged(at) else None


def _is_unchanged(at: Match) -> bool:
    planned = at.producer(Handle(at.node.name))
    return planned.outputs == at.site.outputs and planned.conditions == at.site.conditions
