"""Finding layers by their names, types and modules, or by their tensors' and outputs' names."""

import re
from collections.abc import Iterator

from armviz.core.execution.paths import LayerPath, network_at, networks_in
from armviz.core.ir.boundary import Constant
from armviz.core.ir.network import Network
from armviz.core.layer.node import Node


def search(model: Network, query: str) -> list[LayerPath]:
    """The layers that match, ignoring case: that name, then that type, and constants last.

    The query is looked for as it is typed, since names hold brackets and dots. If nothing has it,
    it is tried as a regular expression.
    """
    query = query.strip()
    if not query:
        return []
    matches = [*_matches(model, re.escape(query))]
    try:
        matches = matches or [*_matches(model, query)]
    except (re.error, OverflowError):
        return []

    def remoteness(path: LayerPath) -> tuple[bool, bool, bool]:
        network, name = network_at(model, path), path[-1]
        node, output = network[name], network.outputs.get(query)
        layer, tensors = node.layer, node.origin.tensors if node.origin else ()
        is_named = query in (name, *tensors) or (output is not None and output.layer == name)
        is_of_type = query.casefold() in (layer.kind.casefold(), layer.title.casefold())
        return not is_named, not is_of_type, isinstance(layer, Constant)

    return sorted(matches, key=remoteness)


def _matches(model: Network, pattern: str) -> Iterator[LayerPath]:
    found = re.compile(pattern, re.IGNORECASE).search
    for within, network in networks_in(model):
        outputs = {source.layer for name, source in network.outputs.items() if found(name)}
        for node in network:
            if node.name in outputs or any(map(found, search_words(node))):
                yield (*within, node.name)


def search_words(node: Node) -> tuple[str, ...]:
    origin = node.origin
    in_file = (origin.operator, ".".join(origin.scope), *origin.tensors) if origin else ()
    return node.name, node.layer.kind, node.layer.title, *in_file
