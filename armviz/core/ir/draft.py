"""A private copy of a network, for a long series of small edits."""

from collections.abc import Callable, Iterator

from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.node import Node

GAP = 2**32
"""Between the positions of two layers, so that new ones fit in with no sorting."""


class Draft(Network):
    """An edit or a question costs only as much as the layers that it touches.

    A `Network` copies its tables to survive an interrupt, and sorts and infers all of itself. A
    draft is dropped after an interrupt, and infers only as far as the layer that is asked about.
    """

    __slots__ = ("touched",)

    def __init__(self, network: Network) -> None:
        self.__dict__ = network.clone().__dict__
        self.touched: dict[str, bool] = {}
        """True for a layer that was added or edited, False if it went or only lost a consumer."""
        self._own()
        self._reorder(list(self._nodes))

    def __iter__(self) -> Iterator[Node]:
        return (self._nodes[name] for name in self.in_order(self._nodes))

    def position(self, name: str) -> int:
        """Greater than that of each of the layer's producers."""
        self._sort()
        return self._position[name]

    def site(self, name: str) -> Site:
        if self._stale or not self._sorted:
            self._infer_stale(up_to=self.position(self[name].name))
        return self._sites[self[name].name]

    def clone(self) -> Network:
        """An ordinary network, with each new layer just before its first consumer."""
        self._sorted = False
        return super().clone()

    def change(self, *edits: Callable[[Network], None]) -> None:
        self._own()
        for edit in edits:
            edit(self)

    def add(self, *nodes: Node) -> None:
        super().add(*nodes)
        for node in nodes:
            self._position[node.name] = self._first_place(node)
            self.touched[node.name] = True

    def update(self, node: Node) -> None:
        self._make_room(node)
        super().update(node)
        self.touched[node.name] = True

    def _unlink(self, node: Node) -> None:
        super()._unlink(node)
        for name in (node.name, *(source.layer for source in node.sources())):
            self.touched.setdefault(name, False)

    def _first_place(self, node: Node) -> int:
        return 1 + max((self._position.get(x.layer, 0) for x in node.sources()), default=0)

    def _make_room(self, node: Node) -> None:
        """Move a layer behind its new sources, and its consumers behind it."""
        sources = {source.layer for source in node.sources()}
        waiting = [(node.name, self._first_place(node))]
        while waiting and not self._cycles:
            name, place = waiting.pop()
            if self._position[name] >= place:
                continue
            if name in sources:
                self._sorted = False  # A new cycle.
                return
            self._position[name] = place
            waiting += [(consumer, place + 1) for consumer in self.consumers(name)]

    def _reorder(self, order: list[str]) -> None:
        super()._reorder(order)
        self._position = {name: at * GAP for at, name in enumerate(order, 1)}
        self._last_position = len(order) * GAP  # A clone adds its layers after this.
