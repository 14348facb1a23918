"""Checking positions that come from a tensor, and turning them into NumPy indices."""

from collections.abc import Sequence

import numpy as np

from armviz.core.dims.dim import Dim
from armviz.core.errors import DataError
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Size


def report_bad_indices(
    site: Site, sizes: Sequence[Size], first_axis: int, *, signed: bool = True
) -> None:
    """Check constant indices, and ranges, without a run. The arguments are `check_indices`'s."""
    indices = site.input("indices")
    known = known_indices(indices)
    if known is None or site.errors or (len(sizes) > 1 and known.shape[-1] != len(sizes)):
        return
    if problem := _out_of_range(known, sizes, first_axis, signed):
        axes = range(first_axis, first_axis + len(sizes))
        clashes = [indices.at(), *(x.at(axis) for x in site.data_inputs[:1] for axis in axes)]
        site.report(Code.OUT_OF_BOUNDS, problem, clashes=clashes)


def known_indices(indices: Operand) -> Array | None:
    """All of them, as numbers and formulas, or else the corners of a range."""
    value = indices.partial_value
    is_told = value is not None and (value.dtype != object or None not in value.ravel().tolist())
    return value if is_told else indices.fact.corners


def check_indices(
    indices: Array, sizes: Sequence[int], first_axis: int, *, signed: bool = True
) -> None:
    """Raise if an index is outside its axis. With several sizes, each row is a coordinate."""
    if problem := _out_of_range(indices, [*map(Size, sizes)], first_axis, signed):
        raise DataError(f"{problem}.")


def _out_of_range(
    indices: Array, sizes: Sequence[Size], first_axis: int, signed: bool
) -> str | None:
    if not indices.size:
        return None
    columns = indices.reshape(-1, len(sizes)).T
    for axis, (column, size) in enumerate(zip(columns, sizes, strict=True), first_axis):
        low, high = 0 - size if signed else Size(0), size - 1
        for index in extremes(column):
            if high.is_below(index) or index.is_below(low):
                allowed = f"must be from {low} to {high}" if size.dim else "have nothing to pick"
                return f"indices {allowed}, since axis {axis} has size {size}, but one is {index}"
    return None


def extremes(indices: Array) -> list[Size]:
    """Those that may be the least or the greatest."""
    if indices.dtype == object or not indices.size:
        return [*map(Size, dict.fromkeys(indices.ravel().tolist()))]
    return [Size(int(indices.min())), Size(int(indices.max()))]


def signed_coordinates(site: Site) -> bool:
    """Arm NN's Gather takes negative indices, but no row of its coordinates may hold one."""
    return site.dialect.negative_indices and site.dialect.negative_positions


def coordinate_depth(site: Site, most: int, of: str) -> int | None:
    """How many axes each row of `indices` addresses: its last size, which is at most `most`."""
    indices = site.input("indices")
    if not indices.rank:
        text = f"indices needs a last axis that holds coordinates, but {indices}"
        raise Fault(Code.RANK, text, clashes=[indices.at()])
    depth = indices.sizes[-1]
    if Size(most).is_below(depth):
        raise Fault(
            Code.RANK,
            f"the last size of indices must be at most {most}, the number of axes to address, "
            f"but {indices} and {of}",
            clashes=[indices.at(indices.rank - 1)],
        )
    site.skips_checks |= isinstance(depth.dim, Dim)  # The other checks need the number.
    return depth.value


def coordinates(indices: Array) -> tuple[Array, ...]:
    """Rows of coordinates as a NumPy index."""
    return tuple(np.moveaxis(indices, -1, 0))


def element_axis(site: Site) -> int:
    """Check the indices of GatherElements or ScatterElements, and give their axis."""
    x, indices = site.input(), site.input("indices")
    axis = site.axis("axis", x)
    for other, size in enumerate(indices.require_rank(x.rank)):
        if other != axis and x.sizes[other].is_below(size):
            site.report(
                Code.OUT_OF_BOUNDS,
                f"indices must fit inside the input on axis {other}, but {indices} and {x}",
                clashes=[indices.at(other), x.at(other)],
            )
    report_bad_indices(site, [x.sizes[axis]], axis)
    return axis


def element_index(x: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    """The NumPy index of each element's own position, with `indices` in place of one axis."""
    check_indices(indices, [x.shape[axis]], axis % x.ndim)
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return tuple(index)
