"""The operators that need complex tensors. Their entries for those are in `complex.py`."""

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.formats.importer.entries import Invalid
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
