"""ONNX's recurrent layers, which pack all their gates' weights into one tensor."""

import math
from collections.abc import Callable, Sequence
from enum import auto
from typing import Any, ClassVar, TypeAlias

import numpy as np

from armviz.core.choice import Choice
from armviz.core.dims.dim import Whole
from armviz.core.errors import DataError
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import Floats, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, INDICES, Array
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.activations import ACTIVATIONS, ActivationFunction, Function, activation
from armviz.kernels.narrowing import rounded_to_bytes
from armviz.kernels.recurrent import Gate, LstmCell, clipped, gru_step, weighted
from armviz.layers._rules.agreement import Agreement

__all__ = ["Direction", "GateFunction", "Gru", "PackedLstm", "Rnn"]

Curve: TypeAlias = tuple[ActivationFunction, *tuple[float, ...]]
"""A function with its arguments."""
TimeStep: TypeAlias = Callable[..., Sequence[Array]]
"""From the input's part of the gates' sums, and the states, to the next states."""


class Direction(Choice):
    Forward = auto()
    Reverse = auto()
    Bidirectional = auto()


class GateFunction(Choice):
    Sigmoid = auto()
    Tanh = auto()
    Relu = auto()
    Affine = auto()
    LeakyRelu = auto()
    ThresholdedRelu = auto()
    ScaledTanh = auto()
    HardSigmoid = auto()
    Elu = auto()
    Softsign = auto()
    Softplus = auto()


_OTHER_NAMES = {
    GateFunction.Affine: ActivationFunction.Linear,
    GateFunction.ScaledTanh: ActivationFunction.TanH,
    GateFunction.Softplus: ActivationFunction.SoftReLu,
}
"""Where ONNX's name for an activation differs from Arm NN's in more than its case."""
_ACTIVATION_OF = {name: _OTHER_NAMES.get(name) or ActivationFunction(name) for name in GateFunction}


class _Sequence(Layer):
    """Runs a cell along a sequence, in one direction or both."""

    family = Family.Recurrent
    slots: ClassVar[tuple[Slot, ...]] = (
        Slot("input"),
        Slot("weights"),
        Slot("recurrent_weights"),
        Slot("bias", optional=True),
        Slot("sequence_lens", optional=True, data=False),
        Slot("initial_h", optional=True),
    )
    accepts = FLOATS
    keeps_axes = False
    in_armnn = False
    gate_count: ClassVar[int]
    usual_functions: ClassVar[tuple[GateFunction, ...]]
    states: ClassVar[tuple[str, ...]] = ("initial_h",)

    hidden_size: int | None = param(None, "Checked against the weights, if given.", low=0)
    direction: Direction = param(Direction.Forward, "Which way the sequence is read.")
    batch_first: bool = param(False, "Every input and output has the batch as its first axis.")
    clip: float = param(0.0, "Limits each gate's sums to ± this; 0 is off.", low=0, advanced=True)
    activations: tuple[GateFunction, ...] = param(
        (), "The cell's functions, for each direction in turn. Empty: the usual.", advanced=True
    )
    activation_alpha: Floats = param((), "For each function that takes an alpha.", advanced=True)
    activation_beta: Floats = param((), "For each function that takes a beta.", advanced=True)

    @property
    def _directions(self) -> int:
        return 2 if self.direction is Direction.Bidirectional else 1

    def output_count(self) -> int:
        return 1 + len(self.states)

    def output_names(self) -> Sequence[str]:
        return "every step", "last state", "last cell state"

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        sizes = self._match_inputs(site)
        time, ways, batch, units = (sizes[n] for n in ("time", "directions", "batch", "units"))
        if self.batch_first:
            return [[batch, time, ways, units], *[[batch, ways, units]] * len(self.states)]
        return [[time, ways, batch, units], *[[ways, batch, units]] * len(self.states)]

    def _match_inputs(self, site: Site) -> Agreement:
        needed = len(self.usual_functions) * self._directions
        if len(self.activations) not in (0, needed):
            text = f"activations must name {needed} functions, but has {len(self.activations)}"
            site.report(Code.FIELD_LENGTH, text, field="activations", suggest=[{"activations": ()}])
        sizes, recurrent = Agreement(site), site.input("recurrent_weights")
        sizes.fix("directions", self._directions)
        sizes.fix("units", self.term("hidden_size"))
        rows, both = f"{self.gate_count}·units", f"{2 * self.gate_count}·units"
        sizes.match(recurrent, "directions", "rows", "units")
        for name, factor in ((rows, self.gate_count), (both, 2 * self.gate_count), ("3·units", 3)):
            sizes.fix(name, sizes["units"] * factor)
        if recurrent.has_rank and recurrent.rank == 3:
            sizes.match(recurrent, "directions", rows, "units")
        sizes.match(site.input("weights"), "directions", rows, "features")
        sizes.match(site.optional("bias"), "directions", both)
        sizes.match(site.operands.get("peephole_weights"), "directions", "3·units")
        sizes.match(site.input(), *self._ordered("time"), "features")
        for state in self.states:
            sizes.match(site.optional(state), *self._ordered("directions"), "units")
        if lengths := site.optional("sequence_lens"):
            sizes.match(lengths, "batch")
            lengths.require_type(INDICES)
        return sizes

    def _ordered(self, axis: str) -> tuple[str, str]:
        return ("batch", axis) if self.batch_first else (axis, "batch")

    def compute(self, site: Site, *inputs: Any) -> list[Array]:
        given = dict(zip(site.operands, inputs, strict=True))
        order = (1, 0, 2) if self.batch_first else (0, 1, 2)
        x, (ways, rows, units) = given["input"].transpose(order), given["recurrent_weights"].shape
        bias = np.zeros((ways, 2 * rows), x.dtype) if given["bias"] is None else given["bias"]
        outputs = np.zeros((len(x), ways, x.shape[1], units), x.dtype)
        lengths = given["sequence_lens"]
        finals = np.zeros((len(self.states), *outputs.shape[1:]), x.dtype)
        for final, state in zip(finals, self.states, strict=True):
            if given[state] is not None:
                final[...] = given[state].transpose(order)
        for way in range(ways):
            step = self._step(given, way, bias[way, rows:])
            times = _times(len(x), lengths, way == 1 or self.direction is Direction.Reverse)
            sums = weighted(self._multiplied(x[times]), given["weights"][way], bias[way, :rows])
            outputs[:, way][times] = _unroll(step, sums, lengths, finals[:, way])
        if self.batch_first:
            outputs = outputs.transpose(2, 0, 1, 3)
        return [outputs, *(final.transpose(order) for final in finals)]

    def _step(self, given: dict[str, Any], way: int, recurrent_bias: Array) -> TimeStep:
        raise NotImplementedError

    def _multiplied(self, x: Array) -> Array:
        """The input or hidden state, as it meets its weights."""
        return x

    def _functions(self, way: int) -> list[Function]:
        return [activation(*curve) for curve in self.curves(way)]

    def curves(self, way: int) -> list[Curve]:
        """One direction's. Each function that takes an alpha or a beta uses up the next one."""
        supplies = iter(self.activation_alpha), iter(self.activation_beta)
        functions: list[Curve] = []
        for name in self.activations or self.usual_functions * self._directions:
            function = _ACTIVATION_OF[name]
            defaults = () if name is GateFunction.Tanh else ACTIVATIONS[function].defaults
            functions.append((function, *map(next, supplies, defaults)))
        count = len(self.usual_functions)
        return functions[way * count : (way + 1) * count]

    def _clipping(self, function: Function) -> Function:
        return (lambda x: function(clipped(x, self.clip))) if self.clip else function

    def macs(self, site: Site) -> Whole:
        matrices = (site.input(slot).known_dims for slot in ("weights", "recurrent_weights"))
        return math.prod(site.input().known_dims[:2]) * sum(map(math.prod, matrices))

    @classmethod
    def example(cls) -> Example:
        generator, rows = np.random.default_rng(0), 4 * cls.gate_count
        weights = {
            slot: (generator.integers(-3, 4, (1, rows, columns)) / 10).astype(np.float32)
            for slot, columns in (("weights", 3), ("recurrent_weights", 4))
        }
        return Example(cls(), {"input": TensorInfo((5, 1, 3)), **weights})


def _times(count: int, lengths: Array | None, backward: bool) -> slice | tuple[Array, Array]:
    """An index of the time steps in the order of reading. Each sequence starts at its own end."""
    if lengths is None:
        return slice(None, None, -1 if backward else 1)
    if (bad := lengths[(lengths < 0) | (lengths > count)]).size:
        raise DataError(f"sequence_lens must be from 0 to {count}, but holds {bad[0]}.")
    times, batch = np.ogrid[: lengths.max(initial=0), : len(lengths)]
    return np.where(backward & (times < lengths), lengths - 1 - times, times), batch


def _unroll(step: TimeStep, sums: Array, lengths: Array | None, finals: Array) -> Array:
    """The hidden state of every step. It takes `finals` from the first states to the last."""
    outputs = np.empty((len(sums), *finals.shape[1:]), finals.dtype)
    states: Sequence[Array] = list(finals.copy())
    for time, fed in enumerate(sums):
        states = step(fed, *states)
        if lengths is not None:
            finals[:, lengths == time + 1] = np.array(states)[:, lengths == time + 1]
            states = [np.where((time < lengths)[:, None], state, 0) for state in states]
        outputs[time] = states[0]
    if lengths is None:
        finals[...] = states
    else:
        finals[:, lengths == 0] = 0
    return outputs


@register
class Rnn(_Sequence):
    """The simplest recurrent layer: at each step of a time × batch × features sequence, the new
    hidden state is a function (tanh) of the weighted input plus the weighted previous state. The
    outputs are the hidden state of every step, and the last one."""

    gate_count = 1
    usual_functions = (GateFunction.Tanh,)

    def _step(self, given: dict[str, Any], way: int, recurrent_bias: Array) -> TimeStep:
        weights, function = given["recurrent_weights"][way], self._clipping(*self._functions(way))
        return lambda fed, hidden: [function(fed + hidden @ weights.T + recurrent_bias)]


@register
class Gru(_Sequence):
    """A gated recurrent unit, run over a time × batch × features sequence. A reset gate decides
    how much of the previous state goes into a candidate, and an update gate blends that candidate
    with the previous state. The weights' rows are in the order update, reset, candidate. The
    outputs are the hidden state of every step, and the last one."""

    gate_count = 3
    usual_functions = (GateFunction.Sigmoid, GateFunction.Tanh)

    linear_before_reset: bool = param(
        False, "The reset gate acts after the recurrent weights, as in PyTorch."
    )

    def _step(self, given: dict[str, Any], way: int, recurrent_bias: Array) -> TimeStep:
        functions = [self._clipping(function) for function in self._functions(way)]
        cell = given["recurrent_weights"][way], recurrent_bias, functions, self.linear_before_reset
        return lambda fed, hidden: [gru_step(fed, hidden, *cell)]


@register
class PackedLstm(_Sequence):
    """ONNX's LSTM: an Lstm run over a time × batch × features sequence, forward, in reverse or
    both ways. One tensor packs the weights of all gates, with rows in the order input, output,
    forget, cell. The outputs are the hidden state of every step, the last hidden state and the
    last cell state."""

    slots = (
        *_Sequence.slots,
        Slot("initial_c", optional=True),
        Slot("peephole_weights", optional=True),
    )
    gate_count = 4
    usual_functions = (GateFunction.Sigmoid, GateFunction.Tanh, GateFunction.Tanh)
    states = ("initial_h", "initial_c")

    input_forget: bool = param(False, "The forget gate is 1 − the input gate.")
    quantizes_inputs: bool = param(
        False,
        "Round the input and each hidden state to 8 bits, as DynamicQuantizeLSTM does.",
        advanced=True,
    )

    def _multiplied(self, x: Array) -> Array:
        return rounded_to_bytes(x) if self.quantizes_inputs else x

    def _step(self, given: dict[str, Any], way: int, recurrent_bias: Array) -> TimeStep:
        weights, peepholes = given["recurrent_weights"][way], given["peephole_weights"]
        opening, entering, leaving = self._functions(way)
        units = weights.shape[1]
        *gated, candidate = (slice(n * units, (n + 1) * units) for n in range(4))
        admit, emit, keep = (
            Gate(at, self._clipping(opening), None if peepholes is None else peepholes[way, at])
            for at in gated
        )
        cell_gate = Gate(candidate, self._clipping(entering))
        cell = LstmCell(
            weights, admit, None if self.input_forget else keep, cell_gate, emit, leaving
        )
        return lambda fed, hidden, state: cell.step(
            fed + recurrent_bias, self._multiplied(hidden), state
        )[:2]
