"""The rules that all convolutions share: how weights are laid out and must fit the input."""

import math
from collections.abc import Mapping, Sequence
from enum import auto
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.choice import Choice
from armviz.core.dims.dim import Whole
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.reading import (
    WHOLE,
    AxisRule,
    Element,
    Formula,
    Patch,
    Reading,
    Readings,
    group_taps,
    listed,
)
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import Size, Sizes
from armviz.kernels.convolution import Filter, Geometry, convolution_filter
from armviz.layers._rules.weights import Weighted
from armviz.layers._rules.windows import Sliding


class WeightsLayout(Choice):
    """The order of the weights' axes: Output channels, Input channels and the Kernel's axes."""

    OKI = auto()
    OIK = auto()
    IKO = auto()
    IOK = auto()
    KIO = auto()
    KOI = auto()

    def letters(self, spatial: int) -> str:
        return self.replace("K", "DHW"[-spatial:])


@cache
def _axes(layout: WeightsLayout, spatial: int) -> tuple[int, ...]:
    return tuple(map(layout.letters(spatial).index, WeightsLayout.OKI.letters(spatial)))


class WeightSizes(NamedTuple):
    """The weights' sizes, by what they mean."""

    outputs: Size
    kernel: list[Size]
    inputs: Size


class Convolving(Weighted, Sliding):
    """A convolution, in any number of dimensions."""

    family = Family.Convolution

    def weights_order(self) -> WeightsLayout:
        raise NotImplementedError

    def group_count(self, site: Site) -> int:
        raise NotImplementedError

    def output_channels(self, site: Site, channels: Size, weights: WeightSizes) -> Size:
        """Check the weights against the input's channels, and give the output's."""
        raise NotImplementedError

    @property
    def weights_axes(self) -> tuple[int, ...]:
        """The weights' axes for the outputs, the kernel and the inputs, in that order."""
        return _axes(self.weights_order(), len(self.directions))

    def axis_letters(self, slot: str) -> str | None:
        return self.weights_order().letters(len(self.directions)) if slot == "weights" else None

    def weight_sizes(self, site: Site) -> dict[str, int]:
        kernel = zip(self._kernel_names, self.kernel_shape(site), strict=True)
        return {**self.filter_count(site), **dict(kernel)}

    def weight_shapes(self, site: Site, sizes: Mapping[str, int]) -> dict[str, tuple[int, ...]]:
        channels = self.data_layout.unpack(site.input(), self.rank)[2].value or 1
        outputs, inputs, biases = self.channel_sizes(channels, sizes)
        by_meaning = outputs, *(sizes[name] for name in self._kernel_names), inputs
        by_axis = sorted(zip(self.weights_axes, by_meaning, strict=True))
        return {"weights": tuple(size for _, size in by_axis), "bias": (biases,)}

    @property
    def _kernel_names(self) -> list[str]:
        return [f"kernel_{side}" for side in ("depth", "height", "width")[-len(self.directions) :]]

    def filter_count(self, site: Site) -> dict[str, int]:
        """The chosen size that decides the output's channels, by its name."""
        raise NotImplementedError

    def channel_sizes(self, channels: int, sizes: Mapping[str, int]) -> tuple[int, int, int]:
        """The weights' output and input sizes and the bias's, for so many input channels."""
        raise NotImplementedError

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        batch, spatial, channels = self.data_layout.unpack(site.input(), self.rank)
        weights, axes = site.input("weights"), self.weights_axes
        sizes = weights.require_rank(self.rank, self.weights_order().letters(len(spatial)))
        outputs, *kernel, inputs = (sizes[axis] for axis in axes)
        outputs = self.output_channels(site, channels, WeightSizes(outputs, kernel, inputs))
        self.check_channels(site, outputs, axes[0])
        if any(size.is_below(1) for size in kernel):
            text = f"a kernel needs at least one tap, but {weights}"
            site.report(Code.WINDOW, text, clashes=[weights.at()])
            kernel = [Size(None)] * len(kernel)
        return [self.data_layout.pack(batch, self.output_sizes(site, spatial, kernel), outputs)]

    def output_sizes(self, site: Site, spatial: list[Size], kernel: list[Size]) -> list[Size]:
        return [
            self.stops(site, *each) for each in zip(self.directions, spatial, kernel, strict=True)
        ]

    def report_channels(self, site: Site, rule: str, **details: Any) -> None:
        """Report weights that do not fit the input's channels."""
        x, weights = site.input(), site.input("weights")
        axis = self.data_layout.channel_axis(self.rank)
        details.setdefault("clashes", [x.at(axis), weights.at(self.weights_axes[-1])])
        site.report(
            Code.CHANNELS,
            f"{rule}, but {x.name} gives {x.sizes[axis]} "
            f"(shape {format_shape(x.dims)}, {self.data_layout}; "
            f"{weights}, {self.weights_order().letters(len(self.directions))})",
            **details,
        )

    def other_layouts(self) -> list[dict[str, Any]]:
        choices = self.fields()["data_layout"].param.choices
        return [{"data_layout": other} for other in choices if other is not self.data_layout]

    def kernel_shape(self, site: Site) -> Sequence[int]:
        shape = site.input("weights").known_shape
        return [shape[axis] for axis in self.weights_axes[1:-1]]

    def compute(self, site: Site, x: Array, weights: Array, bias: Array | None) -> Array:
        apply, x = self._filter_for(site), self.data_layout.to_channels_last(x)
        if len(x) > apply.geometry.batch:
            sums = np.concatenate([apply(entry[None], weights) for entry in x])
        else:
            sums = apply(x, weights)
        return self.data_layout.from_channels_last(self.finish(site, sums, bias))

    @cached_on_site
    def _filter_for(self, site: Site) -> Filter:
        axis, source = self.data_layout.channel_axis(self.rank), site.input().known_shape
        channels = source[axis], site.known_output_shape()[axis], self.group_count(site)
        # BLAS orders a sum by its row's place in the batch, and rounding would make that visible.
        is_coarse = site.output.is_quantized or site.output.dtype.bits <= 16
        batch = min(source[0], 1) if is_coarse else source[0]
        return self.filter(Geometry(batch, self.windows(site), *channels, self.weights_axes))

    def filter(self, geometry: Geometry) -> Filter:
        return convolution_filter(geometry)

    def macs(self, site: Site) -> Whole:
        sizes = self.window_stops(site)
        stops = math.prod(sizes[axis] for axis in self.data_layout.spatial_axes(self.rank))
        return sizes[0] * stops * math.prod(site.input("weights").known_dims)

    def window_stops(self, site: Site) -> tuple[Whole, ...]:
        """The sizes of the tensor that has an element for each position of the window."""
        return site.known_output_dims()

    def reading(self, site: Site, output: int) -> Readings:
        axis, groups = self.data_layout.channel_axis(self.rank), self.group_count(site)
        outputs, rules = site.known_output_shape()[axis], [*super().reading(site, 0)["input"].axes]
        rules[axis] = group_taps(axis, site.input().known_shape[axis], outputs, groups)
        weights = dict(zip(self.weights_axes, self.weights_rules(site, rules[axis]), strict=True))
        return {
            "input": Reading(rules),
            "weights": Reading([weights[n] for n in range(self.rank)]),
            "bias": listed(outputs, axis),
        }

    def weights_rules(self, site: Site, channels: AxisRule) -> list[AxisRule]:
        """In the order of `weights_axes`, given the rule for the input's channels."""
        return [self.data_layout.channel_axis(self.rank), *[WHOLE] * (self.rank - 1)]

    def arithmetic(
        self, site: Site, at: Element, x: Patch, weights: Patch, bias: Patch | None
    ) -> Formula:
        kernel = self.data_layout.from_channels_last(weights.values.transpose(self.weights_axes))
        return self.weighted_formula(x, kernel, bias)


class Grouped(Convolving):
    """A convolution whose fields give its groups and the order of its weights."""

    groups: int = param(
        1,
        "Splits the channels into this many groups, each with its own share of the filters.",
        low=1,
        span=(1, 4),
        extra=True,
        advanced=True,
    )
    weights_layout: WeightsLayout | None = param(
        None,
        "The order of the weights' Output, Input and Kernel axes. Left out, it is Arm NN's.",
        card=OnCard.NEVER,
        extra=True,
        advanced=True,
    )

    def weights_order(self) -> WeightsLayout:
        usual = WeightsLayout.OKI if self.data_layout.channels_last else WeightsLayout.OIK
        return self.weights_layout or usual

    def group_count(self, site: Site) -> int:
        return self.groups

    def filter_count(self, site: Site) -> dict[str, int]:
        return {"filters": site.input("weights").known_shape[self.weights_axes[0]]}

    def channel_sizes(self, channels: int, sizes: Mapping[str, int]) -> tuple[int, int, int]:
        return sizes["filters"], channels // max(self.groups, 1), sizes["filters"]

    def output_channels(self, site: Site, channels: Size, weights: WeightSizes) -> Size:
        expected = weights.inputs * self.term("groups") if self.groups > 1 else weights.inputs
        if expected.differs_from(channels):
            fitting = (channels // weights.inputs).value
            divides = fitting and not (weights.inputs * fitting).differs_from(channels)
            self.report_channels(
                site,
                f"the weights expect {expected.working} input channels",
                field="groups" if self.groups > 1 else None,
                suggest=[*self.other_layouts(), *([{"groups": fitting}] if divides else [])],
            )
        else:
            self.check_groups(site, weights.outputs, "output", self.weights_axes[0])
        return weights.outputs

    def check_groups(self, site: Site, channels: Size, side: str, axis: int) -> None:
        if channels.is_indivisible_by(self.groups):
            weights = site.input("weights")
            site.report(
                Code.DIVISIBLE,
                f"groups must divide the {channels} {side} channels ({weights}), "
                f"but is {self.groups}",
                field="groups",
                clashes=[weights.at(axis)],
                suggest=[{"groups": math.gcd(channels.value or 1, self.groups)}],
            )
