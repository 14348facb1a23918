"""What all figures share: their colours, their units, their text and their class."""

from io import BytesIO
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from armviz.view.figures.fonts import Label

INK, MUTED, RULE, ERROR = "#1f2430", "#667085", "#b8bfca", "#d32f2f"
UNITS_PER_INCH = 96


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook, with no pyplot state."""

    def draw(self, renderer: RendererBase) -> None:
        with rc_context({"svg.fonttype": "none"}):  # Text stays text, which can be searched.
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def rendered(figure: Figure, image_format: str) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=image_format)
    return buffer.getvalue()


def write(
    axes: Axes, x: float, y: float, text: str, size: float, colour: Any, **style: Any
) -> None:
    """Plain text: a name with dollar signs is not mathematics. `style` is as for `Label`."""
    style = {"va": "center", "parse_math": False, "usetex": False, "clip_on": False, **style}
    axes.add_artist(Label(x, y, text, fontsize=size, color=colour, **style))
