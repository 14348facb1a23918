"""Interpolate: ONNX's resize, on any axes."""

import math
from collections.abc import Iterator, Sequence
from enum import auto
from typing import NamedTuple

import numpy as np

from armviz.core.budget import require_room
from armviz.core.choice import Choice
from armviz.core.dims.dim import Dim
from armviz.core.dims.quotient import as_fraction
from armviz.core.inference.diagnostics import Code, Fault, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import Floats, Ints, OnCard, OpenInts, param
from armviz.core.layer.traits import Family
from armviz.core.reading import AxisRule, Element, Formula, Patch, Reading, Readings, Taps
from armviz.core.registry import register
from armviz.core.tensors.dtypes import ANY, INTEGERS, Array, DataType
from armviz.core.tensors.quantization import saturate
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.sizes import FieldTerm, Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.sampling import (
    InterpolationMode,
    blend,
    cheapest_order,
    cubic_weights,
    linear_weights,
    truncated_linear,
)
from armviz.kernels.vectors import along

__all__ = ["AspectRatio", "Coordinates", "Interpolate", "NearestMode"]

_TIE = 1e-6
"""A point this close to halfway is a tie, as in ONNX Runtime: float32 misses most true ones."""


class Coordinates(Choice):
    HalfPixel = auto()
    HalfPixelSymmetric = auto()
    PytorchHalfPixel = auto()
    AlignCorners = auto()
    Asymmetric = auto()
    TfHalfPixelForNn = auto()
    TfCropAndResize = auto()


class NearestMode(Choice):
    RoundPreferFloor = auto()
    RoundPreferCeil = auto()
    Floor = auto()
    Ceil = auto()
    CeilIfShrinking = auto()


class AspectRatio(Choice):
    Stretch = auto()
    NotLarger = auto()
    NotSmaller = auto()


class _Sampling(NamedTuple):
    """Along one axis. The taps and weights are `[tap, point]`."""

    points: Array
    taps: Array
    weights: Array

    def blend(self, x: Array, axis: int) -> Array:
        return blend(x, axis, [*self.taps], [*self.weights])


@register
class Interpolate(Layer):
    """Resizes any axes, to given sizes or by given scales. Each output element is a sample at a
    point on the input: Nearest takes one element there, Linear blends two along each axis, and
    Cubic four. `coordinates` says where the points lie, which changes the values and never the
    shape."""

    family = Family.Movement
    accepts = ANY
    keeps_values = True
    in_armnn = False

    mode: InterpolationMode = param(
        InterpolationMode.Nearest, "How a sample is taken.", card=OnCard.ALWAYS
    )
    sizes: OpenInts = param((), "The new size of each axis. Give these or the scales.", low=0)
    scales: Floats = param((), "The factor on each axis. Sizes are rounded down.", span=(0.25, 4))
    axes: Ints = param((), "The axes to resize. Left empty, all are.", is_axis=True)
    coordinates: Coordinates = param(
        Coordinates.HalfPixel, "How an output position becomes a point on the input."
    )
    nearest_mode: NearestMode = param(
        NearestMode.RoundPreferFloor, "How a point is rounded to an element.", card=OnCard.NEVER
    )
    cubic_coeff_a: float = param(-0.75, "The sharpness of the cubic.", span=(-1, 0), advanced=True)
    antialias: bool = param(False, "When shrinking, blend more elements.", advanced=True)
    exclude_outside: bool = param(
        False, "Leave out what lies past an edge, instead of repeating the edge.", advanced=True
    )
    keep_aspect_ratio_policy: AspectRatio = param(
        AspectRatio.Stretch, "Whether to fit the sizes with one scale for all axes.", advanced=True
    )
    roi: Floats = param((), "The region to crop: all starts, then all ends, from 0 to 1.")
    extrapolation_value: float = param(0.0, "The value of a point outside the input.")

    def idle_fields(self) -> set[str]:
        nearest = self.mode is InterpolationMode.Nearest
        idle = {"antialias", "exclude_outside"} if nearest else {"nearest_mode"}
        if self.mode is not InterpolationMode.Cubic:
            idle.add("cubic_coeff_a")
        if not self._crops:
            idle |= {"roi", "extrapolation_value"}
        return idle if self.sizes else idle | {"keep_aspect_ratio_policy"}

    def resized_axes(self, site: Site) -> Sequence[int]:
        x = site.input()
        if self.axes:
            return site.axes("axes", x)
        return range(x.rank if x.has_rank else len(self.sizes or self.scales) or x.rank)

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        axes = self.resized_axes(site)
        return [[None if axis in axes else size for axis, size in enumerate(site.input().sizes)]]

    def output_shape(self, site: Site) -> Sizes:
        x, axes = site.input(), self.resized_axes(site)
        self._check_fields(len(axes))
        sizes = x.sizes if self.axes else x.require_rank(len(axes))
        for index, axis in enumerate(axes):
            source, sizes[axis] = sizes[axis], self._size(site, index, sizes[axis])
            if source.is_below(1) and sizes[axis].differs_from(0):
                text = f"there must be an element to sample, but {x}"
                site.report(Code.WINDOW, text, clashes=[x.at(axis)])
        for text in self._departures(site, sizes):
            site.report(Code.RUNTIME_DEPARTS, text, severity=Severity.Warning)
        return sizes

    def _departures(self, site: Site, sizes: list[Size]) -> Iterator[str]:
        """Where ONNX Runtime, and so this layer, gives other values than ONNX specifies."""
        x = site.input()
        if self._truncates and x.fact.typed and x.dtype in INTEGERS:
            yield f"{x.name} is {x.dtype}, so ONNX Runtime cuts off the fractions that ONNX rounds"
        if x.fact.typed and self._clamps_as_unsigned(x.dtype):
            yield f"{x.name} is {x.dtype}, but with antialias ONNX Runtime clamps it to 0..255"
        if not (x.has_rank and is_known(x.shape) and all(size.value for size in sizes)):
            return
        target = [size.value or 1 for size in sizes]
        for index, axis in enumerate(self.resized_axes(site)):
            scale = self._scale(site, index, x.shape[axis] or 1, target[axis])
            is_cropped = self._crops and self.roi[index :: len(self.roi) // 2] != (0, 1)
            if (scale != 1 or is_cropped) and self._skips(axis, scale, x.shape, target):
                ignored = "roi" if is_cropped else f"scale, {scale:g}"
                yield f"axis {axis} keeps its size ({x}), so ONNX Runtime ignores its {ignored}"

    def _check_fields(self, count: int) -> None:
        if bool(self.sizes) == bool(self.scales):
            state = "both are" if self.sizes else "neither is"
            raise Fault(
                Code.FIELD_CONFLICT,
                f"either sizes or scales must be given, but {state}",
                field="scales",
                suggest=[{"scales": () if self.sizes else [1] * count}],
            )
        lengths = {"sizes" if self.sizes else "scales": count}
        if self._crops:
            lengths["roi"] = 2 * count
        for field, length in lengths.items():
            if len(given := getattr(self, field)) != length:
                whole = [0] * count + [1] * count if field == "roi" else [1] * length + [*given]
                text = f"{field} needs {length} entries for {count} axes, but has {len(given)}"
                raise Fault(
                    Code.FIELD_LENGTH, text, field=field, suggest=[{field: whole[-length:]}]
                )
        for field, low in (("scales", 0), ("roi", -(2**31))):
            if not all(low < entry < 2**31 for entry in getattr(self, field)):
                wanted = "finite" if low else "positive and finite"
                text = f"{field} must be {wanted}, but is {list(getattr(self, field))}"
                raise Fault(Code.FIELD_VALUE, text, field=field)

    def _size(self, site: Site, index: int, source: Size) -> Size:
        if self.scales:
            scale = self.scales[index]
            if scale.is_integer():
                return source if scale == 1 else source * FieldTerm(int(scale), "scales", (index,))
            if isinstance(source.dim, Dim) and (fraction := as_fraction(scale)):
                return source * fraction.numerator // fraction.denominator
            # In float32, like ONNX Runtime: there 10 × 0.7 is 7, and in float64 just under.
            size = source.value and int(np.float32(source.value) * np.float32(scale))
            return Size(size, f"floor {scale:g}×", (source,))
        if self.keep_aspect_ratio_policy is AspectRatio.Stretch:
            return self.term("sizes", index)
        if source.value is None or (common := self._common_scale(site)) is None:
            return Size(None)
        return Size(int(source.value * common + 0.5), f"round {common:g}×", (source,))

    def _common_scale(self, site: Site) -> float | None:
        pairs = [
            *zip(self.sizes, (site.input().shape[n] for n in self.resized_axes(site)), strict=True)
        ]
        ratios = [
            new / (old or 1) for new, old in pairs if isinstance(new, int) and old is not None
        ]
        fit = min if self.keep_aspect_ratio_policy is AspectRatio.NotLarger else max
        return fit(ratios) if len(ratios) == len(pairs) else None

    def _scale(self, site: Site, index: int, source: int, target: int) -> float:
        if self.scales:
            return self.scales[index]
        stretch = self.keep_aspect_ratio_policy is AspectRatio.Stretch
        return target / source if stretch else self._common_scale(site) or 1

    def points(self, index: int, source: int, target: int, scale: float) -> Array:
        """Where each output position lies on the input. In float32, like ONNX Runtime."""
        positions = np.arange(target, dtype=np.float32)
        start, end = np.float32(0), np.float32(1)
        match self.coordinates:
            case Coordinates.Asymmetric:
                return positions / scale
            case Coordinates.TfHalfPixelForNn:
                return (positions + 0.5) / scale
            case Coordinates.PytorchHalfPixel if target == 1:
                return positions
            case Coordinates.HalfPixel | Coordinates.PytorchHalfPixel:
                return (positions + 0.5) / scale - 0.5
            case Coordinates.HalfPixelSymmetric:
                step = np.float32(scale)
                offset = source / 2 * (1 - target / (step * source))
                return (offset + (positions + np.float64(0.5)) / step - 0.5).astype(np.float32)
            case Coordinates.TfCropAndResize:
                start, end = map(np.float32, self.roi[index :: len(self.roi) // 2])
                if target == 1:
                    return positions + (start + end) / 2 * (source - 1)
        return start * (source - 1) + positions * (end - start) * (source - 1) / max(target - 1, 1)

    def compute(self, site: Site, x: Array) -> Array:
        shape, source = site.known_output_shape(), x.shape
        if 0 in shape:
            return np.zeros(shape, x.dtype)
        samplings = self._samplings(site)
        if self.mode is InterpolationMode.Nearest:
            for axis in cheapest_order([*samplings], source, shape):
                x = x.take(samplings[axis].taps[0], axis)
        elif x.dtype.kind in "iu":
            x = self._blended_integers(x, samplings, site.output.dtype)
        else:
            for axis in cheapest_order([*samplings], source, shape):
                x = samplings[axis].blend(x, axis)
        for axis, sampling in samplings.items() if self._crops else ():
            outside = along(_is_outside(sampling.points, source[axis]), axis, x)
            x = np.where(outside, self._filler(x, site.output.dtype), x)
        return x

    def _filler(self, x: Array, dtype: DataType) -> Array | float:
        value = self.extrapolation_value
        return saturate(np.trunc(value), dtype) if x.dtype.kind in "iu" else value

    def _blended_integers(
        self, x: Array, samplings: dict[int, _Sampling], dtype: DataType
    ) -> Array:
        if samplings and self._truncates:
            points = {axis: sampling.points for axis, sampling in samplings.items()}
            return truncated_linear(x, points)
        clamp = DataType.Unsigned8 if self._clamps_as_unsigned(dtype) else dtype
        for axis in sorted(samplings, reverse=True):  # ONNX Runtime rounds after each axis.
            x = saturate(np.floor(samplings[axis].blend(x, axis) + 0.5), clamp).astype(x.dtype)
        return x

    def reading(self, site: Site, output: int) -> Readings:
        source = site.input().known_shape
        rules: list[AxisRule] = [*range(len(source))]
        for axis, (points, taps, weights) in self._samplings(site).items():
            is_read = ~(_is_outside(points, source[axis]) & self._crops)
            rules[axis] = Taps(axis, taps.T, (weights * is_read).T, points)
        return {"input": Reading(rules)}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula | None:
        return None if x.values.size else Formula("extrapolation_value")

    @property
    def _crops(self) -> bool:
        return self.coordinates is Coordinates.TfCropAndResize

    @property
    def _truncates(self) -> bool:
        return self.mode is InterpolationMode.Linear and not self.antialias

    def _clamps_as_unsigned(self, dtype: DataType) -> bool:
        blends = self.mode is not InterpolationMode.Nearest
        return blends and self.antialias and dtype is DataType.Signed8

    def _skips(self, axis: int, scale: float, source: Sequence[int], target: Sequence[int]) -> bool:
        """Whether ONNX Runtime passes an axis on as it is."""
        keeps_size = source[axis] == target[axis] if self.antialias else [*source] == [*target]
        return scale == 1 or keeps_size

    def _samplings(self, site: Site) -> dict[int, _Sampling]:
        """By axis, for those that change."""
        source, target, samplings = site.input().known_shape, site.known_output_shape(), {}
        for index, axis in enumerate(self.resized_axes(site) if 0 not in target else ()):
            scale = self._scale(site, index, source[axis], target[axis])
            if not self._skips(axis, scale, source, target):
                points = self.points(index, source[axis], target[axis], scale)
                taps, weights = self._taps(points, scale, source[axis])
                inside = taps.clip(0, source[axis] - 1).astype(np.intp)
                samplings[axis] = _Sampling(points, inside, weights)
        return samplings

    def _taps(self, points: Array, scale: float, size: int) -> tuple[Array, Array]:
        if self.mode is InterpolationMode.Nearest:
            return self._nearest(points, scale)[None], np.ones((1, len(points)))
        narrowing = min(scale, 1) if self.antialias else 1
        radius = math.ceil((1 if self.mode is InterpolationMode.Linear else 2) / narrowing)
        require_room((2 * radius, len(points)), 8, "the filter")
        taps = np.add.outer(np.arange(1 - radius, radius + 1, dtype=np.float32), np.floor(points))
        weights = self._filter(abs(taps - points) * narrowing)
        if self.exclude_outside:
            weights[_is_outside(taps, size)] = 0
        return taps, weights / weights.sum(0)

    def _nearest(self, points: Array, scale: float) -> Array:
        below = np.floor(points)
        match self.nearest_mode:
            case NearestMode.RoundPreferFloor:
                return np.asarray(below + (points - below - 0.5 > _TIE))
            case NearestMode.RoundPreferCeil:
                return np.asarray(below + (points - below - 0.5 >= -_TIE))
        shrinks = self.nearest_mode is NearestMode.CeilIfShrinking and scale < 1
        rounds_up = shrinks or self.nearest_mode is NearestMode.Ceil
        return np.asarray(np.ceil(points) if rounds_up else below)

    def _filter(self, distance: Array) -> Array:
        if self.mode is InterpolationMode.Linear:
            return linear_weights(distance)
        return cubic_weights(distance, self.cubic_coeff_a)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(mode="Cubic", scales=[1.5, 2]), {"input": TensorInfo((4, 4))})


def _is_outside(points: Array, size: int) -> Array:
    return (points < 0) | (points > size - 1)
