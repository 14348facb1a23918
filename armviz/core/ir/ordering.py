"""Topological order, for graphs that may have cycles."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

from armviz.core.layer.node import Node

Item = TypeVar("Item", bound=Hashable)


def producers_first(
    items: Iterable[Item], producers: Callable[[Item], Iterable[Item]]
) -> tuple[list[Item], bool]:
    """The items, late producers moved ahead of their consumers; and whether there is a cycle."""
    placed: dict[Item, None] = {}
    cyclic = False
    for item in items:
        path = {} if item in placed else {item: iter(producers(item))}
        while path:
            for producer in path[next(reversed(path))]:
                if producer in path:
                    cyclic = True
                elif producer not in placed:
                    path[producer] = iter(producers(producer))
                    break
            else:
                placed[path.popitem()[0]] = None
    return list(placed), cyclic


def sort_layers(nodes: Mapping[str, Node]) -> tuple[list[str], dict[str, tuple[str, ...]]]:
    """The names with producers first, else in their present order; and each name's cycle."""
    order, cyclic = producers_first(nodes, lambda name: [s.layer for s in nodes[name].sources()])
    return _sort_with_cycles(nodes) if cyclic else (order, {})


def _sort_with_cycles(nodes: Mapping[str, Node]) -> tuple[list[str], dict[str, tuple[str, ...]]]:
    import networkx as nx  # Slow to import, and only a cycle brings us here.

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
