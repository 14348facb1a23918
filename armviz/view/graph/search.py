"""Finding layers by their names and types, or by the names of their tensors and outputs."""

import re

from armviz.core.ir.boundary import Constant
from armviz.core.ir.network import Network
from armviz.core.layer.node import Node


def search(network: Network, query: str) -> list[str]:
    """The layers that match, ignoring case: that name, then that type, and constants last.

    The query is looked for as it is typed, since names hold brackets and dots. If nothing has it,
    it is tried as a regular expression.
    """
    query = query.strip()
    if not query:
        return []
    matches = _matches(network, re.escape(query))
    try:
        matches = matches or _matches(network, query)
    except (re.error, OverflowError):
        return []
    output = network.outputs.get(query)

    def remoteness(name: str) -> tuple[bool, bool, bool]:
        node = network[name]
        layer, tensors = node.layer, node.origin.tensors if node.origin else ()
        is_named = query in (name, *tensors) or (output is not None and output.layer == name)
        is_of_type = query.casefold() in (layer.kind.casefold(), layer.title.casefold())
        return not is_named, not is_of_type, isinstance(layer, Constant)

    return sorted(matches, key=remoteness)


def _matches(network: Network, pattern: str) -> list[str]:
    found = re.compile(pattern, re.IGNORECASE).search
    outputs = {source.layer for name, source in network.outputs.items() if found(name)}
    return [node.name for node in network if node.name in outputs or any(map(found, _words(node)))]


def _words(node: Node) -> tuple[str, ...]:
    in_file = (node.origin.operator, *node.origin.tensors) if node.origin else ()
    return node.name, node.layer.kind, node.layer.title, *in_file
