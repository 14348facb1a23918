"""From a network read from a file to a subgraph that a layer can call."""

from armviz.core.execution.subgraph import Subgraph
from armviz.core.ir.network import Network
from armviz.formats.importer.entries import Unsupported
from armviz.layers.standin import StandIn


def callable_subgraph(network: Network) -> Subgraph:
    """Raises `Unsupported` where the call would need more than tensors as its arguments."""
    for node in network:
        if isinstance(node.layer, StandIn) and node.layer.operator == "Input":
            raise Unsupported(f"in its subgraph, {node.layer.reason}")
    return Subgraph.of(network)
