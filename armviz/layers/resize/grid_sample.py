"""GridSample."""

import math
from collections.abc import Iterator
from enum import auto
from itertools import product

import numpy as np

from armviz.core.choice import Choice
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, Array
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.sampling import InterpolationMode
from armviz.layers._rules.agreement import Agreement

__all__ = ["GridPadding", "GridSample"]


class GridPadding(Choice):
    Zeros = auto()
    Border = auto()
    Reflection = auto()


@register
class GridSample(Layer):
    """Warps an NCHW image, or an NCDHW volume: for each output position, the grid gives the point
    to sample as (x, y), where -1 is the left or top edge and 1 the right or bottom. The output has
    the input's batch and channels, and the grid's spatial sizes."""

    family = Family.Movement
    slots = (Slot("input"), Slot("grid", data=False))
    accepts = FLOATS
    keeps_values = True
    in_armnn = False

    mode: InterpolationMode = param(
        InterpolationMode.Linear,
        "How a sample is taken.",
        choices=(InterpolationMode.Nearest, InterpolationMode.Linear),
        card=OnCard.ALWAYS,
    )
    padding_mode: GridPadding = param(GridPadding.Zeros, "What lies outside the input.")
    align_corners: bool = param(False, "-1 and 1 are the corner pixels' centres, not their edges.")

    def output_shape(self, site: Site) -> Sizes:
        x, grid = site.inputs
        grid.require_type(FLOATS)
        if (rank := x.rank if x.has_rank else grid.rank) not in (4, 5):
            text = f"both inputs must have 4 or 5 axes, but {x} and {grid}"
            raise Fault(Code.RANK, text, clashes=[x.at()])
        sizes, spatial = Agreement(site), ("depth", "height", "width")[5 - rank :]
        sizes.match(x, "batch", "channels", *spatial)
        sizes.match(grid, "batch", *(f"output {name}" for name in spatial), len(spatial))
        if any(sizes[name].is_below(1) for name in spatial):
            site.report(Code.WINDOW, f"there must be a pixel to sample, but {x}", clashes=[x.at()])
        return [sizes["batch"], sizes["channels"], *(sizes[f"output {name}"] for name in spatial)]

    def compute(self, site: Site, x: Array, grid: Array) -> Array:
        batch, channels, *sizes = x.shape
        points = grid.reshape(batch, math.prod(grid.shape[1:-1]), len(sizes))[..., ::-1]
        pixels = x.reshape(batch, channels, math.prod(sizes)).swapaxes(1, 2)
        total = np.zeros((*points.shape[:2], channels), x.dtype)
        by_axis = (self._taps(points[..., axis], size) for axis, size in enumerate(sizes))
        for corner in product(*by_axis):
            taps, weights = zip(*corner, strict=True)
            taken = pixels[np.arange(batch)[:, None], np.ravel_multi_index(taps, sizes)]
            total += taken * np.prod(weights, axis=0)[..., None]
        return total.swapaxes(1, 2).reshape(site.known_output_shape())

    def _taps(self, unit: Array, size: int) -> Iterator[tuple[Array, Array]]:
        """Along one axis: the positions to blend, with their weights, which are 0 outside."""
        low, span = (0, size - 1) if self.align_corners else (-0.5, size)
        offsets = (unit + 1) / 2 * span
        if self.padding_mode is GridPadding.Reflection and span:
            offsets = span - abs(offsets % (2 * span) - span)
        margin = self.padding_mode is GridPadding.Zeros
        points = np.nan_to_num(offsets + low).clip(-margin, size - 1 + margin)
        if self.mode is InterpolationMode.Nearest:
            points = np.rint(points)
        below = np.floor(points)
        for tap in (below, below + 1)[: 1 + (self.mode is InterpolationMode.Linear)]:
            inside = tap.clip(0, size - 1)
            yield inside.astype(np.intp), (1 - abs(points - tap)) * (inside == tap)

    @classmethod
    def example(cls) -> Example:
        steps = np.linspace(-1, 1, 3, dtype=np.float32)
        quarter_turn = np.stack(np.meshgrid(steps, -steps, indexing="ij"), -1)[None]
        inputs: dict[str, TensorInfo | Array] = {"input": TensorInfo((1, 1, 3, 3))}
        return Example(cls(align_corners=True), {**inputs, "grid": quarter_turn})
