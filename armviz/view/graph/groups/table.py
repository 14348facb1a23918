"""A model's groups as the rows of a table, down to some depth."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from armviz.analysis.costs import LayerCost, costs_of
from armviz.core.execution.paths import LayerPath, network_in, site_at
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.view.graph.card_graph import Output
from armviz.view.graph.groups.group import Group, Member, name_of
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.groups.tallies import Tallies


class OutlineRow(NamedTuple):
    level: int
    """0 at the top."""
    name: str
    layer: LayerPath | None
    """The layer that the row stands for. None for a group that is no layer."""
    kind: str
    within: LayerPath
    outputs: list[Handle]
    cost: LayerCost


def layer_row(network: Network, path: LayerPath, cost: LayerCost, level: int = 0) -> OutlineRow:
    site, name = site_at(network, path), path[-1]
    outputs = [Handle(name, index) for index in range(len(site.facts))]
    return OutlineRow(level, name, path, site.layer.title, path[:-1], outputs, cost)


def outline_rows(network: Network, depth: int) -> Iterator[OutlineRow]:
    """Each open group is followed by its members. Its figures include theirs."""
    outline = Outline(network)
    opened, tallies = outline.keys_to_depth(depth), Tallies(outline, network)
    costs_in = cache(lambda within: costs_of(network_in(network, within)).layers)

    def row(member: Member, within: LayerPath, level: int) -> OutlineRow:
        name, held = name_of(member), network_in(network, within)
        if not isinstance(member, Group):
            cost = costs_in(within).get(name, LayerCost(0, 0, 0))
            return layer_row(network, (*within, name), cost, level)
        tally, costs = tallies.of(member), costs_in(within)
        sizes = [costs[card].activation_bytes for card in member.cards if card in costs]
        cost = LayerCost(
            tally.parameters,
            tally.macs if tally.is_complete else None,
            None if None in sizes else sum(filter(None, sizes)),
        )
        kind = held[name].layer.title if member.main else tallies.class_of(member)
        layer = (*within, name) if member.main else None
        outputs = tallies.boundary(member).outputs
        return OutlineRow(level, name, layer, kind or member.kind.name, within, outputs, cost)

    def rows(group: Group, level: int) -> Iterator[OutlineRow]:
        for member in group.members:
            if not isinstance(member, Output):
                yield row(member, group.within_of(member), level)
            if isinstance(member, Group) and member.key in opened:
                yield from rows(member, level + 1)

    return rows(outline.root, 0)
