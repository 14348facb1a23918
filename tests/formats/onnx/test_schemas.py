"""Nodes against their schemas and graphs against ONNX's rules, with ONNX Runtime as the oracle."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node as node

import armviz as av
from armviz.formats.onnx.checks.runtime import newest_opset
from armviz.formats.onnx.protos import ModelProto
from tests.support.onnx_models import (
    const,
    graph_of,
    model_of,
    one_node,
    onnxruntime_outputs,
    value,
)
from tests.support.oracles import floats

X, IMAGE, KERNEL = floats(2, 3), floats(1, 1, 4, 4), const(floats(2, 1, 3, 3))
AXES, INTEGERS = const(np.int64([1])), np.int32([[-1, 2, 3]])


def graph(*nodes, constants=None, **fields):
    return model_of(nodes, {"x": X}, ["y"], constants, **fields), {"x": X}


def only_error(model, feeds):
    with pytest.raises(Exception, match=r"ONNXRuntimeError|onnxruntime"):
        onnxruntime_outputs(model, feeds)
    loaded = av.load(model)
    (error,) = loaded.validate().errors
    return loaded, error


def reopened(loaded, tmp_path):
    loaded.save(tmp_path / "saved.armviz")
    return av.load(tmp_path / "saved.armviz")


HALF_MASK = model_of(
    [node("Cast", ["x"], ["y"], to=TensorProto.FLOAT)], {"x": X}, [value("y", np.float16)]
)
# A faulty model, words of its message, its first fix, and the model that was meant.
REPAIRS = [
    (
        one_node("HardSwish", X, opset=13),
        "came in opset 14",
        "Raise the model's opset from 13 to 14",
        one_node("HardSwish", X, opset=14),
    ),
    (
        one_node("Relu", INTEGERS, opset=13),
        "x0 is Signed32",
        "Raise the model's opset from 13 to 14",
        one_node("Relu", INTEGERS, opset=14),
    ),
    (
        one_node("ReduceMean", X, axes=[1], opset=18),
        "takes axes as an input",
        "Pass axes as an input",
        one_node("ReduceMean", X, AXES, opset=18),
    ),
    (
        one_node("ReduceMean", X, AXES, opset=17),
        "at most 1 input, but the node has 2",
        "Raise the model's opset from 17 to 18",
        one_node("ReduceMean", X, axes=[1], opset=17),
    ),
    (
        one_node("Abs", X, twist=2),
        "has no attribute twist",
        "Drop the attribute twist",
        one_node("Abs", X),
    ),
    (
        one_node("Conv", IMAGE, KERNEL, stride=[2, 2]),
        "though it has strides",
        "Rename the attribute stride to strides",
        one_node("Conv", IMAGE, KERNEL, strides=[2, 2]),
    ),
    (
        one_node("LeakyRelu", X, alpha=2),
        "must be a float, but is an integer",
        "Store alpha as a float",
        one_node("LeakyRelu", X, alpha=2.0),
    ),
    (one_node("Abs", X, X), "at most 1 input", "Keep only 1 input", one_node("Abs", X)),
    (
        one_node("Reshape", X, const(np.int32([3, 2]))),
        "must be Signed64, but x1 is Signed32",
        "Convert x1 to Signed64",
        one_node("Reshape", X, const(np.int64([3, 2]))),
    ),
    (
        one_node("Clip", X, const(np.float16(0.5))),
        "x0 is Float32 and x1 is Float16",
        "Convert x1 to Float32",
        one_node("Clip", X, const(np.float32(0.5))),
    ),
    (
        one_node("Conv", IMAGE, KERNEL, kernel_shape=[2, 2]),
        "that of the weights, [3, 3], but is [2, 2]",
        "Set kernel_shape to [3, 3]",
        one_node("Conv", IMAGE, KERNEL),
    ),
    (
        one_node("Conv", IMAGE, KERNEL, auto_pad="SAME_UPPER", pads=[0] * 4),
        "auto_pad and pads exclude each other",
        "Drop pads",
        one_node("Conv", IMAGE, KERNEL, auto_pad="SAME_UPPER"),
    ),
    (
        (HALF_MASK, {"x": X}),
        "declared Float16",
        "Set y.to to Float16",
        graph(node("Cast", ["x"], ["y"], to=TensorProto.FLOAT16)),
    ),
    (
        graph(
            node("Gemm", ["x", "weight", "bais"], ["y"]), constants={"weight": X.T, "bias": X[:, 0]}
        ),
        "y: it needs the tensor bais",
        "Connect bias to y.c",
        graph(node("Gemm", ["x", "w", "b"], ["y"]), constants={"w": X.T, "b": X[:, 0]}),
    ),
    (
        graph(node("Neg", ["x"], ["y"], "first"), node("Relu", ["y"], ["y"], "second")),
        "first: a tensor may be written only once",
        "Name this output y_2",
        graph(node("Neg", ["x"], ["a"]), node("Relu", ["a"], ["y"])),
    ),
    (
        graph(node("Neg", ["x"], ["a"], "step"), node("Relu", ["a"], ["y"], "step")),
        "nodes 0 and 1 are both named step",
        "Name it step_2",
        graph(node("Neg", ["x"], ["a"]), node("Relu", ["a"], ["y"])),
    ),
]


@pytest.mark.parametrize(
    ("faulty", "words", "title", "meant"), REPAIRS, ids=[r[1] for r in REPAIRS]
)
def test_a_fault_is_named_saved_and_repaired(faulty, words, title, meant, tmp_path):
    loaded, error = only_error(*faulty)
    assert words in error.message
    loaded = reopened(loaded, tmp_path)
    assert loaded.validate().errors == [error]
    fix = loaded.validate().errors[0].fixes[0]
    assert fix.title == title
    loaded.apply(fix)
    loaded = reopened(loaded, tmp_path)
    assert not loaded.validate().diagnostics
    (actual,), (expected,) = (
        loaded.run(faulty[1]).outputs.values(),
        onnxruntime_outputs(*meant).values(),
    )
    assert actual.dtype == expected.dtype
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("faulty", "words"),
    [
        (one_node("Rellu", X), "no operator Rellu, though there is Relu"),
        (one_node("Relu", X, opset=99), "imports opset 99"),
        (one_node("Concat", X, X), "needs the attribute axis"),
        (one_node("Gather", X), "needs input 1, indices"),
        (one_node("Relu", X, outputs=2), "at most 1 output"),
        (one_node("Upsample", IMAGE, const(np.float32([1, 1, 2, 2]))), "withdrawn in opset 10"),
        (one_node("Squeeze", IMAGE, const(np.int64(0))), "must have 1 axis"),
        (one_node("Tile", X, const(np.int64([[1, 2], [2, 1]]))), "must have 1 axis"),
        (one_node("Split", X, outputs=2, opset=18), "either sizes or num_outputs"),
        (one_node("MaxPool", IMAGE, kernel_shape=[2, 2], pads=[2, 0, 0, 0]), "pad_top is 2"),
        (one_node("Multinomial", INTEGERS), "x0 is Signed32"),
        (one_node("Multinomial", IMAGE), "ONNX's inference refuses it"),
        (one_node("Gelu", INTEGERS, domain="com.microsoft"), "x0 is Signed32"),
        (one_node("QuickGelu", X, domain="com.microsoft", beta=1.0), "no attribute beta"),
        (graph(node("Relu", ["x"], ["z"])), "y: it needs the tensor y"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_onnx_runtime_refuses_is_one_error(faulty, words):
    assert words in only_error(*faulty)[1].message


def test_a_fault_in_a_function_or_a_branch_is_found_and_its_opset_raised():
    swish = node("HardSwish", ["x"], ["z"], "swish")
    branch = graph_of([swish], [], [value("z", np.float32)])
    choose = node("If", ["flag"], ["y"], "choose", then_branch=branch, else_branch=branch)
    loaded = av.load(graph(choose, constants={"flag": True}, opset=13)[0])
    assert ("choose", "then_branch", "swish") in [found.path for found in loaded.validate().errors]
    loaded.apply(loaded.validate().errors[0].fixes[0])
    assert loaded.validate().ok

    opsets = [helper.make_opsetid("", 13)]
    block = helper.make_function("own", "Block", ["x"], ["z"], [swish], opsets)
    call = node("Block", ["x"], ["y"], "call", domain="own")
    loaded, error = only_error(*graph(call, opset=13, functions=[block]))
    loaded.apply(error.fixes[0])
    header = ModelProto.FromString(loaded.options.header)
    assert loaded.validate().ok
    assert {each.domain: each.version for each in header.opset_import}[""] == 14


def test_a_flaw_in_a_branch_has_its_fix():
    sound = graph_of([node("Neg", ["x"], ["z"])], [], ["z"])
    flawed = graph_of([node("Abs", ["x"], ["z"], twist=1)], [], ["z"])
    choose = node("If", ["flag"], ["y"], then_branch=flawed, else_branch=sound)
    loaded, error = only_error(*graph(choose, constants={"flag": True}))
    assert error.fixes[0].title == "Drop the attribute twist in y's then_branch"
    loaded.apply(error.fixes[0])
    np.testing.assert_array_equal(loaded.run({"x": X})["y"], np.abs(X))


def test_an_edit_brings_a_fault_and_another_takes_it_away():
    model, _ = graph(node("Relu", ["x"], ["a"]), node("Relu", ["a"], ["y"]), opset=13)
    loaded = av.load(model)
    loaded.edit("x", dtype="Signed32")
    assert [(found.layer, found.code) for found in loaded.validate()] == [("a", "input-type")]
    loaded.edit("x", dtype="Float16")
    assert not loaded.validate().diagnostics


def test_a_repair_by_hand_takes_a_files_fault_away():
    loaded, _ = only_error(*one_node("HardSwish", X, opset=13))
    loaded.edit("node", function="ReLu")
    assert loaded.validate().ok

    loaded, _ = only_error(*one_node("Conv", IMAGE, KERNEL, kernel_shape=[2, 2]))
    loaded.set_data("x1", floats(2, 1, 2, 2))
    assert loaded.validate().ok

    loaded, _ = only_error(*one_node("Conv", IMAGE, KERNEL, auto_pad="VALID", pads=[1] * 4))
    loaded.edit("node", padding="Explicit")
    assert loaded.validate().ok

    loaded, _ = only_error(*one_node("Gather", X))
    loaded.connect(np.int64([1]), "node", "indices")
    np.testing.assert_array_equal(loaded.run({"x0": X})["node"], X[[1]])

    loaded, _ = only_error(*graph(node("Relu", ["image"], ["y"])))
    loaded.connect("x", "y")
    assert loaded.validate().ok


def test_nodes_out_of_order_are_a_warning():
    model, feeds = graph(node("Relu", ["a"], ["y"]), node("Neg", ["x"], ["a"]))
    loaded = av.load(model)
    assert [(w.layer, w.code, w.is_error) for w in loaded.validate()] == [("y", "order", False)]
    np.testing.assert_array_equal(loaded.run(feeds)["y"], onnxruntime_outputs(model, feeds)["y"])


def test_what_onnx_runtimes_optimizer_writes_is_no_error():
    model, _ = one_node("LayerNormalization", X, const(X[0]), opset=12, axis=-1)
    assert not av.load(model).validate().diagnostics
    model, _ = graph(node("Gelu", ["x"], ["y"], domain="com.microsoft"))
    del model.opset_import[0]
    assert [(w.code, w.is_error) for w in av.load(model).validate()] == [("operator", False)]


@pytest.mark.parametrize(
    ("unrunnable", "words"),
    [
        (one_node("Conv", IMAGE.astype(float), floats(2, 1, 3, 3).astype(float)), "not Float64"),
        (one_node("Relu", X, opset=5), "no CPU kernel for Relu in opset 5"),
        (one_node("Frobnicate", X, domain="own"), "no CPU kernel for own.Frobnicate"),
        (one_node("LRN", IMAGE, size=2), "an odd size"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_valid_node_without_a_kernel_is_reported_on_request(unrunnable, words):
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime_outputs(*unrunnable)
    loaded = av.load(unrunnable[0])
    (error,) = loaded.validate("onnxruntime").errors
    assert loaded.validate().ok
    assert (error.code, words in error.message) == ("no-kernel", True)


def test_float16_runs_where_there_is_a_kernel_for_float32():
    model, feeds = one_node("Erf", X.astype(np.float16), opset=newest_opset())
    assert onnxruntime_outputs(model, feeds)
    assert av.load(model).validate("onnxruntime").ok


def test_a_nameless_initializer():
    model, feeds = one_node("Clip", X, None)
    model.graph.initializer.add(data_type=1, float_data=[0])
    with pytest.raises(Exception, match="FAIL"):
        onnxruntime_outputs(model, feeds)
    graph = av.load(model)
    (error,) = graph.validate().errors
    assert "an initializer needs a name" in error.message
    graph.apply(error.fixes[0])
    assert av.compare(graph, "runtime", feeds).agrees


def test_an_input_that_is_listed_twice():
    model, feeds = one_node("Relu", X)
    model.graph.input.append(model.graph.input[0])
    with pytest.raises(Exception, match="Duplicate"):
        onnxruntime_outputs(model, feeds)
    (error,) = av.load(model).validate().errors
    assert "may list the input x0 only once" in error.message
