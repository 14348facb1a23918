"""Differences that a comparison must not miss, and what it says when it cannot tell."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.analysis.compare.feeding import fed_alike
from armviz.core.execution.run import Run
from tests.support.comparing import against_its_file
from tests.support.graphs import single
from tests.support.models import public_model
from tests.support.onnx_models import const, one_node


def two_steps():
    graph = single(L.Floor(), np.float32([-1.5, 2.5]))
    graph.output(graph.add(L.ElementwiseUnary(operation="Abs"), "layer", name="abs"), "y")
    return graph


def assert_no_verdict(comparison, reason):
    for text in (repr(comparison), comparison._repr_html_()):
        assert "No layer diverges" not in text
        assert reason in text
    with pytest.raises(av.ArmvizError, match=reason):
        _ = comparison.first_divergence


def test_open_sizes_get_a_value_that_the_model_takes():
    graph = av.load(public_model("yunet_dynamic.onnx"))
    layer = [each for each in graph if isinstance(each.descriptor, L.Convolution2d)][3]
    zeroed = graph.clone()
    zeroed.set_data(layer.inputs["weights"], np.zeros_like(layer.constants["weights"]))
    found = av.compare(graph, zeroed)
    assert found.first_divergence == layer.name
    assert "with input at 1×3×64×64" in repr(found)


def test_open_sizes_that_no_guess_fits_give_no_verdict():
    graph = single(L.Reshape(target_shape=(7,)), av.TensorInfo((None,)))
    assert_no_verdict(av.compare(graph, graph.clone()), "needs every size set")
    assert av.compare(graph, graph.clone(), {"x0": np.ones(7, "f")}).first_divergence is None


def test_a_model_that_cannot_run_gives_no_verdict_but_lists_its_changes():
    graph = single(L.StandIn(operator="Warp"), np.float32([1]), outputs=av.TensorInfo((1,)))
    graph.add(L.Pad(pad_list=[(1, 1)]), "layer", name="pad")
    edited = graph.clone()
    edited.edit("pad", pad_value=3)
    found = av.compare(graph, edited)
    assert_no_verdict(found, "cannot compute Warp")
    assert (found.changed, list(found.unchecked)) == (["pad"], ["layer", "pad"])


def test_a_change_that_only_nans_reach_gives_no_verdict():
    graph = single(L.ElementwiseUnary(operation="Sqrt"), np.float32([-1, -2]))
    graph.add(L.Multiplication(), "layer", graph.constant("k", np.float32([2])))
    edited = graph.clone()
    edited.set_data("k", np.float32([3]))
    assert_no_verdict(av.compare(graph, edited), "no numbers")


@pytest.mark.parametrize("name", ["y", "renamed"])
def test_an_output_from_another_layer_diverges(name):
    graph, moved = two_steps(), two_steps()
    moved.remove_output("y")
    moved.output("layer", name)
    found = av.compare(graph, moved)
    assert (found.first_divergence, found.changed) == ("abs", ["abs"])
    assert (found.rows[-1].other, found.rows[-1].max_error) == ("layer", 4)


def test_a_layer_added_before_an_output_diverges():
    graph, longer = two_steps(), two_steps()
    longer.remove_output("y")
    longer.output(longer.add(L.ElementwiseUnary(operation="Neg"), "abs", name="neg"), "y")
    assert av.compare(graph, longer).first_divergence == "abs"
    assert av.compare(longer, graph).first_divergence == "neg"


@pytest.mark.parametrize(("scale", "first"), [(0.03, None), (0.003, "abs")])
def test_a_quantized_output_diverges_if_it_is_clamped(scale, first):
    graph, stored = two_steps(), two_steps()
    stored.remove_output("y")
    stored.output(stored.add(L.Quantize(), "abs", outputs=av.TensorInfo(None, "QAsymmU8", scale)))
    found = av.compare(graph, stored)
    assert (found.first_divergence, found.changed) == (first, ["abs"])


def test_a_result_that_one_graph_lacks():
    graph, unmarked, shorter = two_steps(), two_steps(), two_steps()
    unmarked.remove_output("y")
    shorter.remove("abs")
    for pair in ((graph, unmarked), (unmarked, graph)):
        found = av.compare(*pair)
        assert (found.first_divergence, found.changed) == (None, ["abs"])
    for whole in (graph, unmarked):
        assert av.compare(whole, shorter).first_divergence == "abs"


def test_another_number_of_outputs_diverges():
    x = np.float32([[3, 1]])
    one, two = single(L.Identity(), x), single(L.Dropout(with_mask=True), x)
    assert av.compare(one, two).first_divergence == "layer"


def beside_a_mask(mask, error, masked=2):
    graph = av.Graph()
    x = graph.input("x", np.float32([0, 1, 2, *[1] * masked]))
    graph.add(L.Addition(), x, np.float32([0, error, 0, *[mask] * masked]), name="masked")
    return graph


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min])
@pytest.mark.parametrize("masked", [1, 97])
def test_a_mask_hides_no_error_in_the_other_values(mask, masked):
    graph = beside_a_mask(mask, 0, masked)
    found = av.compare(graph, beside_a_mask(mask, 500, masked))
    assert (found.first_divergence, found.rows[-1].relative_error) == ("masked", 250)
    assert av.compare(graph, beside_a_mask(mask, 0.01, masked)).first_divergence == "masked"
    rounded = beside_a_mask(np.nextafter(np.float32(mask), np.float32(0)), 1e-6, masked)
    assert av.compare(graph, rounded).first_divergence is None


def test_large_integers_that_differ_by_one_diverge():
    a, b = (single(L.Addition(), np.int64([0]), input1=np.int64([2**60 + n])) for n in (0, 1))
    assert av.compare(a, b).first_divergence == "layer"


@pytest.fixture
def masked_model():
    pytest.importorskip("onnxruntime")
    model, feeds = one_node("Add", np.float32([0, 1, 2, 1]), const(np.float32([0, 0, 0, -1e9])))
    return av.load(model), feeds


def test_a_mask_hides_no_error_from_the_runtime(masked_model):
    graph, feeds = masked_model
    assert against_its_file(graph, feeds).first_divergence is None
    graph.set_data(graph["node"].inputs["input1"], np.float32([0, 500, 0, -1e9]))
    assert against_its_file(graph, feeds).first_divergence == "node"


def test_a_layer_that_the_runtime_lacks(masked_model):
    graph, feeds = masked_model
    extra = graph.add(L.ElementwiseUnary(operation="Neg"), "node", name="neg")
    assert_no_verdict(against_its_file(graph, feeds), "no tensor to compare with")
    (name,) = graph.outputs
    graph.remove_output(name)
    graph.output(extra, name)
    assert against_its_file(graph, feeds).first_divergence == "neg"


def picture_inputs():
    infos = av.TensorInfo((1, 16, 16, 3)), av.TensorInfo((1, 16, 16, 3), "QAsymmS8", 1, -128)
    return [single(L.Identity(), info) for info in infos]


@pytest.mark.parametrize("sample", ["Photo", "Ramp", "Random"])
def test_a_chosen_sample_fills_the_quantized_input(sample):
    real, quantized = picture_inputs()
    real.edit("x0", sample=sample)
    for pair in ((real, quantized), (quantized, real)):
        assert av.compare(*pair).rows[0].max_error == 0
    ours, theirs = (Run(n) for n in fed_alike(real.snapshot(), quantized.snapshot()))
    np.testing.assert_array_equal(ours["x0"], theirs.real("x0"))
    assert len(np.unique(theirs["x0"])) > 100


def test_data_that_the_other_input_cannot_hold_diverges_there():
    real, quantized = picture_inputs()
    real.edit("x0", sample="Photo", pixel_range="0..1")
    assert av.compare(real, quantized).first_divergence == "x0"


def test_a_shared_sample_suits_the_name_of_its_input():
    graph = av.Graph()
    graph.input("attention_mask", av.TensorInfo((None, None), "Signed64"))
    fed, _ = fed_alike(graph.snapshot(), graph.snapshot())
    np.testing.assert_array_equal(Run(fed)["attention_mask"], np.ones((1, 32)))
