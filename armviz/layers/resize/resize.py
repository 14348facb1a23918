"""Resize."""

from collections.abc import Mapping
from enum import auto
from typing import Any, NamedTuple, Self

import numpy as np

from armviz.core.choice import Choice
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.reading import AxisRule, Reading, Readings, Taps
from armviz.core.registry import alias, register
from armviz.core.tensors.dtypes import FLOATS, NUMBERS, Array
from armviz.core.tensors.quantization import round_away
from armviz.core.tensors.sizes import Overridable, Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.sampling import blend, cheapest_order
from armviz.layers._rules.data_layout import DataLayout, check_has_pixels, layout_param

__all__ = ["Resize", "ResizeBilinear", "ResizeMethod"]


_SIDES = ("height", "width")


class ResizeMethod(Choice):
    Bilinear = auto()
    NearestNeighbor = auto()


class Sampling(NamedTuple):
    """Where each output position along one axis reads: `lower`, blended towards `upper`."""

    points: Array
    lower: Array
    upper: Array
    weight: Array


def _scale_param(side: str) -> Any:
    doc = f"Multiplies the input's {side}, if target_{side} is None."
    return param(1, doc, low=1, group="scale", extra=True)


@register
class Resize(Layer):
    """Gives an image a new height and width, and keeps its batch and channels. Each output pixel
    is a sample at a point on the input: NearestNeighbor takes one pixel there, and Bilinear
    blends the four around it. The two flags move those points, so they change the values and
    never the shape."""

    family = Family.Movement
    accepts = NUMBERS
    keeps_values = True
    extra_feeds = ("size",)

    target_height: int | None = param(doc="The output's height.", low=1, group="size", is_size=True)
    target_width: int | None = param(doc="The output's width.", low=1, group="size", is_size=True)
    method: ResizeMethod = param(
        ResizeMethod.NearestNeighbor, "How a sample is taken.", card=OnCard.ALWAYS
    )
    data_layout: DataLayout = layout_param()
    align_corners: bool = param(False, "Put the corner samples on the corner pixels.")
    half_pixel_centers: bool = param(False, "Measure from the centres of pixels, not their edges.")
    scale_height: int = _scale_param("height")
    scale_width: int = _scale_param("width")

    def idle_fields(self) -> set[str]:
        return {f"scale_{side}" for side in _SIDES if getattr(self, f"target_{side}") is not None}

    def feed(self, fed: Mapping[str, Any], site: Site) -> Self:
        fields = dict(fed)
        if (size := fields.pop("size", None)) is not None:
            if np.shape(size) != (2,):
                text = f"size must hold a height and a width, but {site.feeds['size']}"
                raise Fault(Code.FIELD_LENGTH, text, slot="size")
            fields["target_height"], fields["target_width"] = size
        return super().feed(fields, site)

    def output_shape(self, site: Site) -> Sizes:
        _, spatial, _ = self.data_layout.unpack(site.input(), 4)
        return self._resized(site, [*map(self._target, _SIDES, spatial)])

    def _target(self, side: str, source: Size) -> Size:
        target = self.term(f"target_{side}")
        if target.dim is not None:
            return target
        return Overridable(source * self.term(f"scale_{side}"), target.field)

    def open_shapes(self, site: Site) -> list[Sizes]:
        return [self._resized(site, [Size(None), Size(None)])]

    def _resized(self, site: Site, target: list[Size]) -> Sizes:
        if self.method is ResizeMethod.Bilinear or site.dialect.exact_fit:
            site.exclusive("align_corners", "half_pixel_centers")
        batch, spatial, channels = self.data_layout.unpack(site.input(), 4)
        check_has_pixels(site, spatial)
        return self.data_layout.pack(batch, target, channels)

    def sampling(self, source: int, target: int) -> Sampling:
        """In float32, like Arm NN: float64 picks other pixels where points fall on edges."""
        corners = self.align_corners and target > 1
        step = np.float32(source - corners) / np.float32(target - corners)
        positions = np.arange(target, dtype=np.float32)
        shift = np.float32(0.5 if self.half_pixel_centers else 0)
        points = (positions + shift) * step
        if self.method is ResizeMethod.NearestNeighbor:
            nearest = round_away(points) if self.align_corners else np.floor(points)
            index = nearest.astype(np.intp).clip(0, source - 1)
            return Sampling(points - shift, index, index, np.zeros_like(points))
        points -= shift
        below = np.floor(points)
        lower, upper = ((below.astype(np.intp) + side).clip(0, source - 1) for side in (0, 1))
        return Sampling(points, lower, upper, points - below)

    def compute(self, site: Site, x: Array) -> Array:
        shape = site.known_output_shape()
        for axis in cheapest_order(self.data_layout.spatial_axes(4), x.shape, shape):
            x = self._resample(x, axis, self.sampling(x.shape[axis], shape[axis]))
        # Encoding truncates plain integers, and float32 weights would turn 14 into 13.99999.
        return x.round(4) if x.dtype == np.float64 and site.output.dtype not in FLOATS else x

    def _resample(self, x: Array, axis: int, sampling: Sampling) -> Array:
        if self.method is ResizeMethod.NearestNeighbor:
            return x.take(sampling.lower, axis)
        weights = (1 - sampling.weight, sampling.weight)
        return blend(x, axis, (sampling.lower, sampling.upper), weights)

    def reading(self, site: Site, output: int) -> Readings:
        source, target = site.input().known_shape, site.known_output_shape()
        rules: list[AxisRule] = [*range(4)]
        for axis in self.data_layout.spatial_axes(4):
            points, lower, upper, weight = self.sampling(source[axis], target[axis])
            weights = np.stack([1 - weight, weight], 1)
            rules[axis] = Taps(axis, np.stack([lower, upper], 1), weights, points)
        return {"input": Reading(rules)}

    @classmethod
    def example(cls) -> Example:
        layer = cls(target_height=5, target_width=7, method="Bilinear", data_layout="NHWC")
        return Example(layer, {"input": TensorInfo((1, 3, 4, 1))})


ResizeBilinear = alias("ResizeBilinear", Resize, method=ResizeMethod.Bilinear)
