"""ONNX Runtime's quantized operators. Each becomes its float layer, with the conversions around."""

from dataclasses import replace
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import dequantized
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
from armviz.formats.onnx.operators.fused import embedding_layer, only_at, self_attention
from armviz.formats.onnx.operators.matrices import gemm, write_gemm
from armviz.formats.onnx.operators.recurrent import recurrent
from armviz.formats.onnx.operators.windows import window_pool

_Encoded = tuple[FileTensor, FileTensor, FileTensor | None]
"""Stored values, their scale and their zero point."""


def _real(op: OnnxOperator, index: int, axis: int | None = None) -> FileTensor:
    """The input whose scale and zero point follow it."""
    encoded = op[index], op[index + 1], op.optional(index + 2)
    return op.step(f"real{index}", op.layer(L.DequantizeLinear, *encoded, axis=axis))


def _stored(op: OnnxOperator, real: Use, index: int, like: int = 0) -> Use:
    """The result, quantized with the scale at `index` and to the type of the input `like`."""
    zero_point = op.optional(index + 1)
    to = op[like].dtype if zero_point is None else None
    return op.layer(L.QuantizeLinear, op.step("real", real), op[index], zero_point, to=to)


def _check_scales(op: OnnxOperator, *indices: int) -> None:
    for scale in (op[index].value for index in indices):
        if scale is not None and (scale <= 0).any():
            raise Invalid(f"a scale must be positive, but one is {scale}", Code.QUANTIZATION)


@operator("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def binary(op: OnnxOperator) -> Use:
    for index in (2, 5):  # The schema calls them optional, but ONNX Runtime reads their types.
        if op.optional(index) is None:
            raise Invalid(f"it needs the zero point in input {index}", Code.INPUT_COUNT)
    real = op.layer(L.ElementwiseBinary, _real(op, 0), _real(op, 3), operation=op.type[-3:])
    return _stored(op, real, 6)


@operator("com.microsoft.QLinearSigmoid")
def sigmoid(op: OnnxOperator) -> Use:
    return _stored(op, op.layer(L.Activation, _real(op, 0), function="Sigmoid"), 3)


@operator("com.microsoft.QLinearLeakyRelu")
def leaky_relu(op: OnnxOperator) -> Use:
    slope = op.attribute("alpha", 0.01)
    return _stored(op, op.layer(L.Activation, _real(op, 0), function="LeakyReLu", a=slope), 3)


@operator("com.microsoft.QLinearSoftmax")
def softmax(op: OnnxOperator) -> Use:
    _check_scales(op, 1)
    fields = {"axis": op.attribute("axis", -1), "flatten": op.attribute("opset") < 13}
    return _stored(op, op.layer(L.Softmax, _real(op, 0), **fields), 3)


@operator("com.microsoft.QLinearGlobalAveragePool", "com.microsoft.QLinearAveragePool")
def average_pool(op: OnnxOperator) -> Use:
    if op.attribute("channels_last"):
        raise Unsupported("channels_last is not implemented")
    if "Global" in op.type:
        _check_scales(op, 1, 3)
        return _stored(op, op.layer(L.GlobalPooling, _real(op, 0), pool_type="Average"), 3)
    real = window_pool(op, _real(op, 0), "Average")
    if op.attribute("ceil_mode") and op.attribute("count_include_pad"):  # Unlike AveragePool.
        real = replace(real, layer=real.layer.replace(counts_overhang=True))
    return _stored(op, real, 3)


@operator("com.microsoft.QLinearConcat")
def concat(op: OnnxOperator) -> Use:
    if (count := len(op.input_keys)) % 3 != 2:
        text = f"it needs 2 inputs and then 3 for each tensor, but has {count}"
        raise Invalid(text, Code.INPUT_COUNT)
    parts = [_real(op, index) for index in range(2, len(op.input_keys), 3)]
    return _stored(op, op.layer(L.Concat, *parts, concat_axis=op.attribute("axis")), 0, like=2)


@operator("com.microsoft.QLinearWhere")
def where(op: OnnxOperator) -> Use:
    return _stored(op, op.layer(L.Select, op[0], _real(op, 1), _real(op, 4)), 7, like=1)


@operator("com.microsoft.QGemm")
def quantized_gemm(op: OnnxOperator) -> Use:
    """The bias counts in steps of the product, so alpha scales it too."""
    inputs = [_real(op, 0), _real(op, 3, axis=0 if op.attribute("transB") else 1)]
    if (bias := op.optional(6)) is not None:
        inputs.append(op.step("real6", _rescaled(op, bias, op[1], op[4])))
    real = gemm(op, inputs)
    if bias is not None:
        real = replace(real, layer=real.layer.replace(beta=op.attribute("alpha", 1.0)))
    if op.optional(7) is None:
        return real
    if op.optional(8) is None:  # The output is then float, in steps of the scale.
        return op.layer(L.Division, op.step("real", real), op[7])
    return _stored(op, real, 7)


def _rescaled(op: OnnxOperator, sums: FileTensor, x_scale: FileTensor, y_scale: FileTensor) -> Use:
    """The real values of sums of integer products."""
    scale = op.step("scale", op.layer(L.Multiplication, x_scale, y_scale))
    return op.layer(L.Multiplication, op.step("cast", op.layer(L.CastLike, sums, scale)), scale)


@operator("com.microsoft.MatMulIntegerToFloat")
def integer_matmul(op: OnnxOperator) -> Use:
    x, y = (op[0], op[2], op.optional(4)), (op[1], op[3], op.optional(5))
    return _plus_bias(op, _integer_product(op, x, y), op.optional(6))


@operator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(op: OnnxOperator) -> Use:
    stored, scale, zero_point = op.steps("quantize", op.layer(L.DynamicQuantizeLinear, op[0]))
    product = _integer_product(op, (stored, scale, zero_point), (op[1], op[2], op.optional(3)))
    return _plus_bias(op, product, op.optional(4))


def _integer_product(op: OnnxOperator, x: _Encoded, y: _Encoded) -> Use:
    product = op.layer(L.IntegerMatMul, x[0], y[0], input_zero_point=x[2], weights_zero_point=y[2])
    return _rescaled(op, op.step("sums", product), x[1], y[1])


@operator("com.microsoft.DynamicQuantizeLSTM")
def dynamic_lstm(op: OnnxOperator) -> Use:
    inputs = op.inputs[:8]
    for index, role in ((1, "weights"), (2, "recurrent_weights")):
        encoded = (op[n].constant(role) for n in (index, 6 + 2 * index, 7 + 2 * index))
        inputs[index] = op.constant(role, _gate_weights(role, *encoded))
    return recurrent(op, "LSTM", inputs, quantizes_inputs=True)


def _gate_weights(role: str, stored: Array, scale: Array, zero_point: Array) -> Array:
    """Real values in an LSTM's order, from directions × inputs × gates."""
    if stored.ndim != 3:
        raise Invalid(f"{role} must have 3 axes, but is {format_shape(stored.shape)}", Code.RANK)
    ways, _, gates = stored.shape
    if not {scale.shape, zero_point.shape} <= {(ways,), (ways, gates)}:
        raise Invalid(
            f"the scale and zero point of {role} must each be {ways} or {ways}×{gates}, but are "
            f"{format_shape(scale.shape)} and {format_shape(zero_point.shape)}",
            Code.QUANTIZATION,
        )
    if zero_point.ndim == 2 and np.any(
        zero_point != (0 if stored.dtype == np.int8 else zero_point[0, 0])
    ):
        raise Invalid(
            f"with a scale for each gate, {role} needs one zero point (0 if signed), but has "
            f"{zero_point.min()} to {zero_point.max()}",
            Code.QUANTIZATION,
        )
    return dequantized(
        stored.swapaxes(1, 2), *(x.reshape(ways, -1, 1) for x in (scale, zero_point))
    )


@operator("com.microsoft.QAttention")
def quantized_attention(op: OnnxOperator) -> Use:
    x = op.step("real0", op.layer(L.DequantizeLinear, op[0], op[3], op.optional(6), axis=0))
    weights = op.step("real1", op.layer(L.DequantizeLinear, op[1], op[4], op.optional(7)))
    return self_attention(op, x, weights, op[2], op.optional(5), op.optional(8))


@operator("com.microsoft.QEmbedLayerNormalization")
def quantized_embedding(op: OnnxOperator) -> Use:
    inputs = op.inputs[:8]
    if len({op.optional(index) is None for index in (1, 4, 10, 15)}) > 1:
        text = "segment ids, their table, its scale and its zero point must be given together"
        raise Invalid(text, Code.INPUT_COUNT)
    for index in filter(op.optional, range(2, 7)):
        real = op.layer(L.DequantizeLinear, op[index], op[index + 6], op[index + 11])
        inputs[index] = op.step(f"real{index}", real)
    return embedding_layer(op, inputs)


@operator("com.microsoft.MatMulNBits")
def matmul_n_bits(op: OnnxOperator) -> Use:
    only_at(op, weight_prepacked=0)
    fields = _packed_matrix(op) | {"bits": op.attribute("bits", 4)}
    encoded = op[1], op[2], op.optional(3), op.optional(4)
    weights = op.step("real", op.layer(L.DequantizeNBits, *encoded, **fields))
    block_size = fields["block_size"] if _multiplies_in_int8(op, fields) else 0
    return op.layer(L.MatMulNBits, op[0], weights, op.optional(5), int8_block_size=block_size)


def _multiplies_in_int8(op: OnnxOperator, fields: dict[str, int]) -> bool:
    """Accuracy level 4 allows it, and ONNX Runtime does so wherever it has a kernel."""
    if op.attribute("accuracy_level", 0) != 4 or op.optional(4):
        return False
    has_kernel = fields["bits"] != 2 or 32 <= fields["block_size"] <= 128
    return has_kernel and (op.optional(3) or op[1]).dtype is op[1].dtype


@operator("com.microsoft.MatMulBnb4")
def matmul_bnb4(op: OnnxOperator) -> Use:
    op.ignore("training_mode")
    codebooks, number = dict(enumerate(L.Codebook)), op.attribute("quant_type")
    if number not in codebooks:
        raise Invalid(f"quant_type must be 0 (FP4) or 1 (NF4), but is {number}")
    real = op.layer(
        L.DequantizeBnb4, op[1], op[2], codebook=codebooks[number], **_packed_matrix(op)
    )
    transposes = bool(op.attribute("transB", 1))
    return op.layer(L.BatchMatMul, op[0], op.step("real", real), transpose_y=transposes)


def _packed_matrix(op: OnnxOperator) -> dict[str, int]:
    names = {"rows": "N", "columns": "K", "block_size": "block_size"}
    return {field: op.attribute(name) for field, name in names.items()}


@operator("com.microsoft.GatherBlockQuantized")
def gather_block_quantized(op: OnnxOperator) -> Use:
    fields = {name: op.attribute(name) for name in L.GatherBlockQuantized.fields()}
    return op.layer(L.GatherBlockQuantized, *op.inputs, **fields)


def _plus_bias(op: OnnxOperator, product: Use, bias: FileTensor | None) -> Use:
    if bias is None:
        return product
    sums = op.step("product", product)
    if sums.shape and not compatible((bias.info.size,), sums.shape[-1:]):
        text = f"the bias needs {sums.shape[-1]} values, but is {format_shape(bias.shape)}"
        raise Invalid(text, Code.CHANNELS)
    if bias.shape is not None and len(bias.shape) > 1:  # Only its elements count.
        bias = op.step("bias", op.layer(L.Reshape, bias, target_shape=[-1]))
    return op.layer(L.Addition, sums, bias)


# Writing


def _matrix_of(w: LayerWriter) -> dict[str, Any]:
    return w.fields("block_size", N="rows", K="columns")


def _unpacked(w: LayerWriter, name: str, *inputs: Value | None, **settings: Any) -> Value:
    """ONNX Runtime unpacks a matrix only in a product, so this is one with the identity."""
    count = w.layer.columns
    positions = np.arange(count)
    identity = w.cast(w.op("Equal", w.constant(positions[:, None]), positions), w.site.output.dtype)
    product = w.op(f"com.microsoft.{name}", identity, *inputs, **_matrix_of(w), **settings)
    return w.transpose(product, [1, 0])


@export(L.DequantizeNBits)
def write_dequantize_n_bits(w: LayerWriter) -> Results:
    return _unpacked(w, "MatMulNBits", *w.inputs, bits=w.layer.bits)


@export(L.MatMulNBits)
def write_matmul_n_bits(w: LayerWriter) -> Results:
    layer, packed = w.layer, w.producer("b")
    is_usual = layer == L.MatMulNBits(int8_block_size=layer.int8_block_size)
    is_usual &= isinstance(packed.layer, L.DequantizeNBits)
    if is_usual and layer.int8_block_size in (0, packed.layer.block_size):
        settings = {
            "accuracy_level": 4 if layer.int8_block_size else None,
            "bits": packed.layer.bits,
        }
        inputs = w.x, *packed.inputs, w.optional("c")
        return w.op("com.microsoft.MatMulNBits", *inputs, **_matrix_of(packed), **settings)
    if layer.int8_block_size:
        raise Inexpressible("ONNX Runtime rounds an input only in the blocks of its packed weights")
    return write_gemm(w)


@export(L.DequantizeBnb4)
def write_dequantize_bnb4(w: LayerWriter) -> Results:
    return _unpacked(w, "MatMulBnb4", *w.inputs, quant_type=[*L.Codebook].index(w.layer.codebook))


@export(L.GatherBlockQuantized)
def write_gather_block_quantized(w: LayerWriter) -> Results:
    settings = w.fields(*L.GatherBlockQuantized.fields())
    return w.op("com.microsoft.GatherBlockQuantized", *w.inputs, **settings)
