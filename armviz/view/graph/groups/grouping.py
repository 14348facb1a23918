"""Arranges the cards of one network in groups, so that no level shows more than can be read."""

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import pairwise

import networkx as nx

from armviz.analysis.costs import weights_of
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.layer.traits import Family
from armviz.view.graph.card_graph import CardGraph, Output
from armviz.view.graph.groups.blocks import branching_blocks, chains, stage_starts
from armviz.view.graph.groups.flow import Flow, Labels
from armviz.view.graph.groups.group import (
    FEWEST_TRAINED,
    MINOR,
    MOST_AT_TOP,
    MOST_IN_GROUP,
    Group,
    Kind,
    Member,
    cards_of,
    grouped,
    name_of,
)
from armviz.view.graph.groups.operators import main_layer, operator_labels
from armviz.view.graph.groups.repeats import are_alike, stem_of, tandem_repeats
from armviz.view.graph.groups.scopes import Scope, card_scopes

_MOST_PORTS, _FEWEST_TIDIED = 6, 4
_FINISHING = Family.Activation, Family.Normalization
_LARGE_SHARE, _NEARLY_ALL = 0.65, 0.8


class Grouping:
    def __init__(self, network: Network, cards: CardGraph) -> None:
        self._network, self._cards, self._flow = network, cards, Flow(cards)
        self._scopes: Mapping[str, Scope] = {}

    def arranged(self, members: list[Member], spare: int = 0) -> list[Member]:
        """The top level, with room for `spare` more cards. A small network stays flat."""
        members = self._operators(members)
        if len(members) + spare <= MOST_AT_TOP:
            return members
        inputs: list[Member] = [m for m in members if self._is_input(m)]
        outputs: list[Member] = [m for m in members if isinstance(m, Output)]
        ports = {*inputs, *outputs}
        body = [member for member in members if member not in ports]
        inputs, outputs = _ports(inputs, "inputs"), _ports(outputs, "outputs")
        layers = [card for member in body for card in cards_of(member) if isinstance(card, str)]
        self._scopes = card_scopes(self._network, self._cards, layers)
        room = MOST_AT_TOP - spare - len(inputs) - len(outputs)
        body = self._tidied(_unwrapped(self._modules(body, ()), room))
        return [*inputs, *self._fitted(body, room), *outputs]

    def _is_input(self, member: Member) -> bool:
        return isinstance(member, str) and isinstance(self._network[member].layer, Input)

    def _operators(self, members: list[Member]) -> list[Member]:
        layers = [member for member in members if isinstance(member, str)]
        labels = operator_labels(self._network, layers)
        found: list[Member] = []
        for part in self._flow.parts(members, labels):
            if 1 < len(part) <= MOST_IN_GROUP:
                main = main_layer(self._network, [*map(name_of, part)])
                part = [Group(main, Kind.Operator, part, main=main)]
            found += part
        return found

    # By name

    def _modules(self, members: list[Member], scope: Scope) -> list[Member]:
        """Members of one scope, by the scopes inside it."""
        scopes = {m: self._scopes[name_of(m)][: len(scope) + 1] for m in members}
        labels = {member: inner for member, inner in scopes.items() if inner != scope}
        found = [
            self._module(part, scopes[part[0]]) if part[1:] else part[0]
            for part in self._flow.parts(members, labels)
        ]
        return self._numbered_repeats(found)

    def _module(self, members: list[Member], scope: Scope) -> Group:
        name = ".".join(scope[-2:]) if scope[-1].isdecimal() else scope[-1]
        members = self._fitted(self._modules(members, scope), MOST_IN_GROUP)
        if len(members) == 1 and isinstance(only := members[0], Group):
            if only.kind is Kind.Repeat and only.scope and not name[-1].isdecimal():
                return only  # `encoder` says less than the `layer.0…5` that it holds.
            members = [only] if only.kind is Kind.Repeat else only.members
        return Group(name, Kind.Module, members, scope)

    def _numbered_repeats(self, members: list[Member]) -> list[Member]:
        modules = (m for m in members if isinstance(m, Group) and m.kind is Kind.Module)
        stems: Labels = {module: stem_of(module.name) for module in modules}
        found: list[Member] = []
        for part in self._flow.parts(members, stems):
            is_repeat = part[1:] and are_alike([*map(self._makeup, part)])
            found += [_repeat(part)] if is_repeat else part
        return found

    def _tidied(self, members: list[Member]) -> list[Member]:
        """Between modules, the bookkeeping that is in none, such as making a mask, is one block."""
        if not any(isinstance(member, Group) and member.scope for member in members):
            return members
        minor = [at for at, member in enumerate(members) if self._keeps_books(member)]
        clusters = nx.weakly_connected_components(self._flow.between(members).subgraph(minor))
        labels = {at: min(each) for each in clusters if len(each) >= _FEWEST_TIDIED for at in each}
        tidied = self._gathered(members, labels)
        for block in (
            m for m in tidied if isinstance(m, Group) and m.kind is Kind.Block and not m.name
        ):
            fed_by = {each for card in block.cards for each in self._flow.producers[card]}
            source, *others = fed_by.difference(block.cards) or [block]
            if self._is_input(source) and not others:
                block.name = f"from {name_of(source)}"
        return tidied

    def _keeps_books(self, member: Member) -> bool:
        if self._family(member) not in MINOR:
            return False
        weights = weights_of(self._network.site(name_of(member)), self._cards.constants)
        return sum(filter(None, weights.values())) < FEWEST_TRAINED

    # By structure

    def _fitted(self, members: list[Member], room: int) -> list[Member]:
        """Each step is taken only if those before it left too many."""
        for step in (self._blocks, self._chains):
            if len(members) > room:
                members = self._repeats(self._flow.by_branch(step(members)))
        while len(members) > room:
            members = self._stages(members, room)
        return members

    def _blocks(self, members: list[Member]) -> list[Member]:
        sizes = [len(cards_of(member)) for member in members]
        labels = branching_blocks(self._flow.between(members, outside=True), sizes)
        members = self._gathered(members, labels)
        blocks = {at for at, m in enumerate(members) if isinstance(m, Group) and not m.name}
        finishing = {at for at, m in enumerate(members) if self._family(m) in _FINISHING}
        labels = chains(self._flow.between(members), blocks, finishing)
        return self._gathered(members, labels)

    def _chains(self, members: list[Member]) -> list[Member]:
        lone = {at for at, member in enumerate(members) if self._family(member)}
        return self._gathered(members, chains(self._flow.between(members), lone, lone))

    def _stages(self, members: list[Member], room: int) -> list[Member]:
        sites = self._network.sites
        lasts = (sites[name_of(cards_of(member)[-1])] for member in members)
        sizes = [[fact.info.sizes for fact in site.facts] for site in lasts]
        resizes = [False, *(a != b for a, b in pairwise(sizes))]
        starts = stage_starts(self._flow.between(members), resizes, room)
        return [grouped(members[a:b], Kind.Block) for a, b in pairwise([*starts, len(members)])]

    def _repeats(self, members: list[Member]) -> list[Member]:
        found: list[Member] = []
        reached, sizes = 0, [len(cards_of(member)) for member in members]
        for repeat in tandem_repeats([*map(self._makeup, members)], sizes):
            starts = range(repeat.start, repeat.stop, repeat.period)
            rounds = [_block(members[at : at + repeat.period]) for at in starts]
            found += [*members[reached : repeat.start], _repeat(rounds)]
            reached = repeat.stop
        return [*found, *members[reached:]]

    def _gathered(self, members: list[Member], labels: Mapping[int, int]) -> list[Member]:
        by_member = {members[at]: label for at, label in labels.items()}
        parts = self._flow.parts(members, by_member)
        return [m for part in parts for m in (part if part[MOST_IN_GROUP:] else [_block(part)])]

    def _family(self, member: Member) -> Family | None:
        """Of a card that reads as one layer."""
        name = member.main if isinstance(member, Group) else name_of(member)
        return self._network[name].layer.family if name else None

    def _makeup(self, member: Member) -> Hashable:
        """The types of its layers. Their sizes may differ from one round to the next."""
        titles = (self._network[name_of(card)].layer.title for card in cards_of(member))
        return tuple(sorted(titles))


def _block(members: list[Member]) -> Member:
    """A block that only gains a few layers, such as the ReLu after it, takes them in."""
    inner = [m for m in members if isinstance(m, Group) and m.kind is Kind.Block]
    if len(members) > 1 and len(inner) == 1 and len(members) + len(inner[0].members) <= MOST_AT_TOP:
        at = members.index(inner[0])
        members = [*members[:at], *inner[0].members, *members[at + 1 :]]
    return grouped(members, Kind.Block)


def _repeat(members: list[Member]) -> Group:
    first = members[0]
    scope = first.scope if isinstance(first, Group) else ()
    return Group("", Kind.Repeat, _in_runs(members, _repeat), scope, rounds=members)


def _in_runs(members: list[Member], gather: Callable[[list[Member]], Member]) -> list[Member]:
    """If there are too many, in groups of ten, or a hundred, and so on."""
    if len(members) <= MOST_IN_GROUP:
        return members
    length = 10 ** math.ceil(math.log10(len(members) / MOST_IN_GROUP))
    runs = (members[at : at + length] for at in range(0, len(members), length))
    return [gather(run) if run[1:] else run[0] for run in runs]


def _unwrapped(members: list[Member], room: int) -> list[Member]:
    """With the contents of a module, such as `model`, in its place if it is most of the network."""
    while members:
        largest = max(members, key=lambda member: len(cards_of(member)))
        if not isinstance(largest, Group) or largest.kind is not Kind.Module:
            break
        share = len(largest.cards) / sum(len(cards_of(member)) for member in members)
        fits = len(members) + len(largest.members) <= room + 1
        if share < (_LARGE_SHARE if fits else _NEARLY_ALL):
            break
        at = members.index(largest)
        members = [*members[:at], *largest.members, *members[at + 1 :]]
    return members


def _ports(members: Sequence[Member], name: str) -> list[Member]:
    """Many inputs or outputs go by their first words, such as `past_key_values`, or all in one."""
    if len(members) <= _MOST_PORTS:
        return [*members]
    by_word: dict[str, list[Member]] = {}
    for member in members:
        by_word.setdefault(re.split(r"[._/: ]*\d|[./:]", name_of(member))[0], []).append(member)
    if len(by_word) > _MOST_PORTS or "" in by_word:
        by_word = {name: [*members]}
    return [_port_group(each, word) for word, each in by_word.items()]


def _port_group(members: list[Member], name: str = "") -> Member:
    return grouped(_in_runs(members, _port_group), Kind.Ports, name)
