"""Rectangular parts of a tensor."""

from collections.abc import Iterable, Sequence
from types import EllipsisType

import numpy as np

from armviz.core.tensors.dtypes import Array


def box(origin: Iterable[int], sizes: Iterable[int]) -> tuple[slice | EllipsisType, ...]:
    """The index of the part that starts at `origin`. It gives an array even at rank 0."""
    return (*(slice(at, at + size) for at, size in zip(origin, sizes, strict=True)), ...)


def surrounded(x: Array, widths: Sequence[tuple[int, int]], value: Array) -> Array:
    """A tensor inside a border of one value, with a (before, after) pair for each axis."""
    if not any(map(any, widths)):
        return x
    shape = [size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)]
    padded = np.full(shape, value, x.dtype)
    padded[box((before for before, _ in widths), x.shape)] = x
    return padded
