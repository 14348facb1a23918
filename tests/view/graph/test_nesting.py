"""Groups as they are drawn: closed cards, open frames, and the edges through them."""

import io
import random
from itertools import combinations

import numpy as np
import pytest

import armviz as av
from armviz.view.graph.cards import WIDTH
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.scene import Scene, scene_to_depth
from tests.support.graphs import EXPORTED, residual_chain, tangle
from tests.support.models import public_model


def scene_of(graph, *opened):
    return Scene(network := graph.snapshot(), Outline(network), opened)


def card_titled(scene, title):
    return next(card for card in scene.cards if card["title"] == title)


def rows(card):
    return {row["slot"]: row["text"] for row in card["rows"]}


def assert_tidy(scene):
    x, top = np.array(scene.x), np.array(scene.y)
    bottom = top + [card["height"] for card in scene.cards]
    for a, b in combinations(range(len(x)), 2):
        assert abs(x[a] - x[b]) >= WIDTH - 1e-6 or bottom[a] < top[b] or bottom[b] < top[a]
    for frame in scene.frames:
        group = scene.shown[frame.card].member
        within = (frame.left < x) & (x < frame.right) & (frame.top < top) & (bottom < frame.bottom)
        members = {
            card
            for card, (path, member) in enumerate(scene.shown)
            if group in getattr(member, "way", ())[:-1]
            or (not hasattr(member, "way") and group in scene.outline.home_of(path, member).way)
        }
        assert {*np.flatnonzero(within)} == members
    for edge in scene.edges:
        runs = np.reshape(edge.route, (-1, 3))
        assert (np.diff(runs[:, 1:].ravel()) >= 0).all()
        assert runs[0, 0] == pytest.approx(x[edge.source])
        assert runs[-1, 2] == pytest.approx(top[edge.target])
        for at, start, end in runs:
            crossed = np.flatnonzero((abs(x - at) < WIDTH / 2) & (top < end) & (bottom > start))
            assert all(card == edge.source or "open" in scene.cards[card] for card in crossed)


@pytest.mark.parametrize("seed", range(12))
def test_whichever_groups_are_open_nothing_overlaps_and_frames_hold_their_members(seed):
    chance = random.Random(seed)
    models = EXPORTED, EXPORTED.with_name("gpt2_past_traced.onnx")
    graph = av.load(models[seed % 2]) if seed < 4 else tangle(chance, cycles=False)
    scene = scene_of(graph)
    scene.arrange({key for key in scene.outline.by_key if chance.random() < 0.8})
    assert_tidy(scene)


def test_with_all_groups_open_the_edges_are_those_of_the_flat_graph():
    network = av.load(public_model("ssd_mobilenet_v3_int8.tflite")).snapshot()

    def connections(scene):
        return {(scene.shown[e.source], scene.shown[e.target], e.slot) for e in scene.edges}

    assert connections(scene_to_depth(network, 99)) == connections(Scene(network))


def test_opening_a_group_moves_nothing_above_it_and_keeps_the_chain_straight():
    graph, repeat = residual_chain(12), "/b0…11 ×12"
    before, after = scene_of(graph, repeat), scene_of(graph, repeat, f"{repeat}/b5")

    def places(scene):
        titles = (card["title"] for card in scene.cards)
        return {t: (x - scene.x[0], y) for t, x, y in zip(titles, scene.x, scene.y, strict=True)}

    old, new = places(before), places(after)
    assert all(new[f"b{n}"] == old[f"b{n}"] for n in range(6))
    assert len({(new[f"b{n}"][0], new[f"b{n}"][1] - old[f"b{n}"][1]) for n in range(6, 12)}) == 1


def test_a_closed_group_shows_its_shapes_and_costs():
    card = card_titled(scene_of(residual_chain(12)), "b0…11 ×12")
    # Each block multiplies 2×4 by 4×4, with weights of its own.
    assert rows(card) == {"in": "2×4", "parameters": f"{12 * 16}", "MACs": f"{12 * 32}"}
    assert (card["label"], card["name"]) == ("2×4", "36 layers")


def test_a_closed_group_follows_an_edit_as_a_fresh_scene_has_it():
    scene = scene_of(graph := residual_chain(12))
    graph.edit("x", shape=(5, 4))
    scene.follow(graph.snapshot())
    assert rows(card_titled(scene, "b0…11 ×12"))["MACs"] == f"{12 * 5 * 16}"
    assert scene.cards == scene_of(graph).cards


def test_a_round_that_is_edited_stands_out_down_to_its_layer():
    scene = scene_of(graph := residual_chain(12))
    assert [*scene.odd_cards()] == []
    graph.edit("b7_relu", function="TanH")
    scene.follow(graph.snapshot())
    assert card_titled(scene, "b0…11 ×12")["lines"] == ["b7 differs"]
    scene.arrange({"/b0…11 ×12", "/b0…11 ×12/b7"})
    assert {scene.cards[card]["title"] for card in scene.odd_cards()} == {"b7", "TanH"}


def test_axes_whose_hashes_are_equal_still_differ():
    graph = av.load(EXPORTED.with_name("baked_vit_batch.onnx"))
    graph.edit(next(x.name for x in graph if x.layer.kind == "Softmax"), axis=-2)
    assert card_titled(scene_of(graph), "layers.0…2 ×3")["lines"] == ["layers.0 differs"]


def test_a_deeper_figure_shows_more():
    graph = av.load(EXPORTED.with_name("baked_vit_batch.onnx"))
    texts = [{t.get_text() for t in av.draw(graph, depth).axes[0].texts} for depth in (1, 2)]
    assert "layers.0…2 ×3" in texts[0]
    assert "layers.1" in texts[1] - texts[0]
    av.draw(graph, depth=2).savefig(io.BytesIO(), format="svg")


@pytest.mark.parametrize("depth", [-1, 1.5, "2", True])
def test_a_depth_is_a_count(depth):
    with pytest.raises(av.ArmvizError, match="depth is a number of levels"):
        av.draw(residual_chain(2), depth)
