"""Which layers are constant, which of those are weights, and where their data is."""

from collections.abc import Callable
from typing import NamedTuple

from armviz.core.ir.boundary import Constant, output_layers
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.tensor import Tensor


def gives_constants(node: Node, is_constant: Callable[[str], bool]) -> bool:
    """Whether a layer gives the same values in every run, if `is_constant` tells of its producers.

    Of the layers that nothing feeds, only a Constant does: a StandIn may stand for an input.
    """
    if node.layer.is_state:
        return False
    producers = [source.layer for source in node.sources()]
    return all(map(is_constant, producers)) if producers else isinstance(node.layer, Constant)


def constant_layers(network: Network) -> set[str]:
    """The Constants, and all that is computed from them alone."""
    found: set[str] = set()
    for node in network:
        if gives_constants(node, found.__contains__):
            found.add(node.name)
    return found


def weight_layers(network: Network) -> set[str]:
    """The constant layers that only hold data for others, or convert its type."""
    found: set[str] = set()
    outputs = output_layers(network)
    for node in network:
        only_holds = node.layer.converts_type or not any(node.sources())
        is_internal = network.consumers(node.name) and node.name not in outputs
        if only_holds and is_internal and gives_constants(node, found.__contains__):
            found.add(node.name)
    return found


class Holder(NamedTuple):
    """A Constant that gives data of its own, rather than passing on another layer's."""

    name: str
    data: Tensor


def holder_of(network: Network, source: Handle | None) -> Holder | None:
    """The Constant that holds a tensor, if one does."""
    node = source and network[source.layer]
    return Holder(node.name, data) if node and (data := own_data(node)) else None


def own_data(node: Node) -> Tensor | None:
    return node.data if isinstance(node.layer, Constant) and not any(node.sources()) else None
