"""What the writers that patch a file ask about a node."""

from armviz import layers as L
from armviz.core.layer.node import Node


def tensor_role(node: Node) -> str:
    """Input or Constant, for a layer that is only a tensor in a file, even of an unknown type."""
    if isinstance(node.layer, L.StandIn) and not node.origin:
        return node.layer.operator if node.layer.operator in ("Input", "Constant") else ""
    if isinstance(node.layer, L.Input):
        return "Input"
    return "Constant" if isinstance(node.layer, L.Constant) and not any(node.sources()) else ""


def same_bytes(first: Node, second: Node) -> bool:
    """Whether both hold the same stored values, or neither holds any."""
    if first.data is None or second.data is None:
        return first.data is second.data
    x, y = first.data.array, second.data.array
    is_shared = x.__array_interface__ == y.__array_interface__
    return is_shared or (x.shape == y.shape and x.tobytes() == y.tobytes())
