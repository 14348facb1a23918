"""A figure's page: a heading, tensors side by side, and lines of text below them."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch
from matplotlib.textpath import text_to_path

from armviz.core.dtypes import Array
from armviz.core.text import printable
from armviz.view.drawing import ERROR, INK, MUTED, NotebookFigure, write
from armviz.view.figures.framing import left_out
from armviz.view.figures.grids import BELOW, LEFT, Grid, badge
from armviz.view.highlights import Traced
from armviz.view.panels import Missing, Panel
from armviz.view.wording import number

_UNITS_PER_INCH, _DPI = 96, 144
_MARGIN, _HEADING, _CAPTION, _LINE, _NOTE = 12, 26, 36, 14, 11
_GAP, _ARROW, _BAR = 14, 34, 64
_WIDTH, _HEIGHT, _NARROWEST = 680, 240, 380
_TEXT_SIZE, _CHARACTER = 8, 6.7  # of the monospaced lines
_CELL, _CELL_WITH_POINT = 32, 44  # the largest
_MOST_LINES = 10


class Heading(NamedTuple):
    title: str = ""
    detail: str = ""


@dataclass
class Column:
    """A tensor with its caption and notes."""

    panel: Panel | Missing
    name: str = ""
    margin: Sequence[int] = (0, 0, 0, 0)
    kinds: Array | None = None
    source: int | None = None
    """Its number and tint, if it is one of several inputs that the layer joins."""
    tint: str | None = None

    def __post_init__(self) -> None:
        panel = self.panel
        self.grid = Grid(panel, self.margin) if isinstance(panel, Panel) else None
        self.info = str(panel.tensor.info if isinstance(panel, Panel) else panel.info)
        self.caption = ": ".join(filter(None, [panel.subject.caption, self.name]))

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
            _width(self.caption, 8.5, "bold") + 14 * (self.source is not None),
            _width(self.info, 7.5),
            *(_width(note, 6.5) for note in self.notes),
            (_BAR + 44) * self.has_bar,
        ]
        return LEFT + max(*texts, self.grid.size[0] if self.grid else 0)

    @property
    def height(self) -> float:
        body = self.grid.size[1] + BELOW if self.grid else 0
        return body + 14 * self.has_bar + _NOTE * len(self.notes)


class Sheet:
    """It leaves room for the longest of `traces`, any of which `show` then paints."""

    def __init__(
        self,
        columns: Sequence[Column],
        heading: Heading = Heading(),  # noqa: B008 - immutable
        *,
        traces: Sequence[Traced] = (),
        errors: Sequence[str] = (),
        footnotes: Sequence[str] = (),
    ) -> None:
        self._columns = columns
        has_point = any(each.point for traced in traces for each in traced.highlights.values())
        _size_cells(columns, _CELL_WITH_POINT if has_point else _CELL)
        lefts, right = _lefts(columns)
        title_width = _width(heading.title, 10.5, "bold") + 12
        texts = [*errors, *footnotes, *(line for traced in traces for line in traced.lines)]
        wanted = min(max(map(len, texts), default=0) * _CHARACTER + 2 * _CHARACTER, _WIDTH * 0.8)
        width = max(right, _MARGIN + max(wanted, title_width + _width(heading.detail, 8.5)))
        self._characters = int((width - _MARGIN) / _CHARACTER)
        top = _MARGIN + _HEADING * bool(heading.title)
        body = top + (_CAPTION if any(column.caption for column in columns) else _CAPTION / 2)
        self._text_top = body + max((column.height for column in columns), default=0) + 12
        room = max((len(self._wrapped(traced.lines)) for traced in traces), default=0)
        fixed = [(line, ERROR) for line in self._wrapped([f"✖ {error}" for error in errors])]
        fixed += [(line, MUTED) for line in self._wrapped(footnotes)]
        size = width + _MARGIN, self._text_top + _LINE * (room + len(fixed))
        inches = size[0] / _UNITS_PER_INCH, size[1] / _UNITS_PER_INCH
        self.figure = NotebookFigure(figsize=inches, dpi=_DPI, facecolor="white")
        self.axes = axes = self.figure.add_axes((0, 0, 1, 1))
        axes.set(xlim=(0, size[0]), ylim=(size[1], 0), autoscale_on=False)
        axes.set_axis_off()
        write(axes, _MARGIN, _MARGIN + 6, heading.title, 10.5, INK, weight="bold")
        write(axes, _MARGIN + title_width, _MARGIN + 6.5, heading.detail, 8.5, MUTED)
        for column, left in zip(columns, lefts, strict=True):
            self._paint_column(column, left + LEFT, top, body)
        self._paint_arrow(lefts, body)
        for row, (line, colour) in enumerate(fixed, room):
            self._write_line(row, line, colour)

    def show(self, traced: Traced) -> None:
        for column in self._columns:
            if column.grid and (found := traced.highlights.get(column.panel.subject.caption)):
                column.grid.highlight(self.axes, found)
        for row, line in enumerate(self._wrapped(traced.lines)):
            self._write_line(row, line, INK)

    def _wrapped(self, lines: Sequence[str]) -> list[str]:
        wrapper = textwrap.TextWrapper(self._characters, subsequent_indent="  ", max_lines=5)
        wrapped = [part for line in lines for part in wrapper.wrap(printable(line))]
        return wrapped if len(wrapped) <= _MOST_LINES else [*wrapped[: _MOST_LINES - 1], "…"]

    def _write_line(self, row: int, line: str, colour: str) -> None:
        y = self._text_top + row * _LINE
        write(self.axes, _MARGIN, y, line, _TEXT_SIZE, colour, family="DejaVu Sans Mono")

    def _paint_column(self, column: Column, x: float, top: float, y: float) -> None:
        axes, indent = self.axes, 0
        if column.source is not None:
            badge(axes, x + 5, top + 6, column.source)
            indent = 14
        write(axes, x + indent, top + 6, column.caption, 8.5, INK, weight="bold")
        write(axes, x, y - 15, column.info, 7.5, INK)
        if grid := column.grid:
            grid.x, grid.y = x, y
            grid.paint(axes, column.kinds, column.tint)
            y += grid.size[1] + BELOW
            if column.has_bar:
                self._paint_bar(grid.panel, x, y + 6)
                y += 14
        for row, note in enumerate(column.notes):
            write(axes, x, y + 5 + row * _NOTE, note, 6.5, MUTED)

    def _paint_bar(self, panel: Panel, x: float, y: float) -> None:
        low, high, colours = panel.scale.bar()
        left = x + _width(number(low), 6.5) + 4
        extent = left, left + _BAR, y + 3, y - 3
        self.axes.imshow(
            to_rgba_array(colours)[np.newaxis], extent=extent, interpolation="bilinear"
        )
        write(self.axes, x, y, number(low), 6.5, MUTED)
        write(self.axes, left + _BAR + 4, y, number(high), 6.5, MUTED)

    def _paint_arrow(self, lefts: Sequence[float], top: float) -> None:
        if position := _first_output(self._columns):
            heights = [column.grid.size[1] if column.grid else 22 for column in self._columns]
            x, y = lefts[position] - _ARROW, top + min(heights) / 2
            ends = (x, y), (x + _ARROW - 6, y)
            style = "-|>,head_length=5,head_width=2.5"
            self.axes.add_artist(FancyArrowPatch(*ends, arrowstyle=style, color=MUTED))


def _size_cells(columns: Sequence[Column], largest: float) -> None:
    """One cell size for all, so that sizes compare, unless that would make a tensor unreadable."""
    grids, count = [column.grid for column in columns if column.grid], len(columns)
    weights = [min(max(grid.panel.view.width, 3), 10) * min(grid.tiles, 2) for grid in grids]
    room = max(_WIDTH - count * (LEFT + _GAP), _NARROWEST)
    for grid, weight in zip(grids, weights, strict=True):
        grid.fit(room * weight / sum(weights), _HEIGHT if count > 1 else 1.5 * _HEIGHT, largest)
    common = min((grid.side for grid in grids), default=0)
    for grid in grids:
        own, had_numbers = grid.side, grid.shows_numbers
        grid.side = common
        if own > 4 * common or (had_numbers and not grid.shows_numbers):
            grid.side = own


def _first_output(columns: Sequence[Column]) -> int:
    return next((n for n, column in enumerate(columns) if column.panel.subject.slot is None), 0)


def _lefts(columns: Sequence[Column]) -> tuple[list[float], float]:
    """Where each column begins, and where the last one ends."""
    lefts, x = [], float(_MARGIN)
    for position, column in enumerate(columns):
        lefts.append(x := x + _ARROW * (0 < position == _first_output(columns)))
        x += column.width + _GAP
    return lefts, x - _GAP


def _width(text: str, size: float, weight: str = "normal") -> float:
    font = FontProperties(size=size, weight=weight)
    points, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return 1.05 * points * _UNITS_PER_INCH / 72  # Hinting widens small text.
