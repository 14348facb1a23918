"""Pooling with a sliding window, and over whole channels."""

import math
from collections.abc import Sequence
from enum import auto
from typing import Any

import numpy as np

from armviz.core.choice import Choice
from armviz.core.formulas import applied, call, norm_of, sum_of
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.reading import Element, Formula, Patch, Readings, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import NUMBERS, REALS, Array, DataType
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.pooling import (
    averaged,
    window_argmax,
    window_max,
    window_sum,
    window_sum_in_order,
)
from armviz.kernels.windows import Window
from armviz.layers._rules.data_layout import DataLayout
from armviz.layers._rules.fused_activation import FusedActivation, activate, fused_activation_param
from armviz.layers._rules.steps import StepSums, step_sums
from armviz.layers._rules.windows import (
    DEPTH,
    HEIGHT,
    WIDTH,
    Padding,
    Sliding,
    Sliding1d,
    Sliding2d,
    Sliding3d,
    SpatialAxis,
    dilation_param,
    stride_param,
)

__all__ = [
    "GlobalPooling",
    "IndexOrder",
    "OutputShapeRounding",
    "PaddingMethod",
    "Pooling1d",
    "Pooling2d",
    "Pooling3d",
    "PoolingAlgorithm",
]


class PoolingAlgorithm(Choice):
    Max = auto()
    Average = auto()
    L2 = auto()
    Lp = auto()


class OutputShapeRounding(Choice):
    Floor = auto()
    Ceiling = auto()


class PaddingMethod(Choice):
    Exclude = auto()
    IgnoreValue = auto()


class IndexOrder(Choice):
    RowMajor = auto()
    ColumnMajor = auto()


def _size_param(along: SpatialAxis) -> Any:
    return param(
        doc=f"The window's {along.name}.", low=1, span=(1, 7), group="window", is_size=True
    )


def _stride_param(along: SpatialAxis) -> Any:
    return stride_param(along, "If all strides are 0, it stops only once.", low=0)


class _Pool(Layer):
    """A layer that gives one number for each window on each channel."""

    family = Family.Pooling
    accepts = NUMBERS
    keeps_values = True

    pool_type: PoolingAlgorithm = param(
        PoolingAlgorithm.Max,
        "L2 is the root of the mean square. Lp, which Arm NN lacks, is the p-norm.",
        card=OnCard.ALWAYS,
    )
    p: int = param(2, "The power in Lp.", low=1, span=(1, 4), extra=True)

    def idle_fields(self) -> set[str]:
        return super().idle_fields() | (set() if self.pool_type is PoolingAlgorithm.Lp else {"p"})

    def changes_range(self) -> bool:
        return self.pool_type is PoolingAlgorithm.Lp

    def output_type(self, site: Site) -> TensorInfo | DataType:
        is_max = self.pool_type is PoolingAlgorithm.Max
        return site.common_type(site.data_inputs, self.accepts if is_max else REALS)

    def pool(self, x: Array, windows: list[Window], with_padding: bool = False) -> Array:
        match self.pool_type:
            case PoolingAlgorithm.Max:
                return window_max(x, windows)
            case PoolingAlgorithm.Average:
                return averaged(window_sum(x, windows), windows, with_padding)
            case PoolingAlgorithm.L2:
                squares = window_sum(np.square(x), windows)
                return np.asarray(np.sqrt(averaged(squares, windows, with_padding)))
            case PoolingAlgorithm.Lp:
                return np.asarray(window_sum(abs(x) ** float(self.p), windows) ** (1 / self.p))

    def pool_formula(self, values: Array, count: int) -> Formula:
        """The arithmetic of one window, whose mean divides by `count`."""
        match self.pool_type:
            case PoolingAlgorithm.Max:
                return Formula(call("max", values))
            case PoolingAlgorithm.Average:
                return Formula(f"({sum_of(values)}) / {count:,}", {"input": 1 / max(count, 1)})
            case PoolingAlgorithm.L2:
                return Formula(f"√(({sum_of(values, '{}²')}) / {count:,})")
            case PoolingAlgorithm.Lp:
                return Formula(norm_of(values, self.p))


class Pooling(_Pool, Sliding):
    """Pooling, in any number of dimensions."""

    output_shape_rounding: OutputShapeRounding = param(
        OutputShapeRounding.Floor, "Ceiling keeps a last window that hangs over the end."
    )
    padding_method: PaddingMethod = param(
        PaddingMethod.Exclude,
        "What a mean divides by: Exclude counts real elements, and IgnoreValue padding too.",
    )
    counts_overhang: bool = param(
        False,
        "IgnoreValue also counts what Ceiling adds beyond the padding.",
        extra=True,
        advanced=True,
    )
    fused_activation: FusedActivation | None = fused_activation_param()
    indices: IndexOrder | None = param(
        None,
        "Adds a second output: where each maximum is in the flattened input.",
        extra=True,
        advanced=True,
    )

    def idle_fields(self) -> set[str]:
        idle = super().idle_fields()
        if self.pool_type in (PoolingAlgorithm.Max, PoolingAlgorithm.Lp):
            idle.add("padding_method")
        if self.pool_type is not PoolingAlgorithm.Max:
            idle.add("indices")
        return idle | {"output_shape_rounding"} if self.padding.is_same else idle

    def output_count(self) -> int:
        return 2 if self.indices and self.pool_type is PoolingAlgorithm.Max else 1

    def output_names(self) -> Sequence[str]:
        return "values", "positions"

    def output_types(self, site: Site) -> Sequence[TensorInfo | DataType]:
        return (self.output_type(site), DataType.Signed64)[: self.output_count()]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        strides = {along.stride: getattr(self, along.stride) for along in self.directions}
        if any(strides.values()) and (zeros := [name for name in strides if not strides[name]]):
            given = ", ".join(f"{name} is {stride}" for name, stride in strides.items())
            text = f"the strides must be all positive, or all 0 for one window, but {given}"
            site.report(Code.FIELD_VALUE, text, field=zeros[0], suggest=[dict.fromkeys(zeros, 1)])
        batch, spatial, channels = self.data_layout.unpack(site.input(), self.rank)
        if any(strides.values()):
            spatial = [
                self._size(site, *each) for each in zip(self.directions, spatial, strict=True)
            ]
        else:
            spatial = [Size(1)] * len(spatial)
        return [self.data_layout.pack(batch, spatial, channels)] * self.output_count()

    def _size(self, site: Site, along: SpatialAxis, size: Size) -> Size:
        ceiling = self.output_shape_rounding is OutputShapeRounding.Ceiling
        stops = self.stops(site, along, size, self.term(f"pool_{along.name}"), ceiling=ceiling)
        if stops.dim is None or self.padding.is_same:
            return stops
        # The last window is dropped if it would start past the input.
        before = getattr(self, along.before) if self.padding is Padding.Explicit else 0
        inside = (size + before).ceil_div(getattr(self, along.stride))
        if inside.is_surely_at_least(stops):
            return stops
        is_settled = None not in (stops.value, inside.value)
        return stops - 1 if is_settled else stops.at_most(inside).at_least(stops - 1)

    def kernel_shape(self, site: Site) -> Sequence[int]:
        return [getattr(self, f"pool_{along.name}") for along in self.directions]

    def windows(self, site: Site) -> list[Window]:
        windows = super().windows(site)
        if not self.counts_overhang:
            return windows
        return [w._replace(after=max(w.after, w.past_end)) for w in windows]

    def compute(self, site: Site, x: Array) -> list[Array]:
        x, windows = self.data_layout.to_channels_last(x), self.windows(site)
        with_padding = self.padding_method is PaddingMethod.IgnoreValue
        if self._has_ties(site):
            pooled = averaged(window_sum_in_order(x, windows), windows, with_padding)
        else:
            pooled = self.pool(x, windows, with_padding)
        found = [self._places(x, windows, pooled)] if self.output_count() == 2 else []
        results = (activate(pooled, self.fused_activation), *found)
        return [self.data_layout.from_channels_last(result) for result in results]

    def in_steps(self, site: Site) -> StepSums | None:
        return step_sums(site, ["input"]) if self.pool_type is PoolingAlgorithm.Average else None

    def _has_ties(self, site: Site) -> bool:
        """Whether this is a quantized mean of so few values that the order of adding matters."""
        is_mean = self.pool_type is PoolingAlgorithm.Average and site.output.is_quantized
        return (
            site.dialect.float32_arithmetic and is_mean and math.prod(self.kernel_shape(site)) <= 64
        )

    def _places(self, x: Array, windows: list[Window], largest: Array) -> Array:
        batch, *spatial, channels = x.shape
        pixel, channel = (
            (channels, 1) if self.data_layout.channels_last else (1, math.prod(spatial))
        )
        by_rows = self.indices is IndexOrder.RowMajor
        steps = [
            pixel * math.prod(spatial[axis + 1 :] if by_rows else spatial[:axis])
            for axis in range(len(spatial))
        ]
        images = np.arange(batch).reshape(-1, *[1] * (x.ndim - 1)) * math.prod(x.shape[1:])
        places = window_argmax(x, windows, largest, steps)
        return np.asarray(places + images + np.arange(channels) * channel)

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        with_padding = self.padding_method is PaddingMethod.IgnoreValue
        windows = self.windows_by_axis(site).items()
        count = math.prod(int(w.counts(with_padding)[at.position[axis]]) for axis, w in windows)
        formula = self.pool_formula(x.elements, count)
        if at.output:
            return Formula(f"the flat position in the input of {formula.text}")
        return Formula(applied(self.fused_activation, formula.text), formula.weights)

    @classmethod
    def example(cls) -> Example:
        spatial = len(cls.directions)
        twos = {
            name: 2 for along in cls.directions for name in (along.stride, f"pool_{along.name}")
        }
        layer = cls(data_layout=f"N{'DHW'[-spatial:]}C", **twos)
        return Example(layer, {"input": TensorInfo((1, *(2, 4, 6)[-spatial:], 1))})


@register
class Pooling2d(Pooling, Sliding2d):
    """Shrinks an image by sliding a window over each channel and keeping one number a stop: the
    largest value, the average, or the root of the mean square. Padding only lets the window hang
    over the edge; it is never read as a value, so the maximum of negative numbers stays
    negative."""

    pool_height: int = _size_param(HEIGHT)
    pool_width: int = _size_param(WIDTH)
    stride_y: int = _stride_param(HEIGHT)
    stride_x: int = _stride_param(WIDTH)
    dilation_y: int = dilation_param(HEIGHT, extra=True)
    dilation_x: int = dilation_param(WIDTH, extra=True)


@register
class Pooling1d(Pooling, Sliding1d):
    """Shortens a sequence by sliding a window along each channel and keeping one number a stop,
    such as the largest value or the average."""

    pool_width: int = _size_param(WIDTH)


@register
class Pooling3d(Pooling, Sliding3d):
    """Shrinks a volume or a video by sliding a box through each channel and keeping one number a
    stop, such as the largest value or the average."""

    pool_depth: int = _size_param(DEPTH)
    pool_height: int = _size_param(HEIGHT)
    pool_width: int = _size_param(WIDTH)
    stride_z: int = _stride_param(DEPTH)
    stride_y: int = _stride_param(HEIGHT)
    stride_x: int = _stride_param(WIDTH)
    dilation_z: int = dilation_param(DEPTH, extra=True)
    dilation_y: int = dilation_param(HEIGHT, extra=True)
    dilation_x: int = dilation_param(WIDTH, extra=True)


@register
class GlobalPooling(_Pool):
    """Pools each whole channel into one number, whatever the input's size. The batch and the
    channels are the first two axes, and every axis after them becomes 1."""

    in_armnn = False

    p: int = param(2, "The power in Lp.", span=(1, 4), extra=True)

    def output_shape(self, site: Site) -> Sizes:
        if not self.p:
            site.report(Code.FIELD_VALUE, "p must not be 0", field="p", suggest=[{"p": 2}])
        x = site.input()
        batch, spatial, channels = DataLayout.NCHW.unpack(x, max(x.rank, 3))
        return [batch, channels, *[1] * len(spatial)]

    def compute(self, site: Site, x: Array) -> Array:
        windows = [Window(size, 1, size, 1, 1, 0, 0) for size in x.shape[2:]]
        pooled = self.pool(DataLayout.NCHW.to_channels_last(x), windows)
        return DataLayout.NCHW.from_channels_last(pooled)

    def reading(self, site: Site, output: int) -> Readings:
        rank = site.input().rank
        return {"input": aligned(rank, whole=range(2, rank))}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        return self.pool_formula(x.values, x.values.size)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(pool_type="Average"), {"input": TensorInfo((1, 2, 3, 4))})
