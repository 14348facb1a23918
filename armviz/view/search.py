"""Finding layers by name, type or regular expression."""

import re

from armviz.core.boundary import Constant
from armviz.core.network import Network


def search(network: Network, query: str) -> list[str]:
    """The layers that match, ignoring case: exact names, then layers that compute, then constants.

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
    return sorted(matches, key=lambda n: (n != query, isinstance(network[n].layer, Constant)))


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
