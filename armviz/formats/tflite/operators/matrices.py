"""Matrix products."""

import math
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np

from armviz import layers as L
from armviz.core.tensors.dtypes import FLOATS
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.fusion import fused, fused_option
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.operators import TfliteOperator, Unsupported, Use, kernel, operator
from armviz.layers.matmul.fully_connected import FullyConnected
from armviz.layers.matmul.matmul import BatchMatMul

if TYPE_CHECKING:
    from armviz.formats.tflite.writer.drafts import Value

_LARGEST_ADJUGATE = 7

kernel(
    "FULLY_CONNECTED",
    FullyConnected,
    {
        "f32": "weights:f32|q8|qu8 bias:f32",
        "q8": "weights:q8 bias:i32 output:q8|q16",
        "qu8": "weights:qu8 bias:i32 output:qu8|q16",
        "q16": "weights:q8|q16 bias:i32|i64",
    },
    "input weights bias?",
    outputs="output workspace?:any",
    checks=[checks.matrix_offset, checks.one_uint8_scale],
    file_checks=[
        file_checks.weights_format,
        file_checks.clamps_unless_hybrid,
        file_checks.bias_type(2),
    ],
    symmetric=True,
)
kernel(
    "BATCH_MATMUL",
    BatchMatMul,
    {"f32": "y:f32|q8", "q8": "output:q8|i32", "q16": "y:q8|q16"},
    "x y",
    checks=[checks.matrices],
    max_rank=5,
    symmetric=True,
    per_channel="y",
)


@operator("FULLY_CONNECTED")
def fully_connected(op: TfliteOperator) -> Use:
    _check_output_type(op)
    return op.layer(
        FullyConnected,
        *op.inputs,
        transpose_weight_matrix=True,
        constant_weights=op[1].tensor is not None,
        keep_num_dims=op.option("keep_num_dims"),
        fused_activation=fused(op),
    )


@export(FullyConnected)
def write_fully_connected(op: LayerWriter) -> None:
    layer = op.layer
    if not layer.transpose_weight_matrix:
        op.again(transpose_weight_matrix=True, weights=op.transposed(op["weights"], (1, 0)))
    else:
        options = {"keep_num_dims": layer.keep_num_dims, **fused_option(layer.fused_activation)}
        op.plain(None, {"bias": op.bias()}, **options)


@operator("BATCH_MATMUL")
def batch_matmul(op: TfliteOperator) -> Use:
    _check_output_type(op)
    flags = {"transpose_x": op.option("adj_x"), "transpose_y": op.option("adj_y")}
    return op.layer(BatchMatMul, *op.inputs, **flags)


@export(BatchMatMul)
def write_batch_matmul(op: LayerWriter) -> None:
    """TFLite's adjoint is a transpose, and Arm NN's is the adjugate."""
    layer = op.layer
    if layer.data_layout_x.channels_last:
        *batch, rows, columns, channels = range(op.rank)
        moved = {slot: op.transposed(op[slot], (*batch, channels, rows, columns)) for slot in "xy"}
        product = op.before(data_layout_x="NCHW", data_layout_y="NCHW", **moved)
        op.become(L.Transpose(dim_mappings=(*batch, columns, channels, rows)), product)
    elif not (layer.adjoint_x or layer.adjoint_y):
        op.plain(adj_x=layer.transpose_x, adj_y=layer.transpose_y)
    elif not op.in_floats():
        adjugates = {slot: _adjugate(op, slot) for slot in "xy" if vars(layer)[f"adjoint_{slot}"]}
        op.again(adjoint_x=False, adjoint_y=False, **adjugates)


def _adjugate(op: LayerWriter, slot: str) -> "Value":
    """By Leibniz's formula: each entry is a signed sum of products of the matrix's entries."""
    *batch, size, _ = shape = op.site.input(slot).known_shape
    if size > _LARGEST_ADJUGATE:
        raise Inexpressible(f"TFLite has no adjugate, and one of {size} rows takes too many terms")
    if size == 1:
        return op.filled(np.ones(shape), op[slot].info)
    orders = np.array([*permutations(range(size - 1))])
    others = np.array([np.delete(np.arange(size), n) for n in range(size)])
    places = others[None, :, None, :] * size + others[:, orders][:, None]
    parity = np.triu(orders[:, :, None] > orders[:, None, :]).sum((1, 2))
    signs = (-1.0) ** (np.add.outer(range(size), range(size))[..., None] + parity)
    entries = op.reshaped(op[slot], (math.prod(batch), size * size))
    picks = op.indices(places.reshape(size * size, -1, size - 1))
    factors = op.add(L.Gather(axis=1), entries, picks)
    products = op.add(L.Reduce(reduce_operation="Prod", v_axis=[3]), factors)
    signed = op.filled(signs.reshape(size * size, -1), op[slot].info)
    terms = op.add(L.ElementwiseBinary(operation="Mul"), products, signed)
    return op.reshaped(op.add(L.Reduce(reduce_operation="Sum", v_axis=[2]), terms), shape)


def _check_output_type(op: TfliteOperator) -> None:
    """LiteRT can give the sums of 8-bit products in a wider type."""
    given, output = op[0].dtype, op.declared()
    if (
        output
        and given.numpy.itemsize == 1 < output.dtype.numpy.itemsize
        and output.dtype not in FLOATS
    ):
        raise Unsupported(f"a {output.dtype} output from {given} inputs is not implemented")
