"""IF and WHILE."""

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.tensors.shapes import format_shape
from armviz.formats.importer.entries import Use
from armviz.formats.importer.subgraphs import callable_subgraph
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.litert.file_checks import output_count
from armviz.formats.tflite.litert.kernel import kernel
from armviz.formats.tflite.operator import TfliteOperator, operator


def _plain_condition(site: Site) -> None:
    assert isinstance(site.layer, L.While)
    if (network := site.subgraphs.get("condition")) is not None:
        source = site.layer.condition.outputs[0]
        shape = network.site(source.layer).outputs[source.index].shape
        if len(shape or ()) > 1:
            text = f"in TFLite, the condition may have 1 axis at most, but is {format_shape(shape)}"
            site.report(Code.RANK, text, field="condition")


kernel("WHILE", L.While, "any", "input*:any", outputs="output*:any", checks=[_plain_condition])


@operator("IF")
def if_(op: TfliteOperator) -> Use:
    then, otherwise = (_subgraph(op, f"{name}_subgraph_index") for name in ("then", "else"))
    output_count(op, len(then.network.outputs), "as its branches have")
    return op.layer(L.If, *op.inputs, then_branch=then, else_branch=otherwise)


@operator("WHILE")
def while_(op: TfliteOperator) -> Use:
    condition, body = (_subgraph(op, f"{name}_subgraph_index") for name in ("cond", "body"))
    output_count(op, len(op.input_keys), "to match its inputs")
    return op.layer(L.While, *op.inputs, condition=condition, body=body)


def _subgraph(op: TfliteOperator, option: str) -> L.Subgraph:
    return callable_subgraph(op.subgraph(option))


@export(L.If, L.While)
def write_call(op: LayerWriter) -> None:
    inputs = [op[x.slot] for x in op.site.inputs]
    op.emit(op.layer.kind.upper(), inputs, **op.subgraph.subgraph_options(op.site))
