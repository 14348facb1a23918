"""The faults that only the file shows: versions, spare tensors, and constants that become fields.

Writing the operator afresh from its layer mends most of them, and those have a remedy.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from armviz.core.inference.diagnostics import Code
from armviz.core.layer.record import Flaw
from armviz.core.tensors.dtypes import DataType, describe_types
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.importer.entries import Unsupported
from armviz.formats.tflite.litert.kernel import KERNELS, Kernel, Port, Scales, count_needed
from armviz.formats.tflite.litert.versions import versions

if TYPE_CHECKING:
    from armviz.formats.tflite.operator import TfliteOperator


def check_spelling(op: "TfliteOperator", *, has_entry: bool) -> None:
    """Add to the operator's flaws. Without an entry, its StandIn will show all of its tensors."""
    if (known := versions(op.type)) and op.version not in known:
        span = f"versions {known[0]} to {known[-1]}" if len(known) > 1 else "only version 1"
        text = f"LiteRT has {span} of {op.type}, but the file asks for version {op.version}"
        op.flaws.append(Flaw(Code.OPERATOR, text, "Ask for a version that LiteRT has"))
    if (kernel := KERNELS.get(op.type)) is None:
        return
    for check in kernel.file_checks:
        with suppress(Unsupported):  # The entry meets the same obstacle, and names it.
            check(op)
    if has_entry:
        _check_counts(op, kernel)
        for index, port in kernel.field_ports:
            with suppress(Unsupported):
                if tensor := op[index].tensor:
                    _check_constant(op, port, tensor.info)


def _check_counts(op: "TfliteOperator", kernel: Kernel) -> None:
    """Spare inputs are dropped. A missing one is not a flaw: its slot is unconnected."""
    count, most = len(op.input_keys), len(kernel.inputs)
    if count > most and (needed := count_needed(kernel.inputs, count, "input")):
        op.refuse(Code.INPUT_COUNT, f"needs {needed}, but has {count}", "Drop the spare input")
        op.input_keys = op.input_keys[:most]
    elif most == 1 and kernel.inputs[0].is_many and None in op.input_keys:
        text = f"has no optional input, but input {op.input_keys.index(None)} is omitted"
        op.refuse(Code.INPUT_COUNT, text, "Drop the omitted input")
    if needed := count_needed(kernel.outputs, op.output_count, "output"):
        text = f"needs {needed}, but has {op.output_count}"
        op.refuse(Code.OUTPUT_COUNT, text, f"Give it {needed}")


def _check_constant(op: "TfliteOperator", port: Port, info: TensorInfo) -> None:
    if port.types is None:
        _check_like_output(op, port, info)
    elif info.dtype not in port.types:
        wanted = describe_types(port.types)
        text = f"needs its {port.name} as {wanted}, but the file has {info.dtype}"
        usual = DataType.Float32 if DataType.Float32 in port.types else DataType.Signed32
        remedy = f"Store {port.name} as {usual}" if usual in port.types else ""
        op.refuse(Code.INPUT_TYPE, text, remedy)
    if needed := port.shape_needed(info.shape):
        text = f"needs its {port.name} to {needed}, but the file has {format_shape(info.shape)}"
        op.refuse(Code.RANK, text, f"Store {port.name} in the shape that it needs")


def _check_like_output(op: "TfliteOperator", port: Port, info: TensorInfo) -> None:
    """A value to fill with, whose bytes the kernel copies."""
    if (output := op.declared()) is None or info.same_encoding(output):
        return
    remedy = f"Store {port.name} as the output is stored"
    given, wanted = (f"{each.dtype} {each.formula}".strip() for each in (info, output))
    is_tolerated = op.kernel.scales.get(output.dtype) is Scales.TOLERATES
    if is_tolerated and info.dtype.numpy == output.dtype.numpy:
        text = f"LiteRT reads the {port.name} of {op.type} as {wanted}, though it is {given}"
        op.warn(text, remedy)
    else:
        code = Code.QUANTIZATION if info.dtype is output.dtype else Code.INPUT_TYPE
        text = f"needs its {port.name} stored as the output is, {wanted}, but the file has {given}"
        op.refuse(code, text, remedy)
