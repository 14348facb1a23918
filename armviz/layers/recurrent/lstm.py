"""Arm NN's LSTM layers that compute on real values: Lstm and UnidirectionalSequenceLstm."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from armviz.core.cache import Rearranged, cached_on_site
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import NUMBERS, QUANTIZED, REALS, Array
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import listing
from armviz.kernels.activations import ActivationFunction, Function, activation, sigmoid
from armviz.kernels.recurrent import Gate, LstmCell, clipped, weighted
from armviz.layers.recurrent._base import (
    WEIGHT_SLOTS,
    GatedLayer,
    bias_slot,
    example_weights,
)

__all__ = ["Lstm", "UnidirectionalSequenceLstm"]


Item = TypeVar("Item")

_FUNCTIONS: dict[int, tuple[str, Function]] = {
    0: ("none", lambda x: x),  # Arm NN's kernel reads a stale buffer in this case.
    1: ("ReLu", activation(ActivationFunction.ReLu)),
    3: ("ReLu6", activation(ActivationFunction.BoundedReLu, 6, 0)),
    4: ("TanH", activation(ActivationFunction.TanH)),
    6: ("Sigmoid", activation(ActivationFunction.Sigmoid)),
}
_FUNCTION_CODES = listing((f"{code} ({name})" for code, (name, _) in _FUNCTIONS.items()), "or")


class _RealLstm(GatedLayer):
    """An LSTM that computes on real values. A state that is left out starts at zero."""

    slots = (
        Slot("input"),
        Slot("output_state_in", optional=True),
        Slot("cell_state_in", optional=True),
        *WEIGHT_SLOTS,
    )

    activation_func: int = param(
        1, f"Applied to the cell's input and output: {_FUNCTION_CODES}.", span=(0, 6)
    )
    clipping_thres_cell: float = param(0.0, "Limits the cell state to ± this; 0 is off.", low=0)
    clipping_thres_proj: float = param(0.0, "Limits the projection to ± this; 0 is off.", low=0)
    time_major: bool = param(False, "A sequence is time × batch × features, not batch first.")
    output_only: bool = param(
        False, "Gives the last output alone, as TFLite does.", extra=True, card=OnCard.NEVER
    )
    with_states: bool = param(
        False, "With output_only, the two states follow the output.", extra=True, card=OnCard.NEVER
    )

    def idle_fields(self) -> set[str]:
        idle = {name for name in self.fields() if name.endswith(("_scale", "_zero_point"))}
        idle |= set() if self.output_only else {"with_states"}
        return idle if self.projection_enabled else idle | {"clipping_thres_proj"}

    def changes_range(self) -> bool:
        return True

    def given(self, outputs: list[Item]) -> list[Item]:
        *_, output_state, cell_state, output = outputs
        if not self.output_only:
            return outputs
        return [output, output_state, cell_state] if self.with_states else [output]

    def _state_types(self, site: Site) -> tuple[TensorInfo, TensorInfo]:
        """The types of the output and the cell state. Integer models keep the cell in 16 bits."""
        x, cell = site.input(), site.optional("cell_state_in")
        if self.activation_func not in _FUNCTIONS:
            text = f"activation_func must be {_FUNCTION_CODES}, but is {self.activation_func}"
            repairs = [{"activation_func": code} for code in (4, 1)]
            site.report(Code.FIELD_VALUE, text, field="activation_func", suggest=repairs)
        for operand in site.inputs:
            operand.require_type(NUMBERS if operand.slot.endswith("bias") else REALS)
        own_type = cell is not None and x.dtype in QUANTIZED and cell.dtype in QUANTIZED
        shared = [state for state in site.data_inputs if state is not cell or not own_type]
        info = site.common_type(shared, REALS)
        return info, cell.info if cell else info

    def _run(self, site: Site, x: Array, inputs: Sequence[Any]) -> list[Array]:
        """The last gates, output state and cell state, and every output. `x` has time first."""
        given = dict(zip(list(site.operands)[1:], inputs, strict=True))
        cell = self._cell(site, given)
        bias = np.concatenate([given[bias_slot(gate)] for gate in self.gates])
        weights = self._packed(site, given, "input")
        sums = weighted(x, weights, None if self.layer_norm_enabled else bias)
        units, width = given["recurrent_to_cell_weights"].shape
        hidden, state = (
            np.zeros((x.shape[1], size), x.dtype) if given[slot] is None else given[slot]
            for slot, size in (("output_state_in", width), ("cell_state_in", units))
        )
        outputs, gates = np.empty((*x.shape[:2], width), x.dtype), [state]
        rounds = any(operand.info.is_quantized for operand in site.data_inputs)
        for time, fed in enumerate(sums):
            hidden, state, gates = cell.step(fed, hidden, state)
            if self.projection_enabled:
                hidden = weighted(
                    hidden[None], given["projection_weights"], given["projection_bias"]
                )
                hidden = clipped(hidden[0], self.clipping_thres_proj)
            outputs[time] = hidden
            if rounds and time + 1 < len(sums):
                hidden = _as_stored(hidden, site.optional("output_state_in"))
                state = _as_stored(state, site.optional("cell_state_in"))
        return [np.concatenate(gates, axis=1), hidden, state, outputs]

    def _packed(self, site: Site, given: Mapping[str, Array], source: str) -> Array:
        parts = (given[f"{source}_to_{gate}_weights"] for gate in self.gates)
        return _packings(site)[source].of(*parts)

    def _cell(self, site: Site, given: Mapping[str, Array]) -> LstmCell:
        units, (_, function) = len(given["cell_bias"]), _FUNCTIONS[self.activation_func]
        gates = {}
        for position, gate in enumerate(self.gates):
            norm = given[f"{gate}_layer_norm_weights"], given[bias_slot(gate)]
            gates[gate] = Gate(
                slice(position * units, (position + 1) * units),
                function if gate == "cell" else sigmoid,
                given.get(f"cell_to_{gate}_weights") if self.peephole_enabled else None,
                norm if self.layer_norm_enabled else None,
            )
        return LstmCell(
            self._packed(site, given, "recurrent"),
            gates.get("input"),
            gates["forget"],
            gates["cell"],
            gates["output"],
            function,
            self.clipping_thres_cell,
        )

    @classmethod
    def _example(cls, shape: tuple[int, ...]) -> Example:
        layer = cls(activation_func=4, cifg_enabled=False)
        weights = example_weights(layer.used_weights(), {"units": 4, "outputs": 4, "features": 3})
        states = dict.fromkeys(("output_state_in", "cell_state_in"), np.zeros((2, 4), np.float32))
        return Example(layer, {"input": TensorInfo(shape), **states, **weights})


@cached_on_site
def _packings(site: Site) -> dict[str, Rearranged]:
    return {name: Rearranged(lambda *parts: np.vstack(parts)) for name in ("input", "recurrent")}


def _as_stored(real: Array, state: Operand | None) -> Array:
    """A quantized state is rounded and clamped between steps, since it is stored."""
    if state is None or not state.info.is_quantized:
        return real
    return decode(encode(real, state.info), state.info)


@register
class Lstm(_RealLstm):
    """One time step of a long short-term memory. From the input and the previous output, a forget
    gate decides how much of the cell state to keep, an input gate how much new content to add,
    and an output gate how much of the cell to show. The outputs are a scratch tensor (here, the
    gates' values side by side), the output state, the cell state and the output."""

    def idle_fields(self) -> set[str]:
        return super().idle_fields() | {"time_major"}

    def output_names(self) -> Sequence[str]:
        return self.given(["scratch", "output state", "cell state", "output"])

    def output_types(self, site: Site) -> Sequence[TensorInfo]:
        output, cell = self._state_types(site)
        return self.given([output, output, cell, output])

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        sizes = self.match_inputs(site, "batch", "features")
        batch, units = sizes["batch"], sizes["units"]
        output = [batch, sizes[self.output_axis]]
        return self.given([[batch, units * len(self.gates)], output, [batch, units], output])

    def compute(self, site: Site, x: Array, *others: Array | None) -> list[Array]:
        gates, hidden, state, _ = self._run(site, x[None], others)
        return self.given([gates, hidden, state, hidden])

    @classmethod
    def example(cls) -> Example:
        return cls._example((2, 3))


@register
class UnidirectionalSequenceLstm(_RealLstm):
    """An Lstm run over a whole sequence, each step starting from the states that the last one
    left. The input is batch × time × features, or has time first with `time_major`. The outputs
    are the last output state, the last cell state, and the output of every step."""

    def output_names(self) -> Sequence[str]:
        return self.given(["output state", "cell state", "output"])

    def output_types(self, site: Site) -> Sequence[TensorInfo]:
        output, cell = self._state_types(site)
        return self.given([output, cell, output])

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        leading = ("time", "batch") if self.time_major else ("batch", "time")
        sizes, last = self.match_inputs(site, *leading, "features"), self.output_axis
        shapes = (("batch", last), ("batch", "units"), (*leading, last))
        return self.given([[sizes[axis] for axis in shape] for shape in shapes])

    def compute(self, site: Site, x: Array, *others: Array | None) -> list[Array]:
        order = (0, 1, 2) if self.time_major else (1, 0, 2)
        _, hidden, state, outputs = self._run(site, x.transpose(order), others)
        return self.given([hidden, state, outputs.transpose(order)])

    @classmethod
    def example(cls) -> Example:
        return cls._example((2, 5, 3))
