"""Data layouts, such as NHWC: which axes are the batch, the channels and the spatial ones."""

from collections.abc import Iterable
from enum import auto
from functools import cached_property
from typing import Any

from armviz.core.choice import Choice
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.fields import OnCard, param
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Size


class DataLayout(Choice):
    NCHW = auto()
    NHWC = auto()
    NCDHW = auto()
    NDHWC = auto()
    NCW = auto()
    NWC = auto()

    @cached_property
    def channels_last(self) -> bool:
        return self.endswith("C")

    def channel_axis(self, rank: int) -> int:
        return rank - 1 if self.channels_last else 1

    def spatial_axes(self, rank: int) -> range:
        return range(1, rank - 1) if self.channels_last else range(2, rank)

    def unpack(self, operand: Operand, rank: int) -> tuple[Size, list[Size], Size]:
        """An input's batch, spatial sizes and channels. It must have `rank` axes."""
        sizes = operand.require_rank(rank, self if len(self) == rank else "")
        spatial = [sizes[axis] for axis in self.spatial_axes(rank)]
        return sizes[0], spatial, sizes[self.channel_axis(rank)]

    def pack(self, batch: Size, spatial: list[Size], channels: Size) -> list[Size]:
        return [batch, *spatial, channels] if self.channels_last else [batch, channels, *spatial]

    def to_channels_last(self, x: Array) -> Array:
        """A view of a tensor in this layout, with its channels last."""
        return x if self.channels_last else x.transpose(0, *range(2, x.ndim), 1)

    def from_channels_last(self, x: Array) -> Array:
        return x if self.channels_last else x.transpose(0, x.ndim - 1, *range(1, x.ndim - 1))


def check_has_pixels(site: Site, spatial: Iterable[Size], purpose: str = "sample") -> bool:
    """Whether no spatial size of the first input is 0."""
    if is_empty := any(size.is_below(1) for size in spatial):
        x = site.input()
        site.report(Code.WINDOW, f"there must be a pixel to {purpose}, but {x}", clashes=[x.at()])
    return not is_empty


def layout_param(rank: int = 4) -> Any:
    """The `data_layout` field. It is required: Arm NN's default of NCHW misleads NHWC users."""
    choices = tuple(layout for layout in DataLayout if len(layout) == rank)
    return param(doc="The order of the input's axes.", choices=choices, card=OnCard.NEVER)
