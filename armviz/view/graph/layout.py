"""Where cards stand and how edges run. `layering` gives the rows and their order."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeAlias

from armviz.view.graph.cards import WIDTH
from armviz.view.graph.layering import Layering, Link, Neighbours, Ranks

Route: TypeAlias = list[float]
"""Vertical runs as x, top, bottom, x, top, bottom…; an S-curve joins each to the next."""
Sides: TypeAlias = tuple[float, float]
"""How far a vertex reaches to the left and to the right of its x."""

STEM = 19
"""The straight run below a card, beside which its shape is written."""
_BEND = 24
_CARD_GAP, _LANE_GAP, _PORT_GAP, _LABEL_GAP = 32, 18, 30, 6


@dataclass
class Layout:
    """Each card's centre and top, and a route for each link."""

    x: list[float]
    y: list[float]
    routes: dict[Link, Route] = field(default_factory=dict)
    bounds: tuple[float, float, float, float] = (0, 0, 0, 0)
    """Left, top, right and bottom."""
    axis: float = 0
    """Where the longest chain starts."""
    parts: list[float] = field(default_factory=list)
    """The left edge of each connected part. They stand side by side."""


def lay_out(
    heights: Sequence[float],
    links: Sequence[Link],
    reaches: Mapping[int, int] | None = None,
    sides: Mapping[int, Sides] | None = None,
) -> Layout:
    """Cards are numbered in topological order, so a link that points back closes a cycle.

    `reaches` has, for each card with a long label, how far right of its centre that ends. `sides`
    has what is no plain card: open groups, and the gates in a group's border, which have no height.
    """
    links = list(dict.fromkeys(links))
    layout = Layout([0.0] * len(heights), [0.0] * len(heights))
    gates = {vertex for vertex, height in enumerate(heights) if not height}
    layering = Layering(len(heights), [link for link in links if link[0] < link[1]], gates)
    left, right, bottom, longest = 0.0, 0.0, 0.0, 0
    for rows in layering.parts():
        part = _Part(heights, reaches or {}, sides or {}, rows, layering.parents)
        layout.parts.append(left)
        axis, right, end = part.place(layout, left)
        left, bottom = right + 2 * _CARD_GAP, max(bottom, end)
        if len(rows) > longest:
            layout.axis, longest = axis, len(rows)
    _spread_arrivals(layout, heights)
    left = top = 0.0
    for lane, link in enumerate(link for link in links if link not in layout.routes):
        layout.routes[link] = route = _detour(layout, heights, link, -_LANE_GAP * (1 + lane % 8))
        left, top = min(left, route[3]), min(top, route[5])  # A cycle's way back may pass above.
    layout.bounds = left, top, right, bottom
    return layout


class _Part:
    """One connected part. Its longest chain is drawn straight, and the rest makes room."""

    def __init__(
        self,
        heights: Sequence[float],
        reaches: Mapping[int, int],
        sides: Mapping[int, Sides],
        rows: Ranks,
        parents: Neighbours,
    ) -> None:
        self._heights, self._reaches, self._rows, self._parents = heights, reaches, rows, parents
        self._sides = sides
        self._x: dict[int, float] = {}
        self._weight = self._chain_lengths()

    def _is_card(self, vertex: int) -> bool:
        return vertex < len(self._heights)

    def _sides_of(self, vertex: int) -> Sides:
        return self._sides.get(vertex, (WIDTH / 2, WIDTH / 2) if self._is_card(vertex) else (0, 0))

    def _chain_lengths(self) -> dict[int, int]:
        """For each vertex, the cards on the longest path through it. Lanes always yield."""
        above: dict[int, int] = {}
        below: dict[int, int] = defaultdict(int)
        vertices = [vertex for row in self._rows for vertex in row]
        for vertex in vertices:
            longest = max([above[parent] for parent in self._parents[vertex]], default=0)
            above[vertex] = longest + self._is_card(vertex)
        for vertex in reversed(vertices):
            for parent in self._parents[vertex]:
                below[parent] = max(below[parent], below[vertex] + self._is_card(vertex))
        return {v: above[v] + below[v] if self._is_card(v) else 0 for v in vertices}

    def _gap(self, left: int, right: int) -> float:
        between = self._sides_of(left)[1] + (beyond := self._sides_of(right)[0])
        gap = between + (_CARD_GAP if between else _LANE_GAP)
        if left not in self._reaches:
            return gap
        is_in_the_way = self._is_card(right) and self._heights[right] > self._heights[left]
        return max(gap, self._reaches[left] + is_in_the_way * beyond + _LABEL_GAP)

    def _place_row(self, row: list[int], axis: float) -> float:
        x, weight = self._x, self._weight
        wanted = {
            vertex: x[max(parents, key=lambda p: (weight[p], -abs(x[p] - axis)))]
            for vertex in row
            if (parents := self._parents[vertex])
        }
        anchor = max(row, key=lambda v: (weight[v], v in wanted, -abs(wanted.get(v, 0) - axis)))
        x[anchor] = wanted.get(anchor, axis)
        at = row.index(anchor)
        for side, run in ((1, row[at:]), (-1, row[at::-1])):
            for inner, outer in pairwise(run):
                nearest = x[inner] + side * self._gap(*(inner, outer)[::side])
                x[outer] = side * max(side * nearest, side * wanted.get(outer, nearest))
        return x[anchor]

    def place(self, layout: Layout, left: float) -> tuple[float, float, float]:
        """Fill in the cards and routes right of `left`. Returns its axis, right and bottom."""
        axis = 0.0
        for row in self._rows:
            axis = self._place_row(row, axis)
        shift = left - min(x - self._sides_of(v)[0] for v, x in self._x.items())
        runs: dict[int, Route] = {}
        top = 0.0
        for row in self._rows:
            cards = [vertex for vertex in row if self._is_card(vertex)]
            ends = [self._heights[card] + STEM * (card not in self._sides) for card in cards]
            bottom = top + max(ends, default=0)
            runs |= {vertex: [self._x[vertex] + shift, top, bottom] for vertex in row}
            for card in cards:
                layout.x[card], layout.y[card] = runs[card][0], top
                for parent in self._parents[card]:
                    self._route(layout, runs, parent, card)
            top = bottom + _BEND
        rights = (
            x + max(self._reaches.get(v, 0), self._sides_of(v)[1]) for v, x in self._x.items()
        )
        return shift, shift + max(rights), bottom

    def _route(self, layout: Layout, runs: dict[int, Route], vertex: int, card: int) -> None:
        backwards = [[layout.x[card], layout.y[card] - 4, layout.y[card]]]
        while True:
            x, top, _ = run = runs[vertex]
            if len(backwards) > 1 and backwards[-1][0] == x and not self._is_card(vertex):
                backwards[-1] = [x, top, backwards[-1][2]]
            else:
                backwards.append(run)
            if self._is_card(vertex):
                break
            vertex = self._parents[vertex][0]
        layout.routes[vertex, card] = [number for run in reversed(backwards) for number in run]


def _spread_arrivals(layout: Layout, heights: Sequence[float]) -> None:
    """Give each edge its own point on the card that it enters. One that runs straight stays so."""
    arrivals = defaultdict(list)
    for (_, card), route in layout.routes.items():
        arrivals[card].append(route)
    for card, routes in arrivals.items():
        if len(routes) > 1 and heights[card]:
            routes.sort(key=lambda route: route[-6])
            centre = min(range(len(routes)), key=lambda n: abs(routes[n][-6] - layout.x[card]))
            step = min(_PORT_GAP, (WIDTH / 2 - 12) / max(centre, len(routes) - 1 - centre))
            for position, route in enumerate(routes):
                route[-3] += round((position - centre) * step, 1)


def _detour(layout: Layout, heights: Sequence[float], link: Link, lane: float) -> Route:
    source, target = link
    leave, enter = layout.y[source] + heights[source] + STEM, layout.y[target]
    return [
        *(layout.x[source], layout.y[source], leave),
        *(lane, leave + _BEND, enter - _BEND),
        *(layout.x[target] - WIDTH / 2 + 14, enter - 4, enter),
    ]
