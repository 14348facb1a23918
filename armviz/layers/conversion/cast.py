"""Casts, and Arm NN's Quantize and Dequantize, whose scales belong to the tensors."""

from functools import cache
from typing import Any

import numpy as np

from armviz.core.formulas import call, number
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot, Values
from armviz.core.reading import Element, Formula, Patch, Readings, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import (
    ANY,
    FLOATS,
    NARROW_FLOATS,
    NARROW_INTEGERS,
    QUANTIZED,
    REALS,
    Array,
    DataType,
)
from armviz.core.tensors.quantization import decode, encode, round_away, saturate
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.narrowing import RoundMode, to_narrow_float, to_narrow_integer, to_power_of_two
from armviz.layers._rules.size_arithmetic import converted

__all__ = ["BitCast", "Cast", "CastLike", "Dequantize", "Quantize"]


_HALF_FLOATS = frozenset({DataType.Float16, DataType.BFloat16})


class _Conversion(Layer):
    """Gives each element of its first input another type."""

    family = Family.Conversion
    is_pointwise = keeps_values = converts_type = True

    def reading(self, site: Site, output: int) -> Readings:
        return {"input": aligned(site.input().rank)}


class _Recoding(_Conversion):
    def compute(self, site: Site, x: Array) -> Array:
        """The engine decodes the input and encodes the result, which is all there is to do."""
        return x


@register
class Quantize(_Recoding):
    """Stores real values as small integers: `round(x / scale) + offset`, clamped to the type's
    range, with ties away from zero. The type, scale and offset are those declared for the output.
    Given a quantized input, it moves the values from one scale to another."""

    maps_values = True

    def output_type(self, site: Site) -> DataType:
        x, declared = site.input(), site.node.declaration(0)
        if x.fact.typed and not x.info.is_quantized:
            x.require_type(REALS)
        if declared is not None and declared.is_quantized:
            return declared.dtype
        return site.declared_type(DataType.Float32, QUANTIZED)

    @classmethod
    def example(cls) -> Example:
        output = TensorInfo(None, DataType.QAsymmU8, scale=0.1, offset=128)
        return Example(cls(), {"input": TensorInfo((3, 4))}, [output])


@register
class Dequantize(_Recoding):
    """Turns stored integers back into the real values that they stand for:
    `scale × (q − offset)`. It also widens Float16, which is how models with half-size weights
    read them. The output is Float32 unless another float type is declared."""

    def output_type(self, site: Site) -> DataType:
        x = site.input()
        if x.fact.typed and not x.info.is_quantized:
            x.require_type(QUANTIZED | _HALF_FLOATS)
        return site.declared_type(DataType.Float32, FLOATS)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input": TensorInfo((3, 4), DataType.QAsymmU8, 0.1, 128)})


@cache
def _plain(dtype: np.dtype[Any]) -> TensorInfo:
    return TensorInfo(None, dtype)


class _Casting(_Conversion):
    accepts = ANY
    values = Values.STORED

    saturate: bool = param(
        True,
        "For an 8-bit float: what is out of range becomes its limit, not NaN or infinity.",
        advanced=True,
        extra=True,
    )
    round_mode: RoundMode = param(
        RoundMode.Up, "For Float8E8M0: which power of two to take.", advanced=True, extra=True
    )

    def compute(self, site: Site, x: Array, like: Array | None = None) -> Array:
        x, target = decode(x, _plain(x.dtype)), site.output.dtype
        if target is DataType.Float8E8M0:
            return to_power_of_two(x, self.round_mode, self.saturate)
        if target in NARROW_FLOATS:
            return to_narrow_float(x, target, self.saturate)
        if target in NARROW_INTEGERS:
            return to_narrow_integer(x, target)
        if target in QUANTIZED and site.dialect.float32_arithmetic:
            return saturate(round_away(x.astype(np.float32)), target)
        return encode(x, _plain(target.numpy))

    def infer_entry(self, site: Site, x: Any, like: Any = None) -> Any:
        return converted(x, site.output.dtype)

    def arithmetic(self, site: Site, at: Element, x: Patch, like: None = None) -> Formula:
        return Formula(call(site.output.dtype, x.values))


@register
class Cast(_Casting):
    """Converts each stored number to another type, and ignores scales and offsets: unlike
    Dequantize, it turns a stored 200 into 200.0. Floats become integers by dropping the fraction,
    though Arm NN rounds and clamps for a quantized type. Anything but zero becomes true."""

    to: DataType | None = param(
        None, "The output's type. Left out, it is the declared one.", extra=True, card=OnCard.ALWAYS
    )

    def idle_fields(self) -> set[str]:
        in_use = {
            "saturate": self.to in NARROW_FLOATS,
            "round_mode": self.to is DataType.Float8E8M0,
        }
        return {name for name, used in in_use.items() if not used}

    def output_type(self, site: Site) -> DataType:
        if self.to is not None:
            return self.to
        declared = site.node.declaration(0)
        return site.input().dtype if declared is None else declared.dtype

    @classmethod
    def example(cls) -> Example:
        values = np.array([[-2.7, -1.5, -0.4, 0], [0.4, 1.5, 2.7, 300]], np.float32)
        return Example(cls(to=DataType.Signed32), {"input": values})


@register
class CastLike(_Casting):
    """A Cast to the type of its second input, whose values and shape do not matter."""

    slots = (Slot("input"), Slot("like", data=False))
    in_armnn = False

    def output_type(self, site: Site) -> DataType:
        return site.input("like").dtype

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {**Cast.example().inputs, "like": np.zeros(1, np.int32)})


@register
class BitCast(_Conversion):
    """Reads each element's bits as another type of the same width, and changes none of them: the
    Float32 1.0 is the Signed32 1065353216. To keep the values instead, use Cast."""

    values = Values.STORED
    keeps_values = False
    in_armnn = False

    to: DataType = param(DataType.Signed32, "The output's type.", card=OnCard.ALWAYS)

    def output_type(self, site: Site) -> DataType:
        x = site.input()
        width = x.dtype.bits
        if self.to.bits != width:
            raise Fault(
                Code.INPUT_TYPE,
                f"the types must have one width, but {x.name} is {x.dtype} ({width} bits) and "
                f"to is {self.to} ({self.to.bits} bits)",
                field="to",
                clashes=[x.at()],
                suggest=[{"to": f"Signed{width}"}],
            )
        return self.to

    def compute(self, site: Site, x: Array) -> Array:
        return x.view(self.to.numpy)

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        return Formula(f"the bits of {number(x.value)} as {self.to}")
