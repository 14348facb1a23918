"""Rectangular parts of a tensor, and sizes that divide into equal ones."""

from collections.abc import Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any

import numpy as np

from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Size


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


def divided(
    site: Site,
    size: Size,
    parts: Size,
    *,
    rule: str,
    field: str,
    axis: int,
    suggest: Sequence[Mapping[str, Any]] = (),
) -> Size:
    """`size / parts` for an axis of the first input. A remainder is reported, and gives unknown."""
    if size.value is None or not parts.value or size.value % parts.value == 0:
        return size // parts
    x = site.input()
    site.report(
        Code.DIVISIBLE,
        f"{rule}, but {parts.working} does not divide {size.working} (axis {axis}; {x})",
        field=field,
        clashes=[x.at(axis)],
        suggest=suggest,
    )
    return Size(None)


def nearest_divisors(size: int | None, near: int, power: int = 1) -> list[int]:
    """The two numbers closest to `near` whose power divides `size`."""
    candidates = {1, *range(max(near - 64, 1), near + 64)}
    divisors = [n for n in candidates if size is not None and size % n**power == 0]
    return sorted(divisors, key=lambda n: (abs(n - near), -n))[:2]
