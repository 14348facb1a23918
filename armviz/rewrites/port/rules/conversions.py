"""Casts, and ONNX's quantization, whose ties go to even where Arm NN's go away from zero."""

import numpy as np

from armviz import layers as L
from armviz.core.tensors.dtypes import FLOATS, NARROW, DataType, stored_range
from armviz.formats.exporter.refusals import Inexpressible
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.rules.arithmetic import floor_divided
from armviz.rewrites.port.rules.logic import is_nonzero
from armviz.rewrites.port.rules.matrices import matmul, swapped
from armviz.rewrites.port.types import inner_type
from armviz.rewrites.port.values import FLOAT32, SIGNED32, Value

_ROUNDING_SHIFT = 1.5 * 2**23
"""Added to a Float32 below 2^22, it leaves the nearest whole number, with ties to even."""
_EXACT_TERMS = 256
"""So many products of two bytes stay below 2^24."""


def _cast(at: Original, layer: L.Cast | L.CastLike) -> Result:
    site, x = at.site, at.stored("input")
    source, target, result = site.input().dtype, site.output.dtype, inner_type(site.output)
    if target is DataType.Boolean:
        return x if source is target else is_nonzero(x.cast(SIGNED32 if x.is_integer else FLOAT32))
    if target in FLOATS or target.bits >= 32:
        return x.cast(result)
    if site.output.is_quantized and site.dialect.float32_arithmetic:
        return x.cast(result)
    if target in NARROW:
        raise Inexpressible(f"Arm NN has no {target} data")
    low, high = stored_range(target)
    least, most = (0, 1) if source is DataType.Boolean else stored_range(source)
    if source in FLOATS or least < low or most > high:
        x = x.cast(SIGNED32)
        x = x - floor_divided(x - low, x.like(high - low + 1)) * (high - low + 1)
    return x.cast(result)


def _parameter(at: Original, layer: L.QuantizeLinear | L.DequantizeLinear, slot: str) -> Value:
    """A scale or zero point, shaped to broadcast against the tensor."""
    given, shape = at.real(slot).cast(FLOAT32), at.shape
    if given.size == 1:
        return given.reshape(())
    axis = layer.axis % len(shape)
    if layer.block_size:
        return given.take(np.arange(shape[axis]) // layer.block_size, axis)
    return given.reshape([given.size, *[1] * (len(shape) - axis - 1)])


def _stored(steps: Value, zero_point: Value | None, dtype: DataType) -> Value:
    whole = steps.clip(-(2**20), 2**20) + _ROUNDING_SHIFT - _ROUNDING_SHIFT
    return (whole + zero_point if zero_point else whole).clip(*stored_range(dtype))


def _quantize_linear(at: Original, layer: L.QuantizeLinear) -> Result:
    if (dtype := at.site.output.dtype).bits > 16 or "Float" in dtype:
        raise Inexpressible(f"Arm NN cannot quantize to {dtype}")
    zero_point = _parameter(at, layer, "zero_point") if at.has("zero_point") else None
    return _stored(at.x.cast(FLOAT32) / _parameter(at, layer, "scale"), zero_point, dtype)


def _dequantize_linear(at: Original, layer: L.DequantizeLinear) -> Result:
    steps = at.x.cast(FLOAT32)
    if at.has("zero_point"):
        steps = steps - _parameter(at, layer, "zero_point")
    return steps * _parameter(at, layer, "scale")


def _dynamic_quantize(at: Original, layer: L.DynamicQuantizeLinear) -> Result:
    x = at.x.flat()
    low, high = x.reduce("Min", [0]).binary("Minimum", 0), x.reduce("Max", [0]).binary("Maximum", 0)
    scale = (high - low) / 255 + (1 - is_nonzero(high - low))
    zero_point = _stored((0 - low) / scale, None, DataType.Unsigned8)
    return [_stored(x / scale, zero_point, DataType.Unsigned8), scale, zero_point]


def _for_rows(vector: Value) -> Value:
    return vector.reshape([vector.size, 1])


def _integer_product(at: Original, layer: L.IntegerMatMul) -> Result:
    """In parts so short that Float32 sums them exactly."""
    x, y = swapped(at.x, layer.transpose_x), swapped(at.real("y"), layer.transpose_y)
    if min(x.rank, y.rank) < 2:
        raise Inexpressible("Arm NN has no product of integer vectors")
    x = x - _for_rows(zero) if (zero := at.optional("input_zero_point")) else x
    y = y - zero.flat() if (zero := at.optional("weights_zero_point")) else y
    length = x.shape[-1]
    spans = [(start, min(_EXACT_TERMS, length - start)) for start in range(0, length, _EXACT_TERMS)]
    first, *others = (
        matmul(x.sliced(x.rank - 1, *span), y.sliced(y.rank - 2, *span)).cast(SIGNED32)
        for span in spans
    )
    sums = sum(others, first)
    if at.site.output.dtype is DataType.Signed32 and not at.has("output_scale"):
        return sums
    scales = (
        at.optional(f"{owner}_scale") or x.like(1) for owner in ("input", "weights", "output")
    )
    rows, columns, output = (scale.flat() for scale in scales)
    steps = sums.cast(FLOAT32) * (_for_rows(rows) * columns / output)
    return _stored(steps, at.optional("output_zero_point"), at.site.output.dtype)


def _recoded(at: Original, layer: L.Quantize | L.Dequantize) -> Result:
    return at.input("input").converted(at.type())


RULES = [
    Rule((L.Cast, L.CastLike), _cast),
    Rule(L.QuantizeLinear, _quantize_linear),
    Rule(L.DequantizeLinear, _dequantize_linear),
    Rule(L.DynamicQuantizeLinear, _dynamic_quantize),
    Rule(L.IntegerMatMul, _integer_product),
    Rule((L.Quantize, L.Dequantize), _recoded),
]
