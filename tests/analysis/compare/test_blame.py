"""Which layer a comparison blames when one graph is quantized or in half precision."""

import math

import numpy as np
import pytest
from onnx.helper import make_node

import armviz as av
from armviz import layers as L
from tests.support.graphs import single
from tests.support.models import public_model
from tests.support.onnx_models import model_of


def row_of(comparison, layer):
    return next(row for row in comparison.rows if row.layer == layer)


def with_pairs(graph, scales, dequantized_with=()):
    """A copy with a QuantizeLinear and a DequantizeLinear after some layers."""
    graph, zero = graph.clone(), np.array(0, np.int8)
    for name, scale in scales.items():
        readers = graph.snapshot().consumers(name)
        stored = graph.add(L.QuantizeLinear(), name, np.float32(scale), zero, name=f"{name}_q")
        scale = dict(dequantized_with).get(name, scale)
        real = graph.add(L.DequantizeLinear(), stored, np.float32(scale), zero, name=f"{name}_dq")
        for reader in readers:
            slot = next(s for s, source in graph[reader].inputs.items() if source.layer == name)
            graph.connect(real, reader, slot)
        for output in [key for key, handle in graph.outputs.items() if handle.layer == name]:
            graph.remove_output(output)
            graph.output(real, output)
    return graph


def test_own_and_accumulated_errors_of_a_worked_case():
    graph = av.Graph()
    graph.input("x", np.float32([3.25, 4]))
    graph.output(graph.add(L.Multiplication(), "x", np.float32([3]), name="triple"), "y")
    found = av.compare(graph, with_pairs(graph, {"x": 1, "triple": 0.4}))
    assert [row.layer for row in found.rows] == ["x", "triple"]
    # x becomes [3, 4]. From that, [9, 12] is stored as [8.8, 12], where floats give [9.75, 12].
    own, accumulated = found.rows[1].own, found.rows[1].accumulated
    assert (own.max_error, own.steps) == pytest.approx((0.2, 0.5), rel=1e-5)
    assert own.snr == pytest.approx(20 * math.log10(15 / 0.2), rel=1e-5)
    assert accumulated.max_error == found.rows[1].max_error == pytest.approx(0.95)
    assert found.outputs == {"y": accumulated}
    assert "Output y: up to 0.95 " in repr(found)
    assert accumulated.snr == pytest.approx(20 * math.log10(math.hypot(9.75, 12) / 0.95))


@pytest.fixture
def pooled():
    graph = av.Graph()
    x = np.random.default_rng(0).standard_normal((1, 8, 8, 2), np.float32)
    graph.add(L.Activation(function="ReLu"), graph.input("x", x), name="relu")
    pool = L.Pooling2d(pool_type="Max", pool_width=2, pool_height=2, data_layout="NHWC")
    graph.output(graph.add(pool, "relu", name="pool"))
    return graph


@pytest.mark.parametrize(
    ("scale", "blamed"), [(0.02, []), (0.012, []), (1.2, ["relu"]), (0.0017, ["relu"])]
)
def test_a_max_pool_that_loses_nothing_is_not_blamed(pooled, scale, blamed):
    quantized = with_pairs(pooled, {"relu": scale, "pool": scale})
    for pair in ((pooled, quantized), (quantized, pooled)):
        found = av.compare(*pair)
        assert found.diverging == blamed
        assert row_of(found, "pool").own.max_error == 0


def test_a_pair_belongs_to_the_layer_that_it_wraps(pooled):
    sound = with_pairs(pooled, {"relu": 0.02, "pool": 0.02})
    spoilt = with_pairs(pooled, {"relu": 0.02, "pool": 0.02}, {"relu": 0.02 / 12})
    found = av.compare(sound, spoilt)
    assert (found.diverging, found.changed) == (["relu"], ["relu"])
    assert row_of(found, "relu").includes == ("relu", "relu_q", "relu_dq")
    assert "to -0.213..0.212" in row_of(av.compare(pooled, spoilt), "relu").note


def detections():
    """Box corners of every size up to 640, so that no gap parts them from the scores."""
    generator = np.random.default_rng(0)
    graph = av.Graph()
    boxes = graph.input("boxes", generator.uniform(0, 640, (200, 4)))
    scores = graph.input("scores", generator.uniform(0, 1, (200, 1)))
    graph.output(graph.add(L.Concat(concat_axis=1), boxes, scores, name="joined"))
    return graph


def test_boxes_hide_no_error_in_scores():
    graph = detections()
    assert av.compare(graph, with_pairs(graph, {"joined": 5.1})).first_divergence == "joined"
    graph.add(L.Multiplication(), "joined", graph.constant("k", np.ones(5)), name="scaled")
    edited = graph.clone()
    edited.set_data("k", np.float32([1, 1, 1, 1, 1.002]))
    assert av.compare(graph, edited).first_divergence == "scaled"


def test_a_mask_that_shares_a_scale_with_logits_is_blamed():
    logits = np.random.default_rng(0).standard_normal((8, 8))
    graph = single(L.Addition(), logits, input1=np.triu(np.full((8, 8), -1e4), 1))
    found = av.compare(graph, with_pairs(graph, {"layer": 1e4 / 127}))
    assert found.first_divergence == "layer"
    assert "wipes out" in row_of(found, "layer").note


def test_float16_finds_what_overflows_and_what_underflows():
    graph = av.Graph()
    x = graph.input("x", np.float32([300, 1.0004]))
    graph.add(L.Multiplication(), x, x, name="square")
    graph.add(L.ElementwiseUnary(operation="Sqrt"), "square", name="root")
    graph.add(L.Multiplication(), x, np.float32([1e-9]), name="tiny")
    found = av.compare(graph, "float16")
    assert found.diverging == ["square", "tiny"]
    assert "overflows in Float16" in row_of(found, "square").note
    assert row_of(found, "x").own.max_error == pytest.approx(0.0004, rel=1e-3)  # It becomes 1.
    assert [row.layer for row in found.lossiest[:2]] == ["square", "tiny"]
    assert found.added == found.changed == []
    assert av.compare(graph, "float16", {"x": [2, 3]}).diverging == ["tiny"]


def test_what_cannot_be_compared_with_is_named():
    graph = single(L.Identity(), np.int32([1]))
    with pytest.raises(av.ArmvizError, match="no float32 tensor"):
        av.compare(graph, "float16")
    with pytest.raises(av.ArmvizError, match="not 'half'"):
        av.compare(graph, "half")


def test_a_slice_of_the_sweep():
    pytest.importorskip("onnxruntime")
    from scripts.sweeps.blame import onnx_models, tflite_models
    from scripts.sweeps.blame.tries import tries

    generator = np.random.default_rng(1)
    twins = (public_model(f"resnet8_{kind}.tflite") for kind in ("int8", "float32"))
    subjects = [
        tflite_models.published(*twins),
        *(
            onnx_models.quantized(public_model("mnist.onnx"), form, generator)
            for form in ("QDQ", "QOperator per channel", "dynamic")
        ),
    ]
    results = [each for subject in subjects for each in tries(subject, generator, 8)]
    assert len(results) == 36
    assert [str(each) for each in results if not each.is_right] == []


@pytest.mark.parametrize(("scale", "blamed"), [(0.01, []), (0.6, ["product"])])
def test_a_transpose_of_dynamically_quantized_values_is_part_of_the_product(scale, blamed):
    random = np.random.default_rng(0)
    feeds = {"x": random.standard_normal((16, 8), np.float32)}
    steps = random.integers(-127, 128, (16, 4), np.int8)
    plain = [
        make_node("Transpose", ["x"], ["turned"], "turn"),
        make_node("MatMul", ["turned", "w"], ["y"], "product"),
    ]
    quantized = [
        make_node("DynamicQuantizeLinear", ["x"], ["stored", "x_scale", "zero"]),
        make_node("Transpose", ["stored"], ["turned"], "turn"),
        make_node("Mul", ["x_scale", "w_scale"], ["scales"]),
        make_node("MatMulInteger", ["turned", "w", "zero"], ["sums"], "product_quant"),
        make_node("Cast", ["sums"], ["floats"], to=1),
        make_node("Mul", ["floats", "scales"], ["y"]),
    ]
    a = av.load(model_of(plain, feeds, ["y"], {"w": steps * np.float32(0.01)}))
    b = av.load(model_of(quantized, feeds, ["y"], {"w": steps, "w_scale": np.float32(scale)}))
    assert av.compare(a, b, feeds).diverging == blamed
