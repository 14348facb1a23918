"""Svdf."""

import math
from collections.abc import Sequence

import numpy as np

from armviz.core.dims.dim import Whole
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import NUMBERS, REALS, Array
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.agreement import Agreement
from armviz.layers._rules.fused_activation import FusedActivation, activate, fused_activation_param

__all__ = ["Svdf"]


@register
class Svdf(Layer):
    """One step of a small filter over time, used to spot keywords. Each filter turns the input
    into one number and remembers its last few; the time weights sum that memory, and each unit
    adds up `rank` filters. The state holds each filter's memory, oldest first."""

    family = Family.Recurrent
    slots = (
        Slot("input"),
        Slot("feature_weights", data=False),
        Slot("time_weights", data=False),
        Slot("bias", optional=True, data=False),
        Slot("state", data=False),
    )
    in_armnn = False

    rank: int = param(1, "How many filters make one unit.", low=1)
    fused_activation: FusedActivation | None = fused_activation_param()
    with_state: bool = param(False, "Give the new state as a second output.", card=OnCard.NEVER)

    def output_count(self) -> int:
        return 1 + self.with_state

    def output_names(self) -> Sequence[str]:
        return "output", "state"

    def changes_range(self) -> bool:
        return True

    def output_types(self, site: Site) -> Sequence[TensorInfo]:
        for operand in site.inputs:
            operand.require_type(NUMBERS if operand.slot == "bias" else REALS)
        return [site.input().info, site.input("state").info][: self.output_count()]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        return [self._result_sizes(site), site.input("state").sizes][: self.output_count()]

    def _result_sizes(self, site: Site) -> Sizes:
        sizes = Agreement(site)
        sizes.match(site.input("feature_weights"), "filters", "features")
        sizes.match(site.input("time_weights"), "filters", "memory")
        sizes.match(site.input(), "batch", "features")
        filters = sizes["filters"]
        if filters.is_indivisible_by(self.rank):
            text = f"rank must divide the {filters} filters, but is {self.rank}"
            site.report(Code.DIVISIBLE, text, field="rank", suggest=[{"rank": 1}])
            return [sizes["batch"], None]
        sizes.fix("units", filters // self.term("rank"))
        sizes.fix("filters·memory", filters * sizes["memory"])
        sizes.match(site.optional("bias"), "units")
        sizes.match(site.input("state"), "batch", "filters·memory")
        return [sizes["batch"], sizes["units"]]

    def compute(
        self, site: Site, x: Array, features: Array, times: Array, bias: Array | None, state: Array
    ) -> list[Array]:
        stored = site.input("state").info
        newest = decode(encode(x @ features.T, stored), stored)
        memory = np.concatenate([state.reshape(len(x), *times.shape), newest[..., None]], axis=2)
        by_unit = len(x), len(times) // self.rank, min(self.rank, len(times))
        units = (memory[..., 1:] * times).sum(axis=2).reshape(by_unit).sum(axis=2)
        result = activate(units if bias is None else units + bias, self.fused_activation)
        return [result, memory[..., 1:].reshape(state.shape)][: self.output_count()]

    def macs(self, site: Site) -> Whole:
        weights = (site.input(slot).known_dims for slot in ("feature_weights", "time_weights"))
        return site.input().known_dims[0] * sum(map(math.prod, weights))

    @classmethod
    def example(cls) -> Example:
        tensors = {
            "feature_weights": [[1, 1, 1], [1, 0, -1]],
            "time_weights": [[0.25, 0.5, 1], [0.25, 0.5, 1]],
            "state": [[0, 4, 8, 0, 0, 0]],
        }
        held = {slot: np.array(values, np.float32) for slot, values in tensors.items()}
        return Example(cls(), {"input": TensorInfo((1, 3)), **held})
