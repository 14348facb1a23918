"""Seeds for the recurrent operators."""

import numpy as np

from scripts.sweeps.tflite.seeds.drawing import Draw, integers, seed
from scripts.sweeps.tflite.specimen import Specimen, Tensor
from tests.support.tflite_models import options


def _weights(d: Draw, *shape: int) -> Tensor:
    weights = d.tensor(shape, "constant")
    return (
        weights if weights.array.dtype.kind != "f" else weights.like(weights.array / 8, "constant")
    )


def _state(d: Draw, *shape: int) -> Tensor:
    return d.tensor(()).like(np.zeros(shape), "variable")


def _sequence(d: Draw, batch: int, features: int, time_major: bool) -> Tensor:
    if d.operator in ("LSTM", "RNN"):
        return d.tensor([batch, features])
    time = d.whole(1, 3)
    return d.tensor([time, batch, features] if time_major else [batch, time, features])


def _gates(d: Draw, features: int, units: int, outputs: int) -> list[Tensor | None]:
    """An LSTM's 17 weights and biases."""
    is_coupled, has_peepholes = d.flag(0.3), d.flag(0.3)

    def each_gate(count: int, *shape: int) -> list[Tensor | None]:
        return [None if is_coupled and n == 0 else _weights(d, *shape) for n in range(count)]

    return [
        *each_gate(4, units, features),
        *each_gate(4, units, outputs),
        *(each_gate(3, units) if has_peepholes else [None] * 3),
        *each_gate(4, units),
        *([None] * 2 if outputs == units else [_weights(d, outputs, units), _weights(d, outputs)]),
    ]


@seed("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM", "float32")
def lstm(d: Draw) -> Specimen:
    (batch, features, units), ways = d.shape(3, 3), 1 + d.operator.startswith("BI")
    outputs, time_major = d.pick(units, units, units + 1), d.flag()
    fields = {"fused_activation_function": "TANH", "cell_clip": d.pick(0, 0, 0.8)}
    if d.operator != "LSTM":
        fields["time_major"] = time_major
    inputs = [_sequence(d, batch, features, time_major)]
    inputs += [each for _ in range(ways) for each in _gates(d, features, units, outputs)]
    inputs += [_state(d, batch, size) for size in (outputs, units) * ways]
    inputs += [None] * (9 if ways == 2 else d.pick(0, 4))
    table = d.operator.title().replace("_", "").replace("Lstm", "LSTM")
    return Specimen(inputs, [d.output() for _ in range(ways)], options(table, **fields))


@seed("RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN", "float32")
def rnn(d: Draw) -> Specimen:
    (batch, features, units), time_major = d.shape(3, 3), d.flag()
    table = {"R": "RNN", "U": "SequenceRNN", "B": "BidirectionalSequenceRNN"}[d.operator[0]]
    fields = {"fused_activation_function": d.pick("TANH", "RELU")}
    if d.operator != "RNN":
        fields["time_major"] = time_major
    inputs, ways = [_sequence(d, batch, features, time_major)], 1 + d.operator.startswith("BI")
    for _ in range(ways):
        inputs += [_weights(d, units, features), _weights(d, units, units), _weights(d, units)]
        inputs.append(_state(d, batch, units))
    inputs += [None] * 3 * (ways - 1)
    return Specimen(inputs, [d.output() for _ in range(ways)], options(table, **fields))


@seed("SVDF", "float32 qint8")
def svdf(d: Draw) -> Specimen:
    (batch, features, units, memory), rank = d.shape(4, 4), d.whole(1, 2)
    if d.is_quantized:
        return _integer_svdf(d, batch, features, units, memory, rank)
    weights = [_weights(d, units * rank, size) for size in (features, memory)]
    state = _state(d, batch, units * rank * memory)
    settings = options("SVDF", rank=rank, fused_activation_function=d.pick("NONE", "RELU"))
    inputs = [d.tensor([batch, features]), *weights, _weights(d, units), state]
    return Specimen(inputs, [d.output()], settings)


def _integer_svdf(
    d: Draw, batch: int, features: int, units: int, memory: int, rank: int
) -> Specimen:
    """Its kernel demands a ReLU. The state and the time weights have 16 bits."""
    filters = units * rank
    weights = d.tensor([filters, features], "constant")
    times = d.tensor([filters, memory], "constant", "qint16")
    weights.zero_points, times.array = [0], times.array // 16
    state = Tensor(np.zeros((batch, filters * memory), np.int16), "variable", [2**-8], [0])
    bias = integers(d.rng.integers(-(2**20), 2**20, units))
    bias.scales, bias.zero_points = [state.scales[0] * times.scales[0]], [0]
    inputs = [d.tensor([batch, features]), weights, times, bias, state]
    settings = options("SVDF", rank=rank, fused_activation_function="RELU")
    return Specimen(inputs, [d.output(widen=2)], settings)
