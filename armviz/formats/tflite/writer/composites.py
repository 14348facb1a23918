"""Export entries for the layers that TFLite has no one operator for."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.operators.windows import one_window
from armviz.formats.tflite.rules import kernel_of
from armviz.formats.tflite.writer.drafts import Value
from armviz.layers._rules.windows import DEPTH, HEIGHT, WIDTH, SpatialAxis


class Term:
    """A tensor in a formula. Each operation on it writes an operator."""

    def __init__(self, op: LayerWriter, value: Value) -> None:
        self._op, self.value = op, value

    def then(self, layer: Any, *others: "Term | float") -> "Term":
        return Term(self._op, self._op.add(layer, self.value, *map(self._tensor, others)))

    def _tensor(self, x: "Term | float") -> Value:
        return x.value if isinstance(x, Term) else self._op.filled(x, self.value.info)

    def binary(self, operation: str, other: "Term | float") -> "Term":
        return self.then(L.ElementwiseBinary(operation=operation), other)

    def unary(self, operation: str) -> "Term":
        return self.then(L.ElementwiseUnary(operation=operation))

    def activated(self, function: str) -> "Term":
        return self.then(L.Activation(function=function))

    def clamped(self, bottom: float, top: float) -> "Term":
        above = self if bottom == -math.inf else self.binary("Maximum", bottom)
        return above if top == math.inf else above.binary("Minimum", top)

    def above(self, limit: float) -> "Term":
        return self.then(L.Comparison(operation="Greater"), limit)

    def where(self, condition: "Term", otherwise: "Term | float") -> "Term":
        return Term(
            self._op, self._op.add(L.Select(), condition.value, self.value, self._tensor(otherwise))
        )

    def mean(self, axes: range) -> "Term":
        return self.then(L.Mean(axis=[*axes], keep_dims=True))

    def __add__(self, other: "Term | float") -> "Term":
        return self if other == 0 else self.binary("Add", other)

    def __sub__(self, other: "Term | float") -> "Term":
        return self.binary("Sub", other)

    def __mul__(self, other: "Term | float") -> "Term":
        return self if other == 1 else self.binary("Mul", other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return self.binary("Div", other)


def formula(*kinds: Any, **fields: Any) -> Callable[[Callable[[LayerWriter, Term], Term]], None]:
    """Decorator: an entry that works a layer out from its first input, on real values."""

    def register(compute: Callable[[LayerWriter, Term], Term]) -> None:
        @export(*kinds, **fields)
        def write(op: LayerWriter) -> None:
            if not op.in_floats():
                op.give_last(compute(op, Term(op, op.x)).value)

    return register


# Activations


def _softplus(x: Term) -> Term:
    return x.activated("ReLu") + ((x.unary("Abs") * -1).unary("Exp") + 1).unary("Log")


def _elu(x: Term, a: float) -> Term:
    return x.activated("ReLu") + x.clamped(-math.inf, 0).activated("Elu") * a


_ACTIVATIONS: dict[str, Callable[..., Term]] = {
    "BoundedReLu": lambda x, a, b: x.clamped(b, a),
    "Celu": lambda x, a: (
        x.activated("ReLu") + (((x.clamped(-math.inf, 0) / a).unary("Exp") - 1) * a)
    ),
    "Elu": _elu,
    "HardSigmoid": lambda x, a, b: (x * a + b).clamped(0, 1),
    "Linear": lambda x, a, b: x * a + b,
    "Mish": lambda x: x * _softplus(x).activated("TanH"),
    "Selu": lambda x, a, b: _elu(x, a) * b,
    "SoftReLu": _softplus,
    "Softsign": lambda x: x / (x.unary("Abs") + 1),
    "Square": lambda x: x.binary("Mul", x),
    "Swish": lambda x, a: x * (x * a).activated("Sigmoid"),
    "ThresholdedReLu": lambda x, a: x.where(x.above(a), 0),
    "Shrink": lambda x, a, b: (x - b).where(x.above(a), (x + b).where((x * -1).above(a), 0)),
    "TanH": lambda x, a, b: (x * b).activated("TanH") * a,
    **{name: lambda x, name=name: x.unary(name) for name in ("Abs", "Sqrt")},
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
    if kernel and op.x.info.dtype in kernel.types:
        op.plain(kernel.operator)
    elif not op.in_floats():
        op.give_last(_ACTIVATIONS[function](Term(op, op.x), *arguments).value)


# Arithmetic

_VARIADIC = {"Mean": "Add", "Max": "Maximum", "Min": "Minimum"}


@formula(L.ElementwiseVariadic, operation=set(_VARIADIC))
def _variadic(op: LayerWriter, x: Term) -> Term:
    terms = [Term(op, op[each.slot]) for each in op.site.inputs]
    result = reduce(lambda a, b: a.binary(_VARIADIC[op.layer.operation], b), terms)
    return result / len(terms) if op.layer.operation == "Mean" else result


@formula(L.MathUnary, operation="Reciprocal")
def _reciprocal(op: LayerWriter, x: Term) -> Term:
    return Term(op, op.filled(1, op.x.info)) / x


@formula(L.MathUnary, operation="Tan")
def _tangent(op: LayerWriter, x: Term) -> Term:
    return x.unary("Sin") / x.then(L.MathUnary(operation="Cos"))


@export(L.MathBinary, operation="LogicalXor")
def write_exclusive_or(op: LayerWriter) -> None:
    op.become(L.Comparison(operation="NotEqual"), op["input0"], op["input1"])


@export(L.CastLike)
def write_cast_like(op: LayerWriter) -> None:
    op.become(L.Cast(), op.x)


@export(L.Dropout, with_mask=False)
def write_dropout(op: LayerWriter) -> None:
    op.give(op.x)


@formula(L.MathReduce, reduce_operation={"L1", "L2", "LogSum", "SumSquare"})
def _sum_of(op: LayerWriter, x: Term) -> Term:
    fields = {**vars(op.layer), "reduce_operation": "Sum"}
    operation = op.layer.reduce_operation
    terms = x if operation == "LogSum" else x.unary("Abs") if operation == "L1" else x * x
    total = terms.then(L.Reduce(**fields))
    last = {"L2": "Sqrt", "LogSum": "Log"}.get(operation)
    return total.unary(last) if last else total


@formula(L.Gemm)
def _gemm(op: LayerWriter, a: Term) -> Term:
    layer: L.Gemm = op.layer
    product = L.BatchMatMul(transpose_x=layer.transpose_a, transpose_y=layer.transpose_b)
    result = a.then(product, Term(op, op["b"])) * layer.alpha
    return result + Term(op, op["c"]) * layer.beta if "c" in op.inputs and layer.beta else result


# Normalizations


def _by_channel(op: LayerWriter, slot: str) -> Term:
    after = op.rank - 1 - getattr(op.layer, "data_layout", L.DataLayout.NCHW).channel_axis(op.rank)
    return Term(op, op.reshaped(op[slot], (None, *[1] * after)) if after else op[slot])


def _standardized(x: Term, axes: range, eps: float) -> Term:
    centred = x - x.mean(axes)
    return centred * ((centred * centred).mean(axes) + eps).unary("Rsqrt")


@formula(L.BatchNormalization)
def _batch_normalization(op: LayerWriter, x: Term) -> Term:
    slots = ("mean", "variance", "beta", "gamma")
    mean, variance, beta, gamma = (_by_channel(op, slot) for slot in slots)
    return (x - mean) * (gamma / (variance + float(op.layer.eps)).unary("Sqrt")) + beta


@formula(L.InstanceNormalization)
def _instance_normalization(op: LayerWriter, x: Term) -> Term:
    layer: L.InstanceNormalization = op.layer
    result = _standardized(x, layer.data_layout.spatial_axes(op.rank), layer.eps) * layer.gamma
    result = result * _by_channel(op, "scale") if "scale" in op.inputs else result
    return (result + _by_channel(op, "bias") if "bias" in op.inputs else result) + layer.beta


@formula(L.GroupNormalization, scale_per_group=False)
def _group_normalization(op: LayerWriter, x: Term) -> Term:
    shape = op.site.input().known_shape
    groups = x.then(L.Reshape(target_shape=(shape[0], op.layer.num_groups, -1)))
    normal = _standardized(groups, range(2, 3), op.layer.eps)
    result = Term(op, op.reshaped(normal.value, shape)) * _by_channel(op, "scale")
    return result + _by_channel(op, "bias") if "bias" in op.inputs else result


@formula(L.LayerNormalization, with_statistics=False)
def _layer_normalization(op: LayerWriter, x: Term) -> Term:
    axes = range(op.layer.axis % op.rank, op.rank)
    result = _standardized(x, axes, op.layer.eps) * Term(op, op["scale"])
    return result + Term(op, op["bias"]) if "bias" in op.inputs else result


@formula(L.RMSNormalization)
def _rms_normalization(op: LayerWriter, x: Term) -> Term:
    squares = (x * x).mean(range(op.layer.axis % op.rank, op.rank))
    return x * (squares + float(op.layer.eps)).unary("Rsqrt") * Term(op, op["scale"])


# Windows and movement

_WITH_HEIGHT: dict[type, Any] = {
    L.Convolution1d: L.Convolution2d,
    L.TransposeConvolution1d: L.TransposeConvolution2d,
    L.Pooling1d: L.Pooling2d,
}


@export(*_WITH_HEIGHT)
def write_as_row_of_pixels(op: LayerWriter) -> None:
    layer, fields = op.layer, dict(vars(op.layer))
    op.lacks("indices", "output_shape", "output_padding", "output_size")
    height = L.ExpandDims(axes=[layer.data_layout.index("W")])
    inputs = {slot: op[slot] for slot in ("bias",) if slot in op.inputs}
    if isinstance(layer, L.Pooling1d):
        fields["pool_height"] = 1
    else:
        weights = op["weights"]
        if weights.info.is_per_axis:
            raise Inexpressible(f"TFLite has no {layer.title} with a scale for each channel")
        fields["weights_layout"] = layer.weights_order()
        inputs["weights"] = op.add(L.ExpandDims(axes=[layer.weights_axes[1]]), weights)
    fields["data_layout"] = layer.data_layout.replace("W", "HW")
    flat = _WITH_HEIGHT[type(layer)](**fields)
    result = op.add(flat, op.add(height, op.x), like=op.output.info, **inputs)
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
