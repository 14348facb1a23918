"""Arithmetic, comparison and logic, one element at a time."""

from enum import auto
from functools import reduce
from typing import Any

import numpy as np

from armviz.core.choice import Choice
from armviz.core.formulas import applied, call, filled, mean_of, sum_of
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.inference.workload import encoding_read
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Slot
from armviz.core.reading import Element, Formula, Patch
from armviz.core.registry import alias, register
from armviz.core.tensors.dtypes import INTEGERS, NUMBERS, QUANTIZED, Array, DataType
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.activations import negative_part, relu
from armviz.kernels.elementwise import (
    KERNELS,
    BinaryFunction,
    BinaryOperation,
    ComparisonOperation,
    LogicalBinaryOperation,
    UnaryFunction,
    UnaryOperation,
    divide,
    is_integer,
)
from armviz.kernels.vectors import with_vector
from armviz.layers._rules.fused_activation import FusedActivation, activate, fused_activation_param
from armviz.layers._rules.size_arithmetic import apply_to_entries, floor_of, reduced_entries
from armviz.layers.elementwise._base import TWO_INPUTS, Pointwise

__all__ = [
    "Addition",
    "Comparison",
    "Division",
    "ElementwiseBinary",
    "ElementwiseUnary",
    "ElementwiseVariadic",
    "Floor",
    "LogicalBinary",
    "MathBinary",
    "MathUnary",
    "Maximum",
    "Minimum",
    "Multiplication",
    "Prelu",
    "Subtraction",
    "VariadicOperation",
]


def _operation_param(default: Choice) -> Any:
    return param(default, "What is computed for each element.", card=OnCard.TITLE)


def _table_and_row(layer: Layer, dtype: DataType = DataType.Float32) -> Example:
    return Example(layer, {"input0": TensorInfo((3, 4), dtype), "input1": TensorInfo((4,), dtype)})


class _Operation(Pointwise):
    """A layer whose `operation` picks its kernel."""

    maps_values = True

    operation: Choice = param()

    def output_type(self, site: Site) -> TensorInfo | DataType:
        kernel = KERNELS[self.operation]
        common = site.common_type(site.inputs, kernel.accepts)
        for x in site.inputs if kernel.accepts == INTEGERS else ():
            if x.fact.typed and encoding_read(site, x).is_quantized:
                text = f"{self.operation} works on bits, so it takes no scale or offset"
                site.report(
                    Code.QUANTIZATION, f"{text}, but {x.name} is {x.fact.info}", clashes=[x.at()]
                )
        return DataType.Boolean if kernel.is_test else common

    def changes_range(self) -> bool:
        return not KERNELS[self.operation].keeps_range

    def infer_entry(self, site: Site, *entries: Any) -> Any:
        if getattr(self, "fused_activation", None):
            return None
        return apply_to_entries(self.operation, site.input().dtype, *entries)

    def compute(self, site: Site, x: Array, y: Array | None = None) -> Array:
        apply = KERNELS[self.operation].apply
        return np.asarray(apply(x)) if y is None else with_vector(apply, x, y)

    def arithmetic(self, site: Site, at: Element, *inputs: Patch) -> Formula:
        values = [x.value for x in inputs]
        if template := KERNELS[self.operation].formula:
            return Formula(filled(template, *values))
        return Formula(call(self.operation[0].lower() + self.operation[1:], values))


@register
class ElementwiseBinary(_Operation):
    """Combines two tensors element by element. Their shapes broadcast: they line up at the last
    axis, and a size of 1, or a missing axis, stretches to fit the other, so 3×4 plus 4 adds one
    row to all three. On integers, Div rounds toward zero and FloorDiv rounds down. SqDiff is
    `(a − b)²`."""

    slots = TWO_INPUTS

    operation: BinaryOperation = _operation_param(BinaryOperation.Add)
    fused_activation: FusedActivation | None = fused_activation_param()

    def output_type(self, site: Site) -> TensorInfo | DataType:
        if self.operation is not BinaryOperation.Power or not site.dialect.mixed_types:
            return super().output_type(site)
        base, exponent = site.inputs  # ONNX lets the exponent have a type of its own.
        exponent.require_type(NUMBERS)
        return site.common_type([base], NUMBERS)

    def compute(self, site: Site, x: Array, y: Array | None = None) -> Array:
        return activate(super().compute(site, x, y), self.fused_activation)

    def arithmetic(self, site: Site, at: Element, *inputs: Patch) -> Formula:
        return Formula(applied(self.fused_activation, super().arithmetic(site, at, *inputs).text))

    @classmethod
    def example(cls) -> Example:
        return _table_and_row(cls())


Addition = alias("Addition", ElementwiseBinary, operation=BinaryOperation.Add)
Subtraction = alias("Subtraction", ElementwiseBinary, operation=BinaryOperation.Sub)
Multiplication = alias("Multiplication", ElementwiseBinary, operation=BinaryOperation.Mul)
Division = alias("Division", ElementwiseBinary, operation=BinaryOperation.Div)
Maximum = alias("Maximum", ElementwiseBinary, operation=BinaryOperation.Maximum)
Minimum = alias("Minimum", ElementwiseBinary, operation=BinaryOperation.Minimum)


@register
class MathBinary(_Operation):
    """The functions of two tensors that model files use and Arm NN lacks. Shapes broadcast as in
    ElementwiseBinary. FloorMod's remainder has the sign of the divisor (−7 mod 3 is 2), and
    TruncateMod's that of the dividend (−1). The bitwise operations and shifts take integers."""

    slots = TWO_INPUTS
    in_armnn = False

    operation: BinaryFunction = _operation_param(BinaryFunction.FloorMod)

    def compute(self, site: Site, x: Array, y: Array | None = None) -> Array:
        is_clamped = self.operation is BinaryFunction.RightShift and site.dialect.clamps_shifts
        return super().compute(site, x, y.clip(0) if y is not None and is_clamped else y)

    @classmethod
    def example(cls) -> Example:
        divisors = np.array([2, 3, -3, 5], np.int32)
        return Example(cls(), {"input0": TensorInfo((3, 4), DataType.Signed32), "input1": divisors})


@register
class Comparison(_Operation):
    """Compares two tensors element by element, and gives a Boolean tensor of their broadcast
    shape. Quantized inputs are compared by their real values, so their scales may differ."""

    slots = TWO_INPUTS

    operation: ComparisonOperation = _operation_param(ComparisonOperation.Equal)

    @classmethod
    def example(cls) -> Example:
        return _table_and_row(cls(operation=ComparisonOperation.Greater))


@register
class LogicalBinary(_Operation):
    """Combines two Boolean tensors element by element: LogicalAnd is true where both are, and
    LogicalOr where either is. Their shapes broadcast."""

    slots = TWO_INPUTS

    operation: LogicalBinaryOperation = _operation_param(LogicalBinaryOperation.LogicalAnd)

    @classmethod
    def example(cls) -> Example:
        return _table_and_row(cls(), DataType.Boolean)


@register
class ElementwiseUnary(_Operation):
    """Applies one function to each element, so the shape stays. Rsqrt is `1 / √x`. Outside a
    function's domain, as for the Log of a negative number, the result is NaN. LogicalNot takes
    Boolean tensors, and is the only one that does."""

    operation: UnaryOperation = _operation_param(UnaryOperation.Abs)


@register
class MathUnary(_Operation):
    """The functions of one tensor that model files use and Arm NN's ElementwiseUnary lacks. Each
    is applied to every element, so the shape stays. Round takes ties to the even neighbour (2.5
    gives 2), and the tests, such as IsNaN, give Boolean tensors."""

    in_armnn = False

    operation: UnaryFunction = _operation_param(UnaryFunction.Cos)


@register
class Floor(Pointwise):
    """Rounds each element down to a whole number: 1.7 gives 1, and −1.2 gives −2. The type and
    the shape stay."""

    def infer_entry(self, site: Site, x: Any) -> Any:
        return floor_of(x)

    def compute(self, site: Site, x: Array) -> Array:
        return np.asarray(np.floor(x))

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        return Formula(filled("⌊{}⌋", x.value))


@register
class Prelu(Pointwise):
    """A leaky ReLU whose slope is learned: positive elements pass, and negative ones are
    multiplied by `alpha`. The two shapes broadcast, and `alpha` most often holds one slope for
    each channel."""

    slots = (Slot("input"), Slot("alpha"))

    def output_type(self, site: Site) -> TensorInfo | DataType:
        x, alpha = site.inputs
        if not site.dialect.mixed_types or not x.fact.typed or x.dtype not in QUANTIZED:
            return super().output_type(site)
        alpha.require_type(QUANTIZED)  # In TFLite, 16-bit activations have 8-bit slopes.
        return x.info

    def changes_range(self) -> bool:
        return True

    def compute(self, site: Site, x: Array, alpha: Array) -> Array:
        # Slopes up to 1 lift only negative values. One of 0 would make NaN of an infinite value.
        if x.dtype.kind == "f" and alpha.max(initial=1) == 1 and alpha.all():
            scaled = with_vector(np.multiply, x, alpha)
            return np.maximum(x, scaled, out=scaled)
        result = with_vector(np.multiply, negative_part(x), alpha)
        result += relu(x)  # Several times faster than `np.where`.
        return result

    def arithmetic(self, site: Site, at: Element, x: Patch, alpha: Patch) -> Formula:
        return Formula(filled("max(0, {x}) + {a}·min(0, {x})", x=x.value, a=alpha.value))

    @classmethod
    def example(cls) -> Example:
        slopes = np.array([0, 0.1, 0.5, 1], np.float32)
        return Example(cls(), {"input": TensorInfo((3, 4)), "alpha": slopes})


class VariadicOperation(Choice):
    Sum = auto()
    Mean = auto()
    Max = auto()
    Min = auto()


@register
class ElementwiseVariadic(Pointwise):
    """Takes the sum, mean, greatest or least of any number of tensors, element by element. All
    their shapes broadcast together. To combine the elements within one tensor, use Reduce."""

    slots = (Slot("input", many=True),)
    in_armnn = False

    operation: VariadicOperation = _operation_param(VariadicOperation.Sum)

    def changes_range(self) -> bool:
        return self.operation is VariadicOperation.Sum

    def infer_entry(self, site: Site, *entries: Any) -> Any:
        return reduced_entries(self.operation, site.input().dtype, entries)

    def compute(self, site: Site, *inputs: Array) -> Array:
        if self.operation is VariadicOperation.Max:
            return reduce(np.maximum, inputs)
        if self.operation is VariadicOperation.Min:
            return reduce(np.minimum, inputs)
        if self.operation is VariadicOperation.Sum:
            return reduce(np.add, inputs)
        wide = np.int64 if is_integer(inputs[0]) else inputs[0].dtype
        return divide(
            reduce(np.add, inputs[1:], inputs[0].astype(wide)), np.array(len(inputs), wide)
        )

    def arithmetic(self, site: Site, at: Element, *inputs: Patch) -> Formula:
        values = [x.value for x in inputs]
        if self.operation is VariadicOperation.Sum:
            return Formula(sum_of(values))
        is_mean = self.operation is VariadicOperation.Mean
        return Formula(mean_of(values) if is_mean else call(self.operation.lower(), values))

    @classmethod
    def example(cls) -> Example:
        shapes = {"input0": (3, 4), "input1": (4,), "input2": (3, 1)}
        return Example(cls(), {slot: TensorInfo(shape) for slot, shape in shapes.items()})
