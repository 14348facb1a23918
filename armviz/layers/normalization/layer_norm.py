"""The normalizations that only ONNX has: layer, RMS, group, mean-variance and Lp."""

from collections.abc import Sequence

import numpy as np

from armviz.core.formulas import filled, mean_of, norm_of, number
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, OnCard, param
from armviz.core.layer.traits import Slot
from armviz.core.reading import (
    WHOLE,
    Element,
    Formula,
    Patch,
    Reading,
    Readings,
    aligned,
    group_taps,
)
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, Array, DataType
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.statistics import mean_over, over_root_mean_square, standardized, sum_over
from armviz.kernels.vectors import along
from armviz.layers._rules.broadcasting import check_stretches
from armviz.layers.normalization._base import (
    Rescaling,
    check_per_channel,
    eps_param,
    moments,
    rms_formula,
    scale_and_shift,
    standardizing,
)

__all__ = [
    "GroupNormalization",
    "LayerNormalization",
    "LpNormalization",
    "MeanVarianceNormalization",
    "RMSNormalization",
]

_SCALED = (Slot("input"), Slot("scale", data=False))
_SHIFTED = (*_SCALED, Slot("bias", optional=True, data=False))


class _OfLastAxes(Rescaling):
    in_armnn = False

    axis: int = param(-1, "This axis and all later ones are normalized together.", is_axis=True)
    eps: float = eps_param(1e-5)

    def output_shape(self, site: Site) -> Sizes:
        x, *learned = site.inputs
        self._axes(site)
        for each in learned:
            check_stretches(site, each, x)
        return x.sizes

    def _axes(self, site: Site) -> range:
        return range(site.axis("axis", site.input()), site.input().rank)

    def reading(self, site: Site, output: int) -> Readings:
        x, *learned = site.inputs
        scaling = {each.slot: aligned(each.rank, x.rank) for each in learned if not output}
        return {"input": aligned(x.rank, whole=self._axes(site)), **scaling}

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input": TensorInfo((3, 4)), "scale": np.ones(4, np.float32)})


@register
class LayerNormalization(_OfLastAxes):
    """Gives each vector along the last axes a mean of 0 and a variance of 1, measured on that
    vector alone, then multiplies by `scale` and adds `bias`. Transformers apply it to each token.
    The shape stays."""

    slots = _SHIFTED

    with_statistics: bool = param(
        False, "Also output the means and the inverse standard deviations.", advanced=True
    )

    def output_count(self) -> int:
        return 3 if self.with_statistics else 1

    def output_names(self) -> Sequence[str]:
        return "output", "mean", "1 / deviation"

    def output_types(self, site: Site) -> list[TensorInfo | DataType]:
        return [self.output_type(site), DataType.Float32, DataType.Float32][: self.output_count()]

    def output_shapes(self, site: Site) -> list[Sizes]:
        axes = self._axes(site)
        statistics = [*site.input().sizes[: axes.start], *[Size(1)] * len(axes)]
        return [self.output_shape(site), statistics, statistics][: self.output_count()]

    def compute(self, site: Site, x: Array, scale: Array, bias: Array | None) -> list[Array]:
        normal, *statistics = standardized(x, self._axes(site), self.eps)
        return [scale_and_shift(normal, scale, bias), *statistics][: self.output_count()]

    def arithmetic(
        self, site: Site, at: Element, x: Patch, scale: Patch, bias: Patch | None
    ) -> Formula:
        if at.output == 0:
            return standardizing(at, x, self.eps, scale.value, bias.value if bias else 0)
        if at.output == 1:
            return Formula(mean_of(x.values))
        _, variance, steps = moments(x)
        return Formula(filled("1 / √({} + {})", variance, self.eps), steps=steps)


@register
class RMSNormalization(_OfLastAxes):
    """Divides each vector along the last axes by its root mean square, then multiplies by `scale`.
    It is a LayerNormalization that leaves the mean in, and so costs less. The shape stays."""

    slots = _SCALED

    def output_type(self, site: Site) -> TensorInfo | DataType:
        """Between float types, ONNX gives the result that of the scale."""
        own, (x, scale) = super().output_type(site), site.inputs
        return scale.dtype if {x.dtype, scale.dtype} <= FLOATS else own

    def compute(self, site: Site, x: Array, scale: Array) -> Array:
        return scale_and_shift(over_root_mean_square(x, self._axes(site), self.eps), scale, None)

    def arithmetic(self, site: Site, at: Element, x: Patch, scale: Patch) -> Formula:
        return rms_formula(at, x, self.eps, scale.value, 0)


@register
class GroupNormalization(Rescaling):
    """Splits the channels (axis 1) into equal groups, and gives each group of each image a mean of
    0 and a variance of 1; then it multiplies by `scale` and adds `bias`. One group makes it a
    LayerNormalization, and one for each channel an InstanceNormalization."""

    slots = _SHIFTED
    in_armnn = False

    num_groups: int = param(1, "It must divide the number of channels.", low=1, card=OnCard.ALWAYS)
    eps: float = eps_param(1e-5)
    scale_per_group: bool = param(
        False, "scale and bias hold a value for each group, not each channel.", advanced=True
    )

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        sizes = x.require_rank(max(x.rank, 2))
        if (channels := sizes[1]).is_indivisible_by(self.num_groups):
            candidates = range(min(self.num_groups, 4096), 0, -1)
            divisors = (n for n in candidates if (channels.value or 1) % n == 0)
            site.report(
                Code.DIVISIBLE,
                f"num_groups must divide the {channels} channels ({x}), but is {self.num_groups}",
                field="num_groups",
                clashes=[x.at(1)],
                suggest=[{"num_groups": next(divisors)}],
            )
        elif self.scale_per_group:
            check_per_channel(site, self.term("num_groups"), 1, "group")
        else:
            check_per_channel(site, sizes[1], 1)
        return sizes

    def compute(self, site: Site, x: Array, scale: Array, bias: Array | None) -> Array:
        if not x.size:
            return x
        normal, _, _ = standardized(x.reshape(len(x), self.num_groups, -1), [2], self.eps)
        normal = normal.reshape(len(x), len(scale), -1)
        shift = None if bias is None else along(bias, 1, normal)
        return scale_and_shift(normal, along(scale, 1, normal), shift).reshape(x.shape)

    def reading(self, site: Site, output: int) -> Readings:
        x, *learned = site.inputs
        channels, count = x.known_shape[1], learned[0].known_shape[0]
        group = group_taps(1, channels, channels, self.num_groups)
        scaling = {each.slot: Reading([group_taps(1, count, channels, count)]) for each in learned}
        return {"input": Reading([0, group, *[WHOLE] * (x.rank - 2)]), **scaling}

    def arithmetic(
        self, site: Site, at: Element, x: Patch, scale: Patch, bias: Patch | None
    ) -> Formula:
        return standardizing(at, x, self.eps, scale.value, bias.value if bias else 0)

    @classmethod
    def example(cls) -> Example:
        scale = np.ones(4, np.float32)
        return Example(cls(num_groups=2), {"input": TensorInfo((1, 4, 2, 3)), "scale": scale})


@register
class MeanVarianceNormalization(Rescaling):
    """Subtracts the mean over the chosen axes, and divides by the standard deviation over them.
    Nothing is learned, and the shape stays."""

    in_armnn = False

    axes: Ints = param(
        (0, 2, 3),
        "The axes to measure over. An empty list means all.",
        is_axis=True,
        card=OnCard.ALWAYS,
    )
    eps: float = eps_param(1e-9)

    def output_shape(self, site: Site) -> Sizes:
        site.axes("axes", site.input())
        return site.input().sizes

    def _axes(self, site: Site) -> Sequence[int]:
        return site.axes("axes", site.input()) or range(site.input().rank)

    def compute(self, site: Site, x: Array) -> Array:
        axes = self._axes(site)
        centred = np.asarray(x - mean_over(x, axes))
        centred /= np.sqrt(mean_over(np.square(centred), axes)) + self.eps
        return centred

    def reading(self, site: Site, output: int) -> Readings:
        return {"input": aligned(site.input().rank, whole=self._axes(site))}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        mean, variance, steps = moments(x)
        text = filled("({} − {}) / (√{} + {})", x.own(at), mean, variance, self.eps)
        return Formula(text, steps=steps)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(axes=[1]), {"input": TensorInfo((3, 4))})


@register
class LpNormalization(Rescaling):
    """Scales each vector along one axis to length 1, where the length is `Σ|x|` if `p` is 1 and
    `√Σx²` if it is 2. A vector of zeros stays as it is."""

    in_armnn = False

    axis: int = param(-1, "The axis that the vectors lie along.", is_axis=True)
    p: int = param(2, "The order of the norm.", low=1, span=(1, 2), card=OnCard.ALWAYS)

    def output_shape(self, site: Site) -> Sizes:
        site.axis("axis", site.input())
        return site.input().sizes

    def compute(self, site: Site, x: Array) -> Array:
        length = sum_over(np.abs(x) ** self.p, [self.axis % x.ndim]) ** (1 / self.p)
        return np.asarray(x / np.where(length == 0, 1, length))

    def reading(self, site: Site, output: int) -> Readings:
        x = site.input()
        return {"input": aligned(x.rank, whole=[site.axis("axis", x)])}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        return Formula(f"{number(x.own(at))} / {norm_of(x.values, self.p)}")
