"""Paths to the layers in subgraphs."""

import numpy as np
import pytest

import armviz as av
from armviz import examples, layers as L

PAD = ("outer", "then_branch", "inner", "else_branch", "pad")


def choosing(name, flag, then_branch, else_branch):
    graph = av.Graph()
    x = graph.input("x", np.float32([1, 2]))
    branches = (L.Subgraph.of(each.snapshot()) for each in (then_branch, else_branch))
    layer = L.If(**dict(zip(("then_branch", "else_branch"), branches, strict=True)))
    graph.output(graph.add(layer, graph.constant("flag", [flag]), x, name=name))
    return graph


def nested():
    """The outer If takes its first branch, in which the inner takes its second: a Pad."""
    unknown = av.TensorInfo((None,))
    same = examples.chain(unknown, same=L.Identity())
    padded = examples.chain(unknown, pad=L.Pad(pad_list=[(1, 0)]))
    return choosing("outer", True, choosing("inner", False, same, padded), same)


def test_a_path_gives_the_layer_with_the_shapes_of_its_call():
    graph = nested()
    assert graph[PAD].outputs[0].shape == (3,)
    assert "3" in str(graph.explain(PAD))
    assert PAD in graph
    assert ("outer", "then_branch", "absent") not in graph


def test_an_edit_by_path_changes_the_result_and_no_clone():
    graph = nested()
    clone = graph.clone()
    graph.edit(PAD, pad_list=[(0, 2)], pad_value=7)
    assert graph.run()["outer"].tolist() == [1, 2, 7, 7]
    assert clone.run()["outer"].tolist() == [0, 1, 2]
    graph.set_data(("outer", "then_branch", "flag"), [True])
    assert graph.run()["outer"].tolist() == [1, 2]


def test_a_diagnostic_has_the_path_to_its_fault():
    graph = nested()
    graph.declare(PAD, av.TensorInfo((9,)))
    (error,) = graph.validate().errors
    assert (error.layer, error.path) == ("outer", PAD)
    graph.declare(error.path, None)
    graph.edit("x", shape=(-1,))
    assert graph.validate().errors[0].path == ("x",)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (("outer", "then", "inner"), "no subgraph 'then'. Choose from then_branch or else_branch"),
        (("outer", "then_branch"), "A path goes layer, field, layer"),
        (("outer", "then_branch", "iner"), "Did you mean 'inner'"),
    ],
)
def test_a_wrong_path_is_explained(path, reason):
    with pytest.raises(av.ArmvizError, match=reason):
        nested()[path]
