"""A whole model as one tree of groups, with its subgraphs and its other signatures."""

from collections.abc import Iterator
from numbers import Integral

from armviz.core.errors import ArmvizError, UsageError
from armviz.core.execution.paths import LayerPath, network_in
from armviz.core.execution.subgraph import subgraphs_of
from armviz.core.ir.network import Network
from armviz.view.graph.card_graph import CardGraph, CardName
from armviz.view.graph.groups.group import Group, Kind, Member, grouped
from armviz.view.graph.groups.grouping import Grouping
from armviz.view.graph.groups.naming import name_groups

_MOST_BESIDE = 3


class Outline:
    """It holds through edits of descriptors. New wiring needs a new one."""

    def __init__(
        self,
        network: Network,
        *,
        grouped: bool = True,
        shape_chains: bool = False,
        focus: LayerPath | None = None,
    ) -> None:
        """Unless `grouped`, only subgraphs and signatures are groups. `shape_chains` gives shape
        arithmetic cards too. `focus` keeps only the cards near one layer, and no group."""
        self._grouped, self._shape_chains = grouped, shape_chains
        self.cards: dict[LayerPath, CardGraph] = {}
        """For each network, by the path to it."""
        self.root = self._whole(network) if focus is None else self._around(network, focus)
        self.by_key: dict[str, Group] = {}
        self._homes: dict[tuple[LayerPath, CardName], Group] = {}
        self._register(self.root, self.root.within)

    def suits(self, network: Network) -> bool:
        try:
            return all(network_in(network, p).wiring is c.wiring for p, c in self.cards.items())
        except ArmvizError:
            return False

    def home_of(self, within: LayerPath, card: CardName) -> Group:
        """The innermost group of a card. For a layer that holds subgraphs, that is its own."""
        return self._homes[within, card]

    def card_of(self, path: LayerPath) -> str | None:
        """The card in its network that shows a layer, as itself or as a row."""
        within = path[:-1]
        card = self.cards[within].card_of(path[-1]) if path and within in self.cards else ""
        return card if (within, card) in self._homes else None

    def way_to(self, path: LayerPath) -> list[Group]:
        """The groups that must be open for a layer to be seen."""
        if (card := self.card_of(path)) is None:
            return []
        *outer, home = self._homes[path[:-1], card].way
        return outer if home.main == card else [*outer, home]

    def keys_to_depth(self, depth: int) -> set[str]:
        """Those of the groups that are open if so many levels are shown. The top is the first."""
        if not isinstance(depth, Integral) or isinstance(depth, bool) or depth < 0:
            raise UsageError(f"depth is a number of levels, such as 1 or 2, not {depth!r}.")
        return {key for key, group in self.by_key.items() if len(group.way) <= depth}

    def _whole(self, network: Network) -> Group:
        others: list[Member] = [
            Group(name, Kind.Signature, self._members(other, (name,)), within=(name,))
            for name, other in network.other_signatures.items()
        ]
        beside = [grouped(others, Kind.Module, "signatures")] if others[_MOST_BESIDE:] else others
        members = self._members(network, (), len(beside))
        name = network.signature.name if network.signature else "model"
        return Group(name, Kind.Model, [*members, *beside])

    def _around(self, network: Network, focus: LayerPath) -> Group:
        held = network_in(network, within := focus[:-1])
        self.cards[within] = cards = CardGraph(held, self._shape_chains)
        cards.focus_on(focus[-1])
        return Group("model", Kind.Model, [*cards.graph], within=within)

    def _members(self, network: Network, within: LayerPath, spare: int = 0) -> list[Member]:
        self.cards[within] = cards = CardGraph(network, self._shape_chains)
        members: list[Member] = [
            Group(card, Kind.Holder, [*self._subgraphs(network, within, card)], main=card)
            if isinstance(card, str) and network[card].layer.runs_subgraphs
            else card
            for card in cards.graph
        ]
        if self._grouped:
            members = Grouping(network, cards).arranged(members, spare)
            name_groups(network, members)
        return members

    def _subgraphs(self, network: Network, within: LayerPath, holder: str) -> Iterator[Group]:
        for field in subgraphs_of(network[holder].layer):
            inside = (*within, holder, field)
            members = self._members(network_in(network, (holder, field)), inside)
            yield Group(field, Kind.Subgraph, members, within=inside)

    def _register(self, group: Group, within: LayerPath) -> None:
        group.within = within = group.within if group.is_network else within
        if group.parent:
            group.key = f"{group.parent.key}/{group.name}"
        while group.key in self.by_key:
            group.key += "'"
        self.by_key[group.key] = group
        if group.kind is Kind.Holder:
            self._homes[within, group.name] = group
        for member in group.members:
            if isinstance(member, Group):
                member.parent = group
                self._register(member, within)
            else:
                self._homes[within, member] = group
