"""Generated code."""

import numpy as np
import pytest
from onnx.helper import make_node

import armviz as av
from armviz import layers as L
from armviz.core.registry import LAYERS
from armviz.examples import playground
from tests.support import saving
from tests.support.graphs import assert_same, single
from tests.support.onnx_models import model_of


def rebuilt(graph):
    exec(graph.to_code(), namespace := {})
    return namespace["g"]


@pytest.mark.parametrize("build", saving.GRAPHS)
def test_any_graph_is_rebuilt(build):
    saving.assert_equivalent(rebuilt(build()), build())


@pytest.mark.parametrize("kind", sorted(LAYERS))
def test_every_layer_is_rebuilt(kind):
    graph = playground(LAYERS[kind])
    saving.assert_equivalent(rebuilt(graph), graph)


def test_it_reads_as_a_person_would_write_it():
    graph = single(L.Pad(pad_list=[(1, 0)], padding_mode="Reflect"), np.float32([0.1, 2]))
    graph.output("layer")
    assert graph.to_code().splitlines()[-4:] == [
        "g = av.Graph()",
        'x0 = g.input("x0", np.array([0.1, 2.0], np.float32))',
        'layer = g.add(L.Pad(pad_list=[[1, 0]], padding_mode="Reflect"), x0, name="layer")',
        "g.output(layer)",
    ]


def test_long_arrays_come_after_the_building_code():
    building, _ = saving.every_type().to_code().split("PACKED =")
    assert "return g" in building
    assert max(map(len, building.splitlines())) <= 100


def test_names_stay_text():
    assert all(line.isprintable() for line in saving.broken().to_code().split("\n"))


def test_a_files_shapes_are_not_pinned_without_need():
    graph = rebuilt(saving.from_a_file())
    graph.edit("right", pad_list=[(5, 5)])
    assert [error.layer for error in graph.validate().errors] == ["wrong"]


def test_what_a_file_holds_beside_its_layers_is_left_out():
    x, unused = np.float32([-1, 2]), np.ones(300, np.float32)
    model = model_of([make_node("Relu", ["x"], ["y"])], {"x": x}, ["y"], {"unused": unused})
    assert_same(rebuilt(av.load(model)).run({"x": x}).outputs["y"], [0, 2])


def test_origins_are_kept():
    graph = saving.from_a_file()
    assert [layer.origin for layer in rebuilt(graph)] == [layer.origin for layer in graph]


def test_a_files_shapes_follow_edits_and_a_users_stay_pinned():
    graph = saving.from_a_file()
    graph.declare("right", av.TensorInfo((4,)))
    copy = rebuilt(graph)
    copy.edit("x", shape=(3,))
    assert [error.layer for error in copy.validate().errors] == ["right"]


def test_a_users_layer_is_looked_up(monkeypatch):
    class Twice(av.Layer):
        def compute(self, site, x):
            return 2 * x

    monkeypatch.setitem(LAYERS, "Twice", Twice)
    assert_same(rebuilt(single(Twice(), np.float32([4]))).run()["layer"], [8])
