"""If and Loop."""

from armviz import layers as L
from armviz.formats.importer.entries import Use
from armviz.formats.importer.subgraphs import callable_subgraph
from armviz.formats.onnx.operator import OnnxOperator, operator


@operator("If")
def if_(op: OnnxOperator) -> Use:
    branches, captured = op.subgraphs("then_branch", "else_branch")
    then, otherwise = map(callable_subgraph, branches)
    return op.layer(L.If, op[0], *captured, then_branch=then, else_branch=otherwise)


@operator("Loop")
def loop(op: OnnxOperator) -> Use:
    (body,), captured = op.subgraphs("body")
    inputs = [op.optional(0), op.optional(1), *op.inputs[2:]]
    carried = len(inputs) - 2
    return op.layer(L.Loop, *inputs, *captured, body=callable_subgraph(body), carried=carried)
