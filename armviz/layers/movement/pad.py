"""Layers that add a border."""

from collections.abc import Sequence
from enum import auto
from typing import Any, Literal

import numpy as np

from armviz.core.choice import Choice
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, OpenInts, Pairs, param, with_entry
from armviz.core.reading import Margins
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import encode, round_away, saturate
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.boxes import surrounded
from armviz.layers.movement._base import Moving

__all__ = ["BorderMode", "Pad", "PadOrCrop", "PaddingMode"]


_SIDES = ("before", "after")


class PaddingMode(Choice):
    Constant = auto()
    Reflect = auto()
    Symmetric = auto()


class BorderMode(Choice):
    Constant = auto()
    Reflect = auto()
    Edge = auto()
    Wrap = auto()


_NUMPY_MODES: dict[str, Literal["reflect", "symmetric", "edge", "wrap"]] = {
    PaddingMode.Reflect: "reflect",
    PaddingMode.Symmetric: "symmetric",
    BorderMode.Edge: "edge",
    BorderMode.Wrap: "wrap",
}


def _pad_value_param() -> Any:
    return param(
        None,
        "The border's value. If the tensor is quantized, this is the stored integer. "
        "Left out, it is real zero.",
        stored=True,
        span=(-10, 10),
    )


def _stored(pad_value: float | None, output: TensorInfo) -> Array:
    if pad_value is not None and output.is_quantized:
        return saturate(round_away(pad_value), output.dtype)
    return encode(pad_value or 0.0, output)


@register
class Pad(Moving):
    """Adds a border before and after each axis, so each size grows by its two pad widths.
    Constant fills the border with one value. Reflect mirrors the tensor about its edge element
    (`c b | a b c`), and Symmetric repeats that element too (`b a | a b c`), so neither can add
    more than there is to mirror."""

    pad_list: Pairs = param(
        doc="How much to add before and after each axis.", low=0, per_axis=True, is_size=True
    )
    padding_mode: PaddingMode = param(PaddingMode.Constant, "What the border holds.")
    pad_value: float | None = _pad_value_param()

    def idle_fields(self) -> set[str]:
        return set() if self.padding_mode is PaddingMode.Constant else {"pad_value"}

    def stored_value(self, output: TensorInfo) -> Array:
        """What a constant border holds."""
        return _stored(self.pad_value, output)

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        if x.has_rank:
            site.one_per_axis("pad_list", x, neutral=(0, 0))
            self._check_mirror(site, x)
        return [
            size
            + self.term("pad_list", axis, 0, label="before")
            + self.term("pad_list", axis, 1, label="after")
            for axis, size in enumerate(x.require_rank(len(self.pad_list)))
        ]

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        waits_for_value = "pad_list" not in site.feeds and not site.errors
        return [self.output_shape(site)] if waits_for_value else super().open_shapes(site)

    def _check_mirror(self, site: Site, x: Operand) -> None:
        if self.padding_mode is PaddingMode.Constant:
            return
        reflects = self.padding_mode is PaddingMode.Reflect
        for axis, (size, pair) in enumerate(zip(x.sizes, self.pad_list, strict=True)):
            most = (size - int(reflects)).at_least(0)
            if not (wide := [side for side in (0, 1) if most.is_below(pair[side])]):
                continue
            fitting = [most.at_most(width).value for width in pair]
            site.report(
                Code.FIELD_VALUE,
                f"{self.padding_mode} padding must be {'less than' if reflects else 'at most'} "
                f"the size it mirrors, but pad_list adds {pair[wide[0]]} "
                f"{_SIDES[wide[0]]} axis {axis}, whose size is {size} ({x})",
                field="pad_list",
                clashes=[x.at(axis)],
                suggest=[
                    {"pad_list": with_entry(self.pad_list, [axis], fitting)},
                    {"padding_mode": PaddingMode.Symmetric},
                    {"padding_mode": PaddingMode.Constant},
                ],
            )

    def compute(self, site: Site, x: Array) -> Array:
        if self.padding_mode is PaddingMode.Constant or not x.size or not x.ndim:
            return surrounded(x, self.pad_list, self.stored_value(site.output))
        return np.pad(x, self.pad_list, _NUMPY_MODES[self.padding_mode])

    def margins(self, site: Site) -> Margins:
        return Margins(dict(enumerate(self.pad_list)), "mirrors")

    @classmethod
    def example(cls) -> Example:
        return Example(cls(pad_list=[(1, 1), (2, 1)]), {"input": TensorInfo((3, 4))})


@register
class PadOrCrop(Moving):
    """ONNX's wider form of Pad. A negative width cuts elements off, the widths may apply to some
    axes only, and the border can also repeat the edge element (`a a | a b c`) or wrap around from
    the other side (`b c | a b c`). Cutting comes before padding."""

    in_armnn = False

    pads: OpenInts = param(doc="The width before each axis, then the width after each.")
    axes: Ints | None = param(None, "The axes that pads applies to. Left out, all.", is_axis=True)
    mode: BorderMode = param(BorderMode.Constant, "What the border holds.")
    pad_value: float | None = _pad_value_param()

    def idle_fields(self) -> set[str]:
        return set() if self.mode is BorderMode.Constant else {"pad_value"}

    def _widths(self, site: Site) -> dict[int, tuple[Size, Size]]:
        x = site.input()
        axes = range(x.rank) if self.axes is None else site.axes("axes", x)
        if len(self.pads) != (count := 2 * len(axes)):
            raise Fault(
                Code.FIELD_LENGTH,
                f"pads needs two entries for each of {len(axes)} axes, but has {len(self.pads)} "
                f"({x})",
                field="pads",
                suggest=[{"pads": (*self.pads, *[0] * count)[:count]}],
            )
        return {
            axis: (
                self.term("pads", n, label="before"),
                self.term("pads", n + len(axes), label="after"),
            )
            for n, axis in enumerate(axes)
        }

    def output_shape(self, site: Site) -> Sizes:
        sizes = site.input().sizes
        for axis, (before, after) in self._widths(site).items():
            rule = self._broken_rule(sizes[axis], before, after)
            sizes[axis] = sizes[axis] + before + after
            if rule:
                site.report(
                    Code.OUT_OF_BOUNDS,
                    f"pads must {rule}, but are {before} and {after} on axis {axis} "
                    f"({site.input()})",
                    field="pads",
                    clashes=[site.input().at(axis)],
                    suggest=[
                        {"pads": [Size(n).at_least(0).value or 0 for n in self.pads]},
                        {"mode": "Constant"},
                    ],
                )
                sizes[axis] = Size(None)
        return sizes

    def _broken_rule(self, size: Size, before: Size, after: Size) -> str | None:
        if (size + before + after).is_below(0):
            return "not cut more than there is"
        kept, widest = size + before.at_most(0) + after.at_most(0), before.at_least(after)
        if self.mode is BorderMode.Constant or not Size(0).is_below(widest):
            return None
        if self.mode is BorderMode.Reflect and kept.is_below(widest + 1):
            return "be less than the size that Reflect mirrors"
        return f"leave an element for {self.mode} to copy" if kept.is_below(1) else None

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        waits_for_value = site.feeds.keys() == {"pad_value"} and not site.errors
        return [self.output_shape(site)] if waits_for_value else super().open_shapes(site)

    def compute(self, site: Site, x: Array) -> Array:
        value = _stored(self.pad_value, site.output)
        kept, widths = [slice(None)] * x.ndim, [(0, 0)] * x.ndim
        for axis, pair in self._widths(site).items():
            before, after = (width.value or 0 for width in pair)
            kept[axis] = slice(max(-before, 0), max(x.shape[axis] + min(after, 0), 0))
            widths[axis] = (max(before, 0), max(after, 0))
        x = np.asarray(x[tuple(kept)], x.dtype)
        if not x.size:  # A cut that passes the far edge takes from the border there.
            return np.full(site.known_output_shape(), value, x.dtype)
        if self.mode is BorderMode.Constant or not x.ndim:
            return surrounded(x, widths, value)
        return np.pad(x, widths, _NUMPY_MODES[self.mode])

    def margins(self, site: Site) -> Margins:
        widths = {
            axis: (max(before.value or 0, 0), max(after.value or 0, 0))
            for axis, (before, after) in self._widths(site).items()
        }
        verbs = {BorderMode.Edge: "repeats", BorderMode.Wrap: "wraps round to"}
        return Margins(widths, verbs.get(self.mode, "mirrors"))

    @classmethod
    def example(cls) -> Example:
        return Example(cls(pads=(1, 2, -1, 2), mode="Edge"), {"input": TensorInfo((3, 4))})
