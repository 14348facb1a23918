"""A figure's page: a heading, tensors side by side, and lines of text below them."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.patches import FancyArrowPatch

from armviz.core.text import printable
from armviz.view.figures.columns import (
    ARROW,
    BAR,
    MARGIN,
    NOTE,
    WIDTH,
    Arrangement,
    Column,
    text_width,
)
from armviz.view.figures.grids import BELOW, LEFT, badge
from armviz.view.figures.style import ERROR, INK, MUTED, UNITS_PER_INCH, NotebookFigure, write
from armviz.view.tensors.highlights import CellTrace
from armviz.view.tensors.panels import Panel
from armviz.view.wording import number

_DPI, _HEADING, _LINE = 144, 26, 14
_TEXT_SIZE, _CHARACTER = 8, 6.7  # of the monospaced lines
_CELL, _CELL_WITH_POINT = 32, 44  # the largest
_MOST_LINES = 10


class Sheet:
    """A page with room for the longest of `traces`, so that `show` can paint any of them."""

    def __init__(
        self,
        columns: Sequence[Column],
        title: str = "",
        detail: str = "",
        *,
        traces: Sequence[CellTrace] = (),
        errors: Sequence[str] = (),
        footnotes: Sequence[str] = (),
    ) -> None:
        self._columns = columns
        has_point = any(each.point for traced in traces for each in traced.highlights.values())
        table = Arrangement(columns, _CELL_WITH_POINT if has_point else _CELL)
        title_width = text_width(title, 10.5, "bold") + 12
        texts = [*errors, *footnotes, *(line for traced in traces for line in traced.lines)]
        wanted = min(max(map(len, texts), default=0) * _CHARACTER + 2 * _CHARACTER, WIDTH * 0.8)
        width = max(table.right, MARGIN + max(wanted, title_width + text_width(detail, 8.5)))
        self._characters = int((width - MARGIN) / _CHARACTER)
        top = MARGIN + _HEADING * bool(title)
        self._text_top = top + table.height
        room = max((len(self._wrapped(traced.lines)) for traced in traces), default=0)
        fixed = [(line, ERROR) for line in self._wrapped([f"✖ {error}" for error in errors])]
        fixed += [(line, MUTED) for line in self._wrapped(footnotes)]
        size = width + MARGIN, self._text_top + _LINE * (room + len(fixed))
        inches = size[0] / UNITS_PER_INCH, size[1] / UNITS_PER_INCH
        self.figure = NotebookFigure(figsize=inches, dpi=_DPI, facecolor="white")
        self.axes = axes = self.figure.add_axes((0, 0, 1, 1))
        axes.set(xlim=(0, size[0]), ylim=(size[1], 0), autoscale_on=False)
        axes.set_axis_off()
        write(axes, MARGIN, MARGIN + 6, title, 10.5, INK, weight="bold")
        write(axes, MARGIN + title_width, MARGIN + 6.5, detail, 8.5, MUTED)
        for column, left, down in table.places:
            self._paint_column(column, left + LEFT, top + down, top + down + table.caption)
        if table.arrow:
            self._paint_arrow(table.arrow[0], top + table.arrow[1])
        for row, (line, colour) in enumerate(fixed, room):
            self._write_line(row, line, colour)

    def widen_to(self, width: float, height: float) -> None:
        """Add paper on the right and below, to a size in inches."""
        self.figure.set_size_inches(width, height)
        self.axes.set(xlim=(0, width * UNITS_PER_INCH), ylim=(height * UNITS_PER_INCH, 0))

    def show(self, traced: CellTrace) -> None:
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
        write(self.axes, MARGIN, y, line, _TEXT_SIZE, colour, family="DejaVu Sans Mono")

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
            write(axes, x, y + 5 + row * NOTE, note, 6.5, MUTED)

    def _paint_bar(self, panel: Panel, x: float, y: float) -> None:
        low, high, colours = panel.scale.bar()
        left = x + text_width(number(low), 6.5) + 4
        extent = left, left + BAR, y + 3, y - 3
        self.axes.imshow(
            to_rgba_array(colours)[np.newaxis], extent=extent, interpolation="bilinear"
        )
        write(self.axes, x, y, number(low), 6.5, MUTED)
        write(self.axes, left + BAR + 4, y, number(high), 6.5, MUTED)

    def _paint_arrow(self, x: float, y: float) -> None:
        ends, style = ((x, y), (x + ARROW - 6, y)), "-|>,head_length=5,head_width=2.5"
        self.axes.add_artist(FancyArrowPatch(*ends, arrowstyle=style, color=MUTED))
