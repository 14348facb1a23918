"""Each kind of fault that LiteRT's kernels refuse: its error, its repair, and edits."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.formats.tflite.operator import operator
from scripts.sweeps import tflite
from scripts.sweeps.harness import failures
from scripts.sweeps.tflite import sweep
from tests.support.oracles import floats
from tests.support.tflite_models import (
    assert_matches_litert,
    const,
    litert_outputs,
    one_operator,
    options,
    quantized,
)

X = floats(2, 4)
IMAGE = floats(1, 3, 3, 2)
BYTES = quantized(np.int8([[-128, -9, 0, 70], [5, 127, -60, 3]]), 0.05, -10)
WINDOW = options("Conv2D", padding="VALID", stride_w=1, stride_h=1)


def ints(values, dtype=np.int32):
    return const(np.array(values, dtype))


def filters(offset):
    x = quantized(np.arange(18, dtype=np.int8).reshape(1, 3, 3, 2), 0.1)
    weights = quantized(np.int8([20, -7, 13, 90]).reshape(2, 1, 1, 2), 0.01, offset)
    return x, const(weights), const(quantized(np.int32([0, 0]), 0.001))


def reloaded(graph, tmp_path):
    graph.save(tmp_path / "model.armviz")
    return av.load(tmp_path / "model.armviz")


REFUSED = {
    "version 99": ("operator", one_operator("RELU", X, version=99)),
    "needs 1 input, but has 2": ("input-count", one_operator("RELU", X, X)),
    "needs a bias": (
        "input-count",
        one_operator("CONV_2D", IMAGE, const(floats(1, 1, 1, 2)), options=WINDOW),
    ),
    "SQUARE takes Float32": ("input-type", one_operator("SQUARE", BYTES)),
    "axis as Signed32, but the file has Signed64": (
        "input-type",
        one_operator("MEAN", X, ints([1], np.int64), options=options("Reducer")),
    ),
    "indices of SCATTER_ND must be Signed32": (
        "input-type",
        one_operator("SCATTER_ND", ints([[1], [0]], np.int64), X, ints([3, 4]), outputs="Float32"),
    ),
    "number of outputs, 2, but it is 3": (
        "attribute",
        one_operator(
            "SPLIT", ints(0), X, outputs=["Float32"] * 2, options=options("Split", num_splits=3)
        ),
    ),
    "no fused activation": (
        "attribute",
        one_operator(
            "L2_NORMALIZATION", X, options=options("L2Norm", fused_activation_function="RELU")
        ),
    ),
    "must have offset 0, but c1 has 5": (
        "quantization",
        one_operator("CONV_2D", *filters(5), options=WINDOW),
    ),
    "16-bit data of RELU must have offset 0": (
        "quantization",
        one_operator(
            "RELU", quantized(np.int16([1]), 0.5), outputs=av.TensorInfo(None, "QSymmS16", 0.5, 3)
        ),
    ),
    "pad_value stored as the output is": (
        "quantization",
        one_operator("PADV2", BYTES, ints([[0, 1], [1, 0]]), const(quantized(np.int8(3), 0.1))),
    ),
    "from 0 to 1, since axis 0 has size 2, but one is -1": (
        "out-of-bounds",
        one_operator("GATHER", X, ints([0, -1]), options=options("Gather")),
    ),
    "SELECT does not broadcast": (
        "shape-mismatch",
        one_operator("SELECT", X > 0, X, X[0], outputs="Float32"),
    ),
    "segment_ids of SEGMENT_SUM must be Signed32": (
        "input-type",
        one_operator("SEGMENT_SUM", X, ints([0, 1], np.int64)),
    ),
}


@pytest.mark.parametrize("text", REFUSED)
def test_a_refusal_is_an_error_that_is_saved_and_has_a_fix(text, tmp_path):
    code, (data, feeds) = REFUSED[text]
    with pytest.raises((RuntimeError, ValueError)):
        litert_outputs(data, feeds)
    graph = reloaded(av.load(data), tmp_path)
    (error,) = graph.validate().errors
    assert (error.layer, error.code) == ("y0", code)
    assert text in error.message
    graph.apply(error.fixes[0])
    assert reloaded(graph, tmp_path).validate().ok


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (one_operator("PAD", floats(*[1] * 6), ints([[0, 1]] * 6)), "at most 5 axes"),
        (one_operator("TOPK_V2", X, ints(1)), "needs 2 outputs, but has 1"),
        (one_operator("RANGE", ints(0), ints(5), ints(-1)), "towards its limit"),
        (one_operator("MATRIX_DIAG", X, X), "needs 1 input, but has 2"),
        (one_operator("SEGMENT_SUM", X, ints([1, 0])), "must start at 0"),
        (one_operator("REAL", X), "takes complex numbers"),
    ],
    ids=lambda _: "",
)
def test_a_refusal_with_no_sure_repair_is_still_an_error(model, text):
    with pytest.raises(RuntimeError):
        litert_outputs(*model)
    (error,) = av.load(model[0]).validate().errors
    assert text in error.message


def test_an_edit_brings_a_fault_and_takes_it_away():
    graph = av.load(one_operator("ABS", BYTES)[0])
    graph.edit("y0", operation="Sin")
    (error,) = graph.validate().errors
    assert "SIN takes Float32 or Float16, but x0 is QAsymmS8" in error.message
    graph.edit("y0", operation="Exp")
    assert graph.validate().ok


@pytest.mark.parametrize(("dialect", "is_valid"), [("TFLite", False), ("ArmNN", True)])
def test_a_layer_added_by_hand_follows_its_dialect(dialect, is_valid):
    graph = av.Graph(dialect=dialect)
    graph.add(L.Floor(), graph.input("x", BYTES.info))
    assert graph.validate().ok == is_valid


def test_computing_in_float_keeps_the_output_and_its_meaning():
    data, feeds = one_operator("SIN", BYTES)
    graph = av.load(data)
    graph.apply(graph.validate().errors[0].fixes[0])
    expected = np.round(np.sin((feeds["x0"] + 10.0) * 0.05) / 0.05) - 10
    np.testing.assert_array_equal(
        graph.run(feeds).outputs["y0"], expected.astype(np.int8), strict=True
    )


def test_negative_indices_are_repaired_to_what_they_mean_in_numpy():
    data, feeds = one_operator("GATHER", X, ints([-1, 1, -4]), options=options("Gather", axis=1))
    graph = av.load(data)
    graph.apply(graph.validate().errors[0].fixes[0])
    np.testing.assert_array_equal(graph.run(feeds)["y0"], X[:, [-1, 1, -4]])


@pytest.mark.parametrize(
    "model",
    [
        one_operator("GATHER", X, np.int32([-1]), options=options("Gather")),
        one_operator("POW", np.int32([2]), np.int32([-1])),
        one_operator("RSQRT", BYTES),
    ],
    ids=["index", "exponent", "root"],
)
def test_data_that_litert_refuses_stops_the_run(model):
    with pytest.raises(RuntimeError, match="invoke"):
        litert_outputs(*model)
    graph = av.load(model[0])
    assert graph.validate().ok
    with pytest.raises(av.ArmvizError, match=r"-1|negative"):
        graph.run(model[1])["y0"]


@pytest.mark.parametrize(
    "model",
    [
        one_operator("NEG", BYTES),
        one_operator("FLOOR_DIV", BYTES, const(quantized(np.int8([7]), 0.5))),
        one_operator("WHERE", BYTES, outputs="Signed64"),
        one_operator("ADD", X, X, options=options("Add", fused_activation_function="TANH")),
        one_operator(
            "SOFTMAX", quantized(np.uint8([0, 0]), 0.1), options=options("Softmax", beta=1)
        ),
    ],
    ids=["neg", "floor_div", "where", "fused tanh", "softmax"],
)
def test_where_litert_departs_from_the_file_armviz_follows_and_warns(model):
    graph = av.load(model[0])
    (warning,) = graph.validate()
    assert not warning.is_error
    assert "so armviz does too" in warning.message
    np.testing.assert_array_equal(graph.run(model[1])["y0"], litert_outputs(*model)["y0"])


def test_16_bit_values_are_compared_on_their_own_scales():
    pair = quantized(np.int16([3, 3, 3]), 2), quantized(np.int16([23, 24, 25]), 0.25)
    assert_matches_litert("LESS", *pair, outputs="Boolean")


def test_a_scatter_with_an_offset_warns_that_versions_of_litert_differ():
    output = BYTES.info.with_shape(None)
    model, _ = one_operator("SCATTER_ND", ints([[2], [2]]), BYTES, ints([3, 4]), outputs=output)
    (warning,) = av.load(model).validate()
    assert "from version 2.5, LiteRT heeds the offset" in warning.message


@pytest.mark.parametrize("bits", [4, 8, 16])
def test_fake_quantization_breaks_ties_as_litert_does(bits):
    settings = options("FakeQuant", min=-1, max=1, num_bits=bits)
    model = one_operator("FAKE_QUANT", np.linspace(-2, 2, 1021, dtype="f"), options=settings)
    np.testing.assert_array_equal(
        av.load(model[0]).run(model[1])["y0"], litert_outputs(*model)["y0"]
    )


@pytest.mark.parametrize(("shape", "is_valid"), [((2, 1), True), ((), False)])
def test_squeeze_may_name_an_axis_from_both_ends(shape, is_valid):
    settings = options("Squeeze", squeeze_dims=[-1, len(shape) - 1])
    data, _ = one_operator("SQUEEZE", np.ones(shape, np.float32), options=settings)
    assert av.load(data).validate().ok == is_valid


def test_a_negative_shift_changes_nothing():
    assert_matches_litert("RIGHT_SHIFT", np.int32([-20, 20, 20]), np.int32([-1, -1, 2]))


def test_a_slice_of_the_sweep_agrees_with_litert():
    assert failures(tflite, seed=1, models=300) == []


def test_the_sweep_refuses_to_skip_an_operator(monkeypatch):
    monkeypatch.setitem(operator.table, "NEW_OPERATOR", None)
    with pytest.raises(LookupError, match="NEW_OPERATOR"):
        sweep.operators.__wrapped__()


def test_no_fix_hides_a_fault_by_forgetting_the_operator():
    model, _ = one_operator("RANDOM_UNIFORM", const(np.int32([2, -3])))
    (error,) = av.load(model).validate().errors
    assert not [fix.title for fix in error.fixes if ".operator" in fix.title]
