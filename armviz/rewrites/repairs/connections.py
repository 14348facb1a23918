"""Proposals that feed a slot from another layer."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from armviz.analysis.causes.cause import near_paths
from armviz.analysis.causes.lineage import reach_in
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.edits import Connect, Fix, SetOutput
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.layer.node import Handle
from armviz.core.text import listing

_NEARBY = 8


def restored(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Feed an empty slot from a layer that nothing reads: most likely that edge was cut.

    A bias or a tensor that feeds a field is optional, so its loss shows as some other fault.
    """
    for name in _cause_path(network, diagnostic):
        empty = [slot for slot, source in network[name].inputs.items() if source is None]
        if name == diagnostic.layer and diagnostic.code is Code.INPUT_COUNT:
            empty += [slot for slot, given in network.sites[name].operands.items() if not given]
        for source in islice(_nearest(network, name, _loose(network)), _NEARBY if empty else 0):
            yield from _connections(network, ((source, name, slot) for slot in empty))


def reconnected(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """An edge that is cut or moved often leaves behind a layer that nothing reads."""
    name, slot = diagnostic.layer, diagnostic.slot
    if diagnostic.code not in (Code.UNCONNECTED, Code.CYCLE):
        yield from _connections(network, _along_path(network, diagnostic))
    elif slot is not None:
        loose = islice(_nearest(network, name, _loose(network)), _NEARBY)
        sources = chain(loose, _nearest(network, name, _computed(network)))
        yield from _connections(network, ((source, name, slot) for source in sources))


def outputs_dropped(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """The graph's outputs that the layer no longer gives."""
    if diagnostic.code is Code.OUTPUT_COUNT:
        name, count = diagnostic.layer, len(network.site(diagnostic.layer).facts)
        if lost := [k for k, x in network.outputs.items() if x.layer == name and x.index >= count]:
            names = listing((short_name(network, each) for each in lost), most=3)
            title = f"Remove {names} from the graph's outputs"
            yield Fix(title, tuple(SetOutput(each, None) for each in lost))


def _connections(network: Network, options: Iterable[tuple[str, str, str]]) -> Iterator[Fix]:
    for source, name, slot in options:
        title = f"Connect {short_name(network, source)} to {short_name(network, name)}.{slot}"
        yield Fix(title, (Connect(name, slot, Handle(source)),))


@cached_on_network
def _loose(network: Network) -> list[str]:
    """The layers that nothing reads."""
    outputs = output_layers(network)
    return [n.name for n in network if not network.consumers(n.name) and n.name not in outputs]


@cached_on_network
def _computed(network: Network) -> list[str]:
    """Or else all layers."""
    return [n.name for n in network if n.inputs or not n.data] or [n.name for n in network]


@cached_on_network
def _positions(network: Network) -> dict[str, int]:
    return {node.name: position for position, node in enumerate(network)}


def _cause_path(network: Network, diagnostic: Diagnostic) -> list[str]:
    """Empty if no layer is loose, since then no edge was lost."""
    paths = near_paths(network, diagnostic) if _loose(network) else []
    return [*dict.fromkeys(path[0] for path in paths)]


def _nearest(network: Network, name: str, candidates: list[str]) -> Iterator[str]:
    """Of layers in order, those that could feed this one; first the ones just before it."""
    order = _positions(network)
    at = bisect_left(candidates, order[name], key=order.__getitem__)
    yield from map(candidates.__getitem__, reversed(range(at)))
    later = network.descendants(name) if at < len(candidates) else ()
    yield from (each for each in islice(candidates, at, None) if each not in later)


def _along_path(network: Network, diagnostic: Diagnostic) -> Iterator[tuple[str, str, str]]:
    """A loose layer's former reader is on the cause path, most likely just after it."""
    path, order = network.in_order(_cause_path(network, diagnostic)), _positions(network)
    loose, on_path = _loose(network), set(path)
    end = bisect_left(loose, order[diagnostic.layer], key=order.__getitem__)
    options = []
    for source in loose[max(end - reach_in(network), 0) : end]:
        first = bisect_right(path, order[source], key=order.__getitem__)
        readers = enumerate(path[first : first + _NEARBY])
        options += [(rank, order[name] - order[source], source, name) for rank, name in readers]
    for *_, source, name in sorted(options):
        for slot, present in network[name].inputs.items():
            if present and present.layer in on_path:
                yield source, name, slot
