"""Tracing by a layer's `Reading`: one rule for each input axis."""

from collections import Counter
from functools import cached_property

import numpy as np

from armviz.analysis.tracing.masks import compact, grid_mask, reshaped
from armviz.core.reading import NO_TAP, AxisRule, Index, Patch, Reading, Taps
from armviz.core.tensors.dtypes import Array


class _Axis:
    """One input axis with its rule."""

    def __init__(self, rule: AxisRule, size: int) -> None:
        self.size, self.taps = size, rule if isinstance(rule, Taps) else None
        self.follows = rule.axis if isinstance(rule, Taps) else None if size == 1 else rule
        """The output axis that decides what is read. None if it is always the whole axis."""

    def read_at(self, index: Index) -> tuple[Array, Array | None]:
        """The positions that an output element reads, and their fixed weights."""
        if self.follows is None:
            return np.arange(self.size), None
        if self.taps is None:
            return np.array([index[self.follows]]), None
        positions = self.taps.positions[index[self.follows]]
        if self.taps.weights is None:
            return positions[positions != NO_TAP], None
        weights = self.taps.weights[index[self.follows]]
        used = (positions != NO_TAP) & (weights != 0)
        distinct, repeats = np.unique(positions[used], return_inverse=True)
        return distinct, np.bincount(repeats, weights[used], len(distinct))

    def holds(self, positions: Array) -> Array:
        return (positions >= 0) & (positions < self.size)

    @cached_property
    def readers(self) -> Array:
        """The inverse of the taps: `[input position, n]` is an output position, or -1."""
        assert self.taps is not None
        used = self.holds(self.taps.positions)
        if self.taps.weights is not None:
            used &= self.taps.weights != 0
        read = self.taps.positions[used]
        order = read.argsort()
        read, outputs = read[order], used.nonzero()[0][order]
        turns = np.arange(len(read)) - read.searchsorted(read)
        table = np.full((self.size, turns.max(initial=0) + 1), -1)
        table[read, turns] = outputs
        return table

    def readers_of(self, position: int) -> Array:
        if self.taps is None:
            return np.array([position])
        return np.asarray(self.readers[position][self.readers[position] >= 0])

    def spread(self, mask: Array, axis: int) -> Array:
        """Turn one axis of a mask from output positions into the input positions they read."""
        if self.taps is None:
            return mask
        rows = np.zeros((len(self.taps.positions) + 1, *mask.swapaxes(0, axis).shape[1:]), bool)
        rows[:-1] = mask.swapaxes(0, axis)  # The last row stays False, for the readers of -1.
        first, *others = self.readers.T
        spread: Array = rows[first]
        for readers in others:
            spread |= rows[readers]
        return spread.swapaxes(0, axis)


class Separable:
    """The link between an input and an output that a `Reading` describes."""

    def __init__(self, reading: Reading, source: Index, target: Index) -> None:
        self.exact, self.source, self.target = reading.exact, source, target
        self.view = source if reading.shape is None else tuple(reading.shape)
        self.axes = [_Axis(*each) for each in zip(reading.axes, self.view, strict=True)]

    def positions(self, index: Index) -> list[Array]:
        """What an output element reads along each axis of the view, with any padding."""
        return [axis.read_at(index)[0] for axis in self.axes]

    def positions_inside(self, index: Index) -> list[Array]:
        pairs = zip(self.axes, self.positions(index), strict=True)
        return [each[axis.holds(each)] for axis, each in pairs]

    def read_by(self, index: Index) -> Array:
        return grid_mask(self.view, self.positions_inside(index)).reshape(self.source)

    def reached_by(self, index: Index) -> Array:
        reached = [np.ones(size, bool) for size in self.target]
        for axis, at in zip(self.axes, reshaped(index, self.source, self.view), strict=True):
            if axis.follows is not None:
                readers = grid_mask([self.target[axis.follows]], [axis.readers_of(at)])
                reached[axis.follows] &= readers
        return grid_mask(self.target, reached)

    def backward(self, mask: Array) -> Array:
        """The input elements that any of these output elements reads."""
        rank, uses = mask.ndim, Counter(axis.follows for axis in self.axes)
        unused = tuple(axis for axis in range(rank) if axis not in uses)
        mask = np.asarray(compact(mask).any(unused, keepdims=True))
        # The output's axes come first, and move one by one to their places among the input's.
        mask = mask.reshape(mask.shape + (1,) * len(self.axes))
        for place, axis in sorted(enumerate(self.axes, rank), key=lambda e: uses[e[1].follows]):
            if axis.follows is not None:
                uses[axis.follows] -= 1
                if uses[axis.follows]:  # Another input axis follows it too, so it must stay.
                    mask = mask & _diagonal(self.target[axis.follows], axis.follows, place, mask)
                else:
                    mask = mask.swapaxes(axis.follows, place)
                mask = axis.spread(mask, place)
        return np.broadcast_to(mask.reshape(mask.shape[rank:]), self.view).reshape(self.source)

    def patch(self, values: Array, index: Index) -> Patch:
        """What an output element reads of an array in the input's shape."""
        read = [axis.read_at(index) for axis in self.axes]
        grid = np.ix_(*(positions for positions, _ in read))
        inside, weights = np.ones([len(positions) for positions, _ in read], bool), None
        for axis, positions, (_, factors) in zip(self.axes, grid, read, strict=True):
            if axis.taps is not None:
                inside &= axis.holds(positions)
            if factors is not None:
                weights = factors.reshape(positions.shape) * (1 if weights is None else weights)
        picked = np.zeros(inside.shape, values.dtype)
        if values.size:
            nearest = tuple(each.clip(0, n - 1) for each, n in zip(grid, self.view, strict=True))
            np.copyto(picked, values.reshape(self.view)[nearest], where=inside)
        return Patch(picked, inside, weights)

    def point(self, index: Index) -> tuple[float, ...] | None:
        """Where on the input an output element takes its sample, if the layer samples."""
        sampled = {
            n: float(axis.taps.points[index[axis.taps.axis]])
            for n, axis in enumerate(self.axes)
            if axis.taps is not None and axis.taps.points is not None
        }
        return tuple(sampled.get(n, float(at)) for n, at in enumerate(index)) if sampled else None


def _diagonal(size: int, first: int, second: int, like: Array) -> Array:
    shape = [size if axis in (first, second) else 1 for axis in range(like.ndim)]
    return np.eye(size, dtype=bool).reshape(shape)
