"""ONNX Runtime's fused operators. Each is one layer, or those that its optimizer joined."""

from collections.abc import Sequence
from typing import Any

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.tensors.shapes import compatible, format_shape
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.importer.entries import Invalid
from armviz.formats.onnx.layer_writer import LayerWriter, Results, Value, export
from armviz.formats.onnx.operators import (
    FileTensor,
    OnnxOperator,
    Unsupported,
    Use,
    operator,
)
from armviz.formats.onnx.operators.activations import FUNCTIONS
from armviz.formats.onnx.operators.matrices import gemm
from armviz.formats.onnx.operators.windows import conv


def _with_sum(op: OnnxOperator, role: str, x: FileTensor, addend: FileTensor | None) -> FileTensor:
    return x if addend is None else op.step(role, op.layer(L.Addition, x, addend))


def _activation(op: OnnxOperator, parameters: list[float]) -> dict[str, object]:
    """The fields of the Activation that the attribute `activation` names."""
    if (name := op.attribute("activation")) is None and op.type.endswith("Conv"):
        return {"function": "Linear", "a": 1}
    if name == "Clip":
        return {"function": "BoundedReLu", "b": parameters[0], "a": parameters[1]}
    if name not in FUNCTIONS and name not in ("ScaledTanh", "ParametricSoftplus"):
        raise Invalid(f"activation must name one, such as Relu, but is {name}")
    if name not in FUNCTIONS or len(parameters) != len(FUNCTIONS[name]) - 1:
        raise Unsupported(f"the activation {name} with {parameters} is not implemented")
    return {"function": FUNCTIONS[name][0], **dict(zip("ab", parameters, strict=False))}


@operator("com.microsoft.FusedConv")
def fused_conv(op: OnnxOperator) -> Use:
    fields = _activation(op, op.attribute("activation_params", []))
    sums, addend = op.step("conv", conv(op)), op.optional(3)
    if addend and not compatible(addend.shape, sums.shape):
        shapes = f"{format_shape(sums.shape)}, but is {format_shape(addend.shape)}"
        raise Invalid(f"Z must have the shape of the convolution, {shapes}", Code.SHAPE_MISMATCH)
    return op.layer(L.Activation, _with_sum(op, "sum", sums, addend), **fields)


@operator("com.microsoft.FusedGemm")
def fused_gemm(op: OnnxOperator) -> Use:
    given = (op.attribute(f"activation_{name}") for name in ("alpha", "beta", "gamma"))
    fields = _activation(op, [number for number in given if number is not None])
    return op.layer(L.Activation, op.step("gemm", gemm(op)), **fields)


@operator("com.microsoft.FusedMatMul")
def fused_matmul(op: OnnxOperator) -> Use:
    if op.attribute("transBatchA") or op.attribute("transBatchB"):
        if len(ranks := {op[0].rank, op[1].rank}) > 1 or min(ranks) < 3:
            given = f"have {op[0].rank} and {op[1].rank}"
            raise Invalid(
                f"transBatch needs inputs of one rank above 2, but they {given}", Code.RANK
            )
        raise Unsupported("transposing the batch axes is not implemented")
    flags = {
        "transpose_x": bool(op.attribute("transA")),
        "transpose_y": bool(op.attribute("transB")),
    }
    product = op.layer(L.BatchMatMul, op[0], op[1], **flags)
    if (alpha := op.attribute("alpha", 1)) == 1:
        return product
    return op.layer(L.Activation, op.step("product", product), function="Linear", a=alpha)


@operator("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def gelu(op: OnnxOperator) -> Use:
    function = "GeluTanh" if op.type.endswith("FastGelu") else "Gelu"
    x, bias = op[0], op.optional(1)
    if bias and x.shape is not None and not (x.shape and compatible(bias.shape, x.shape[-1:])):
        shapes = f"the input is {format_shape(x.shape)} and the bias {format_shape(bias.shape)}"
        raise Invalid(f"the bias must be as long as the last axis, but {shapes}", Code.CHANNELS)
    return op.layer(L.Activation, _with_sum(op, "bias", x, bias), function=function)


@operator("com.microsoft.QuickGelu")
def quick_gelu(op: OnnxOperator) -> Use:
    return op.layer(L.Activation, op[0], function="Swish", a=op.attribute("alpha", 1.702))


@operator("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization")
def skip_normalization(op: OnnxOperator) -> Use:
    """Output 3 is the sum, which the next block takes as its own skip."""
    if op.uses_output(1) or op.uses_output(2):
        raise Unsupported("its statistics are not implemented")
    inputs, simplified = op.inputs, "Simplified" in op.type
    if simplified:
        inputs.insert(3, None)  # It has no bias after the scale.
    fields = {"eps": op.attribute("epsilon"), "simplified": simplified}
    return op.layer(L.SkipLayerNormalization, *inputs, **fields).giving(0, None, None, 1)


def only_at(op: OnnxOperator, **defaults: object) -> None:
    """Name the attributes that are implemented only at their defaults."""
    for name, default in defaults.items():
        if (given := op.attribute(name, default)) != default:
            raise Unsupported(f"the attribute {name} = {given} is not implemented")


def _flag(op: OnnxOperator, name: str, default: int = 0) -> bool:
    """To ONNX Runtime, only 1 is true."""
    return bool(op.attribute(name, default) == 1)


def _heads(op: OnnxOperator) -> dict[str, Any]:
    return {"num_heads": op.attribute("num_heads"), "scale": op.attribute("scale") or None}


def _masking(op: OnnxOperator) -> dict[str, Any]:
    filler = op.attribute("mask_filter_value")
    return {**_heads(op), "is_causal": _flag(op, "unidirectional"), "mask_filter_value": filler}


@operator("com.microsoft.Attention")
def attention(op: OnnxOperator) -> Use:
    op.ignore("rotary_embedding_dim")  # It goes with do_rotary.
    return self_attention(op, *map(op.optional, range(6)))


def self_attention(op: OnnxOperator, *inputs: FileTensor | None) -> Use:
    only_at(op, do_rotary=0, past_present_share_buffer=0)
    if (mask := inputs[3]) and len(mask.shape or ()) == 4:
        raise Unsupported("a mask of 4 axes is not implemented")
    fields = {"qkv_hidden_sizes": op.attribute("qkv_hidden_sizes"), **_masking(op)}
    return op.layer(L.SelfAttention, *inputs, with_present=op.output_count > 1, **fields)


@operator("com.microsoft.MultiHeadAttention")
def multi_head_attention(op: OnnxOperator) -> Use:
    inputs = map(op.optional, range(8))
    if op.optional(6) and op.output_count < 3:
        text = "with a past, ONNX Runtime gives wrong values unless both presents are outputs"
        op.note_departure(text)
    return op.layer(L.MultiHeadAttention, *inputs, with_scores=op.output_count > 3, **_masking(op))


@operator("com.microsoft.GroupQueryAttention")
def group_query_attention(op: OnnxOperator) -> Use:
    only_at(op, qk_output=0, sliding_window_cache=0, k_quant_type="NONE", v_quant_type="NONE")
    only_at(op, kv_cache_bit_width=0)
    op.ignore("qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon")  # Their weights are refused.
    if (causal := op.attribute("causal", 1)) not in (0, 1):
        raise Invalid(f"causal must be 0 or 1, but is {causal}")
    if op.output_count == 2:
        raise Invalid("it needs both present outputs or neither, but has one", Code.OUTPUT_COUNT)
    window = op.attribute("local_window_size", -1)
    return op.layer(
        L.GroupQueryAttention,
        *map(op.optional, (*range(6), *range(7, 12))),
        total_sequence_length=op[6],
        kv_num_heads=op.attribute("kv_num_heads"),
        is_causal=bool(causal),
        local_window_size=None if window < 0 else window,
        softcap=op.attribute("softcap"),
        **{name: _flag(op, name) for name in ("do_rotary", "rotary_interleaved", "smooth_softmax")},
        **_heads(op),
    )


@operator("com.microsoft.RotaryEmbedding")
def rotary_embedding(op: OnnxOperator) -> Use:
    only_at(op, is_packed_batching=0)
    op.ignore("scale")  # ONNX Runtime reads it and never uses it.
    sizes = {name: op.attribute(name) or None for name in ("num_heads", "rotary_embedding_dim")}
    return op.layer(L.RotaryEmbedding, *op.inputs, interleaved=_flag(op, "interleaved"), **sizes)


@operator("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(op: OnnxOperator) -> Use:
    op.ignore("mask_index_type")  # It only tells shape inference whether there is a second output.
    return embedding_layer(op, op.inputs)


def embedding_layer(op: OnnxOperator, inputs: Sequence[FileTensor | None]) -> Use:
    return op.layer(L.EmbedLayerNormalization, *inputs, eps=op.attribute("epsilon"))


# Writing


def _contrib(w: LayerWriter, name: str, count: int, *inputs: Any, **settings: Any) -> list[Value]:
    return w.ops(f"com.microsoft.{name}", count, *inputs, **settings)


def _masking_of(w: LayerWriter) -> dict[str, Any]:
    return w.fields("num_heads", "scale", "mask_filter_value", unidirectional="is_causal")


@export(L.SkipLayerNormalization)
def write_skip_normalization(w: LayerWriter) -> Results:
    inputs, name = w.inputs, "SkipLayerNormalization"
    if w.layer.simplified:
        if inputs.pop(3):
            raise Inexpressible("ONNX Runtime's simplified normalization has no bias")
        name = "SkipSimplifiedLayerNormalization"
    outputs = _contrib(w, name, 4 if w.wanted > 1 else 1, *inputs, epsilon=w.layer.eps)
    w.nodes[-1].output[1:3] = [""] * len(outputs[1:3])
    return outputs[::3]


@export(L.SelfAttention)
def write_self_attention(w: LayerWriter) -> Results:
    count, sizes = 2 if w.optional("past") else w.wanted, w.layer.qkv_hidden_sizes or None
    return _contrib(w, "Attention", count, *w.inputs, qkv_hidden_sizes=sizes, **_masking_of(w))


@export(L.MultiHeadAttention)
def write_multi_head_attention(w: LayerWriter) -> Results:
    count = max(w.wanted, 3) if w.wanted > 1 or w.optional("past_key") else 1
    return _contrib(w, "MultiHeadAttention", count, *w.inputs, **_masking_of(w))


@export(L.GroupQueryAttention)
def write_group_query_attention(w: LayerWriter) -> Results:
    inputs, total = w.inputs, w.field("total_sequence_length")
    if total is None:
        total = w.op("Add", w.op("ReduceMax", w["seqlens_k"], keepdims=0), 1)
    inputs.insert(6, total)
    flags = w.fields("softcap", "do_rotary", "rotary_interleaved", "smooth_softmax")
    settings = w.fields("num_heads", "kv_num_heads", "scale", "local_window_size")
    settings |= {name: value or None for name, value in flags.items()}
    causal = None if w.layer.is_causal else 0
    return _contrib(w, "GroupQueryAttention", 3, *inputs, causal=causal, **settings)


@export(L.RotaryEmbedding)
def write_rotary_embedding(w: LayerWriter) -> Results:
    settings = w.fields("interleaved", "num_heads", "rotary_embedding_dim")
    return _contrib(w, "RotaryEmbedding", 1, *w.inputs, **settings)


@export(L.EmbedLayerNormalization)
def write_embed_layer_normalization(w: LayerWriter) -> Results:
    count = max(w.wanted, 2)
    return _contrib(w, "EmbedLayerNormalization", count, *w.inputs, epsilon=w.layer.eps)
