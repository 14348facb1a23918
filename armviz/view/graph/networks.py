"""A graph as networkx sees it."""

import networkx as nx

from armviz.core.ir.network import Network


def to_networkx(network: Network) -> "nx.MultiDiGraph[str]":
    """A node for each layer and an edge, keyed by slot, for each connection."""
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(outputs=dict(network.outputs))
    for node in network:
        site = network.sites[node.name]
        graph.add_node(
            node.name,
            layer=node.layer,
            kind=node.layer.kind,
            outputs=site.outputs,
            diagnostics=list(site.diagnostics),
        )
        for slot, source in node.inputs.items():
            if source is not None:
                info = network.info(source)
                graph.add_edge(
                    source.layer, node.name, slot, output=source.index, info=info, shape=info.shape
                )
    return graph
