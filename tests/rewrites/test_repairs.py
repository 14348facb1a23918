import json

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.rewrites.repairs import find_fixes
from tests.support.graphs import only_error, single
from tests.support.models import CASES, public_model
from tests.support.vectors import build, read_cases

FAULTY = [case for case in json.loads((CASES / "cases.json").read_text()) if not case["valid"]]


def errors_on(graph, layer):
    return [error for error in graph.validate().errors if error.layer == layer]


def titles(graph):
    return [fix.title for fix in only_error(graph).fixes]


def repaired(graph, start=""):
    """Apply the first fix whose title starts so, and return it."""
    fix = next(fix for fix in graph.validate().errors[0].fixes if fix.title.startswith(start))
    graph.apply(fix)
    assert graph.validate().errors == []
    return fix


def quantized(values, scale, offset=0):
    return av.Tensor(av.TensorInfo(np.shape(values), "QAsymmS8", scale, offset), np.int8(values))


@pytest.mark.parametrize("case", FAULTY, ids=lambda case: case["file"])
def test_every_fault_has_a_cause_and_every_fix_removes_it(case):
    graph = av.load(CASES / case["file"])
    errors = graph.validate().errors
    assert list(dict.fromkeys(error.layer for error in errors)) == case["faulty"]
    for error in errors:
        cause = graph.cause(error)
        assert cause.operands
        assert cause.sentences
        assert len(cause.path) > 1
        assert 1 <= len(error.fixes) <= 4
        for fix in error.fixes:
            trial = graph.clone()
            trial.apply(fix)
            assert errors_on(trial, error.layer) == [], fix


@pytest.mark.parametrize("case", FAULTY, ids=lambda case: case["file"])
def test_first_fixes_lead_to_a_valid_graph(case):
    graph = av.load(CASES / case["file"])
    for _ in case["faulty"]:
        graph.apply(graph.validate().errors[0].fixes[0])
    assert graph.validate().errors == []


def test_the_graphs_that_armnn_rejects_have_fixes():
    unfixed = []
    for case in (case for case in read_cases() if case.get("error_kind") == "invalid"):
        graph, _ = build(case)
        for error in (errors := graph.validate().errors):
            unfixed += [] if error.fixes else [case["id"]]
            for fix in error.fixes:
                trial = graph.clone()
                trial.apply(fix)
                assert len(trial.validate().errors) < len(errors), (case["id"], fix)
    assert unfixed == []


def test_a_resize_target_matches_the_other_branch(tour):
    tour.edit("resize", target_height=9)
    assert titles(tour)[:2] == ["Set resize.target_height to 8", "Set dims to [1, 9, 8, 3]"]
    tour.edit("resize", target_width=5)
    assert repaired(tour).title == "Set resize.target_height to 8 and target_width to 8"


def test_padding_matches_the_other_branch_evenly(tour):
    tour.connect("pad", "stack", 0)
    tour.edit("pad", pad_list=[(0, 0), (1, 1), (2, 2), (0, 0)])
    assert repaired(tour).title == "Set pad.pad_list to [(0, 0), (2, 2), (2, 2), (0, 0)]"


def test_an_edited_stride_is_found_far_from_the_fault():
    graph = av.load(public_model("resnet8_float32.tflite"))
    layer = next(each for each in graph if getattr(each.descriptor, "stride_x", 1) == 2)
    graph.edit(layer.name, stride_x=1, stride_y=1)
    repaired(graph)
    assert graph[layer.name].descriptor == layer.descriptor


def test_only_the_edit_that_did_harm_is_taken_back():
    graph = av.load(public_model("resnet8_float32.tflite"))
    name = next(each.name for each in graph if getattr(each.descriptor, "stride_x", 1) == 2)
    graph.edit(name, padding="Valid", fused_activation="ReLu6")
    assert repaired(graph).title.endswith(".padding to Same")
    assert graph[name].descriptor.fused_activation == "ReLu6"


def test_an_adopted_shape_from_a_file_still_follows_edits():
    graph = av.load(CASES / "stale_declared_channels.onnx")
    assert not repaired(graph, "Adopt").changes_results
    name, info = next(iter(graph.inputs.items()))
    graph.edit(name, shape=(*info.shape[:2], 9, 9))
    assert graph.validate().errors == []


def test_all_stale_shapes_are_adopted_at_once():
    graph = av.Graph("ValidateOnly")
    last = graph.input("x", av.TensorInfo((4,)))
    for _ in range(3):
        last = graph.add(L.Floor(), last, outputs=[av.TensorInfo((4,))])
    graph.edit("x", shape=(5,))
    assert repaired(graph).title == "Adopt the inferred shapes for floor and 2 later layers"


def test_missing_shapes_are_declared(tour):
    tour.configure(shape_inference_method="ValidateOnly")
    while errors := tour.validate().errors:
        tour.apply(errors[0].fixes[0])
    assert tour["stack"].declared[0].shape == (1, 2, 8, 8, 3)


@pytest.mark.parametrize(
    ("layer", "title", "changes_results"),
    [
        (L.Stack(num_inputs=3), "Set layer.num_inputs to 1", False),
        (L.Stack(axis=-1), "Set layer.axis to 2", False),
        (L.Stack(axis=7), "Set layer.axis to 2", True),
        (L.Pad(pad_list=[(1, 1)]), "Set layer.pad_list to [(1, 1), (0, 0)]", True),
    ],
)
def test_a_field_moves_to_its_nearest_valid_value(layer, title, changes_results):
    fix = repaired(single(layer, np.ones((2, 3))))
    assert (fix.title, fix.changes_results) == (title, changes_results)


def test_a_fault_hidden_by_another_is_fixed_with_it():
    graph = single(L.Pad(pad_list=[(5, 0)], padding_mode="Reflect"), np.ones((2, 3)))
    assert repaired(graph).title == "Set layer.pad_list to [(1, 0), (0, 0)]"


def test_the_missing_transpose():
    x = np.arange(24.0).reshape(1, 2, 3, 4)
    graph = single(L.Addition(), x, x.transpose(0, 3, 1, 2))
    assert repaired(graph).title == "Insert a Transpose [0, 2, 3, 1] before layer.input1"
    np.testing.assert_array_equal(graph.run()["layer"], 2 * x)


def test_the_missing_reshape():
    graph = single(
        L.Resize(target_height=2, target_width=2, data_layout="NHWC"), np.ones((4, 4, 3))
    )
    assert repaired(graph).title == "Insert a Reshape to 1×4×4×3 before layer.input"


def test_the_missing_dequantize_is_exact():
    graph = single(L.Addition(), np.float32([1, 2]), quantized([2, 4], 0.5))
    assert not repaired(graph, "Insert a Dequantize").changes_results
    assert graph.run()["layer"].tolist() == [2, 4]


def test_a_missing_output_scale_covers_the_results():
    graph = single(L.Addition(), quantized([100, -20], 1.5), quantized([120, 0], 1.5))
    repaired(graph, "Declare layer as QAsymmS8")
    np.testing.assert_allclose(graph.run().real("layer"), [330, -30], atol=360 / 255)


def test_a_requantized_bias_keeps_its_real_values():
    graph = av.load(CASES / "two_faults_bias_scale_and_concat_scale.tflite")
    before = graph.run().real("b")
    fix = errors_on(graph, "dense")[0].fixes[0]
    graph.apply(fix)
    assert not fix.changes_results
    assert graph["b"].outputs[0].scale == pytest.approx(0.001)
    np.testing.assert_allclose(graph.run().real("b"), before, rtol=1e-6)


def test_an_invalid_scale_on_an_input():
    graph = single(L.Identity(), av.TensorInfo((2,), "QAsymmU8", -0.5, 300))
    repaired(graph)
    assert graph.inputs["x0"] == av.TensorInfo((2,), "QAsymmU8", 0.5, 255)


def test_weights_are_refitted_last():
    weights = np.float32([[1, 2], [3, 4]])
    graph = single(L.FullyConnected(), np.float32([[1, 1, 9]]), weights=weights)
    assert titles(graph)[-1] == "Pad layer_weights with zeros to 3×2"
    repaired(graph, "Pad")
    assert graph.run()["layer"].tolist() == [[4, 6]]


def test_a_cut_edge_is_joined(tour):
    tour.remove("pad")
    assert repaired(tour).title == "Connect image to resize.input"


def test_a_cycle_is_opened(tour):
    tour.connect("resize", "pad")
    assert repaired(tour).title == "Connect image to pad.input"


def test_looking_for_fixes_leaves_the_graph_alone(tour):
    tour.edit("resize", target_height=9)
    before = repr(tour)
    assert only_error(tour).fixes
    assert repr(tour) == before


def test_the_least_change_comes_first():
    graph = single(L.Identity(), av.TensorInfo((1, 8, 8, 1)))
    pool = L.Pooling2d(pool_height=1, pool_width=1, stride_x=2, stride_y=2, data_layout="NHWC")
    graph.add(L.Addition(), graph.add(pool, "x0", name="pool"), "layer")
    assert repaired(graph).title == "Set pool.stride_y to 1 and stride_x to 1"


def test_progress_can_stop_a_search():
    def stop(done, total):
        raise KeyboardInterrupt

    network = av.load(CASES / "two_faults_skip_concat_and_gemm.onnx").snapshot()
    with pytest.raises(KeyboardInterrupt):
        find_fixes(network, network.diagnostics()[0], stop)


def test_among_many_faults_the_farthest_still_gets_the_fix_at_their_root():
    graph = av.Graph()
    x = graph.add(L.Pad(pad_list=[(0, 3)]), graph.input("x", np.float32([1, 2, 3])), name="pad")
    for _ in range(150):
        x = graph.add(L.Activation(function="ReLu"), x)
        graph.output(last := graph.add(L.Addition(), x, np.float32([10, 20, 30, 40])))
    errors = graph.validate().errors
    assert errors[0].fixes[0].title == errors[-1].fixes[0].title == "Set pad.pad_list to [(0, 1)]"
    graph.apply(errors[-1].fixes[0])
    assert graph.validate().ok
    assert graph.run()[last].tolist() == [11, 22, 33, 40]
