"""Indices, and Boolean masks. Along an axis where a mask never varies, it is broadcast."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from armviz.core.errors import UsageError
from armviz.core.reading import Index
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import counted


def checked_index(given: Any, shape: Sequence[int], tensor: object) -> Index:
    """A user's index, counted from the start of each axis."""
    try:
        index = [*map(operator.index, given if np.iterable(given) else [given])]
    except TypeError:
        raise UsageError(f"An index is a tuple of whole numbers, not {given!r}.") from None
    subject = f"{tensor} has the shape {format_shape(shape)}"
    if len(index) != len(shape):
        raise UsageError(
            f"{subject}, so an index needs {counted(len(shape), 'number')}, "
            f"but {tuple(index)} has {len(index)}."
        )
    for axis, (at, size) in enumerate(zip(index, shape, strict=True)):
        if not -size <= at < size:
            allowed = f"runs from 0 to {size - 1}" if size else "is empty"
            raise UsageError(f"{subject}, so axis {axis} {allowed}, but the index there is {at}.")
    return tuple(at % size for at, size in zip(index, shape, strict=True))


def unravelled(flat: int, shape: Sequence[int]) -> Index:
    return tuple(map(int, np.unravel_index(flat, shape)))


def reshaped(index: Index, shape: Sequence[int], new_shape: Sequence[int]) -> Index:
    """The same element's index after a reshape."""
    if tuple(shape) == tuple(new_shape):
        return index
    return unravelled(int(np.ravel_multi_index(index, shape)) if shape else 0, new_shape)


def subscripted(name: str, index: Index) -> str:
    """`in[0,3,2]`."""
    return f"{name}[{','.join(map(str, index))}]" if index else name


def grid_mask(shape: Sequence[int], positions: Iterable[Any]) -> Array:
    """True at every combination of these positions, which come in a list for each axis."""
    mask = np.zeros(shape, bool)
    mask[np.ix_(*positions)] = True
    return mask


def compact(mask: Array) -> Array:
    """A broadcast view with its repeats left out."""
    return mask[(*(slice(None if stride else 1) for stride in mask.strides), ...)]


def union(first: Array, second: Array) -> Array:
    return np.broadcast_to(compact(first) | compact(second), first.shape)


def bounding_ranges(mask: Array) -> tuple[range, ...]:
    small, axes = compact(mask), range(mask.ndim)
    ranges = []
    for axis, size in enumerate(mask.shape):
        hit = small.any(tuple(other for other in axes if other != axis))
        places = np.flatnonzero(np.broadcast_to(hit, size)).tolist()
        ranges.append(range(places[0], places[-1] + 1) if places else range(0))
    return tuple(ranges)
