"""Each group is laid out on its own, so opening one moves only what must make room for it.

An edge is drawn in legs: out of each open group around its source, across the group that holds both
ends, and into each open group around its target. It passes a box's border at a gate.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from armviz.view.graph.card_graph import CardName
from armviz.view.graph.cards import BAND, WIDTH
from armviz.view.graph.groups.group import Group, Kind, Member, cards_of
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.layout import Layout, Route, Sides, lay_out

HEAD = BAND + 6
"""From the top of an open group's tab to the top of its contents."""
_MARGIN, _FOOT = 14, 6


@dataclass(frozen=True)
class Gate:
    is_entry: bool
    bundle: Member
    """The card whose tensors pass, or the group of many inputs or outputs at their other end."""


End: TypeAlias = Member | Gate


class Leg(NamedTuple):
    group: Group
    source: End
    target: End


class Wire(NamedTuple):
    source: CardName
    target: CardName
    slot: str


class Level:
    """A group's members and gates, and the links between them. Opening others changes none."""

    def __init__(self, outline: Outline, group: Group) -> None:
        self._outline, self.group = outline, group
        self.wires: list[Wire] = []
        """The connections that lie in this group, and in none of those in it."""
        graph = outline.cards[group.within].graph
        own = (m for m in group.members if not (isinstance(m, Group) and m.is_network))
        owners = {card: member for member in own for card in cards_of(member)}
        links: list[tuple[End, End]] = []
        for source, target, slot in graph.in_edges(owners, keys=True) if owners else ():
            if source not in owners:
                links.append((Gate(True, self._bundle(source, target)), owners[target]))
            elif owners[source] != owners[target] or isinstance(owners[source], str):
                links.append((owners[source], owners[target]))
                self.wires.append(Wire(source, target, slot))
        for source, target in graph.out_edges(owners) if owners and not group.is_network else ():
            if target not in owners:
                links.append((owners[source], Gate(False, self._bundle(source, target))))
        entries = (source for source, _ in links if isinstance(source, Gate))
        exits = (target for _, target in links if isinstance(target, Gate))
        ends = dict.fromkeys([*entries, *group.members, *exits])
        self.vertices = {end: number for number, end in enumerate(ends)}
        self.links = [(self.vertices[a], self.vertices[b]) for a, b in links]

    def legs(self, wire: Wire) -> list[Leg]:
        """All of them, from the source to the target, as if every group were open."""
        ups, downs = self._way(wire.source), self._way(wire.target)
        across = Leg(self.group, ups[0], downs[0])
        if len(ups) == len(downs) == 1:
            return [across]
        bundle = self._bundle(wire.source, wire.target)
        out = [Leg(group, member, Gate(False, bundle)) for group, member in _steps(ups)]
        into = [Leg(group, Gate(True, bundle), member) for group, member in _steps(downs)]
        return [*reversed(out), across, *into]

    def _way(self, card: CardName) -> list[Member]:
        """From one of this group's members down to a card."""
        home = self._outline.home_of(self.group.within, card)
        return [*home.way[len(self.group.way) :], *[card] * (home.kind is not Kind.Holder)]

    def _bundle(self, source: CardName, target: CardName) -> Member:
        for card in (source, target):
            if (home := self._outline.home_of(self.group.within, card)).kind is Kind.Ports:
                return home
        return source


def _steps(way: list[Member]) -> Iterator[tuple[Group, Member]]:
    return ((group, member) for group, member in pairwise(way) if isinstance(group, Group))


class Box:
    """An open group's layout, around those of the open groups in it."""

    def __init__(
        self,
        level: Level,
        inner: "Mapping[Group, Box]",
        height_of: Callable[[Member], int],
        reach_of: Callable[[Member], int],
    ) -> None:
        self.level, self.inner = level, inner
        self.x = self.y = 0.0
        """Where the layout's origin stands in the scene."""
        heights, reaches, sides = [], {}, dict[int, Sides]()
        for end, vertex in level.vertices.items():
            if isinstance(end, Gate):
                height, sides[vertex] = 0.0, (0, 0)
            elif isinstance(end, Group) and end in inner:
                height, sides[vertex] = inner[end].height, inner[end].sides
            else:
                height = height_of(end)
                if reach := reach_of(end):
                    reaches[vertex] = reach
            heights.append(height)
        self.layout: Layout = lay_out(heights, level.links, reaches, sides)

    @property
    def sides(self) -> Sides:
        """How far the box reaches to the left and right of its tab's centre."""
        left, _, right, _ = self.layout.bounds
        reaches = self.layout.axis - left, right - self.layout.axis
        return max(reaches[0], WIDTH / 2) + _MARGIN, max(reaches[1], WIDTH / 2) + _MARGIN

    @property
    def height(self) -> float:
        return HEAD + self.layout.bounds[3] + _FOOT

    def place(self, x: float, y: float) -> "Iterator[Box]":
        """Move the origin there. Gives this box and all those in it."""
        self.x, self.y = x, y
        yield self
        for group, box in self.inner.items():
            centre, top = self.position(group)
            yield from box.place(centre - box.layout.axis, top + HEAD)

    def position(self, member: Member) -> tuple[float, float]:
        vertex = self.level.vertices[member]
        return self.x + self.layout.x[vertex], self.y + self.layout.y[vertex]

    def route(self, leg: Leg) -> Route:
        vertices = self.level.vertices
        route = self.layout.routes[vertices[leg.source], vertices[leg.target]].copy()
        if isinstance(leg.source, Group) and leg.source in self.inner:
            route[1] = min(route[1] + self.inner[leg.source].height, route[2])
        offsets = self.x, self.y, self.y
        return [number + offsets[at % 3] for at, number in enumerate(route)] if self.y else route


def joined(legs: list[Leg], boxes: Mapping[Group, Box]) -> Route:
    """One route. Where two legs meet, the gate decides where the edge passes the border."""
    route = boxes[legs[0].group].route(legs[0])
    for leg in legs[1:]:
        onward = boxes[leg.group].route(leg)
        x = onward[0] if isinstance(leg.source, Gate) else route[-3]
        route[-3:] = x, route[-2], *onward[2:]
    return route
