"""Arm NN's integer LSTM layers. They have rules, but no workload."""

import math
from collections.abc import Iterable, Sequence

from armviz.core.dims.dim import Whole
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Family, Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.quantization import encode
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.layers._rules.agreement import Agreement
from armviz.layers.recurrent._base import (
    GATES,
    WEIGHT_SLOTS,
    GatedLayer,
    basic_slots,
    example_weights,
    match_weights,
)

__all__ = ["QLstm", "QuantizedLstm"]

_BASIC = [slot for gate in GATES for slot in basic_slots(gate)]


@register
class QLstm(GatedLayer):
    """One time step of an Lstm in integers: the input and output are QAsymmS8, the matrices
    QSymmS8 and the cell state QSymmS16. The outputs are the output state, the cell state and the
    output. armviz checks its shapes and types, but has no workload for it."""

    slots = (Slot("input"), Slot("output_state_in"), Slot("cell_state_in"), *WEIGHT_SLOTS)

    cell_clip: float = param(0.0, "Limits the cell state to ± this; 0 is off.", low=0)
    projection_clip: float = param(0.0, "Limits the projection to ± this; 0 is off.", low=0)

    def idle_fields(self) -> set[str]:
        return set() if self.projection_enabled else {"projection_clip"}

    def output_names(self) -> Sequence[str]:
        return "output state", "cell state", "output"

    def output_types(self, site: Site) -> Sequence[TensorInfo]:
        output, cell = _state_types(site, DataType.QAsymmS8, DataType.QSymmS8)
        return [output, cell, output]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        sizes = self.match_inputs(site, "batch", "features")
        return [[sizes["batch"], sizes[n]] for n in (self.output_axis, "units", self.output_axis)]

    @classmethod
    def example(cls) -> Example:
        return _example(cls(), cls().used_weights(), DataType.QAsymmS8, DataType.QSymmS8)


@register
class QuantizedLstm(Layer):
    """One time step of a plain Lstm in integers, with no options: the input, output and matrices
    are QAsymmU8 and the cell state is QSymmS16. The outputs are the cell state and the output.
    armviz checks its shapes and types, but has no workload for it."""

    family = Family.Recurrent
    slots = (
        Slot("input"),
        Slot("cell_state_in"),
        Slot("output_state_in"),
        *(Slot(name, data=False) for name in _BASIC),
    )
    keeps_axes = False

    def output_names(self) -> Sequence[str]:
        return "cell state", "output"

    def output_types(self, site: Site) -> Sequence[TensorInfo]:
        output, cell = _state_types(site, DataType.QAsymmU8, DataType.QAsymmU8)
        return [cell, output]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        sizes = Agreement(site)
        match_weights(site, sizes, _BASIC, projects=False)
        sizes.match(site.input(), "batch", "features")
        for state in site.data_inputs[1:]:
            sizes.match(state, "batch", "units")
        return [[sizes["batch"], sizes["units"]]] * 2

    def macs(self, site: Site) -> Whole:
        matrices = (site.input(slot).known_dims for slot in _BASIC if slot.endswith("weights"))
        return site.input().known_dims[0] * sum(map(math.prod, matrices))

    @classmethod
    def example(cls) -> Example:
        return _example(cls(), _BASIC, DataType.QAsymmU8, DataType.QAsymmU8)


def _slot_type(slot: str, activations: DataType, matrices: DataType) -> DataType:
    if slot in ("input", "output_state_in"):
        return activations
    if slot.endswith("bias"):
        return DataType.Signed32
    is_matrix = slot.startswith(("input_to", "recurrent_to", "projection"))
    return matrices if is_matrix else DataType.QSymmS16


def _state_types(site: Site, activations: DataType, matrices: DataType) -> list[TensorInfo]:
    for operand in site.inputs:
        operand.require_type(frozenset({_slot_type(operand.slot, activations, matrices)}))
    return [site.input(state).info for state in ("output_state_in", "cell_state_in")]


def _example(
    layer: Layer, weights: Iterable[str], activations: DataType, matrices: DataType
) -> Example:
    def info(slot: str, shape: tuple[int, ...]) -> TensorInfo:
        dtype = _slot_type(slot, activations, matrices)
        return TensorInfo(shape, dtype, 1 / 128, 128 if dtype is DataType.QAsymmU8 else 0)

    shapes = {"input": (2, 3), "output_state_in": (2, 4), "cell_state_in": (2, 4)}
    inputs: dict[str, TensorInfo | Tensor | Array] = {k: info(k, s) for k, s in shapes.items()}
    for slot, real in example_weights(weights, {"units": 4, "outputs": 4, "features": 3}).items():
        held = info(slot, real.shape)
        inputs[slot] = Tensor(held, encode(real, held))
    return Example(layer, inputs)
