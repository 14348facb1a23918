"""Layers that fold axes into one value each."""

from collections.abc import Callable, Sequence
from enum import auto
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.choice import Choice
from armviz.core.formulas import call, mean_of, norm_of, product_of, sum_of
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import Ints, OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.reading import Element, Formula, Patch, Readings, reduced
from armviz.core.registry import register
from armviz.core.tensors.dtypes import ANY, BOOLEAN, NUMBERS, Array, DataType
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.elementwise import as_float
from armviz.kernels.statistics import log_sum_exp, max_over, mean_over, min_over, sum_over
from armviz.layers._rules.size_arithmetic import reduced_entries
from armviz.layers._rules.steps import StepSums, step_sums

__all__ = ["MathReduce", "Mean", "Reduce", "ReduceFunction", "ReduceOperation"]


class ReduceOperation(Choice):
    Sum = auto()
    Max = auto()
    Mean = auto()
    Min = auto()
    Prod = auto()


class ReduceFunction(Choice):
    All = auto()
    Any = auto()
    L1 = auto()
    L2 = auto()
    LogSum = auto()
    LogSumExp = auto()
    SumSquare = auto()


class _Kernel(NamedTuple):
    apply: Callable[[Array, Sequence[int]], Any]
    formula: Callable[[Array], str]
    accepts: frozenset[DataType] = NUMBERS


_KERNELS: dict[Choice, _Kernel] = {
    ReduceOperation.Sum: _Kernel(sum_over, sum_of),
    ReduceOperation.Max: _Kernel(max_over, partial(call, "max"), ANY),
    ReduceOperation.Mean: _Kernel(mean_over, mean_of),
    ReduceOperation.Min: _Kernel(min_over, partial(call, "min"), ANY),
    ReduceOperation.Prod: _Kernel(lambda x, axes: x.prod(tuple(axes), keepdims=True), product_of),
    ReduceFunction.All: _Kernel(min_over, partial(call, "all"), BOOLEAN),
    ReduceFunction.Any: _Kernel(max_over, partial(call, "any"), BOOLEAN),
    ReduceFunction.L1: _Kernel(
        lambda x, axes: sum_over(np.abs(x), axes), lambda x: sum_of(x, "|{}|")
    ),
    ReduceFunction.L2: _Kernel(
        lambda x, axes: np.sqrt(sum_over(np.square(as_float(x)), axes)), partial(norm_of, p=2)
    ),
    ReduceFunction.LogSum: _Kernel(
        lambda x, axes: np.log(sum_over(as_float(x), axes)), lambda x: f"log({sum_of(x)})"
    ),
    ReduceFunction.LogSumExp: _Kernel(
        lambda x, axes: log_sum_exp(as_float(x), axes), lambda x: f"log({sum_of(x, 'exp({})')})"
    ),
    ReduceFunction.SumSquare: _Kernel(
        lambda x, axes: sum_over(np.square(x), axes), lambda x: sum_of(x, "{}²")
    ),
}


def _axes_param() -> Any:
    return param(
        (), "The axes to reduce. An empty list means all.", is_axis=True, card=OnCard.ALWAYS
    )


class _Reduction(Layer):
    family = Family.Reduction
    accepts = NUMBERS
    axes_field: ClassVar[str] = "v_axis"

    keep_dims: bool = param(False, "Keep each reduced axis, with size 1.")
    empty_means_none: bool = param(
        False, "An empty list of axes reduces none, as in TFLite.", extra=True, card=OnCard.NEVER
    )

    @property
    def reduction(self) -> Choice:
        return getattr(self, "reduce_operation", ReduceOperation.Mean)

    def idle_fields(self) -> set[str]:
        return {"empty_means_none"} if getattr(self, self.axes_field) else set()

    def changes_range(self) -> bool:
        return self.reduction not in (
            ReduceOperation.Max,
            ReduceOperation.Min,
            ReduceOperation.Mean,
        )

    def output_type(self, site: Site) -> TensorInfo:
        return site.common_type(site.inputs, _KERNELS[self.reduction].accepts)

    @cached_on_site
    def reduced_axes(self, site: Site) -> list[int]:
        x, given = site.input(), getattr(self, self.axes_field)
        if not given:
            return [] if self.empty_means_none else [*range(x.rank)]
        # Runtimes let a file name an axis twice, and name axis 0 of a scalar.
        count = max(x.rank, 1)
        if not site.dialect.exact_fit and all(-count <= axis < count for axis in given):
            return [axis for axis in range(x.rank) if axis in given or axis - x.rank in given]
        return site.axes(self.axes_field, x, signed=False)

    def infer_values(self, site: Site) -> Any:
        """Models count elements as the product of a shape."""
        x = site.input()
        if (
            site.domain is None
            or x.fact.value is None
            or x.rank != 1
            or not self.reduced_axes(site)
        ):
            return None
        return reduced_entries(self.reduction, x.dtype, x.fact.value.tolist())

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        if not (
            x.has_rank or self.keep_dims or self.empty_means_none or getattr(self, self.axes_field)
        ):
            return site.scalar_if_empty([])
        axes = self.reduced_axes(site)
        if self.keep_dims:
            return [Size(1) if axis in axes else size for axis, size in enumerate(x.sizes)]
        return site.scalar_if_empty([size for axis, size in enumerate(x.sizes) if axis not in axes])

    def open_shapes(self, site: Site) -> list[Sizes]:
        return [[None] * site.input().rank if self.keep_dims else None]

    def compute(self, site: Site, x: Array) -> Array:
        folded = _KERNELS[self.reduction].apply(x, self.reduced_axes(site))
        return np.asarray(folded).reshape(site.known_output_shape())

    def in_steps(self, site: Site) -> StepSums | None:
        adds = self.reduction in (ReduceOperation.Sum, ReduceOperation.Mean)
        return step_sums(site, ["input"]) if adds else None

    def reading(self, site: Site, output: int) -> Readings:
        return {"input": reduced(site.input().rank, self.reduced_axes(site), self.keep_dims)}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        text = _KERNELS[self.reduction].formula(x.values)
        if self.reduction is ReduceOperation.Mean:
            return Formula(text, {"input": 1 / max(x.values.size, 1)})
        return Formula(text, {"input": 1} if self.reduction is ReduceOperation.Sum else {})

    @classmethod
    def example(cls) -> Example:
        layer = cls(**{cls.axes_field: [1]}, keep_dims=True)
        return Example(layer, {"input": TensorInfo((3, 4))})


@register
class Reduce(_Reduction):
    """Folds the chosen axes into one value each: their sum, mean, product, greatest or least. The
    axes disappear, so 3×4 summed over axis 1 gives 3, or with `keep_dims` they stay with size 1,
    which lets the result broadcast against the input."""

    v_axis: Ints = _axes_param()
    reduce_operation: ReduceOperation = param(
        ReduceOperation.Sum, "How the elements are folded.", card=OnCard.ALWAYS
    )


@register
class MathReduce(_Reduction):
    """The reductions that model files use and Arm NN's Reduce lacks; the shape rule is the same.
    All and Any fold Boolean tensors. L1 is `Σ|x|`, L2 is `√Σx²`, and LogSumExp is `log Σeˣ`."""

    in_armnn = False

    v_axis: Ints = _axes_param()
    reduce_operation: ReduceFunction = param(
        ReduceFunction.L2, "How the elements are folded.", card=OnCard.ALWAYS
    )


@register
class Mean(_Reduction):
    """Averages over the chosen axes, which disappear, or with `keep_dims` stay with size 1. Over
    the height and width of an image it is global average pooling: one number for each channel."""

    axes_field = "axis"

    axis: Ints = _axes_param()
