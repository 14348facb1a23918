"""Reductions and normalizations."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from armviz import layers as L
from armviz.formats.exporter.refusals import Inexpressible
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.rules.logic import is_nonzero
from armviz.rewrites.port.values import FLOAT32, SIGNED32, Value, concat

_LARGEST = float(np.finfo(np.float32).max)


def _log_sum_exp(x: Value, axes: Sequence[int]) -> Value:
    top = x.reduce("Max", axes).clip(-_LARGEST, _LARGEST)
    return (x - top).unary("Exp").reduce("Sum", axes).unary("Log") + top


def _mean(x: Value, axes: Sequence[int]) -> Value:
    if x.is_integer:
        return x.reduce("Sum", axes) / math.prod(x.shape[axis] for axis in axes)
    return x.reduce("Mean", axes)


_REDUCTIONS: dict[str, Callable[[Value, Sequence[int]], Value]] = {
    "Mean": _mean,
    "All": lambda x, axes: x.reduce("Min", axes),
    "Any": lambda x, axes: x.reduce("Max", axes),
    "L1": lambda x, axes: abs(x).reduce("Sum", axes),
    "L2": lambda x, axes: (x * x).reduce("Sum", axes).cast(FLOAT32).unary("Sqrt"),
    "LogSum": lambda x, axes: x.reduce("Sum", axes).cast(FLOAT32).unary("Log"),
    "LogSumExp": lambda x, axes: _log_sum_exp(x.cast(FLOAT32), axes),
    "SumSquare": lambda x, axes: (x * x).reduce("Sum", axes),
}


def _reduction(at: Original, layer: L.Reduce | L.Mean | L.MathReduce) -> Result:
    axes = layer.reduced_axes(at.site)
    if layer.reduction in _REDUCTIONS:
        return _REDUCTIONS[layer.reduction](at.x, axes)
    return at.x.reduce(layer.reduction, axes)


def _integer_reduction(at: Original, layer: L.Reduce | L.Mean) -> Result:
    return _reduction(at, layer) if at.x.is_integer else None


def _global_pool(at: Original, layer: L.GlobalPooling) -> Result:
    x, axes = at.x, range(2, at.x.rank)
    if layer.pool_type == "Lp":
        return abs(x).binary("Power", layer.p).reduce("Sum", axes).binary("Power", 1 / layer.p)
    if layer.pool_type == "L2":
        return (x * x).reduce("Mean", axes).unary("Sqrt")
    return x.reduce("Max" if layer.pool_type == "Max" else "Mean", axes)


def _mean_variance_norm(at: Original, layer: L.MeanVarianceNormalization) -> Result:
    axes = [axis % at.x.rank for axis in layer.axes or range(at.x.rank)]
    centred = at.x - at.x.reduce("Mean", axes)
    return centred / ((centred * centred).reduce("Mean", axes).unary("Sqrt") + layer.eps)


def _lp_norm(at: Original, layer: L.LpNormalization) -> Result:
    powers = abs(at.x).binary("Power", layer.p).reduce("Sum", [layer.axis % at.x.rank])
    length = powers.binary("Power", 1 / layer.p)
    return at.x / (length + (1 - is_nonzero(length)))


def _rows(x: Value, axis: int, flatten: bool = False) -> Value:
    """In three axes, of which the middle one is worked along."""
    axis %= max(x.rank, 1)
    if flatten or not x.rank:
        return x.reshape([math.prod(x.shape[:axis]), math.prod(x.shape[axis:]), 1])
    return x.around(axis)


def _softmax(at: Original, layer: L.Softmax | L.LogSoftmax) -> Result:
    return _rows(at.x, layer.axis, layer.flatten).through(layer.replace(axis=1, flatten=False))


def _extreme_position(at: Original, layer: L.ArgMinMax) -> Result:
    rows = _rows(at.x, layer.axis)
    find, last = L.ArgMinMax(axis=1, function=layer.function), rows.shape[1] - 1
    if rows.is_integer:  # Float32 would merge large neighbours, but keeps 0 apart from the rest.
        distances = rows - rows.reduce(layer.function, [1])
        rows, find = is_nonzero(distances), find.replace(function="Min")
    if layer.last_wins:
        return last - rows.take(np.arange(last, -1, -1), 1).through(find, to=SIGNED32)
    return rows.through(find, to=SIGNED32)


def _integer_extreme_position(at: Original, layer: L.ArgMinMax) -> Result:
    return _extreme_position(at, layer) if at.x.is_integer else None


def _hardmax(at: Original, layer: L.Hardmax) -> Result:
    rows = _rows(at.x, layer.axis, layer.flatten)
    best = rows.through(L.ArgMinMax(axis=1, function="Max"), to=SIGNED32)
    return 1 - is_nonzero(best.reshape(rows.resized(1, 1)) - np.arange(rows.shape[1])[:, None])


def _running_total(at: Original, layer: L.Cumulative) -> Result:
    """Each round adds the total of as many earlier elements again."""
    if layer.operation == "LogSumExp":
        raise Inexpressible("Arm NN has no running LogSumExp")
    rows = _rows(at.x, layer.axis)
    operation, neutral = ("Add", 0) if layer.operation == "Sum" else ("Mul", 1)
    length = rows.shape[1]

    def shifted(x: Value, by: int) -> Value:
        blank = x.like(np.full(x.resized(1, by), neutral))
        if by == length:
            return blank
        rest = x.sliced(1, by if layer.reverse else 0, length - by)
        return concat([rest, blank] if layer.reverse else [blank, rest], 1)

    rows = shifted(rows, 1) if layer.exclusive else rows
    for power in range((length - 1).bit_length()):
        rows = rows.binary(operation, shifted(rows, 2**power))
    return rows


RULES = [
    Rule(L.MathReduce, _reduction),
    Rule((L.Reduce, L.Mean), _integer_reduction),
    Rule(L.ArgMinMax, _integer_extreme_position),
    Rule(L.GlobalPooling, _global_pool),
    Rule(L.MeanVarianceNormalization, _mean_variance_norm),
    Rule(L.LpNormalization, _lp_norm),
    Rule(L.Hardmax, _hardmax),
    Rule(L.Cumulative, _running_total),
]
LAST_RESORTS = [
    Rule((L.Reduce, L.Mean), _reduction),
    Rule(L.ArgMinMax, _extreme_position),
    Rule((L.Softmax, L.LogSoftmax), _softmax),
]
