"""Running a node's entry so that no fault of the node is lost in the layer made of it."""

from collections.abc import Callable, Hashable

from armviz.core.errors import UsageError
from armviz.core.inference.operand import NOTHING_KNOWN, Fact
from armviz.formats.importer.entries import Unsupported, Use
from armviz.formats.onnx.checks.nodes import NodeCheck
from armviz.formats.onnx.checks.operands import misfits
from armviz.formats.onnx.checks.structure import output_type_flaws
from armviz.formats.onnx.operator import Omitted, OnnxOperator
from armviz.formats.onnx.sequences import check_takes_sequences


def checked_use(
    entry: Callable[[OnnxOperator], Use], check: NodeCheck | None, op: OnnxOperator
) -> Use:
    if op.builder.sequences:
        check_takes_sequences(op)
    try:
        use = entry(op)
    except UsageError:  # A field did not take a constant, perhaps of the wrong rank.
        op.unfolded = faulty_inputs(op)
        if not op.unfolded or op.builder.has_steps:
            raise
        use = entry(op)
    if len(_wired(use)) < len(op.input_keys):
        use = _with_faulty_inputs(entry, op, use)
    if check:
        op.check_all_read()
        op.flaws += check.flaws(is_stand_in=False, has_open_slot=_has_open_slot(use))
    if use.types or op.given_by_steps:
        _check_declared_types(op, use)
    return use


def faulty_inputs(op: OnnxOperator) -> set[int]:
    """The positions of those that take part in a fault of type or rank."""
    found = misfits(op.type, op.opset, input_facts(op))
    return {n for misfit in found for n in (misfit.position, misfit.rival) if n is not None}


def input_facts(op: OnnxOperator) -> list[Fact]:
    def fact(key: Hashable) -> Fact:
        try:
            return NOTHING_KNOWN if key is None else op.builder.fact(key)
        except Unsupported:
            return NOTHING_KNOWN

    return [NOTHING_KNOWN if key in op.builder.sequences else fact(key) for key in op.input_keys]


def _has_open_slot(use: Use) -> bool:
    required = {slot.name for slot in use.layer.slots if not (slot.optional or slot.many)}
    is_omitted = any(isinstance(operand.key, Omitted) for operand in use.inputs.values())
    return is_omitted or not required <= use.inputs.keys()


def _wired(use: Use) -> set[int]:
    return {x.position for x in use.inputs.values() if x.position is not None}


def _with_faulty_inputs(entry: Callable[[OnnxOperator], Use], op: OnnxOperator, use: Use) -> Use:
    """A faulty constant is not folded into a field, so that it can be seen and mended."""
    op.unfolded = faulty = faulty_inputs(op)
    if op.builder.has_steps:  # A step reports a missing tensor, but knows no schema.
        is_shown = not faulty
    else:
        use = entry(op) if faulty else use
        missing = {n for n, key in enumerate(op.input_keys) if key and not op.builder.has(key)}
        is_shown = faulty | missing <= _wired(use)
    if not is_shown:
        raise Unsupported("it had a faulty input when it was read")
    return use


def _check_declared_types(op: OnnxOperator, use: Use) -> None:
    types = dict(enumerate(use.types if use.outputs is None else ()))
    types |= {index: operand.info for index, operand in op.given_by_steps.items()}
    for index, kind in types.items():
        if kind is not None and (declared := op.declared(index)):
            op.flaws += output_type_flaws(index, declared, kind)
