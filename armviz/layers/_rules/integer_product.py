"""The base of ONNX's products of 8-bit integers, whose scales and zero points are inputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from armviz.core.cache import Rearranged, cached_on_site
from armviz.core.formulas import filled, plus
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.traits import Slot, Values
from armviz.core.reading import Element, Formula, Readings, listed
from armviz.core.tensors.dtypes import FLOATS, Array, DataType
from armviz.core.tensors.quantization import centred, saturate
from armviz.core.tensors.sizes import Size, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.vectors import along

_BYTES = frozenset(dtype for dtype in DataType if dtype.endswith("8"))
ENCODINGS = tuple(
    Slot(f"{owner}_{part}", optional=True, data=False)
    for part in ("zero_point", "scale")
    for owner in ("input", "weights", "output")
)


def steps_of(stored: Array, zero_point: Array | None, axis: int) -> Array:
    """In float32, since BLAS multiplies no integers."""
    return centred(stored, None if zero_point is None else along(zero_point, axis, stored))


class IntegerProduct(Layer):
    """Takes the zero points off two integer inputs, and requantizes their exact product."""

    values = Values.STORED
    accepts = _BYTES
    in_armnn = False

    def changes_range(self) -> bool:
        return False

    def output_type(self, site: Site) -> TensorInfo | DataType:
        for slot, operand in site.operands.items():
            if operand is not None:
                wanted = frozenset({DataType.Signed32}) if slot == "bias" else _BYTES
                operand.require_type(FLOATS if slot.endswith("scale") else wanted)
        zero = site.optional("output_zero_point")
        return DataType.Signed32 if zero is None else zero.dtype

    def check_encodings(self, site: Site, rows: Size, channels: Size) -> None:
        """Each scale and zero point is one number, or one for each row or output channel."""
        lengths = {"input": rows, "weights": channels, "output": Size(1)}
        for slot in ENCODINGS:
            operand, length = site.optional(slot.name), lengths[slot.name.split("_")[0]]
            if operand and operand.has_rank and product(operand.sizes).differs_from(1, length):
                wanted = "1 value" if length.value == 1 else f"1 or {length} values"
                text = f"{slot.name} needs {wanted}, but {operand}"
                site.report(Code.QUANTIZATION, text, clashes=[operand.at()])

    def weight_sums(self, weights: Array, zero_point: Array | None) -> Array:
        """For each output channel, the sum of the weights' distances from their zero point."""
        raise NotImplementedError

    def exact_type(
        self, site: Site, weights: Array, zero_point: Array | None, bias: Array | None = None
    ) -> DTypeLike:
        """The shorter float type that holds every partial sum exactly, whatever the input is."""
        largest = self._largest_sums(site).of(weights, zero_point, bias)
        return np.float32 if largest <= 2**24 else np.float64

    @cached_on_site
    def _largest_sums(self, site: Site) -> Rearranged:
        def largest(weights: Array, zero_point: Array | None, bias: Array | None) -> Array:
            start = 0 if bias is None else np.abs(bias, dtype=np.float64).max(initial=0)
            reach = float(self.weight_sums(weights, zero_point).max(initial=0))
            return np.array(start + 255 * reach)

        return Rearranged(largest)

    def requantized(self, site: Site, sums: Array, encodings: Sequence[Any], axis: int) -> Array:
        _, _, zero_point, *scales = encodings
        if zero_point is None and all(scale is None for scale in scales):
            fits = sums.dtype == np.float32
            return sums.astype(np.int32) if fits else saturate(sums, DataType.Signed32)
        x, weights, output = (
            np.float32(1) if scale is None else along(scale, scaled_axis, sums).astype(np.float32)
            for scale, scaled_axis in zip(scales, (-2, axis, 0), strict=True)
        )
        steps = np.rint(sums.astype(np.float32, copy=False) * (x * weights / output))
        return saturate(steps + (0 if zero_point is None else zero_point.item()), site.output.dtype)

    def encoding_readings(self, site: Site, rows: int, channels: int) -> Readings:
        """Those of the scales and zero points, given the output axes that they may run along."""
        return {
            x.slot: listed(math.prod(x.known_shape), rows if "input" in x.slot else channels)
            for x in (site.optional(slot.name) for slot in ENCODINGS)
            if x is not None
        }

    def arithmetic(self, site: Site, at: Element, *inputs: Any) -> Formula:
        operands, encodings = inputs[: -len(ENCODINGS)], inputs[-len(ENCODINGS) :]
        zero_points = [0 if each is None else int(each.value) for each in encodings[:3]]
        scales = [1 if each is None else each.value for each in encodings[3:]]
        centred = [
            each._replace(values=np.where(each.inside, each.values.astype(int) - zero_point, 0))
            for each, zero_point in zip(operands[:2], zero_points, strict=False)
        ]
        sums = super().arithmetic(site, at, *centred, *operands[2:])
        assert sums is not None
        steps = [filled("the values are less their zero points, {} and {}", *zero_points[:2])]
        if not any(encodings[2:]):
            return Formula(sums.text, steps=steps)
        rescaled = f"round(({sums.text})" + filled("·{}·{} / {})", *scales)
        return Formula(plus(rescaled, zero_points[2]), steps=steps)
