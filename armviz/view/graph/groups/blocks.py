"""Groups from the wiring alone. Each function labels the members of a graph, by their positions."""

import math
from collections.abc import Container, Iterable, Sequence

import networkx as nx
import numpy as np

from armviz.view.graph.groups.group import MOST_IN_GROUP

_MOST_HUBS, _LARGEST_BLOCK = 8, 40


def branching_blocks(graph: "nx.DiGraph[int]", cards: Sequence[int]) -> dict[int, int]:
    """From where the data forks to where it joins again: the biconnected components.

    A mask that feeds every layer, or a Concat of all heads, makes one component of the whole model.
    Such a hub is set aside, and the rest is searched again.
    """
    labels: dict[int, int] = {}
    waiting, half = [(set(graph), 0)], sum(cards) / 2
    for members, hubs in waiting:
        edges = ((a, b) for b in sorted(members) for a in graph.pred[b] if a in members)
        for block in nx.biconnected_components(nx.Graph(edges)):
            # The fork belongs to what came before.
            joined = {at for at in block if not block.isdisjoint(graph.pred[at])}
            if 1 < len(joined) <= _LARGEST_BLOCK and sum(cards[at] for at in joined) <= half:
                labels |= {at: max(joined) for at in joined if at not in labels}
            elif len(joined) > 1 and hubs < _MOST_HUBS:
                waiting.append((block - {_hub(graph, block)}, hubs + 1))
    return labels


def _hub(graph: "nx.DiGraph[int]", block: set[int]) -> int:
    """Of a block's first and last members, the one with the most edges in it."""

    def edges(at: int) -> int:
        before, after = (len(block.intersection(side[at])) for side in (graph.pred, graph.succ))
        return 0 if before and after else before + after

    return max(sorted(block), key=edges)


def chains(graph: "nx.DiGraph[int]", heads: Container[int], links: Iterable[int]) -> dict[int, int]:
    """Each of `links` goes with its one producer, if that is among `heads` and feeds no other."""
    labels: dict[int, int] = {}
    for at in sorted(links):
        head, *others = [*graph.pred[at]] or [-1]
        if (head in heads or head in labels) and not others and len(graph.succ[head]) == 1:
            labels[at] = labels.setdefault(head, head)
    return labels


def stage_starts(graph: "nx.DiGraph[int]", resizes: Sequence[bool], most: int) -> list[int]:
    """Where to cut the members into runs of like length, and at most so many if that is enough.

    Each cut moves to where few edges cross and, of such places, to a member that `resizes` data.
    """
    count = len(graph)
    stages = max(min(round(math.sqrt(count)), most), math.ceil(2 * count / MOST_IN_GROUP), 2)
    changes = np.zeros(count + 1)
    for a, b in graph.edges:
        changes[a + 1] += 1
        changes[b + 1] -= 1
    badness = 2 * changes.cumsum()[:count] - resizes
    step = count / stages
    starts = [0]
    for ideal in np.arange(1, stages) * step:
        near = np.arange(math.ceil(ideal - step / 2), math.ceil(ideal + step / 2))
        starts.append(int(near[np.argmin(badness[near] + abs(near - ideal) / step)]))
    return starts
