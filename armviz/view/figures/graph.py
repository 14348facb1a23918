"""A graph as a matplotlib figure."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.patches import BoxStyle, FancyBboxPatch
from matplotlib.path import Path

from armviz.core.ir.names import abbreviations
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import model_diagnostics
from armviz.core.layer.traits import Family
from armviz.core.tensors.dtypes import Array
from armviz.view.colours import FAMILY_COLOURS
from armviz.view.figures.fonts import legible
from armviz.view.figures.style import ERROR, INK, MUTED, RULE, UNITS_PER_INCH, NotebookFigure, write
from armviz.view.graph.cards import BAND, CHARACTERS, LINE, PADDING, WIDTH, Card
from armviz.view.graph.layout import Route
from armviz.view.graph.scene import Frame, Scene

_MARGIN = 16
_MOST_PIXELS, _LONGEST_SIDE = 60e6, 60_000
_MOST_INK, _OVERVIEW_INK = 200e6, 50e6
"""The length of all edges in pixels, with which the time to draw them grows."""
_MOST_CARDS_WITH_TEXT = 2000
"""Past this no bitmap could show the text, and setting it would take minutes."""
_OVERVIEW_SIDES = 240, 16_000
_SHAPES_A_PATH = 32
"""Agg holds all of a path's pixels at once, and overflows on a large one."""


def draw_graph(network: Network, scene: Scene | None = None) -> Figure:
    """The cards in full; or an overview, if the graph is too large for that."""
    scene = scene or Scene(network)
    left, top, right, bottom = scene.bounds
    size = np.array([right - left, bottom - top]) + 2 * _MARGIN
    curves = _curves(edge.route for edge in scene.edges)
    ink = np.abs(curves[:, -1] - curves[:, 0]).sum()
    scale = min(1.5, _LONGEST_SIDE / size.max(), math.sqrt(_MOST_PIXELS / size.prod()))
    in_full = len(scene.cards) <= _MOST_CARDS_WITH_TEXT and scale * ink <= _MOST_INK
    if not in_full:  # Each side gets its own scale, or a long chain would be thinner than a pixel.
        pixels = size * min(scale, _OVERVIEW_INK / (ink + 1))
        size, scale = np.clip(pixels, *_OVERVIEW_SIDES), 1
    figure = NotebookFigure(
        figsize=tuple(size / UNITS_PER_INCH), dpi=scale * UNITS_PER_INCH, facecolor="white"
    )
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(left - _MARGIN, right + _MARGIN), ylim=(bottom + _MARGIN, top - _MARGIN))
    axes.set_axis_off()
    _add_shapes(axes, curves, Path.CURVE4, facecolor="none", edgecolor=MUTED, linewidth=0.8)
    marked = (scene.card_of(found.path) for found in model_diagnostics(network) if found.is_error)
    faulty = {card for card in marked if card is not None}
    (_draw_cards if in_full else _draw_overview)(axes, scene, faulty)
    return figure


def _curves(routes: Iterable[Route]) -> Array:
    """The edges as cubic curves of four points. A stretch that many edges share comes once."""
    runs, bends = set(), set()
    for route in routes:
        for at in range(0, len(route), 3):
            x, top, bottom = route[at : at + 3]
            runs.add((x, min(top, bottom), max(top, bottom)))
            if at:
                bends.add((route[at - 3], route[at - 1], x, top))
    joined: list[list[float]] = []
    for x, top, bottom in sorted(runs):
        if joined and joined[-1][0] == x and top <= joined[-1][3]:
            joined[-1][3] = max(joined[-1][3], bottom)
        else:
            joined.append([x, top, x, bottom])
    x0, y0, x1, y1 = np.reshape([*joined, *sorted(bends)], (-1, 4)).T
    middle = (y0 + y1) / 2
    return np.stack([x0, y0, x0, middle, x1, middle, x1, y1], axis=1).reshape(-1, 4, 2)


def _add_shapes(axes: Axes, shapes: Array, code: np.uint8, **style: Any) -> None:
    """Shapes of four points each, which `code` joins."""
    groups = np.split(shapes, range(_SHAPES_A_PATH, len(shapes), _SHAPES_A_PATH))
    codes = [Path.MOVETO, code, code, code]
    paths = [Path(group.reshape(-1, 2), codes * len(group)) for group in groups if len(group)]
    axes.add_collection(PathCollection(paths, snap=False, zorder=0, **style), autolim=False)


def _draw_overview(axes: Axes, scene: Scene, faulty: set[int]) -> None:
    corners: dict[str, list[float]] = defaultdict(list)
    for card, x, y in zip(scene.cards, scene.x, scene.y, strict=True):
        left, right, bottom = x - WIDTH / 2, x + WIDTH / 2, y + card["height"]
        corners[card["family"]] += left, y, right, y, right, bottom, left, bottom
    for family, numbers in corners.items():
        boxes = np.reshape(numbers, (-1, 4, 2))
        _add_shapes(axes, boxes, Path.LINETO, color=FAMILY_COLOURS[Family(family)], linewidth=0.4)
    places = [scene.x[card] for card in faulty], [scene.y[card] for card in faulty]
    axes.plot(*places, "X", color=ERROR, markersize=9, clip_on=False)


def _draw_cards(axes: Axes, scene: Scene, faulty: set[int]) -> None:
    tips = sorted({(edge.route[-3], edge.route[-1] - 3) for edge in scene.edges})
    axes.plot(*np.reshape(tips, (-1, 2)).T, "v", color=MUTED, markersize=3.5)
    frames = [_frame(frame) for frame in scene.frames]
    axes.add_collection(PatchCollection(frames, match_original=True, zorder=-1), autolim=False)
    boxes: list[FancyBboxPatch] = []
    names = _legible_names(scene.cards)
    for index, (card, x, y) in enumerate(zip(scene.cards, scene.x, scene.y, strict=True)):
        boxes += _boxes(card, x - WIDTH / 2, y, index in faulty)
        _write_card(axes, card, x, y, names[index], index in faulty)
    axes.add_collection(PatchCollection(boxes, match_original=True), autolim=False)


def _frame(frame: Frame) -> FancyBboxPatch:
    size = frame.right - frame.left, frame.bottom - frame.top
    style: dict[str, Any] = {"facecolor": (MUTED, 0.06), "edgecolor": RULE, "linewidth": 0.8}
    corners = BoxStyle.Round(pad=0, rounding_size=10)
    return FancyBboxPatch((frame.left, frame.top), *size, boxstyle=corners, **style)


def _legible_names(cards: Sequence[Card]) -> list[str]:
    """A name that has to be spelled out grows, and so is shortened again."""
    names = [legible(card.get("name", card["title"])) for card in cards]
    short = abbreviations(frozenset(names), CHARACTERS - 4)
    return [short[name] for name in names]


def _boxes(card: Card, left: float, top: float, faulty: bool) -> Iterator[FancyBboxPatch]:
    def box(
        y: float, height: float, radius: float, x: float = left, **style: Any
    ) -> FancyBboxPatch:
        shape = BoxStyle.Round(pad=0, rounding_size=radius) if radius else BoxStyle.Square(pad=0)
        return FancyBboxPatch((x, y), WIDTH, height, boxstyle=shape, **style)

    radius = card["height"] / 2 if "pill" in card else 6
    fill = "#eef0f4" if "pill" in card else "white"
    sheets = 0 if "group" not in card or "open" in card else 2 if card.get("repeats") else 1
    for shift in range(2 * sheets, -1, -2):
        style = {"facecolor": fill, "edgecolor": RULE, "linewidth": 0.7}
        yield box(top + shift, card["height"], radius, left + shift, **style)
    if "pill" not in card:
        colour = FAMILY_COLOURS[Family(card["family"])]
        yield box(top, BAND, radius, facecolor=colour, linewidth=0)
    if "pill" not in card and "open" not in card:
        yield box(top + BAND / 2, BAND / 2, 0, facecolor=colour, linewidth=0)
    if faulty:
        yield box(top, card["height"], radius, facecolor="none", edgecolor=ERROR, linewidth=1.8)


def _write_card(
    axes: Axes, card: Card, x: float, y: float, legible_name: str, faulty: bool
) -> None:
    left, right = x - WIDTH / 2 + 8, x + WIDTH / 2 - 8
    if card["label"]:
        write(axes, x + 6, y + card["height"] + 10, card["label"], 7.5, INK)
    if faulty:
        write(axes, right + 12, y + 11, "✖", 10, ERROR)
    if "pill" in card:
        middle = y + card["height"] / 2
        write(axes, x, middle, card["title"], 8, INK, instead=legible_name, ha="center")
        return
    write(axes, left, y + BAND / 2, card["title"], 8, "white", weight="bold")
    if card["band"]:
        band = card["band"] if "group" in card else f"+ {card['band']}"
        write(axes, right, y + BAND / 2, band, 7, "white", ha="right")
    if "open" in card:
        return
    y += BAND + PADDING + LINE / 2
    write(axes, left, y, card["name"], 7.3, MUTED, instead=legible_name)
    y += LINE
    for line in card["lines"]:
        write(axes, left, y, line, 7.3, INK)
        y += LINE
    for row in card["rows"]:
        write(axes, left, y, row["slot"], 7.3, MUTED)
        write(axes, right, y, row["text"], 7.3, INK, ha="right")
        y += LINE
