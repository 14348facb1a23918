"""`av.simplify`: each rule keeps its claim by value, and stays away where it would not."""

import numpy as np
import pytest
from onnx import TensorProto

import armviz as av
from armviz import layers as L
from armviz.rewrites.rules import Exactness
from armviz.rewrites.simplifying.simplify import RULES
from tests.support.graphs import assert_same
from tests.support.models import CASES
from tests.support.onnx_models import graph_of, helper, model_of, onnxruntime_outputs, value
from tests.support.oracles import floats

X = floats(2, 4, 6, 6)
CONSTANTS = {
    "w": floats(4, 4, 3, 3),
    "grouped": floats(4, 2, 3, 3),
    "dense": floats(144, 4),
    "bias": floats(4),
    "gamma": floats(1, 4)[0],
    "variance": floats(4) ** 2 + 0.5,
    "by_channel": floats(4, 1, 1),
    "by_column": floats(4),
    "halves": floats(6).astype(np.float16),
    "bytes": np.int8([1, 2, 3, 4, 5, 6]),
    "border": np.int64([0, 0, 1, 2, 0, 0, 1, 0]),
    "channel_border": np.int64([0, 1, 0, 0, 0, 1, 0, 0]),
    "least": np.float32(-np.inf),
    "half": np.float32(0.5),
    "unit": np.float32(1),
    "zeros": np.zeros((3, 1, 1, 1, 1), np.float32),
    "yes": np.bool_(True),
    "large": np.int64([2, 4, 6, 6]),
    "rows": np.int64([-1, 6]),
    **{
        name: np.int64([n])
        for name, n in (("0", 0), ("1", 1), ("-1", -1), ("99", 99), ("-99", -99))
    },
}


def op(kind, inputs, output, **attributes):
    return helper.make_node(kind, inputs.split(), [output], **attributes)


def branch(kind):
    nodes = [op("Identity", "x", "same"), op(kind, "same", "r")]
    return graph_of(nodes, [], [value("r", np.float32)])


def pad(value="", **attributes):
    return op("Pad", f"x border {value}", "a", **attributes)


def pool(kind, **attributes):
    return op(kind, "a", "y", **{"kernel_shape": [3, 3], **attributes})


CONV, NORM = op("Conv", "x w", "a"), op("BatchNormalization", "a gamma bias bias variance", "y")
RELU, NEG = op("Relu", "x", "a"), op("Neg", "b", "y")
SHAPE = op("Shape", "x", "s")
BRANCHES = {"then_branch": branch("Neg"), "else_branch": branch("Abs")}

APPLIES = [
    ("remove-unused", [op("Neg", "x", "y"), op("Abs", "x", "unread")]),
    ("remove-idle", [op("Dropout", "x", "b"), NEG]),
    ("remove-idle", [op("Cast", "x", "b", to=TensorProto.FLOAT), NEG]),
    ("remove-idle", [op("Slice", "x 0 99 1", "b"), NEG]),
    ("remove-idle", [RELU, op("Identity", "a", "y")]),
    (
        "remove-idle",
        [op("ReduceMax", "x", "m"), op("Cast", "m", "c", to=9), op("If", "c", "y", **BRANCHES)],
    ),
    ("remove-neutral", [op("Mul", "unit x", "b"), NEG]),
    ("fold-constant", [op("Transpose", "w", "t", perm=[1, 0, 2, 3]), op("Conv", "x t", "y")]),
    (
        "fold-shape",
        [SHAPE, op("Gather", "s 1", "c"), op("Cast", "c", "f", to=1), op("Div", "x f", "y")],
    ),
    ("settle-fields", [op("Neg", "-1", "axes"), op("ReduceSum", "x axes", "y")]),
    (
        "settle-reshape",
        [
            SHAPE,
            op("Gather", "s 0", "n"),
            op("Concat", "n -1", "t", axis=0),
            op("Reshape", "x t", "y"),
        ],
    ),
    (
        "merge-transposes",
        [
            op("Transpose", "x", "a", perm=[0, 2, 3, 1]),
            op("Transpose", "a", "b", perm=[0, 3, 1, 2]),
            NEG,
        ],
    ),
    (
        "merge-transposes",
        [
            op("Transpose", "x", "a", perm=[0, 2, 3, 1]),
            op("Transpose", "a", "y", perm=[1, 0, 3, 2]),
        ],
    ),
    ("merge-reshapes", [op("Unsqueeze", "x 1", "a"), op("Squeeze", "a 1", "b"), NEG]),
    ("merge-reshapes", [op("Flatten", "x", "a"), op("Reshape", "a rows", "y")]),
    ("fold-pad", [pad(), op("Conv", "a w", "y", pads=[1, 0, 0, 1], strides=[2, 2])]),
    ("fold-pad", [pad(), op("Conv", "a w", "y", auto_pad="SAME_UPPER", strides=[2, 2])]),
    ("fold-pad", [pad(), pool("AveragePool", strides=[2, 2])]),
    ("fold-pad", [pad("least"), pool("MaxPool")]),
    ("fold-batch-norm", [CONV, NORM]),
    ("fold-batch-norm", [op("Conv", "x grouped bias", "a", group=2), NORM]),
    ("fold-batch-norm", [op("ConvTranspose", "x w", "a"), NORM]),
    ("fold-batch-norm", [op("ConvTranspose", "x grouped", "a", group=2), NORM]),
    (
        "fold-batch-norm",
        [op("Flatten", "x", "f"), op("Gemm", "f dense bias", "a", alpha=2.0), NORM],
    ),
    ("fold-scale-or-shift", [CONV, op("Mul", "by_channel a", "b"), op("Add", "b half", "y")]),
    ("inline-branch", [op("If", "yes", "y", **BRANCHES)]),
]

STAYS = {
    "zeros before a maximum": [pad(), pool("MaxPool")],
    "a mirror": [pad(mode="reflect"), op("Conv", "a w", "y")],
    "another value": [pad("half"), op("Conv", "a w", "y")],
    "padded channels": [op("Pad", "x channel_border", "a"), pool("AveragePool")],
    "a mean that skips its own padding": [pad(), pool("AveragePool", pads=[1, 1, 1, 1])],
    "a ceiling": [pad(), pool("AveragePool", strides=[2, 2], ceil_mode=1)],
    "a window wholly in the border": [pad("least"), pool("MaxPool", kernel_shape=[2, 2])],
    "a second reader": [
        CONV,
        op("BatchNormalization", "a gamma bias bias variance", "b"),
        op("Add", "a b", "y"),
    ],
    "shared weights": [op("Conv", "x w", "c", pads=[1] * 4), op("Conv", "c w", "a"), NORM],
    "a scale along the width": [CONV, op("Mul", "a by_column", "y")],
    "zeros that broadcast": [op("Add", "x zeros", "b"), NEG],
    "one divided": [op("Div", "unit x", "b"), NEG],
    "a reversal": [op("Slice", "x -1 -99 1 -1", "b"), NEG],
    "a round trip through integers": [op("Cast", "x", "a", to=6), op("Cast", "a", "y", to=1)],
    "an input as the output": [op("Identity", "x", "y")],
    "a free size": [
        SHAPE,
        op("Gather", "s 0", "n"),
        op("Cast", "n", "f", to=1),
        op("Div", "x f", "y"),
    ],
    "a large fill": [op("ConstantOfShape", "large", "f"), op("Concat", "x f", "y", axis=0)],
    "float16 weights": [op("Cast", "halves", "f", to=1), op("Mul", "x f", "y")],
    "quantized weights": [op("DequantizeLinear", "bytes half", "f"), op("Mul", "x f", "y")],
}


def model(nodes):
    return model_of(nodes, [value("x", np.float32, ["N", 4, 6, 6])], ["y"], CONSTANTS)


@pytest.mark.parametrize(("rule", "nodes"), APPLIES, ids=[rule for rule, _ in APPLIES])
def test_a_rule_keeps_its_claim(rule, nodes):
    g = av.load(source := model(nodes), sizes={"N": 2})
    h = av.simplify(g)
    assert rule in h.rewrites.by_rule
    assert not h.validate().diagnostics
    assert (h.inputs, h.sizes) == (g.inputs, g.sizes)
    assert not av.simplify(h).rewrites
    for x in (X, X[:1]):
        result = h.run({"x": x}).outputs["y"]
        expected = onnxruntime_outputs(source, {"x": x})["y"]
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-4, strict=True)
        if all(each.exactness is Exactness.Exact for each in h.rewrites):
            assert_same(result, g.run({"x": x}).outputs["y"])


def test_every_rule_is_tried():
    assert {rule.name for rule in RULES} <= {rule for rule, _ in APPLIES}


@pytest.mark.parametrize("nodes", STAYS.values(), ids=STAYS)
def test_what_would_change_stays(nodes):
    g = av.load(model(nodes), sizes={"N": 2})
    assert g.validate().ok
    assert not av.simplify(g).rewrites


def test_sizes_that_are_fixed_are_folded():
    g = av.load(model_of(STAYS["a free size"], {"x": X}, ["y"], CONSTANTS))
    h = av.simplify(g)
    assert [layer.descriptor.kind for layer in h] == ["Input", "Constant", "ElementwiseBinary"]
    assert_same(h.run({"x": X}).outputs["y"], X / 2)


def test_a_size_that_only_the_file_states_is_not_folded():
    nodes = [helper.make_node("Custom", ["x"], ["a"], domain="mine"), op("Shape", "a", "y")]
    stated = [value("a", np.float32, [2, 7])]
    g = av.load(model_of(nodes, {"x": X}, ["y"], value_info=stated))
    assert not av.simplify(g).rewrites


@pytest.mark.parametrize(("pad_value", "folds"), [(None, True), (3, True), (0, False)])
def test_a_quantized_border_must_be_real_zero(pad_value, folds):
    g, info = av.Graph(), av.TensorInfo((1, 1, 2, 1), "QAsymmU8", 1.0, 3)
    x = g.input("x", np.uint8([[[[5], [7]]]]), info)
    padded = g.add(L.Pad(pad_list=[(0, 0), (0, 0), (1, 0), (0, 0)], pad_value=pad_value), x)
    ones = av.Tensor.of(np.ones((1, 1, 2, 1), np.uint8), av.TensorInfo(None, "QAsymmU8"))
    g.add(L.Convolution2d(data_layout="NHWC"), padded, ones, name="y", outputs=info)
    h = av.simplify(g)
    assert bool(h.rewrites) == folds
    assert h.run()["y"].ravel().tolist() == [5 if folds else 2, 9]
    assert not h.outputs


def test_state_is_no_constant():
    g = av.Graph(dialect="TFLite")
    count = g.add(L.State(variable="count"), np.float32([0]))
    g.output(more := g.add(L.Addition(), count, np.float32([1])), "y")
    g.add(L.NextState(variable="count"), g.add(L.Identity(), more))
    h = av.simplify(g)
    assert h.rewrites.by_rule == {"remove-idle": 1}
    assert_same(h.run(state=h.run().state).outputs["y"], [2])


def test_a_fault_stays_and_the_rest_is_simplified():
    g = av.Graph()
    x = g.add(L.Identity(), g.input("x", floats(2, 3)), name="idle")
    wrong = g.add(L.Reshape(target_shape=[5]), x, name="wrong")
    g.output(g.add(L.Reshape(target_shape=[6]), wrong))
    h = av.simplify(g)
    assert "idle" in g
    assert "idle" not in h
    assert [found.layer for found in h.validate()] == ["wrong"]


def test_each_signature_is_simplified():
    g = av.load(CASES.with_name("runtime_cases") / "two_signatures.tflite")
    g.add(L.Identity(), next(iter(g.inputs)), name="spare")
    g.open_signature("decode")
    h = av.simplify(g)
    assert h.signatures == g.signatures
    assert [each.path for each in h.rewrites] == [("encode", "spare")]


def test_the_report_shows_names_as_text():
    g = av.Graph()
    g.output(g.add(L.Floor(), g.add(L.Identity(), g.input("x", X), name="<b>\x1b")))
    done = av.simplify(g).rewrites
    assert repr(done).splitlines()[0] == "1 rewrite: 1 × remove-idle"
    assert "\x1b" not in repr(done)
    assert "&lt;b&gt;" in done._repr_html_()


def test_a_layer_that_is_added_afterwards_follows_later_edits():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((1, 4)))
    graph.add(L.Softmax(), graph.add(L.Identity(), x), name="shares")
    simple = av.simplify(graph)
    simple.add(L.Softmax(), "shares", name="again")
    assert simple["again"].outputs[0].shape == (1, 4)
    simple.edit("x", shape=(2, 4))
    assert simple["again"].outputs[0].shape == (2, 4)
