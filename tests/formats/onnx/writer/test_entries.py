"""Layers written with no node to copy."""

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

import armviz as av
from armviz import layers as L
from armviz.core.registry import LAYERS
from scripts.sweeps.saving.armnn import valid_vectors, vector_graph
from tests.formats.onnx.writer.judging import assert_runs_alike, saved
from tests.support import vectors
from tests.support.models import public_model
from tests.support.onnx_models import model_of, onnxruntime_outputs, value
from tests.support.oracles import uniform_source

reals = uniform_source(0)
_LACKING = """
    Merge NextState PaddedNonMaxSuppression QLstm QuantizedLstm RealFourier2d StandIn State
    Svdf Switch
"""
NOT_IN_ONNX = set(_LACKING.split())


def test_vectors_give_their_values():
    """A tie goes to even in ONNX, so a quantized result that Arm NN rounds may be a step off."""
    for case in valid_vectors():
        if case["id"] == "DepthToSpace-s1-005-NCHW-QSymmS16":  # ONNX Runtime has no such kernel.
            continue
        graph = vector_graph(case)
        onnx.checker.check_model(model := saved(graph), full_check=True)
        feeds = {name: vectors.array_of(case["inputs"][int(name[2:])]) for name in graph.inputs}
        for name, values in onnxruntime_outputs(model, feeds).items():
            expected = case["outputs"][int(name[3:])]
            is_exact = case.get("exact", False) and not expected["dtype"].startswith("Q")
            vectors.assert_matches(values, expected, exact=is_exact)


def test_a_cast_to_a_quantized_type_gives_its_plain_integers():
    x = np.float32([-3.7, 2.5, 100])
    graph = av.load(model_of([make_node("Cast", ["x"], ["y"], to=1)], {"x": x}, ["y"]))
    graph.edit(graph.outputs["y"].layer, to="QSymmS8")
    assert onnxruntime_outputs(saved(graph), {"x": x})["y"].tolist() == [-3, 2, 100]


def test_a_quantized_model_is_written_with_quantize_and_dequantize_nodes():
    graph = av.load(public_model("convnet_per_axis_int8.armnn"))
    operators = {node.op_type for node in saved(graph).graph.node}
    assert operators >= {"Conv", "DequantizeLinear", "QuantizeLinear"}


@pytest.mark.parametrize("kind", sorted(LAYERS.keys() - NOT_IN_ONNX - {"Input", "Constant"}))
def test_each_layers_example(kind):
    graph = av.examples.playground(LAYERS[kind])
    feeds = {name: graph.run()[name] for name in graph.inputs}
    if kind == "RandomNormal":
        assert saved(graph).graph.node[0].op_type == "RandomNormalLike"
    else:
        assert_runs_alike(graph, feeds, 1e-4)


SAME = {"data_layout": "NCHW", "padding": "Same"}
NEW_LAYERS = [
    L.Activation(function="BoundedReLu", a=0.5),
    L.Activation(function="HardSwish"),
    L.Activation(function="ThresholdedReLu", a=0.1),
    L.Mean(axis=[-1, 1]),
    L.Pad(pad_list=[(0, 0), (1, 0), (0, 2), (1, 1)], pad_value=3),
    L.Pooling2d(pool_height=2, pool_width=3, pool_type="L2", **SAME),
    L.Resize(target_height=None, target_width=None, scale_height=2, data_layout="NHWC"),
    L.Softmax(axis=1, beta=2),
    L.Softmax(axis=2, flatten=True),
    L.Splitter(axis=2, split_sizes=[1, -1]),
    L.StridedSlice(begin=[0, 1], end=[0, 2], end_mask=1, shrink_axis_mask=2),
    L.ExpandDims(axes=[-1, 0]),
]


@pytest.mark.parametrize("opset", [9, 11, 13, 18])
def test_new_layers_take_the_form_of_the_opset(opset):
    x = value("x", np.float32, ["batch", 3, 4, 5])
    graph = av.load(model_of([make_node("Neg", ["x"], ["y"])], [x], ["y"], opset=opset))
    for number, layer in enumerate(NEW_LAYERS):
        graph.add(layer, "y", name=f"new{number}")
        graph.output(f"new{number}")
    model = assert_runs_alike(graph, {"x": reals(2, 3, 4, 5)})
    assert model.opset_import[0].version == opset


def test_functions_of_integers_go_through_floats():
    graph, numbers = av.Graph(), np.int32([-7, -1, 0, 2, 9])
    x = graph.input("x", numbers)
    for name in ("Ceil", "Exp", "Sin"):
        graph.output(graph.add(L.ElementwiseUnary(operation=name), x), name)
    for name in ("Elu", "HardSwish", "LeakyReLu", "ReLu", "TanH"):
        graph.output(graph.add(L.Activation(function=name), x), name)
    assert_runs_alike(graph, {"x": numbers})


def test_a_bound_beyond_its_type_is_the_edge():
    graph, x = av.Graph(dialect="TFLite"), reals(2, 5)
    start = graph.input("start", np.int32([0, 2]))
    to_the_end = L.StridedSlice(begin=[0, 0], end=[0, 0], stride=[1, 1], end_mask=3)
    graph.output(graph.add(to_the_end, graph.input("x", x), begin=start), "fed")
    far = L.StridedSlice(begin=[1, 0], end=[2**63 - 1, 5], end_is_offset=True)
    graph.output(graph.add(far, "x"), "far")
    outputs = onnxruntime_outputs(saved(graph), {"x": x, "start": np.int32([0, 2])})
    np.testing.assert_array_equal(outputs["fed"], x[:, 2:])
    np.testing.assert_array_equal(outputs["far"], x[1:])


def test_a_max_pool_of_wide_integers():
    graph, x = av.Graph(dialect="ONNX"), np.int64([[[[2**40, -3, 7, 2**40 + 1]]]])
    pool = L.Pooling2d(pool_width=2, pool_height=1, data_layout="NCHW")
    graph.output(graph.add(pool, graph.input("x", x)), "y")
    assert onnxruntime_outputs(saved(graph), {"x": x})["y"].ravel().tolist() == [
        2**40,
        7,
        2**40 + 1,
    ]


def test_ensure_shape_fails_in_the_runtime_at_another_size():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo(("rows", "columns")))
    graph.output(graph.add(L.EnsureShape(shape=[2, -1]), x), "y")
    model = assert_runs_alike(graph, {"x": reals(2, 6)})
    with pytest.raises(Exception, match="Cannot split"):
        onnxruntime_outputs(model, {"x": reals(4, 6)})


def test_a_branch_that_never_runs_declares_no_stale_shape():
    graph = av.examples.playground(L.If)
    graph.edit("input0", shape=(3, 8))
    assert_runs_alike(graph, {"input0": reals(3, 8)})


def test_a_loop_may_carry_nothing():
    graph = av.examples.playground(L.Loop)
    graph.edit("loop", carried=0)
    assert_runs_alike(graph, {name: graph.run()[name] for name in graph.inputs})


def test_an_output_with_the_name_of_an_input_is_refused():
    graph = av.Graph()
    graph.output(graph.add(L.Softmax(), graph.input("x", reals(2, 4))), "x")
    with pytest.raises(av.SaveError, match="which is an input's name"):
        saved(graph)


def test_a_norm_of_order_three_is_refused():
    node = make_node("LpNormalization", ["x"], ["y"], p=3)
    model = model_of([node], feeds := {"x": reals(2, 4)}, ["y"])
    with pytest.raises(Exception, match="p_ == 1"):
        onnxruntime_outputs(model, feeds)
    assert not av.load(model).validate().ok
    graph = av.examples.playground(L.LpNormalization)
    graph.edit("lpnormalization", p=3)
    with pytest.raises(av.SaveError, match="a p of 1 or 2"):
        saved(graph)


def test_every_layer_that_onnx_lacks_is_named():
    graph = av.Graph()
    x = graph.input("x", reals(2, 4))
    graph.output(graph.add(L.RealFourier2d(fft_height=2, fft_width=4), x, name="spectrum"))
    graph.output(graph.add(L.Softmax(), x, beta=graph.input("b", np.float32([2])), name="scores"))
    with pytest.raises(av.SaveError, match="needs beta to be constant") as refusal:
        saved(graph)
    assert set(refusal.value.layers) == {"spectrum", "scores"}
