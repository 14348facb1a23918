"""Layers that undo a sliding window, over any number of spatial axes: Col2Im and MaxUnpool."""

import math
from collections.abc import Sequence

import numpy as np

from armviz.core.errors import DataError
from armviz.core.inference.diagnostics import Code, Fault, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import Ints, OnCard, OpenInts, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import WHOLE, Element, Formula, Reading, Readings, group_taps
from armviz.core.registry import register
from armviz.core.tensors.dtypes import NUMBERS, Array
from armviz.core.tensors.quantization import encode
from armviz.core.tensors.shapes import MAX_RANK, format_shape
from armviz.core.tensors.sizes import Size, Sizes, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.windows import Window, overlaps
from armviz.layers._rules.agreement import clashes_in, shared_sizes
from armviz.layers._rules.divisibility import divided
from armviz.layers._rules.indices import extremes, known_indices
from armviz.layers.movement._base import Indexing

__all__ = ["Col2Im", "MaxUnpool"]


class _Unsliding(Layer):
    """The window is given as lists, with an entry for each spatial axis of an N, C, ... image."""

    in_armnn = False

    kernel_shape: Ints = param(doc="The window's size on each axis.", low=1, card=OnCard.ALWAYS)
    strides: Ints = param((), "How far the window moved on each axis. Left empty, 1.", low=1)
    pads: Ints = param((), "The padding: all the starts, then all the ends.", low=0)

    def check_lengths(self, **lengths: int) -> None:
        """The lists that are not empty must have so many entries an axis."""
        if not (count := len(self.kernel_shape)):
            text = "kernel_shape needs an entry for each spatial axis, but is empty"
            raise Fault(Code.FIELD_LENGTH, text, field="kernel_shape")
        for field, each in {"strides": 1, "pads": 2, **lengths}.items():
            if len(given := getattr(self, field)) not in (0, each * count):
                text = (
                    f"{field} needs {each * count} entries for {count} axes, but has {len(given)}"
                )
                raise Fault(Code.FIELD_LENGTH, text, field=field, suggest=[{field: ()}])

    def entry(self, field: str, index: int) -> Size:
        return self.term(field, index) if getattr(self, field) else Size(1)

    def pads_on(self, axis: int) -> list[Size]:
        sides = (axis, axis + len(self.kernel_shape)) if self.pads else ()
        return [self.term("pads", side) for side in sides]


@register
class Col2Im(_Unsliding):
    """Puts patches back into an image, and adds them up where they overlap. The input is batch ×
    (channels · window) × stops: one column for each stop of a window that slid over the image.
    PyTorch calls it Fold."""

    family = Family.Movement
    accepts = NUMBERS
    keeps_axes = False

    image_shape: OpenInts = param(doc="The image's spatial sizes.", low=1, card=OnCard.ALWAYS)
    dilations: Ints = param((), "The distance between the window's taps. Left empty, 1.", low=1)

    def changes_range(self) -> bool:
        return True

    def output_shape(self, site: Site) -> Sizes:
        x, axes = site.input(), range(len(self.kernel_shape))
        self.check_lengths(dilations=1)
        if len(self.image_shape) != len(axes):
            text = f"image_shape needs {len(axes)} entries, as kernel_shape has, but has "
            raise Fault(Code.FIELD_LENGTH, f"{text}{len(self.image_shape)}", field="image_shape")
        batch, rows, columns = x.require_rank(3, "batch × (channels · window) × stops")
        taps = product(self.term("kernel_shape", axis) for axis in axes)
        rule = "the window's size must divide the input's rows"
        channels = divided(site, rows, taps, rule=rule, field="kernel_shape", axis=1)
        if channels.is_below(1):
            site.report(Code.CHANNELS, f"there must be a channel, but {x}", clashes=[x.at(1)])
        if (stops := product(map(self._stops, axes))).differs_from(columns):
            text = f"the input needs a column for each of the {stops.working} stops, but {x}"
            site.report(Code.SHAPE_MISMATCH, text, field="image_shape", clashes=[x.at(2)])
        if len(axes) != 2 and (any(self.pads) or max((1, *self.strides, *self.dilations)) > 1):
            text = "ONNX Runtime miscomputes pads, strides and dilations except on two axes"
            site.report(
                Code.RUNTIME_DEPARTS, f"{text}; armviz follows ONNX", severity=Severity.Warning
            )
        return [batch, channels, *(self.term("image_shape", axis) for axis in axes)]

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        fed = site.feeds.get("image_shape")
        count = fed.require_rank(1)[0].value if fed else len(self.image_shape)
        if count is None or count > MAX_RANK:
            return [None]
        return [[site.input().require_rank(3)[0], *[None] * (1 + count)]]

    def _stops(self, axis: int) -> Size:
        padded = sum(self.pads_on(axis), self.term("image_shape", axis))
        extent: Size = self.term("kernel_shape", axis)
        if self.dilations:
            extent = (extent - 1) * self.term("dilations", axis) + 1
        if padded.is_below(extent):
            raise Fault(
                Code.WINDOW,
                f"the window must fit in the padded image, but on axis {axis} it spans "
                f"{extent.working} and the image {padded.working}",
                field="image_shape",
            )
        return (padded - extent) // self.entry("strides", axis) + 1

    def _window(self, axis: int) -> Window:
        size, kernel = self.term("image_shape", axis), self.term("kernel_shape", axis)
        steps = self.entry("strides", axis), self.entry("dilations", axis)
        pads = self.pads_on(axis) or [Size(0), Size(0)]
        return Window(*(n.value or 0 for n in (size, self._stops(axis), kernel, *steps, *pads)))

    def compute(self, site: Site, x: Array) -> Array:
        windows = [*map(self._window, range(len(self.kernel_shape)))]
        image = np.zeros(site.known_output_shape(), x.dtype)
        stops = [window.stops for window in windows]
        whole: tuple[slice, ...] = (slice(None), slice(None))
        by_tap = x.reshape(*image.shape[:2], math.prod(self.kernel_shape), *stops)
        for tap, (columns, pixels) in enumerate(overlaps(windows) if x.size else ()):
            image[whole + pixels] += by_tap[:, :, tap][whole + columns]
        return image

    def reading(self, site: Site, output: int) -> Readings:
        rows, channels = site.input().known_shape[1], site.known_output_shape()[1]
        return {"input": Reading([0, group_taps(1, rows, channels, channels), WHOLE], exact=False)}

    @classmethod
    def example(cls) -> Example:
        layer = cls(image_shape=(3, 4), kernel_shape=(2, 2))
        return Example(layer, {"input": TensorInfo((1, 4, 6))})


@register
class MaxUnpool(_Unsliding, Indexing):
    """Undoes a max pool as far as it can: each value goes back to the place that `indices` gives
    it, counted through the whole flattened output, and all else is zero. The fields are the
    pool's. Several sizes pool to the same one, so `target_shape` may pick a larger output."""

    family = Family.Pooling
    slots = (Slot("input"), Slot("indices", data=False))
    keeps_axes = True

    target_shape: OpenInts = param((), "The output's shape. Left empty, the smallest.", low=0)

    def output_shape(self, site: Site) -> Sizes:
        self.check_lengths()
        for x in site.inputs:
            x.require_rank(len(self.kernel_shape) + 2, "batch, channels, and those of kernel_shape")
        batch, channels, *spatial = shared_sizes(site, site.inputs)
        sizes = [batch, channels, *(self._size(axis, size) for axis, size in enumerate(spatial))]
        if self.target_shape:
            sizes = self._target(site, sizes)
        indices = site.input("indices")
        known = known_indices(indices)
        if known is not None and (stray := _stray(known, product(sizes))):
            site.report(Code.OUT_OF_BOUNDS, stray, clashes=[indices.at()])
        return sizes

    def _size(self, axis: int, size: Size) -> Size:
        kernel = self.term("kernel_shape", axis)
        size = (size - 1) * self.entry("strides", axis) + kernel
        for pad in self.pads_on(axis):
            if kernel.is_below(pad + 1):
                text = f"a pad must be smaller than the window, {kernel}, but is {pad}"
                raise Fault(Code.FIELD_VALUE, text, field="pads", suggest=[{"pads": ()}])
            size -= pad
        if size.is_below(1):
            text = f"the pads must leave some of the output, but axis {axis + 2} is {size.working}"
            raise Fault(Code.WINDOW, text, field="pads", suggest=[{"pads": ()}])
        return size

    def _target(self, site: Site, least: Sequence[Size]) -> list[Size]:
        site.one_per_axis("target_shape", site.input(), 1)
        target: list[Size] = [self.term("target_shape", axis) for axis in range(len(least))]
        if product(target).is_below(product(least)):
            site.report(
                Code.ELEMENT_COUNT,
                f"target_shape must hold at least {format_shape([n.dim for n in least])}, which "
                f"pools to the input's shape, but is {format_shape(self.target_shape)}",
                field="target_shape",
                clashes=clashes_in(*least),
                suggest=[{"target_shape": ()}],
            )
        return target

    def compute(self, site: Site, x: Array, indices: Array) -> Array:
        spread = np.full(site.known_output_shape(), encode(0.0, site.output).astype(x.dtype))
        if stray := _stray(indices, Size(spread.size)):
            raise DataError(f"{stray}.")
        spread.reshape(-1)[indices] = x
        return spread

    def reading(self, site: Site, output: int) -> Readings:
        return {"indices": Reading([WHOLE] * site.input().rank)}

    def arithmetic(self, site: Site, at: Element, *patches: object) -> Formula:
        return Formula("no index points here")

    @classmethod
    def example(cls) -> Example:
        inputs: dict[str, TensorInfo | Array] = {"input": TensorInfo((1, 1, 2, 2))}
        indices = np.array([[[[5, 2], [12, 15]]]], np.int64)
        return Example(cls(kernel_shape=(2, 2), strides=(2, 2)), {**inputs, "indices": indices})


def _stray(indices: Array, count: Size) -> str | None:
    """What is wrong if an index lies outside an output of so many elements."""
    for index in extremes(indices):
        if index.is_below(0) or count.is_below(index + 1):
            return f"indices must lie in the output's {count.working} elements, but one is {index}"
    return None
