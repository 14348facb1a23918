"""The ways to sample a tensor between its elements, which the resizing layers share."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from enum import auto
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from armviz.core.choice import Choice
from armviz.core.tensors.dtypes import Array
from armviz.kernels.vectors import along


class InterpolationMode(Choice):
    Nearest = auto()
    Linear = auto()
    Cubic = auto()


class Tap(NamedTuple):
    """Along one axis, for each sample: a position that it blends, and that position's share."""

    position: Any
    weight: Any = 1


def linear_weights(distance: Array) -> Array:
    return np.asarray(np.maximum(1 - distance, 0))


def cubic_weights(distance: Array, a: float = -0.75) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def linear_taps(points: Array, size: int) -> list[Tap]:
    """The two elements around each point, on an axis that has zeros past its ends."""
    points = np.where(np.isnan(points), -1, points).clip(-1, size)
    below = np.floor(points)
    return [zero_padded(tap, 1 - abs(points - tap), size) for tap in (below, below + 1)]


def zero_padded(positions: Array, weights: Array, size: int) -> Tap:
    inside = positions.clip(0, size - 1)
    return Tap(inside.astype(np.intp), weights * (inside == positions))


def weighted_corners(x: Array, by_axis: Sequence[Sequence[Tap]]) -> Iterator[Array]:
    """For each choice of one tap an axis, the elements there times their share of the samples.

    The taps address the leading axes of `x` and broadcast against each other. Its last axis, the
    channels, comes along whole.
    """
    pixels = x.reshape(-1, x.shape[-1])
    for corner in product(*by_axis):
        positions, weights = zip(*corner, strict=True)
        term = pixels.take(np.ravel_multi_index(positions, x.shape[:-1]), 0)
        term *= reduce(operator.mul, weights[::-1])[..., None]
        yield term


def sample(x: Array, by_axis: Sequence[Sequence[Tap]]) -> Array:
    """The sum of `weighted_corners`: values at scattered points."""
    return reduce(operator.iadd, weighted_corners(x, by_axis))


def cheapest_order(axes: Sequence[int], source: Sequence[int], target: Sequence[int]) -> list[int]:
    """Axes that shrink go first. The inner ones are slow, so they go while the tensor is small."""
    return sorted(axes, key=lambda axis: (1, -axis) if target[axis] > source[axis] else (0, axis))


def blend(x: Array, axis: int, taps: Sequence[Array], weights: Sequence[Array]) -> Array:
    """For each output position along an axis, a weighted sum of some input positions."""
    x = x.astype(np.result_type(x, weights[0]), copy=False)
    total = x.take(taps[0], axis)
    total *= along(weights[0], axis, x)
    for tap, weight in zip(taps[1:], weights[1:], strict=True):
        term = x.take(tap, axis)
        term *= along(weight, axis, x)
        total += term
    return total


def truncated_linear(x: Array, points: Mapping[int, Array]) -> Array:
    """A linear resize of integers, at these points by axis, with its fractions cut off.

    Cutting turns the least rounding error into a whole step, so this is ONNX Runtime's very
    arithmetic: one sum over the corners, in float32 or, for NHWC bytes, with 10-bit weights.
    """
    is_nhwc = x.ndim == 4 and 1 in points
    spatial = (1, 2) if is_nhwc else range(2 if x.ndim > 3 else 0, x.ndim)
    one = 2**10 if is_nhwc and x.itemsize == 1 else None
    axes = sorted({*spatial, *points})
    lines = (points.get(axis, np.arange(x.shape[axis], dtype=np.float32)) for axis in axes)
    by_axis = [_edge_taps(at, x.shape[axis], one) for axis, at in zip(axes, lines, strict=True)]
    exact = np.float64 if one or x.itemsize > 4 else np.float32

    def term(corner: Sequence[Tap]) -> Array:
        taken, weight = x, np.ones((), exact)
        for axis, tap in zip(axes, corner, strict=True):
            taken = taken.take(tap.position, axis)
        for axis, tap in zip(axes[::-1], corner[::-1], strict=True):
            weight = weight * along(tap.weight, axis, x)
        return np.asarray(taken.astype(exact) * weight)

    return reduce(operator.iadd, map(term, product(*by_axis))).astype(x.dtype)


def _edge_taps(points: Array, size: int, one: int | None) -> list[Tap]:
    """On the last element, both taps take half of it. With `one`, shares are whole `1 / one`s."""
    points = points.clip(0, size - 1)
    below = np.floor(points)
    share = np.where(below == size - 1, 0.5, points - below)
    if one:
        share = np.floor(share * one) / one
    lower = below.astype(np.intp)
    return [Tap(lower, 1 - share), Tap(np.minimum(lower + 1, size - 1), share)]
