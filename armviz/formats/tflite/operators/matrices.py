"""Matrix products."""

from armviz.formats.tflite.fusion import fused
from armviz.formats.tflite.operators import TfliteOperator, Use, operator
from armviz.layers.matrices import BatchMatMul, FullyConnected


@operator("FULLY_CONNECTED")
def fully_connected(op: TfliteOperator) -> Use:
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
    flags = {"transpose_x": op.option("adj_x"), "transpose_y": op.option("adj_y")}
    return op.layer(BatchMatMul, op[0], op[1], **flags)
