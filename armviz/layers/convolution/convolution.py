"""Plain, depthwise and integer convolutions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import param
from armviz.core.reading import Readings
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Size
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.statistics import sum_over
from armviz.layers._rules.integer_product import ENCODINGS, IntegerProduct, steps_of
from armviz.layers._rules.windows import Sliding1d, Sliding2d, Sliding3d
from armviz.layers.convolution._base import Convolving, Grouped, WeightSizes, WeightsLayout

__all__ = [
    "Convolution1d",
    "Convolution2d",
    "Convolution3d",
    "DepthwiseConvolution2d",
    "IntegerConvolution1d",
    "IntegerConvolution2d",
]


_EDGES = np.outer([1, 2, 1], [-1, 0, 1]).astype(np.float32)
"""Sobel's filter, which finds vertical edges."""


@register
class Convolution2d(Grouped, Sliding2d):
    """Slides each filter over an image. At each stop it multiplies the patch under it by its
    weights, across all input channels, and sums: one output channel a filter. Padding adds zeros
    around the image, a stride skips stops, and dilation spreads the taps apart. The weights are
    `[O, H, W, I]` for NHWC and `[O, I, H, W]` for NCHW."""

    auto_groups: bool = param(
        False,
        "As many groups as the weights' channels go into the input's, as in TFLite.",
        extra=True,
        advanced=True,
    )

    def idle_fields(self) -> set[str]:
        return super().idle_fields() | ({"groups"} if self.auto_groups else set())

    def group_count(self, site: Site) -> int:
        if not self.auto_groups:
            return self.groups
        channels = site.input().shape[self.data_layout.channel_axis(self.rank)]
        each = site.input("weights").shape[self.weights_axes[-1]]
        return channels // each if channels and each and channels % each == 0 else 1

    def output_channels(self, site: Site, channels: Size, weights: WeightSizes) -> Size:
        if not self.auto_groups:
            return super().output_channels(site, channels, weights)
        if None in (channels.value, weights.inputs.value):
            groups = channels // weights.inputs
            if not (
                channels.is_indivisible_by(weights.inputs)
                or weights.outputs.is_indivisible_by(groups)
            ):
                return weights.outputs
        fixed = self.replace(groups=self.group_count(site), auto_groups=False)
        return fixed.output_channels(site, channels, weights)

    @classmethod
    def example(cls) -> Example:
        weights = np.stack([_EDGES, _EDGES.T])[..., None]
        inputs: dict[str, Any] = {"input": TensorInfo((1, 5, 6, 1)), "weights": weights}
        return Example(cls(data_layout="NHWC"), {**inputs, "bias": np.zeros(2, np.float32)})


@register
class Convolution1d(Grouped, Sliding1d):
    """A convolution along one axis, such as time. Each filter slides along the sequence and sums
    its products with all input channels. The weights are `[O, W, I]` for NWC and `[O, I, W]` for
    NCW."""

    @classmethod
    def example(cls) -> Example:
        slope = np.array([[[-1, 0, 1]]], np.float32)
        return Example(cls(data_layout="NCW"), {"input": TensorInfo((1, 1, 8)), "weights": slope})


@register
class Convolution3d(Grouped, Sliding3d):
    """A convolution over a volume or a video: each filter slides along the depth as well as the
    height and width. The weights are `[D, H, W, I, O]` in both layouts."""

    def weights_order(self) -> WeightsLayout:
        return self.weights_layout or WeightsLayout.KIO

    @classmethod
    def example(cls) -> Example:
        mean = np.full((2, 2, 2, 1, 1), 1 / 8, np.float32)
        inputs: dict[str, Any] = {"input": TensorInfo((1, 3, 4, 5, 1)), "weights": mean}
        return Example(cls(data_layout="NDHWC"), inputs)


@register
class DepthwiseConvolution2d(Convolving, Sliding2d):
    """Filters each channel by itself, so channels never mix and the work is a fraction of a full
    convolution's. The weights are `[1, H, W, I × M]` in both layouts: each input channel has M
    filters, and output channel `c` reads input channel `c // M`."""

    def weights_order(self) -> WeightsLayout:
        return WeightsLayout.IKO

    def group_count(self, site: Site) -> int:
        return site.input().known_shape[self.data_layout.channel_axis(4)]

    def filter_count(self, site: Site) -> dict[str, int]:
        filters, shape = site.input("weights").known_shape[3], site.input().fact.info.shape or ()
        channels = shape[self.data_layout.channel_axis(4)] if len(shape) == 4 else None
        return {"depth_multiplier": max(filters // (channels or filters), 1)}

    def channel_sizes(self, channels: int, sizes: Mapping[str, int]) -> tuple[int, int, int]:
        filters = channels * sizes["depth_multiplier"]
        return filters, 1, filters

    def output_channels(self, site: Site, channels: Size, weights: WeightSizes) -> Size:
        x, source = site.input(), site.input("weights")
        if weights.inputs.differs_from(1):
            text = f"depthwise weights must be 1×H×W×channels, but {source}"
            site.report(Code.CHANNELS, text, clashes=[source.at(0)])
        if (filters := weights.outputs).is_indivisible_by(channels):
            self.report_channels(
                site,
                f"the input's channels must divide the weights' {filters}",
                clashes=[x.at(self.data_layout.channel_axis(4)), source.at(3)],
                suggest=self.other_layouts(),
            )
        return weights.outputs

    @classmethod
    def example(cls) -> Example:
        weights = np.stack([_EDGES, np.full_like(_EDGES, 1 / 9)], -1)[None]
        inputs: dict[str, Any] = {"input": TensorInfo((1, 5, 6, 2)), "weights": weights}
        return Example(cls(data_layout="NHWC"), inputs)


class IntegerConvolving(IntegerProduct, Grouped):
    slots = (*Grouped.slots, *ENCODINGS)

    def check_channels(self, site: Site, channels: Size, weights_axis: int) -> None:
        super().check_channels(site, channels, weights_axis)
        self.check_encodings(site, Size(1), channels)

    def compute(
        self, site: Site, x: Array, weights: Array, bias: Array | None, *encodings: Array | None
    ) -> Array:
        exact = self.exact_type(site, weights, encodings[1], bias)
        x = steps_of(x, encodings[0], 0).astype(exact, copy=False)
        weights = steps_of(weights, encodings[1], self.weights_axes[0])
        sums = super().compute(site, x, weights, bias)
        return self.requantized(site, sums, encodings, self.data_layout.channel_axis(x.ndim))

    def weight_sums(self, weights: Array, zero_point: Array | None) -> Array:
        outputs, *summed = self.weights_axes
        return sum_over(np.abs(steps_of(weights, zero_point, outputs)), summed)

    def reading(self, site: Site, output: int) -> Readings:
        axis = self.data_layout.channel_axis(self.rank)
        return {**super().reading(site, output), **self.encoding_readings(site, 0, axis)}

    @classmethod
    def example(cls) -> Example:
        spatial = len(cls.directions)
        x = np.arange(4**spatial, dtype=np.uint8).reshape(1, 1, *[4] * spatial)
        inputs = {"input": x, "weights": np.ones((1, 1, *[2] * spatial), np.int8)}
        layer = cls(data_layout=f"NC{'HW'[-spatial:]}")
        return Example(layer, {**inputs, "input_zero_point": np.array(2, np.uint8)})


@register
class IntegerConvolution2d(IntegerConvolving, Sliding2d):
    """A Convolution2d of 8-bit integers, less their zero points, summed exactly in 32 bits. With
    scales and an output zero point connected, the sums are rescaled to 8 bits again."""


@register
class IntegerConvolution1d(IntegerConvolving, Sliding1d):
    """A Convolution1d of 8-bit integers, less their zero points, summed exactly in 32 bits. With
    scales and an output zero point connected, the sums are rescaled to 8 bits again."""
