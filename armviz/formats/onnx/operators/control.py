"""If, Loop and Scan, and the operators that ask an optional value for its tensor."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.layer.record import Flaw
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import Shape, compatible
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.importer.entries import FileTensor, Invalid, Unsupported, Use
from armviz.formats.importer.subgraphs import callable_subgraph
from armviz.formats.onnx.layer_writer import LayerWriter, Results, Value, export
from armviz.formats.onnx.operator import OnnxOperator, free_names, operator
from armviz.formats.onnx.protos import AttributeProto, GraphProto, TensorProto, helper, text
from armviz.formats.onnx.sequences import TensorSequence
from armviz.formats.onnx.tensors import TYPE_NUMBERS, described


@operator("If")
def if_(op: OnnxOperator) -> Use:
    branches, captured = op.subgraphs("then_branch", "else_branch")
    then, otherwise = map(callable_subgraph, branches)
    _check_output_count(op, len(then.outputs))
    return op.layer(L.If, op[0], *captured, then_branch=then, else_branch=otherwise)


@operator("Loop")
def loop(op: OnnxOperator) -> Use:
    given = [op[index] for index in range(2, len(op.inputs))]
    lists = [n for n, x in enumerate(given) if x.key in op.builder.sequences]
    carried = [x for n, x in enumerate(given) if n not in lists]
    joins = [_stack_instead(op, position) for position in reversed(lists)]
    counters = [TensorInfo((), DataType.Signed64), TensorInfo((), DataType.Boolean)]
    arguments = [*counters, *(_argument(x, None) for x in carried)]  # A round may change shapes.
    (body,), captured = op.subgraphs("body", arguments=arguments)
    flag = op.optional(1)
    _check_arguments(op, [None, _argument(flag, flag.shape) if flag else None, *arguments[2:]])
    _check_output_count(op, len(body.outputs) - 1)
    inputs = [op.optional(0), op.optional(1), *carried, *captured]
    first = len(body.outputs) - 1 - len(carried) - len(lists)
    axes = [(stack, axis) for stack, axis in enumerate(joins, first) if axis is not None]
    fields = {"body": callable_subgraph(body), "carried": len(carried), "concatenated": axes}
    order = [*(n for n in range(len(body.outputs) - 1) if n not in lists), *reversed(lists)]
    return op.layer(L.Loop, *inputs, **fields).giving(*map(order.index, range(len(order))))


def _stack_instead(op: OnnxOperator, position: int) -> int | None:
    """Turn a list that a Loop fills for a concatenation into the last of its body's stacks.

    Gives the axis along which the rounds' tensors are joined, unless that is a new one.
    """
    sequences, key = op.builder.sequences, op.output_keys[position]
    reader = op.builder.only_reader(key)
    if sequences[op[2 + position].key].tensors or not reader or reader.type != "ConcatFromSequence":
        raise Unsupported("a sequence in a loop must start empty and end in one concatenation")
    body = _without_append(op.attributes["body"].g, position)
    op.attributes["body"] = AttributeProto(type=AttributeProto.GRAPH, g=body)
    result, stacks = (FileTensor(op.builder, key),), reader.attribute("new_axis")
    sequences[key] = (
        TensorSequence(result, 0, drops_axis=True) if stacks else TensorSequence(result)
    )
    return None if stacks else int(reader.attribute("axis"))


def _without_append(original: GraphProto, position: int) -> GraphProto:
    """A copy of a Loop's body that gives the tensor which the original appends to a sequence."""
    body = deepcopy(original)
    before, after = body.input.pop(2 + position).name, body.output.pop(1 + position).name
    for node in body.node:
        inputs = [*filter(None, node.input)]
        if (node.op_type, inputs[:-1], node.output[:]) == ("SequenceInsert", [before], [after]):
            body.output.add(name=inputs[-1])
            body.node.remove(node)
            if free_names(body).keys().isdisjoint({before, after}):
                return body
            break
    raise Unsupported("a loop may only append one tensor a round to a sequence")


@operator("Scan")
def scan(op: OnnxOperator) -> Use:
    if op.opset < 9:
        return _batched_scan(op)
    inputs, scanned = [op[n] for n in range(len(op.inputs))], op.attribute("num_scan_inputs")
    fields = {
        name: op.attribute(f"scan_{name}", ())
        for name in ("input_axes", "input_directions", "output_axes", "output_directions")
    }
    carried = len(inputs) - scanned
    axes = dict(enumerate(fields["input_axes"] or [0] * min(scanned, len(inputs)), carried))
    arguments = [_argument(x, _without(x.shape, axes.get(n))) for n, x in enumerate(inputs)]
    (body,), captured = op.subgraphs("body", arguments=arguments)
    _check_arguments(op, arguments)
    _check_output_count(op, len(body.outputs))
    fields |= {"body": callable_subgraph(body), "carried": carried, "scanned": scanned}
    return op.layer(L.Scan, *inputs, *captured, **fields)


def _batched_scan(op: OnnxOperator) -> Use:
    """Opset 8 gives every tensor a batch axis, so it is a Scan over the batch of today's Scan."""
    if op.optional(0):
        raise Unsupported("sequence_lens is not implemented")
    inputs, scanned = [op[n] for n in range(1, len(op.inputs))], op.attribute("num_scan_inputs")
    carried = len(inputs) - scanned
    shapes = [x.shape and x.shape[1 if n < carried else 2 :] for n, x in enumerate(inputs)]
    arguments = [*map(_argument, inputs, shapes)]
    (body,), captured = op.subgraphs("body", arguments=arguments)
    _check_arguments(op, arguments)
    _check_output_count(op, len(body.outputs))
    fields = {
        "carried": carried,
        "scanned": scanned,
        "input_directions": op.attribute("directions", ()),
    }
    inner, entry = L.Scan(body=callable_subgraph(body), **fields), Network(body.options)
    names = [f"input{n}" for n in range(len(inputs) + len(captured))]
    for name, x in zip(names, (*inputs, *captured), strict=True):
        entry.add(Node(name, L.Input.of(x.info.with_shape(None))))
    entry.add(Node("scan", inner, {name: Handle(name) for name in names}))
    results = [Handle("scan", n) for n in range(len(body.outputs))]
    outer = L.Subgraph(entry, tuple(names), tuple(results))
    return op.layer(L.Scan, *inputs, *captured, body=outer, carried=0, scanned=len(inputs))


@operator("OptionalGetElement")
def optional_get_element(op: OnnxOperator) -> Use:
    return op.layer(L.Identity, op[0])


@operator("OptionalHasElement")
def optional_has_element(op: OnnxOperator) -> Use:
    """A tensor is always there. What has no tensor's type is a true optional, and is refused."""
    given = op.optional(0)
    is_there = given is not None and given.dtype is not None
    return op.layer(L.Identity, op.constant("answer", np.array(is_there)))


def _check_output_count(op: OnnxOperator, count: int) -> None:
    if len(op.node.output) != count:
        rule = f"it needs one output for each of its subgraph's {count}"
        raise Invalid(f"{rule}, but has {len(op.node.output)}", Code.OUTPUT_COUNT)


def _check_arguments(op: OnnxOperator, arguments: list[TensorInfo | None]) -> None:
    """A body's layers follow what it is passed, so its own declarations show nowhere else."""
    for stated, passed in zip(op.attributes["body"].g.input, arguments, strict=False):
        if not (passed and (declared := described(stated.type))):
            continue
        if declared.dtype is not passed.dtype or not compatible(declared.shape, passed.shape):
            name = text(stated.name)
            fault = f"its body declares {name} as {declared}, but is passed {passed}"
            op.flaws.append(Flaw(Code.DECLARED_SHAPE, fault, f"Declare {name} as it is passed"))


def _without(shape: Shape, axis: int | None) -> Shape:
    if not shape or axis is None:
        return shape
    return tuple(size for n, size in enumerate(shape) if n != axis % len(shape))


def _argument(x: FileTensor, shape: Shape) -> TensorInfo | None:
    """What a body is passed, unless a fault upstream hides the type."""
    try:
        return x.info.with_shape(shape)
    except Unsupported:
        return None


# Writing


def _subgraph(w: LayerWriter, field: str, captured: Sequence[Value | None]) -> GraphProto:
    return w.graph.subgraph(w.site, field, [x.name if x else "" for x in captured])


@export(L.If)
def write_if(w: LayerWriter) -> Results:
    condition, *captured = w.inputs
    branches = {field: _subgraph(w, field, captured) for field in ("then_branch", "else_branch")}
    return w.ops("If", w.layer.output_count(), condition, **branches)


@export(L.Loop)
def write_loop(w: LayerWriter) -> Results:
    """A stack that is joined along an axis of its own goes through a sequence."""
    layer, (trips, condition, *inputs) = w.layer, w.inputs
    carried, count = inputs[: layer.carried], layer.output_count()
    body, order = _subgraph(w, "body", inputs[layer.carried :]), [*range(count)]
    joins = {n: axis for n, axis in layer.concatenated if 0 <= n < count - layer.carried}
    for stack in joins:
        at = order.index(layer.carried + stack)
        dtype, part = w.site.outputs[order[at]].dtype, body.output.pop(1 + at)
        before, after = (
            helper.make_tensor_sequence_value_info(w.fresh("parts"), TYPE_NUMBERS[dtype], None)
            for _ in "ab"
        )
        body.node.append(helper.make_node("SequenceInsert", [before.name, part.name], [after.name]))
        body.input.append(before)
        body.output.insert(1 + len(carried), after)
        order.insert(len(carried), order.pop(at))
        carried.append(w.op("SequenceEmpty", dtype=TYPE_NUMBERS[dtype]))
    if condition is None and not layer.repeats(w.site):  # Left out, the body's would be ignored.
        condition = w.constant(np.ones([1] * len(body.input[1].type.tensor_type.shape.dim), bool))
    given = w.ops("Loop", count, trips, condition, *carried, body=body)
    results = [given[order.index(n)] for n in range(count)]
    for stack, axis in joins.items():
        at = layer.carried + stack
        results[at] = w.op("ConcatFromSequence", results[at], axis=axis)
    return results


@export(L.While)
def write_while(w: LayerWriter) -> Results:
    """The condition is written twice: before the loop, and at the end of its body."""
    body = _subgraph(w, "body", ())
    going = w.scalar(w.inline(_subgraph(w, "condition", w.inputs)))
    start = len(w.nodes)
    again = w.scalar(w.inline(_subgraph(w, "condition", [Value(x.name) for x in body.output])))
    body.node.extend(w.nodes[start:])
    del w.nodes[start:]
    body.output.insert(0, helper.make_tensor_value_info(again.name, TensorProto.BOOL, ()))
    for role, number in (("going", TensorProto.BOOL), ("round", TensorProto.INT64)):
        body.input.insert(0, helper.make_tensor_value_info(w.fresh(role), number, ()))
    return w.ops("Loop", w.layer.output_count(), None, going, *w.inputs, body=body)


@export(L.Scan)
def write_scan(w: LayerWriter) -> Results:
    w.require(9)
    layer, count = w.layer, w.layer.carried + w.layer.scanned
    lists = ("input_axes", "input_directions", "output_axes", "output_directions")
    settings = {f"scan_{name}": getattr(layer, name) or None for name in lists}
    settings |= {"body": _subgraph(w, "body", w.inputs[count:]), "num_scan_inputs": layer.scanned}
    return w.ops("Scan", layer.output_count(), *w.inputs[:count], **settings)
