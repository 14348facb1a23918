"""Recurrent layers, unrolled. Arm NN has no GRU, and its LSTM never writes its final states."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from armviz import layers as L
from armviz.formats.exporter.refusals import Inexpressible, unrolled
from armviz.kernels.recurrent import LAYER_NORM_EPS
from armviz.layers.recurrent._base import bias_slot
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.rules.arithmetic import activated
from armviz.rewrites.port.rules.logic import is_nonzero
from armviz.rewrites.port.rules.matrices import dense
from armviz.rewrites.port.values import FLOAT32, Value, concat, stack

_Function: TypeAlias = Callable[[Value], Value]
_Cell: TypeAlias = Callable[..., Sequence[Value]]
"""From the input's part of the gates' sums, and the states, to the next states."""
_Sequence: TypeAlias = L.Rnn | L.Gru | L.PackedLstm

_CELL_FUNCTIONS: dict[int, _Function] = {
    0: lambda x: x,
    1: lambda x: x.activation("ReLu"),
    3: lambda x: x.clip(0, 6),
    4: lambda x: x.activation("TanH", 1, 1),
    6: lambda x: x.activation("Sigmoid"),
}


def _clipped(x: Value, limit: float) -> Value:
    return x.clip(-limit, limit) if limit else x


def _entry(x: Value, position: int) -> Value:
    return x.sliced(0, position, 1).reshape(x.shape[1:])


def _unrolled(cell: _Cell, sums: Value, states: Sequence[Value], backward: bool) -> list[Value]:
    """The first state after each step, and then the final states."""
    steps = {}
    for time in unrolled(sums.shape[0])[:: -1 if backward else 1]:
        states = cell(_entry(sums, time), *states)
        steps[time] = states[0]
    return [stack([steps[time] for time in sorted(steps)], 0), *states]


def _cell(at: Original, layer: _Sequence, way: int, bias: Value | None) -> _Cell:
    weights, curves = _entry(at.real("recurrent_weights"), way), layer.curves(way)

    def gate(role: int, sums: Value) -> Value:
        return activated(_clipped(sums, layer.clip), *curves[role])

    def plain(fed: Value, hidden: Value) -> list[Value]:
        return [gate(0, fed + dense(hidden, weights, bias))]

    if isinstance(layer, L.Gru):
        return _gru_cell(weights, bias, gate, layer.linear_before_reset)
    if not isinstance(layer, L.PackedLstm):
        return plain
    given, couples = at.optional("peephole_weights"), layer.input_forget
    peepholes = _entry(given, way).split(0, 3) if given else None

    def lstm(fed: Value, hidden: Value, state: Value) -> list[Value]:
        sums = (fed + dense(hidden, weights, bias)).split(1, 4)

        def opened(part: int, seen: Value) -> Value:
            return gate(0, sums[part] + seen * peepholes[part] if peepholes else sums[part])

        admit = opened(0, state)
        state = (1 - admit if couples else opened(2, state)) * state + admit * gate(1, sums[3])
        return [opened(1, state) * activated(state, *curves[2]), state]

    return lstm


def _gru_cell(
    weights: Value, bias: Value | None, gate: Callable[[int, Value], Value], resets_last: bool
) -> _Cell:
    units = weights.shape[1]
    gating, recalling = (
        (weights.sliced(0, *rows), bias and bias.sliced(0, *rows))
        for rows in ((0, 2 * units), (2 * units, units))
    )

    def step(fed: Value, hidden: Value) -> list[Value]:
        update, reset = gate(0, fed.sliced(1, 0, 2 * units) + dense(hidden, *gating)).split(1, 2)
        recalled = (
            reset * dense(hidden, *recalling) if resets_last else dense(reset * hidden, *recalling)
        )
        candidate = gate(1, fed.sliced(1, 2 * units, units) + recalled)
        return [candidate + update * (hidden - candidate)]

    return step


def _unrolled_sequence(at: Original, layer: _Sequence) -> Result:
    order = (1, 0, 2) if layer.batch_first else (0, 1, 2)
    x, (ways, _, units) = at.x.transpose(order), at.real("recurrent_weights").shape
    if at.has("sequence_lens") and not np.all(at.array("sequence_lens") == x.shape[0]):
        raise Inexpressible("Arm NN cannot run sequences of different lengths")
    if vars(layer).get("quantizes_inputs"):
        raise Inexpressible("Arm NN cannot choose a scale for each step")
    zeros = x.like(np.zeros((ways, x.shape[1], units)))
    firsts = [at.real(slot).transpose(order) if at.has(slot) else zeros for slot in layer.states]
    passes = []
    for way in range(ways):
        biases = _entry(at.real("bias"), way).split(0, 2) if at.has("bias") else [None, None]
        sums = dense(x, _entry(at.real("weights"), way), biases[0])
        states = [_entry(first, way) for first in firsts]
        backward = way == 1 or layer.direction == "Reverse"
        passes.append(_unrolled(_cell(at, layer, way, biases[1]), sums, states, backward))
    steps, *finals = zip(*passes, strict=True)
    outputs = stack(steps, 1).transpose((2, 0, 1, 3) if layer.batch_first else range(4))
    return [outputs, *(stack(final, 0).transpose(order) for final in finals)]


def _layer_normalized(x: Value) -> Value:
    centred = x - x.reduce("Mean", [1])
    variance = (centred * centred).reduce("Mean", [1])
    eps_if_flat = is_nonzero(variance).linear(-LAYER_NORM_EPS, LAYER_NORM_EPS)
    return centred / (variance + eps_if_flat).unary("Sqrt")


def _lstm_cell(at: Original, layer: L.Lstm | L.UnidirectionalSequenceLstm) -> _Cell:
    weights = concat([at.real(f"recurrent_to_{gate}_weights") for gate in layer.gates], 0)
    function = _CELL_FUNCTIONS[layer.activation_func]

    def step(fed: Value, _: Value, hidden: Value, state: Value) -> list[Value]:
        """The first state is the output itself, which the second holds as it is stored."""
        parts = (fed + dense(hidden, weights)).split(1, len(layer.gates))
        sums = dict(zip(layer.gates, parts, strict=True))

        def opened(gate: str, seen: Value) -> Value:
            x = sums[gate]
            if layer.peephole_enabled and gate != "cell":
                x = x + seen * at.real(f"cell_to_{gate}_weights")
            if layer.layer_norm_enabled:
                x = _layer_normalized(x) * at.real(f"{gate}_layer_norm_weights")
            x = x + at.real(bias_slot(gate))
            return function(x) if gate == "cell" else x.activation("Sigmoid")

        keep = opened("forget", state)
        admit = opened("input", state) if "input" in sums else 1 - keep
        state = _clipped(keep * state + admit * opened("cell", state), layer.clipping_thres_cell)
        hidden = opened("output", state) * function(state)
        if layer.projection_enabled:
            hidden = dense(hidden, at.real("projection_weights"), at.optional("projection_bias"))
            hidden = _clipped(hidden, layer.clipping_thres_proj)
        return [
            hidden,
            _as_kept(at, "output_state_in", hidden),
            _as_kept(at, "cell_state_in", state),
        ]

    return step


def _as_kept(at: Original, slot: str, state: Value) -> Value:
    """A quantized state is rounded between steps."""
    is_rounded = at.has(slot) and at.site.input(slot).info.is_quantized
    return state.converted(at.stored(slot).type).converted(FLOAT32) if is_rounded else state


def _unrolled_lstm(at: Original, layer: L.Lstm | L.UnidirectionalSequenceLstm) -> Result:
    if "scratch" in layer.output_names():
        return None
    order = (0, 1, 2) if layer.time_major or at.x.rank == 2 else (1, 0, 2)
    x = at.x.reshape((1, *at.x.shape)[-3:]).transpose(order)
    units, width = at.real("recurrent_to_cell_weights").shape
    hidden, state = (
        at.optional(slot) or x.like(np.zeros((x.shape[1], size)))
        for slot, size in (("output_state_in", width), ("cell_state_in", units))
    )
    hidden, state = hidden.reshape([x.shape[1], width]), state.reshape([x.shape[1], units])
    sums = dense(x, concat([at.real(f"input_to_{gate}_weights") for gate in layer.gates], 0))
    outputs, _, hidden, state = _unrolled(
        _lstm_cell(at, layer), sums, [hidden, hidden, state], False
    )
    results = {"output": outputs.transpose(order), "output state": hidden, "cell state": state}
    return [results[name] for name in layer.output_names()]


RULES = [
    Rule((L.Rnn, L.Gru, L.PackedLstm), _unrolled_sequence),
    Rule((L.Lstm, L.UnidirectionalSequenceLstm), _unrolled_lstm),
]
