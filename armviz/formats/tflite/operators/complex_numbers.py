"""The operators that need complex tensors. Their entries for those are in `complex.py`."""

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import Fact
from armviz.formats.importer.entries import Invalid
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.litert import checks
from armviz.formats.tflite.operators import TfliteOperator, Use, kernel, operator

kernel("RFFT2D", L.RealFourier2d, "f32", "input fft_length:i32/1", checks=[checks.powers_of_two])
kernel("REAL", None, "any", "input:any", outputs="output:any")
kernel("IMAG", None, "any", "input:any", outputs="output:any")
kernel("COMPLEX_ABS", None, "any", "input:any", outputs="output:any")


@operator("REAL", "IMAG", "COMPLEX_ABS")
def part_of_real_numbers(op: TfliteOperator) -> Use:
    text = f"in TFLite, {op.type} takes complex numbers, but its input is {op[0].dtype}"
    raise Invalid(text, Code.INPUT_TYPE)


@export(L.RealFourier2d)
def write_fourier(op: LayerWriter) -> None:
    """The real and imaginary parts are taken apart, and stacked on a last axis."""
    result, subgraph = op.output, op.subgraph
    facts = (result.fact, result.open_fact)
    part = [Fact(each.info.with_shape(each.info.shape and each.info.shape[:-1])) for each in facts]
    spectrum, *parts = (
        subgraph.tensors.new(f"{op.name}_{n}", *part) for n in ("fft", "real", "imag")
    )
    spectrum.draft.fields["type"] = "COMPLEX64"
    lengths = op.indices([op.layer.fft_height, op.layer.fft_width])
    subgraph.emit("RFFT2D", [op.x, lengths], [spectrum])
    for name, each in zip(("REAL", "IMAG"), parts, strict=True):
        subgraph.emit(name, [spectrum], [each])
    op.become(L.Stack(axis=op.rank), *parts)
