"""What `port` does with a whole model: its ends, its obstacles, and the ways to it."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

import armviz as av
from armviz.cli import main
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.editing import random_feeds
from scripts.sweeps.porting.fixes import apply_fixes
from tests.support.models import public_model
from tests.support.onnx_models import const, model_of, one_node, onnxruntime_outputs
from tests.support.tflite_models import litert, litert_outputs

X = np.float32([[3, -1, 2], [0, 5, 4]])
RUNTIME_CASES = Path(__file__).parents[2] / "runtime_cases"


def ported(operator, *operands, **described):
    return av.port(av.load(one_node(operator, *operands, **described)[0]), "armnn")


def test_the_ends_keep_their_names_and_their_changes_are_told():
    graph = ported("Gather", np.uint8([4, 5, 6]), np.int64(2))
    assert (list(graph.inputs), list(graph.outputs)) == (["x0", "x1"], ["y0"])
    told = [change.text for change in graph.rewrites if change.rule == "boundary"]
    assert "The input x1 was Signed64 scalar, and is now Signed32 1" in told
    assert graph.run({"x0": np.uint8([4, 5, 6]), "x1": [2]}).outputs["y0"].tolist() == [6]


@pytest.mark.parametrize("test", ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"])
def test_a_comparison_that_is_read_keeps_nans_and_infinities_apart(test):
    odd = np.float32([0, 1e-45, 1, np.inf, -np.inf, np.nan])
    nodes = [
        helper.make_node(test, ["a", "b"], ["truth"]),
        helper.make_node("Cast", ["truth"], ["y"], to=TensorProto.FLOAT),
    ]
    model = model_of(nodes, feeds := {"a": odd[:, None], "b": odd}, ["y"])
    result = av.port(av.load(model), "armnn").run(feeds).outputs["y"]
    np.testing.assert_array_equal(result, onnxruntime_outputs(model, feeds)["y"])


def test_a_free_size_must_be_set_first():
    graph = av.load(one_node("Relu", X)[0], {"x0": ["batch", 3]})
    with pytest.raises(av.ArmvizError, match=r"the input x0 is batch×3\. Set its sizes first"):
        av.port(graph, "armnn")
    graph.set_sizes(batch=4)
    assert av.port(graph, "armnn").inputs["x0"].shape == (4, 3)


def test_a_faulty_graph_and_another_target_are_refused():
    graph = av.load(one_node("Add", X, X.T)[0])
    with pytest.raises(av.ArmvizError, match="Repair the graph's 1 error before"):
        av.port(graph, "armnn")
    with pytest.raises(av.ArmvizError, match="not to 'onnx'"):
        av.port(graph, "onnx")


@pytest.mark.parametrize(
    ("operator", "operands", "obstacle"),
    [
        ("Atan", [X], "no Atan layer"),
        ("Add", [np.int8([100])] * 2, "no arithmetic in Signed8"),
        ("Add", [np.int64([1]), const(np.int64([2**40]))], "32 bits, too few for 1099511627776"),
        ("Clip", [X, np.float32(0)], "to be constant, but x1 is not"),
    ],
)
def test_an_obstacle_is_named_and_cannot_be_saved(operator, operands, obstacle, tmp_path):
    graph = ported(operator, *operands)
    (error,) = graph.validate("armnn").errors
    assert (error.layer, obstacle in error.text) == ("node", True)
    with pytest.raises(av.SaveError, match="node"):
        graph.save(tmp_path / "model.armnn")


def test_a_shape_that_is_only_declared_is_an_obstacle():
    graph = av.Graph()
    sizes = graph.input("sizes", np.int32([2, 5]))
    graph.output(graph.add(av.layers.Fill(), sizes, outputs=[av.TensorInfo((2, 5))]))
    (error,) = av.port(graph, "armnn").validate("armnn").errors
    assert "only the data tells" in error.message


def test_a_product_that_rounds_its_input_is_not_taken_for_a_plain_one():
    graph = av.Graph(dialect="ONNX")
    graph.output(graph.add(av.layers.MatMulNBits(int8_block_size=16), graph.input("x", X), X))
    (error,) = av.port(graph, "armnn").validate("armnn").errors
    assert "MatMulNBits" in error.text


def test_state_goes_from_call_to_call_through_new_ends():
    path = public_model("mnist_lstm_float32.tflite")
    graph = av.load(path)
    (name,), (output,), result = graph.inputs, graph.outputs, av.port(graph, "armnn")
    feeds = {name: np.random.default_rng(0).random((1, 28, 28), np.float32)}
    interpreter = litert(path.read_bytes(), feeds)
    interpreter.invoke()
    second = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    first, network = result.run(feeds).outputs, graph.snapshot()
    state = {x: first[f"{network[x].layer.variable}_next"] for x in result.inputs if x != name}
    np.testing.assert_allclose(result.run(feeds | state).outputs[output], second, atol=1e-5)


def test_convert_ports_when_asked(tmp_path, capsys):
    source, target = tmp_path / "model.onnx", tmp_path / "model.armnn"
    source.write_bytes(one_node("Sign", np.int64([-5, 0]))[0].SerializeToString())
    assert main(["convert", str(source), "-o", str(target)]) == 1
    assert "--port" in capsys.readouterr().err
    assert main(["convert", str(source), "--port", "-o", str(target)]) == 0
    assert "The input x0 was Signed64 2, and is now Signed32 2." in capsys.readouterr().out
    assert av.load(target).run({"x0": [-5, 0]}).outputs["y0"].tolist() == [-1, 0]


@pytest.mark.parametrize("path", sorted(RUNTIME_CASES.glob("armnn_*.tflite")), ids=lambda p: p.stem)
def test_the_fixes_give_a_tflite_that_passes_with_the_same_results(path):
    graph, data = av.load(path), np.load(path.with_suffix(".npz"))
    feeds = {name: data[f"in:{name}"] for name in graph.inputs}
    assert apply_fixes(graph) == []
    saved = to_bytes(graph.snapshot(), ".tflite", validate)
    assert list(av.load(saved).validate("armnn").errors) == []
    for name, wanted in litert_outputs(path.read_bytes(), feeds).items():
        step = wanted.dtype == np.int8
        np.testing.assert_allclose(litert_outputs(saved, feeds)[name], wanted, atol=step or 1e-6)


def _stored(graph, feeds):
    return {name: y.tolist() for name, y in graph.run(feeds).outputs.items()}


@pytest.mark.parametrize(
    ("name", "kept"),
    [("mobilenet_v1_025_128_uint8", "QAsymmU8"), ("resnet8_int8", "Float32")],
)
def test_quantized_sums_are_of_whole_numbers_and_so_the_same_in_any_order(name, kept):
    graph = av.load(public_model(f"{name}.tflite"))
    exact, light = (av.port(graph, "armnn", bit_exact=flag) for flag in (True, False))
    convolutions = [s for s in exact.snapshot().sites.values() if s.layer.family == "Convolution"]
    assert {(x.info.scale, site.output.dtype) for site in convolutions for x in site.inputs} == {
        (1, kept)
    }
    feeds = random_feeds(graph, np.random.default_rng(0))
    assert _stored(exact, feeds) == _stored(graph, feeds)
    assert "exact-sums" in exact.rewrites.by_rule
    assert "Cast" not in {node.layer.kind for node in light.snapshot()}


@pytest.mark.parametrize("use_regular_nms", [False, True])
def test_a_detector_gets_no_equal_scores_to_sort(use_regular_nms):
    graph, stored = av.Graph(), np.uint8([[[0, 9, 9], [0, 9, 3], [0, 2, 1], [0, 3, 9]]])
    anchors = np.float32([[n, n, 0.5, 0.5] for n in range(4)])
    detector = av.layers.DetectionPostProcess(
        max_detections=6,
        num_classes=2,
        nms_iou_threshold=0.5,
        nms_score_threshold=0.15,
        use_regular_nms=use_regular_nms,
        detections_per_class=3,
    )
    outputs = graph.add(
        detector,
        graph.input("codes", np.zeros((1, 4, 4), np.float32)),
        graph.input("scores", stored, av.TensorInfo(stored.shape, "QAsymmU8", 0.1, 1)),
        graph.constant("anchors", anchors),
    )
    for name, handle in zip(detector.output_names(), outputs, strict=True):
        graph.output(handle, f"the {name}")
    result = av.port(graph, "armnn")
    (site,) = (s for s in result.snapshot().sites.values() if s.layer.family == "Detection")
    seen = result.run()[site.input("scores").source]
    assert len(np.unique(seen[0, :, 1])) == 4
    assert _stored(result, None) == _stored(graph, None)


def test_a_cast_that_may_overflow_float16_is_named():
    graph = ported("Cast", X, to=TensorProto.FLOAT16)
    assert [x.rule for x in graph.validate("armnn").warnings] == ["cpuref/float16-overflow"]
    graph.set_data("x0", X * 2e4)
    assert "too large for Float16, as 100000 is" in graph.validate("armnn").errors[0].message
