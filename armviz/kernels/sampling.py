"""The ways to sample a tensor between its elements, which the resizing layers share."""

from collections.abc import Sequence
from enum import auto

import numpy as np

from armviz.core.choice import Choice
from armviz.core.tensors.dtypes import Array
from armviz.kernels.vectors import along


class InterpolationMode(Choice):
    Nearest = auto()
    Linear = auto()
    Cubic = auto()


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
