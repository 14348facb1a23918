"""The networkx graph between a network and its scene: a node a card, and an edge a connection."""

from collections.abc import Container
from dataclasses import dataclass
from typing import TypeAlias

import networkx as nx

from armviz.core.ir.network import Network

_FOCUS_RADIUS = 3


@dataclass(frozen=True)
class Output:
    """The pill of one of the graph's outputs. Any other card goes by its layer's name."""

    name: str


CardGraph: TypeAlias = "nx.MultiDiGraph[str | Output]"


def card_graph(network: Network, inlined: Container[str]) -> CardGraph:
    """Producers come before consumers, and outputs last. An edge's key is its slot, if any."""
    graph: CardGraph = nx.MultiDiGraph()
    nodes = [node for node in network if node.name not in inlined]
    graph.add_nodes_from(node.name for node in nodes)
    for node in nodes:
        for slot, source in node.inputs.items():
            if source and source.layer not in inlined:
                graph.add_edge(source.layer, node.name, slot)
    for name, source in network.outputs.items():
        graph.add_edge(source.layer, Output(name), "")
    return graph


def around(graph: CardGraph, card: str) -> CardGraph:
    """The cards within a few steps before or after one."""
    near: set[str | Output] = set()
    for way in (graph, graph.reverse(copy=False)):
        near.update(nx.single_source_shortest_path_length(way, card, _FOCUS_RADIUS))
    view: CardGraph = nx.subgraph_view(graph, filter_node=near.__contains__)
    return view
