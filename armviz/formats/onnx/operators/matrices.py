"""Matrix products."""

from collections.abc import Sequence

import numpy as np

from armviz import layers as L
from armviz.formats.onnx.layer_writer import LayerWriter, Results, Value, export
from armviz.formats.onnx.operators import (
    FileTensor,
    Invalid,
    OnnxOperator,
    Use,
    operator,
)
from armviz.formats.onnx.operators.windows import bias_of, linear_encodings, linear_inputs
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


# Writing


def _adjugate(w: LayerWriter, x: Value, size: int, rank: int) -> Value:
    """Each entry is the signed determinant of what its column and row leave."""
    if size == 1:
        return w.op("Add", w.op("Mul", x, 0), 1)
    others = np.array([np.delete(np.arange(size), n) for n in range(size)])
    columns = w.op("Gather", x, others, axis=rank - 1)
    by_column = w.transpose(columns, [*range(rank - 2), rank - 1, rank - 2, rank])
    minors = w.op("Det", w.op("Gather", by_column, others, axis=rank - 1))
    return w.op("Mul", minors, (-1.0) ** np.add.outer(range(size), range(size)))


def _matrices(w: LayerWriter, slot: str) -> Value:
    """With the rows and columns last, as the product takes them."""
    layer, is_last = w.layer, w.layer.data_layout_x.channels_last
    transposes, is_adjoint = getattr(layer, f"transpose_{slot}"), getattr(layer, f"adjoint_{slot}")
    if not (is_last or transposes or is_adjoint):
        return w[slot]
    order = [*range(w.site.input(slot).rank)]
    if is_last:
        order.insert(-2, order.pop())
    if transposes:
        order[-2:] = reversed(order[-2:])
    x = w.transpose(w[slot], order)
    return _adjugate(w, x, w.size(order[-1], slot), len(order)) if is_adjoint else x


def _in_layout(w: LayerWriter, product: Value) -> Value:
    if not w.layer.data_layout_x.channels_last:
        return product
    order = [*range(len(w.site.output.shape or ()))]
    order.append(order.pop(-3))
    return w.transpose(product, order)


@export(BatchMatMul)
def write_matmul(w: LayerWriter) -> Results:
    return _in_layout(w, w.op("MatMul", _matrices(w, "x"), _matrices(w, "y")))


@export(IntegerMatMul)
def write_integer_matmul(w: LayerWriter) -> Results:
    x, y = _matrices(w, "x"), _matrices(w, "y")
    if w.optional("output_scale"):
        return _in_layout(w, w.op("QLinearMatMul", *linear_inputs(w, x, y)))
    zero_points = map(w.optional, ("input_zero_point", "weights_zero_point"))
    return _in_layout(w, w.op("MatMulInteger", x, y, *zero_points))


@export(Gemm)
def write_gemm(w: LayerWriter) -> Results:
    layer, a, b, c = w.layer, w["a"], w["b"], w.optional("c")
    is_plain = not layer.any_rank or w.site.input().fact.info.rank == 2
    if is_plain and (c or w.opset >= 11):
        settings = w.fields("alpha", "beta", transA="transpose_a", transB="transpose_b")
        return w.op("Gemm", a, b, c, **settings)
    if layer.transpose_a and w.rank > 1:
        a = w.transpose(a, [*range(w.rank - 2), w.rank - 1, w.rank - 2])
    result = w.op("MatMul", a, w.transpose(b, [1, 0]) if layer.transpose_b else b)
    result = result if layer.alpha == 1 else w.op("Mul", result, layer.alpha)
    if not (c and layer.beta):
        return result
    return w.op("Add", result, c if layer.beta == 1 else w.op("Mul", c, layer.beta))


@export(L.FullyConnected)
def write_fully_connected(w: LayerWriter) -> Results:
    x, bias, is_transposed = w.x, bias_of(w), w.layer.transpose_weight_matrix
    if not w.layer.keep_num_dims:
        length = w.size(int(is_transposed), "weights")
        is_rows = (w.site.input().fact.info.shape or ())[1:] == (length,)
        x = x if is_rows else w.reshape(x, [-1, length])
        if bias:
            return w.op("Gemm", x, w["weights"], bias, transB=is_transposed)
    product = w.op("MatMul", x, w.transpose(w["weights"], [1, 0] if is_transposed else [0, 1]))
    return w.op("Add", product, bias) if bias else product


@export(Einsum)
def write_einsum(w: LayerWriter) -> Results:
    return w.op("Einsum", *w.inputs, equation=w.layer.equation)


@export(Attention)
def write_attention(w: LayerWriter) -> Results:
    settings = w.fields("is_causal", "scale", "softcap", "left_window_size", "right_window_size")
    if w.site.input().fact.info.rank != 4:
        settings |= w.fields("q_num_heads", "kv_num_heads")
    mode = [*ScoreStage].index(w.layer.scores)
    count = max(w.wanted, 3) if w.wanted > 1 or w.optional("past_key") else 1
    return w.ops("Attention", count, *w.inputs, qk_matmul_output_mode=mode, **settings)
