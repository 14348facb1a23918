"""Export entries for the layers that TFLite has no one operator for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from armviz import layers as L
from armviz.core.inference.operand import NotKnown
from armviz.core.layer.base import Layer
from armviz.core.tensors.dtypes import INTEGERS
from armviz.formats.exporter.formulas import (
    ACTIVATIONS,
    ARMNN_ACTIVATIONS,
    FORMULAS,
    IN_TWO_AXES,
    erf,
    with_height,
)
from armviz.formats.exporter.plainer import plain_pad, plain_resize
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.exporter.terms import Term
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.operators.windows import one_window
from armviz.formats.tflite.rules import kernel_of
from armviz.formats.tflite.writer.drafts import Value
from armviz.layers._rules.windows import DEPTH, HEIGHT, WIDTH, SpatialAxis


@dataclass(frozen=True)
class _Term(Term):
    op: LayerWriter
    value: Value

    @property
    def rank(self) -> int:
        if (rank := self.value.info.rank) is None:
            raise NotKnown
        return rank

    def like(self, operand: Any) -> Self:
        if isinstance(operand, type(self)):
            return operand
        return replace(self, value=self.op.filled(operand, self.value.info))

    def map(self, layer: Layer, *others: Any) -> Self:
        values = (self.like(each).value for each in others)
        return replace(self, value=self.op.add(layer, self.value, *values))

    def binary(self, operation: str, other: Any) -> Self:
        return self.map(L.ElementwiseBinary(operation=operation), other)

    def reshape(self, shape: Sequence[int]) -> Self:
        return self.map(L.Reshape(target_shape=shape))

    def reduce(self, operation: str, axes: Sequence[int]) -> Self:
        return self.map(L.Reduce(reduce_operation=operation, v_axis=[*axes], keep_dims=True))

    def choose(self, limit: float, above: Any, otherwise: Any) -> Self:
        """For each element, one operand if it is above the limit, and else the other."""
        is_above = self.map(L.Comparison(operation="Greater"), limit)
        return is_above.map(L.Select(), self.like(above), self.like(otherwise))


class _Operands:
    def __init__(self, op: LayerWriter) -> None:
        self._op, self.site, self.x = op, op.site, _Term(op, op.x)

    def real(self, slot: str) -> _Term:
        return _Term(self._op, self._op[slot])

    def optional(self, slot: str) -> _Term | None:
        return self.real(slot) if slot in self._op.inputs else None


def formula(*kinds: Any, **fields: Any) -> Callable[[Callable[[Any, Any], list[_Term]]], None]:
    """Decorator: an entry that works a layer's outputs out from its inputs' real values."""

    def register(compute: Callable[[_Operands, Any], list[_Term]]) -> None:
        @export(*kinds, **fields)
        def write(op: LayerWriter) -> None:
            if not op.in_floats():
                first, *others = compute(_Operands(op), op.layer)
                op.give_last(first.value)
                for term, output in zip(others, op.outputs[1:], strict=False):
                    op.give(term.value, output)

    return register


for kind, compute in FORMULAS.items():
    formula(kind)(compute)

_ACTIVATIONS: dict[str, Callable[..., Any]] = {
    **ACTIVATIONS,
    **ARMNN_ACTIVATIONS,
    "Shrink": lambda x, a, b: x.choose(a, x - b, (0 - x).choose(a, x + b, 0)),
    "ThresholdedReLu": lambda x, a: x.choose(a, x, 0),
}
_BUILT_IN = {"Elu": [1], "TanH": [1, 1]}
"""The arguments that TFLite's own operators have."""


@export(L.Activation, function=set(_ACTIVATIONS))
def write_activation(op: LayerWriter) -> None:
    function, arguments = op.layer.function, op.layer.arguments
    if function == "BoundedReLu" and arguments == [math.inf, 0]:
        kernel = kernel_of(L.Activation(function="ReLu"))
    elif function == "BoundedReLu":
        kernel = kernel_of(op.layer.replace(a=arguments[0], b=arguments[1]))
    else:
        kernel = kernel_of(op.layer) if arguments == _BUILT_IN.get(function) else None
    if kernel and (function in _BUILT_IN or op.x.info.dtype in kernel.types):
        op.plain(kernel.operator)
    elif not op.in_floats():
        op.give_last(_ACTIVATIONS[function](_Term(op, op.x), *arguments).value)


@formula(L.MathUnary, operation="Erf")
def _erf(at: _Operands, layer: L.MathUnary) -> list[_Term]:
    return [erf(at.x)]


@formula(L.MathUnary, operation="Reciprocal")
def _reciprocal(at: _Operands, layer: L.MathUnary) -> list[_Term]:
    return [at.x.like(1) / at.x]


@formula(L.MathUnary, operation="Tan")
def _tangent(at: _Operands, layer: L.MathUnary) -> list[_Term]:
    return [at.x.unary("Sin") / at.x.map(L.MathUnary(operation="Cos"))]


@export(L.MathBinary, operation="LogicalXor")
def write_exclusive_or(op: LayerWriter) -> None:
    op.become(L.Comparison(operation="NotEqual"), op["input0"], op["input1"])


@export(L.MathUnary, operation="IsNaN")
def write_is_nan(op: LayerWriter) -> None:
    op.become(L.Comparison(operation="NotEqual"), op.x, op.x)


@export(L.PadOrCrop)
def write_pad_or_crop(op: LayerWriter) -> None:
    if (pad := plain_pad(op.site, op.layer)) is None:
        raise Inexpressible("TFLite has no Pad that crops, wraps or repeats the edge")
    op.become(pad, op.x)


@export(L.Interpolate)
def write_interpolate(op: LayerWriter) -> None:
    if not op.has_fixed_sizes:
        raise NotKnown
    if op.x.info.dtype in INTEGERS or (resize := plain_resize(op.site, op.layer)) is None:
        raise Inexpressible("none of TFLite's ways to resize an image samples as this one does")
    op.become(resize, op.x)


@export(L.CastLike)
def write_cast_like(op: LayerWriter) -> None:
    op.become(L.Cast(), op.x)


@export(L.Dropout, with_mask=False)
def write_dropout(op: LayerWriter) -> None:
    op.give(op.x)


@formula(L.MathReduce, reduce_operation={"L1", "L2", "LogSum", "SumSquare"})
def _sum_of(at: _Operands, layer: L.MathReduce) -> list[_Term]:
    operation, x = layer.reduce_operation, at.x
    terms = x if operation == "LogSum" else abs(x) if operation == "L1" else x * x
    total = terms.map(L.Reduce(**vars(layer) | {"reduce_operation": "Sum"}))
    last = {"L2": "Sqrt", "LogSum": "Log"}.get(operation)
    return [total.unary(last) if last else total]


@formula(L.Gemm)
def _gemm(at: _Operands, layer: L.Gemm) -> list[_Term]:
    product = L.BatchMatMul(transpose_x=layer.transpose_a, transpose_y=layer.transpose_b)
    result, c = at.x.map(product, at.real("b")) * layer.alpha, at.optional("c")
    return [result + c * layer.beta if c and layer.beta else result]


@export(*IN_TWO_AXES)
def write_as_row_of_pixels(op: LayerWriter) -> None:
    layer = op.layer
    op.lacks("indices")
    height = L.ExpandDims(axes=[layer.data_layout.index("W")])
    inputs = {slot: op[slot] for slot in ("bias",) if slot in op.inputs}
    if "weights" in op.inputs:
        if op["weights"].info.is_per_axis:
            raise Inexpressible(f"TFLite has no {layer.title} with a scale for each channel")
        inputs["weights"] = op.add(L.ExpandDims(axes=[layer.weights_axes[1]]), op["weights"])
    result = op.add(with_height(layer), op.add(height, op.x), like=op.output.info, **inputs)
    op.become(L.Squeeze(axes=height.axes), result)


@export(L.Pooling3d)
def write_pool_3d(op: LayerWriter) -> None:
    """Each slice is pooled, and then the slices are."""
    layer = op.layer
    op.lacks("indices")
    if op.moves_channels_last() or op.in_floats():
        return
    if not layer.stride_z:
        op.again(**one_window(op))
        return
    shared = {name: value for name, value in vars(layer).items() if name in L.Pooling2d.fields()}
    slices = L.Pooling2d(**shared | {"data_layout": "NHWC", "fused_activation": None})
    across = slices.replace(
        fused_activation=layer.fused_activation,
        pool_height=layer.pool_depth,
        pool_width=1,
        **_settings(HEIGHT, [getattr(layer, field) for field in DEPTH[1:]]),
        **_settings(WIDTH, [1, 1, 0, 0]),
    )
    _, depth, *image = op.site.input().known_shape
    *_, height, width, channels = op.site.known_output_shape()
    pooled = op.add(slices, op.reshaped(op.x, (None, *image)))
    op.finish(op.add(across, op.reshaped(pooled, (None, depth, height * width, channels))))


def _settings(along: SpatialAxis, values: list[int]) -> dict[str, int]:
    """Its stride, its dilation and its two pads."""
    return dict(zip(along[1:], values, strict=True))


@export(L.GlobalPooling, pool_type={"Average", "Max"})
def write_global_pool(op: LayerWriter) -> None:
    operation = "Max" if op.layer.pool_type == "Max" else "Mean"
    reduction = L.Reduce(reduce_operation=operation, v_axis=[*range(2, op.rank)], keep_dims=True)
    op.become(reduction, op.x)


@export(L.ChannelShuffle)
def write_channel_shuffle(op: LayerWriter) -> None:
    layer = op.layer
    order = np.arange(op.site.input().known_shape[layer.axis], dtype=np.int32)
    indices = op.constant(order.reshape(layer.num_groups, -1).T.ravel(), role="order")
    op.become(L.Gather(axis=layer.axis), op.x, indices)
