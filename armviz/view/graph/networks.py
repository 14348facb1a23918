"""A graph as networkx sees it."""

import networkx as nx

from armviz.core.ir.network import Network
from armviz.core.ir.sizing import outputs_of


def to_networkx(network: Network) -> "nx.MultiDiGraph[str]":
    """A node for each layer and an edge, keyed by slot, for each connection."""
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(outputs=dict(network.outputs))
    outputs = {node.name: outputs_of(network, node.name) for node in network}
    for node in network:
        site = network.sites[node.name]
        graph.add_node(
            node.name,
            layer=node.layer,
            kind=node.layer.kind,
            outputs=outputs[node.name],
            diagnostics=list(site.diagnostics),
        )
        for slot, source in node.inputs.items():
            if source is not None:
                info = next(iter(outputs[source.layer][source.index :]), network.info(source))
                tensor = {"info": info, "shape": info.shape, "dims": info.dims}
                graph.add_edge(source.layer, node.name, slot, output=source.index, **tensor)
    return graph
