"""IF and WHILE."""

from armviz import layers as L
from armviz.formats.importer.entries import Use
from armviz.formats.importer.subgraphs import callable_subgraph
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
    return callable_subgraph(op.subgraph(option))
