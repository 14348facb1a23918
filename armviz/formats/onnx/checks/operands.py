"""The types of a node's tensors against its schema, and the ranks of those that hold settings."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import NOTHING_KNOWN, Fact, Operand
from armviz.core.inference.site import Site
from armviz.core.layer.record import Record
from armviz.core.tensors.dtypes import DataType, describe_types
from armviz.core.text import counted, listing
from armviz.formats.onnx.checks.nodes import subject
from armviz.formats.onnx.checks.schemas import Parameter, Schema, parameter_at, schema_of
from armviz.formats.onnx.tensors import TYPE_NAMES

# By operator and position. A field takes one number for a list of one, but ONNX Runtime does not.
_SCALAR, _LIST, _EITHER = (0,), (1,), (0, 1)
_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
_RANKS: dict[str, dict[int, tuple[int, ...]]] = {
    **{f"Reduce{name}": {1: _LIST} for name in _REDUCTIONS.split()},
    **{name: {1: _LIST} for name in ("Reshape", "Squeeze", "Tile", "TopK")},
    "Col2Im": {1: _LIST, 2: _LIST},
    "Conv": {2: _LIST},
    "ConvTranspose": {2: _LIST},
    "DFT": {1: _SCALAR, 2: _SCALAR},
    "DeformConv": {3: _LIST},
    "Dropout": {1: _SCALAR, 2: _SCALAR},
    "Expand": {1: _EITHER},
    "MatMulInteger": {2: _EITHER},
    "MaxUnpool": {2: _LIST},
    "OneHot": {2: _LIST},
    "QLinearConv": dict.fromkeys((1, 2, 4, 5, 6, 7), _EITHER) | {8: _LIST},
    "QLinearMatMul": dict.fromkeys((6, 7), _EITHER),
    "STFT": {3: _SCALAR},
    "Slice": dict.fromkeys((1, 2, 3, 4), _LIST),
    "Unsqueeze": {1: _EITHER},
    "com.microsoft.FusedConv": {2: _LIST},
    "com.microsoft.QLinearAdd": dict.fromkeys((1, 2, 4, 5, 6, 7), _SCALAR),
    "com.microsoft.QLinearAveragePool": dict.fromkeys((1, 2, 3, 4), _SCALAR),
    "com.microsoft.QLinearMul": dict.fromkeys((1, 2, 4, 5, 6, 7), _SCALAR),
}


class Misfit(NamedTuple):
    """A tensor that its parameter does not take. Outputs are counted on from the inputs."""

    code: Code
    position: int
    parameter: Parameter
    rival: int | None = None
    """The tensor that has bound the type parameter to another type."""


def misfits(
    operator: str, opset: int, inputs: Sequence[Fact], outputs: Sequence[Fact] = ()
) -> Sequence[Misfit]:
    dtypes = tuple([fact.info.dtype if fact.typed else None for fact in (*inputs, *outputs)])
    found = _type_misfits(operator, opset, dtypes, len(inputs))
    return [*found, *_rank_misfits(operator, opset, inputs)] if operator in _RANKS else found


def tensors_of(site: Site, record: Record) -> tuple[list[Operand | None], list[Fact], list[Fact]]:
    """In the node's own order: its operands, their facts, and those of its outputs."""
    operands = [site.operands.get(slot) or site.feeds.get(slot) for slot in record.slots]
    inputs = [x.fact if x else NOTHING_KNOWN for x in operands]
    facts = site.facts
    outputs = [facts[n] if 0 <= n < len(facts) else NOTHING_KNOWN for n in record.outputs]
    return operands, inputs, outputs


def check_operands(site: Site, operator: str, record: Record) -> None:
    operands, inputs, outputs = tensors_of(site, record)
    if not (found := misfits(operator, record.version, inputs, outputs)):
        return
    # That a field cannot take such a tensor only follows.
    slots = {record.slots[each.position] for each in found if each.position < len(inputs)}
    site.diagnostics = [
        each
        for each in site.diagnostics
        if each.code is not Code.FIELD_VALUE or each.slot not in slots
    ]
    # The layer's own rule may have said as much, and a wrong input explains a wrong output.
    stated = {error.code for error in site.errors}
    if Code.INPUT_TYPE in stated | {misfit.code for misfit in found}:
        stated.add(Code.OUTPUT_TYPE)
    for misfit in (each for each in found if each.code not in stated):
        site.record(_fault(misfit, operator, record.version, operands, [*inputs, *outputs]))
    if any(misfit.code is not Code.RANK for misfit in found):  # No later error follows from it.
        site.facts = tuple(Fact(fact.info, False, None, fact.certain) for fact in site.facts)


def allowed_types(schema: Schema, parameter: Parameter) -> frozenset[DataType]:
    names = schema.types[parameter.type]
    return frozenset(dtype for dtype, name in TYPE_NAMES.items() if name in names)


@lru_cache(maxsize=4096)
def _type_misfits(
    operator: str, opset: int, dtypes: tuple[DataType | None, ...], input_count: int
) -> tuple[Misfit, ...]:
    if (schema := schema_of(operator, opset)) is None:
        return ()
    found: list[Misfit] = []
    bound: dict[str, int] = {}
    refused: set[tuple[str, DataType]] = set()
    for position, dtype in enumerate(dtypes):
        if position < input_count:
            code, parameter = Code.INPUT_TYPE, parameter_at(schema.inputs, position)
        else:
            code, parameter = Code.OUTPUT_TYPE, parameter_at(schema.outputs, position - input_count)
        if not parameter or dtype not in TYPE_NAMES or (parameter.type, dtype) in refused:
            continue
        if dtype not in (allowed := allowed_types(schema, parameter)):
            if not allowed and code is Code.OUTPUT_TYPE:  # The reader holds it as a tensor.
                continue
            found.append(Misfit(code, position, parameter))
            if len(allowed) > 1:
                refused.add((parameter.type, dtype))
        elif parameter.option != "Mixed":
            first = bound.setdefault(parameter.type, position)
            if dtypes[first] is not dtype:
                found.append(Misfit(code, position, parameter, first))
    return tuple(found)


def _rank_misfits(operator: str, opset: int, inputs: Sequence[Fact]) -> Iterator[Misfit]:
    schema = schema_of(operator, opset)
    for position, ranks in _RANKS[operator].items():
        shape = inputs[position].info.shape if position < len(inputs) else None
        parameter = schema and parameter_at(schema.inputs, position)
        if parameter and shape is not None and len(shape) not in ranks:
            yield Misfit(Code.RANK, position, parameter)


def _fault(
    misfit: Misfit, operator: str, opset: int, operands: list[Operand | None], facts: list[Fact]
) -> Fault:
    code, position, parameter, rival = misfit
    blamed = [operands[n] for n in (position, rival) if n is not None and n < len(operands)]
    clashes = [operand.at() for operand in blamed if operand]

    def state(n: int) -> str:
        operand = operands[n] if n < len(operands) else None
        return f"{operand.name if operand else 'the output'} is {facts[n].info.dtype}"

    schema, name = schema_of(operator, opset), f"{parameter.name} of {subject(operator, opset)}"
    assert schema is not None
    if code is Code.RANK:
        *fewer, most = _RANKS[operator][position]
        axes = listing([*fewer, counted(most, "axis", "axes")], "or")
        text = f"the input {name} must have {axes}, but {blamed[0]}"
    elif rival is None:
        side = "input" if code is Code.INPUT_TYPE else "output"
        allowed = allowed_types(schema, parameter)
        wanted = describe_types(allowed) if allowed else "no plain tensor"
        text = f"the {side} {name} must be {wanted}, but {state(position)}"
    else:
        peers = [each.name for each in (*schema.inputs, *schema.outputs) if each[1] == parameter[1]]
        rule = f"{listing(peers)} of {operator} must have one data type"
        text = f"{rule}, but {state(rival)} and {state(position)}"
    return Fault(code, text, clashes=clashes)
