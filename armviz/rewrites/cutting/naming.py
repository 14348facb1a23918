"""Finding the tensors that a user names."""

from collections.abc import Iterable
from typing import Any

from armviz.core.errors import NotFoundError, UsageError
from armviz.core.execution.paths import LayerPath
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.layer.node import Handle
from armviz.core.text import shorten, suggestion


def places_in(given: Any, argument: str) -> list[tuple[LayerPath, str | Handle]]:
    """Each entry of a list of tensors, as the path to its subgraph and its name there."""
    entries = [given] if isinstance(given, str | Handle) else given
    if not isinstance(entries, Iterable):
        raise UsageError(f"{argument} takes a list of names, not {shorten(repr(given), 80)}.")
    places: list[tuple[LayerPath, str | Handle]] = []
    for entry in entries:
        if isinstance(entry, str | Handle):
            places.append(((), entry))
        elif isinstance(entry, tuple) and entry and all(isinstance(x, str) for x in entry):
            places.append((entry[:-1], entry[-1]))
        else:
            raise UsageError(f"{argument} takes names or handles, not {shorten(repr(entry), 80)}.")
    return places


def tensors_named(network: Network, name: str | Handle) -> dict[str, Handle]:
    """The tensor of that name, or all of a layer's outputs, under the names that a cut gives."""
    if isinstance(name, Handle):
        if not 0 <= name.index < network[name.layer].layer.output_count():
            raise UsageError(f"{name.layer} has no output {name.index}.")
        return {str(name): name}
    known = tensors_of(network)
    tensor = known.get(name)
    if name in network and name not in network.outputs and (not tensor or tensor.layer != name):
        outputs = [Handle(name, n) for n in range(network[name].layer.output_count())]
        if not outputs:
            raise UsageError(f"{name} gives no tensor to cut at.")
        return {str(output): output for output in outputs}
    if tensor is None:
        others = (alias for alias, each in known.items() if alias != f"{each.layer}:0")
        hint = suggestion(name, dict.fromkeys([*(node.name for node in network), *others]))
        raise NotFoundError(f"The graph has no layer or tensor {name!r}. {hint}")
    return {name: tensor}


@cached_on_network
def tensors_of(network: Network) -> dict[str, Handle]:
    """By every name but their layer's. Where two have one name, the later kind wins."""
    found = {
        f"{node.name}:{index}": Handle(node.name, index)
        for node in network
        for index in range(node.layer.output_count())
    }
    for node in network:
        names = node.origin.tensors[: node.layer.output_count()] if node.origin else ()
        found |= {name: Handle(node.name, index) for index, name in enumerate(names) if name}
    if signature := network.signature:
        ports = [(x, Handle(x.name)) for x in signature.inputs if x.name in network]
        ports += [
            (x, found_at) for x in signature.outputs if (found_at := network.outputs.get(x.name))
        ]
        found |= {name: tensor for port, tensor in ports for name in (port.key, port.tensor)}
    return found | network.outputs
