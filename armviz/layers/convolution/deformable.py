"""Deformable convolution."""

from typing import Any

import numpy as np

from armviz.core.budget import require_room
from armviz.core.cache import cached_on_site
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Slot
from armviz.core.reading import WHOLE, Reading, Readings
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, Array, DataType
from armviz.core.tensors.sizes import Size, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.convolution import Filter, Geometry, convolution_filter
from armviz.kernels.sampling import Tap, linear_taps, sample
from armviz.kernels.windows import Window
from armviz.layers._rules.agreement import Agreement
from armviz.layers._rules.divisibility import divided, nearest_divisors
from armviz.layers._rules.windows import Sliding2d
from armviz.layers.convolution._base import Grouped

__all__ = ["DeformableConvolution2d"]


@register
class DeformableConvolution2d(Grouped, Sliding2d):
    """A Convolution2d whose taps move. For each output pixel, `offsets` gives each tap a (y, x)
    shift, and the tap reads a bilinear sample there; `mask` scales that sample. Both have the
    output's height and width, and as channels one pair, or one factor, for each tap of each offset
    group."""

    slots = (
        *Grouped.slots[:2],
        Slot("offsets"),
        Grouped.slots[2],
        Slot("mask", optional=True),
    )
    accepts = FLOATS
    in_armnn = False

    offset_groups: int = param(
        1, "Splits the input's channels into groups that move apart.", low=1, span=(1, 4)
    )

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.common_type(site.data_inputs, self.accepts)
        return super().output_type(site)

    def output_sizes(self, site: Site, spatial: list[Size], kernel: list[Size]) -> list[Size]:
        stops, groups = super().output_sizes(site, spatial, kernel), self.term("offset_groups")
        batch, _, channels = self.data_layout.unpack(site.input(), self.rank)
        divisors = nearest_divisors(channels.value, self.offset_groups)
        divided(
            site,
            channels,
            groups,
            rule="offset_groups must divide the input's channels",
            field="offset_groups",
            axis=self.data_layout.channel_axis(self.rank),
            suggest=[{"offset_groups": n} for n in divisors],
        )
        sizes, taps = Agreement(site), product([groups, *kernel])
        named = {"batch": batch, "height": stops[0], "width": stops[1], "taps": taps}
        for name, size in {**named, "shifts": taps * 2}.items():
            sizes.fix(name, size)
        for slot, per_pixel in (("offsets", "shifts"), ("mask", "taps")):
            meanings = {"N": "batch", "H": "height", "W": "width", "C": per_pixel}
            sizes.match(site.optional(slot), *(meanings[letter] for letter in self.data_layout))
        return [sizes["height"], sizes["width"]]

    def compute(  # type: ignore[override]
        self,
        site: Site,
        x: Array,
        weights: Array,
        offsets: Array,
        bias: Array | None,
        mask: Array | None,
    ) -> Array:
        last = self.data_layout.to_channels_last
        patches = self._patches(site, last(x), last(offsets), mask if mask is None else last(mask))
        sums = self._patch_filter(site)(patches, weights)
        sums = sums.reshape(*last(offsets).shape[:-1], sums.shape[-1])
        return self.data_layout.from_channels_last(self.finish(site, sums, bias))

    def _patches(self, site: Site, x: Array, offsets: Array, mask: Array | None) -> Array:
        """`[output pixel, *kernel, channels]`: what lies under each moved tap."""
        (batch, height, width, channels), (down, across) = x.shape, self.windows(site)
        groups, kernel = self.offset_groups, (down.kernel, across.kernel)
        by_tap = (batch, down.stops, across.stops, groups, *kernel)
        require_room((*by_tap, channels // groups), x.itemsize, "the patches")
        patches = np.zeros((*by_tap[:3], *kernel, groups, channels // groups), x.dtype)
        images = np.ascontiguousarray(x).reshape(batch, height, width, groups, channels // groups)
        shifts = np.moveaxis(offsets.reshape(*by_tap, 2), 3, 5)
        factors = np.ones(by_tap, x.dtype) if mask is None else mask.reshape(by_tap)
        factors = np.moveaxis(factors, 3, 5)
        rows = down.taps().astype(x.dtype)[:, None, :, None, None] + shifts[..., 0]
        columns = across.taps().astype(x.dtype)[:, None, :, None] + shifts[..., 1]
        for at in np.ndindex(by_tap[:2]) if x.size else ():  # Line by line, to stay in cache.
            taps = linear_taps(rows[at], height), linear_taps(columns[at], width)
            patches[at] = sample(images[at[0]], [*taps, [Tap(np.arange(groups), factors[at])]])
        return patches.reshape(batch * down.stops * across.stops, *kernel, channels)

    @cached_on_site
    def _patch_filter(self, site: Site) -> Filter:
        """Each patch is an image of the kernel's size, on which the window stops once."""
        axis, windows = self.data_layout.channel_axis(self.rank), self.windows(site)
        source, result = site.input().known_shape, site.known_output_shape()
        count = source[0] * windows[0].stops * windows[1].stops
        whole = [Window(each.kernel, 1, each.kernel, 1, 1, 0, 0) for each in windows]
        channels = source[axis], result[axis], self.groups
        return convolution_filter(Geometry(count, whole, *channels, self.weights_axes))

    def reading(self, site: Site, output: int) -> Readings:
        readings, channel = dict(super().reading(site, output)), self.data_layout.channel_axis(4)
        rules = readings["input"].axes
        anywhere = [rules[axis] if axis in (0, channel) else WHOLE for axis in range(4)]
        own_pixel = [WHOLE if axis == channel else axis for axis in range(4)]
        shifts = Reading(own_pixel, exact=self.groups == 1 or self.offset_groups == 1)
        moved = {"input": Reading(anywhere, exact=False), "offsets": shifts, "mask": shifts}
        return readings | moved

    def arithmetic(self, *site_element_and_patches: Any) -> None:  # type: ignore[override]
        """The taps' places depend on the data, so no fixed patch holds the terms."""

    @classmethod
    def example(cls) -> Example:
        inputs: dict[str, Any] = {
            "input": TensorInfo((1, 1, 4, 5)),
            "weights": np.full((1, 1, 2, 2), 0.25, np.float32),
            "offsets": np.full((1, 8, 3, 4), 0.5, np.float32),
        }
        return Example(cls(data_layout="NCHW"), inputs)
