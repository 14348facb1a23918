"""A node's attributes and its numbers of inputs and outputs, against its schema."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from typing import TYPE_CHECKING

from armviz.core.inference.diagnostics import Code
from armviz.core.layer.record import Flaw
from armviz.core.text import counted
from armviz.formats.onnx.checks.schemas import (
    Parameter,
    Schema,
    parameter_at,
    schema_of,
    versions_of,
)
from armviz.formats.onnx.protos import AttributeProto

if TYPE_CHECKING:
    from armviz.formats.onnx.operator import OnnxOperator

_KINDS: dict[int, str] = {
    AttributeProto.INT: "an integer",
    AttributeProto.INTS: "a list of integers",
    AttributeProto.FLOAT: "a float",
    AttributeProto.FLOATS: "a list of floats",
    AttributeProto.STRING: "a string",
    AttributeProto.STRINGS: "a list of strings",
    AttributeProto.TENSOR: "a tensor",
    AttributeProto.GRAPH: "a graph",
}
_SUCCESSORS = {"Upsample": "Resize", "Scatter": "ScatterElements"}
_INPUT_NAMES = {"value": "constant_value"}
"""Of attributes that became inputs under another name."""
# Their schemas allow any other attribute, which the Python bindings do not show.
_OPEN_ATTRIBUTES = frozenset({"LayerNormalization", "SimplifiedLayerNormalization"})


class NodeCheck:
    """Made before a node is read, to set right what it can, and asked for flaws afterwards."""

    def __init__(self, op: "OnnxOperator", schema: Schema) -> None:
        self._op, self._schema = op, schema
        self._subject = subject(op.type, op.opset)
        self._later = [each for each in versions_of(op.type) if each.since > op.opset]
        inputs = [each.name.lower() for each in schema.inputs]
        unknown = [name for name in op.attributes if not _takes(op.type, schema, name)]
        self._moved = [name for name in unknown if _INPUT_NAMES.get(name, name) in inputs]
        """Attributes that the opset takes as inputs."""
        self._unknown = [self._unknown_attribute(n) for n in unknown if n not in self._moved]
        self._flaws = [*self._attribute_types(), *self._extra_inputs(), *self._outputs()]

    def flaws(self, *, is_stand_in: bool, has_open_slot: bool = False) -> list[Flaw]:
        flaws = [*self._deprecation(), *self._flaws, *self._missing_attributes()]
        if not has_open_slot:  # Otherwise the layer says so itself, until it is connected.
            flaws += self._missing_inputs()
        flaws += map(self._moved_attribute, self._moved)
        if is_stand_in:  # It has no fields from which to write its node again.
            flaws = [replace(flaw, remedy="", in_settings=False) for flaw in flaws]
        return [*self._unknown, *flaws]

    def _deprecation(self) -> Iterator[Flaw]:
        if self._schema.is_deprecated:
            kind, since = self._op.type, self._schema.since
            text = f"{kind} was withdrawn in opset {since}, and the model imports {self._op.opset}"
            remedy = f"Replace {kind} with {_SUCCESSORS[kind]}" if kind in _SUCCESSORS else ""
            yield Flaw(Code.OPERATOR, text, remedy, in_settings=True)

    def _unknown_attribute(self, name: str) -> Flaw:
        """The node is read without it, unless it is from a later opset and changes the result."""
        op, text = self._op, f"{self._subject} has no attribute {name}"
        since = next((each.since for each in self._later if name in each.attributes), None)
        if since:
            text += f", which came in opset {since}"
            if not op.has_default(name, since):
                return Flaw(Code.ATTRIBUTE, text, in_settings=True, until_version=since)
        elif near := get_close_matches(
            name, self._schema.attributes.keys() - op.attributes, 1, 0.85
        ):
            op.attributes[near[0]] = op.attributes.pop(name)
            text += f", though it has {near[0]}"
            return Flaw(Code.ATTRIBUTE, text, f"Rename the attribute {name} to {near[0]}")
        del op.attributes[name]
        return Flaw(Code.ATTRIBUTE, text, f"Drop the attribute {name}", until_version=since)

    def _moved_attribute(self, name: str) -> Flaw:
        text = f"{self._subject} takes {name} as an input, but the node has it as an attribute"
        return Flaw(Code.ATTRIBUTE, text, f"Pass {name} as an input", in_settings=True)

    def _attribute_types(self) -> Iterator[Flaw]:
        op = self._op
        for name, given in [*op.attributes.items()]:
            if (wanted := self._schema.attributes.get(name, given.type)) == given.type:
                continue
            kind, actual = (_KINDS.get(each, "of another kind") for each in (wanted, given.type))
            text = f"the attribute {name} of {op.type} must be {kind}, but is {actual}"
            remedy = ""
            if (converted := _converted(given, wanted)) is not None:
                op.attributes[name], remedy = converted, f"Store {name} as {kind}"
            yield Flaw(Code.ATTRIBUTE, text, remedy, in_settings=True)

    def _missing_attributes(self) -> Iterator[Flaw]:
        for name in self._schema.required:
            if name not in self._op.attributes and name not in self._as_inputs():
                text = f"{self._subject} needs the attribute {name}, but the node has none"
                yield Flaw(Code.ATTRIBUTE, text, in_settings=True)

    def _as_inputs(self) -> list[str]:
        """The names that a later opset has for the node's surplus inputs."""
        surplus = slice(self._schema.input_counts[1], len(self._op.input_keys))
        later = (each.inputs[surplus] for each in reversed(self._later))
        return [each.name.lower() for each in next(filter(None, later), ())]

    def _extra_inputs(self) -> Iterator[Flaw]:
        op, most = self._op, self._schema.input_counts[1]
        if (count := len(op.input_keys)) <= most:
            return
        text = f"{self._subject} takes at most {counted(most, 'input')}, but the node has {count}"
        names, remedy = self._as_inputs(), ""
        if not names:
            remedy = f"Keep only {counted(most, 'input')}"
            op.input_keys, op.reads = op.input_keys[:most], [*op.reads[:most], *op.reads[count:]]
        elif names[0] in self._schema.attributes:
            text += f": there, {names[0]} is an attribute"
            if all(op.builder.is_stored(key) for key in op.input_keys[most:]):
                remedy = f"Pass {' and '.join(names)} by attribute"
        since = next((each.since for each in self._later if count <= each.input_counts[1]), None)
        yield Flaw(Code.INPUT_COUNT, text, remedy, in_settings=bool(names), until_version=since)

    def _missing_inputs(self) -> Iterator[Flaw]:
        given = [key is not None for key in self._op.input_keys]
        for position, name in _lacking(self._schema.inputs, self._schema.input_counts[0], given):
            if name.lower() not in self._moved:
                text = f"{self._subject} needs input {position}, {name}, but the node has none"
                yield Flaw(Code.INPUT_COUNT, text, in_settings=True)

    def _outputs(self) -> Iterator[Flaw]:
        op, (least, most) = self._op, self._schema.output_counts
        if (count := len(op.output_names)) > most:
            text = f"{self._subject} gives at most {counted(most, 'output')}, but the node has"
            is_read = any(map(op.uses_output, range(most, count)))
            remedy = "" if is_read else f"Keep only {counted(most, 'output')}"
            if not is_read:
                op.set_outputs(op.output_keys[:most])
            yield Flaw(Code.OUTPUT_COUNT, f"{text} {count}", remedy)
        for position, name in _lacking(self._schema.outputs, least, [*map(bool, op.output_names)]):
            text = f"{self._subject} needs output {position}, {name}, but the node has none"
            yield Flaw(Code.OUTPUT_COUNT, text, f"Give it the output {name}")


def check_of(op: "OnnxOperator") -> NodeCheck | None:
    """None for a node that fits its schema, or has none. Only a misfit takes any time."""
    attributes = tuple([(name, each.type) for name, each in op.attributes.items()])
    inputs = tuple([key is not None for key in op.input_keys])
    schema = _misfit(op.type, op.opset, attributes, inputs, tuple(map(bool, op.output_names)))
    return NodeCheck(op, schema) if schema else None


def subject(operator: str, opset: int) -> str:
    return operator if "." in operator else f"{operator} in opset {opset}"


@lru_cache(maxsize=4096)
def _misfit(
    operator: str,
    opset: int,
    attributes: tuple[tuple[str, int], ...],
    inputs: tuple[bool, ...],
    outputs: tuple[bool, ...],
) -> Schema | None:
    if (schema := schema_of(operator, opset)) is None:
        return None
    fits = (
        not schema.is_deprecated
        and all(schema.attributes.get(name) == kind for name, kind in attributes)
        and dict(attributes).keys() >= set(schema.required)
        and len(inputs) <= schema.input_counts[1]
        and len(outputs) <= schema.output_counts[1]
        and not _lacking(schema.inputs, schema.input_counts[0], inputs)
        and not _lacking(schema.outputs, schema.output_counts[0], outputs)
    )
    return None if fits else schema


def _lacking(
    parameters: Sequence[Parameter], least: int, given: Sequence[bool]
) -> list[tuple[int, str]]:
    """The required ones that are not given, by position and name."""
    return [
        (position, each.name)
        for position in range(max(least, len(given)))
        if (each := parameter_at(parameters, position))
        and (each.option == "Variadic" or (position < least and each.option != "Optional"))
        and not (position < len(given) and given[position])
    ]


def _takes(operator: str, schema: Schema, attribute: str) -> bool:
    return (
        attribute in schema.attributes or operator in _OPEN_ATTRIBUTES or attribute.startswith("__")
    )


def _converted(given: AttributeProto, wanted: int) -> AttributeProto | None:
    """The same numbers as another kind of attribute, if it can hold them."""
    by_kind: dict[int, Sequence[float]] = {
        AttributeProto.INT: [given.i],
        AttributeProto.INTS: given.ints,
        AttributeProto.FLOAT: [given.f],
        AttributeProto.FLOATS: given.floats,
    }
    if given.type not in by_kind:
        return None
    numbers = by_kind[given.type]
    whole = [int(number) for number in numbers if number % 1 == 0 and abs(number) < 2**63]
    match wanted:
        case AttributeProto.INT if len(numbers) == len(whole) == 1:
            return AttributeProto(type=AttributeProto.INT, i=whole[0])
        case AttributeProto.INTS if len(numbers) == len(whole):
            return AttributeProto(type=AttributeProto.INTS, ints=whole)
        case AttributeProto.FLOAT if len(numbers) == 1:
            return AttributeProto(type=AttributeProto.FLOAT, f=numbers[0])
        case AttributeProto.FLOATS:
            return AttributeProto(type=AttributeProto.FLOATS, floats=numbers)
    return None
