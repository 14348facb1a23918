"""If."""

from armviz import layers as L
from armviz.formats.importing import Use
from armviz.formats.onnx.operator import OnnxOperator, operator


@operator("If")
def if_(op: OnnxOperator) -> Use:
    branches, captured = op.subgraphs("then_branch", "else_branch")
    then, otherwise = map(L.Subgraph.of, branches)
    return op.layer(L.If, op[0], *captured, then_branch=then, else_branch=otherwise)
