"""A graph as cards and edges: the plain data that the explorer and the figures both draw."""

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from armviz.analysis.causes.cause import blocked_layers
from armviz.analysis.conditions.evaluating import NamedSizes
from armviz.core.errors import UsageError
from armviz.core.execution.paths import LayerPath, network_in
from armviz.core.ir.network import Network
from armviz.formats.limits import MAX_LAYERS
from armviz.view.graph.cards import BAND, WIDTH, Card
from armviz.view.graph.group_cards import GroupCardWriter
from armviz.view.graph.groups.group import Group, Kind, Member, cards_of
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.groups.tallies import Tallies
from armviz.view.graph.layout import Route
from armviz.view.graph.nesting import Box, Gate, Level, joined

MAX_CONNECTIONS = 1_000_000


class Shown(NamedTuple):
    """What a card stands for."""

    within: LayerPath
    member: Member


class Edge(NamedTuple):
    source: int
    target: int
    slot: str
    """Empty on the edge to an output or to a closed group."""
    route: Route


class Frame(NamedTuple):
    """The box of an open group, whose card is the tab on its top edge."""

    card: int
    left: float
    top: float
    right: float
    bottom: float


class Scene:
    """It follows descriptor edits without moving a card. New wiring needs a new scene."""

    def __init__(
        self, network: Network, outline: Outline | None = None, opened: Container[str] | None = None
    ) -> None:
        """By default every layer is shown, and only subgraphs are boxed."""
        check_size(network)
        self.network = network
        self.outline = outline = outline or Outline(network, grouped=False)
        self.tallies = Tallies(outline, network)
        self.level = cache(lambda group: Level(outline, group))
        self._cards: dict[Shown, Card] = {}
        """Of layers and closed groups, for the network as it stands."""
        self._volatile: set[Shown] = set()
        """The cards that an edit of another layer may change."""
        self._is_previewed = False
        self.arrange(outline.by_key if opened is None else opened)

    def arrange(self, opened: Container[str]) -> None:
        """Lay it out with the groups of these keys open."""
        self._writer = GroupCardWriter(self.outline, self.tallies)
        top = self.box(self.outline.root, opened)
        self._boxes = boxes = {box.level.group: box for box in top.place(0, 0)}
        self.shown = [Shown(g.within_of(m), m) for g in boxes for m in g.members]
        self._index = {shown: at for at, shown in enumerate(self.shown)}
        self.cards = [*map(self._card, self.shown)]
        places = [box.position(m) for group, box in boxes.items() for m in group.members]
        self.x, self.y = [x for x, _ in places], [y for _, y in places]
        self.edges = [edge for box in boxes.values() for edge in self._edges(box.level)]
        self.frames = [self._frame(box) for box in boxes.values() if box is not top]
        self.bounds = top.layout.bounds if self.cards else (0, 0, WIDTH, WIDTH)

    def box(self, group: Group, opened: Container[str] = ()) -> Box:
        def shown(member: Member) -> Shown:
            return Shown(group.within_of(member), member)

        return Box(
            self.level(group),
            {each: self.box(each, opened) for each in group.groups if each.key in opened},
            height_of=lambda member: self.closed_card(shown(member))["height"],
            reach_of=lambda member: self._writer.reach(*shown(member), is_boxed=bool(group.parent)),
        )

    def closed_card(self, shown: Shown) -> Card:
        if shown not in self._cards:
            self._cards[shown] = self._writer.card(*shown)
            if self._writer.is_volatile(*shown):
                self._volatile.add(shown)
        return self._cards[shown]

    def _card(self, shown: Shown) -> Card:
        card = self.closed_card(shown)
        return self._writer.tab(card, shown.member) if shown.member in self._boxes else card

    def _edges(self, level: Level) -> Iterator[Edge]:
        within, drawn = level.group.within, set()
        for wire in level.wires:
            legs = [leg for leg in level.legs(wire) if leg.group in self._boxes]
            source, target = legs[0].source, legs[-1].target
            assert not isinstance(source, Gate)
            assert not isinstance(target, Gate)
            is_merged = isinstance(target, Group) and target.kind is not Kind.Holder
            if (key := (*legs, "" if is_merged else wire.slot)) not in drawn:
                drawn.add(key)
                ends = self._index[Shown(within, source)], self._index[Shown(within, target)]
                yield Edge(*ends, "" if is_merged else wire.slot, joined(legs, self._boxes))

    def _frame(self, box: Box) -> Frame:
        card = self._index[Shown(box.level.group.within, box.level.group)]
        x, y, (left, right) = self.x[card], self.y[card], box.sides
        return Frame(card, x - left, y + BAND / 2, x + right, y + box.height)

    # Finding cards

    def card_of(self, path: LayerPath) -> int | None:
        """The card that shows a layer: as itself, as a row, or as part of a closed group."""
        if (card := self.outline.card_of(path)) is None:
            return None
        own = self._index.get(Shown(path[:-1], card))
        return self.card_of_group(self.outline.home_of(path[:-1], card)) if own is None else own

    def card_of_group(self, group: Group) -> int | None:
        """Its own, or that of the closed group that it is in."""
        cards = (self._index.get(Shown(each.within, each)) for each in reversed(group.way))
        return next((card for card in cards if card is not None), None)

    def is_open(self, member: Member) -> bool:
        return member in self._boxes

    def blocked_cards(self, known: dict[LayerPath, set[str]]) -> Iterator[int]:
        """Those of which an error upstream leaves every layer without a value.

        `known` keeps each network's blocked layers from one call to the next.
        """
        for card, (within, member) in enumerate(self.shown):
            if within not in known:
                known[within] = blocked_layers(network_in(self.network, within))
            if known[within] and (cards := cards_of(member)) and known[within].issuperset(cards):
                yield card

    def odd_cards(self) -> Iterator[int | None]:
        """Of the rounds that are unlike the rest of their repeat, and the layers that differ."""
        for within, repeat in self.shown:
            if isinstance(repeat, Group) and repeat.kind is Kind.Repeat:
                odd, usual = self.tallies.variation(repeat)
                for each in odd if usual or self.is_open(repeat) else ():
                    if isinstance(each, Group):
                        yield self.card_of_group(each)
                    layers = self.tallies.odd_layers(within, each, usual) if usual else ()
                    yield from (self.card_of((*within, name)) for name in layers)

    # Following edits

    def follow(self, network: Network) -> dict[int, Card]:
        """Catch up with a network of the same wiring. Returns the cards that changed."""
        if network is self.network and not self._is_previewed:
            return {}
        changed = {*self._changed(network)}
        self.network, self._is_previewed = network, False
        self.tallies.follow(network, (m for _, m in changed if isinstance(m, Group)))
        self._writer = GroupCardWriter(self.outline, self.tallies)
        for shown in changed | self._volatile:
            self._cards.pop(shown, None)
        return self._take(map(self._card, self.shown))

    def _changed(self, network: Network) -> Iterator[Shown]:
        """The layers whose sites are new, and the groups around them."""
        homes = set()
        for within, cards in self.outline.cards.items():
            before, after = (network_in(each, within).sites for each in (self.network, network))
            for name in () if before is after else cards.layers:
                if before[name] is not after[name]:
                    yield Shown(within, name)
                    homes.add(self.outline.home_of(within, name))
        yield from (Shown(group.within, group) for home in homes for group in home.way)

    def preview(self, sizes: NamedSizes) -> dict[int, Card]:
        """Label the cards as for these named sizes, with no inference, until the next `follow`."""
        self._is_previewed = True
        return self._take(
            card if shown.member in self._boxes else self._writer.at_sizes(card, *shown, sizes)
            for shown, card in zip(self.shown, self.cards, strict=True)
        )

    def _take(self, cards: Iterable[Card]) -> dict[int, Card]:
        pairs = enumerate(zip(cards, self.cards, strict=True))
        changed = {at: new for at, (new, old) in pairs if new is not old and new != old}
        for index, card in changed.items():
            self.cards[index] = card
        return changed

    def as_data(self) -> Mapping[str, Any]:
        parts = "cards", "x", "y", "edges", "frames", "bounds"
        return {part: getattr(self, part) for part in parts}


def scene_to_depth(network: Network, depth: int | None) -> Scene:
    """With so many levels of groups shown, or for None with every layer and no groups."""
    if depth is None:
        return Scene(network)
    check_size(network)
    outline = Outline(network)
    return Scene(network, outline, outline.keys_to_depth(depth))


def check_size(network: Network) -> None:
    connections = sum(len(node.inputs) for node in network)
    for count, most, noun in (
        (len(network), MAX_LAYERS, "layers"),
        (connections, MAX_CONNECTIONS, "connections"),
    ):
        if count > most:
            raise UsageError(f"The graph has {count:,} {noun}, and at most {most:,} can be drawn.")
