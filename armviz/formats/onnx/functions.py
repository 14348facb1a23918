"""What ONNX's definitions tell of an operator that has no entry: its body, or its outputs."""

from collections.abc import Hashable, Mapping
from typing import Any

from armviz.formats.importer.entries import FileTensor
from armviz.formats.onnx.operator import Namespace, OnnxOperator, operator
from armviz.formats.onnx.protos import (
    FunctionProto,
    NodeProto,
    TypeProto,
    checker,
    defs,
    opsets_of,
    shape_inference,
)
from armviz.formats.onnx.tensors import TYPE_NUMBERS


def call_namespace(op: OnnxOperator, function: FunctionProto) -> Namespace:
    """What the function's names mean in this call."""
    arguments = dict.fromkeys(function.input) | dict(
        zip(function.input, op.input_keys, strict=False)
    )
    results = zip(function.output, op.output_keys, strict=False)
    arguments |= {name: key for name, key in results if key is not None and name not in arguments}
    defaults = {each.name: each for each in function.attribute_proto}
    opsets = {**op.namespace.opsets, **opsets_of(function.opset_import)}
    return Namespace(opsets, defaults | op.attributes, arguments)


def standard_body(op: OnnxOperator) -> FunctionProto | None:
    """The definition of a standard operator, if it has one that is made of known operators."""
    schema: Any = op.schema
    if schema is None or not _has_body(schema):
        return None
    try:
        function: FunctionProto = FunctionProto.FromString(_serialized_body(op, schema))
        opsets = {**op.namespace.opsets, **opsets_of(function.opset_import)}
        if not function.node or not all(_is_known(node, opsets) for node in function.node):
            return None
    except Exception:  # ONNX's C++ refuses a malformed node with errors of many unrelated types.
        return None
    defaults = (known.default_value for known in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.type)
    return function


def output_types(op: OnnxOperator) -> dict[Hashable, TypeProto]:
    """What ONNX's own inference says of the outputs of a standard operator, by key."""
    if op.schema is None or any(each.HasField("g") for each in op.attributes.values()):
        return {}
    node = op.node
    try:
        given = zip(node.input, op.inputs, strict=True)
        inputs = {name: _type_of(operand, sized=True) for name, operand in given}
        found = shape_inference.infer_node_outputs(op.schema, _checked_node(op), inputs)
    except Exception:  # As in standard_body.
        return {}
    return {
        key: found[n] for n, key in zip(node.output, op.output_keys, strict=False) if n in found
    }


def _has_body(schema: Any) -> bool:
    return bool(schema.has_function or schema.has_context_dependent_function)


def _serialized_body(op: OnnxOperator, schema: Any) -> bytes:
    node = _checked_node(op)
    if schema.has_function:
        version = _nearest(schema.function_opset_versions, op.opset)
        return bytes(schema.get_function_with_opset_version(version))
    version = _nearest(schema.context_dependent_function_opset_versions, op.opset)

    def body(sized: bool) -> bytes:
        types = [_type_of(operand, sized=sized).SerializeToString() for operand in op.inputs]
        define = schema.get_context_dependent_function_with_opset_version
        return bytes(define(version, node.SerializeToString(), types))

    return body(sized=False) or body(sized=True)  # Some need a size, such as a Conv's groups.


def _checked_node(op: OnnxOperator) -> NodeProto:
    """The node with its attributes resolved. Raises unless it fits its schema."""
    source = op.node
    node = NodeProto(
        op_type=source.op_type, domain=op.domain, input=source.input, output=source.output
    )
    for name, attribute in op.attributes.items():
        node.attribute.append(attribute)
        node.attribute[-1].name = name
    context = checker.C.CheckerContext()
    context.ir_version = checker.DEFAULT_CONTEXT.ir_version
    context.opset_imports = {"": op.opset, **op.namespace.opsets}
    checker.check_node(node, context)
    return node


def _nearest(versions: list[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def _type_of(operand: FileTensor | None, *, sized: bool = False) -> TypeProto:
    """The type and rank. A body that is not told the sizes still follows an edit of them."""
    proto = TypeProto()
    if operand is not None:
        proto.tensor_type.elem_type = TYPE_NUMBERS[operand.dtype]
        if operand.shape is not None:
            proto.tensor_type.shape.SetInParent()
            for size in operand.shape:
                proto.tensor_type.shape.dim.add(dim_value=size if sized and size else None)
    return proto


def _is_known(node: NodeProto, opsets: Mapping[str, int]) -> bool:
    if node.op_type == "Constant" or node.op_type in operator.table:
        return True
    return _has_body(defs.get_schema(node.op_type, opsets.get(node.domain, 1), node.domain))
