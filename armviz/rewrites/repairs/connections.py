"""Proposals that feed a slot from another layer."""

from collections.abc import Iterable, Iterator

from armviz.analysis.causes.cause import cause_of
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.edits import Connect, Fix
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle

_NEARBY = 8


def restored(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Feed an empty slot from a layer that nothing reads: most likely that edge was cut.

    A bias or a tensor that feeds a field is optional, so its loss shows as some other fault.
    """
    if not (loose := _loose(network)):
        return
    for name in cause_of(network, diagnostic).path:
        empty = [slot for slot, source in network[name].inputs.items() if source is None]
        if name == diagnostic.layer and diagnostic.code is Code.INPUT_COUNT:
            empty += [slot for slot, given in network.sites[name].operands.items() if not given]
        for source in _nearest(network, name, loose)[:_NEARBY] if empty else ():
            yield from _connections(network, ((source, name, slot) for slot in empty))


def reconnected(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """An edge that is cut or moved often leaves behind a layer that nothing reads."""
    name, slot, loose = diagnostic.layer, diagnostic.slot, _loose(network)
    if diagnostic.code not in (Code.UNCONNECTED, Code.CYCLE):
        yield from _connections(network, _along_path(network, diagnostic, loose))
    elif slot is not None:
        computed = [node.name for node in network if node.inputs or not node.data]
        others = _nearest(network, name, computed or [node.name for node in network])
        sources = *_nearest(network, name, loose)[:_NEARBY], *others
        yield from _connections(network, ((source, name, slot) for source in sources))


def _connections(network: Network, options: Iterable[tuple[str, str, str]]) -> Iterator[Fix]:
    for source, name, slot in options:
        title = f"Connect {short_name(network, source)} to {short_name(network, name)}.{slot}"
        yield Fix(title, (Connect(name, slot, Handle(source)),))


def _loose(network: Network) -> list[str]:
    """The layers that nothing reads."""
    outputs = output_layers(network)
    return [n.name for n in network if not network.consumers(n.name) and n.name not in outputs]


def _positions(network: Network) -> dict[str, int]:
    return {node.name: position for position, node in enumerate(network)}


def _nearest(network: Network, name: str, candidates: list[str]) -> list[str]:
    """Those that could feed a layer without a cycle; first the ones just before it."""
    later, order = network.descendants(name), _positions(network)
    earlier = (each for each in candidates if each not in later)
    return sorted(earlier, key=lambda n: (order[n] > order[name], abs(order[n] - order[name])))


def _along_path(
    network: Network, diagnostic: Diagnostic, loose: list[str]
) -> Iterator[tuple[str, str, str]]:
    """A loose layer's former reader is on the cause path, most likely just after it."""
    path = network.in_order(cause_of(network, diagnostic).path) if loose else []
    on_path, order = set(path), _positions(network)
    options = [
        (rank, order[name] - order[source], source, name)
        for source in loose
        for rank, name in enumerate([n for n in path if order[n] > order[source]][:_NEARBY])
    ]
    for *_, source, name in sorted(options):
        for slot, present in network[name].inputs.items():
            if present and present.layer in on_path:
                yield source, name, slot
