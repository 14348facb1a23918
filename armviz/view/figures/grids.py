"""One tensor's tiles, painted as the explorer's grid.js paints them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Rectangle

from armviz.core.tensors.dtypes import Array
from armviz.view.colours import SOURCE_TINTS
from armviz.view.figures.framing import axis_name
from armviz.view.figures.style import INK, MUTED, RULE, write
from armviz.view.tensors.highlights import FIRST_SOURCE, PADDING, Highlight
from armviz.view.tensors.panels import Panel

_READABLE_CELL = 15
LEFT, BELOW = 28, 25
"""The room for the positions and the names of the axes."""
_GAP, _TITLE, _THINNEST = 8, 12, 12
_TRACE = "#000000"
_DASHES = (0, (2.5, 2))


@dataclass
class Grid:
    """Where a panel's cells lie, in units of 1/96 inch."""

    panel: Panel
    margin: Sequence[int]
    """Top, bottom, left and right: the padding that a window assumes."""
    across: int = 1
    side: float = 1
    x: float = 0
    y: float = 0

    def __post_init__(self) -> None:
        self.tiles, rows, columns = self.panel.view.grid_shape
        self._rows, self._columns = rows + sum(self.margin[:2]), columns + sum(self.margin[2:])
        self._titles = list(self.panel.view.tile_titles(self.panel.labels))
        self._title = _TITLE if self._titles else 0
        self._numbers = self.panel.numbers() or []
        self._longest = max(map(len, self._numbers), default=math.inf)

    def fit(self, width: float, height: float, largest: float) -> None:
        """Take the largest cells that fit, with tiles in a table if two axes make them."""
        view = self.panel.view
        long = [view.shape[axis] for axis in view.tile_axes if view.shape[axis] > 1]

        def side(across: int) -> float:
            down = math.ceil(self.tiles / across)
            wide = ((width + _GAP) / across - _GAP) / self._columns
            tall = ((height + _GAP) / down - _GAP - self._title) / self._rows
            return min(wide, tall, largest)

        def merit(across: int) -> tuple[float, int]:
            is_table = len(long) > 1 and across == long[-1]
            return side(across) * (1.6 if is_table else 1 if self.tiles % across else 1.2), across

        self.across = max(range(1, self.tiles + 1), key=merit)
        self.side = max(side(self.across), 0.01)

    @property
    def cell(self) -> tuple[float, float]:
        """Width and height. Square cells would make a long vector a hairline."""
        width, height = (max(self.side, _THINNEST / n) for n in (self._columns, self._rows))
        return width, height

    @property
    def pitch(self) -> tuple[float, float]:
        width, height = self.cell
        return self._columns * width + _GAP, self._rows * height + _GAP + self._title

    @property
    def size(self) -> tuple[float, float]:
        width, height = self.pitch
        return self.across * width - _GAP, math.ceil(self.tiles / self.across) * height - _GAP

    def corner(self, tile: int, row: float, column: float) -> tuple[float, float]:
        (width, height), (pitch_x, pitch_y) = self.cell, self.pitch
        down, across = divmod(int(tile), self.across)
        x = self.x + across * pitch_x + (column + self.margin[2]) * width
        return x, self.y + down * pitch_y + self._title + (row + self.margin[0]) * height

    def paint(self, axes: Axes, kinds: Array | None, tint: str | None) -> None:
        rgba = self.panel.rgba()
        _, rows, columns = shape = self.panel.view.grid_shape
        indent = 9 if kinds is not None and kinds.max() >= FIRST_SOURCE else 0  # for a badge
        for tile in range(self.tiles):
            (left, top), (right, bottom) = self.corner(tile, 0, 0), self.corner(tile, rows, columns)
            axes.imshow(rgba[tile], extent=(left, right, bottom, top), interpolation="none")
            self._paint_margin(axes, tile)
            if self._titles:
                x, y = self.corner(tile, -self.margin[0], -self.margin[2])
                write(axes, x + indent, y - 6, self._titles[tile], self._title_size(), MUTED)
        everything = np.ones(shape, bool)
        self._outline(axes, everything, tint or RULE, 1.8 if tint else 0.6)
        self._paint_numbers(axes, rgba)
        self._paint_axes(axes)
        if kinds is not None:
            self._paint_kinds(axes, kinds)

    def _title_size(self) -> float:
        return min(6.5, 1.2 * self.pitch[0] / max(map(len, self._titles)))

    def _paint_margin(self, axes: Axes, tile: int) -> None:
        if not any(self.margin):
            return
        (width, height), (x, y) = self.cell, self.corner(tile, -self.margin[0], -self.margin[2])
        right, bottom = x + self._columns * width, y + self._rows * height
        style: dict[str, Any] = {"edgecolor": MUTED, "linestyle": _DASHES, "zorder": -1}
        axes.add_artist(Rectangle((x, y), right - x, bottom - y, fill=False, lw=0.7, **style))
        if self.side >= _READABLE_CELL:
            lines = [[(at, y), (at, bottom)] for at in np.arange(x + width, right - 1, width)]
            lines += [[(x, at), (right, at)] for at in np.arange(y + height, bottom - 1, height)]
            style["edgecolor"] = RULE
            axes.add_artist(LineCollection(lines, linewidth=0.4, **style))

    def _paint_numbers(self, axes: Axes, rgba: Array) -> None:
        if not self.shows_numbers:
            return
        cells = list(np.ndindex(self.panel.view.grid_shape))
        boxes = [self._box(*cell) for cell in cells]
        axes.add_artist(PolyCollection(boxes, facecolor="none", edgecolor="#80808040", lw=0.4))
        is_pale = rgba[..., :3] @ (0.3, 0.59, 0.11) > 135
        for cell, text in zip(cells, self._numbers, strict=True):
            x, y = self.corner(cell[0], cell[1] + 0.53, cell[2] + 0.5)
            colour = INK if is_pale[cell] else "white"
            write(axes, x, y, text, self._number_size(), colour, ha="center", zorder=2)

    @property
    def shows_numbers(self) -> bool:
        return self.side >= _READABLE_CELL and self._number_size() >= 4.5

    def _number_size(self) -> float:
        return min(8.5, self.side * 0.4, (self.side - 5) / (0.8 * self._longest))

    def _paint_axes(self, axes: Axes) -> None:
        """Positions and names, beside the first tile of the last row."""
        view, labels = self.panel.view, self.panel.labels
        tile = (self.tiles - 1) // self.across * self.across
        _, bottom = self.corner(tile, len(view.rows) + self.margin[1], 0)
        middle = self.corner(tile, len(view.rows) / 2, len(view.columns) / 2)
        if view.column_axis is not None:
            for at in _ticks(len(view.columns), self.cell[0]):
                x, _ = self.corner(tile, 0, at + 0.5)
                write(axes, x, bottom + 7, str(view.columns[at]), 6, MUTED, ha="center")
            name = axis_name(labels[view.column_axis])
            write(axes, middle[0], bottom + 18, name, 7, MUTED, ha="center")
        if view.row_axis is not None:
            for at in _ticks(len(view.rows), self.cell[1]):
                _, y = self.corner(tile, at + 0.5, 0)
                write(axes, self.x - 4, y, str(view.rows[at]), 6, MUTED, ha="right")
            name = axis_name(labels[view.row_axis])
            turn = 90 * (len(name) > 1)
            write(axes, self.x - 21, middle[1], name, 7, MUTED, ha="center", rotation=turn)

    def _paint_kinds(self, axes: Axes, kinds: Array) -> None:
        for kind in np.unique(kinds).tolist():
            mask = kinds == kind
            if kind == PADDING:
                if self.shows_numbers:
                    self._veil(axes, mask, 0.3, zorder=1)
                self._outline(axes, mask, "white", 1.1)
                self._outline(axes, mask, INK, 1.1, linestyle=_DASHES)
            elif kind >= FIRST_SOURCE:
                source = kind - FIRST_SOURCE
                self._outline(axes, mask, SOURCE_TINTS[source % len(SOURCE_TINTS)], 1.8, inset=1)
                x, y = self.corner(*np.argwhere(mask)[0])
                badge(axes, x + 1, y + 1, source)

    def highlight(self, axes: Axes, highlight: Highlight) -> None:
        marks = [highlight.cursor] if highlight.cursor else []
        _, rows, columns = self.panel.view.grid_shape
        marks += [r[:3] for r in highlight.reads if not (0 <= r[1] < rows and 0 <= r[2] < columns)]
        lines = [[*box, box[0]] for box in (self._box(*mark) for mark in marks if self._has(mark))]
        if highlight.lit is not None:
            self._veil(axes, ~highlight.lit, 0.38, zorder=4)
            lines += self._border(highlight.lit, 0)
        for colour, width in (("white", 3), (_TRACE, 1.5)):
            style: dict[str, Any] = {"capstyle": "projecting", "joinstyle": "miter", "zorder": 5}
            axes.add_artist(LineCollection(lines, color=colour, linewidth=width, **style))
        if self.side >= 24:
            self._paint_weights(axes, highlight)
        if highlight.cursor and min(self.cell) < 4:  # An outline alone would be a speck.
            x, y = self._centre(*highlight.cursor)
            axes.plot(x, y, "o", color=_TRACE, fillstyle="none", markersize=10, zorder=5)
        if highlight.point:
            x, y = self._centre(*highlight.point)
            axes.plot(x, y, "o", color=_TRACE, markeredgecolor="white", markersize=5, zorder=8)

    def _paint_weights(self, axes: Axes, highlight: Highlight) -> None:
        """Each at the top of its cell, or at the bottom if the sample point lies above."""
        tag, size = {"facecolor": _TRACE, "linewidth": 0, "pad": 0.7}, max(self.side / 6.5, 5)
        for tile, row, column, weight in highlight.reads:
            if weight and self._has((tile, row, column)):
                is_low = highlight.point is not None and highlight.point[1] < row
                x, y = self.corner(tile, row + is_low, column)
                y, side = (y - 1.5, "bottom") if is_low else (y + 1.5, "top")
                write(axes, x + 1.5, y, weight, size, "white", va=side, bbox=tag, zorder=6)

    def _centre(self, tile: int, row: float, column: float) -> tuple[float, float]:
        return self.corner(tile, row + 0.5, column + 0.5)

    def _has(self, place: tuple[int, float, float]) -> bool:
        row, column = place[1] + self.margin[0], place[2] + self.margin[2]
        return 0 <= row < self._rows and 0 <= column < self._columns

    def _box(
        self, tile: int, row: float, column: float, length: int = 1
    ) -> list[tuple[float, float]]:
        (left, top), (width, height) = self.corner(tile, row, column), self.cell
        right, bottom = left + length * width, top + height
        return [(left, top), (right, top), (right, bottom), (left, bottom)]

    def _veil(self, axes: Axes, mask: Array, opacity: float, zorder: int) -> None:
        boxes = [self._box(*run) for run in _runs(mask)]
        style: dict[str, Any] = {"facecolor": "white", "linewidth": 0, "antialiased": False}
        axes.add_artist(PolyCollection(boxes, alpha=opacity, zorder=zorder, **style))

    def _outline(
        self, axes: Axes, mask: Array, colour: str, width: float, inset: float = 0, **style: Any
    ) -> None:
        cap = "butt" if style else "projecting"
        lines = self._border(mask, inset)
        axes.add_artist(LineCollection(lines, color=colour, lw=width, capstyle=cap, **style))

    def _border(self, mask: Array, inset: float) -> list[list[tuple[float, float]]]:
        """The outline of a set of cells, in straight lines that are as long as can be."""
        wide = np.pad(mask, ((0, 0), (1, 1), (1, 1)))
        lines = []
        for end, above, beside in (
            (0, wide[:, :-2, 1:-1], wide[:, 1:-1, :-2]),
            (1, wide[:, 2:, 1:-1], wide[:, 1:-1, 2:]),
        ):
            shift = -inset if end else inset
            for tile, row, column, length in _runs(mask & ~above):
                x, y = self.corner(tile, row + end, column)
                right = x + length * self.cell[0]
                lines.append([(x + inset, y + shift), (right - inset, y + shift)])
            for tile, column, row, length in _runs((mask & ~beside).swapaxes(1, 2)):
                x, y = self.corner(tile, row, column + end)
                bottom = y + length * self.cell[1]
                lines.append([(x + shift, y + inset), (x + shift, bottom - inset)])
        return lines


def badge(axes: Axes, x: float, y: float, source: int) -> None:
    """An input's number on its tint, so that colour alone does not have to tell inputs apart."""
    disc = {"boxstyle": "circle,pad=0.18", "fc": SOURCE_TINTS[source % len(SOURCE_TINTS)], "lw": 0}
    write(axes, x, y, str(source), 6, "white", ha="center", weight="bold", bbox=disc, zorder=7)


def _runs(mask: Array) -> Iterator[tuple[int, int, int, int]]:
    """Tile, row, first column and length of each stretch of true cells in a row."""
    steps = np.diff(mask.astype(np.int8), axis=-1, prepend=0, append=0)
    for (tile, row, start), stop in zip(
        np.argwhere(steps > 0).tolist(), np.nonzero(steps < 0)[2].tolist(), strict=True
    ):
        yield tile, row, start, stop - start


def _ticks(count: int, side: float) -> Sequence[int]:
    """Every position if there is room, or else the ends."""
    if side >= _READABLE_CELL:
        return range(count)
    return [0, count - 1] if count * side > 2 * _READABLE_CELL else [0]
