"""What convolutions and FullyConnected share: weights, a bias and a fused activation."""

import math
from functools import partial
from typing import ClassVar

import numpy as np

from armviz.core.cache import Rearranged, cached_on_site
from armviz.core.formulas import applied, plus, weighted_sum
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Slot
from armviz.core.reading import Formula, Patch
from armviz.core.tensors.dtypes import FLOATS, INDICES, NUMBERS, Array, DataType
from armviz.core.tensors.sizes import Size
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.vectors import as_row
from armviz.layers._rules.agreement import may_have
from armviz.layers._rules.fused_activation import (
    FusedActivation,
    activate,
    fused_activation_param,
)
from armviz.layers._rules.steps import StepSums, step_sums

_BYTES = frozenset({DataType.QAsymmU8, DataType.QAsymmS8, DataType.QSymmS8})


class Weighted(Layer):
    """A layer that sums products with weights, and adds a bias to each output channel."""

    slots: ClassVar[tuple[Slot, ...]] = (
        Slot("input"),
        Slot("weights", data=False),
        Slot("bias", optional=True, data=False),
    )

    bias_enabled: bool | None = param(
        None,
        "Whether a bias is added. Left out, it is if one is connected.",
        card=OnCard.NEVER,
        advanced=True,
    )
    fused_activation: FusedActivation | None = fused_activation_param()

    def changes_range(self) -> bool:
        return True

    def output_type(self, site: Site) -> TensorInfo | DataType:
        x, weights, bias = site.input(), site.input("weights"), site.optional("bias")
        x.require_type(self.accepts)
        if site.dialect.mixed_types:  # Such as float or 16-bit inputs with 8-bit weights.
            weights.require_type(NUMBERS)
        else:
            _require_type(weights, _BYTES if x.dtype in _BYTES else frozenset({x.dtype}), x)
        if bias is not None:
            _check_bias_type(site, x, bias)
        return x.info

    def check_channels(self, site: Site, channels: Size, weights_axis: int) -> None:
        """Check the bias and any per-axis scales against the output channels."""
        weights, bias = site.input("weights"), site.optional("bias")
        scaled = weights.fact.info.quantization_dim
        if scaled is not None and weights.has_rank and scaled % weights.rank != weights_axis:
            site.report(
                Code.QUANTIZATION,
                f"per-axis scales must run along the output channels, axis {weights_axis} of the "
                f"weights, but those of {weights.name} run along axis {scaled}",
                clashes=[weights.at(weights_axis)],
            )
        if self.bias_enabled is not None and self.bias_enabled != (bias is not None):
            state = "none is connected" if bias is None else f"{bias.name} is connected as one"
            site.report(
                Code.INPUT_COUNT,
                f"bias_enabled must say whether there is a bias, but it is {self.bias_enabled} "
                f"and {state}",
                field="bias_enabled",
                suggest=[{"bias_enabled": bias is not None}],
            )
        if bias and bias.has_rank and not _is_vector(site, bias, channels):
            site.report(
                Code.CHANNELS,
                f"the bias needs one value for each of the {channels} output channels, "
                f"but {bias} and {weights}",
                clashes=[bias.at(0 if bias.rank == 1 else None), weights.at(weights_axis)],
            )

    def in_steps(self, site: Site) -> StepSums | None:
        layout = getattr(self, "data_layout", None)
        return step_sums(site, ("input", "weights"), layout is None or layout.channels_last)

    def finish(self, site: Site, sums: Array, bias: Array | None) -> Array:
        """Add the bias to fresh sums, whose channels are last, and activate them in place."""
        if bias is not None and sums.size:
            row = _bias_row(site).of(bias)
            rows = sums.reshape(-1, len(row))
            rows += row.astype(sums.dtype, copy=False)
            sums = rows.reshape(sums.shape)
        return activate(sums, self.fused_activation)

    def weighted_formula(self, x: Patch, weights: Array, bias: Patch | None) -> Formula:
        """The arithmetic of one sum. The weights line up with the input's patch."""
        text = weighted_sum(weights, x.values)
        text = text if bias is None else plus(text, bias.value)
        return Formula(applied(self.fused_activation, text), {"input": weights})


@cached_on_site
def _bias_row(site: Site) -> Rearranged:
    return Rearranged(partial(as_row, size=math.prod(site.known_output_shape())))


def _is_vector(site: Site, bias: Operand, length: Size) -> bool:
    if bias.rank != 1 and not site.dialect.flexible_ranks:
        return False
    return (
        may_have(bias, [*[1] * (bias.rank - 1), length])
        if bias.rank
        else not length.differs_from(1)
    )


def _require_type(operand: Operand, among: frozenset[DataType], x: Operand) -> None:
    try:
        operand.require_type(among)
    except Fault as fault:
        text = f"since {x.name} is {x.dtype}, {fault.text}"
        raise Fault(Code.INPUT_TYPE, text, clashes=[operand.at(), x.at()]) from None


def _check_bias_type(site: Site, x: Operand, bias: Operand) -> None:
    if x.dtype in FLOATS:
        _require_type(bias, FLOATS if site.dialect.mixed_types else frozenset({x.dtype}), x)
        return
    _require_type(bias, INDICES if site.dialect.mixed_types else frozenset({DataType.Signed32}), x)
    if bias.fact.typed and np.any(bias.info.offset):
        text = f"a bias must have offset 0, but {bias.name} has {bias.info.offset}"
        site.report(Code.QUANTIZATION, text, clashes=[bias.at()])
