"""The checks of a layer against its node, which run again after every edit."""

import numpy as np

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.layer.record import Record
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import compatible, format_shape
from armviz.formats.onnx.checks.limits import LIMITS
from armviz.formats.onnx.checks.operands import check_operands
from armviz.formats.onnx.checks.opsets import check_exists
from armviz.formats.onnx.protos import (
    NodeProto,
    TypeProto,
    defs,
    helper,
    numpy_helper,
    shape_inference,
)
from armviz.formats.onnx.tensors import TYPE_NUMBERS, TYPES, described
from armviz.layers.standin import StandIn

_LONGEST_SETTING = 64


def check_layer(site: Site, operator: str, record: Record) -> None:
    check_exists(operator, record.version)
    check_operands(site, operator, record)
    if isinstance(site.layer, StandIn):
        if not site.errors:
            _check_stand_in(site, record)
    elif operator in LIMITS and not site.errors:
        LIMITS[operator](site, site.layer, record.version)


def _check_stand_in(site: Site, record: Record) -> None:
    """ONNX's own inference stands for the rules that armviz lacks."""
    for position, proto in _inferred(site, record).items():
        declared = site.node.declaration(position)
        if declared is None or proto.tensor_type.elem_type not in TYPES:
            continue
        info, label = described(proto) or declared, f"output {position}"
        if info.dtype is not declared.dtype:
            text = f"{label} must be {info.dtype}, but is declared {declared.dtype}"
            raise Fault(Code.OUTPUT_TYPE, text)
        if site.claim_holds and not compatible(info.shape, declared.shape):
            raise Fault(
                Code.DECLARED_SHAPE,
                f"a declared shape must equal the inferred one, but {label} is declared "
                f"{format_shape(declared.shape)} and ONNX infers {format_shape(info.shape)}",
            )


def _inferred(site: Site, record: Record) -> dict[int, TypeProto]:
    operands = {f"in{n}": site.operands.get(slot) for n, slot in enumerate(record.slots)}
    facts = {name: operand.fact for name, operand in operands.items() if operand}
    if not all(fact.typed and fact.info.dtype in TYPE_NUMBERS for fact in facts.values()):
        return {}
    values = {
        name: fact.value for name, fact in facts.items() if isinstance(fact.value, np.ndarray)
    }
    try:
        node = NodeProto.FromString(record.data)
        if any(attribute.HasField("g") for attribute in node.attribute):
            return {}
        node.input[:] = [name if name in facts else "" for name in operands]
        node.output[:] = [name and str(n) for n, name in enumerate(node.output)]
        found = shape_inference.infer_node_outputs(
            defs.get_schema(node.op_type, record.version, node.domain),
            node,
            {name: _type_of(fact) for name, fact in facts.items()},
            {name: numpy_helper.from_array(x) for name, x in values.items() if _is_setting(x)},
        )
    except shape_inference.InferenceError as error:
        why = " ".join(str(error).rpartition("Error]")[2].split()).rstrip(".")
        raise Fault(Code.SHAPE_MISMATCH, f"ONNX's inference refuses it: {why}") from None
    except Exception:  # It has no schema, or ONNX's C++ fails with one of many unrelated types.
        return {}
    return {int(name): proto for name, proto in found.items() if name}


def _type_of(fact: Fact) -> TypeProto:
    return helper.make_tensor_type_proto(TYPE_NUMBERS[fact.info.dtype], fact.info.shape)


def _is_setting(value: Array) -> bool:
    return value.dtype != object and value.size <= _LONGEST_SETTING
