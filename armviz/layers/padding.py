"""Pad."""

from enum import auto
from typing import Literal

import numpy as np

from armviz.core.choice import Choice
from armviz.core.diagnostics import Code
from armviz.core.dtypes import ANY, Array
from armviz.core.encoding import encode, round_away, saturate
from armviz.core.fields import Pairs, param, with_entry
from armviz.core.layer import Example, Family, Layer, Values
from armviz.core.registry import register
from armviz.core.site import Operand, Site
from armviz.core.sizes import Sizes
from armviz.core.tensor import TensorInfo

__all__ = ["Pad", "PaddingMode"]

_SIDES = ("before", "after")


class PaddingMode(Choice):
    Constant = auto()
    Reflect = auto()
    Symmetric = auto()


_NUMPY_MODES: dict[PaddingMode, Literal["reflect", "symmetric"]] = {
    PaddingMode.Reflect: "reflect",
    PaddingMode.Symmetric: "symmetric",
}


@register
class Pad(Layer):
    """Adds a border before and after each axis, so each size grows by its two pad widths.
    Constant fills the border with one value. Reflect mirrors the tensor about its edge element
    (`c b | a b c`), and Symmetric repeats that element too (`b a | a b c`), so neither can add
    more than there is to mirror."""

    family = Family.Movement
    accepts = ANY
    values = Values.REQUANTIZED

    pad_list: Pairs = param(doc="How much to add before and after each axis.", low=0, per_axis=True)
    padding_mode: PaddingMode = param(PaddingMode.Constant, "What the border holds.")
    pad_value: float | None = param(
        None,
        "The border's value. If the tensor is quantized, this is the stored integer. "
        "Left out, it is real zero.",
        stored=True,
        span=(-10, 10),
    )

    def idle_fields(self) -> set[str]:
        return set() if self.padding_mode is PaddingMode.Constant else {"pad_value"}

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

    def _check_mirror(self, site: Site, x: Operand) -> None:
        if self.padding_mode is PaddingMode.Constant:
            return
        reflects = self.padding_mode is PaddingMode.Reflect
        for axis, (size, pair) in enumerate(zip(x.shape, self.pad_list, strict=True)):
            if size is None or max(pair) <= (most := max(size - reflects, 0)):
                continue
            site.report(
                Code.FIELD_VALUE,
                f"{self.padding_mode} padding must be {'less than' if reflects else 'at most'} "
                f"the size it mirrors, but pad_list adds {max(pair)} "
                f"{_SIDES[pair.index(max(pair))]} axis {axis}, whose size is {size} ({x})",
                field="pad_list",
                clashes=[x.at(axis)],
                suggest=[
                    {"pad_list": with_entry(self.pad_list, [axis], [min(p, most) for p in pair])},
                    {"padding_mode": PaddingMode.Symmetric},
                    {"padding_mode": PaddingMode.Constant},
                ],
            )

    def compute(self, site: Site, x: Array) -> Array:
        if not any(map(any, self.pad_list)):
            return x
        if self.padding_mode is not PaddingMode.Constant:
            return np.pad(x, self.pad_list, _NUMPY_MODES[self.padding_mode])
        padded = np.full(site.known_output_shape(), self.stored_pad_value(site.output), x.dtype)
        starts = (before for before, _ in self.pad_list)
        padded[tuple(slice(at, at + size) for at, size in zip(starts, x.shape, strict=True))] = x
        return padded

    def stored_pad_value(self, output: TensorInfo) -> Array:
        if self.pad_value is not None and output.is_quantized:
            return saturate(round_away(self.pad_value), output.dtype)
        return encode(self.pad_value or 0.0, output)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(pad_list=[(1, 1), (2, 1)]), {"input": TensorInfo((3, 4))})
