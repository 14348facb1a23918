"""Sparse weights and resource variables. A read is wired to the assignment before it."""

from armviz.formats.tflite.operators import TfliteOperator, Unsupported, Use, operator
from armviz.layers.shape.reshape import Identity


@operator("DENSIFY")
def densify(op: TfliteOperator) -> Use:
    return op.layer(Identity, op[0])  # Sparse constants are made dense as they are read.


@operator("READ_VARIABLE")
def read_variable(op: TfliteOperator) -> Use:
    if (value := op.builder.variables.read(op[0])) is None:
        raise Unsupported("the variable has no known value at this point")
    return op.layer(Identity, value)


@operator("ASSIGN_VARIABLE")
def assign_variable(op: TfliteOperator) -> Use:
    op.builder.variables.assign(op[0], op[1])
    return op.layer(Identity, op[1])
