"""GridSample."""

from enum import auto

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
from armviz.kernels.sampling import (
    InterpolationMode,
    Tap,
    cubic_weights,
    linear_taps,
    sample,
    zero_padded,
)
from armviz.layers._rules.agreement import Agreement
from armviz.layers._rules.data_layout import check_has_pixels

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
        InterpolationMode.Linear, "How a sample is taken.", card=OnCard.ALWAYS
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
        check_has_pixels(site, (sizes[name] for name in spatial))
        return [sizes["batch"], sizes["channels"], *(sizes[f"output {name}"] for name in spatial)]

    def compute(self, site: Site, x: Array, grid: Array) -> Array:
        if not x.size:
            return np.zeros(site.known_output_shape(), x.dtype)
        batch, _, *sizes = x.shape
        images = [Tap(np.arange(batch).reshape(-1, *[1] * len(sizes)))]
        taps = [self._taps(grid[..., -1 - axis], size) for axis, size in enumerate(sizes)]
        return np.moveaxis(sample(np.moveaxis(x, 1, -1), [images, *taps]), -1, 1)

    def _taps(self, unit: Array, size: int) -> list[Tap]:
        low, span = (0, size - 1) if self.align_corners else (-0.5, size)
        points = np.nan_to_num((unit + 1) / 2 * span + low)
        if self.mode is InterpolationMode.Cubic:  # The padding applies to each tap, not the point.
            taps = [np.floor(points) + offset for offset in range(-1, 3)]
            weights = [cubic_weights(abs(points - tap)) for tap in taps]
            padded = (self._padded(tap, size, low, span) for tap in taps)
            return [zero_padded(*pair, size) for pair in zip(padded, weights, strict=True)]
        points = self._padded(points, size, low, span)
        if self.mode is InterpolationMode.Nearest:
            return [zero_padded(np.rint(points), np.ones_like(points), size)]
        return linear_taps(points, size)

    def _padded(self, points: Array, size: int, low: float, span: int) -> Array:
        """Where points lie once reflected or held at the border. Zeros leaves them outside."""
        if self.padding_mode is GridPadding.Reflection and span:
            points = low + span - abs((points - low) % (2 * span) - span)
        return points if self.padding_mode is GridPadding.Zeros else points.clip(0, size - 1)

    @classmethod
    def example(cls) -> Example:
        steps = np.linspace(-1, 1, 3, dtype=np.float32)
        quarter_turn = np.stack(np.meshgrid(steps, -steps, indexing="ij"), -1)[None]
        inputs: dict[str, TensorInfo | Array] = {"input": TensorInfo((1, 1, 3, 3))}
        return Example(cls(align_corners=True), {**inputs, "grid": quarter_turn})
