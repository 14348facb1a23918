"""A graph as cards and edges: the plain data that the explorer and the figures both draw."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from armviz.analysis.conditions.evaluating import NamedSizes, shapes_at
from armviz.core.errors import UsageError
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import has_formulas
from armviz.formats.limits import MAX_LAYERS
from armviz.view.graph.card_graph import around, card_graph
from armviz.view.graph.cards import WIDTH, Card, CardWriter, label_reach, labelled, shapes_of
from armviz.view.graph.inlining import inlined_layers
from armviz.view.graph.layout import STEM, Route, lay_out

MAX_CONNECTIONS = 1_000_000


class Edge(NamedTuple):
    source: int
    target: int
    slot: str
    """Empty on the edge to an output."""
    route: Route


class Scene:
    """It follows descriptor edits without moving a card. New wiring needs a new scene."""

    def __init__(
        self, network: Network, *, shape_chains: bool = False, focus: str | None = None
    ) -> None:
        """`shape_chains` gives shape arithmetic cards too. `focus` keeps the cards near one."""
        check_size(network)
        self.network = network
        self._inlined = inlined_layers(network, shape_chains=not shape_chains)
        self.graph = card_graph(network, self._inlined)
        if focus is not None:
            self.graph = around(self.graph, self._inlined.get(focus, focus))
        self._index = index = {card: at for at, card in enumerate(self.graph)}
        writer = CardWriter(network, self._inlined)
        self.cards = [
            writer.layer_card(card) if isinstance(card, str) else writer.output_card(card.name)
            for card in self.graph
        ]
        self._naming_axes = writer.naming_axes
        wires = [(index[a], index[b], slot) for a, b, slot in self.graph.in_edges(keys=True)]
        self._previewed: set[str] = set()
        # Room for the formulas, which come back whenever a size is released.
        sites = network.unsized().sites
        reaches = ((index[name], label_reach(shapes_of(sites[name]))) for name in self._layers())
        self._reaches = {card: reach for card, reach in reaches if reach}
        heights = [card["height"] for card in self.cards]
        layout = lay_out(heights, [wire[:2] for wire in wires], self._reaches)
        self.x, self.y = layout.x, layout.y
        self.edges = [Edge(a, b, slot, layout.routes[a, b]) for a, b, slot in wires]

    def card_of(self, name: str) -> int | None:
        """The card that shows a layer, as itself or as a row."""
        return self._index.get(self._inlined.get(name, name))

    def _layers(self) -> list[str]:
        return [name for name in self._index if isinstance(name, str)]

    def is_inlined(self, name: str) -> bool:
        return name in self._inlined

    def follow(self, network: Network) -> dict[int, Card]:
        """Catch up with a network of the same wiring. Returns the cards that changed."""
        before, after = self.network.sites, network.sites
        self.network = network
        if before is after and not self._previewed:
            return {}
        writer = CardWriter(network, self._inlined)
        outdated, self._previewed = self._previewed | self._naming_axes, set()
        names = (n for n in self._layers() if before[n] is not after[n] or n in outdated)
        return self._take({self._index[name]: writer.layer_card(name) for name in names})

    def preview(self, sizes: NamedSizes) -> dict[int, Card]:
        """Label the cards as for these named sizes, with no inference, until the next `follow`."""
        sites = self.network.unsized().sites
        evaluated = cache(lambda shapes, domain: shapes_at(shapes, domain, sizes))
        self._previewed = {n for n in self._layers() if any(map(has_formulas, shapes_of(sites[n])))}
        cards = {}
        for name in self._previewed:
            index, site = self._index[name], sites[name]
            cards[index] = labelled(self.cards[index], evaluated(shapes_of(site), site.domain))
        return self._take(cards)

    def _take(self, cards: Mapping[int, Card]) -> dict[int, Card]:
        changed = {index: card for index, card in cards.items() if card != self.cards[index]}
        for index, card in changed.items():
            self.cards[index] = card
        return changed

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        if not self.cards:
            return 0, 0, WIDTH, WIDTH
        lanes = [x for edge in self.edges for x in edge.route[::3]]
        bottom = max(y + card["height"] for y, card in zip(self.y, self.cards, strict=True))
        left, right = min(self.x) - WIDTH / 2, max(self.x) + WIDTH / 2
        top = min([0, *(y for edge in self.edges for y in edge.route[2::3])])  # a cycle's way back
        labels = [self.x[card] + reach for card, reach in self._reaches.items()]
        return min([left, *lanes]), top, max([right, *lanes, *labels]), bottom + STEM

    def as_data(self) -> dict[str, Any]:
        return {
            "cards": self.cards,
            "x": self.x,
            "y": self.y,
            "edges": self.edges,
            "bounds": self.bounds,
        }


def check_size(network: Network) -> None:
    connections = sum(len(node.inputs) for node in network)
    for count, most, noun in (
        (len(network), MAX_LAYERS, "layers"),
        (connections, MAX_CONNECTIONS, "connections"),
    ):
        if count > most:
            raise UsageError(f"The graph has {count:,} {noun}, and at most {most:,} can be drawn.")
