"""Inference on odd inputs, and its reuse of earlier cases."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.errors import DataError
from armviz.core.layer.node import FileClaim, Handle, Node
from tests.support.graphs import only_error, single


def test_a_tensor_cannot_change_the_number_of_outputs():
    graph = single(L.StandIn(), outputs=[av.TensorInfo((2,))], num_outputs=np.int32([3]))
    error = only_error(graph)
    assert "cannot change the number of outputs, 1" in error.message
    assert len(graph["layer"].outputs) == 1


def test_a_huge_empty_constant_is_never_listed():
    graph = av.Graph(dialect="ONNX")
    graph.constant("empty", np.empty((10**12, 0), np.int64))
    graph.add(L.Reshape(target_shape=[1]), np.zeros(1, "f"), target_shape="empty", name="fed")
    with graph.editing() as network:
        network.add(Node("size", L.Shape(), {"input": Handle("empty")}, claim=FileClaim()))
    assert graph["size"].outputs[0].shape == (2,)
    assert only_error(graph).layer == "fed"


def test_per_axis_scales_are_counted_against_data_of_unknown_rank():
    info = av.TensorInfo(None, "QSymmS8", [1, 2, 3], quantization_dim=0)
    graph = av.Graph()
    graph.add(L.Dequantize(), graph.input("x", np.ones((6, 2), np.int8), info), name="real")
    with pytest.raises(DataError, match="axis 0 needs one scale for each entry"):
        graph.run()["real"]
    with pytest.raises(av.ArmvizError, match="axis 0 needs one scale for each entry"):
        graph.run({"x": np.ones((6, 2), np.int8)})["real"]
    assert graph.run({"x": np.ones((3, 1), np.int8)})["real"].tolist() == [[1], [2], [3]]


def test_rows_of_unknown_length_leave_the_batch_unknown():
    infos = av.TensorInfo((2, 3, 4, None)), av.TensorInfo((None, None))
    graph = single(L.FullyConnected(), *infos, dialect="TFLite")
    assert graph["layer"].outputs[0].shape == (None, None)
    run = graph.run({"x0": np.ones((2, 3, 4, 3), "f"), "x1": np.ones((36, 4), "f")})
    assert run["layer"].tolist() == [[36] * 4] * 2


def test_equal_layers_follow_their_own_values():
    graph = av.Graph()
    fills = [graph.add(L.Fill(), np.int32([2, size])) for size in (3, 4, 3)]
    assert [graph[fill].outputs[0].shape for fill in fills] == [(2, 3), (2, 4), (2, 3)]


def test_equal_faults_name_their_own_layers():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((2, 3)))
    for name in "ab":
        graph.add(L.Reshape(target_shape=[5]), x, name=name)
    assert [error.message[:2] for error in graph.validate().errors] == ["a:", "b:"]


def test_equal_layers_follow_the_options():
    graph = single(L.Floor(), av.TensorInfo((2, 3)))
    assert not graph.validate().errors
    graph.configure(shape_inference_method="ValidateOnly")
    assert only_error(graph).layer == "layer"


def test_a_run_tells_which_layers_it_has():
    run = single(L.Floor(), np.ones(2, "f")).run()
    assert list(run) == ["x0", "layer"]
    assert [key in run for key in ("layer", Handle("x0"), "other", 0)] == [True, True, False, False]


def test_a_graph_output_that_its_layer_no_longer_gives_is_an_error_and_no_fix_makes_one():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((1, 8)))
    *_, last = graph.add(L.Splitter(num_views=3, axis=1), x, name="split")
    graph.output(last, name="last")
    assert [fix.title for fix in graph.validate().errors[0].fixes] == ["Set split.num_views to 4"]
    graph.edit("split", num_views=2)
    (error,) = graph.validate().errors
    assert error.message == "split: the graph's output last is its output 2, which it lacks."
    assert [fix.title for fix in error.fixes] == ["Remove last from the graph's outputs"]
    graph.apply(error.fixes[0])
    assert graph.validate().ok
