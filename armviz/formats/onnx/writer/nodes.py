"""Copying a source's nodes under new names, and putting a graph's nodes in order."""

from collections.abc import Mapping, Sequence
from copy import deepcopy

from armviz.core.ir.ordering import producers_first
from armviz.formats.onnx.operator import OnnxOperator, free_names
from armviz.formats.onnx.protos import GraphProto, NodeProto


def copy_of(
    op: OnnxOperator, reads: Sequence[str], outputs: Sequence[str], *, as_understood: bool
) -> NodeProto:
    """`reads` names its inputs, and then the tensors that its subgraphs capture.

    `as_understood` takes the attributes as the reader did: mended, and with a call's filled in.
    """
    node, count = deepcopy(op.node), len(op.input_keys)
    node.input[:] = reads[:count]
    node.output[:] = outputs
    if as_understood:
        graphs = {each.name: each for each in op.node.attribute if each.HasField("g")}
        del node.attribute[:]
        for name, attribute in op.attributes.items():
            node.attribute.append(graphs.get(name, attribute))
            node.attribute[-1].name = name
    else:
        node.output.extend([""] * (len(op.node.output) - len(outputs)))
    captured = {old: new for old, new in zip(op.captured, reads[count:], strict=True) if old != new}
    if captured:
        for graph in _graphs(node):
            _rename_captured(graph, captured)
    return node


def _graphs(node: NodeProto) -> list[GraphProto]:
    return [each.g for each in node.attribute if each.HasField("g")]


def _rename_captured(graph: GraphProto, names: Mapping[str, str]) -> None:
    names = {name: names[name] for name in free_names(graph) if name in names}
    for output in graph.output:
        output.name = names.get(output.name, output.name)
    rename_inputs(graph.node, names)


def rename_inputs(nodes: Sequence[NodeProto], names: Mapping[str, str]) -> None:
    for node in nodes:
        node.input[:] = [names.get(name, name) for name in node.input]
        for graph in _graphs(node):
            _rename_captured(graph, names)


def reads_of(node: NodeProto) -> list[str]:
    return [*node.input, *(name for graph in _graphs(node) for name in free_names(graph))]


def in_order(nodes: Sequence[NodeProto]) -> tuple[list[NodeProto], bool]:
    """Producers first, and otherwise as given; and whether there is a cycle."""
    producer = {name: n for n, node in enumerate(nodes) for name in node.output if name}
    order, is_cyclic = producers_first(
        range(len(nodes)), lambda n: [producer[x] for x in reads_of(nodes[n]) if x in producer]
    )
    return [nodes[n] for n in order], is_cyclic


def name_apart(nodes: Sequence[NodeProto]) -> None:
    wanted, used = {node.name for node in nodes}, set[str]()
    for node in nodes:
        if node.name and node.name in used:
            while node.name in wanted:
                node.name += "_"
            wanted.add(node.name)
        used.add(node.name)
