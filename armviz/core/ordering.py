"""Topological order, for graphs that may have cycles."""

from collections.abc import Mapping

from armviz.core.node import Node


def sort_layers(nodes: Mapping[str, Node]) -> tuple[list[str], dict[str, tuple[str, ...]]]:
    """The names with producers first, else in their present order; and each name's cycle."""
    import networkx as nx  # Slow to import, and only a backward connection brings us here.

    position = {name: index for index, name in enumerate(nodes)}
    wiring: nx.DiGraph[str] = nx.DiGraph()
    wiring.add_nodes_from(nodes)
    wiring.add_edges_from((s.layer, name) for name, node in nodes.items() for s in node.sources())
    groups = nx.condensation(wiring)
    members = {
        group: tuple(sorted(data["members"], key=position.__getitem__))
        for group, data in groups.nodes(data=True)
    }
    order: list[str] = []
    cycles: dict[str, tuple[str, ...]] = {}
    for group in nx.lexicographical_topological_sort(groups, lambda g: position[members[g][0]]):
        names = members[group]
        order += names
        if len(names) > 1 or wiring.has_edge(names[0], names[0]):
            cycles |= dict.fromkeys(names, names)
    return order, cycles
