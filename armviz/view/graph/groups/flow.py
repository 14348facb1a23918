"""How cards and closed groups feed each other, and which of them may stand together."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeAlias

import networkx as nx

from armviz.view.graph.card_graph import CardGraph
from armviz.view.graph.groups.group import Member, cards_of

Labels: TypeAlias = Mapping[Member, Hashable]
"""Members with one label belong together. One that has none stands alone."""


class Flow:
    def __init__(self, cards: CardGraph) -> None:
        position = {card: at for at, card in enumerate(cards.graph)}
        self.producers = {
            card: [each for each in producers if position[each] < position[card]]
            for card, producers in cards.graph.pred.items()
        }
        """Without the edges that close a cycle."""

    def between(self, members: Sequence[Member], *, outside: bool = False) -> "nx.DiGraph[int]":
        """A node for each member, by position. Other cards that feed them get negative numbers."""
        number = {card: at for at, member in enumerate(members) for card in cards_of(member)}
        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from(range(len(members)))
        edges = [
            (number.setdefault(producer, -len(number)), at)
            for card, at in [*number.items()]
            for producer in self.producers[card]
            if outside or producer in number
        ]
        graph.add_edges_from(edge for edge in edges if edge[0] != edge[1])
        return graph

    def by_branch(self, members: Sequence[Member]) -> list[Member]:
        """In an order that finishes each branch before the next, the longest first."""
        graph, end = self.between(members), len(members)
        graph.add_edges_from([(at, end) for at, count in graph.out_degree if not count])
        depth = {at: n for n, row in enumerate(nx.topological_generations(graph)) for at in row}
        order = nx.dfs_postorder_nodes(
            graph.reverse(copy=False),
            end,
            sort_neighbors=lambda producers: sorted(producers, key=lambda at: -depth[at]),
        )
        return [members[at] for at in order if at != end] if members else []

    def parts(self, members: Sequence[Member], labels: Labels) -> Iterator[list[Member]]:
        """The members by label, producers first.

        A part must be drawn as one card. So if data leaves a label and comes back, as it does with
        a module that is called twice, the label gives several parts.
        """
        firsts: dict[Hashable, int] = {}
        part_of = [
            firsts.setdefault(labels[member], at) if member in labels else at
            for at, member in enumerate(members)
        ]
        is_in_order = part_of == sorted(part_of)
        order = range(len(members)) if is_in_order else _together(self.between(members), part_of)
        for _, run in groupby(order, key=part_of.__getitem__):
            yield [members[at] for at in run]


def _together(graph: "nx.DiGraph[int]", part_of: list[int]) -> Iterable[int]:
    """A topological order in which each part is one run, unless it lies on a cycle of parts."""
    inside = defaultdict(list)
    for at, part in enumerate(part_of):
        inside[part].append(at)
    parts: nx.DiGraph[int] = nx.DiGraph()
    parts.add_nodes_from(inside)
    parts.add_edges_from((part_of[a], part_of[b]) for a, b in graph.edges)
    condensed = nx.condensation(parts)
    knots = nx.get_node_attributes(condensed, "members")
    for knot in nx.lexicographical_topological_sort(condensed, key=lambda k: min(knots[k])):
        tied = [at for part in knots[knot] for at in inside[part]]
        if len(knots[knot]) > 1:
            tied = [*nx.lexicographical_topological_sort(graph.subgraph(tied), part_of.__getitem__)]
        yield from tied
