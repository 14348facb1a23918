"""Which groups a graph gets."""

import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from onnx import helper

import armviz as av
from armviz import examples, layers as L
from armviz.view.graph.groups.outline import Outline
from tests.support.graphs import EXPORTED, GATE, residual_chain, tangle
from tests.support.models import CASES, PUBLIC_NAMES, public_model
from tests.support.onnx_models import model_of

EXPORTS = sorted(EXPORTED.parent.glob("*.onnx"))


def names(group):
    return [each.name for each in group.groups]


def assert_sound(graph):
    """Few cards at each level, every card once, and no group that feeds itself."""
    outline = Outline(graph.snapshot())
    assert len(outline.root.members) <= 30
    assert max(len(group.members) for group in outline.root.walk()) <= 60
    listed = Counter((g.within, name) for g in outline.root.walk() for name in g.layers)
    cards = {(within, name) for within, each in outline.cards.items() for name in each.layers}
    assert listed == dict.fromkeys(cards, 1)
    for group in outline.root.walk():
        wiring = nx.DiGraph(outline.cards[group.within].graph.subgraph(group.cards))
        closed = {card: each for each in group.groups if not each.is_network for card in each.cards}
        level = nx.relabel_nodes(wiring, closed)
        level.remove_edges_from(nx.selfloop_edges(level))
        assert nx.is_directed_acyclic_graph(level) or not nx.is_directed_acyclic_graph(wiring)


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_a_public_model_reads_at_a_glance(name):
    assert_sound(av.load(public_model(name)))


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_an_exported_model_reads_at_a_glance(path):
    assert_sound(av.load(path))


@pytest.mark.parametrize("seed", range(25))
def test_any_wiring_and_any_names_give_sound_groups(seed):
    assert_sound(tangle(random.Random(seed)))


def test_a_small_graph_is_flat():
    root = examples.tour().groups()
    assert (root.layers, root.groups) == (["image", "pad", "resize", "grey", "stack"], [])


def test_modules_come_from_metadata_and_numbered_ones_fold():
    root = av.load(EXPORTED.with_name("baked_vit_batch.onnx")).groups()
    assert names(root) == ["embeddings", "layers.0…2 ×3"]
    assert names(root.groups[1]) == ["layers.0", "layers.1", "layers.2"]
    assert "attention" in names(root.groups[1].groups[0])


def test_modules_come_from_names_and_many_inputs_are_one_card():
    root = av.load(EXPORTED.with_name("gpt2_past_traced.onnx")).groups()
    assert {"past", "h.0…2 ×3"} <= {*names(root)}
    assert len(root.groups[0].layers) == 6


def test_the_first_of_keras_s_numbered_scopes_has_no_number():
    root = av.load(public_model("keyword_transformer_float32.tflite")).groups()
    assert "transformer_block…11 ×12" in names(root)


def test_resnet_50_shows_its_sixteen_blocks_though_its_names_tell_nothing():
    root = av.load(public_model("resnet50_light.onnx")).groups()
    blocks = [len(group.rounds) or 1 for group in root.groups if group.name.startswith("block")]
    assert blocks == [1, 2, 1, 3, 1, 5, 1, 2]  # Each stage starts with a projection.


def test_a_mask_that_feeds_every_block_does_not_hide_them():
    (repeat,) = residual_chain(50, masked=True).groups().groups
    assert repeat.name == "b0…49 ×50"
    assert repeat.groups[7].layers == ["b7_fc", "b7_masked", "b7_relu", "b7_sum"]


def test_a_long_repeat_comes_in_runs_of_ten():
    (repeat,) = residual_chain(95).groups().groups
    assert repeat.name == "b0…94 ×95"
    assert names(repeat)[:2] + names(repeat)[-1:] == ["b0…9 ×10", "b10…19 ×10", "b90…94 ×5"]


def test_a_module_that_is_called_twice_is_two_groups():
    scopes = ["a", "act", "b", "act", "c"]
    layers = {f"{scope}/{at}_{n}": L.Floor() for at, scope in enumerate(scopes) for n in range(7)}
    assert names(examples.chain(examples.ramp(2), **layers).groups()) == scopes


def test_a_function_is_a_group():
    steps = [helper.make_node("Neg", [f"t{n}"], [f"t{n + 1}"]) for n in range(16)]
    function = helper.make_function(
        "local", "Negate", ["t0"], ["t16"], steps, [helper.make_opsetid("", 21)]
    )
    calls = [
        helper.make_node("Negate", [a], [b], name, domain="local")
        for name, a, b in (("first", "x", "h"), ("second", "h", "y"))
    ]
    model = model_of(calls, {"x": np.ones(2, np.float32)}, ["y"], functions=[function])
    root = av.load(model).groups()
    assert [(group.name, len(group.layers)) for group in root.groups] == [
        ("first", 16),
        ("second", 16),
    ]


def test_a_layer_with_its_qdq_pairs_is_one_card():
    def pair(x):
        return [
            helper.make_node("QuantizeLinear", [x, "s", "z"], [f"{x}q"], f"{x}_q"),
            helper.make_node("DequantizeLinear", [f"{x}q", "s", "z"], [f"{x}d"], f"{x}_dq"),
        ]

    nodes = [
        *pair("x"),
        helper.make_node("Sigmoid", ["xd"], ["a"], "sigmoid"),
        *pair("a"),
        helper.make_node("Tanh", ["ad"], ["b"], "tanh"),
        *pair("b"),
    ]
    constants = {"s": np.float32(0.1), "z": np.int8(0)}
    root = av.load(model_of(nodes, {"x": np.ones(2, np.float32)}, ["bd"], constants)).groups()
    assert {group.name: group.layers for group in root.groups} == {
        "sigmoid": ["x_q", "x_dq", "sigmoid", "a_q", "a_dq"],
        "tanh": ["tanh", "b_q", "b_dq"],
    }


def test_an_operator_that_the_reader_split_is_one_card():
    x = np.ones(2, np.int8)
    inputs = ["x", "s", "z", "x", "s", "z", "s", "z"]
    node = helper.make_node("QLinearAdd", inputs, ["y"], "add", domain="com.microsoft")
    graph = av.load(model_of([node], {"x": x}, ["y"], {"s": np.float32(0.1), "z": np.int8(0)}))
    (operator,) = graph.groups().groups
    assert graph.groups().layers == ["x"]
    assert graph[operator.main].layer.title == "Add"


def test_subgraphs_are_groups_whose_layers_have_paths():
    graph = av.load(EXPORTED)
    (loop,) = graph.groups().groups
    (body,) = loop.groups
    (gate,) = body.groups
    assert (loop.layers, names(gate)) == ([GATE[0]], ["then_branch", "else_branch"])
    branch = gate.groups[0]
    assert branch.within == (*GATE, "then_branch")
    assert all((*branch.within, name) in graph for name in branch.layers)


def test_another_signature_is_a_group():
    graph = av.load(CASES.parent / "runtime_cases" / "two_signatures.tflite")
    (other,) = graph.groups().groups
    assert (other.name, other.within) == ("decode", ("decode",))
    assert "centred" in other.layers
