"""Tensors with their captions and notes, and their places on a figure."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeAlias

from armviz.core.tensors.dtypes import Array
from armviz.view.figures.fonts import Label
from armviz.view.figures.framing import left_out
from armviz.view.figures.grids import BELOW, LEFT, Grid
from armviz.view.figures.style import UNITS_PER_INCH
from armviz.view.tensors.panels import Missing, Panel

WIDTH = 680
MARGIN, NOTE, ARROW, BAR = 12, 11, 34, 64
_CAPTION, _GAP, _HEIGHT, _NARROWEST_COLUMN = 36, 14, 240, 140
_MOST_ACROSS = 5

ColumnRows: TypeAlias = list[list["Column"]]


@dataclass
class Column:
    """A tensor with its caption and notes."""

    panel: Panel | Missing
    margin: Sequence[int] = (0, 0, 0, 0)
    kinds: Array | None = None
    source: int | None = None
    """Its number and tint, if it is one of several inputs that the layer joins."""
    tint: str | None = None

    def __post_init__(self) -> None:
        panel = self.panel
        self.grid = Grid(panel, self.margin) if isinstance(panel, Panel) else None
        self.info = str(panel.tensor.info if isinstance(panel, Panel) else panel.info)
        self.caption = ": ".join(filter(None, [panel.subject.caption, panel.subject.name]))

    @property
    def has_bar(self) -> bool:
        return bool(self.grid and not self.grid.shows_numbers and not self.grid.panel.is_picture)

    @property
    def notes(self) -> list[str]:
        if isinstance(self.panel, Missing):
            return textwrap.wrap(self.panel.reason, 28, max_lines=6)
        notes = [*left_out(self.panel), *self.panel.notes()]
        if self.panel.tensor.info.is_quantized and not self.panel.is_picture:
            notes.insert(0, "stored values" if self.panel.stored else "real values")
        return notes

    @property
    def width(self) -> float:
        texts = [
            text_width(self.caption, 8.5, "bold") + 14 * (self.source is not None),
            text_width(self.info, 7.5),
            *(text_width(note, 6.5) for note in self.notes),
            (BAR + 44) * self.has_bar,
        ]
        return LEFT + max(*texts, self.grid.size[0] if self.grid else 0)

    @property
    def height(self) -> float:
        body = self.grid.size[1] + BELOW if self.grid else 0
        return body + 14 * self.has_bar + NOTE * len(self.notes)


class Arrangement:
    """The inputs on the left and the outputs on the right, in as many rows as they need."""

    def __init__(self, columns: Sequence[Column], largest_cell: float) -> None:
        inputs, outputs = _in_rows(
            [column for column in columns if column.panel.subject.slot],
            [column for column in columns if not column.panel.subject.slot],
        )
        across = sum(len(side[0]) for side in (inputs, outputs) if side)
        for left, right in zip_longest(inputs, outputs, fillvalue=()):
            _size_cells([*left, *right], across, largest_cell)
        self.caption = _CAPTION if any(column.caption for column in columns) else _CAPTION / 2
        self.places: list[tuple[Column, float, float]] = []
        self.right, self.height = float(MARGIN - _GAP), 0.0
        self.arrow: tuple[float, float] | None = None
        self._place(inputs)
        if inputs and outputs:
            lowest = min(c.grid.size[1] if c.grid else 22 for c in (*inputs[0], *outputs[0]))
            self.arrow = self.right + _GAP, self.caption + lowest / 2
            self.right += ARROW
        self._place(outputs)

    def _place(self, rows: ColumnRows) -> None:
        lefts, top = [], 0.0
        for stacked in zip_longest(*rows):
            lefts.append(self.right + _GAP)
            self.right = lefts[-1] + max(column.width for column in stacked if column)
        for row in rows:
            self.places += [(column, left, top) for column, left in zip(row, lefts, strict=False)]
            top += self.caption + max(column.height for column in row) + 12
        self.height = max(self.height, top)


def _in_rows(*sides: list[Column]) -> list[ColumnRows]:
    """Each side in rows, as few as let all fit across."""
    count = 1
    while sum(lengths := [math.ceil(len(side) / count) for side in sides]) > _MOST_ACROSS:
        count += 1
    return [
        [side[start : start + length] for start in range(0, len(side), length or 1)]
        for side, length in zip(sides, lengths, strict=True)
    ]


def _size_cells(columns: Sequence[Column], count: int, largest: float) -> None:
    """One cell size in a row of `count` places, unless that would make a tensor unreadable."""
    grids = [column.grid for column in columns if column.grid]
    weights = [min(max(grid.panel.view.width, 3), 10) * min(grid.tiles, 2) for grid in grids]
    room = len(columns) * max(WIDTH / count - LEFT - _GAP, _NARROWEST_COLUMN)
    for grid, weight in zip(grids, weights, strict=True):
        grid.fit(room * weight / sum(weights), _HEIGHT if count > 1 else 1.5 * _HEIGHT, largest)
    common = min((grid.side for grid in grids), default=0)
    for grid in grids:
        own, had_numbers = grid.side, grid.shows_numbers
        grid.side = common
        if own > 4 * common or (had_numbers and not grid.shows_numbers):
            grid.side = own


def text_width(text: str, size: float, weight: str = "normal") -> float:
    points = Label(0, 0, text, fontsize=size, weight=weight).width
    return 1.05 * points * UNITS_PER_INCH / 72  # Hinting widens small text.
