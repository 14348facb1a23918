"""`av.cut` and `av.reproducer`."""

import io
import json
import zipfile

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from tests.support.graphs import assert_same
from tests.support.models import CASES
from tests.support.onnx_models import helper, model_of
from tests.support.oracles import floats

RUNTIME_CASES, EXPORTED = CASES.with_name("runtime_cases"), CASES.with_name("exported")
FAULTY = [
    (folder / case["file"], case.get("input_shapes"))
    for folder in (CASES, RUNTIME_CASES)
    for case in json.loads((folder / "cases.json").read_text())
    if not case["valid"]
]


def residual():
    """sum = relu(2x) + x, and then its two halves."""
    g = av.Graph()
    x = g.input("x", np.float32([[1, -2, 3, -4]]))
    twice = g.add(L.Multiplication(), x, np.float32([[2]]), name="twice")
    relu = g.add(L.Activation(function="ReLu"), twice, name="relu")
    total = g.add(L.Addition(), relu, x, name="sum")
    left, right = g.add(L.Splitter(axis=1, num_views=2), total, name="halves")
    g.output(g.add(L.Subtraction(), left, right, name="gap"), "y")
    return g


def names(graph):
    return [layer.name for layer in graph]


def test_the_part_between_two_layers():
    g = residual()
    h = av.cut(g, inputs=["twice"], outputs=["relu"])
    assert names(h) == ["twice", "relu"]
    assert_same(h.run().outputs["relu"], [[2, 0, 6, 0]])
    assert_same(h.run({"twice": [[-1, 1, -1, 1]]}).outputs["relu"], [[0, 1, 0, 1]])
    assert names(g) == names(residual())


def test_each_list_defaults_to_the_graphs_own():
    g = residual()
    assert names(av.cut(g, outputs="twice")) == ["x", "twice_input1", "twice"]
    tail = av.cut(g, inputs=["halves"])
    assert (list(tail.inputs), list(tail.outputs)) == (["halves", "halves:1"], ["y"])
    assert names(av.cut(g)) == names(g)


def test_an_input_that_a_skip_connection_needs_stays():
    h = av.cut(residual(), inputs=["relu"], outputs=["y", "halves:1"])
    assert list(h.inputs) == ["relu", "x"]
    assert_same(h.run().outputs["halves:1"], [[9, -4]])


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        (["rellu"], None, "no layer or tensor 'rellu'. Did you mean 'relu'"),
        (["sum"], ["relu"], "sum cannot be an input of the cut, since it does not lead to relu"),
        (["relu"], ["relu"], "start and end at relu"),
        (["gap"], None, "start and end at gap"),
        (["twice", "relu"], ["sum"], "No way from twice to sum"),
        (["gap", "y"], None, "one tensor"),
        (None, [], "needs an output"),
        (None, [av.Handle("relu", 1)], "no output 1"),
        (3, None, "inputs takes a list"),
        (None, [3], "outputs takes names or handles"),
    ],
)
def test_wrong_requests(inputs, outputs, message):
    with pytest.raises(av.ArmvizError, match=message):
        av.cut(residual(), inputs, outputs)


def test_tensors_go_by_the_files_names_too():
    nodes = [
        helper.make_node("Neg", ["x"], ["second"], "first"),
        helper.make_node("Abs", ["second"], ["b"], "abs"),
        helper.make_node("Sqrt", ["b"], ["c"], "root"),
        helper.make_node("Neg", ["c"], ["y"], "last"),
    ]
    h = av.cut(av.load(model_of(nodes, {"x": floats(2)}, ["y"])), ["second"], ["c"])
    assert_same(h.run({"second": [-4, 9]}).outputs["c"], [2, 3])


def test_named_sizes_come_along_and_stay_free():
    g = av.load(EXPORTED / "unet_traced.onnx", sizes={"batch": 1, "height": 16, "width": 16})
    pool = next(layer.name for layer in g if layer.descriptor.kind == "Pooling2d")
    after = g.snapshot().consumers(pool)[0]
    h = av.cut(g, [pool], [after])
    assert h.inputs[pool].dims == g[pool].outputs[0].dims
    assert h.inputs[pool].shape[2:] == (8, 8)
    run = av.load(EXPORTED / "unet_traced.onnx").run({"image": floats(2, 3, 8, 24)})
    assert_same(h.run({pool: run[pool]}).outputs[after], run[after])


def test_quantization_comes_along():
    g = av.load(CASES / "int8_pad_fills_zero_point.tflite")
    g.output(g.add(L.Dequantize(), *g.outputs.values(), name="real"))
    (source,) = g.snapshot()["real"].sources()
    h = av.cut(g, [source], ["real"])
    assert h.inputs[str(source)] == g.snapshot().info(source)
    assert h.inputs[str(source)].is_quantized


def test_a_variable_comes_with_its_update_unless_it_becomes_an_input():
    g = av.Graph(dialect="TFLite")
    total = g.add(L.State(variable="total"), np.float32([0]), name="total")
    g.add(L.NextState(variable="total"), g.add(L.Addition(), total, g.input("x", np.float32([3]))))
    g.output(g.add(L.ElementwiseUnary(operation="Neg"), total, name="neg"))
    h = av.cut(g, outputs=["neg"])
    assert_same(h.run(state=h.run().state).outputs["neg"], [-3])
    assert names(av.cut(g, inputs=["total"])) == ["total", "neg"]


def test_a_cut_is_of_the_open_signature_alone():
    g = av.load(RUNTIME_CASES / "two_signatures.tflite", signature="decode")
    h = av.cut(g, outputs=["centred"])
    assert h.signatures == ["decode"]
    assert h.validate().ok


@pytest.mark.parametrize(("path", "shapes"), FAULTY, ids=[path.name for path, _ in FAULTY])
def test_a_reproducer_shows_its_fault_alone(path, shapes):
    g = av.load(path, shapes)
    for fault in g.validate().errors:
        small = av.reproducer(g, fault).graph
        assert fault.code in [found.code for found in small.validate().errors]
        assert sum(any(node.sources()) for node in small.snapshot()) <= 2


def test_a_fault_that_needs_a_neighbour_keeps_it():
    g = av.load(CASES / "mirror_pad_before_conv.tflite")
    (fault,) = g.validate("armnn")
    small = av.reproducer(g, fault).graph
    assert [found.rule for found in small.validate("armnn")] == [fault.rule]


def test_a_reproducer_holds_the_data_that_reaches_its_layer(tmp_path):
    found = av.reproducer(residual(), "relu", {"x": [[5, -1, 0, 2]]})
    model, data = found.save(tmp_path / "bug.armnn")
    assert_same(np.load(data)["twice"], [[10, -2, 0, 4]])
    assert_same(av.load(model).run(dict(np.load(data))).outputs["relu"], [[10, 0, 0, 4]])
    assert zipfile.ZipFile(io.BytesIO(found.zipped())).namelist() == [
        "reproducer.armnn",
        "reproducer.npz",
    ]


def test_a_reproducer_of_a_diverging_layer_diverges():
    g = av.load(RUNTIME_CASES / "float16_square_overflows_float32.onnx")
    with np.load(RUNTIME_CASES / "float16_square_overflows_float32.npz") as held:
        data = {name[3:]: held[name] for name in held if name.startswith("in:")}
    whole = av.compare(g, "float16", data)
    small = av.reproducer(g, whole, data).graph
    assert len(small) < len(g)
    assert av.compare(small, "float16").first_divergence == whole.first_divergence
    with pytest.raises(av.ArmvizError, match="No layer diverges"):
        av.reproducer(g, av.compare(g, g))
