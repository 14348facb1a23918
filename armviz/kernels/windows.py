"""A window that slides along one axis, in numbers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from armviz.core.budget import require_room
from armviz.core.tensors.dtypes import Array


class Window(NamedTuple):
    """A window on one axis of `size` elements, in numbers. `stops` is the output's size there."""

    size: int
    stops: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def reach(self) -> int:
        """How far the windows reach, from the start of the leading padding."""
        return (self.stops - 1) * self.stride + (self.kernel - 1) * self.dilation + 1

    @property
    def past_end(self) -> int:
        """How far the windows reach past the last element. Below 0, they fall short of it."""
        return self.reach - self.before - self.size

    @property
    def overhangs(self) -> bool:
        return self.before > 0 or self.reach > self.size

    def taps(self) -> Array:
        """`[stop, tap]`: the element under each tap. Outside `range(size)` lies padding."""
        require_room((self.stops, self.kernel), 8, "the windows")
        starts = np.arange(self.stops) * self.stride - self.before
        return np.add.outer(starts, np.arange(self.kernel) * self.dilation)

    def of_tap(self, tap: int) -> tuple[slice, slice]:
        """The stops at which a tap is on the axis, and the elements that it is on."""
        return self._inside(tap * self.dilation - self.before, self.stride, self.stops)

    def of_stop(self, stop: int) -> tuple[slice, slice]:
        """The taps that are on the axis at a stop, and the elements that they are on."""
        return self._inside(stop * self.stride - self.before, self.dilation, self.kernel)

    def _inside(self, start: int, step: int, count: int) -> tuple[slice, slice]:
        first, end = max(-(start // step), 0), min(-((start - self.size) // step), count)
        if first >= end:
            return slice(0, 0), slice(0, 0)
        return slice(first, end), slice(start + first * step, start + (end - 1) * step + 1, step)

    def counts(self, with_padding: bool = False) -> Array:
        """How many taps are on the axis, or on its padding too, at each stop."""
        low, high = (-self.before, self.size + self.after) if with_padding else (0, self.size)
        starts = np.arange(self.stops) * self.stride - self.before
        first = np.maximum(-((starts - low) // self.dilation), 0)
        end = np.minimum(-((starts - high) // self.dilation), self.kernel)
        return np.asarray(np.maximum(end - first, 0))


def overlaps(
    windows: Sequence[Window], taps: Callable[[Window], range] = lambda window: range(window.kernel)
) -> Iterator[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    """For each tap of a window on several axes: its stops, and the elements that it is on."""
    for box in product(*(map(window.of_tap, taps(window)) for window in windows)):
        stops, elements = zip(*box, strict=True)
        yield stops, elements
