"""Cards, layout and figures."""

import io
import random
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import armviz as av
from armviz import examples, layers as L
from armviz.view.graph.cards import WIDTH
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.layout import lay_out
from armviz.view.graph.scene import Scene
from tests.support.models import CASES, public_model

HOSTILE = '<b>"$\\frac$"</b>\x1b[31m\n&'


def test_cards_show_descriptors_shapes_and_inlined_constants():
    cards = {card["layer"]: card for card in reversed(Scene(examples.tour().snapshot()).cards)}
    assert list(cards) == ["stack", "grey", "resize", "pad", "image"]
    assert cards["pad"]["lines"] == ["H 4+4 · W 4+4 · Reflect"]
    assert cards["pad"]["label"] == "1×32×32×3"
    assert cards["grey"]["rows"] == [{"layer": "dims", "slot": "shape", "text": "= [1, 20, 20, 3]"}]


def test_an_edit_changes_only_the_cards_that_it_reaches():
    graph = examples.tour()
    scene = Scene(graph.snapshot())
    graph.edit("pad", pad_list=[(0, 0), (1, 1), (4, 4), (0, 0)])
    assert [card["layer"] for card in scene.follow(graph.snapshot()).values()] == ["pad"]


def test_a_card_follows_the_layout_that_a_later_layer_states():
    graph = examples.tour()
    scene = Scene(graph.snapshot())
    graph.edit("resize", data_layout="NCHW")
    assert scene.follow(graph.snapshot())[1]["lines"] == ["C 4+4 · H 4+4 · Reflect"]


@pytest.mark.parametrize(
    "name", ["fastestdet.onnx", "basic_lstm_kws_int8.tflite", "ssd_mobilenet_v3_int8.tflite"]
)
def test_no_card_overlaps_another_or_an_edge(name):
    scene = Scene(av.load(public_model(name)).snapshot())
    x, top = np.array(scene.x), np.array(scene.y)
    bottom = top + [card["height"] for card in scene.cards]
    for a, b in combinations(range(len(x)), 2):
        assert abs(x[a] - x[b]) >= WIDTH or bottom[a] < top[b] or bottom[b] < top[a]
    for edge in scene.edges:
        assert bottom[edge.source] < top[edge.target]
        for at, start, end in np.reshape(edge.route, (-1, 3)):
            crossed = np.flatnonzero((abs(x - at) < WIDTH / 2) & (top < end) & (bottom > start))
            assert set(crossed) <= {edge.source}


def test_a_residual_chain_runs_straight():
    layout = lay_out([40] * 5, [(0, 1), (1, 2), (2, 3), (0, 3), (3, 4)])
    assert len(set(layout.x)) == 1


def test_cycles_and_loose_layers_are_laid_out():
    layout = lay_out([40] * 4, [(0, 1), (1, 0), (2, 2)])
    assert layout.routes.keys() == {(0, 1), (1, 0), (2, 2)}
    assert len(set(zip(layout.x, layout.y, strict=True))) == 4


def test_every_link_of_any_graph_gets_a_route_downwards():
    chance = random.Random(0)
    for _ in range(500):
        count = chance.randint(2, 12)
        links = [tuple(sorted(chance.sample(range(count), 2))) for _ in range(count)]
        layout = lay_out([40] * count, links)
        assert layout.routes.keys() == set(links)
        assert all(layout.y[source] < layout.y[target] for source, target in links)


def test_shape_arithmetic_folds_away():
    network = av.load(public_model("ultraface_slim_float32.tflite")).snapshot()
    titles = [
        {card["title"] for card in Scene(network, Outline(network, shape_chains=shown)).cards}
        for shown in (False, True)
    ]
    assert titles[1] - titles[0] >= {"Shape", "Stack"}


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_a_graph_with_faults_is_drawn_in_each_format(kind, start):
    buffer = io.BytesIO()
    av.draw(av.load(CASES / "pool_window_larger_than_input.tflite")).savefig(buffer, format=kind)
    assert buffer.getvalue().startswith(start)


def test_a_hostile_name_stays_text():
    graph = av.Graph()
    graph.add(L.Floor(), graph.input("x", av.TensorInfo((2,))), name=HOSTILE)
    graph.disconnect(HOSTILE)
    figure, buffer = av.draw(graph), io.BytesIO()
    figure.savefig(buffer, format="svg")
    assert not [e for e in ElementTree.fromstring(buffer.getvalue()).iter() if e.tag.endswith("}b")]
    assert any(text.get_text().startswith('<b>"$\\frac$"') for text in figure.axes[0].texts)
    for shown in (graph, graph.validate(), graph.explain(HOSTILE)):
        assert "\x1b" not in repr(shown)
        assert '<b>"' not in shown._repr_html_()


def test_explain_shows_the_arithmetic():
    assert "H = input.H + before + after = 24 + 4 + 4 = 32" in repr(examples.tour().explain("pad"))


def test_networkx_has_a_node_for_each_layer_and_an_edge_for_each_slot():
    graph = examples.tour().to_networkx()
    assert list(graph.in_edges("stack", keys=True)) == [
        ("resize", "stack", "input0"),
        ("grey", "stack", "input1"),
    ]
    assert graph.edges["image", "pad", "input"]["shape"] == (1, 24, 24, 3)
