"""What a rule is given: a layer of the original, and its inputs in the ported network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from armviz.core.inference.site import Site
from armviz.core.inference.workload import encoding_read, encoding_written
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.armnn.lowering.builder import Builder
from armviz.layers._rules.steps import StepSums
from armviz.rewrites.port.types import inner_type, retyped, unscaled
from armviz.rewrites.port.values import FLOAT32, Sizes, Value, constant

Result: TypeAlias = Value | Sequence[Value] | None
"""The layer's outputs, in any shape of the right size, or None if the rule does not apply.

A Float32 result holds real values. A quantized one holds the output's stored values.
"""


class Rule(NamedTuple):
    layers: type[Layer] | tuple[type[Layer], ...]
    apply: Callable[["Original", Any], Result]

    @property
    def name(self) -> str:
        return self.apply.__name__.strip("_").replace("_", "-")


class Tensors:
    """What each tensor of the original has become. A constant is added when it is first read."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.computed: dict[Handle, Value] = {}
        self.constants: dict[Handle, Array] = {}
        self._converted: dict[tuple[Handle, TensorInfo, bool], Value] = {}

    def read(self, source: Handle, info: TensorInfo, as_real: bool = False) -> Value:
        """`info` says what the stored values are taken to mean."""
        if (key := (source, info, as_real)) not in self._converted:
            self._converted[key] = self._convert(source, info, as_real)
        return self._converted[key]

    def _convert(self, source: Handle, info: TensorInfo, as_real: bool) -> Value:
        if (array := self.constants.get(source)) is None:
            stored = self.computed[source].cast(inner_type(info))
            return stored.converted(FLOAT32) if as_real else stored
        if as_real:
            return constant(self.builder, Tensor.of(np.asarray(decode(array, info), np.float32)))
        return constant(self.builder, retyped(Tensor(info, array), inner_type(info)))


def is_encoded(info: TensorInfo) -> bool:
    """Whether its values are decoded to Float32 for arithmetic."""
    return info.is_quantized or info.dtype is DataType.Float16


@dataclass(frozen=True)
class Original:
    site: Site
    tensors: Tensors
    is_output_only: bool = False
    bit_exact: bool = False
    """Whether more layers are worth it to keep every quantized value and every tie."""
    in_float32: bool = False
    """Arm NN has refused the layer in its own types, so `input` and `type` now give Float32."""
    sums: StepSums | None = None
    """If given, every input has a scale of 1, and `type` rescales the sums of those steps."""

    @property
    def builder(self) -> Builder:
        return self.tensors.builder

    @property
    def x(self) -> Value:
        """The real values of the first input."""
        return self.real(self.site.input().slot)

    @property
    def shape(self) -> Sizes:
        return self.site.known_output_shape()

    def has(self, slot: str) -> bool:
        return self.site.operands.get(slot) is not None

    def input(self, slot: str) -> Value:
        return self.real(slot) if self.in_float32 else self.stored(slot)

    def stored(self, slot: str) -> Value:
        return self.tensors.read(*self._operand(slot))

    def real(self, slot: str) -> Value:
        """In Float32, or in Signed32 for integers of 32 bits or more."""
        source, info = self._operand(slot)
        return self.tensors.read(source, info, bool(self.sums) or is_encoded(info))

    def optional(self, slot: str) -> Value | None:
        return self.real(slot) if self.has(slot) else None

    def array(self, slot: str) -> Array | None:
        """The real values of a constant input."""
        source, info = self._operand(slot)
        held = self.tensors.constants.get(source)
        return None if held is None else decode(held, info)

    def type(self, index: int = 0) -> TensorInfo:
        """In which a layer should give an output."""
        info = encoding_written(self.site, index)
        if self.in_float32 and is_encoded(info):
            return FLOAT32
        if self.sums:
            return TensorInfo(None, info.dtype, self.sums.divisor, info.offset)
        return inner_type(info)

    def _operand(self, slot: str) -> tuple[Handle, TensorInfo]:
        operand = self.site.input(slot)
        assert operand.source
        info = encoding_read(self.site, operand)
        return operand.source, unscaled(info) if self.sums else info
