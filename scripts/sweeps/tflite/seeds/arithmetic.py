"""Seeds for elementwise operators, conversions and reductions."""

import numpy as np

from scripts.sweeps.tflite.seeds.drawing import QUANTIZED, Draw, integers, moved, seed
from scripts.sweeps.tflite.specimen import Specimen, Tensor
from tests.support.tflite_models import options


@seed("CEIL COS FLOOR ROUND SIN SQUARE ELU", "float32")
@seed("RELU RELU6", f"float32 {QUANTIZED}")
@seed("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH", "float32 qint8 quint8")
@seed("ABS", "float32 qint8 qint16 int32")
@seed("EXP LOG RSQRT SQRT", "float32 qint8 qint16")
@seed("NEG", "float32 int32 int64")
@seed("SIGN", "float32 float64 int32")
@seed("LOGICAL_NOT", "bool")
def unary(d: Draw) -> Specimen:
    x = d.tensor(d.shape(), positive=d.operator in ("LOG", "RSQRT", "SQRT"))
    return Specimen([x], [d.output()])


@seed("LEAKY_RELU", f"float32 {QUANTIZED}")
def leaky_relu(d: Draw) -> Specimen:
    settings = options("LeakyRelu", alpha=d.pick(0.01, 0.2, 0.5))
    return Specimen([d.tensor(d.shape())], [d.output()], settings)


@seed("GELU", "float32 qint8 quint8")
def gelu(d: Draw) -> Specimen:
    return Specimen([d.tensor(d.shape())], [d.output()], options("Gelu", approximate=d.flag()))


@seed("LOGISTIC SOFTMAX", f"float32 {QUANTIZED}")
def probability(d: Draw) -> Specimen:
    y = d.fixed_output(qint8=(1 / 256, -128), quint8=(1 / 256, 0), qint16=(1 / 32768, 0))
    settings = options("Softmax", beta=d.pick(1, 1, 0.5)) if d.operator == "SOFTMAX" else None
    return Specimen([d.tensor(d.shape())], [y], settings)


@seed("TANH", f"float32 {QUANTIZED}")
@seed("L2_NORMALIZATION", "float32 qint8 quint8")
def unit_range(d: Draw) -> Specimen:
    y = d.fixed_output(qint8=(1 / 128, 0), quint8=(1 / 128, 128), qint16=(1 / 32768, 0))
    return Specimen([d.tensor(d.shape())], [y], None if d.operator == "TANH" else options("L2Norm"))


@seed("LOG_SOFTMAX", "float32 qint8 quint8")
def log_softmax(d: Draw) -> Specimen:
    y = d.fixed_output(qint8=(1 / 16, 127), quint8=(1 / 16, 255))
    return Specimen([d.tensor(d.shape())], [y])


def _pair(d: Draw, *, positive: bool = False) -> list[Tensor | None]:
    shape = d.shape()
    return [d.tensor(shape), d.operand(d.broadcastable(shape), positive=positive)]


@seed("ADD SUB MUL", f"float32 float32 {QUANTIZED} int32 int64")
@seed("DIV", "float32 quint8 int32")
def fusing(d: Draw) -> Specimen:
    settings = options(d.operator.title(), fused_activation_function=d.activation())
    if d.operator in ("ADD", "SUB"):
        settings.potScaleInt16 = False
    return Specimen(_pair(d, positive=d.operator == "DIV"), [d.output(widen=3)], settings)


@seed("FLOOR_DIV FLOOR_MOD", "float32 int32 int16 int8")
@seed("POW", "float32 int32")
@seed("SQUARED_DIFFERENCE", "float32 qint8 int32")
@seed("BITWISE_XOR RIGHT_SHIFT", "int8 uint8 int16 int32 uint32")
@seed("LOGICAL_AND LOGICAL_OR", "bool")
def binary(d: Draw) -> Specimen:
    positive = d.operator.startswith(("FLOOR", "POW", "RIGHT"))
    return Specimen(_pair(d, positive=positive), [d.output(widen=8)])


@seed("PRELU", "float32 qint8 quint8")
def prelu(d: Draw) -> Specimen:
    shape = d.shape(2)
    return Specimen([d.tensor(shape), d.tensor(shape[-1:], "constant")], [d.output(widen=3)])


@seed("MAXIMUM MINIMUM", f"float32 {QUANTIZED} int32 int64")
def extreme(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    return moved(x, d.alike(x, d.broadcastable(x.array.shape)))


@seed("ATAN2", "float32 float64")
@seed("ADD_N", "float32 int32")
def same_shapes(d: Draw) -> Specimen:
    shape, count = d.shape(), 2 if d.operator == "ATAN2" else d.whole(2, 4)
    return Specimen([d.tensor(shape) for _ in range(count)], [d.output()])


@seed("GREATER GREATER_EQUAL LESS LESS_EQUAL", "float32 qint8 quint8 int32 int64")
@seed("EQUAL NOT_EQUAL", "float32 qint8 quint8 int32 int64 bool")
def comparison(d: Draw) -> Specimen:
    return Specimen(_pair(d), [d.output("bool")])


@seed("SELECT SELECT_V2", f"float32 {QUANTIZED} int32 int64 bool")
def select(d: Draw) -> Specimen:
    shape = d.shape()
    x, broadcasts = d.tensor(shape), d.operator == "SELECT_V2"
    chooser = d.broadcastable(shape) if broadcasts else d.pick(shape, shape[:1], [])
    other = d.alike(x, d.broadcastable(shape) if broadcasts else shape)
    return Specimen([d.tensor(chooser, kind="bool"), x, other], [x.as_output()])


@seed("CAST", "float32 float16 int32 int64 uint8 int16 bool")
def cast(d: Draw) -> Specimen:
    to = d.pick("float32", "int32", "int64", "uint8", "bool")
    return Specimen([d.tensor(d.shape(), positive=to == "uint8")], [d.output(to)])


@seed("BITCAST", "float32 int32 uint32")
def bitcast(d: Draw) -> Specimen:
    return Specimen([d.tensor(d.shape())], [d.output(d.pick("int32", "uint32"))])


@seed("QUANTIZE", f"float32 float32 {QUANTIZED}")
def quantize(d: Draw) -> Specimen:
    targets = {"qint8": ["qint8", "quint8"], "qint16": ["qint8", "qint16"]}
    return Specimen(
        [d.tensor(d.shape())], [d.output(d.pick(*targets.get(d.kind, QUANTIZED.split())))]
    )


@seed("DEQUANTIZE", f"float16 {QUANTIZED}")
def dequantize(d: Draw) -> Specimen:
    return Specimen([d.tensor(d.shape())], [d.output("float32")])


@seed("FAKE_QUANT", "float32")
def fake_quant(d: Draw) -> Specimen:
    low, high = d.pick((-1, 1), (0, 6), (-3, 3), (-0.7, 2.5), (0.5, 2))
    settings = options("FakeQuant", min=low, max=high, num_bits=d.pick(8, 8, 8, 4, 16))
    return moved(d.tensor(d.shape()), options=settings)


@seed("MEAN SUM", f"float32 {QUANTIZED} int32")
@seed("REDUCE_MAX REDUCE_MIN", f"float32 {QUANTIZED} int32 int64")
@seed("REDUCE_PROD", "float32 int32")
@seed("REDUCE_ALL REDUCE_ANY", "bool")
def reduction(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    axes = d.rng.permutation(x.array.ndim)[: d.whole(1, x.array.ndim)] - d.pick(0, x.array.ndim)
    y = d.output(widen=2) if d.operator in ("MEAN", "SUM") else x.as_output()
    return Specimen([x, integers(axes)], [y], options("Reducer", keep_dims=d.flag()))


@seed("ARG_MAX ARG_MIN", "float32 qint8 quint8 int32")
def arg_min_max(d: Draw) -> Specimen:
    x, to = d.tensor(d.shape()), d.pick("int32", "int64")
    axis = integers(d.axis(x.array.ndim), d.pick("int32", "int32", "int64"))
    settings = options(d.operator.title().replace("_", ""), output_type=to.upper())
    return Specimen([x, axis], [d.output(to)], settings)


@seed("TOPK_V2", "float32 qint8 quint8 int32 int64")
def top_k(d: Draw) -> Specimen:
    x = d.tensor(d.shape())
    k = integers(d.whole(1, x.array.shape[-1]))
    return Specimen([x, k], [x.as_output(), d.output("int32")])


@seed("CUMSUM", "float32 int32 int64")
def cumsum(d: Draw) -> Specimen:
    x, settings = d.tensor(d.shape()), options("Cumsum", exclusive=d.flag(), reverse=d.flag())
    return moved(x, integers(d.axis(x.array.ndim)), options=settings)


@seed("RFFT2D", "float32")
def fourier(d: Draw) -> Specimen:
    lengths = integers([d.pick(1, 2, 4), d.pick(2, 4, 8)])
    spectrum = Tensor(np.zeros((), np.complex64)).as_output()
    return Specimen([d.tensor(d.shape(2)), lengths], [spectrum])
