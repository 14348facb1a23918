"""IF and WHILE."""

from armviz import layers as L
from armviz.formats.importing import Unsupported, Use
from armviz.formats.tflite.operator import TfliteOperator, operator


@operator("IF")
def if_(op: TfliteOperator) -> Use:
    then, otherwise = (_subgraph(op, f"{name}_subgraph_index") for name in ("then", "else"))
    return op.layer(L.If, *op.inputs, then_branch=then, else_branch=otherwise)


@operator("WHILE")
def while_(op: TfliteOperator) -> Use:
    condition, body = (_subgraph(op, f"{name}_subgraph_index") for name in ("cond", "body"))
    return op.layer(L.While, *op.inputs, condition=condition, body=body)


def _subgraph(op: TfliteOperator, option: str) -> L.Subgraph:
    network = op.subgraph(option)
    for node in network:
        if isinstance(node.layer, L.StandIn) and node.layer.operator == "Input":
            raise Unsupported(f"in its subgraph, {node.layer.reason}")
        if node.origin and node.origin.operator.endswith("_VARIABLE"):
            raise Unsupported("a subgraph that shares resource variables is not implemented")
    return L.Subgraph.of(network)
