"""Seeded faults, planted through the public editing methods."""

from typing import NamedTuple

import armviz as av
from armviz.core.layer.fields import entries, with_entry


class Planted(NamedTuple):
    layer: str
    method: str
    arguments: tuple
    fields: dict

    def apply(self, graph):
        getattr(graph, self.method)(*self.arguments, **self.fields)


def plant(graph, random, spared=()):
    """A change to a field, a declared shape or a connection of a layer that is not `spared`."""
    network = graph.snapshot()
    nodes = [node for node in network if node.inputs and node.name not in spared]
    kind = random.choice([_field, _declaration, _connection])
    while (planted := kind(network, random.choice(nodes), random)) is None:
        pass
    return planted


def _field(network, node, random):
    unused = node.layer.idle_fields() | set(node.inputs)
    numbers = [
        (name, index, entry)
        for name, field in node.layer.fields().items()
        if field.base in (int, bool) and name not in unused
        for index, entry in entries(getattr(node.layer, name))
        if entry is not None
    ]
    if not numbers:
        return None
    name, index, old = random.choice(numbers)
    new = not old if isinstance(old, bool) else old + random.choice([-2, -1, 1, 1, 2, 7])
    value = with_entry(getattr(node.layer, name), index, new)
    return Planted(node.name, "edit", (node.name,), {name: value})


def _declaration(network, node, random):
    info = network.info(av.Handle(node.name))
    if not info.shape or not info.size:
        return None
    axis = random.randrange(info.rank)
    shape = with_entry(info.shape, [axis], info.shape[axis] + random.randint(1, 3))
    return Planted(node.name, "declare", (node.name, info.with_shape(shape)), {})


def _connection(network, node, random):
    slot = random.choice([slot for slot, source in node.inputs.items() if source])
    names = [each.name for each in network]
    earlier = names[: names.index(node.name)]
    source = random.choice([None, *random.choices(earlier[-12:], k=3)])
    return Planted(node.name, "connect", (source, node.name, slot), {})
