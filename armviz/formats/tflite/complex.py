"""The operators on complex tensors, which are held as Float32 with a last axis of 2."""

from collections.abc import Callable

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.tensors.shapes import format_shape
from armviz.formats.importer.entries import Invalid, Unsupported, Use
from armviz.formats.tflite.operator import TfliteOperator
from armviz.formats.tflite.operators.shapes import reshape


def complex_entry(op: TfliteOperator) -> Use:
    """The entry of every operator that reads or gives a complex tensor."""
    if op.type not in _ENTRIES:
        raise Unsupported("its form for complex numbers is not implemented")
    return _ENTRIES[op.type](op)


def _fourier(op: TfliteOperator) -> Use:
    lengths = op[1].constant("fft_length")
    if lengths.shape != (2,):
        text = f"RFFT2D needs a height and a width, but fft_length is {format_shape(lengths.shape)}"
        raise Invalid(text, Code.FIELD_LENGTH)
    height, width = lengths.tolist()
    return op.layer(L.RealFourier2d, op[0], fft_height=height, fft_width=width)


def _magnitude(op: TfliteOperator) -> Use:
    return op.layer(L.MathReduce, op[0], v_axis=[-1], reduce_operation="L2")


def _part(op: TfliteOperator) -> Use:
    if op.builder.is_complex(op.output_keys[0]):
        raise Unsupported("a cast to complex numbers is not implemented")
    index = op.constant("part", np.array(op.type == "IMAG", np.int32))
    return op.layer(L.Gather, op[0], index, axis=-1)


def _reshape(op: TfliteOperator) -> Use:
    real = reshape(op)
    assert isinstance(real.layer, L.Reshape)
    if (sizes := real.inputs.get("target_shape")) is None:
        return op.layer(L.Reshape, op[0], target_shape=[*real.layer.target_shape, 2])
    pair = op.constant("pair", np.array([2], np.int32))
    target = op.step("shape", op.layer(L.Concat, sizes, pair))
    return op.layer(L.Reshape, op[0], target_shape=target)


def _before_pair(axes: list[int]) -> list[int]:
    return [axis - (axis < 0) for axis in axes]


def _squeeze(op: TfliteOperator) -> Use:
    return op.layer(L.Squeeze, op[0], axes=_before_pair(op.option("squeeze_dims")) or None)


def _expand(op: TfliteOperator) -> Use:
    return op.layer(L.ExpandDims, op[0], axes=_before_pair([op[1].constant("the axis").item()]))


def _transpose(op: TfliteOperator) -> Use:
    order = op[1].constant("the permutation")
    return op.layer(L.Transpose, op[0], dim_mappings=[*order % len(order), len(order)])


def _shape(op: TfliteOperator) -> Use:
    return op.layer(L.Shape, op[0], end=-1)


_ENTRIES: dict[str, Callable[[TfliteOperator], Use]] = {
    "RFFT2D": _fourier,
    "COMPLEX_ABS": _magnitude,
    **dict.fromkeys(("REAL", "IMAG", "CAST"), _part),
    "RESHAPE": _reshape,
    "SQUEEZE": _squeeze,
    "EXPAND_DIMS": _expand,
    "TRANSPOSE": _transpose,
    "SHAPE": _shape,
}
