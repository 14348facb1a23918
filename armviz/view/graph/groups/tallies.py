"""What a closed group shows: its tensors in and out, its costs, and how its rounds differ."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from armviz.analysis.costs import macs_of, weights_of
from armviz.core.dims.dim import Whole
from armviz.core.execution.paths import LayerPath, network_in
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import PRODUCTS, Family
from armviz.core.text import printable
from armviz.view.graph.card_graph import Output
from armviz.view.graph.groups.group import (
    FEWEST_TRAINED,
    MINOR,
    Group,
    Kind,
    Member,
    cards_of,
    name_of,
)
from armviz.view.graph.groups.outline import Outline
from armviz.view.provenance import module_classes


@dataclass
class Tally:
    types: Counter[tuple[str, Family]] = field(default_factory=Counter)
    """Of the layers that have cards."""
    weights: dict[tuple[LayerPath, Handle | None], int | None] = field(default_factory=dict)
    """Their sizes. One that several layers share counts once."""
    trained: Counter[str] = field(default_factory=Counter)
    """The weights that each type of layer reads."""
    work: Counter["Whole | None"] = field(default_factory=Counter)
    """How many layers have each count of MACs."""
    details: Counter[int] = field(default_factory=Counter)
    """Of the layers, by a number for each descriptor with the shapes of its weights."""

    def add(self, other: "Tally") -> None:
        self.types.update(other.types)
        self.weights |= other.weights
        self.trained.update(other.trained)
        self.work.update(other.work)
        self.details.update(other.details)

    @property
    def layers(self) -> int:
        return self.types.total()

    @property
    def parameters(self) -> int:
        return sum(filter(None, self.weights.values()))

    @property
    def macs(self) -> Whole:
        """Of the layers that can tell."""
        return sum(macs * layers for macs, layers in self.work.items() if macs)

    @property
    def is_complete(self) -> bool:
        return None not in self.work

    def commonest(self) -> list[tuple[str, Family, int]]:
        """The types, first those with the weights, and last those that only move data."""
        total = self.trained.total()
        listed = [(title, family, count) for (title, family), count in self.types.most_common()]
        is_light = {
            title: total < FEWEST_TRAINED or 4 * self.trained[title] < total
            for title, _ in self.types
        }
        return sorted(listed, key=lambda each: (is_light[each[0]], _importance(each[1])))


class Boundary(NamedTuple):
    inputs: list[Handle]
    outputs: list[Handle]


class Variation(NamedTuple):
    """How the rounds of a repeat differ."""

    odd: list[Member]
    """Those that are unlike most."""
    usual: Member | None
    """One of the rest, if those agree in every size and field too."""


class Tallies:
    """Each group's figures, kept until an edit reaches one of its layers."""

    def __init__(self, outline: Outline, network: Network) -> None:
        self._outline, self.network = outline, network
        self._known: dict[Group, Tally] = {}
        self._variations: dict[Group, Variation] = {}
        self._numbers: dict[Hashable, int] = {}
        self._boundaries: dict[Group, Boundary] = {}

    def follow(self, network: Network, changed: Iterable[Group]) -> None:
        self.network = network
        for group in changed:
            self._known.pop(group, None)
            self._variations.pop(group, None)

    def of(self, member: Member, within: LayerPath = ()) -> Tally:
        if not isinstance(member, Group):
            return self._of_layers(within, [member])
        if member not in self._known:
            tally = self._of_layers(member.within, member.layers)
            for inner in member.groups:
                tally.add(self.of(inner))
            if member.kind is Kind.Holder:  # Its layer knows which subgraphs run, and how often.
                tally.work = self._of_layers(member.within, member.layers).work
            self._known[member] = tally
        return self._known[member]

    def _of_layers(self, within: LayerPath, cards: Iterable[Member]) -> Tally:
        tally, sites = Tally(), network_in(self.network, within).sites
        constants = self._outline.cards[within].constants
        for site in (sites[name] for name in cards if isinstance(name, str)):
            title, weights = site.layer.title, weights_of(site, constants)
            details = _details(site, weights, constants)
            tally.types[title, site.layer.family] += 1
            tally.details[self._numbers.setdefault(details, len(self._numbers))] += 1
            if site.node.name not in constants:
                tally.work[macs_of(site)] += 1
                for source, size in weights.items():
                    tally.weights[within, source] = size
                    tally.trained[title] += size or 0
        return tally

    def class_of(self, group: Group) -> str:
        """That of its module, where the exporter kept it."""
        if not group.scope:
            return ""
        network = network_in(self.network, group.within)
        # Not only the first: a quantizer adds layers that have no notes.
        noted = (
            module_classes(network[name_of(card)]).get(group.scope) for card in group.cards[:4]
        )
        return printable(next(filter(None, noted), ""))

    def boundary(self, group: Group) -> Boundary:
        if group not in self._boundaries:
            network = network_in(self.network, group.within)
            if group.is_network:
                found = Boundary([*map(Handle, inputs_of(network))], [*network.outputs.values()])
            else:
                found = Boundary(*([*dict.fromkeys(side)] for side in self._crossing(group)))
            self._boundaries[group] = found
        return self._boundaries[group]

    def _crossing(self, group: Group) -> tuple[Iterator[Handle], Iterator[Handle]]:
        network, inside = network_in(self.network, group.within), set(group.cards)
        graph = self._outline.cards[group.within].graph

        def tensors(edges: Iterable[tuple[object, str | Output, str]]) -> Iterator[Handle]:
            for source, target, slot in edges:
                if source in inside and target in inside:
                    continue
                if isinstance(target, Output):
                    yield target.source
                elif tensor := network[target].inputs[slot]:
                    yield tensor

        givers = group.cards[:: 1 if group.kind is Kind.Ports else -1]  # The last gives the result.
        entering, leaving = (
            graph.in_edges(group.cards, keys=True),
            graph.out_edges(givers, keys=True),
        )
        return tensors(entering), tensors(leaving)

    def variation(self, repeat: Group) -> Variation:
        if repeat not in self._variations:
            tallies = [self.of(each, repeat.within) for each in repeat.rounds]
            usual, odd = _outliers([tally.details for tally in tallies])
            if usual is None:
                _, odd = _outliers([tally.types for tally in tallies])
            rounds = repeat.rounds
            found = Variation([rounds[at] for at in odd], None if usual is None else rounds[usual])
            self._variations[repeat] = found
        return self._variations[repeat]

    def odd_layers(self, within: LayerPath, odd: Member, usual: Member) -> list[str]:
        """Those of one round that are unlike all in another."""
        usual_details = self.of(usual, within).details.keys()
        layers = (card for card in cards_of(odd) if isinstance(card, str))
        return [x for x in layers if not self.of(x, within).details.keys() <= usual_details]


def _details(site: Site, weights: Container[Handle | None], constants: set[str]) -> Hashable:
    """What a layer should share with its like in another round. Trained values are its own."""
    if site.layer.converts_type:
        return site.layer.title
    return site.node.layer, *(
        x.fact.info.shape if x.source in weights or x.value is None else x.value.tobytes()
        for x in site.inputs_and_feeds
        if x.source and x.source.layer in constants
    )


def _outliers(counts: Sequence[Counter[Any]]) -> tuple[int | None, list[int]]:
    """If most are the same: the position of one of those, and the positions of the others."""
    keys = [frozenset(each.items()) for each in counts]
    commonest, times = Counter(keys).most_common(1)[0]
    if 2 * times <= len(keys):
        return None, []
    return keys.index(commonest), [at for at, key in enumerate(keys) if key != commonest]


def _importance(family: Family) -> int:
    if family in PRODUCTS:
        return 0
    return 2 + MINOR.index(family) if family in MINOR else 1
