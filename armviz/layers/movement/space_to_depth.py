"""Layers that trade blocks of pixels for channels or for batch entries."""

import math
from collections.abc import Iterable
from enum import auto

import numpy as np

from armviz.core.choice import Choice
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, OnCard, Pairs, param, with_entry
from armviz.core.layer.traits import Values
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import encode
from armviz.core.tensors.sizes import Size, Sizes, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.boxes import box, surrounded
from armviz.layers._rules.data_layout import DataLayout, layout_param
from armviz.layers._rules.divisibility import divided, nearest_divisors
from armviz.layers.movement._base import Moving

__all__ = ["BatchToSpaceNd", "BlockOrder", "DepthToSpace", "SpaceToBatchNd", "SpaceToDepth"]


class BlockOrder(Choice):
    DCR = auto()
    CRD = auto()


class _DepthBlocks(Moving):
    block_size: int = param(1, "A block's side, in pixels.", low=1, span=(1, 4), card=OnCard.ALWAYS)
    data_layout: DataLayout = layout_param()
    order: BlockOrder = param(
        BlockOrder.DCR,
        "How the channels run: by position in the block first (DCR), or by channel first (CRD).",
        extra=True,
        advanced=True,
    )


@register
class SpaceToDepth(_DepthBlocks):
    """Cuts an image into square blocks and turns each block into one pixel with more channels.
    With blocks of 2, height and width halve and the channels grow fourfold. Unlike pooling, it
    loses nothing: DepthToSpace undoes it."""

    def output_shape(self, site: Site) -> Sizes:
        layout, block = self.data_layout, self.term("block_size")
        batch, spatial, channels = layout.unpack(site.input(), 4)
        common = math.gcd(*(size.value or 0 for size in spatial))
        repairs = [{"block_size": n} for n in nearest_divisors(common, self.block_size)]
        rule = "block_size must divide the height and width"
        smaller: list[Size] = []
        for axis, size in zip(layout.spatial_axes(4), spatial, strict=True):
            if site.errors:  # One fault is enough: the block is likelier wrong than both sizes.
                break
            smaller.append(
                divided(
                    site, size, block, rule=rule, field="block_size", axis=axis, suggest=repairs
                )
            )
        if site.errors:
            return [batch, None, None, None]
        return layout.pack(batch, smaller, channels * block * block)

    def compute(self, site: Site, x: Array) -> Array:
        x, block = self.data_layout.to_channels_last(x), self.block_size
        batch, height, width, channels = x.shape
        rows, columns = height // block, width // block
        within = (2, 4, 5) if self.order is BlockOrder.DCR else (5, 2, 4)
        blocks = x.reshape(batch, rows, block, columns, block, channels).transpose(0, 1, 3, *within)
        return self.data_layout.from_channels_last(
            blocks.reshape(batch, rows, columns, channels * block**2)
        )

    @classmethod
    def example(cls) -> Example:
        return Example(cls(block_size=2, data_layout="NHWC"), {"input": TensorInfo((1, 4, 6, 1))})


@register
class DepthToSpace(_DepthBlocks):
    """Spreads each pixel's channels over a square block of pixels. With blocks of 2, height and
    width double and a quarter of the channels remain. Super-resolution networks end with it,
    under the name pixel shuffle."""

    values = Values.COPIED

    def output_shape(self, site: Site) -> Sizes:
        layout, block = self.data_layout, self.term("block_size")
        batch, spatial, channels = layout.unpack(site.input(), 4)
        fitting = nearest_divisors(channels.value, self.block_size, power=2)
        fewer = divided(
            site,
            channels,
            block * block,
            rule="the square of block_size must divide the channels",
            field="block_size",
            axis=layout.channel_axis(4),
            suggest=[{"block_size": n} for n in fitting],
        )
        if site.errors:
            return [batch, None, None, None]
        return layout.pack(batch, [size * block for size in spatial], fewer)

    def compute(self, site: Site, x: Array) -> Array:
        x, block = self.data_layout.to_channels_last(x), self.block_size
        batch, height, width, depth = x.shape
        channels = depth // block**2
        if self.order is BlockOrder.DCR:
            blocks = x.reshape(*x.shape[:3], block, block, channels).transpose(0, 1, 3, 2, 4, 5)
        else:
            blocks = x.reshape(*x.shape[:3], channels, block, block).transpose(0, 1, 4, 2, 5, 3)
        return self.data_layout.from_channels_last(
            blocks.reshape(batch, height * block, width * block, channels)
        )

    @classmethod
    def example(cls) -> Example:
        return Example(cls(block_size=2, data_layout="NHWC"), {"input": TensorInfo((1, 2, 3, 4))})


class _BatchBlocks(Moving):
    block_shape: Ints = param(
        (1, 1), "A block's size on each spatial axis.", low=1, span=(1, 4), card=OnCard.ALWAYS
    )
    data_layout: DataLayout = layout_param()

    def _unpack(self, site: Site, borders: str) -> tuple[Size, list[Size], Size]:
        given, count = getattr(self, borders), len(self.block_shape)
        if given is not None and len(given) != count:
            raise Fault(
                Code.FIELD_LENGTH,
                f"{borders} needs one pair for each of the {count} entries of block_shape, "
                f"but has {len(given)}",
                field=borders,
                suggest=[{borders: (*given, *[(0, 0)] * count)[:count]}],
            )
        return self.data_layout.unpack(site.input(), count + 2)

    def _border(self, field: str, n: int) -> list[Size]:
        sides = () if getattr(self, field) is None else ("before", "after")
        return [self.term(field, n, side, label=label) for side, label in enumerate(sides)]

    def _volume(self) -> Size:
        return product(self.term("block_shape", n) for n in range(len(self.block_shape)))

    def _origin(self, borders: Pairs | None) -> list[int]:
        """Where the part inside the borders starts, with the channels last."""
        return [0, *(before for before, _ in borders or [(0, 0)] * len(self.block_shape)), 0]

    def _to_batch_order(self) -> list[int]:
        """Moves the offsets first in `[batch, rows, offset, columns, offset, ..., channels]`."""
        last = 2 * len(self.block_shape) + 1
        return [*range(2, last, 2), 0, *range(1, last, 2), last]


@register
class SpaceToBatchNd(_BatchBlocks):
    """Pads an image with zeros, cuts it into blocks, and makes one smaller image for each
    position in a block, so the batch grows by the block's area. A plain convolution between this
    and BatchToSpaceNd acts as a dilated one."""

    pad_list: Pairs | None = param(
        None, "Zeros before and after each spatial axis.", low=0, is_size=True
    )

    def output_shape(self, site: Site) -> Sizes:
        batch, spatial, channels = self._unpack(site, "pad_list")
        smaller = [self._blocks_along(site, n, size) for n, size in enumerate(spatial)]
        batch = Size(None) if site.errors else batch * self._volume()
        return self.data_layout.pack(batch, smaller, channels)

    def _blocks_along(self, site: Site, n: int, size: Size) -> Size:
        padded, block = sum(self._border("pad_list", n), size), self.block_shape[n]
        pads = self.pad_list or ((0, 0),) * len(self.block_shape)
        after = pads[n][1] + -(padded.value or 0) % block
        blocks = (
            with_entry(self.block_shape, [n], b) for b in nearest_divisors(padded.value, block)
        )
        return divided(
            site,
            padded,
            self.term("block_shape", n),
            rule="block_shape must divide the padded sizes",
            field="block_shape",
            axis=self.data_layout.spatial_axes(len(self.block_shape) + 2)[n],
            suggest=[
                {"pad_list": with_entry(pads, [n, 1], after)},
                *({"block_shape": each} for each in blocks),
            ],
        )

    def compute(self, site: Site, x: Array) -> Array:
        x = self.data_layout.to_channels_last(x)
        if self.pad_list is not None:
            x = surrounded(x, [(0, 0), *self.pad_list, (0, 0)], encode(0.0, site.output))
        batch, *spatial, channels = x.shape
        counts = [size // block for size, block in zip(spatial, self.block_shape, strict=True)]
        blocks = x.reshape(batch, *_interleaved(counts, self.block_shape), channels)
        batches = blocks.transpose(self._to_batch_order())
        return self.data_layout.from_channels_last(
            batches.reshape(batch * math.prod(self.block_shape), *counts, channels)
        )

    @classmethod
    def example(cls) -> Example:
        layer = cls(block_shape=(2, 2), pad_list=[(0, 0), (0, 1)], data_layout="NHWC")
        return Example(layer, {"input": TensorInfo((1, 4, 5, 1))})


@register
class BatchToSpaceNd(_BatchBlocks):
    """Weaves the images of a batch into fewer, larger ones, taking one pixel from each to fill a
    block, and then crops the borders. It undoes SpaceToBatchNd."""

    crops: Pairs | None = param(
        None, "What to cut before and after each spatial axis.", low=0, is_size=True
    )

    def output_shape(self, site: Site) -> Sizes:
        batch, spatial, channels = self._unpack(site, "crops")
        fewer = divided(
            site,
            batch,
            self._volume(),
            rule="the block's area must divide the batch",
            field="block_shape",
            axis=0,
            suggest=[
                {"block_shape": with_entry(self.block_shape, [n], size)}
                for n, block in enumerate(self.block_shape)
                for size in nearest_divisors(batch.value, block)
            ],
        )
        larger = [
            Size(None) if site.errors else self._cropped(site, n, size)
            for n, size in enumerate(spatial)
        ]
        return self.data_layout.pack(fewer, larger, channels)

    def _cropped(self, site: Site, n: int, size: Size) -> Size:
        left = whole = size * self.term("block_shape", n)
        for crop in self._border("crops", n):
            left -= crop
        least = 0 if site.dialect.empty_crops else 1
        if not (left.is_below(least) and left.differs_from(whole)):
            return left
        axis = self.data_layout.spatial_axes(len(self.block_shape) + 2)[n]
        rule = "must leave at least one element" if least else "cannot take more than there is"
        site.report(
            Code.OUT_OF_BOUNDS,
            f"crops {rule}, but axis {axis} would be {left.working} ({site.input()})",
            field="crops",
            clashes=[site.input().at(axis)],
            suggest=[{"crops": with_entry(self.crops, [n], (0, 0))}],
        )
        return Size(None)

    def compute(self, site: Site, x: Array) -> Array:
        layout, shape = self.data_layout, site.known_output_shape()
        x = layout.to_channels_last(x)
        _, *counts, channels = x.shape
        batches = x.reshape(*self.block_shape, shape[0], *counts, channels)
        blocks = batches.transpose(np.argsort(self._to_batch_order()))
        whole = blocks.reshape(shape[0], *np.multiply(counts, self.block_shape), channels)
        kept = (shape[0], *(shape[axis] for axis in layout.spatial_axes(x.ndim)), channels)
        return layout.from_channels_last(whole[box(self._origin(self.crops), kept)])

    @classmethod
    def example(cls) -> Example:
        layer = cls(block_shape=(2, 2), crops=[(0, 0), (0, 1)], data_layout="NHWC")
        return Example(layer, {"input": TensorInfo((4, 2, 3, 1))})


def _interleaved(first: Iterable[int], second: Iterable[int]) -> list[int]:
    return [size for pair in zip(first, second, strict=True) for size in pair]
