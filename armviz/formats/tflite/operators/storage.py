"""Sparse weights and resource variables."""

from armviz.formats.tflite.litert import file_checks
from armviz.formats.tflite.operators import TfliteOperator, Use, kernel, operator
from armviz.layers.shape.reshape import Identity

kernel("DENSIFY", None, "any", "input:f32|f16|i8", file_checks=[file_checks.reads_constant])
kernel("READ_VARIABLE", None, "any", "variable:any", outputs="output:any")
kernel("ASSIGN_VARIABLE", None, "any", "variable:any value:any", outputs="")


@operator("DENSIFY")
def densify(op: TfliteOperator) -> Use:
    return op.layer(Identity, op[0])  # Sparse constants are made dense as they are read.


@operator("READ_VARIABLE")
def read_variable(op: TfliteOperator) -> Use:
    return op.builder.resources.read(op)


@operator("ASSIGN_VARIABLE")
def assign_variable(op: TfliteOperator) -> Use:
    return op.builder.resources.assign(op)
