"""Paths name the layers in subgraphs: `("decode", "body", "split_heads")`.

Layers and the fields that hold their subgraphs alternate. A path of one name is a layer of the
graph itself. The name of a signature may come first: `("decode", "centred")`. A prefix is a path
without its last name, and so stands for a network.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from armviz.core.errors import NotFoundError, UsageError
from armviz.core.execution.subgraph import Subgraph, subgraphs_of
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.edits import Edit, SetFields
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import Port, Signature, edit_signature, signature_network
from armviz.core.layer.node import Node
from armviz.core.text import listing, suggestion

LayerPath: TypeAlias = tuple[str, ...]


def network_in(network: Network, prefix: LayerPath) -> Network:
    """The network at a prefix, as inferred for what the layers around it give."""
    if not prefix:
        return network
    if _starts_at_signature(network, prefix):
        network, prefix = signature_network(network, prefix[0]), prefix[1:]
    for holder, field in zip(prefix[::2], prefix[1::2], strict=True):
        called = network.site(holder).subgraphs.get(field)
        network = _subgraph(network, holder, field).network if called is None else called
    return network


def network_at(network: Network, path: LayerPath) -> Network:
    """The network that holds a path's layer."""
    return network_in(network, path[:-1])


def networks_in(network: Network, prefix: LayerPath = ()) -> Iterator[tuple[LayerPath, Network]]:
    """A network, its subgraphs at any depth and its other signatures, each after its prefix."""
    yield prefix, network
    for node in network:
        for field in subgraphs_of(node.layer) if node.layer.runs_subgraphs else ():
            inside = node.name, field
            yield from networks_in(network_in(network, inside), prefix + inside)
    for name, other in network.other_signatures.items():
        yield from networks_in(other, (name,))


def site_at(network: Network, path: LayerPath) -> Site:
    return network_at(network, path).site(path[-1])


def all_paths(network: Network) -> Iterator[LayerPath]:
    """Of every layer: each holder before what it holds, and the other signatures last."""
    return ((*prefix, node.name) for prefix, held in networks_in(network) for node in held)


def is_argument(network: Network, path: LayerPath) -> bool:
    """Whether a layer is one of the inputs that its subgraph is called with."""
    if len(path) < 3:
        return False
    return path[-1] in _subgraph(network_at(network, path[:-2]), *path[-3:-1]).inputs


def place_name(network: Network, prefix: LayerPath) -> str:
    """A subgraph in words: `decode's body`."""
    return f"{short_name(network_in(network, prefix[:-2]), prefix[-2])}'s {prefix[-1]}"


@dataclass(frozen=True)
class Inside:
    """An edit of the network at a prefix."""

    prefix: LayerPath
    edit: Edit

    def apply(self, network: Network) -> None:
        edit_in(network, self.prefix, self.edit.apply)


def edit_in(network: Network, prefix: LayerPath, edit: Callable[[Network], object]) -> None:
    """Edit the network at a prefix. Subgraphs never change, so each one on the way is replaced."""
    if not prefix:
        edit(network)
    elif _starts_at_signature(network, prefix):
        edit_signature(network, prefix[0], partial(edit_in, prefix=prefix[1:], edit=edit))
    else:
        holder, field = prefix[:2]
        edited = _edited(network, holder, field, partial(edit_in, prefix=prefix[2:], edit=edit))
        SetFields(holder, {field: edited}).apply(network)


def _edited(network: Network, holder: str, field: str, edit: Callable[[Network], None]) -> Subgraph:
    """The edit sees the subgraph as it is called."""
    old, called = _subgraph(network, holder, field), network_in(network, (holder, field))
    inner, place = called.clone(), place_name(network, (holder, field))
    # A signature's ports follow renaming.
    inner.signature = Signature(field, inputs=tuple(Port(x, x, x) for x in old.inputs))
    edit(inner)
    arguments, inner.signature = {x.key: x.name for x in inner.signature.inputs}, None
    for was, name in arguments.items():
        if name not in inner:
            raise UsageError(f"{was} is an argument of {place}, so it cannot be removed.")
        if not _is_unchanged(inner[name], called[was]):
            advice = f"Edit what feeds {holder} instead."
            raise UsageError(f"{was} is an argument of {place}, and is as it is passed. {advice}")
    if added := inputs_of(inner).keys() - arguments.values():
        raise UsageError(f"{place} takes only what it is passed, not an input {min(added)}.")
    for name in called.outputs.keys() - inner.outputs.keys():
        source = called.outputs[name]
        raise UsageError(f"{source} is a result of {place}, so it cannot be removed.")
    for name in inner.outputs.keys() - called.outputs.keys():
        raise UsageError(f"{place} has no result {name!r}, only {listing(called.outputs)}.")
    inner.set_outputs({name: inner.outputs[name] for name in called.outputs})
    return old.edited(called, inner, tuple(arguments.values()))


def _is_unchanged(new: Node, old: Node) -> bool:
    return new.data is old.data and (new.layer, new.declared) == (old.layer, old.declared)


def _starts_at_signature(network: Network, prefix: LayerPath) -> bool:
    if len(prefix) % 2 and network.signature is None:
        raise UsageError(f"A path goes layer, field, layer and so on, but starts {prefix!r}.")
    return len(prefix) % 2 == 1


def _subgraph(network: Network, holder: str, field: str) -> Subgraph:
    if field not in (held := subgraphs_of(network[holder].layer)):
        raise NotFoundError(f"{holder} has no subgraph {field!r}. {suggestion(field, held)}")
    return held[field]
