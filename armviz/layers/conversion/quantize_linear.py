"""ONNX's quantization, in which scales and zero points are tensors and the integers are plain."""

import math
from collections.abc import Sequence

import numpy as np

from armviz.core.formulas import filled, plus
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import (
    WHOLE,
    Element,
    Formula,
    Patch,
    Reading,
    Readings,
    Taps,
    aligned,
    listed,
)
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, INTEGERS, NARROW, NARROW_FLOATS, Array, DataType
from armviz.core.tensors.quantization import dequantized
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.narrowing import byte_encoding, quantize_to_even, to_narrow_float
from armviz.kernels.vectors import along, per_entry
from armviz.layers._rules.agreement import may_have

__all__ = ["DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear"]

_SCALES = FLOATS | {DataType.Float8E8M0}
_STORED = INTEGERS | NARROW - {DataType.Float8E8M0}


class _Linear(Layer):
    """A scale and zero point for the whole tensor, for each entry of an axis, or for blocks."""

    family = Family.Conversion
    slots = (
        Slot("input"),
        Slot("scale", data=False),
        Slot("zero_point", optional=True, data=False),
    )
    is_pointwise = converts_type = True
    in_armnn = False

    axis: int = param(1, "The axis that a list of scales runs along.", is_axis=True)
    block_size: int = param(
        0, "How many entries of that axis share a scale; 0 for no blocks.", low=0, advanced=True
    )

    def output_shape(self, site: Site) -> Sizes:
        x, *parameters = site.inputs
        for parameter in parameters:
            if parameter.has_rank and not may_have(parameter, [1] * parameter.rank):
                self._check_shape(site, x, parameter)
        counts = [parameter.fact.info.size for parameter in parameters]
        if not site.errors and None not in counts and len(set(counts)) > 1:
            text = "each scale needs one zero point, but {} and {}".format(*parameters)
            site.report(Code.QUANTIZATION, text, clashes=[each.at() for each in parameters[::-1]])
        return x.sizes

    def _check_shape(self, site: Site, x: Operand, parameter: Operand) -> None:
        axis = site.axis("axis", x)
        wanted = [x.sizes[axis]]
        if self.block_size:
            wanted = x.sizes
            wanted[axis] = wanted[axis].ceil_div(self.block_size)
        if not may_have(parameter, wanted):
            unit = "block" if self.block_size else "entry"
            fitting = [n for n, size in enumerate(x.dims) if parameter.dims == (size,)]
            site.report(
                Code.CHANNELS,
                f"{parameter.slot} must hold one value, or one for each {unit} of axis {axis} "
                f"({format_shape(wanted)}), but {parameter} and {x}",
                field="axis" if fitting else None,
                clashes=[parameter.at(), x.at(axis)],
                suggest=[{"axis": n} for n in fitting],
            )

    def _spread(self, parameter: Array | None, x: Array) -> Array:
        """A scale or zero point, shaped to broadcast against the tensor."""
        if parameter is None:
            return np.zeros((), np.uint8)
        if self.block_size and parameter.size != 1:
            return per_entry(parameter, self.block_size, self.axis, x.shape[self.axis])
        return along(parameter, self.axis, x)

    def reading(self, site: Site, output: int) -> Readings:
        x, *parameters = site.inputs
        return {"input": aligned(x.rank), **{p.slot: self._sharing(p, x) for p in parameters}}

    def _sharing(self, parameter: Operand, x: Operand) -> Reading:
        axis, count = self.axis % max(x.rank, 1), math.prod(parameter.known_shape)
        if count == 1 or not self.block_size:
            return listed(count, axis)
        blocks = Taps(axis, np.arange(x.known_shape[axis])[:, None] // self.block_size)
        return Reading([blocks if n == axis else n for n in range(x.rank)])


@register
class QuantizeLinear(_Linear):
    """ONNX's Quantize: `round(x / scale) + zero_point`, clamped to the type's range, with ties to
    the even step. The scale and zero point are inputs, so the result is a plain tensor of the
    zero point's type, which a DequantizeLinear gives its meaning back. For a float type of 4 or 8
    bits, the rounding is to that type's nearest value."""

    to: DataType | None = param(
        None,
        "The output's type. Left out, it is the zero point's, or Unsigned8.",
        choices=tuple(dtype for dtype in DataType if dtype in _STORED),
    )
    saturate: bool = param(
        True,
        "For an 8-bit float: what is out of range becomes its limit, not NaN or infinity.",
        advanced=True,
    )

    def output_type(self, site: Site) -> DataType:
        site.input().require_type(FLOATS | {DataType.Signed32})
        site.input("scale").require_type(_SCALES | {DataType.Signed32})
        zero_point = site.optional("zero_point")
        if zero_point is None:
            return self.to or DataType.Unsigned8
        zero_point.require_type(frozenset({self.to}) if self.to else _STORED)
        return zero_point.dtype

    def compute(self, site: Site, x: Array, scale: Array, zero_point: Array | None) -> Array:
        scale, zero_point = self._spread(scale, x), self._spread(zero_point, x)
        if site.output.dtype in NARROW_FLOATS:
            return to_narrow_float(x / scale + zero_point, site.output.dtype, self.saturate)
        return quantize_to_even(x, scale, zero_point, site.output.dtype)

    def arithmetic(
        self, site: Site, at: Element, x: Patch, scale: Patch, zero_point: Patch | None
    ) -> Formula:
        form = "{} / {}" if site.output.dtype in NARROW_FLOATS else "round({} / {})"
        text = filled(form, x.value, scale.value)
        return Formula(plus(text, zero_point.value) if zero_point else text)

    @classmethod
    def example(cls) -> Example:
        scale, zero_point = np.array(0.1, np.float32), np.array(128, np.uint8)
        return Example(
            cls(), {"input": TensorInfo((3, 4)), "scale": scale, "zero_point": zero_point}
        )


@register
class DequantizeLinear(_Linear):
    """ONNX's Dequantize: `scale × (q − zero_point)`, where the scale and zero point are inputs.
    Each holds one value for the whole tensor, or one for each entry along `axis`."""

    to: DataType | None = param(
        None,
        "The output's type. Left out, it is the scale's.",
        choices=tuple(dtype for dtype in DataType if dtype in FLOATS),
    )

    def output_type(self, site: Site) -> DataType:
        x, scale, *zero_point = site.inputs
        site.common_type([x, *zero_point], _STORED)
        scale.require_type(_SCALES if self.to else FLOATS)
        return self.to or scale.dtype

    def compute(self, site: Site, x: Array, scale: Array, zero_point: Array | None) -> Array:
        return dequantized(x, self._spread(scale, x), self._spread(zero_point, x))

    def arithmetic(
        self, site: Site, at: Element, x: Patch, scale: Patch, zero_point: Patch | None
    ) -> Formula:
        return Formula(
            filled("{}·({} − {})", scale.value, x.value, zero_point.value if zero_point else 0)
        )

    @classmethod
    def example(cls) -> Example:
        stored = TensorInfo((3, 4), DataType.Unsigned8)
        return Example(cls(), {**QuantizeLinear.example().inputs, "input": stored})


@register
class DynamicQuantizeLinear(Layer):
    """Quantizes to Unsigned8 with a scale and zero point that it works out from the data: the 255
    steps span the least to the greatest value, and always include zero. The outputs are the
    integers, the scale and the zero point."""

    family = Family.Conversion
    converts_type = True
    in_armnn = False

    def output_names(self) -> Sequence[str]:
        return "integers", "scale", "zero point"

    def output_types(self, site: Site) -> list[DataType]:
        site.input().require_type(FLOATS)
        return [DataType.Unsigned8, DataType.Float32, DataType.Unsigned8]

    def output_shapes(self, site: Site) -> list[Sizes]:
        x = site.input()
        return [x.sizes if x.has_rank else None, [], []]

    def compute(self, site: Site, x: Array) -> tuple[Array, ...]:
        _, _, scale, zero_point = byte_encoding(x)
        return quantize_to_even(x, scale, zero_point, DataType.Unsigned8), scale, zero_point

    def reading(self, site: Site, output: int) -> Readings:
        return {"input": Reading([WHOLE] * site.input().rank)}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        low, high, scale, zero_point = byte_encoding(x.values)
        if at.output == 1:
            return Formula(filled("({} − {}) / 255", high, low) if high > low else "1")
        if at.output == 2:
            return Formula(filled("round({} / {})", -low, scale))
        return Formula(filled("round({} / {}) + {}", x.own(at), scale, zero_point))
