"""What a layer was part of when its model was made: an operator, and modules or name scopes."""

from armviz.core.ir.network import Network
from armviz.core.layer.node import Node, Origin


def next_step(network: Network, node: Node) -> str | None:
    """If a reader split an operator into several layers, the one that goes on from this one."""
    if node.origin is None or node.origin.tensors or not node.inputs:
        return None
    reader = next(iter(network.consumers(node.name)), None)
    return reader if reader and node.origin.is_of(network[reader].origin) else None


def scope_of(name: str, origin: Origin | None) -> tuple[str, ...]:
    """The enclosing scopes, outermost first: `("encoder", "layer.0", "attention")`.

    Where the file does not state them, they are read from the layer's name, or from its tensor's.
    """
    if origin is None:
        return _scope_in(name)
    return origin.scope or _scope_in(name) or _scope_in(next(iter(origin.tensors), ""))


def _scope_in(name: str) -> tuple[str, ...]:
    own = name.partition(";")[0]  # TFLite appends the names of the operators that it fused.
    return tuple(filter(None, own.split("/")[:-1]))
