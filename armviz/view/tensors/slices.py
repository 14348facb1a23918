"""A tensor of any rank as tiles of rows and columns, and the way back from a cell to its index."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import auto
from itertools import islice, product
from typing import Any, TypeAlias

import numpy as np

from armviz.core.choice import Choice
from armviz.core.reading import Index
from armviz.core.tensors.dtypes import Array

Cell: TypeAlias = tuple[int, int, int]
"""Tile, row and column."""

_MOST_CELLS, _MOST_TILES, _LONGEST_SIDE = 90_000, 256, 4096
_SMALL, _FEW_TILES = 600, 16


class Role(Choice):
    """What the view does with an axis."""

    Rows = auto()
    Columns = auto()
    All = auto()  # a tile for each position
    RGB = auto()
    One = auto()


def plane_axes(shape: Sequence[int], labels: Sequence[str]) -> tuple[int | None, int | None]:
    """The axes that read best as rows and as columns."""
    rank = len(shape)
    if {"H", "W"} <= {*labels} and shape[labels.index("H")] * shape[labels.index("W")] > 1:
        return labels.index("H"), labels.index("W")
    if rank >= 3 and shape[-1] == 3 and min(shape[-3:-1]) >= 8:
        return rank - 3, rank - 2
    long = [axis for axis, size in enumerate(shape) if size > 1]
    if rank <= 2 or len(long) < 2:
        columns = long[-1] if long and rank > 2 else rank - 1
        return (0 if rank == 2 else None), (columns if rank else None)
    return long[-2], long[-1]


def colour_axis(shape: Sequence[int], labels: Sequence[str]) -> int | None:
    """The axis that holds a picture's red, green and blue, if the tensor looks like one."""
    rows, columns = plane_axes(shape, labels)
    if rows is None or columns is None:
        return None
    candidates = [labels.index("C")] if "C" in labels else [columns + 1, rows - 1]
    colours = (a for a in candidates if 0 <= a < len(shape) and a != columns and shape[a] == 3)
    return next(colours, None)


def looks_like_picture(shape: Sequence[int], labels: Sequence[str]) -> bool:
    sides = (shape[axis] for axis in plane_axes(shape, labels) if axis is not None)
    return colour_axis(shape, labels) is not None and min(sides) >= 8


def default_roles(shape: Sequence[int], labels: Sequence[str], *, pictures: bool) -> list[Role]:
    """A small tensor whole; a large one a plane at a time, in colour if it is a picture."""
    rows, columns = plane_axes(shape, labels)
    colours = colour_axis(shape, labels) if pictures else None
    fixed = {rows: Role.Rows, columns: Role.Columns, colours: Role.RGB}
    tiles = math.prod(size for axis, size in enumerate(shape) if axis not in fixed)
    whole = (
        tiles <= 4 if colours is not None else math.prod(shape) <= _SMALL and tiles <= _FEW_TILES
    )
    return [fixed.get(axis, Role.All if whole else Role.One) for axis in range(len(shape))]


def assign(roles: list[Role], axis: int, role: Role) -> None:
    """Give an axis a role. An axis that had the same plane or colour role takes this one's."""
    if role in roles and role not in (Role.All, Role.One):
        roles[roles.index(role)] = roles[axis] if roles[axis] is not Role.RGB else Role.One
    roles[axis] = role


@dataclass(frozen=True)
class Zoom:
    level: int = 0
    """Each level halves the rows and columns in view."""
    centre: tuple[float, float] = (0.5, 0.5)


class Slice:
    """The part of a tensor that is in view."""

    def __init__(
        self, shape: Sequence[int], roles: Sequence[Role], index: Sequence[int], zoom: Zoom
    ) -> None:
        self.shape, self.roles, self.zoom = tuple(shape), tuple(roles), zoom
        self.index = tuple(min(max(at, 0), size - 1) for at, size in zip(index, shape, strict=True))
        self.row_axis, self.column_axis, self.colour_axis = (
            roles.index(role) if role in roles else None
            for role in (Role.Rows, Role.Columns, Role.RGB)
        )
        self.tile_axes = [axis for axis, role in enumerate(roles) if role is Role.All]
        counts = [shape[axis] for axis in self.tile_axes]
        self.tile_count = math.prod(counts)
        self.tiles = list(
            islice(product(*(range(min(n, _MOST_TILES)) for n in counts)), _MOST_TILES)
        )
        sizes = [1 if axis is None else shape[axis] for axis in (self.row_axis, self.column_axis)]
        self.height, self.width = sizes
        side = max(math.ceil(max(sizes) / 2**zoom.level), 4)
        rows, columns = (_window(n, side, at) for n, at in zip(sizes, zoom.centre, strict=True))
        budget = _MOST_CELLS / max(len(self.tiles), 1)
        step = max(math.ceil(math.sqrt(len(rows) * len(columns) / budget)), 1)
        self.rows, self.columns = (
            span[:: max(step, math.ceil(len(span) / _LONGEST_SIDE))] for span in (rows, columns)
        )

    @property
    def grid_shape(self) -> tuple[int, int, int]:
        return len(self.tiles), len(self.rows), len(self.columns)

    def turned_to(self, index: Sequence[int]) -> "Slice":
        """The plane that holds this element."""
        pairs = zip(self.roles, index, self.index, strict=True)
        plane = [new if role is Role.One else old for role, new, old in pairs]
        return Slice(self.shape, self.roles, plane, self.zoom)

    def take(self, array: Array) -> Array:
        """The values in view, as tile × row × column × colour."""
        return self._take(array, self.rows, self.columns)

    def lit(self, mask: Array) -> Array:
        """The cells in view that stand for any element of a mask, even between two samples."""
        rows, columns = (range(span.start, span.stop) for span in (self.rows, self.columns))
        cells = self._take(mask, rows, columns).any(axis=-1)
        for axis, span in ((1, self.rows), (2, self.columns)):
            if span.step > 1:
                cells = np.logical_or.reduceat(cells, range(0, cells.shape[axis], span.step), axis)
        return np.asarray(cells)

    def _take(self, array: Array, rows: range, columns: range) -> Array:
        spans = {self.row_axis: rows, self.column_axis: columns, self.colour_axis: range(3)}
        kept = [axis for axis in spans if axis is not None]
        others = [axis for axis in range(array.ndim) if axis not in (*kept, *self.tile_axes)]
        view: Any = array.transpose(*others, *self.tile_axes, *kept)
        plane = tuple(slice(spans[a].start, spans[a].stop, spans[a].step) for a in kept)
        fixed = tuple(self.index[axis] for axis in others)
        tiles = np.stack([view[(*fixed, *tile, *plane)] for tile in self.tiles])
        return tiles.reshape(len(self.tiles), len(rows), len(columns), -1)

    def index_at(self, cell: Cell) -> Index | None:
        if not all(0 <= at < size for at, size in zip(cell, self.grid_shape, strict=True)):
            return None
        tile, row, column = cell
        position: dict[int | None, int] = dict(zip(self.tile_axes, self.tiles[tile], strict=True))
        position |= {self.row_axis: self.rows[row], self.column_axis: self.columns[column]}
        return tuple(position.get(axis, at) for axis, at in enumerate(self.index))

    def cell_of(self, index: Sequence[float]) -> tuple[int, float, float] | None:
        """An index's tile and its place on that tile, which may be fractional or off the edge."""
        pairs = zip(self.roles, index, self.index, strict=True)
        tile = tuple(int(index[axis]) for axis in self.tile_axes)
        if tile not in self.tiles or any(role is Role.One and a != b for role, a, b in pairs):
            return None
        row, column = (
            0 if axis is None else (index[axis] - span.start) / span.step
            for axis, span in ((self.row_axis, self.rows), (self.column_axis, self.columns))
        )
        return self.tiles.index(tile), row, column

    def tile_titles(self, labels: Sequence[str]) -> Iterable[str]:
        """`C 2`, or where axes have no names, the tile as NumPy indexes it: `[2, :, :]`."""
        long = [n for n, axis in enumerate(self.tile_axes) if self.shape[axis] > 1]
        for tile in self.tiles if long else ():
            if labels[0].isalpha():
                yield ", ".join(f"{labels[self.tile_axes[n]]} {tile[n]}" for n in long)
            else:
                at = {a: self.index[a] for a, role in enumerate(self.roles) if role is Role.One}
                at |= dict(zip(self.tile_axes, tile, strict=True))
                yield f"[{','.join(str(at.get(axis, ':')) for axis in range(len(self.shape)))}]"


def _window(size: int, side: int, centre: float) -> range:
    length = min(size, side)
    start = min(max(round(centre * size - length / 2), 0), size - length)
    return range(start, start + length)
