"""Sparse weights and resource variables."""

from armviz.formats.tflite.operators import TfliteOperator, Use, operator
from armviz.layers.shape.reshape import Identity


@operator("DENSIFY")
def densify(op: TfliteOperator) -> Use:
    return op.layer(Identity, op[0])  # Sparse constants are made dense as they are read.


@operator("READ_VARIABLE")
def read_variable(op: TfliteOperator) -> Use:
    return op.builder.resources.read(op)


@operator("ASSIGN_VARIABLE")
def assign_variable(op: TfliteOperator) -> Use:
    return op.builder.resources.assign(op)
