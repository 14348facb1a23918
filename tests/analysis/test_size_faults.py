import pytest

import armviz as av
from armviz import layers as L


def test_a_declared_formula_is_held_to_the_sizes_that_are_set():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo("N x M"))
    graph.add(L.Activation(), x, name="square", outputs=av.TensorInfo("N x N"))
    graph.set_sizes(N=2, M=3)
    (error,) = graph.validate()
    assert (error.code, error.layer) == ("declared-shape", "square")
    assert "N is 2" in error.message
    assert graph.cause(error).sentences
    graph.set_sizes(M=2)
    assert graph.validate().ok


@pytest.mark.parametrize(
    ("given", "declared", "works"),
    [
        ("H x W", "W x 2*H", False),
        ("H x W", "W+1 x H", False),
        ("A x B x C", "B x C x A+1", False),
        ("H x W", "W+3 x 2*H", False),
        ("H x W", "W x H", True),
        ("H x W", "W+3 x H//2", True),
    ],
)
def test_conditions_on_several_names_that_contradict_each_other(given, declared, works):
    graph = av.Graph()
    relu = graph.add(L.Activation(function="ReLu"), graph.input("x", av.TensorInfo(given)))
    graph.output(relu)
    graph.declare(relu, av.TensorInfo(declared))
    assert [error.code for error in graph.validate().errors] == ["no-size-works"] * (not works)
