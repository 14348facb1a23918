"""Matrix products."""

from armviz.core.tensors.dtypes import FLOATS
from armviz.formats.tflite.fusion import fused
from armviz.formats.tflite.operators import TfliteOperator, Unsupported, Use, operator
from armviz.layers.matmul.fully_connected import FullyConnected
from armviz.layers.matmul.matmul import BatchMatMul


@operator("FULLY_CONNECTED")
def fully_connected(op: TfliteOperator) -> Use:
    _check_output_type(op)
    return op.layer(
        FullyConnected,
        *op.inputs,
        transpose_weight_matrix=True,
        constant_weights=op[1].value is not None,
        keep_num_dims=op.option("keep_num_dims"),
        fused_activation=fused(op),
    )


@operator("BATCH_MATMUL")
def batch_matmul(op: TfliteOperator) -> Use:
    _check_output_type(op)
    flags = {"transpose_x": op.option("adj_x"), "transpose_y": op.option("adj_y")}
    return op.layer(BatchMatMul, op[0], op[1], **flags)


def _check_output_type(op: TfliteOperator) -> None:
    """LiteRT can give the sums of 8-bit products in a wider type."""
    given, output = op[0].dtype, op.declared()
    if (
        output
        and given.numpy.itemsize == 1 < output.dtype.numpy.itemsize
        and output.dtype not in FLOATS
    ):
        raise Unsupported(f"a {output.dtype} output from {given} inputs is not implemented")
