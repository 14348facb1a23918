"""The layers that both TFLite and Arm NN lack, in terms of those that both have."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Protocol, TypeVar

from armviz import layers as L
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.formats.exporter.terms import Term
from armviz.kernels.elementwise import ERF_SATURATES, ERF_SERIES

T = TypeVar("T", bound=Term)
T_co = TypeVar("T_co", bound=Term, covariant=True)


class Operands(Protocol[T_co]):
    """The real values of a layer's inputs."""

    @property
    def site(self) -> Site: ...
    @property
    def x(self) -> T_co: ...
    def real(self, slot: str) -> T_co: ...
    def optional(self, slot: str) -> T_co | None: ...


ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "Celu": lambda x, a: x.activation("ReLu") + ((x.clip(-math.inf, 0) / a).unary("Exp") - 1) * a,
    "HardSigmoid": lambda x, a, b: x.linear(a, b).clip(0, 1),
    "Mish": lambda x: x * x.activation("SoftReLu").activation("TanH", 1, 1),
    "Selu": lambda x, a, b: x.activation("Elu", a) * b,
    "Softsign": lambda x: x / (abs(x) + 1),
    "Swish": lambda x, a: x * (x * a).activation("Sigmoid"),
}
ARMNN_ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "Abs": abs,
    "BoundedReLu": lambda x, a, b: Term.clip(x, b, a),
    "Elu": lambda x, a: x.activation("ReLu") + x.clip(-math.inf, 0).activation("Elu", 1) * a,
    "Linear": Term.linear,
    "SoftReLu": lambda x: x.activation("ReLu") + ((0 - abs(x)).unary("Exp") + 1).unary("Log"),
    "Sqrt": lambda x: x.unary("Sqrt"),
    "Square": lambda x: x * x,
    "TanH": lambda x, a, b: (x * b).activation("TanH", 1, 1) * a,
}
"""Those that TFLite lacks, or has only with the usual arguments."""


def erf(x: T) -> T:
    """Within 2e-7, by the series that armviz's own workload uses."""
    squares = x.activation("Square").clip(0, ERF_SATURATES**2)
    series = squares.linear(float(ERF_SERIES[-1]), float(ERF_SERIES[-2]))
    for coefficient in ERF_SERIES[-3::-1]:
        series = series * squares + float(coefficient)
    return (series * x).activation("TanH", 1, 1)


def variadic(at: Operands[T], layer: L.ElementwiseVariadic) -> list[T]:
    operation = {"Max": "Maximum", "Min": "Minimum"}.get(layer.operation, "Add")
    terms = [at.real(x.slot) for x in at.site.inputs]
    result = reduce(lambda x, y: x.binary(operation, y), terms)
    return [result / len(terms) if layer.operation == "Mean" else result]


def _inverse_root_mean_square(x: T, axes: Sequence[int], eps: float) -> T:
    return (x.activation("Square").reduce("Mean", axes) + eps).unary("Rsqrt")


def _standardized(x: T, axes: Sequence[int], eps: float) -> tuple[T, T, T]:
    """The standard scores, the mean, and 1 over the deviation."""
    mean = x.reduce("Mean", axes)
    centred = x - mean
    inverse = _inverse_root_mean_square(centred, axes, eps)
    return centred * inverse, mean, inverse


def _scaled(x: T, scale: T | None, bias: T | None, axis: int = -1) -> T:
    """With an `axis`, the scale and the bias are vectors along it."""
    if after := x.rank - 1 - axis % max(x.rank, 1):
        scale, bias = (each and each.reshape([-1, *[1] * after]) for each in (scale, bias))
    x = x * scale if scale else x
    return x + bias if bias else x


def layer_norm(at: Operands[T], layer: L.LayerNormalization) -> list[T]:
    normal, *statistics = _standardized(at.x, range(layer.axis % at.x.rank, at.x.rank), layer.eps)
    return [_scaled(normal, at.optional("scale"), at.optional("bias")), *statistics]


def rms_norm(at: Operands[T], layer: L.RMSNormalization) -> list[T]:
    axes = range(layer.axis % at.x.rank, at.x.rank)
    return [at.x * _inverse_root_mean_square(at.x, axes, layer.eps) * at.real("scale")]


def skip_layer_norm(at: Operands[T], layer: L.SkipLayerNormalization) -> list[T]:
    summed, last = _scaled(at.x + at.real("skip"), None, at.optional("input_bias")), [at.x.rank - 1]
    if layer.simplified:
        normal = summed * _inverse_root_mean_square(summed, last, layer.eps)
    else:
        normal, *_ = _standardized(summed, last, layer.eps)
    return [_scaled(normal, at.real("scale"), at.optional("bias")), summed]


def group_norm(at: Operands[T], layer: L.GroupNormalization) -> list[T]:
    shape, scales = at.site.input().known_shape, math.prod(at.site.input("scale").known_shape)
    normal, *_ = _standardized(at.x.reshape([shape[0], layer.num_groups, -1]), [2], layer.eps)
    rows = normal.reshape([shape[0], scales, -1])
    return [_scaled(rows, at.real("scale"), at.optional("bias"), 1).reshape(shape)]


def instance_norm(at: Operands[T], layer: L.InstanceNormalization) -> list[T]:
    rank, layout = at.x.rank, layer.data_layout
    normal = _standardized(at.x, layout.spatial_axes(rank), layer.eps)[0] * layer.gamma
    scale, bias = at.optional("scale"), at.optional("bias")
    return [_scaled(normal, scale, bias, layout.channel_axis(rank)) + layer.beta]


def batch_norm(at: Operands[T], layer: L.BatchNormalization) -> list[T]:
    axis = layer.data_layout.channel_axis(at.x.rank) if at.x.rank > 1 else 0
    gain = at.real("gamma") / (at.real("variance") + layer.eps).unary("Sqrt")
    return [_scaled(_scaled(at.x, None, 0 - at.real("mean"), axis), gain, at.real("beta"), axis)]


FORMULAS: dict[type[Layer], Callable[[Any, Any], list[Any]]] = {
    L.BatchNormalization: batch_norm,
    L.ElementwiseVariadic: variadic,
    L.GroupNormalization: group_norm,
    L.InstanceNormalization: instance_norm,
    L.LayerNormalization: layer_norm,
    L.RMSNormalization: rms_norm,
    L.SkipLayerNormalization: skip_layer_norm,
}

IN_TWO_AXES: dict[type[Layer], type[Layer]] = {
    L.Convolution1d: L.Convolution2d,
    L.Pooling1d: L.Pooling2d,
    L.TransposeConvolution1d: L.TransposeConvolution2d,
}


def with_height(layer: Any) -> Any:
    """A window along one axis, as one over an image that is a single row."""
    fields = vars(layer) | {"data_layout": layer.data_layout.replace("W", "HW")}
    if isinstance(layer, L.Pooling1d):
        fields["pool_height"] = 1
    places = {"output_shape": layer.data_layout.index("W"), "output_size": 0, "output_padding": 0}
    for name, place in places.items():
        if given := fields.get(name):
            fields[name] = (*given[:place], int(name != "output_padding"), *given[place:])
    return IN_TWO_AXES[type(layer)](**fields)
