"""What LiteRT asks of a file before any kernel sees it. That holds for unused tensors too."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from armviz.core.inference.diagnostics import Code
from armviz.core.layer.record import Flaw
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import counted
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.tflite import tensors
from armviz.formats.tflite.litert.versions import versions

if TYPE_CHECKING:
    from armviz.formats.tflite.operator import TfliteOperator
    from armviz.formats.tflite.reader import TfliteFile

SCHEMA_VERSION = 3
_MOST_CODES = 8


def check_loading(file: "TfliteFile", subgraph: int, operators: Sequence["TfliteOperator"]) -> None:
    """A tensor's flaw goes to the first operator that has it, and any other to the very first."""
    if not operators:
        return
    if file.version != SCHEMA_VERSION and not subgraph:
        text = f"LiteRT reads schema version {SCHEMA_VERSION}, but the file has {file.version}"
        operators[0].flaws.append(Flaw(Code.OPERATOR, text, f"Write version {SCHEMA_VERSION}"))
    if not subgraph:
        operators[0].flaws += _unused_code_flaws(file)
    table = file.subgraph(subgraph)
    user_of: dict[int, TfliteOperator] = {}
    computed = set[int]()
    for op, listed in zip(operators, table.operators, strict=True):
        computed.update(outputs := listed.outputs.tolist())
        for index in (*listed.inputs.tolist(), *outputs):
            user_of.setdefault(index, op)
    inputs = {*table.inputs.tolist()}
    for index, tensor in enumerate(file.tensors(subgraph)):
        is_constant = index in user_of and index not in computed and index not in inputs
        faults = [(Code.QUANTIZATION, text) for text in _quantization_faults(tensor, is_constant)]
        if not is_constant:  # Reading a constant checks its buffer.
            stored = len(file.buffer(tensor.buffer))
            faults += [
                (Code.DECLARED_SHAPE, text)
                for text in _buffer_faults(tensor, stored, index in computed)
            ]
        for code, text in faults:
            text = f"in TFLite, the tensor {tensor.name or index} {text}"
            user_of.get(index, operators[0]).flaws.append(Flaw(code, text))


def _unused_code_flaws(file: "TfliteFile") -> Iterator[Flaw]:
    """LiteRT looks for a kernel for each code in the file's list."""
    lacking = {}
    for index, version in enumerate(file.operator_versions):
        name = file.operator_name(index)
        if name.startswith("BUILTIN_") or version not in (versions(name) or [version]):
            lacking[index] = name, version
    for table in file.subgraphs if lacking else ():
        for op in table.operators:
            lacking.pop(op.opcode_index, None)
    for name, version in islice(lacking.values(), _MOST_CODES):
        text = f"LiteRT has no version {version} of {name}, which the file lists but never uses"
        yield Flaw(Code.OPERATOR, text, "Drop the unused operator codes")


def _quantization_faults(tensor: Table, is_constant: bool) -> Iterator[str]:
    parameters = tensor.quantization
    if parameters is None or not (scales := len(parameters.scale)):
        return
    if (zero_points := len(parameters.zero_point)) != scales:
        has = f"{counted(zero_points, 'zero point')} for {counted(scales, 'scale')}"
        yield f"needs a zero point for each scale, but has {has}"
    shape, axis = tensor.shape, parameters.quantized_dimension
    if is_constant and scales > 1:
        return  # Its layer checks the axis, and knows the old converters' slip in a bias.
    if axis < 0 or (len(shape) and axis >= len(shape)):
        yield f"needs quantized_dimension to be one of its {len(shape)} axes, but it is {axis}"
    elif len(shape) and scales not in (1, shape[axis]):
        yield f"needs 1 scale or {shape[axis]}, but has {scales}"


def _buffer_faults(tensor: Table, stored: int, is_computed: bool) -> Iterator[str]:
    """A buffer makes a tensor constant, and then LiteRT cannot give it another size."""
    if not stored:
        return
    if tensor.is_variable:
        yield "is a variable, so it may not have a buffer"
    if tensor.sparsity or (bits := tensors.element_bits(tensor)) is None:
        return
    shape = tensors.stored_shape(tensor)
    needed = -(-math.prod(shape) * bits // 8)
    if stored < needed or (is_computed and stored > needed):
        takes = f"is {format_shape(shape)}, which takes {counted(needed, 'byte')}"
        yield f"{takes}, but has a constant buffer of {stored:,}"
