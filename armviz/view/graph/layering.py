"""Sugiyama's method: a row for each card, a lane for its links in each row that they pass, and an
order within the rows that has few crossings. Nothing recurses, and each step has a budget.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

Link: TypeAlias = tuple[int, int]
Ranks: TypeAlias = list[list[int]]
Neighbours: TypeAlias = list[list[int]]

_MOST_LANES = 12_000
"""Besides one for each card. Past this, the longest links get none."""
_MOST_SWEEPS, _PATIENCE = 12, 3
_SWEEP_BUDGET = 200_000
"""The vertices and links that all sweeps may visit. A large graph gets fewer sweeps, or none."""


class _Order(NamedTuple):
    rows: Ranks
    crossings: int


class Layering:
    """Vertices below `count` are cards, and the others lanes. Every edge joins adjacent rows."""

    def __init__(self, count: int, links: Sequence[Link], gates: Collection[int] = ()) -> None:
        """Every link points from a lower number to a higher. `gates` go to the top or bottom."""
        self._rank = rank = _ranks(count, links)
        if gates:
            inner = [row for vertex, row in enumerate(rank) if vertex not in gates]
            sources, top, bottom = {source for source, _ in links}, min(inner) - 1, max(inner) + 1
            for gate in gates:
                rank[gate] = top if gate in sources else bottom
        self.parents: Neighbours = [[] for _ in range(count)]
        self._children: Neighbours = [[] for _ in range(count)]
        last_lanes: dict[int, int] = {}
        for source, target in _with_room(links, rank):
            above = last_lanes.get(source, source)
            for row in range(rank[above] + 1, rank[target]):
                self._children[above].append(len(rank))
                self.parents.append([above])
                self._children.append([])
                last_lanes[source] = above = len(rank)
                rank.append(row)
            self._children[above].append(target)
            self.parents[target].append(above)
        self._position = [0] * len(rank)
        self._sweeps = min(_SWEEP_BUDGET // (len(rank) + len(links) + 1), _MOST_SWEEPS)

    def parts(self) -> Iterator[Ranks]:
        """The rows of each connected part, in the order of their first cards."""
        placed: set[int] = set()
        for start in range(len(self._rank)):
            if start not in placed:
                best = self._untangled(start, mirrored=False)
                if best.crossings and self._sweeps == _MOST_SWEEPS:  # Sweeps can get stuck.
                    other = self._untangled(start, mirrored=True)
                    best = other if other.crossings < best.crossings else best
                placed.update(*best.rows)
                yield best.rows

    def _untangled(self, start: int, *, mirrored: bool) -> _Order:
        """Sweep up and down in turn while that helps, and keep the order that crosses least."""
        rows = self._walk(start, mirrored)
        wide = [row for row in rows if len(row) > 1 and self._sweeps]
        best, in_vain = _Order([*map(list.copy, rows)], self._crossings(wide)), 0
        for sweep in range(self._sweeps):
            if not best.crossings or in_vain == _PATIENCE:
                break
            upwards = sweep % 2 != mirrored
            for row in reversed(wide) if upwards else wide:
                self._sort(row, self._children if upwards else self.parents)
            in_vain += 1
            if (crossings := self._crossings(wide)) < best.crossings:
                best, in_vain = _Order([*map(list.copy, rows)], crossings), 0
        return best

    def _walk(self, start: int, mirrored: bool) -> Ranks:
        """Depth first, which keeps each branch together."""
        rows, waiting, seen = defaultdict[int, list[int]](list), [start], set()
        step = 1 if mirrored else -1
        while waiting:
            if (vertex := waiting.pop()) not in seen:
                seen.add(vertex)
                row = rows[self._rank[vertex]]
                self._position[vertex] = len(row)
                row.append(vertex)
                waiting += self.parents[vertex][::step]
                waiting += self._children[vertex][::step]
        return [rows[rank] for rank in sorted(rows)]

    def _sort(self, row: list[int], neighbours: Neighbours) -> None:
        """By the mean position of each vertex's neighbours. One that has none keeps its place."""
        position, mean = self._position, dict[int, float]()
        for vertex in row:
            if len(near := neighbours[vertex]) == 1:
                mean[vertex] = position[near[0]]
            elif near:
                mean[vertex] = sum([position[each] for each in near]) / len(near)
        moving = iter(sorted(mean, key=mean.__getitem__))
        for at, old in enumerate(row):
            if old in mean:
                row[at] = vertex = next(moving)
                position[vertex] = at

    def _crossings(self, rows: Ranks) -> int:
        total, position, parents = 0, self._position, self.parents
        for row in rows:
            passed: list[int] = []
            for vertex in row:
                above = parents[vertex]
                for parent in above if len(above) < 2 else sorted(above, key=position.__getitem__):
                    at = bisect_right(passed, position[parent])
                    total += len(passed) - at
                    passed.insert(at, position[parent])
        return total


def _ranks(count: int, links: Sequence[Link]) -> list[int]:
    """Rows that keep links short: all sink to their consumers, and then those rise that gain."""
    producers: Neighbours = [[] for _ in range(count)]
    consumers: Neighbours = [[] for _ in range(count)]
    for source, target in links:
        producers[target].append(source)
        consumers[source].append(target)
    rank = [0] * count
    for card, above in enumerate(producers):
        if above:
            rank[card] = max([rank[each] for each in above]) + 1
    for card in reversed(range(count)):
        if below := consumers[card]:
            rank[card] = min([rank[each] for each in below]) - 1
    for card, above in enumerate(producers):
        if above and len(above) >= len(consumers[card]):
            rank[card] = max([rank[each] for each in above]) + 1
    return rank


def _with_room(links: Sequence[Link], rank: list[int]) -> list[Link]:
    """The links that get lanes, the shortest first. Those from one card share theirs."""
    budget, kept = _MOST_LANES + len(rank), []
    for source, target in sorted(links, key=lambda link: rank[link[1]] - rank[link[0]]):
        if (budget := budget - (rank[target] - rank[source] - 1)) < 0:
            break
        kept.append((source, target))
    return kept
