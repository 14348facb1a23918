"""Arm NN's normalizations: batch, instance, L2 and local response."""

from collections.abc import Sequence
from enum import auto

import numpy as np

from armviz.core.choice import Choice
from armviz.core.formulas import filled, number, sum_of
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Slot
from armviz.core.reading import Element, Formula, Margins, Patch, Reading, Readings, Taps, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.statistics import standardized, sum_over
from armviz.kernels.vectors import along
from armviz.layers._rules.data_layout import DataLayout, layout_param
from armviz.layers.normalization._base import (
    Rescaling,
    check_per_channel,
    eps_param,
    per_channel,
    scale_and_shift,
    standard_score,
    standardizing,
)

__all__ = [
    "BatchNormalization",
    "InstanceNormalization",
    "L2Normalization",
    "Normalization",
    "NormalizationAlgorithmChannel",
    "NormalizationAlgorithmMethod",
]


_IMAGE = TensorInfo((1, 3, 4, 3))


class _OfImages(Rescaling):
    """Arm NN takes four axes. The file formats take any number of spatial axes, or none."""

    data_layout: DataLayout = layout_param()

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        rank = max(x.rank, 2) if site.dialect.flexible_ranks else 4
        batch, spatial, channels = self.data_layout.unpack(x, rank)
        check_per_channel(site, channels, self.data_layout.channel_axis(rank))
        return self.data_layout.pack(batch, spatial, channels)


@register
class BatchNormalization(_OfImages):
    """Rescales each channel with numbers that were fixed in training:
    `gamma·(x − mean) / √(variance + eps) + beta`. Each of the four holds one value for each
    channel. Nothing is measured on the data, so this is only a multiply and an add, which
    converters often fold into the convolution before it."""

    slots = (
        Slot("input"),
        *(Slot(name, data=False) for name in ("mean", "variance", "beta", "gamma")),
    )

    eps: float = eps_param(1e-4)

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        if x.rank == 1 and site.dialect.flexible_ranks:  # A vector is a batch with one channel.
            check_per_channel(site, Size(1), 0)
            return x.sizes
        return super().output_shape(site)

    def compute(
        self, site: Site, x: Array, mean: Array, variance: Array, beta: Array, gamma: Array
    ) -> Array:
        axis = self.data_layout.channel_axis(x.ndim)
        gain = gamma / np.sqrt(variance + self.eps)
        # The mean goes first: folded into beta, a large one would cancel away the precision.
        return scale_and_shift(x - along(mean, axis, x), along(gain, axis, x), along(beta, axis, x))

    def reading(self, site: Site, output: int) -> Readings:
        rank = site.input().rank
        axis = self.data_layout.channel_axis(rank) if rank > 1 else 0
        return {"input": aligned(rank), **per_channel(site, axis)}

    def arithmetic(self, site: Site, at: Element, *inputs: Patch) -> Formula:
        x, mean, variance, beta, gamma = (each.value for each in inputs)
        return Formula(standard_score(x, mean, variance, self.eps, gamma, beta))

    @classmethod
    def example(cls) -> Example:
        held = {"mean": [0, 1, -1], "variance": [1, 4, 0.25], "beta": [0, 0, 5], "gamma": [1, 1, 2]}
        constants = {slot: np.array(values, np.float32) for slot, values in held.items()}
        return Example(cls(data_layout="NHWC"), {"input": _IMAGE, **constants})


@register
class InstanceNormalization(_OfImages):
    """Gives each channel of each image a mean of 0 and a variance of 1, measured over its own
    height and width, then multiplies by `gamma` and adds `beta`. In Arm NN these are single
    numbers; ONNX gives one for each channel, in the slots `scale` and `bias`."""

    slots = (
        Slot("input"),
        Slot("scale", optional=True, data=False),
        Slot("bias", optional=True, data=False),
    )

    gamma: float = param(1.0, "Multiplies the normalized values.", span=(-2, 2))
    beta: float = param(0.0, "Is added last.", span=(-2, 2))
    eps: float = eps_param(1e-12)

    def compute(self, site: Site, x: Array, scale: Array | None, bias: Array | None) -> Array:
        axis = self.data_layout.channel_axis(x.ndim)
        normal, _, _ = standardized(x, self.data_layout.spatial_axes(x.ndim), self.eps)
        gain = self.gamma * (1 if scale is None else along(scale, axis, x))
        shift = self.beta + (0 if bias is None else along(bias, axis, x))
        return scale_and_shift(normal, gain, shift)

    def reading(self, site: Site, output: int) -> Readings:
        rank, layout = site.input().rank, self.data_layout
        learned = per_channel(site, layout.channel_axis(rank))
        return {"input": aligned(rank, whole=layout.spatial_axes(rank)), **learned}

    def arithmetic(
        self, site: Site, at: Element, x: Patch, scale: Patch | None, bias: Patch | None
    ) -> Formula:
        gain = self.gamma * (scale.value if scale else 1)
        return standardizing(at, x, self.eps, gain, self.beta + (bias.value if bias else 0))

    @classmethod
    def example(cls) -> Example:
        return Example(cls(data_layout="NHWC"), {"input": _IMAGE})


@register
class L2Normalization(Rescaling):
    """Scales the channels at each position to a vector of length 1: `x / √max(Σx², eps)`. Its
    direction stays, which is all that matters when embeddings are compared. A tensor of fewer
    than four axes counts as having leading axes of size 1, so use NHWC for a batch of vectors."""

    eps: float = eps_param(1e-12)
    data_layout: DataLayout = layout_param()

    def summed_axes(self, rank: int) -> list[int]:
        missing = max(4 - rank, 0)
        axis = self.data_layout.channel_axis(rank + missing) - missing
        return [axis] if axis >= 0 else []

    def compute(self, site: Site, x: Array) -> Array:
        squares = sum_over(np.square(x), self.summed_axes(x.ndim))
        return np.asarray(x / np.sqrt(np.maximum(squares, self.eps)))

    def reading(self, site: Site, output: int) -> Readings:
        rank = site.input().rank
        return {"input": aligned(rank, whole=self.summed_axes(rank))}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        return Formula(f"{number(x.own(at))} / √max({sum_of(x.values, '{}²')}, {number(self.eps)})")

    @classmethod
    def example(cls) -> Example:
        return Example(cls(data_layout="NHWC"), {"input": TensorInfo((3, 4))})


class NormalizationAlgorithmChannel(Choice):
    Across = auto()
    Within = auto()


class NormalizationAlgorithmMethod(Choice):
    LocalBrightness = auto()
    LocalContrast = auto()


@register
class Normalization(_OfImages):
    """Local response normalization, as in AlexNet: each element is damped by its neighbours,
    `x / (k + alpha·Σx²)^beta`. Across sums over `norm_size` neighbouring channels, and Within over
    a square of that side in the element's own channel."""

    norm_channel_type: NormalizationAlgorithmChannel = param(
        NormalizationAlgorithmChannel.Across, "Where the neighbours are.", card=OnCard.ALWAYS
    )
    norm_method_type: NormalizationAlgorithmMethod = param(
        NormalizationAlgorithmMethod.LocalBrightness,
        "Arm NN names LocalContrast too, but defines no computation for it.",
        choices=(NormalizationAlgorithmMethod.LocalBrightness,),
        advanced=True,
    )
    norm_size: int = param(
        0, "The window reaches half of this, rounded down, to each side.", low=0, card=OnCard.ALWAYS
    )
    alpha: float = param(0.0, "Multiplies the sum of squares.", span=(0, 2))
    beta: float = param(0.0, "The exponent.", span=(0, 2))
    k: float = param(0.0, "Is added to the sum, and keeps the divisor from zero.", span=(0, 4))
    averaged: bool = param(
        False,
        "As in ONNX: the window is exactly norm_size wide, and alpha is divided by norm_size.",
        extra=True,
        advanced=True,
    )

    def output_shape(self, site: Site) -> Sizes:
        if self.averaged and not self.norm_size:
            text = "norm_size must be at least 1 to average over, but is 0"
            site.report(Code.FIELD_VALUE, text, field="norm_size", suggest=[{"norm_size": 1}])
        return super().output_shape(site)

    @property
    def _gain(self) -> float:
        return self.alpha / self.norm_size if self.averaged else self.alpha

    def _reaches(self, shape: Sequence[int]) -> dict[int, tuple[int, int]]:
        """By axis, how far the window reaches before and after an element."""
        across = self.norm_channel_type is NormalizationAlgorithmChannel.Across
        layout, rank = self.data_layout, len(shape)
        before, after = (self.norm_size - self.averaged) // 2, self.norm_size // 2
        axes = [layout.channel_axis(rank)] if across else layout.spatial_axes(rank)
        return {axis: (min(before, shape[axis]), min(after, shape[axis])) for axis in axes}

    def compute(self, site: Site, x: Array) -> Array:
        divisor = np.square(x)
        for axis, reach in self._reaches(x.shape).items():
            divisor = self._window_sums(divisor, axis, *reach)
        divisor *= self._gain
        divisor += self.k
        divisor **= self.beta
        return np.asarray(x / divisor)

    def _window_sums(self, x: Array, axis: int, before: int, after: int) -> Array:
        """Shifted adds; differences of a running sum would lose small values beside large ones."""
        sums = x.copy()
        source, target = np.moveaxis(x, axis, 0), np.moveaxis(sums, axis, 0)
        for shift in range(1, min(after + 1, len(source))):
            target[:-shift] += source[shift:]
            if shift <= before:
                target[shift:] += source[:-shift]
        return sums

    def margins(self, site: Site) -> Margins:
        return Margins(self._reaches(site.input().known_shape))

    def reading(self, site: Site, output: int) -> Readings:
        shape = site.input().known_shape
        taps = {
            axis: Taps(axis, np.add.outer(np.arange(shape[axis]), np.arange(-before, after + 1)))
            for axis, (before, after) in self._reaches(shape).items()
        }
        return {"input": Reading([taps.get(axis, axis) for axis in range(len(shape))])}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        reaches = self._reaches(site.input().known_shape)
        centre = tuple(reaches.get(axis, (0, 0))[0] for axis in range(x.values.ndim))
        template = f"{{}} / ({{}} + {{}}·({sum_of(x.elements, '{}²')}))^{{}}"
        return Formula(filled(template, x.values[centre], self.k, self._gain, self.beta))

    @classmethod
    def example(cls) -> Example:
        layer = cls(norm_size=3, alpha=1.0, beta=0.5, k=1.0, data_layout="NHWC")
        return Example(layer, {"input": _IMAGE})
