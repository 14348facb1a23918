"""Finding layers by name, type or regular expression."""

import re

from armviz.core.boundary import Constant
from armviz.core.network import Network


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

    def remoteness(name: str) -> tuple[bool, bool, bool]:
        layer = network[name].layer
        is_of_type = query.casefold() in (layer.kind.casefold(), layer.title.casefold())
        return name != query, not is_of_type, isinstance(layer, Constant)

    return sorted(matches, key=remoteness)


def _matches(network: Network, pattern: str) -> list[str]:
    found = re.compile(pattern, re.IGNORECASE).search
    return [
        node.name
        for node in network
        if found(node.name)
        or found(node.layer.kind)
        or found(node.layer.title)
        or (node.origin and found(node.origin.operator))
    ]
