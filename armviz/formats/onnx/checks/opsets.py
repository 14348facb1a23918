"""A model's IR version and opsets, and the operators that each opset has."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import SupportsBytes

from armviz.core.errors import FormatError
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.layer.record import Flaw
from armviz.formats.onnx.checks.schemas import (
    NEWEST_OPSETS,
    domain_of,
    operator_names,
    schema_of,
    versions_of,
)
from armviz.formats.onnx.protos import (
    IR_VERSION,
    ONNX_RELEASE,
    DecodeError,
    ModelProto,
    helper,
    opsets_of,
)

_UPGRADE = f"that onnx {ONNX_RELEASE} knows. If the model is sound, upgrade the onnx package"


def header_of(model: ModelProto) -> bytes:
    header = ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
    return bytes(header.SerializeToString())


def parse_header(header: SupportsBytes) -> ModelProto:
    try:
        model: ModelProto = ModelProto.FromString(bytes(header))
    except DecodeError:
        raise FormatError("What the graph keeps of its ONNX file is damaged.") from None
    return model


def with_opset(header: SupportsBytes, opset: int) -> bytes:
    set_opset(model := parse_header(header), opset)
    return bytes(model.SerializeToString())


def set_opset(model: ModelProto, opset: int) -> None:
    """In its functions too, and with the IR version that the opset needs."""
    if "" not in opsets_of(model.opset_import):
        model.opset_import.add(domain="")
    for owner in (model, *model.functions):
        for each in owner.opset_import:
            if each.domain in ("", "ai.onnx"):
                each.version = opset
    needed = helper.find_min_ir_version_for([helper.make_opsetid("", opset)], True)
    model.ir_version = max(model.ir_version, needed)


def header_flaws(model: ModelProto) -> Iterator[Flaw]:
    if not 1 <= model.ir_version <= IR_VERSION:
        text = f"the model's IR version is {model.ir_version}, not one of 1 to {IR_VERSION} "
        yield Flaw(Code.OPERATOR, text + _UPGRADE)
    for domain, opset in opsets_of(model.opset_import).items():
        newest = NEWEST_OPSETS.get(domain, max(opset, 1))
        if not 1 <= opset <= newest:
            name = f"opset {opset} of {domain or 'ai.onnx'}"
            text = f"the model imports {name}, not one of 1 to {newest} "
            yield Flaw(Code.OPERATOR, text + _UPGRADE)


def import_flaw(operator: str) -> Flaw:
    """For an operator whose domain the model does not import. ONNX Runtime forgives its own."""
    domain = domain_of(operator) or "ai.onnx"
    text = f"a model must import each domain that it uses, but this one does not import {domain}"
    return Flaw(Code.OPERATOR, text, f"Import {domain}", is_error=not versions_of(operator))


def check_exists(operator: str, opset: int) -> None:
    """Other domains than ONNX's own may hold any operator."""
    if schema_of(operator, opset) or not 1 <= opset <= NEWEST_OPSETS.get(domain_of(operator), 0):
        return
    if versions := versions_of(operator):
        text = f"{operator} came in opset {versions[0].since}, but the model imports opset {opset}"
        raise Fault(Code.OPERATOR, text)
    names = operator_names()
    near = [name for name in names if name.endswith(f".{operator}")]
    near = near or get_close_matches(operator, names, n=1)
    hint = f", though there is {near[0]}" if near else ""
    raise Fault(Code.OPERATOR, f"ONNX has no operator {operator}{hint}")
