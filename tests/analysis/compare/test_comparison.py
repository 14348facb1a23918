import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

import armviz as av
from armviz import layers as L
from tests.support.comparing import against_its_file
from tests.support.graphs import single
from tests.support.models import CASES, public_model
from tests.support.onnx_models import const, one_node
from tests.support.oracles import floats


def convolutions(graph):
    return [layer for layer in graph if isinstance(layer.descriptor, L.Convolution2d)]


def with_scaled_weights(graph, layer, factor):
    scaled, weights = graph.clone(), graph[layer.inputs["weights"]]
    info, array = weights.outputs[0], layer.constants["weights"]
    if info.is_quantized:
        scales = np.multiply(info.scale, factor)
        scaled.set_data(weights.name, array, av.TensorInfo(info.shape, info.dtype, scales, 0, 0))
        bias = graph[layer.inputs["bias"]].outputs[0]
        info = av.TensorInfo(bias.shape, bias.dtype, np.multiply(bias.scale, factor), 0, 0)
        scaled.set_data(layer.inputs["bias"], layer.constants["bias"], info)
    else:
        scaled.set_data(weights.name, array * np.float32(factor))
    return scaled


def anonymous(graph):
    renamed = graph.clone()
    for index, layer in enumerate(graph):
        renamed.rename(layer.name, f"n{index}")
    return renamed


@pytest.fixture(scope="module")
def resnets():
    return [av.load(public_model(f"resnet8_{kind}.tflite")) for kind in ("float32", "int8")]


@pytest.mark.parametrize("position", [0, 4, 8])
def test_weights_scaled_by_one_percent_are_found_first(resnets, position):
    for graph in resnets:
        layer = convolutions(graph)[position]
        found = av.compare(graph, with_scaled_weights(graph, layer, 1.01))
        assert (found.first_divergence, found.changed) == (layer.name, [layer.name])
        assert found.added == found.removed == []


def test_float_against_int8_is_all_noise(resnets):
    real, quantized = resnets
    found = av.compare(real, anonymous(quantized))
    operators = [layer.name for layer in real if layer.inputs]
    assert [row.layer for row in found.rows[1:]] == operators
    assert all(0 < row.relative_error < 0.3 for row in found.rows[1:])
    assert found.added == found.removed == []
    assert found.first_divergence is None


def test_a_wrong_scale_stands_out_from_the_noise(resnets):
    real, quantized = resnets
    wrong = with_scaled_weights(quantized, convolutions(quantized)[6], 1.5)
    assert av.compare(real, wrong).first_divergence == convolutions(real)[6].name


def test_like_branches_are_told_apart_by_their_weights():
    def branches(*factors):
        graph = av.Graph()
        x = graph.input("x", np.float32([[1, 2]]))
        for factor in factors:
            weights = np.eye(2, dtype=np.float32) * factor
            graph.add(L.FullyConnected(), x, weights, name=f"{factor} of {factors}")
        return graph

    found = av.compare(branches(1, 2, 3), branches(3, 1, 2))
    assert [(row.layer[0], row.other[0]) for row in found.rows[1:]] == [(n, n) for n in "123"]


def test_added_removed_and_changed(tour):
    edited = tour.clone()
    edited.edit("grey", value=0.75)
    edited.remove("pad")
    edited.connect(edited.add(L.Floor(), "image", name="floor"), "resize")
    found = av.compare(tour, edited)
    assert (found.added, found.removed, found.changed) == (["floor"], ["pad"], ["resize", "grey"])
    grey = next(row for row in found.rows if row.layer == "grey")
    assert (grey.max_error, grey.relative_error, grey.note) == (0.25, 0.5, "value 0.5 → 0.75")


def test_other_shapes_and_missing_values_diverge(tour):
    broken = tour.clone()
    broken.edit("resize", target_height=9)
    found = av.compare(tour, broken)
    assert found.first_divergence == "resize"
    assert found.rows[-2].note.startswith("1×8×8×3 against 1×9×8×3")
    assert found.rows[-1].note.startswith("no value")


def test_both_graphs_get_the_same_real_data():
    real = single(L.Identity(), av.TensorInfo((2,)))
    quantized = single(L.Identity(), av.TensorInfo((2,), "QAsymmU8", 0.5, 10))
    for pair in ((real, quantized), (quantized, real)):
        assert av.compare(*pair).rows[-1].max_error == 0
        found = av.compare(*pair, {"x0": np.float32([1, 1.125])})
        assert (found.rows[-1].max_error, found.first_divergence) == (0.125, None)
    with pytest.raises(av.ArmvizError, match="no input 'x1'"):
        av.compare(real, quantized, {"x1": [1, 2]})


def test_a_nan_equals_only_a_nan():
    x = np.float32([-1, 4])
    root, plain = (single(L.ElementwiseUnary(operation=name), x) for name in ("Sqrt", "Abs"))
    assert av.compare(root, root.clone()).first_divergence is None
    assert av.compare(root, plain).rows[-1].max_error == np.inf


def test_names_stay_text(tour):
    found = av.compare(tour, tour)
    found = replace(found, added=["<i>\x1b"], rows=[replace(found.rows[0], layer="<img>\x1b")])
    assert "<i" not in found._repr_html_()
    assert "\x1b" not in repr(found)


@pytest.mark.parametrize(
    "name", ["resnet8_int8.tflite", "lyragan_stateful.tflite", "mnist.onnx", "dtln_lstm.onnx"]
)
def test_a_model_agrees_with_its_runtime(name):
    pytest.importorskip("onnxruntime" if name.endswith("onnx") else "ai_edge_litert")
    found = av.compare(av.load(public_model(name)), "runtime")
    assert len(found.rows) > 10
    assert all(row.max_error is not None for row in found.rows)
    assert found.first_divergence is None


def test_against_a_runtime_only_the_layer_that_differs_diverges(resnets):
    pytest.importorskip("ai_edge_litert")
    layer = convolutions(resnets[0])[4]
    found = against_its_file(with_scaled_weights(resnets[0], layer, 1.01))
    assert [row.layer for row in found.rows if row.diverges] == [layer.name]


def test_a_missing_runtime_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(av.ArmvizError, match=r"pip install 'armviz\[all\]'"):
        av.compare(av.load(CASES / "gather_scalar_index.tflite"), "runtime")


def test_an_inserted_quantization_is_noise_but_hides_no_later_change():
    real = single(L.FullyConnected(), np.float32([[0.3, 0.9]]), weights=np.float32([[1], [2]]))
    rounded = real.clone()
    stored = rounded.add(L.Quantize(), "x0", outputs=av.TensorInfo(None, "QAsymmU8", 0.25))
    rounded.connect(rounded.add(L.Dequantize(), stored), "layer")
    found = av.compare(real, rounded)
    assert (found.rows[-1].max_error, found.first_divergence) == (pytest.approx(0.15), None)
    rounded.set_data("layer_weights", np.float32([[1.01], [2.02]]))
    assert av.compare(real, rounded).first_divergence == "layer"


def test_a_model_with_its_weights_in_another_file_compares_with_its_runtime(tmp_path):
    model, feeds = one_node("MatMul", floats(2, 3), const(floats(3, 4)))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    comparison = av.compare(av.load(tmp_path / "m.onnx"), "runtime", feeds)
    assert [row.max_error < 1e-5 for row in comparison.rows if row.layer == "node"] == [True]


def test_a_saved_copy_is_written_for_its_runtime(tmp_path):
    av.load(CASES / "mirror_pad_before_conv.tflite").save(tmp_path / "copy.armviz")
    assert av.compare(av.load(tmp_path / "copy.armviz"), "runtime").agrees


@pytest.mark.parametrize("name", ["mnist.onnx", "resnet8_float32.tflite"])
def test_an_edited_graph_is_written_for_its_runtime(name):
    graph = av.load(public_model(name))
    ((input_name, info),) = graph.inputs.items()
    assert av.compare(av.resize_inputs(graph, {input_name: (3, *info.shape[1:])}), "runtime").agrees
    assert av.compare(with_scaled_weights(graph, convolutions(graph)[0], 2), "runtime").agrees
    graph.edit(input_name, dtype="Float16")
    with pytest.raises(av.SaveError, match="a runtime would refuse"):
        av.compare(graph, "runtime")
    graph.apply(graph.validate().errors[0].fixes[0])
    assert av.compare(graph, "runtime").agrees
