"""RoiAlign."""

import math
from enum import auto
from functools import reduce

import numpy as np

from armviz.core.budget import require_room
from armviz.core.choice import Choice
from armviz.core.errors import DataError
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import WHOLE, Reading, Readings
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, INTEGERS, Array, DataType
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.sampling import Tap, linear_taps, sample, weighted_corners
from armviz.layers._rules.agreement import Agreement
from armviz.layers._rules.data_layout import check_has_pixels
from armviz.layers._rules.indices import check_indices, report_bad_indices

__all__ = ["RoiAlign", "RoiPooling"]


class RoiPooling(Choice):
    Average = auto()
    Max = auto()


@register
class RoiAlign(Layer):
    """Cuts boxes out of NCHW images and brings each to one size, as the second stage of a detector
    does. A box is (x1, y1, x2, y2), and `indices` says which image it is in. It is divided into
    bins, and each bin pools a few bilinear samples. The output is boxes × channels × height ×
    width."""

    family = Family.Detection
    slots = (Slot("input"), Slot("boxes"), Slot("indices", data=False))
    accepts = FLOATS
    in_armnn = False

    output_height: int = param(1, "The number of bins down a box.", low=0, group="size")
    output_width: int = param(1, "The number of bins across a box.", low=0, group="size")
    mode: RoiPooling = param(
        RoiPooling.Average,
        "How a bin is pooled. As in ONNX, Max takes the largest weighted pixel of any sample.",
        card=OnCard.ALWAYS,
    )
    sampling_ratio: int = param(
        0, "The samples along each side of a bin. With 0, one for each pixel.", low=0, span=(0, 4)
    )
    spatial_scale: float = param(1.0, "Turns the boxes' coordinates into pixels.", span=(0, 2))
    half_pixel: bool = param(
        True, "A pixel's centre is at 0.5. If not, a box is also at least one pixel large."
    )

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input("indices").require_type(INTEGERS)
        return super().output_type(site)

    def output_shape(self, site: Site) -> Sizes:
        (x, boxes, indices), sizes = site.inputs, Agreement(site)
        sizes.match(x, "batch", "channels", "height", "width")
        sizes.match(boxes, "box count", 4)
        sizes.match(indices, "box count")
        check_has_pixels(site, (sizes["height"], sizes["width"]))
        report_bad_indices(site, [sizes["batch"]], 0, signed=False)
        bins = self.term("output_height"), self.term("output_width")
        return [sizes["box count"], sizes["channels"], *bins]

    def compute(self, site: Site, x: Array, boxes: Array, indices: Array) -> Array:
        check_indices(indices, x.shape[:1], 0, signed=False)
        boxes = boxes * self.spatial_scale - (0.5 if self.half_pixel else 0)
        if not np.isfinite(boxes).all():
            raise DataError("the boxes must be finite, but one holds a NaN or an infinity.")
        images = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
        pooled = np.zeros((len(boxes), self.output_height, self.output_width, x.shape[1]), x.dtype)
        for bins, box, index in zip(pooled, boxes, indices, strict=True):
            bins[...] = self._pool(images[index], box)
        return pooled.transpose(0, 3, 1, 2)

    def _pool(self, image: Array, box: Array) -> Array | float:
        if not (self.output_height and self.output_width):
            return 0
        height, width, channels = image.shape
        rows = self._points(box[1], box[3], self.output_height)
        columns = self._points(box[0], box[2], self.output_width)
        if not (rows.size and columns.size and channels):
            return 0
        require_room((rows.size, columns.size, channels), image.itemsize, "a box's samples")
        taps = [_taps(rows[:, None, :, None], height), _taps(columns[:, None, :], width)]
        if self.mode is RoiPooling.Max:
            return np.asarray(reduce(np.maximum, weighted_corners(image, taps)).max((0, 1)))
        return np.asarray(sample(image, taps).mean((0, 1)))

    def _points(self, start: Array, end: Array, bins: int) -> Array:
        """`[sample, bin]`: where a box is sampled along one axis."""
        step = (end - start if self.half_pixel else np.maximum(end - start, 1)) / bins
        count = self.sampling_ratio or max(math.ceil(step), 0)
        require_room((count, bins), 8, "a box's samples")
        within = (np.arange(count, dtype=start.dtype) + 0.5) * step / max(count, 1)
        return np.asarray(within[:, None] + (start + np.arange(bins, dtype=start.dtype) * step))

    def reading(self, site: Site, output: int) -> Readings:
        return {
            "input": Reading([WHOLE, 1, WHOLE, WHOLE], exact=False),
            "boxes": Reading([0, WHOLE]),
            "indices": Reading([0]),
        }

    @classmethod
    def example(cls) -> Example:
        boxes = np.array([[0, 0, 4, 4], [1, 2, 6, 5]], np.float32)
        inputs: dict[str, TensorInfo | Array] = {"input": TensorInfo((1, 1, 6, 6)), "boxes": boxes}
        layer = cls(output_height=2, output_width=2)
        return Example(layer, {**inputs, "indices": np.zeros(2, np.int64)})


def _taps(points: Array, size: int) -> list[Tap]:
    """A point up to one pixel outside takes the edge, and one further out is 0."""
    is_near = (points >= -1) & (points <= size)
    return linear_taps(np.where(is_near, points.clip(0, size - 1), -1), size)
