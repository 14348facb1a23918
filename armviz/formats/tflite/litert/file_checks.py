"""The rules of single kernels for what only the file shows, which their rows name."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from armviz.core.inference.diagnostics import Code
from armviz.core.tensors.dtypes import FLOATS, DataType
from armviz.core.text import counted, listing
from armviz.formats.tflite.tensors import TYPES

if TYPE_CHECKING:
    from armviz.formats.tflite.operator import TfliteOperator

FileCheck = Callable[["TfliteOperator"], None]


def has_options(op: "TfliteOperator") -> None:
    if not op.has_options:
        op.refuse(Code.ATTRIBUTE, "needs its options, but has none", "Write out the options")


def counts(option: str, tensors: str) -> FileCheck:
    """An option that repeats the number of "inputs" or "outputs"."""

    def check(op: "TfliteOperator") -> None:
        count = op.output_count if tensors == "outputs" else len(op.input_keys)
        if (given := op.peek(option)) != count:
            text = f"needs {option} to be its number of {tensors}, {count}, but it is {given}"
            op.refuse(Code.ATTRIBUTE, text, f"Set {option} to {count}")

    return check


def names_type(option: str, output: int = 0) -> FileCheck:
    """An option that repeats an output's type."""

    def check(op: "TfliteOperator") -> None:
        given, declared = op.peek(option), op.declared(output)
        if declared and TYPES.get(given) is not declared.dtype:
            text = f"needs {option} to be the output's type, {declared.dtype}, but it is {given}"
            op.refuse(Code.ATTRIBUTE, text, f"Set {option} to {declared.dtype}")

    return check


def input_count(*allowed: int) -> FileCheck:
    def check(op: "TfliteOperator") -> None:
        if (count := len(op.input_keys)) not in allowed:
            needed = listing(map(str, allowed), "or")
            op.refuse(Code.INPUT_COUNT, f"needs {needed} inputs, but has {count}")

    return check


def output_count(op: "TfliteOperator", needed: int, reason: str = "") -> None:
    if op.output_count != needed:
        outputs = counted(needed, "output")
        text = f"needs {outputs}{f' {reason}' if reason else ''}, but has {op.output_count}"
        op.refuse(Code.OUTPUT_COUNT, text, f"Give it {outputs}")


def no_activation(remedy: str) -> FileCheck:
    def check(op: "TfliteOperator") -> None:
        if (name := op.peek("fused_activation_function")) != "NONE":
            op.refuse(Code.ATTRIBUTE, f"takes no fused activation, but has {name}", remedy)

    return check


def one_index_type(op: "TfliteOperator") -> None:
    first, second = op[1].dtype, op[2].dtype
    if first is not second and op[1].tensor and op[2].tensor:
        text = f"needs begin and size in one type, but they are {first} and {second}"
        op.refuse(Code.INPUT_TYPE, text, "Store begin and size as Signed32")


def has_bias(op: "TfliteOperator") -> None:
    if not any(op.input_keys[2:]):
        op.refuse(Code.INPUT_COUNT, "needs a bias, but has none", "Add a bias of zeros")


def _gives_int16(op: "TfliteOperator") -> bool:
    return (output := op.declared()) is not None and output.dtype is DataType.QSymmS16


def bias_type(position: int) -> FileCheck:
    """With 16-bit data, an option may say how wide the sums are."""

    def check(op: "TfliteOperator") -> None:
        if (given := op.peek("quantized_bias_type")) == "FLOAT32" or not _gives_int16(op):
            return
        bias = op.optional(position)
        if given not in ("INT32", "INT64") or (bias and bias.dtype is not TYPES[given]):
            text = f"needs quantized_bias_type to be the type of its bias, but it is {given}"
            op.refuse(Code.ATTRIBUTE, text, "Clear quantized_bias_type")

    return check


def shifts_only(op: "TfliteOperator") -> None:
    """If all its 16-bit scales are powers of two, the kernel only shifts, and only one input."""
    if not (_gives_int16(op) and op.has_options and op.peek("pot_scale_int16")):
        return
    infos = [op[0].info, op[1].info, op.declared()]
    scales = [i.scale for i in infos if i and i.dtype is DataType.QSymmS16 and not i.is_per_axis]
    if len(scales) < 3:
        return
    powers = np.log2(np.maximum(np.array(scales, float), 1e-45))
    first, second, output = np.round(powers)
    if np.abs(powers - np.round(powers)).max() < 1e-3 and max(first, second) != output:
        text = (
            "with pot_scale_int16 needs the output's scale to be the larger input's, "
            f"2^{max(first, second):g}, but it is 2^{output:g}"
        )
        op.refuse(Code.QUANTIZATION, text, "Clear pot_scale_int16")


def weights_format(op: "TfliteOperator") -> None:
    if op.peek("weights_format") == "DEFAULT":
        output_count(op, 1)
    else:
        output_count(op, 2, "for shuffled weights")


def clamps_unless_hybrid(op: "TfliteOperator") -> None:
    name = op.peek("fused_activation_function")
    is_clamp = name == "NONE" or name.startswith("RELU")
    if not (is_clamp or (op[0].dtype in FLOATS and op[1].dtype not in FLOATS)):
        op.refuse(Code.ATTRIBUTE, f"can fuse only a ReLU, but has the activation {name}")


def names_relu_for_integers(op: "TfliteOperator") -> None:
    """The integer kernel demands it, and then applies none."""
    if op[0].dtype not in FLOATS and (name := op.peek("fused_activation_function")) != "RELU":
        text = f"of integers must name the activation RELU, but has {name}"
        op.refuse(Code.ATTRIBUTE, text, "Name RELU, which changes no value")


def lstm_form(op: "TfliteOperator") -> None:
    if op.type == "LSTM":
        has_options(op)
    is_basic = op.has_option("kernel_type") and op.peek("kernel_type") != "FULL"
    input_count(*((5,) if is_basic else (20, 24)))(op)
    output_count(op, 4 if is_basic else 1)


def one_weights_type(op: "TfliteOperator") -> None:
    first, second = op[1].dtype, op[2].dtype
    if first.numpy != second.numpy:
        text = f"needs its two weights in one type, but they are {first} and {second}"
        op.refuse(Code.INPUT_TYPE, text, "Store the weights as Float32")


def merged_outputs(op: "TfliteOperator") -> None:
    merges = op.peek("merge_outputs")
    output_count(op, 1 if merges else 2, f"{'with' if merges else 'without'} merge_outputs")


def reads_constant(op: "TfliteOperator") -> None:
    if op[0].tensor is None:
        op.refuse(Code.INPUT_TYPE, "needs a constant, but its input is computed", "Pass it on")


def sorted_boundaries(op: "TfliteOperator") -> None:
    if (given := op.peek("boundaries")) != sorted(given):
        op.refuse(Code.ATTRIBUTE, "needs its boundaries in rising order, but they are not")
