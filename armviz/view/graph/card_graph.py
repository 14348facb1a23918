"""The networkx graph between a network and its scene: a node a card, and an edge a connection."""

from dataclasses import dataclass
from typing import TypeAlias

import networkx as nx

from armviz.core.ir.constants import constant_layers
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.view.graph.inlining import inlined_layers

_FOCUS_RADIUS = 3


@dataclass(frozen=True)
class Output:
    """The pill of one of a network's outputs."""

    name: str
    source: Handle


CardName: TypeAlias = str | Output
"""Any card but an output's goes by its layer's name."""


class CardGraph:
    """The cards of one network. It holds for as long as that keeps its wiring."""

    def __init__(self, network: Network, shape_chains: bool) -> None:
        """`shape_chains` gives shape arithmetic cards too."""
        self.wiring = network.wiring
        self.constants = constant_layers(network)
        self.inlined = inlined = inlined_layers(network, shape_chains=not shape_chains)
        self.graph: nx.MultiDiGraph[CardName] = nx.MultiDiGraph()
        """Producers come before consumers, and outputs last. An edge's key is its slot, if any."""
        nodes = [node for node in network if node.name not in inlined]
        self.graph.add_nodes_from(node.name for node in nodes)
        for node in nodes:
            for slot, source in node.inputs.items():
                if source and source.layer not in inlined:
                    self.graph.add_edge(source.layer, node.name, slot)
        for name, source in network.outputs.items():
            self.graph.add_edge(source.layer, Output(name, source), "")

    @property
    def layers(self) -> list[str]:
        return [card for card in self.graph if isinstance(card, str)]

    def card_of(self, layer: str) -> str:
        """The card that shows a layer, as itself or as a row."""
        return self.inlined.get(layer, layer)

    def focus_on(self, layer: str) -> None:
        """Keep only the cards within a few steps before or after a layer's."""
        near: set[CardName] = set()
        for way in (self.graph, self.graph.reverse(copy=False)):
            near.update(
                nx.single_source_shortest_path_length(way, self.card_of(layer), _FOCUS_RADIUS)
            )
        self.graph = nx.subgraph_view(self.graph, filter_node=near.__contains__)
