"""ONNX's rules for a graph: each name is given once, and before it is read."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from armviz.core.inference.diagnostics import Code
from armviz.core.layer.record import Flaw
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import compatible, format_shape
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import counted
from armviz.formats.onnx.protos import FunctionProto, GraphProto, TypeProto
from armviz.formats.onnx.tensors import TYPES, described

if TYPE_CHECKING:
    from armviz.formats.onnx.operator import OnnxOperator


def check_tensors(operators: Sequence["OnnxOperator"], given: Collection[Hashable]) -> None:
    """Find tensors that are written twice, or too late. `given` are the inputs and initializers."""
    writers: dict[Hashable, OnnxOperator] = {}
    written = {*given}
    early: list[tuple[OnnxOperator, Hashable]] = []
    for position, op in enumerate(operators):
        if not written.issuperset(op.reads):
            early += [(op, key) for key in op.reads if key not in written]
        for key in filter(None, op.output_keys):
            if key in given:
                _set_apart(key, op, (), "is also an input or initializer of the graph")
                continue
            if (first := writers.get(key)) is not None:
                between = operators[first.index + 1 : position + 1]
                _set_apart(key, first, between, f"is written again by node {op.index} ({op.type})")
                early = [(reader, read) for reader, read in early if read != key]
            writers[key] = op
            written.add(key)
    for op, key in dict.fromkeys(early):
        if (writer := writers.get(key)) not in (None, op):
            op.flaws.append(_order_flaw(op, key, writer))


def check_names(operators: Sequence["OnnxOperator"]) -> None:
    """After the repeats have been numbered."""
    first: dict[str, OnnxOperator] = {}
    for op in operators:
        if (name := op.node.name) and (other := first.setdefault(name, op)) is not op:
            text = (
                f"each node needs a name of its own, but nodes {other.index} and {op.index} are "
                f"both named {other.name}"
            )
            op.flaws.append(Flaw(Code.DUPLICATE, text, f"Name it {op.name}"))


def input_flaws(graph: GraphProto) -> Iterator[Flaw]:
    """ONNX Runtime overlooks the repeats among initializers, but ONNX's checker does not."""
    held = Counter(each.name for each in graph.initializer)
    if held.pop("", 0):  # ONNX Runtime takes it for every input that is left out, and fails.
        is_read = any("" in node.input for node in graph.node)
        text = "an initializer needs a name, but the graph has one without"
        yield Flaw(Code.OPERATOR, text, "Drop the nameless initializer", is_error=is_read)
    for noun, names in (("input", Counter(x.name for x in graph.input)), ("initializer", held)):
        for name in (name for name, count in names.items() if count > 1):
            text = f"the graph may list the {noun} {name} only once, but has it {names[name]} times"
            yield Flaw(Code.DUPLICATE, text, f"List {name} once", is_error=name not in held)


def check_call(call: "OnnxOperator", function: FunctionProto) -> None:
    for code, noun, count, most in (
        (Code.INPUT_COUNT, "input", len(call.input_keys), len(function.input)),
        (Code.OUTPUT_COUNT, "output", call.output_count, len(function.output)),
    ):
        if count > most:
            text = f"the function {call.type} has {counted(most, noun)}, but its call has {count}"
            call.flaws.append(Flaw(code, text, f"Keep only {counted(most, noun)}"))


def declaration_flaws(
    graph: GraphProto, types: Mapping[Hashable, TypeProto]
) -> Iterator[tuple[str, Flaw]]:
    """The initializers that are not as the graph declares them."""
    for tensor in graph.initializer:
        stated = types[tensor.name].tensor_type.elem_type if tensor.name in types else None
        if stated not in TYPES or tensor.data_type not in TYPES:
            continue
        declared, dtype, shape = described(types[tensor.name]), TYPES[tensor.data_type], tensor.dims
        assert declared is not None
        if flaws := output_type_flaws(0, declared, dtype):
            yield tensor.name, flaws[0]
        elif not compatible(declared.shape, (*shape,)):
            actual = format_shape((*shape,))
            text = f"it is declared {format_shape(declared.shape)}, but its data is {actual}"
            is_input = any(each.name == tensor.name for each in graph.input)
            yield tensor.name, Flaw(Code.DECLARED_SHAPE, text, f"Declare it {actual}", is_input)


def output_type_flaws(index: int, declared: TensorInfo, kind: TensorInfo | DataType) -> list[Flaw]:
    """For an output whose layer takes its type from the node, not from the declaration."""
    dtype = kind if isinstance(kind, DataType) else kind.dtype
    if declared.dtype is dtype:
        return []
    text = f"output {index} must be {dtype}, but is declared {declared.dtype}"
    return [Flaw(Code.OUTPUT_TYPE, text, f"Declare output {index} as {dtype}")]


def _order_flaw(op: "OnnxOperator", key: Hashable, writer: "OnnxOperator") -> Flaw:
    text = (
        f"a node must come after those that it reads, but node {op.index} reads "
        f"{op.builder.tensor_name(key)} from node {writer.index}, {writer.name}"
    )
    if not (is_nested := op.builder.depth > 0):
        text += ". ONNX Runtime sorts the nodes, but ONNX's checker refuses the file"
    return Flaw(Code.ORDER, text, f"Move it after {writer.name}", is_error=is_nested)


def _set_apart(
    key: Hashable, writer: "OnnxOperator", readers: Sequence["OnnxOperator"], clash: str
) -> None:
    """Make an output another tensor than the one whose name it has."""
    name = writer.builder.tensor_name(key)
    new_name = writer.builder.spare_tensor_name(name)
    own = (writer, new_name)
    if not writer.node.name:
        writer.name = new_name
    outputs = [*writer.output_keys]
    outputs[outputs.index(key)] = own
    writer.set_outputs(outputs)
    for op in readers:
        op.input_keys = [own if each == key else each for each in op.input_keys]
        op.reads = [*op.input_keys, *op.reads[len(op.input_keys) :]]
    text = f"a tensor may be written only once, but its output {name} {clash}"
    writer.flaws.append(Flaw(Code.DUPLICATE, text, f"Name this output {new_name}"))
