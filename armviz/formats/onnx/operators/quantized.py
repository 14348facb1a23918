"""ONNX Runtime's quantized operators. Each becomes its float layer, with the conversions around."""

from dataclasses import replace

import numpy as np

from armviz import layers as L
from armviz.formats.importer.packing import unpack_bits
from armviz.formats.onnx.operators import FileTensor, OnnxOperator, Unsupported, Use, operator
from armviz.formats.onnx.operators.matrices import gemm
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


@operator("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def binary(op: OnnxOperator) -> Use:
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
    fields = {"axis": op.attribute("axis", -1), "flatten": op.attribute("opset") < 13}
    return _stored(op, op.layer(L.Softmax, _real(op, 0), **fields), 3)


@operator("com.microsoft.QLinearGlobalAveragePool", "com.microsoft.QLinearAveragePool")
def average_pool(op: OnnxOperator) -> Use:
    if op.attribute("channels_last"):
        raise Unsupported("channels_last is not implemented")
    if "Global" in op.type:
        return _stored(op, op.layer(L.GlobalPooling, _real(op, 0), pool_type="Average"), 3)
    return _stored(op, window_pool(op, _real(op, 0), "Average"), 3)


@operator("com.microsoft.QLinearConcat")
def concat(op: OnnxOperator) -> Use:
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
    return real if op.optional(7) is None else _stored(op, real, 7)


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
    """Computed with dequantized weights, like TFLite's dynamic-range operators."""
    inputs = op.inputs[:8]
    for index, role in ((1, "weights"), (2, "recurrent_weights")):
        stored, scale, zero_point = (
            op[n].constant(role) for n in (index, 6 + 2 * index, 7 + 2 * index)
        )
        per_row = (len(stored), -1, 1)
        real = (
            stored.swapaxes(1, 2) - zero_point.reshape(per_row).astype(np.float32)
        ) * scale.reshape(per_row)
        inputs[index] = op.constant(role, real)
    return recurrent(op, "LSTM", inputs)


@operator("com.microsoft.MatMulNBits")
def matmul_n_bits(op: OnnxOperator) -> Use:
    """The weights are widened to 8 bits, and keep their scale for each block."""
    op.ignore("accuracy_level")  # The least precision that will do.
    rows, columns, bits, block = map(op.attribute, ("N", "K", "bits", "block_size"))
    if bits not in (2, 4, 8):
        raise Unsupported(f"bits = {bits} is not implemented")

    def unpacked(packed: FileTensor, what: str, width: int) -> FileTensor:
        if packed.dtype.numpy != np.uint8:
            raise Unsupported(f"{what} of type {packed.dtype} are not implemented")
        fields = unpack_bits(packed.constant(what).ravel(), bits, np.dtype(np.uint8))
        return op.constant(what, fields.reshape(rows, -1)[:, :width])

    scales = op[2].constant("scales").reshape(rows, -1)
    if (packed := op.optional(3)) is not None:
        zero_points = unpacked(packed, "zero_points", scales.shape[1])
    else:
        zero_points = op.constant("zero_points", np.full(scales.shape, 2 ** (bits - 1), np.uint8))
    encoded = unpacked(op[1], "weights", columns), op.constant("scales", scales), zero_points
    weights = op.step("real", op.layer(L.DequantizeLinear, *encoded, axis=1, block_size=block))
    return _plus_bias(op, op.layer(L.BatchMatMul, op[0], weights, transpose_y=True), op.optional(5))


def _plus_bias(op: OnnxOperator, product: Use, bias: FileTensor | None) -> Use:
    return product if bias is None else op.layer(L.Addition, op.step("product", product), bias)
