"""Proposals that feed a slot from another layer."""

from collections.abc import Iterator

from armviz.analysis.causes import cause_of
from armviz.core.diagnostics import Code, Diagnostic
from armviz.core.edits import Connect, Fix
from armviz.core.names import short_name
from armviz.core.network import Network
from armviz.core.node import Handle

_NEARBY = 8


def reconnected(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """An edge that is cut or moved often leaves behind a layer that nothing reads."""
    order = {node.name: position for position, node in enumerate(network)}
    outputs = {handle.layer for handle in network.outputs.values()}
    loose = [name for name in order if not network.consumers(name) and name not in outputs]
    if diagnostic.code in (Code.UNCONNECTED, Code.CYCLE):
        options = _for_open_slot(network, diagnostic, loose, order)
    else:
        options = _along_path(network, diagnostic, loose, order)
    for source, name, slot in options:
        edit = Connect(name, slot, Handle(source))
        yield Fix(
            f"Connect {short_name(network, source)} to {short_name(network, name)}.{slot}", (edit,)
        )


def _for_open_slot(
    network: Network, diagnostic: Diagnostic, loose: list[str], order: dict[str, int]
) -> Iterator[tuple[str, str, str]]:
    name, slot = diagnostic.layer, diagnostic.slot
    later = network.descendants(name)

    def nearest(names: list[str]) -> list[str]:
        earlier = (each for each in names if each not in later)
        return sorted(earlier, key=lambda n: (order[n] > order[name], abs(order[n] - order[name])))

    computed = [each for each in order if network[each].inputs or not network[each].data]
    if slot is not None:
        for source in (*nearest(loose)[:_NEARBY], *nearest(computed or list(order))):
            yield source, name, slot


def _along_path(
    network: Network, diagnostic: Diagnostic, loose: list[str], order: dict[str, int]
) -> Iterator[tuple[str, str, str]]:
    """A loose layer's former reader is on the cause path, most likely just after it."""
    path = network.in_order(cause_of(network, diagnostic).path) if loose else []
    on_path = set(path)
    options = [
        (rank, order[name] - order[source], source, name)
        for source in loose
        for rank, name in enumerate([n for n in path if order[n] > order[source]][:_NEARBY])
    ]
    for *_, source, name in sorted(options):
        for slot, present in network[name].inputs.items():
            if present and present.layer in on_path:
                yield source, name, slot
