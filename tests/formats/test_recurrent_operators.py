"""Recurrent operators, against LiteRT and ONNX Runtime."""

import numpy as np
import pytest

import armviz as av
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from armviz.layers.recurrent._base import WEIGHTS
from tests.support.onnx_models import assert_matches_onnxruntime, one_node, onnxruntime_outputs
from tests.support.tflite_models import (
    assert_calls_match_litert,
    assert_matches_litert,
    const,
    litert_outputs,
    one_operator,
    options,
    quantized,
    variable,
)

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
TIME, BATCH, FEATURES, UNITS = 5, 2, 3, 4


def reals(*shape):
    return np.random.default_rng([*shape, 7]).uniform(-1, 1, shape).astype(np.float32)


def lstm_operands(x, variant, convert=lambda slot, real: real):
    """TFLite's 24 operands. `variant` names the options that are on."""
    outputs = 2 if "projection" in variant else UNITS
    sizes = {"units": UNITS, "features": FEATURES, "outputs": outputs}
    generator, weights = np.random.default_rng(1), []
    for slot, axes in WEIGHTS.items():
        is_off = (
            ("cifg" in variant and ("_input_" in slot or slot.startswith(("input_g", "input_l"))))
            or ("peephole" not in variant and slot.startswith("cell_to"))
            or ("projection" not in variant and slot.startswith("projection"))
            or ("norm" not in variant and "norm" in slot)
        )
        real = generator.uniform(-1, 1, [sizes[axis] for axis in axes]).astype(np.float32)
        weights.append(None if is_off else const(convert(slot, real)))
    states = {"output_state": (BATCH, outputs), "cell_state": (BATCH, UNITS)}
    variables = [variable(convert(k, np.zeros(shape, np.float32))) for k, shape in states.items()]
    return [convert("input", x), *weights[:-4], *variables, *weights[-4:]]


@pytest.mark.parametrize("function", ["TANH", "RELU", "RELU6"])
@pytest.mark.parametrize("variant", ["", "cifg peephole", "peephole projection norm", "cifg norm"])
def test_tflite_lstm(variant, function):
    shared = {"fused_activation_function": function, "cell_clip": 0.8, "proj_clip": 0.6}
    for name, x, chosen in [
        ("LSTM", reals(BATCH, FEATURES), options("LSTM", **shared)),
        (SEQUENCE, reals(BATCH, TIME, FEATURES), options("UnidirectionalSequenceLSTM", **shared)),
        (
            SEQUENCE,
            reals(TIME, BATCH, FEATURES),
            options("UnidirectionalSequenceLSTM", time_major=True, **shared),
        ),
    ]:
        assert_matches_litert(name, *lstm_operands(x, variant), options=chosen, tolerance=1e-4)


def test_a_tflite_lstm_takes_its_states_in_any_shape():
    operands = lstm_operands(reals(BATCH, TIME, FEATURES), "projection")
    operands[18:20] = variable(reals(BATCH * 2)), variable(reals(1, BATCH, UNITS))
    chosen = options("UnidirectionalSequenceLSTM", fused_activation_function="TANH")
    assert_matches_litert(SEQUENCE, *operands, options=chosen)


def test_tflite_int8_lstm():
    def convert(slot, real):
        dtype, scale = np.int8, 1 / 127
        if slot == "cell_state":
            dtype, scale = np.int16, 2**-11
        elif slot.endswith("bias"):
            dtype, scale = np.int32, 1 / 127**2
        return quantized(np.round(real / scale).astype(dtype), scale)

    assert_matches_litert(
        SEQUENCE,
        *lstm_operands(reals(BATCH, TIME, FEATURES), "", convert),
        options=options("UnidirectionalSequenceLSTM", fused_activation_function="TANH"),
        intermediates=[av.TensorInfo((0,), "QAsymmS8", 1 / 127)] * 5,
    )


@pytest.mark.parametrize("rank", [1, 2])
def test_tflite_svdf(rank):
    x, features, times, bias = reals(2, 3), reals(4, 3), reals(4, 5), reals(4 // rank)
    chosen = options("SVDF", rank=rank, fused_activation_function="RELU")
    operands = const(features), const(times), const(bias), variable(reals(2, 20))
    assert_matches_litert("SVDF", x, *operands, options=chosen)


def integer_svdf(bias_scale=2**-20, activation="RELU", offset=0):
    def whole(real, dtype, scale, offset=0):
        return quantized(np.round(real / scale).astype(dtype), scale, offset)

    bias = np.round(reals(2) * 2**20).astype(np.int32)
    return one_operator(
        "SVDF",
        whole(reals(2, 3), np.int8, 2**-6),
        const(whole(reals(4, 3), np.int8, 2**-6, offset)),
        const(whole(reals(4, 5), np.int16, 2**-10)),
        const(quantized(bias, bias_scale) if bias_scale else bias),
        variable(whole(reals(2, 20), np.int16, 2**-10)),
        outputs=av.TensorInfo(None, "QAsymmS8", 2**-5),
        options=options("SVDF", rank=2, fused_activation_function=activation),
    )


@pytest.mark.parametrize(("bias_scale", "warnings"), [(2**-20, 0), (None, 0), (2**-16, 1)])
def test_an_integer_svdf_takes_its_bias_in_steps_of_its_sums(bias_scale, warnings):
    model, feeds = integer_svdf(bias_scale)
    graph = av.load(model)
    assert (graph.validate().errors, len(graph.validate().warnings)) == ([], warnings)
    ours, theirs = graph.run(feeds).outputs["y0"], litert_outputs(model, feeds)["y0"]
    np.testing.assert_allclose(ours.astype(int), theirs, rtol=0, atol=1)


@pytest.mark.parametrize("fault", [{"activation": "NONE"}, {"offset": 3}])
def test_a_faulty_integer_svdf_runs_once_repaired(fault):
    model, feeds = integer_svdf(**fault)
    graph = av.load(model)
    (error,) = graph.validate().errors
    graph.apply(error.fixes[0])
    assert_calls_match_litert(graph, to_bytes(graph.snapshot(), ".tflite", validate), feeds)


def onnx_operands(kind, direction):
    ways, rows = 1 + (direction == "bidirectional"), UNITS * {"RNN": 1, "GRU": 3, "LSTM": 4}[kind]
    weights = [reals(ways, rows, FEATURES), reals(ways, rows, UNITS), reals(ways, 2 * rows)]
    states = [reals(ways, BATCH, UNITS)]
    if kind == "LSTM":
        states += [-states[0] / 2, const(reals(ways, 3 * UNITS))]
    return [reals(TIME, BATCH, FEATURES), *map(const, weights), None, *states]


def assert_onnx_matches(kind, operands, **attributes):
    count = 3 if kind == "LSTM" else 2
    assert_matches_onnxruntime(kind, *operands, outputs=count, hidden_size=UNITS, **attributes)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_onnx_directions_and_lengths(kind, direction):
    operands = onnx_operands(kind, direction)
    assert_onnx_matches(kind, operands[:3], direction=direction)
    for lengths in (None, np.int32([5, 2]), np.int32([0, 3])):
        operands[4] = lengths
        assert_onnx_matches(kind, operands, direction=direction)


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("RNN", {"clip": 0.4}),
        ("RNN", {"activations": ["Relu"]}),
        ("RNN", {"activations": ["Elu"], "activation_alpha": [0.7]}),
        ("GRU", {"clip": 0.4}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"activations": ["Sigmoid", "LeakyRelu"], "activation_alpha": [0.2]}),
        ("LSTM", {"clip": 0.4}),
        ("LSTM", {"input_forget": 1}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "Softsign", "ScaledTanh"],
                "activation_alpha": [0.3, 1.5],
                "activation_beta": [0.4, 0.6],
            },
        ),
    ],
)
def test_onnx_attributes(kind, attributes):
    assert_onnx_matches(kind, onnx_operands(kind, "forward"), **attributes)


def test_onnx_batch_first_is_the_same_run_transposed():
    operands = onnx_operands("GRU", "bidirectional")
    settings = {"outputs": 2, "hidden_size": UNITS, "direction": "bidirectional"}
    expected = onnxruntime_outputs(*one_node("GRU", *operands, **settings))
    operands[0], operands[5] = operands[0].swapaxes(0, 1), operands[5].swapaxes(0, 1)
    model, feeds = one_node("GRU", *operands, layout=1, **settings)
    outputs = av.load(model).run(feeds).outputs
    np.testing.assert_allclose(outputs["y0"], expected["y0"].transpose(2, 0, 1, 3), atol=1e-5)
    np.testing.assert_allclose(outputs["y1"], expected["y1"].swapaxes(0, 1), atol=1e-5)


def rnn_cell(units):
    weights = reals(units, 4), reals(units, units), reals(units)
    return *map(const, weights), variable(reals(2, units))


def test_a_tflite_rnn_step():
    settings = options("RNN", fused_activation_function="RELU")
    assert_matches_litert("RNN", reals(2, 4), *rnn_cell(3), options=settings)


@pytest.mark.parametrize("time_major", [False, True])
def test_a_tflite_sequence_rnn(time_major):
    x = reals(5, 2, 4) if time_major else reals(2, 5, 4)
    settings = options("SequenceRNN", time_major=time_major, fused_activation_function="TANH")
    assert_matches_litert("UNIDIRECTIONAL_SEQUENCE_RNN", x, *rnn_cell(3), options=settings)


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("cell", ["RNN", "LSTM"])
def test_a_tflite_bidirectional_operator(cell, time_major, merged):
    def gates(units, seed):
        shapes = [(units, 4)] * 4 + [(units, units)] * 4 + [None] * 3 + [(units,)] * 4 + [None] * 2
        return [shape and const(reals(n, *shape)[0]) for n, shape in enumerate(shapes, seed)]

    # There LiteRT's result varies from run to run after the first batch entry.
    batch = 1 if cell == "LSTM" and merged and not time_major else 2
    x = reals(5, batch, 4) if time_major else reals(batch, 5, 4)
    if cell == "RNN":
        operands = *rnn_cell(3), *rnn_cell(6), *[None] * 3
    else:
        states = [variable(reals(batch, 3))] * 4
        operands = *gates(3, 1), *gates(3, 20), *states, *[None] * 9
    fields = {"time_major": time_major, "merge_outputs": merged}
    settings = options(f"BidirectionalSequence{cell}", fused_activation_function="TANH", **fields)
    described = {"options": settings, "outputs": 1 if merged else 2}
    assert_matches_litert(f"BIDIRECTIONAL_SEQUENCE_{cell}", x, *operands, **described)
