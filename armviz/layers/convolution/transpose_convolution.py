"""Transposed convolutions."""

from collections.abc import Mapping, Sequence

import numpy as np

from armviz.core.dims.dim import Whole
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, OnCard, OpenInts, param
from armviz.core.reading import NO_TAP, AxisRule, Taps
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import Size, Sizes, as_size, plainest
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.convolution import Filter, Geometry, TransposedFilter
from armviz.kernels.windows import Window
from armviz.layers._rules.data_layout import check_has_pixels
from armviz.layers._rules.windows import (
    HEIGHT,
    WIDTH,
    Padding,
    Sliding1d,
    Sliding2d,
    Sliding3d,
    SpatialAxis,
    dilation_param,
)
from armviz.layers.convolution._base import Grouped, WeightSizes

__all__ = ["TransposeConvolution1d", "TransposeConvolution2d", "TransposeConvolution3d"]


class Transposed(Grouped):
    """A convolution run backwards: windows slide over the output, one stop for each input pixel.

    With groups, the weights hold all input channels and one group's output channels.
    """

    output_shape_enabled: bool | None = param(
        None,
        "Whether output_shape counts. Left out, it does if it is given.",
        card=OnCard.NEVER,
        advanced=True,
    )
    # Arm NN's name for this field hides the method, so these layers use `output_shapes`.
    output_shape: OpenInts = param(  # type: ignore[assignment]
        (),
        "The output's shape. With Same or Valid padding, it picks one of the sizes that a "
        "convolution would turn into the input's.",
        low=0,
        card=OnCard.NEVER,
        advanced=True,
    )
    output_padding: Ints = param(
        (), "How much to add at the end of each spatial axis.", low=0, extra=True, advanced=True
    )
    output_size: Ints = param(
        (),
        "Spatial sizes to crop the output to, in place of the pads. Same crops the odd one last.",
        low=1,
        extra=True,
        advanced=True,
    )

    @property
    def has_output_shape(self) -> bool:
        enabled = self.output_shape_enabled
        return bool(self.output_shape) if enabled is None else enabled

    def idle_fields(self) -> set[str]:
        idle = super().idle_fields()
        return idle | {"output_shape"} if self.output_shape_enabled is False else idle

    def filter_count(self, site: Site) -> dict[str, int]:
        return {"filters": super().filter_count(site)["filters"] * max(self.groups, 1)}

    def channel_sizes(self, channels: int, sizes: Mapping[str, int]) -> tuple[int, int, int]:
        each = -(-sizes["filters"] // max(self.groups, 1))
        return each, channels, each * max(self.groups, 1)

    def output_channels(self, site: Site, channels: Size, weights: WeightSizes) -> Size:
        if weights.inputs.differs_from(channels):
            rule = f"the weights expect {weights.inputs} input channels"
            self.report_channels(site, rule, suggest=self.other_layouts())
        else:
            self.check_groups(site, weights.inputs, "input", self.weights_axes[-1])
        return weights.outputs * self.term("groups") if self.groups > 1 else weights.outputs

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        self._check_lengths()
        (sizes,) = super().output_shapes(site)
        return [self._as_asked(site, [*map(as_size, sizes or ())])]

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        return [[None] * self.rank]

    def _check_lengths(self) -> None:
        lengths = {"output_shape": self.rank} if self.has_output_shape else {}
        for field in ("output_padding", "output_size"):
            lengths |= {field: len(self.directions)} if getattr(self, field) else {}
        for field, length in lengths.items():
            if len(given := getattr(self, field)) != length:
                off = {"output_shape_enabled": False} if field == "output_shape" else {field: ()}
                text = f"{field} needs {length} entries, but has {len(given)}"
                raise Fault(Code.FIELD_LENGTH, text, field=field, suggest=[off])

    def output_sizes(self, site: Site, spatial: list[Size], kernel: list[Size]) -> list[Size]:
        if not check_has_pixels(site, spatial, "spread"):
            return [Size(None)] * len(spatial)
        return [
            self._size(site, *each) for each in zip(self.directions, spatial, kernel, strict=True)
        ]

    def _size(self, site: Site, along: SpatialAxis, size: Size, kernel: Size) -> Size:
        index, stride = self.directions.index(along), self.term(along.stride)
        if self.output_size:
            return self.term("output_size", index)
        if self.has_output_shape and self.padding is not Padding.Explicit:
            asked = self.term("output_shape", self.data_layout.spatial_axes(self.rank)[index])
            self._check_reverse(site, along, asked, size, kernel)
            return asked
        if self.padding.is_same:
            return size * stride
        full = (size - 1) * stride + self.extent(along, kernel)
        cropped = full + self.term("output_padding", index) if self.output_padding else full
        for pad in self.pads(along):
            cropped -= pad
        if not cropped.is_below(1):
            return cropped
        site.report(
            Code.WINDOW,
            f"the pads crop the output and must leave some of it, but its {along.name} would be "
            f"{cropped.working} ({site.input()})",
            field=max(along.before, along.after, key=lambda side: getattr(self, side)),
            suggest=[{along.before: 0, along.after: 0}],
        )
        return Size(None)

    def _check_reverse(
        self, site: Site, along: SpatialAxis, asked: Size, size: Size, kernel: Size
    ) -> None:
        if (reverse := self.stops(site, along, asked, kernel)).differs_from(size):
            site.report(
                Code.SHAPE_MISMATCH,
                f"a convolution must turn output_shape back into the input's shape, but its "
                f"{along.name} would be {reverse.working} and {site.input()}",
                field="output_shape",
                suggest=[{"output_shape_enabled": False}],
            )

    def _as_asked(self, site: Site, sizes: list[Size]) -> list[Size]:
        if not self.has_output_shape:
            return sizes
        asked = [self.term("output_shape", axis) for axis in range(self.rank)]
        if odd := [axis for axis, size in enumerate(sizes) if size.differs_from(asked[axis])]:
            shape = [size.dim for size in sizes]
            site.report(
                Code.SHAPE_MISMATCH,
                f"output_shape must equal the inferred shape, {format_shape(shape)}, but is "
                f"{format_shape(self.output_shape)} (axis {odd[0]} is {sizes[odd[0]].working})",
                field="output_shape",
                suggest=[{"output_shape": shape}, {"output_shape_enabled": False}],
            )
        return [
            Size(None) if axis in odd else plainest([size, asked[axis]])
            for axis, size in enumerate(sizes)
        ]

    def window(self, along: SpatialAxis, size: int, stops: int, kernel: int) -> Window:
        window = super().window(along, stops, size, kernel)
        if self.has_output_shape and self.padding.is_same:  # The convolution's own padding
            reverse = super().window(along, stops, -(-stops // window.stride), kernel)
            return reverse._replace(stops=size)
        if self.output_size or self.padding.is_same:
            added = self.output_padding[self.directions.index(along)] if self.output_padding else 0
            before, after = self.padding.shares(window.reach + added - window.size)
            return window._replace(before=before, after=after)
        return window

    def taps(self, site: Site) -> dict[int, Array]:
        read = {}
        for axis, window in self.windows_by_axis(site).items():
            read[axis] = np.full((window.size, window.kernel), NO_TAP)
            for tap in range(window.kernel):
                stops, elements = window.of_tap(tap)
                read[axis][elements, tap] = np.arange(window.stops)[stops]
        return read

    def window_stops(self, site: Site) -> tuple[Whole, ...]:
        return site.input().known_dims

    def weights_rules(self, site: Site, channels: AxisRule) -> list[AxisRule]:
        axis = self.data_layout.channel_axis(self.rank)
        outputs = site.known_output_shape()[axis]
        filters = np.arange(outputs)[:, None] % max(outputs // self.groups, 1)
        kernel = [
            Taps(along, np.where(taps == NO_TAP, NO_TAP, np.arange(taps.shape[1])))
            for along, taps in self.taps(site).items()
        ]
        return [Taps(axis, filters), *kernel, channels]

    def margins(self, site: Site) -> None:
        """The pads crop the output."""

    def filter(self, geometry: Geometry) -> Filter:
        return TransposedFilter(geometry)

    @classmethod
    def example(cls) -> Example:
        spatial = len(cls.directions)
        layout = f"N{'DHW'[-spatial:]}C"
        layer = cls(data_layout=layout, **{along.stride: 2 for along in cls.directions})
        image = TensorInfo((1, *(2, 2, 3)[-spatial:], 1))
        return Example(layer, {"input": image, "weights": np.ones((1, *[3] * spatial, 1), "f4")})


@register
class TransposeConvolution2d(Transposed, Sliding2d):
    """Enlarges an image with learned filters. Each input pixel stamps a copy of the filter,
    scaled by its value, onto the output; the stamps are a stride apart and add up where they
    overlap. So a size becomes `(size − 1) × stride + kernel`, and the pads crop it. The weights
    are laid out as for Convolution2d."""

    dilation_y: int = dilation_param(HEIGHT, extra=True)
    dilation_x: int = dilation_param(WIDTH, extra=True)


@register
class TransposeConvolution1d(Transposed, Sliding1d):
    """Lengthens a sequence with learned filters. Each input element stamps a scaled copy of the
    filter onto the output, a stride after the last; the pads crop the result."""


@register
class TransposeConvolution3d(Transposed, Sliding3d):
    """Enlarges a volume with learned filters. Each input element stamps a scaled copy of the
    filter onto the output, a stride from its neighbours'; the pads crop the result."""

    in_armnn = False
