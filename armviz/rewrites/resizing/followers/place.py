"""What a layer is shown when the walk reaches it, and what it may answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from armviz.core.dims.dim import Dim, Whole
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Node
from armviz.core.tensors.shapes import ShapeLike
from armviz.rewrites.resizing.factors import Factors, Known
from armviz.rewrites.resizing.symbols import Change

Resize: TypeAlias = Callable[[Network, Mapping[str, ShapeLike], Set[Dim]], Network]
"""Of a subgraph, given its new shapes and the sizes among them that are batches."""


class Option(NamedTuple):
    """A layer whose fields may hold formulas. The first option that works is taken."""

    node: Node
    factors: Sequence[Factors] = ()
    """Of its output's axes."""
    added: Sequence[Node] = ()
    """New layers that feed it."""
    obstacle: str = ""
    """Why the layer is right only at the old size."""
    held: frozenset[str] | None = None
    """The symbols that the obstacle concerns, if not all."""


class UnclearError(Exception):
    """A number may or may not have stood for a size, and a wrong guess would go unnoticed.

    The arguments are those of `Place.obstacle`.
    """


@dataclass(frozen=True)
class Place:
    """A layer as the walk reaches it."""

    change: Change
    site: Site
    """As inferred from formulas, with the layer unchanged."""
    before: Site
    sources: Sequence[Site]
    """Of the layers that feed it, as the walk left them."""
    known: Known
    seen: dict[int, dict[Dim, tuple[int, int]]]
    """By old value, earlier tensors' formulas, with the rank and axis where each first was."""
    parts: dict[Dim, list[Whole]]
    """For each sum that an earlier layer made, its terms in their order."""
    resize: Resize

    @property
    def layer(self) -> Any:
        return self.site.layer

    @property
    def kept(self) -> Option:
        return Option(self.site.node)

    def with_fields(self, **fields: Any) -> Option:
        node = self.site.node
        if all(getattr(self.layer, name) == value for name, value in fields.items()):
            return self.kept
        unfed = {*fields, *node.layer.extra_feeds}
        inputs = {slot: source for slot, source in node.inputs.items() if slot not in unfed}
        return Option(replace(node, layer=node.layer.feed(fields, self.site), inputs=inputs))

    def as_layer(self, layer: Layer, **fields: Any) -> Option:
        node = self.site.node
        inputs = {layer.slots[0].name: self.site.input().source}
        return Option(
            replace(node, layer=layer.feed(fields, self.site), inputs=inputs, record=None)
        )

    def obstacle(self, reason: str, size: Whole | None = None) -> Option:
        """`size` cannot change, nor can the input's other sizes. A batch may, if it is not that."""
        if not isinstance(size, Dim):
            return Option(self.site.node, obstacle=reason)
        sizes = [n for x in self.site.data_inputs for n in x.fact.info.sizes or ()]
        names = size.names.union(*(n.names for n in sizes if isinstance(n, Dim)))
        held = names - (self.change.batches - size.names)
        return Option(self.site.node, obstacle=reason, held=held)

    def earlier(self, size: object, like: Whole, rank: int, axis: int) -> list[Dim]:
        """The formulas that a number may have stood for: those of `like`'s names, or its axis."""
        found = self.seen.get(size, {}) if isinstance(size, int) else {}
        if isinstance(like, Dim):
            return [formula for formula in found if formula.names == like.names]
        same_axis = [formula for formula, place in found.items() if place == (rank, axis)]
        return same_axis or ([] if size == 1 else [*found])


def in_step(choices: Sequence[list[Any]]) -> Iterator[tuple[Any, ...]]:
    """All the axes' first choices, then all their second ones, and so on."""
    for rank in range(max(map(len, choices), default=0)):
        yield tuple(own[min(rank, len(own) - 1)] for own in choices)
