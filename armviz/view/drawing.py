"""A scene as a matplotlib figure."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import BoxStyle, FancyBboxPatch, PathPatch
from matplotlib.path import Path

from armviz.core.layer import Family
from armviz.core.network import Network
from armviz.view.cards import BAND, LINE, PADDING, WIDTH, Card
from armviz.view.colours import FAMILY_COLOURS
from armviz.view.layout import Route
from armviz.view.scene import Scene

INK, MUTED, RULE, ERROR = "#1f2430", "#667085", "#b8bfca", "#d32f2f"
_UNITS_PER_INCH, _MARGIN = 96, 16
_MOST_PIXELS, _LONGEST_SIDE = 60e6, 60_000
_MOST_CARDS_WITH_TEXT = 2000
"""Past this no bitmap could show the text, and setting it would take minutes."""


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook, with no pyplot state."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def rendered(figure: Figure, image_format: str) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format=image_format)
    return buffer.getvalue()


def write(
    axes: Axes, x: float, y: float, text: str, size: float, colour: Any, **style: Any
) -> None:
    """Plain text: a name with dollar signs is not mathematics."""
    style = {"va": "center", "parse_math": False, "usetex": False, **style}
    axes.text(x, y, text, fontsize=size, color=colour, **style)


def draw_graph(network: Network, scene: Scene | None = None) -> Figure:
    scene = scene or Scene(network)
    left, top, right, bottom = scene.bounds
    width, height = (
        (span + 2 * _MARGIN) / _UNITS_PER_INCH for span in (right - left, bottom - top)
    )
    dpi = min(144, _LONGEST_SIDE / max(width, height), (_MOST_PIXELS / (width * height)) ** 0.5)
    figure = NotebookFigure(figsize=(width, height), dpi=dpi, facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(left - _MARGIN, right + _MARGIN), ylim=(bottom + _MARGIN, top - _MARGIN))
    axes.set_axis_off()
    routes = [edge.route for edge in scene.edges]
    if routes:
        lines = Path.make_compound_path(*map(_curve, routes))
        axes.add_artist(PathPatch(lines, fill=False, edgecolor=MUTED, linewidth=0.8, zorder=0))
        tips = [route[-3] for route in routes], [route[-1] - 3 for route in routes]
        axes.plot(*tips, "v", color=MUTED, markersize=3.5)
    faulty = {scene.card_of(found.layer) for found in network.diagnostics() if found.is_error}
    boxes: list[FancyBboxPatch] = []
    for index, (card, x, y) in enumerate(zip(scene.cards, scene.x, scene.y, strict=True)):
        boxes += _boxes(card, x - WIDTH / 2, y, index in faulty)
        if len(scene.cards) <= _MOST_CARDS_WITH_TEXT:
            _write_card(axes, card, x, y, index in faulty)
    axes.add_collection(PatchCollection(boxes, match_original=True), autolim=False)
    return figure


def _curve(route: Route) -> Path:
    x, top, bottom = route[:3]
    points, codes = [(x, top), (x, bottom)], [Path.MOVETO, Path.LINETO]
    for at in range(3, len(route), 3):
        next_x, top, next_bottom = route[at : at + 3]
        middle = (bottom + top) / 2
        points += [(x, middle), (next_x, middle), (next_x, top), (next_x, next_bottom)]
        codes += [Path.CURVE4] * 3 + [Path.LINETO]
        x, bottom = next_x, next_bottom
    return Path(points, codes)


def _boxes(card: Card, left: float, top: float, faulty: bool) -> Iterator[FancyBboxPatch]:
    def box(y: float, height: float, radius: float, **style: Any) -> FancyBboxPatch:
        shape = BoxStyle.Round(pad=0, rounding_size=radius) if radius else BoxStyle.Square(pad=0)
        return FancyBboxPatch((left, y), WIDTH, height, boxstyle=shape, **style)

    radius = card["height"] / 2 if "pill" in card else 6
    fill = "#eef0f4" if "pill" in card else "white"
    yield box(top, card["height"], radius, facecolor=fill, edgecolor=RULE, linewidth=0.7)
    if "pill" not in card:
        colour = FAMILY_COLOURS[Family(card["family"])]
        yield box(top, BAND, radius, facecolor=colour, linewidth=0)
        yield box(top + BAND / 2, BAND / 2, 0, facecolor=colour, linewidth=0)
    if faulty:
        yield box(top, card["height"], radius, facecolor="none", edgecolor=ERROR, linewidth=1.8)


def _write_card(axes: Axes, card: Card, x: float, y: float, faulty: bool) -> None:
    left, right = x - WIDTH / 2 + 8, x + WIDTH / 2 - 8
    if card["label"]:
        write(axes, x + 6, y + card["height"] + 10, card["label"], 7.5, INK)
    if faulty:
        write(axes, right + 12, y + 11, "✖", 10, ERROR)
    if "pill" in card:
        write(axes, x, y + card["height"] / 2, card["title"], 8, INK, ha="center")
        return
    write(axes, left, y + BAND / 2, card["title"], 8, "white", weight="bold")
    if card["band"]:
        write(axes, right, y + BAND / 2, f"+ {card['band']}", 7, "white", ha="right")
    y += BAND + PADDING + LINE / 2
    for position, line in enumerate([card["name"], *card["lines"]]):
        write(axes, left, y, line, 7.3, INK if position else MUTED)
        y += LINE
    for row in card["rows"]:
        write(axes, left, y, row["slot"], 7.3, MUTED)
        write(axes, right, y, row["text"], 7.3, INK, ha="right")
        y += LINE
