"""One time step of each kind of recurrent cell, on real values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from armviz.core.tensors.dtypes import Array
from armviz.kernels.activations import Function

LAYER_NORM_EPS = 1e-8


def clipped(x: Array, limit: float) -> Array:
    """A limit of 0 is no limit."""
    return x.clip(*_ends(limit, x.dtype)) if limit > 0 else x


@lru_cache(maxsize=64)
def _ends(limit: float, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """NumPy takes arrays in half the time of Python's numbers."""
    return np.array(-limit, dtype), np.array(limit, dtype)


class Gate(NamedTuple):
    """One gate of an LSTM: where its sums lie among those of all gates, and what acts on them."""

    columns: slice
    function: Function
    peephole: Array | None = None
    layer_norm: tuple[Array, Array] | None = None
    """The weights, and the bias that comes after them."""

    def __call__(self, sums: Array, cell: Array) -> Array:
        x = sums[:, self.columns]
        if self.peephole is not None:
            x = x + self.peephole * cell
        if self.layer_norm is not None and x.size:
            weights, bias = self.layer_norm
            variance = x.var(axis=1, keepdims=True)
            deviation = np.sqrt(np.where(variance == 0, LAYER_NORM_EPS, variance))
            x = (x - x.mean(axis=1, keepdims=True)) / deviation * weights + bias
        return self.function(x)


@dataclass(frozen=True)
class LstmCell:
    """If the input gate or the forget gate is left out, it is 1 minus the other."""

    recurrent_weights: Array
    input_gate: Gate | None
    forget_gate: Gate | None
    cell_gate: Gate
    output_gate: Gate
    function: Function
    cell_clip: float = 0.0

    def step(self, fed: Array, hidden: Array, cell: Array) -> tuple[Array, Array, list[Array]]:
        """The next hidden and cell state, and the gates. `fed` is the input's part of the sums."""
        sums = hidden.dot(self.recurrent_weights.T)
        sums += fed
        # One call for all gates is much cheaper than one each, where they allow it. The input,
        # forget and output gates always have the same parts and function.
        last = self.output_gate
        shared = last.function(sums) if last.peephole is None and last.layer_norm is None else None
        opened = []
        for gate in (self.input_gate, self.forget_gate):
            if gate:
                opened.append(gate(sums, cell) if shared is None else shared[:, gate.columns])
        admit = opened[0] if self.input_gate else 1 - opened[0]
        keep = opened[-1] if self.forget_gate else 1 - opened[-1]
        candidate = self.cell_gate(sums, cell)
        cell = clipped(keep * cell + admit * candidate, self.cell_clip)
        emit = last(sums, cell) if shared is None else shared[:, last.columns]
        return emit * self.function(cell), cell, [*opened, candidate, emit]


def gru_step(
    fed: Array,
    hidden: Array,
    weights: Array,
    bias: Array,
    functions: Sequence[Function],
    linear_before_reset: bool,
) -> Array:
    """`weights` and `bias` are the recurrent ones, for the update, reset and hidden gates."""
    units = hidden.shape[1]
    split = 2 * units
    at_once = len(weights) if linear_before_reset else split
    sums = hidden.dot(weights[:at_once].T)
    sums += bias[:at_once]
    gates = functions[0](fed[:, :split] + sums[:, :split])
    update, reset = gates[:, :units], gates[:, units:]
    if linear_before_reset:
        recalled = reset * sums[:, split:]
    else:
        recalled = (reset * hidden) @ weights[split:].T + bias[split:]
    candidate = functions[1](fed[:, split:] + recalled)
    return np.asarray(candidate + update * (hidden - candidate))


def weighted(x: Array, weights: Array, bias: Array | None) -> Array:
    """The input's part of the gates' sums for every time step, in one matrix product."""
    steps, batch, features = x.shape
    sums = x.reshape(steps * batch, features) @ weights.T
    if bias is not None:
        sums += bias
    return np.asarray(sums.reshape(steps, batch, len(weights)))
