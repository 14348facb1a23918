"""Matrix products."""

from armviz import layers as L
from armviz.core.tensors.dtypes import FLOATS
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.fusion import fused, fused_option
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.operators import TfliteOperator, Unsupported, Use, kernel, operator
from armviz.layers.matmul.fully_connected import FullyConnected
from armviz.layers.matmul.matmul import BatchMatMul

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
    op.lacks("adjoint_x", "adjoint_y")  # TFLite's adjoint is a transpose, and Arm NN's is not.
    if not op.layer.data_layout_x.channels_last:
        op.plain(adj_x=op.layer.transpose_x, adj_y=op.layer.transpose_y)
        return
    *batch, rows, columns, channels = range(op.rank)
    moved = {slot: op.transposed(op[slot], (*batch, channels, rows, columns)) for slot in "xy"}
    product = op.before(data_layout_x="NCHW", data_layout_y="NCHW", **moved)
    op.become(L.Transpose(dim_mappings=(*batch, columns, channels, rows)), product)


def _check_output_type(op: TfliteOperator) -> None:
    """LiteRT can give the sums of 8-bit products in a wider type."""
    given, output = op[0].dtype, op.declared()
    if (
        output
        and given.numpy.itemsize == 1 < output.dtype.numpy.itemsize
        and output.dtype not in FLOATS
    ):
        raise Unsupported(f"a {output.dtype} output from {given} inputs is not implemented")
