"""Long names are shortened so that different layers still look different."""

import re

import numpy as np
import pytest
from rich.cells import cell_len

import armviz as av
from armviz import layers as L
from armviz.cli import main
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.scene import Scene
from tests.support.models import public_model

TWINS = [
    f"StatefulPartitionedCall/model/block_{n}/self_attention/output_dense/BiasAdd/ReadVariableOp"
    for n in (3, 13)
]


def clashing_twins():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((1, 4)))
    a = graph.add(L.Pad(pad_list=[(0, 0), (1, 1)]), x, name=TWINS[0])
    b = graph.add(L.Pad(pad_list=[(0, 0), (2, 2)]), x, name=TWINS[1])
    graph.add(L.ElementwiseBinary(), a, b, name="sum")
    return graph


def card_names(graph):
    network = graph.snapshot()
    cards = Scene(network, Outline(network, grouped=False, shape_chains=True)).cards
    return [card["name"] for card in cards if "name" in card]


def test_messages_causes_fixes_and_tables_keep_the_word_that_differs():
    graph = clashing_twins()
    (error,) = graph.validate().errors
    assert re.match(r"Set …block_3….*\.pad_list", error.fixes[0].title)
    rows = repr(graph).splitlines()
    for text in (str(graph.cause(error)), rows[2] + rows[3], rows[4], rows[5]):
        assert set(re.findall(r"block_(\d+)", text)) == {"3", "13"}, text
        assert TWINS[0] not in text
    assert re.findall(r"block_(\d+)", " ".join(card_names(graph))) == ["3", "13"]


def test_short_names_follow_a_rename():
    graph = clashing_twins()
    card_names(graph)
    graph.rename(TWINS[1], TWINS[1].replace("block_13", "block_3").replace("model", "other"))
    first, second, _ = card_names(graph)
    assert "model" in first
    assert "other" in second


@pytest.mark.parametrize(
    "names",
    [
        ["a" * length for length in range(28, 60)],
        [f"{'层' * 20}{n}{'卷积' * 20}" for n in range(12)],
        [
            f"{'x' * 40}/{n:08b}/{'y' * 40}".replace("0", "no/").replace("1", "yes/")
            for n in range(256)
        ],
        [f"{'a' * 50};{'b' * 50}{n};{'c' * 50}" for n in range(3)],
        ["b" * 60, "…" + "b" * 29, "…" + "b" * 30],
    ],
    ids=["repeats", "wide", "many differences", "fused", "already short"],
)
def test_awkward_names_stay_distinct_and_fit(names):
    graph = av.Graph()
    x = graph.input("x", np.ones(1, np.float32))
    for name in names:
        graph.add(L.Floor(), x, name=name)
    shown = card_names(graph)
    assert len(set(shown)) == len(names)
    assert max(map(cell_len, shown)) <= 31


@pytest.mark.parametrize("name", ["movenet_lightning_int8", "ssd_mobilenet_v3_int8"])
def test_every_layer_of_a_public_model_has_its_own_short_name(name, capsys):
    path = public_model(f"{name}.tflite")
    shown = card_names(av.load(path))
    assert len(set(shown)) == len(shown)
    main(["summary", str(path)])
    rows = capsys.readouterr().out.split("\n\n")[0].splitlines()
    assert len({row.split("  ")[0] for row in rows}) == len(rows)
