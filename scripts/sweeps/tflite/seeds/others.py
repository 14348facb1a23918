"""Seeds for storage, complex numbers, and the builtins that armviz checks but cannot compute."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from scripts.sweeps.tflite.seeds.drawing import Draw, integers, moved, seed
from scripts.sweeps.tflite.specimen import Specimen, Tensor
from tests.support.tflite_models import options


@seed("DENSIFY", "float32 float16 qint8")
def densify(d: Draw) -> Specimen:
    """In the sparse format, with every axis dense."""
    x = d.tensor(d.shape(2, 2), "constant")
    axes = [schema.DimensionMetadataT(denseSize=size) for size in x.array.shape]
    x.fields["sparsity"] = schema.SparsityParametersT([0, 1], None, axes)
    return moved(x)


@seed("READ_VARIABLE ASSIGN_VARIABLE", "float32 int32")
def variable(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    handle = Tensor(np.zeros((), np.int32), "inner", fields={"type": schema.TensorType.RESOURCE})
    declare = Specimen([], [handle], options("VarHandle", shared_name="v"), "VAR_HANDLE")
    assign = Specimen([handle, x], [], operator="ASSIGN_VARIABLE")
    read = Specimen([handle], [x.as_output()], operator="READ_VARIABLE")
    if d.operator == "READ_VARIABLE":
        read.before = [declare, assign]
        return read
    assign.before, assign.after = [declare], [read]
    return assign


@seed("REAL IMAG COMPLEX_ABS", "float32")
def complex_part(d: Draw) -> Specimen:
    real, imaginary = d.rng.uniform(-4, 4, [2, *d.shape()])
    return Specimen([Tensor((real + 1j * imaginary).astype(np.complex64))], [d.output()])


@seed("SEGMENT_SUM", "float32 int32")
@seed("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD", "float32 int32")
@seed("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", "float32 int32")
def segments(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    count = [integers(2)] if d.operator.startswith("UNSORTED") else []
    return moved(x, integers(np.arange(len(x.array)) // 2), *count)


@seed("UNIQUE", "float32 int32 int64")
def unique(d: Draw) -> Specimen:
    x = d.tensor(d.shape(1, 1))
    return Specimen([x], [x.as_output(), d.output("int32")], options("Unique"))


@seed("MATRIX_DIAG", "float32 int32")
def matrix_diag(d: Draw) -> Specimen:
    return moved(d.tensor(d.shape()))


@seed("MATRIX_SET_DIAG", "float32 int32")
def matrix_set_diag(d: Draw) -> Specimen:
    shape = d.shape(2)
    return moved(d.tensor(shape), d.tensor([*shape[:-2], min(shape[-2:])]))


@seed("SPARSE_TO_DENSE", "float32 int32 int64")
def sparse_to_dense(d: Draw) -> Specimen:
    inputs = [integers([0, 2]), integers([4]), d.tensor([2]), d.tensor((), "constant")]
    return Specimen(inputs, [d.output()], options("SparseToDense"))


@seed("BUCKETIZE", "float32 float64 int32 int64")
def bucketize(d: Draw) -> Specimen:
    settings = options("Bucketize", boundaries=[-1.0, 2.0])
    return Specimen([d.tensor(d.shape())], [d.output("int32")], settings)


@seed("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", "float32")
def noise(d: Draw) -> Specimen:
    return Specimen([integers(d.shape())], [d.output()], options("Random", seed=1))


@seed("MULTINOMIAL", "float32")
def multinomial(d: Draw) -> Specimen:
    inputs = [d.tensor(d.shape(2, 2)), integers(3)]
    return Specimen(inputs, [d.output("int64")], options("Random", seed=1))
