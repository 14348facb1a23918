"""The networkx graph of cards."""

import networkx as nx

import armviz as av
from armviz import examples, layers as L
from armviz.view.graph.card_graph import CardGraph, Output
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.scene import Scene


def test_a_node_is_a_card_and_an_edge_a_connection():
    graph = CardGraph(examples.tour().snapshot(), shape_chains=False).graph
    output = Output("stack", av.Handle("stack"))
    assert list(graph) == ["image", "pad", "resize", "grey", "stack", output]
    assert list(graph.in_edges("stack", keys=True)) == [
        ("resize", "stack", "input0"),
        ("grey", "stack", "input1"),
    ]
    assert nx.shortest_path_length(graph, "image", output) == 4


def test_a_focus_keeps_three_cards_each_way_in_their_order():
    chain = examples.chain(examples.ramp(2), **{f"f{n}": L.Floor() for n in range(30)})
    chain.add(L.Floor(), "f19", name="sibling")
    scene = Scene(network := chain.snapshot(), Outline(network, focus=("f20",)))
    assert [card["layer"] for card in scene.cards] == [f"f{n}" for n in range(17, 24)]
    assert [edge[:2] for edge in scene.edges] == [(n, n + 1) for n in range(6)]
