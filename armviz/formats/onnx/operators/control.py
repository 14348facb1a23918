"""If and Loop."""

from armviz import layers as L
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import Shape
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.importer.entries import FileTensor, Unsupported, Use
from armviz.formats.importer.subgraphs import callable_subgraph
from armviz.formats.onnx.operator import OnnxOperator, operator


@operator("If")
def if_(op: OnnxOperator) -> Use:
    branches, captured = op.subgraphs("then_branch", "else_branch")
    then, otherwise = map(callable_subgraph, branches)
    return op.layer(L.If, op[0], *captured, then_branch=then, else_branch=otherwise)


@operator("Loop")
def loop(op: OnnxOperator) -> Use:
    carried = [op[index] for index in range(2, len(op.inputs))]
    counters = [TensorInfo((), DataType.Signed64), TensorInfo((), DataType.Boolean)]
    arguments = [*counters, *(_argument(x, None) for x in carried)]  # A round may change shapes.
    (body,), captured = op.subgraphs("body", arguments=arguments)
    inputs = [op.optional(0), op.optional(1), *carried, *captured]
    return op.layer(L.Loop, *inputs, body=callable_subgraph(body), carried=len(carried))


def _argument(x: FileTensor, shape: Shape) -> TensorInfo | None:
    """What a body is passed, unless a fault upstream hides the type."""
    try:
        return x.info.with_shape(shape)
    except Unsupported:
        return None
