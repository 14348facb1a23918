"""One traced output element after another, as a GIF."""

import math
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import groupby, product
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from armviz.analysis.tracing import provenance
from armviz.analysis.tracing.masks import unravelled
from armviz.core.errors import UsageError
from armviz.core.execution.run import Run
from armviz.core.layer.node import Handle
from armviz.core.reading import Index
from armviz.core.tensors.dtypes import Array
from armviz.formats.files import PathLike, as_path, replacing
from armviz.view.figures.framing import layer_panels, left_out
from armviz.view.figures.sheet import Sheet
from armviz.view.figures.stills import layer_sheet, traced_in
from armviz.view.tensors.highlights import CellTrace
from armviz.view.tensors.panels import Missing, Panel
from armviz.view.tensors.slices import Slice

_MOST_ROWS, _MOST_FRAMES = 8, 64
_MOST_PLANES = 16
"""Fewer frames where they show different planes, since each plane is drawn from scratch."""


@dataclass(frozen=True, repr=False)
class Animation:
    """A GIF that plays in a notebook."""

    gif: bytes
    indices: Sequence[Index]
    """The output element that each frame traces."""

    def save(self, path: PathLike) -> None:
        if as_path(path).suffix.lower() != ".gif":
            raise UsageError(f"An animation is a GIF, so its name must end in .gif: {path}")
        with replacing(path) as file:
            file.write(self.gif)

    def __repr__(self) -> str:
        return f"<Animation of {len(self.indices)} frames>"

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        return {"image/gif": b64encode(self.gif).decode()}


def animate(run: Run, handle: Handle, seconds: float, stored: bool) -> Animation:
    output = run[handle]
    if not output.size:
        raise UsageError(f"{handle} has no elements, so there is nothing to animate.")
    if not (isinstance(seconds, int | float) and 0.02 <= seconds <= 60):
        raise UsageError(f"seconds is the time for one frame, from 0.02 to 60, not {seconds!r}.")
    panels = layer_panels(run, handle, (0,) * output.ndim, stored)
    panel = next(p for p in panels if isinstance(p, Panel) and p.subject.handle == handle)
    if run.network[handle.layer].layer.moves_data():
        turns = any(isinstance(p, Panel) and left_out(p) for p in panels)
        most = _MOST_PLANES if turns else _MOST_FRAMES
        indices = _tour(panel.view, provenance(run, handle), most)
    else:
        indices = _steps(panel)
    scenes = [*_scenes(run, handle, indices, stored)]
    longest = [traced for _, traces in scenes for traced in traces]
    sheets = [(layer_sheet(run, handle.layer, shown, longest), traces) for shown, traces in scenes]
    size = np.max([sheet.figure.get_size_inches() for sheet, _ in sheets], axis=0)
    first, *others = (frame for sheet, traces in sheets for frame in _frames(sheet, size, traces))
    buffer = BytesIO()
    first.save(buffer, "gif", save_all=True, append_images=others, duration=seconds * 1000, loop=0)
    return Animation(buffer.getvalue(), indices)


def _tour(view: Slice, sources: Array | None, most: int) -> list[Index]:
    """Elements at even steps through all planes. Each input, and the padding, gets a like share."""
    plane = [a for a in (view.row_axis, view.column_axis, view.colour_axis) if a is not None]
    order = [*(axis for axis in range(len(view.shape)) if axis not in plane), *plane]
    groups: list[Any] = [range(math.prod(view.shape))]
    if sources is not None and sources.size > most:
        in_order = sources.transpose(order).ravel()
        groups = [np.flatnonzero(in_order == each) for each in _spread(np.unique(in_order), most)]
    picked: list[int] = []
    for done, group in enumerate(sorted(groups, key=len)):  # What a small one leaves, others get.
        picked += _spread(group, (most - len(picked)) // (len(groups) - done))
    indices = (unravelled(flat, [view.shape[axis] for axis in order]) for flat in sorted(picked))
    return [tuple(index[order.index(axis)] for axis in range(len(order))) for index in indices]


def _spread(items: Sequence[int] | Array, most: int) -> list[int]:
    """Up to `most` at even steps, from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(len(items), most)).round()
    return [int(items[int(place)]) for place in places]


def _steps(panel: Panel) -> list[Index]:
    """Each cell in view if they are few; else the first tile, at even steps if it is large."""
    tiles, rows, columns = panel.view.grid_shape
    if tiles * rows * columns > _MOST_FRAMES:
        tiles = 1
    down = min(rows, max(_MOST_ROWS, _MOST_FRAMES // columns))
    across = min(columns, _MOST_FRAMES // down)
    cells = product(range(tiles), _spread(range(rows), down), _spread(range(columns), across))
    return [index for cell in cells if (index := panel.view.index_at(cell)) is not None]


def _scenes(
    run: Run, handle: Handle, indices: Sequence[Index], stored: bool
) -> Iterator[tuple[list[Panel | Missing], list[CellTrace]]]:
    """Panels, each time that one turns to another plane, with the traces to show on them."""
    framed = ((layer_panels(run, handle, index, stored), index) for index in indices)
    for _, frames in groupby(framed, lambda frame: _planes(frame[0])):
        (panels, *_), elements = zip(*frames, strict=True)
        yield panels, [traced_in(run, handle, panels, index) for index in elements]


def _planes(panels: Sequence[Panel | Missing]) -> list[object]:
    return [(panel.subject, panel.view.index) for panel in panels if isinstance(panel, Panel)]


def _frames(sheet: Sheet, inches: Array, traces: Sequence[CellTrace]) -> Iterator[Image.Image]:
    """The tensors are drawn once, and each trace on a copy of them."""
    sheet.widen_to(*inches)
    canvas: Any = FigureCanvasAgg(sheet.figure)
    canvas.draw()
    plain, background = _pixels(canvas), canvas.copy_from_bbox(sheet.figure.bbox)
    lasting, palette = set(sheet.axes.get_children()), None
    for traced in traces:
        canvas.restore_region(background)
        sheet.show(traced)
        added = [artist for artist in sheet.axes.get_children() if artist not in lasting]
        for artist in sorted(added, key=lambda artist: artist.zorder):
            sheet.axes.draw_artist(artist)
            artist.remove()
        frame = _pixels(canvas)
        # One palette, for cells both lit and veiled, so that a frame stores only what changed.
        palette = palette or Image.fromarray(np.vstack([plain, frame])).quantize(255)
        yield _in_colours_of(palette, frame)


def _in_colours_of(palette: Image.Image, pixels: Array) -> Image.Image:
    image = Image.fromarray(pixels).quantize(palette=palette, dither=Image.Dither.NONE)
    colours = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    colours[np.asarray(image)[0, 0]] = 255  # Pillow matches colours coarsely, and greys the paper.
    image.putpalette(colours.tobytes())
    return image


def _pixels(canvas: Any) -> Array:
    return np.array(canvas.buffer_rgba())[..., :3]
