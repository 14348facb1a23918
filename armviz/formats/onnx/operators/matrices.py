"""Matrix products."""

from collections.abc import Sequence

from armviz.formats.onnx.operators import FileTensor, Invalid, OnnxOperator, Use, operator
from armviz.formats.onnx.operators.windows import linear_encodings
from armviz.layers.matmul.attention import Attention, ScoreStage
from armviz.layers.matmul.einsum import Einsum
from armviz.layers.matmul.matmul import BatchMatMul, Gemm, IntegerMatMul


@operator("MatMul")
def matmul(op: OnnxOperator) -> Use:
    return op.layer(BatchMatMul, op[0], op[1])


@operator("Gemm")
def gemm(op: OnnxOperator, inputs: Sequence[FileTensor] = ()) -> Use:
    return op.layer(
        Gemm,
        *(inputs or op.inputs),
        transpose_a=bool(op.attribute("transA")),
        transpose_b=bool(op.attribute("transB")),
        alpha=op.attribute("alpha"),
        beta=op.attribute("beta"),
        any_rank=op.opset >= 29,
    )


@operator("Einsum")
def einsum(op: OnnxOperator) -> Use:
    return op.layer(Einsum, *op.inputs, equation=op.attribute("equation"))


@operator("MatMulInteger")
def matmul_integer(op: OnnxOperator) -> Use:
    zero_points = {"input_zero_point": op.optional(2), "weights_zero_point": op.optional(3)}
    return op.layer(IntegerMatMul, op[0], op[1], **zero_points)


@operator("QLinearMatMul")
def qlinear_matmul(op: OnnxOperator) -> Use:
    return op.layer(IntegerMatMul, op[0], op[3], **linear_encodings(op))


@operator("Attention")
def attention(op: OnnxOperator) -> Use:
    op.ignore("softmax_precision")  # 16-bit floats are computed in float32 in any case.
    stages, mode = dict(enumerate(ScoreStage)), op.attribute("qk_matmul_output_mode")
    if mode not in stages:
        raise Invalid(f"qk_matmul_output_mode must be from 0 to {len(stages) - 1}, but is {mode}")
    fields = ("q_num_heads", "kv_num_heads", "scale", "softcap")
    windows = {name: op.attribute(name, -1) for name in ("left_window_size", "right_window_size")}
    return op.layer(
        Attention,
        *op.inputs,
        is_causal=bool(op.attribute("is_causal")),
        scores=stages[mode],
        **{name: op.attribute(name) for name in fields},
        **{name: size for name, size in windows.items() if size != -1},
    )
