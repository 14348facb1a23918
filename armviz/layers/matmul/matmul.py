"""Products of two matrices, or of two stacks of them."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from armviz.core.dims.dim import Whole
from armviz.core.formulas import filled, plus, scaled, weighted_sum
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import WHOLE, AxisRule, Element, Formula, Patch, Reading, Readings, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, NUMBERS, QUANTIZED, Array, DataType
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import AxisTerm, Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.matrices import adjugate, multiply
from armviz.kernels.narrowing import rounded_in_blocks
from armviz.kernels.statistics import sum_over
from armviz.layers._rules.agreement import Agreement, clashes_in
from armviz.layers._rules.broadcasting import broadcast, stretches_to
from armviz.layers._rules.data_layout import DataLayout
from armviz.layers._rules.integer_product import ENCODINGS, IntegerProduct, steps_of
from armviz.layers._rules.steps import StepSums, step_sums

__all__ = ["BatchMatMul", "Gemm", "IntegerMatMul", "MatMulNBits"]


class Matrices(NamedTuple):
    """An operand as a stack of matrices. A vector lacks its rows or its columns."""

    batch: list[Size]
    rows: list[Size]
    columns: list[Size]


def _check_inner(site: Site, columns: Size, rows: Size, flags: dict[str, bool]) -> bool:
    """Whether the first input's columns match the second's rows. A repair flips a flag."""
    if not columns.differs_from(rows):
        return True
    x, y = site.inputs[:2]
    site.report(
        Code.SHAPE_MISMATCH,
        f"the columns of {x.slot} must match the rows of {y.slot}, but there are {columns} "
        f"({x}) and {rows} ({y})",
        clashes=clashes_in(columns, rows),
        suggest=[{flag: not value} for flag, value in flags.items()],
    )
    return False


def _adjoint_param(slot: str) -> Any:
    doc = f"Use the adjugate of each square matrix in {slot}. This is not the transpose."
    return param(False, doc, advanced=True)


def _layout_param(slot: str) -> Any:
    doc = f"With channels last, the matrices of {slot} lie along its height and width."
    choices = (DataLayout.NCHW, DataLayout.NHWC, DataLayout.NCDHW, DataLayout.NDHWC)
    return param(DataLayout.NCHW, doc, choices=choices, advanced=True)


@register
class BatchMatMul(Layer):
    """Multiplies matrices: each output is the sum of products of a row of `x` and a column of
    `y`, so those must be equally long. The last two axes are the matrices, and the axes before
    them are a batch, which broadcasts."""

    family = Family.Matrix
    slots: ClassVar[tuple[Slot, ...]] = (Slot("x"), Slot("y"))
    accepts = NUMBERS
    keeps_axes = False

    transpose_x: bool = param(False, "Swap the rows and columns of x first.")
    transpose_y: bool = param(False, "Swap the rows and columns of y first.")
    adjoint_x: bool = _adjoint_param("x")
    adjoint_y: bool = _adjoint_param("y")
    data_layout_x: DataLayout = _layout_param("x")
    data_layout_y: DataLayout = _layout_param("y")

    def changes_range(self) -> bool:
        return True

    def output_type(self, site: Site) -> TensorInfo | DataType:
        x, y = site.input("x"), site.input("y")
        if site.dialect.mixed_types and y.fact.typed and y.dtype in QUANTIZED:
            return site.common_type([x], FLOATS | QUANTIZED)  # y is quantized weights.
        return super().output_type(site)

    def output_shape(self, site: Site) -> Sizes:
        site.exclusive("transpose_x", "adjoint_x")
        site.exclusive("transpose_y", "adjoint_y")
        last = self.data_layout_x.channels_last
        if last != self.data_layout_y.channels_last:
            raise Fault(
                Code.FIELD_CONFLICT,
                f"both inputs must have their channels last or neither, but the layouts are "
                f"{self.data_layout_x} and {self.data_layout_y}",
                field="data_layout_y",
                suggest=[
                    {"data_layout_y": self.data_layout_x},
                    {"data_layout_x": self.data_layout_y},
                ],
            )
        x, y = site.input("x"), site.input("y")
        left, right = self.matrices(site, x), self.matrices(site, y)
        flags = {"transpose_x": self.transpose_x, "transpose_y": self.transpose_y}
        batch = broadcast(site, [(x, left.batch), (y, right.batch)], "batch sizes")
        outer = [*left.rows, *right.columns]
        if not _check_inner(site, left.columns[0], right.rows[0], flags):
            outer = [Size(None)] * len(outer)
        return [*batch[:-1], *outer, batch[-1]] if last else [*batch, *outer]

    def matrices(self, site: Site, operand: Operand) -> Matrices:
        slot = operand.slot
        layout, is_adjoint = getattr(self, f"data_layout_{slot}"), getattr(self, f"adjoint_{slot}")
        if layout.channels_last:
            *batch, rows, columns, channels = operand.require_rank(len(layout), layout)
            batch.append(channels)
        elif operand.rank == 1 and site.dialect.flexible_ranks and not is_adjoint:
            return Matrices([], *(([], operand.sizes) if slot == "x" else (operand.sizes, [])))
        else:
            *batch, rows, columns = operand.require_rank(max(operand.rank, 2), "or more")
        if is_adjoint and rows.differs_from(columns):
            raise Fault(
                Code.SHAPE_MISMATCH,
                f"only a square matrix has an adjugate, but {operand}",
                field=f"adjoint_{slot}",
                clashes=clashes_in(rows, columns),
                suggest=[
                    {f"adjoint_{slot}": False, f"transpose_{slot}": on} for on in (True, False)
                ],
            )
        if getattr(self, f"transpose_{slot}"):
            rows, columns = columns, rows
        return Matrices(batch, [rows], [columns])

    def compute(self, site: Site, x: Array, y: Array) -> Array:
        result = multiply(self._arranged(x, "x"), self._arranged(y, "y"))
        return np.moveaxis(result, -3, -1) if self.data_layout_x.channels_last else result

    def in_steps(self, site: Site) -> StepSums | None:
        return None if self.adjoint_x or self.adjoint_y else step_sums(site, ("x", "y"))

    def _arranged(self, matrices: Array, slot: str) -> Array:
        if self.data_layout_x.channels_last:
            matrices = np.moveaxis(matrices, -1, -3)
        if getattr(self, f"transpose_{slot}") and matrices.ndim > 1:
            return matrices.swapaxes(-1, -2)
        return adjugate(matrices) if getattr(self, f"adjoint_{slot}") else matrices

    def macs(self, site: Site) -> Whole:
        (inner,) = self.matrices(site, site.input()).columns
        return math.prod(site.known_output_dims()) * (inner.dim or 0)

    def reading(self, site: Site, output: int) -> Readings:
        x, y = site.inputs[:2]
        left, right = self.matrices(site, x), self.matrices(site, y)
        batch = [*range(len(site.known_output_shape()))]
        place = -2 if self.data_layout_x.channels_last else -1
        columns = [batch.pop(place) for _ in right.columns]
        rows = [batch.pop(place) for _ in left.rows]
        return {
            "x": self._reading(x, [*left.batch, *left.rows], [*batch, *rows]),
            "y": self._reading(y, [*right.batch, *right.columns], [*batch, *columns]),
        }

    def _reading(self, operand: Operand, kept: list[Size], axes: list[int]) -> Reading:
        """`kept` are the operand's sizes that reach the output, as the last of its `axes`."""
        pairs = zip(reversed(kept), reversed(axes), strict=False)
        rules = [(size.axis, axis) for size, axis in pairs if isinstance(size, AxisTerm)]
        is_adjugate = getattr(self, f"adjoint_{operand.slot}")  # An entry reads most of its matrix.
        follows = dict(rules[is_adjugate:])
        return Reading([follows.get(n, WHOLE) for n in range(operand.rank)], exact=not is_adjugate)

    def arithmetic(self, site: Site, at: Element, x: Patch, y: Patch) -> Formula:
        column = y.values.reshape(x.values.shape)
        return Formula(weighted_sum(x.values, column), {"x": column})

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"x": TensorInfo((2, 2, 3)), "y": TensorInfo((3, 4))})


@register
class IntegerMatMul(IntegerProduct, BatchMatMul):
    """A matrix product of 8-bit integers, less their zero points, summed exactly in 32 bits. With
    scales and an output zero point connected, the sums are rescaled to 8 bits again."""

    slots = (Slot("x"), Slot("y", data=False), *ENCODINGS)

    def output_shape(self, site: Site) -> Sizes:
        sizes = super().output_shape(site)
        (rows,) = self.matrices(site, site.input("x")).rows or [Size(1)]
        (columns,) = self.matrices(site, site.input("y")).columns or [Size(1)]
        self.check_encodings(site, rows, columns)
        return sizes

    def compute(self, site: Site, x: Array, y: Array, *encodings: Array | None) -> Array:
        exact = np.float64 if self.adjoint_x else self.exact_type(site, y, encodings[1])
        x = steps_of(x, encodings[0], -1 if self.transpose_x else -2).astype(exact, copy=False)
        sums = super().compute(site, x, self._weight_steps(y, encodings[1]))
        return self.requantized(site, sums, encodings, -1)

    def _weight_steps(self, y: Array, zero_point: Array | None) -> Array:
        return steps_of(y, zero_point, -2 if self.transpose_y else -1)

    def weight_sums(self, weights: Array, zero_point: Array | None) -> Array:
        columns = self._arranged(self._weight_steps(weights, zero_point), "y")
        return sum_over(np.abs(columns), [max(columns.ndim - 2, 0)])

    def reading(self, site: Site, output: int) -> Readings:
        last = len(site.known_output_shape()) - 1
        rows = last - len(self.matrices(site, site.input("y")).columns)
        return {**super().reading(site, output), **self.encoding_readings(site, rows, last)}

    @classmethod
    def example(cls) -> Example:
        x, y = np.arange(6, dtype=np.uint8).reshape(2, 3), np.eye(3, 2, dtype=np.int8)
        return Example(cls(), {"x": x, "y": y, "input_zero_point": np.array(2, np.uint8)})


@register
class Gemm(Layer):
    """The general matrix product of BLAS and ONNX: `alpha × a·b + beta × c`. It is how most
    exporters write a fully connected layer, with the weights as `b` and the bias as `c`."""

    family = Family.Matrix
    slots = (Slot("a"), Slot("b"), Slot("c", optional=True))
    accepts = NUMBERS
    keeps_axes = False
    in_armnn = False

    transpose_a: bool = param(False, "Swap the rows and columns of a first.")
    transpose_b: bool = param(False, "Swap the rows and columns of b first.")
    alpha: float = param(1.0, "The factor on the product.", span=(-2, 2))
    beta: float = param(1.0, "The factor on c.", span=(-2, 2))
    any_rank: bool = param(
        False, "Let a be a vector or a stack of matrices.", card=OnCard.NEVER, advanced=True
    )

    def changes_range(self) -> bool:
        return True

    def output_shape(self, site: Site) -> Sizes:
        a = site.input("a")
        sizes = a.require_rank(max(a.rank, 1) if self.any_rank else 2)
        *rows, columns = [*sizes[:-2], *sizes[-2:][:: -1 if self.transpose_a else 1]]
        inner, outputs = site.input("b").require_rank(2)[:: -1 if self.transpose_b else 1]
        result = [*rows, outputs]
        flags = {"transpose_a": self.transpose_a, "transpose_b": self.transpose_b}
        if not _check_inner(site, columns, inner, flags):
            return [None] * len(result)
        if (c := site.optional("c")) and c.has_rank and not stretches_to(c.sizes, result):
            shape = format_shape(size.dim for size in result)
            text = f"c must broadcast to the product, which is {shape}, but {c}"
            clashes = [c.at()]
            if c.rank and not stretches_to(c.sizes[-1:], [outputs]):
                clashes = [c.at(-1), site.input("b").at(0 if self.transpose_b else 1)]
            site.report(Code.BROADCAST, text, clashes=clashes)
        return result

    def compute(self, site: Site, a: Array, b: Array, c: Array | None) -> Array:
        a = a.swapaxes(-1, -2) if self.transpose_a and a.ndim > 1 else a
        result = multiply(a, b.T if self.transpose_b else b)
        if self.alpha != 1:
            result = result * self.alpha
        if c is None or self.beta == 0:
            return result
        return np.asarray(result + (c if self.beta == 1 else c * self.beta))

    def macs(self, site: Site) -> Whole:
        return math.prod((*site.known_output_dims()[:-1], *site.input("b").known_dims))

    def reading(self, site: Site, output: int) -> Readings:
        rank, c = site.input("a").rank, site.optional("c")
        a: list[AxisRule] = [*range(rank - 1), WHOLE]
        readings = {
            "a": Reading([*a[:-2], *a[-2:][:: -1 if self.transpose_a else 1]]),
            "b": Reading([rank - 1, WHOLE] if self.transpose_b else [WHOLE, rank - 1]),
        }
        return readings | ({"c": aligned(c.rank, rank)} if c and self.beta else {})

    def arithmetic(self, site: Site, at: Element, a: Patch, b: Patch, c: Patch | None) -> Formula:
        column = b.values.reshape(a.values.shape)
        text = scaled(self.alpha, weighted_sum(a.values, column))
        if c is not None:
            text = (
                plus(text, c.value)
                if self.beta == 1
                else text + filled(" + {}·{}", self.beta, c.value)
            )
        return Formula(text, {"a": self.alpha * column, "c": self.beta})

    @classmethod
    def example(cls) -> Example:
        inputs = {"a": TensorInfo((2, 3)), "b": TensorInfo((4, 3)), "c": TensorInfo((4,))}
        return Example(cls(transpose_b=True), inputs)


@register
class MatMulNBits(Gemm):
    """ONNX Runtime's product with weights of a few bits, which come as `b` from a DequantizeNBits.
    At its accuracy level 4 it first rounds `a` to 8 bits, with a scale for each block of a row."""

    accepts = FLOATS

    transpose_b: bool = param(True, "Swap the rows and columns of b first.")
    any_rank: bool = param(
        True, "Let a be a vector or a stack of matrices.", card=OnCard.NEVER, advanced=True
    )
    int8_block_size: int = param(0, "How many entries of a share a scale; 0 is exact.", low=0)

    def output_shape(self, site: Site) -> Sizes:
        result = list(super().output_shape(site) or ())
        sizes = Agreement(site)
        sizes.fix("outputs", result[-1])
        sizes.match(None if site.errors else site.optional("c"), "outputs")
        return result

    def compute(self, site: Site, a: Array, b: Array, c: Array | None) -> Array:
        if self.int8_block_size:
            axis = -2 if self.transpose_a and a.ndim > 1 else -1
            a = rounded_in_blocks(a.swapaxes(axis, -1), self.int8_block_size).swapaxes(axis, -1)
        return super().compute(site, a, b, c)

    def arithmetic(self, site: Site, at: Element, a: Patch, b: Patch, c: Patch | None) -> Formula:
        if not self.int8_block_size:
            return super().arithmetic(site, at, a, b, c)
        row = rounded_in_blocks(a.values.ravel(), self.int8_block_size).reshape(a.values.shape)
        exact = super().arithmetic(site, at, a._replace(values=row), b, c)
        return Formula(exact.text, steps=["the values of a are rounded to 8 bits"])

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), Gemm.example().inputs)
