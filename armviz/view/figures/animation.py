"""A layer's window, stepping across its input, as a GIF."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from armviz.core.dtypes import Array
from armviz.core.errors import UsageError
from armviz.core.execution import Run
from armviz.core.node import Handle
from armviz.formats.files import PathLike, as_path, replacing
from armviz.view.figures.framing import layer_panels
from armviz.view.figures.sheet import Sheet
from armviz.view.figures.stills import layer_sheet, traced_in
from armviz.view.highlights import Traced
from armviz.view.panels import Panel
from armviz.view.slices import Index

_MOST_ROWS, _MOST_FRAMES = 8, 64


@dataclass(frozen=True, repr=False)
class Animation:
    """It plays in a notebook."""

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
    indices = _steps(panel)
    traces = [traced_in(run, handle, panels, index) for index in indices]
    first, *others = _frames(layer_sheet(run, handle.layer, panels, traces), traces)
    buffer = BytesIO()
    first.save(buffer, "gif", save_all=True, append_images=others, duration=seconds * 1000, loop=0)
    return Animation(buffer.getvalue(), indices)


def _steps(panel: Panel) -> list[Index]:
    """Each cell in view if they are few; else the first tile, at even steps if it is large."""
    tiles, rows, columns = panel.view.grid_shape
    if tiles * rows * columns > _MOST_FRAMES:
        tiles = 1
    down = min(rows, max(_MOST_ROWS, _MOST_FRAMES // columns))
    across = min(columns, _MOST_FRAMES // down)
    cells = (
        (tile, int(row), int(column))
        for tile in range(tiles)
        for row in np.linspace(0, rows - 1, down).round()
        for column in np.linspace(0, columns - 1, across).round()
    )
    return [index for cell in cells if (index := panel.view.index_at(cell)) is not None]


def _frames(sheet: Sheet, traces: Sequence[Traced]) -> Iterator[Image.Image]:
    """The tensors are drawn once, and each trace on a copy of them."""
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
