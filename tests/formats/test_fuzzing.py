"""A seeded slice of what scripts/fuzz.py runs, and the smallest forms of what it has found."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import armviz as av
from armviz import layers as L
from armviz.graph import validate
from armviz.rewrites.auto_repair import repaired
from tests.formats.tflite.test_writer import written
from tests.support.fuzzing import KINDS, exercise, exercise_graph
from tests.support.onnx_models import const, one_node
from tests.support.oracles import floats
from tests.support.tflite_models import litert_outputs


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_model_gives_a_result_or_an_armviz_error(kind):
    outcomes = {exercise(kind, seed, writes=seed < 25) for seed in range(300)}
    assert outcomes == {"refused", "faulty", "valid"}


def single(layer, shape, dtype="Float32"):
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", av.TensorInfo(shape, dtype))
    graph.output(graph.add(layer, x), "y")
    return graph


@pytest.mark.parametrize(
    ("layer", "shape", "dtype"),
    [
        (L.BroadcastTo(broadcast_to_shape=(2, 0)), (0,), "Float32"),
        (L.SpaceToBatchNd(block_shape=(2, 2), data_layout="NHWC"), (None, 2, 2, 0), "Float32"),
        (L.Activation(function="TanH"), (2,), "Float64"),
        (L.Reshape(target_shape=(-1, 12)), None, "Float32"),
        (L.Interpolate(mode="Linear", scales=(1, 2)), (1, 2**31 - 1), "Float32"),
    ],
)
def test_odd_graph_is_written_or_refused(layer, shape, dtype):
    assert exercise_graph(single(layer, shape, dtype), random.Random(0)) == "valid"


def test_formula_with_a_huge_number_is_refused():
    with pytest.raises(av.ArmvizError, match="not a"):
        av.TensorInfo((f"{2**64}*n",))


def test_port_names_a_tensor_that_is_too_large():
    graph = single(L.Transpose(dim_mappings=(1, 0)), (10**6, 10**6), dtype="Signed32")
    assert "memory budget" in str(av.port(graph, "armnn").validate("armnn"))


def test_port_names_a_product_of_empty_matrices():
    graph = av.Graph(dialect="ONNX")
    a, b = (graph.input(name, av.TensorInfo((2, 0))) for name in "ab")
    graph.output(graph.add(L.Gemm(transpose_b=True), a, b))
    assert "no empty tensors" in str(av.port(graph, "armnn").validate("armnn"))


def test_port_leaves_an_output_of_unknown_size_as_it_is():
    graph = single(L.Identity(), (2,), "Unsigned8")
    unknown = graph.add(L.StandIn(), "x", outputs=[av.TensorInfo(None, "Unsigned8")])
    graph.output(unknown, "z")
    assert "StandIn" in str(av.port(graph, "armnn").validate("armnn"))


def test_port_needs_a_number_for_a_size_that_only_one_value_suits():
    with pytest.raises(av.ArmvizError, match="Set its sizes first"):
        av.port(single(L.Softmax(), (4, "min(n, 1)")), "armnn")


def test_empty_axis_is_not_resized():
    with pytest.raises(av.ArmvizError, match="cannot grow from nothing"):
        av.resize_inputs(single(L.Softmax(), (2, 0)), {"x": (2, "n")})


def test_global_pool_needs_a_positive_power():
    assert "p must" in str(single(L.GlobalPooling(pool_type="Lp", p=0), (1, 2, 3)).validate())


def test_cut_refuses_a_layer_that_has_no_output():
    graph = single(L.Identity(), (2,))
    graph.add(L.StandIn(num_outputs=0), "x", name="sink")
    with pytest.raises(av.ArmvizError, match="sink gives no tensor"):
        av.cut(graph, inputs=["sink"])


def test_new_batch_beside_a_faulty_input_leaves_that_fault():
    graph = single(L.Identity(), (1, 2), "QAsymmS8")
    graph.edit("x", scale=[1, 2, 3], quantization_dim=1)
    assert "one scale for each" in str(av.resize_inputs(graph, {"x": (4, 2)}).validate())


@pytest.mark.parametrize(("width", "why"), [(10**12, "memory budget"), (None, "not known")])
def test_batch_that_cannot_be_tried_is_an_obstacle(width, why):
    resized = av.resize_inputs(single(L.Softmax(), (1, 2, width)), {"x": (4, 2, width)})
    assert why in resized.validate().errors[0].message


@pytest.mark.parametrize("pool_type", ["Average", "L2"])
@pytest.mark.parametrize("method", ["Exclude", "IgnoreValue"])
def test_pool_drops_a_window_past_its_input_in_tflite_too(pool_type, method):
    pool = L.Pooling2d(
        pool_type=pool_type,
        padding_method=method,
        data_layout="NHWC",
        pool_height=1,
        pool_width=2,
        stride_x=2,
        pad_right=2,
    )
    graph, feeds = single(pool, (1, 1, 4, 1)), {"x": np.float32([1, 7, 5, 5]).reshape(1, 1, 4, 1)}
    expected = [[[[4 if pool_type == "Average" else 5], [5]]]]
    np.testing.assert_allclose(litert_outputs(written(graph), feeds)["y"], expected, 1e-6)


@pytest.mark.parametrize(
    ("layer", "size", "stored"),
    [
        (L.EnsureShape(shape=(3, -1)), "n", 3),
        (L.Reshape(target_shape=(-1, 8)), "n", 4),
        (L.Reshape(target_shape=(-1, 8)), "2*n", 4),
        (L.EnsureShape(shape=(1, -1)), "64 // (k*n)", 1),
    ],
)
def test_free_size_is_stored_as_a_number_that_works(layer, size, stored):
    interpreter = Interpreter(model_content=written(single(layer, (size, 2))))
    interpreter.allocate_tensors()
    (x,) = interpreter.get_input_details()
    assert (x["shape"].tolist(), x["shape_signature"].tolist()) == ([stored, 2], [-1, 2])


def test_axes_that_may_be_empty_are_not_written_as_all():
    graph = single(L.Identity(), (3, 2))
    axes = graph.input("axes", av.TensorInfo(("n",), "Signed32"))
    graph.output(graph.add(L.Reduce(keep_dims=True), "x", v_axis=axes, name="total"))
    with pytest.raises(av.SaveError, match="total: its list of axes may be empty"):
        written(graph)


def test_faulty_opset_is_not_written_once_its_layer_has_gone():
    model, _ = one_node("Relu", floats(2))
    model.opset_import.add(domain="ai.onnx.ml", version=99)
    graph = av.load(model)
    graph.remove([*graph][-1].name)
    graph.output(graph.add(L.Softmax(), *graph.inputs), "z")
    assert graph.validate().ok
    with pytest.raises(av.SaveError, match="imports opset 99"):
        written(graph, ".onnx")


def test_stand_in_is_checked_without_its_unknown_attribute():
    model, _ = one_node("BatchNormalization", floats(1, 2), *[floats(2)] * 4, outputs=3, odd=1)
    mended, _ = repaired(av.load(model).snapshot(), partial(validate, target=None))
    assert not av.Graph.of(mended).validate().ok


def test_node_is_not_copied_if_only_a_later_opset_forgives_it():
    graph = av.load(one_node("ReduceMean", floats(2, 3), const(np.int64([1])), opset=17)[0])
    with graph.editing() as network:
        node = [*network][-1]
        network.update(replace(node, record=replace(node.record, version=18)))
    assert av.load(written(graph, ".onnx")).validate().ok


def test_shift_takes_no_scale():
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", av.TensorInfo((3,), "Signed32", offset=1))
    graph.add(L.MathBinary(operation="LeftShift"), x, x)
    assert {found.code for found in graph.validate().errors} == {"quantization"}


def test_declared_shape_does_not_fix_a_size_that_the_input_leaves_unknown():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((None, 3)))
    graph.output(graph.add(L.Softmax(), x, outputs=[av.TensorInfo((2, 3))]), "y")
    assert av.load(written(graph)).validate().ok


def test_faulty_convolution_is_written_or_refused_under_force():
    graph = single(L.Identity(), (1, 3, 4, 4))
    weights = graph.constant("w", floats(2, 3, 3))
    graph.output(graph.add(L.Convolution2d(data_layout="NCHW"), "x", weights))
    assert exercise_graph(graph, random.Random(0)) == "faulty"


def test_input_of_unknown_type_is_not_written_as_onnx():
    graph = av.Graph(dialect="ONNX")
    graph.output(graph.add(L.StandIn(operator="Input"), name="text"), "text")
    with pytest.raises(av.SaveError, match="data type of the input text"):
        written(graph, ".onnx")


def test_added_bias_is_checked_against_the_output_scale():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((1, 2, 2, 1), "QAsymmS8", 0.0406))
    info = av.TensorInfo((1, 1, 1, 1), "QSymmS8", 0.00843)
    weights = graph.constant("w", np.ones(info.shape, np.int8), info)
    tiny = av.TensorInfo(None, "QAsymmS8", 1e-30)
    graph.output(graph.add(L.Convolution2d(data_layout="NHWC"), x, weights, outputs=[tiny]))
    with pytest.raises(av.SaveError, match="a bias scale must equal"):
        written(graph)
