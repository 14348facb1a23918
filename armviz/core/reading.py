"""How a layer says which input elements an output element reads, and what it does with them.

Nearly every layer is separable: what it reads along one input axis depends on the position along
one output axis at most. `Layer.reading` says how, and all tracing derives from that.
"""

import operator
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from armviz.core.tensors.dtypes import Array

Index: TypeAlias = tuple[int, ...]

WHOLE: Final = None
"""Every output element reads all of this input axis."""

NO_TAP: Final = -(2**31)
"""Fills a row of `Taps.positions` that has fewer taps than the others."""


class Taps(NamedTuple):
    """For each position along an output axis, the positions read along an input axis."""

    axis: int
    """The output axis."""
    positions: Array
    """`[output position, tap]`. One outside the input axis stands for padding."""
    weights: Array | None = None
    """`[output position, tap]`, if the layer fixes them. Those of all axes multiply."""
    points: Array | None = None
    """`[output position]`: where on the input axis the sample is taken."""


AxisRule: TypeAlias = int | Taps | None
"""`WHOLE`, `Taps`, or the output axis with the same position (an input size of 1 broadcasts)."""


class Reading(NamedTuple):
    """What an output reads of one input: a rule for each input axis."""

    axes: Sequence[AxisRule]
    shape: Sequence[int] | None = None
    """The shape that the rules see, if the layer reshapes the input first."""
    exact: bool = True
    """False if the rules may take in elements that are not read."""


Readings: TypeAlias = Mapping[str, Reading]
"""By slot. The values in a slot that is left out are not read."""


def aligned(rank: int, output_rank: int | None = None, whole: Container[int] = ()) -> Reading:
    """An input that lines up with the output at the last axis, and is read whole on some axes."""
    shift = 0 if output_rank is None else output_rank - rank
    return Reading([WHOLE if axis in whole else axis + shift for axis in range(rank)])


def reduced(rank: int, axes: Container[int], keep_dims: bool) -> Reading:
    """An input whose `axes` are folded, and which the output keeps with size 1 or drops."""
    if keep_dims:
        return aligned(rank, whole=axes)
    kept = iter(range(rank))
    return Reading([WHOLE if axis in axes else next(kept) for axis in range(rank)])


def listed(length: int, axis: int) -> Reading:
    """An input of any shape that holds one value, or one for each position on an output axis."""
    return Reading([WHOLE if length == 1 else axis], (length,))


def group_taps(axis: int, inputs: int, outputs: int, groups: int) -> AxisRule:
    """Both axes are cut into equal groups, and an output position reads all of its own."""
    if groups <= 1:
        return WHOLE
    return Taps(
        axis, np.arange(inputs).reshape(groups, inputs // groups).repeat(outputs // groups, 0)
    )


class Margins(NamedTuple):
    """The padding around a layer's first input."""

    widths: dict[int, tuple[int, int]]
    """By axis: before and after."""
    verb: str = "copies"
    """What an element of the padding does with an input element, if it holds one."""


class Element(NamedTuple):
    """One element of one of a layer's outputs."""

    output: int
    position: Index


class Patch(NamedTuple):
    """What one output element reads of one input. The arrays have an axis for each rule."""

    values: Array
    """As the workload sees them, but 0 on padding."""
    inside: Array
    """False on padding."""
    weights: Array | None
    """Those that the `Taps` fix."""

    @property
    def elements(self) -> Array:
        """The values that are not padding, in order."""
        return self.values[self.inside]

    @property
    def value(self) -> float:
        """The only value."""
        value: float = self.values.item()
        return value

    def own(self, at: Element) -> float:
        """The value at the output element's own position, where axes or groups are read whole."""
        value: float = self.values[(*map(operator.mod, at.position, self.values.shape),)].item()
        return value


@dataclass(frozen=True)
class Formula:
    """The arithmetic of one output element, in numbers. `core.formulas` has the words."""

    text: str
    """Without the result: `0.25·3 + 0.75·7`."""
    weights: Mapping[str, Array | float] = field(default_factory=dict)
    """By slot, the factors in a weighted sum. They broadcast to that slot's patch."""
    steps: Sequence[str] = ()
    """Short lines that explain numbers in the text: `mean = (1 + 3) / 2 = 2`."""
