"""Paths name the layers in subgraphs: `("decode", "body", "split_heads")`.

Layers and the fields that hold their subgraphs alternate. A path of one name is a layer of the
graph itself. The name of a signature may come first: `("decode", "centred")`.
"""

from collections.abc import Callable
from typing import TypeAlias

from armviz.core.errors import NotFoundError, UsageError
from armviz.core.execution.subgraph import Subgraph
from armviz.core.ir.edits import SetFields
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import edit_signature, signature_network
from armviz.core.text import suggestion

LayerPath: TypeAlias = tuple[str, ...]


def network_at(network: Network, path: LayerPath) -> Network:
    """The network that holds a path's layer, as inferred for what the layers around it give."""
    if _starts_at_signature(network, path):
        network, path = signature_network(network, path[0]), path[1:]
    for holder, field in zip(path[:-1:2], path[1::2], strict=True):
        uncalled = _subgraph(network, holder, field).network
        network = network.site(holder).subgraphs.get(field, uncalled)
    return network


def edit_at(network: Network, path: LayerPath, edit: Callable[[Network, str], None]) -> None:
    """Edit a path's layer. Subgraphs never change, so each one on the way is replaced."""
    if len(path) == 1:
        edit(network, path[0])
        return
    if _starts_at_signature(network, path):
        edit_signature(network, path[0], lambda held: edit_at(held, path[1:], edit))
        return
    holder, field, *rest = path
    old = _subgraph(network, holder, field)
    edit_at(inner := old.network.clone(), tuple(rest), edit)
    SetFields(holder, {field: Subgraph(inner, old.inputs, old.outputs)}).apply(network)


def _starts_at_signature(network: Network, path: LayerPath) -> bool:
    if len(path) % 2 == 0 and network.signature is None:
        raise UsageError(f"A path goes layer, field, layer and so on, but is {path!r}.")
    return len(path) % 2 == 0


def _subgraph(network: Network, holder: str, field: str) -> Subgraph:
    held = {k: v for k, v in vars(network[holder].layer).items() if isinstance(v, Subgraph)}
    if field not in held:
        raise NotFoundError(f"{holder} has no subgraph {field!r}. {suggestion(field, held)}")
    return held[field]
